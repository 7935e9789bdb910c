"""Write the saved files that are missing: python tests/saved/write.py

The files stand for those that users hold, so they are never rewritten once their format is
released. Run with nearfit 0.1.0, it writes format 1 here, and records in answers.json what that
release makes of each file. Run with a later one, it writes format 2 to format2/.
"""

import json
import warnings
from pathlib import Path

import numpy as np

import nearfit as nf

FOLDER = Path(__file__).parent


def make_data(rows=60):
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0, 6, (2, rows)).round(2)
    y = np.sin(a) + b / 3 + rng.normal(0, 0.1, rows)
    y[4] = np.nan
    return {
        "a": a,
        "b": b,
        "twice": 2 * a,
        "when": np.datetime64("2020-01-01T00") + (a * 100).astype("m8[h]"),
        "site": np.array(["north", "south"])[np.arange(rows) % 2],
        "w": np.arange(rows) % 7,
        "y": y,
        "z": a * b + rng.normal(size=rows),
    }


DATA = make_data()
QUERY = {name: values[:6] for name, values in DATA.items()} | {"a": DATA["a"][:6] + 0.005}
RECIPES = {
    "smooth": lambda: nf.smooth("when", "y", data=DATA, bandwidth="2d", robust=True, weights="w"),
    "surface": lambda: nf.smooth(["a", "b"], "y", data=DATA, span=0.6),
    "automatic": lambda: nf.smooth("a", "y", data=DATA),
    "lowess": lambda: nf.lowess("a", "y", data=DATA, delta=0.2),
    "loess": lambda: nf.loess(["a", "b"], "y", data=DATA, parametric="b", weights="w"),
    "linear": lambda: nf.least_squares(["when", "b", "site"], "y", data=DATA, weights="w"),
    "ridge": lambda: nf.least_squares(["a", "twice"], "y", data=DATA, ridge="auto"),
    "polynomial": lambda: nf.polynomial("a", "y", data=DATA),
    "descent": lambda: nf.gradient_descent(["a", "b"], "y", data=DATA),
    "grouped": lambda: nf.lowess("a", "y", data=DATA, by="site", weights="w"),
    "responses": lambda: nf.least_squares("a", ["y", "z"], data=DATA, by="site"),
}
STREAMED = {"streamed": lambda: nf.SmoothStream("2d").update("when", "y", "w", data=DATA).fit()}


