"""Families and quantiles in files, pictures and the command."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nearfit as nf
from nearfit.cli import main

CALLS = {
    "binomial": ("event", {"family": "binomial"}),
    "exposure": ("count", {"exposure": "years"}),
    "quantile": ("size", {"quantile": 0.9}),
    "quantiles": ("size", {"quantile": [0.1, 0.5, 0.9]}),
}
every_call = pytest.mark.parametrize(("y", "options"), CALLS.values(), ids=CALLS)


@pytest.fixture
def rows(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, years = rng.uniform(size=300), rng.uniform(1, 9, 300)
    frame = pd.DataFrame({"x": x, "years": years, "site": rng.choice(["a", "b"], 300)})
    frame["event"], frame["count"] = 1 * (rng.random(300) < x), rng.poisson(years * np.exp(x))
    frame["size"] = x + rng.gamma(2, size=300)
    frame.to_csv("rows.csv", index=False)
    yield frame
    plt.close("all")


@every_call
@pytest.mark.parametrize(
    "more", [{}, {"span": 0.5}, {"by": "site"}, {"x": ["x", "site"]}, {"degree": 0}], ids=str
)
def test_a_saved_fit_answers_as_before(y, options, more, rows):
    fit = nf.smooth(**{"x": "x", "y": y, "data": rows} | options | more)
    fit.save("fit.nearfit")
    loaded = nf.load("fit.nearfit")
    assert loaded.summary() == fit.summary()
    assert_allclose(loaded.interval(), fit.interval())


@every_call
def test_an_automatic_curve_can_be_saved_without_its_rows(y, options, rows):
    fit = nf.smooth("x", y, data=rows, **options)
    fit.save("fit.nearfit", rows=False)
    loaded = nf.load("fit.nearfit")
    assert not loaded.has_rows and loaded.summary() and loaded.plot().lines
    assert_allclose(loaded.interval(rows), fit.interval())
    with pytest.raises(nf.InputError, match="needs its rows"):
        nf.smooth("x", y, data=rows, span=0.5, **options).save("fit.nearfit", rows=False)


@every_call
def test_the_command_gives_the_functions_results(y, options, rows):
    ((name, value),) = options.items()
    words = ["smooth", "rows.csv", "--x", "x", "--y", y, f"--{name}", *map(str, np.ravel(value))]
    assert main([*words, "--level", "0.9", "-o", "out.csv", "--save", "fit.nearfit"]) == 0
    assert main(["predict", "fit.nearfit", "rows.csv", "-o", "new.csv"]) == 0
    band = nf.smooth("x", y, data=rows, **options).interval(level=0.9)
    for file, column, expected in [("out", "upper", band.upper), ("new", "fitted", band.fit)]:
        found = pd.read_csv(f"{file}.csv").filter(like=column)
        assert_allclose(found.squeeze(), expected, rtol=1e-6)
    assert main([*words, "--grid", "5", "-o", "grid.csv", "--plot", "fit.png"]) == 0


def test_events_are_drawn_as_rates_in_bins(rows):
    dots = nf.smooth("x", "event", data=rows).plot().collections
    x, rates = next(c.get_offsets() for c in dots if len(c.get_offsets()) > 1).T
    assert 5 <= len(x) <= 12 and abs(rates - x).max() < 0.25


def test_counts_with_exposure_are_drawn_as_rates(rows):
    ax = nf.smooth("x", "count", exposure="years", data=rows).plot()
    dots = next(c.get_offsets() for c in ax.collections if len(c.get_offsets()) > 1)
    assert_allclose(np.sort(dots[:, 1]), np.sort(rows["count"] / rows.years))
    assert ax.get_ylabel() == "count per unit of years"


def test_quantiles_are_drawn_as_a_fan(rows):
    ax = nf.smooth("x", "size", data=rows, quantile=[0.1, 0.5, 0.9]).plot()
    assert len(ax.lines) == 3 and [t.get_text() for t in ax.texts] == ["10%", "50%", "90%"]


@every_call
@pytest.mark.parametrize("kind", ["residuals", "selection"])
def test_diagnostic_pictures(y, options, kind, rows):
    fit = nf.smooth("x", y, data=rows, **options)
    axes = (fit[0.5] if fit.fitted.ndim > 1 else fit).plot(kind=kind)
    assert all(ax.has_data() for ax in np.ravel(axes))


def test_a_rate_is_drawn_even_if_x_is_the_exposure():
    people = np.linspace(1000, 9000, 200)
    towns = {"people": people, "cases": np.random.default_rng(0).poisson(people / 100)}
    ax = nf.smooth("people", "cases", exposure="people", data=towns).plot()
    assert_allclose(ax.lines[0].get_ydata(), 0.01, rtol=0.1)
    plt.close(ax.figure)
