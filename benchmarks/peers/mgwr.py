"""PySAL's geographically weighted regression."""

from mgwr.gwr import GWR


def varying(x, y, places, neighbours):
    fit = GWR(places, y[:, None], x, neighbours, kernel="bisquare", fixed=False).fit()
    _ = fit.bse
    return fit.params