def make_awkward_data(rows=120):
    """Rows on which the rules for outliers, edges, gaps and sparse corners decide the answer."""
    rng = np.random.default_rng(1)
    a, noise = np.arange(rows) / 10, rng.normal(0, 0.1, rows)
    spiky = np.sin(a) + noise * np.where(a > 9, 10, 1) + 3 * (abs(a - 3) < 0.55)
    spiky[[5, 60]] += 20
    u, v = rng.lognormal(0, 0.8, (2, rows)).round(2)
    dented = np.sin(2 * u) + np.log(v) ** 2 + noise / np.maximum(abs(noise[::-1]) * 10, 0.01)
    return {
        "a": a,
        "u": u,
        "v": v,
        "near_ties": np.r_[np.arange(rows - 1) // 20 + rng.normal(0, 1e-7, rows - 1), 500.0],
        "day": np.datetime64("2020-01-01") + np.arange(rows) // 60 + (np.arange(rows) == 7) * 9,
        "w": 1.0 * (np.arange(rows) % 9 > 0),
        "spiky": spiky,
        "chirp": np.sin(40 / (a + 1.5)) + noise / 2,
        "gappy": np.where(np.arange(rows) == 7, np.nan, np.cos(a) + noise),
        "event": 1.0 * (rng.random(rows) < 0.2),
        "bowl": np.sin(2 * u) + np.log(v) ** 2 + noise,
        "dented": dented,
    }


ODD = make_awkward_data()
AWKWARD = {
    "automatic_varying": lambda: nf.smooth("a", "chirp", data=ODD),
    "automatic_span": lambda: nf.smooth("u", "bowl", data=ODD, span="auto"),
    "automatic_robust": lambda: nf.smooth("a", "spiky", data=ODD, robust=True),
    "automatic_surface": lambda: nf.smooth(["u", "v"], "bowl", data=ODD, weights="w"),
    "automatic_robust_surface": lambda: nf.smooth(["u", "v"], "dented", data=ODD, robust=True),
    "automatic_groups": lambda: nf.smooth("a", "gappy", data=ODD, by="day"),
    "robust": lambda: nf.smooth("a", "spiky", data=ODD, bandwidth=0.4, robust=True),
    "periodic": lambda: nf.smooth("a", "gappy", data=ODD, bandwidth=0.4, period=6.25, degree=2),
    "uniform": lambda: nf.smooth("a", "chirp", data=ODD, bandwidth=0.3, kernel="uniform"),
    "lowess_events": lambda: nf.lowess("a", "event", data=ODD),
    "loess_near_ties": lambda: nf.loess("near_ties", "chirp", data=ODD, span=0.3),
    "loess_symmetric": lambda: nf.loess(
        "a", "spiky", data=ODD, span=0.2, family="symmetric", surface="direct"
    ),
    "local_responses": lambda: nf.smooth("a", ["chirp", "spiky", "gappy"], data=ODD, span=0.2),
    "dependent": lambda: nf.least_squares(["a", "u", "event", "w"], "bowl", data=ODD, weights="w"),
    "ridge_polynomial": lambda: nf.polynomial("a", "chirp", data=ODD, degree=4, ridge=0.5),
    "streamed_line": lambda: nf.LeastSquaresStream().update(["u", "v"], "bowl", data=ODD).fit(),
    "streamed_surface": lambda: nf.SmoothStream([4, 2]).update(["u", "w"], "bowl", data=ODD).fit(),
}
ALL = RECIPES | STREAMED | AWKWARD


def make_cube():
    """Time is the middle axis. One cell is empty, and the others have gaps of their own."""
    import xarray as xr

    rng = np.random.default_rng(0)
    values = np.sin(np.arange(48) * np.pi / 6)[:, None] + rng.normal(0, 0.3, (2, 48, 3))
    values[0, :, 0] = values[1, :2, 1] = np.nan
    values[1][rng.random((48, 3)) < 0.1] = np.nan
    coords = {
        "lat": ("lat", [10.0, 20.0], {"units": "degrees_north"}),
        "time": (np.datetime64("2000-01") + np.arange(48)).astype("M8[ns]"),
        "lon": ["a", "b", "c"],
        "age": ("time", np.arange(48) / 12),
        "area": (("lat", "lon"), rng.uniform(size=(2, 3))),
        "depth": 5,
    }
    return xr.DataArray(values, coords, ("lat", "time", "lon"), "sst", {"units": "K"})


def answers_of(name, fit):
    """What a fit says at its rows, all at once and some at a time, and between them."""
    data = ODD if name in AWKWARD else DATA
    some = {column: values[::7] for column, values in data.items()}
    but_one = {column: values[1:] for column, values in data.items()}
    found = {"predict": fit.predict(but_one)}
    if fit.has_rows:
        found |= {"fitted": fit.fitted, "sigma": fit.sigma, "edf": fit.edf}
        found["textbook"] = np.array(fit.interval(method="textbook"))[:, ::7]
        if "automatic" not in name:
            found["band"] = fit.interval(some)
            between = some | {x: some[x] + 0.005 for x in ("a", "near_ties") if x in some}
            found["between"] = fit.predict(between)
    elif name not in ("streamed", "streamed_surface"):
        found["band"] = fit.interval(some, kind="prediction")
        if name != "responses":
            found |= {"coef": fit.coef, "stderr": fit.stderr, "aic": fit.aic}
        if name not in ("responses", "streamed_line"):
            found["robust_covariance"] = fit.covariance("HC3")
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore", nf.FitWarning)
    is_first_release = not Path(nf.__file__).with_name("engine").exists()
    folder = FOLDER if is_first_release else FOLDER / "format2"
    for name, recipe in ALL.items():
        if not (folder / f"{name}.nearfit").exists() and (is_first_release or "auto" not in name):
            recipe().save(folder / f"{name}.nearfit")
    if not is_first_release and not (folder / "cube.nearfit").exists():
        nf.smooth("time", make_cube(), span=0.5).save(folder / "cube.nearfit")
    if not is_first_release and not (folder / "additive.nearfit").exists():
        terms = ["a", "site", nf.term("when", period="5d"), ("b", "w")]
        nf.additive(terms, "y", data=DATA).save(folder / "additive.nearfit", rows=False)
    if not is_first_release and not (folder / "streamed_cells.nearfit").exists():
        x = np.column_stack([DATA["a"], DATA["twice"], DATA["site"] == "north"])
        nf.SmoothStream(2.0).update(x, DATA["y"]).fit().save(folder / "streamed_cells.nearfit")
    if is_first_release:
        lines = []
        for name in ALL:
            found = answers_of(name, nf.load(FOLDER / f"{name}.nearfit"))
            plain = {key: np.array(values).tolist() for key, values in found.items()}
            lines.append(f'"{name}": {json.dumps(plain)}')
        (FOLDER / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
