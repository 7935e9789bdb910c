"""Labels, flags and needless columns in smooth."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import nearfit as nf
from nearfit.engine.interface import ask, stack_channels
from nearfit.engine.paths import prepare
from nearfit.engine.sizes import fixed_window, span_window
from nearfit.engine.space.cells import CellEngine
from nearfit.engine.terms import monomials

EXTRAS = {
    "flag": lambda x, k: [k % 2],
    "step": lambda x, k: [5 + 2.0 * (x[:, 0] > 0.6)],
    "two flags": lambda x, k: [k % 2, k // 2],
    "one-hot": lambda x, k: list(np.eye(4)[k].T),
    "constant": lambda x, k: [np.full(len(k), 7.3)],
    "collinear": lambda x, k: [3 - 0.7 * x.sum(axis=1)],
    "all": lambda x, k: [k % 2, 1.8 * x[:, 0] + 32, np.zeros(len(k))],
}


def with_extras(kind, n, columns, seed=0):
    rng = np.random.default_rng(seed)
    x, k = rng.random((n, columns)), rng.integers(0, 4, n)
    extras = EXTRAS[kind](x, k)
    truth = np.sin(5 * x[:, 0] + (0 if kind in ("constant", "collinear") else 2 * extras[0]))
    return np.column_stack([x, *extras]), truth + 0.2 * rng.normal(size=n), truth


@pytest.mark.parametrize("kind", EXTRAS)
@pytest.mark.parametrize(
    ("columns", "degree", "kernel", "size"),
    [
        (1, 1, "gaussian", 0.05),
        (1, 2, "gaussian", 0.2),
        (2, 1, "gaussian", 0.15),
        (2, 2, "gaussian", 0.6),
        (1, 1, "tricube", 0.5),
        (2, 2, "span", 0.2),
        (1, 1, "span", 0.8),
    ],
)
def test_cells_give_the_fit_in_all_the_columns(kind, columns, degree, kernel, size):
    x, y, _ = with_extras(kind, 400, columns)
    window = fixed_window(kernel, [size] * x.shape[1])
    if kernel == "span":
        window = span_window("tricube", size, x)
    w, request = 1 + x[:, 0], ask(x.shape[1], degree)
    cells, whole = prepare(x, window, 1), prepare(x, window, 1, whole=True)
    assert isinstance(cells, CellEngine)
    for queries in None, np.vstack([x[:20], x[:5] + 0.01]):
        found, expected = (
            e.fit(e.place(queries), e.load(stack_channels(w, [y], [1 / w]), request), request)
            for e in (cells, whole)
        )
        for ours, theirs in zip(found[:3], expected[:3], strict=True):
            assert_allclose(ours, theirs, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("kind", ["flag", "one-hot"])
@pytest.mark.parametrize(("columns", "bandwidth"), [(1, 0.1), (1, 0.3), (2, 0.3)])
def test_many_rows_with_flags_equal_the_formula(kind, columns, bandwidth):
    x, y, _ = with_extras(kind, 9000, columns)
    fit, powers = nf.smooth(x, y, bandwidth=bandwidth, degree=2), monomials(x.shape[1], 2)
    for row in range(4):
        u = (x - x[row]) / bandwidth
        root = np.exp(-(u * u).sum(axis=1) / 4)
        design = (u[:, None] ** powers).prod(axis=2) * root[:, None]
        expected = np.linalg.lstsq(design, y * root, rcond=1e-10)[0][0]
        assert fit.fitted[row] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("kind", EXTRAS)
def test_an_automatic_fit_follows_each_cell(kind, tmp_path):
    x, y, truth = with_extras(kind, 1200, 1)
    fit = nf.smooth(x, y)
    assert np.std(fit.fitted - truth) < 0.035
    assert fit.sigma == pytest.approx(0.2, rel=0.1)
    assert_allclose(fit.predict(x[::-1]), fit.fitted[::-1], atol=1e-9)
    slopes, terms = fit.derivative(x[:9]), fit.coefficients(x[:9])
    assert terms.shape[1] == len(monomials(x.shape[1], fit.degree))
    assert_allclose(terms[:, : 1 + x.shape[1]], np.c_[fit.fitted[:9], slopes], atol=1e-9)
    assert_allclose(fit.interval(x[:9], derivative=1).fit, slopes)
    for column, step in enumerate(1e-6 * np.eye(x.shape[1])):
        change = (fit.predict(x[:9] + step) - fit.predict(x[:9] - step)) / 2e-6
        assert_allclose(slopes[:, column], change, atol=1e-4)
    assert len(fit.bandwidth) == x.shape[1]
    fit.save(tmp_path / "fit")
    assert nf.load(tmp_path / "fit").summary() == fit.summary()


def labelled(n, levels, twist, seed=0):
    rng = np.random.default_rng(seed)
    x, k = rng.random(n), rng.integers(0, levels, n)
    truth = np.sin(6 * x + twist * k) + rng.normal(size=levels)[k]
    town = np.array([f"town {level}" for level in range(levels)])[k]
    return pd.DataFrame({"x": x, "town": town, "y": truth + 0.3 * rng.normal(size=n)}), truth


@pytest.mark.parametrize("size", [{}, {"bandwidth": 0.06}, {"span": 0.3}, {"robust": True}])
@pytest.mark.parametrize(("levels", "twist", "most"), [(12, 0, 0.6), (4, 2, 1.1)])
def test_levels_borrow_as_far_as_they_are_alike(levels, twist, most, size):
    frame, truth = labelled(900, levels, twist)
    fit = nf.smooth(["x", "town"], "y", data=frame, **size)
    apart = nf.smooth("x", "y", by="town", data=frame, **size)
    assert np.mean((fit.fitted - truth) ** 2) < most * np.mean((apart.fitted - truth) ** 2)
    ours, theirs = (
        ((band.lower < truth) & (truth < band.upper)).mean()
        for band in (fit.interval(), apart.interval())
    )
    assert ours > min(theirs, 0.9) - 0.02


def test_labels_go_through_dates_gaps_groups_pictures_and_files(tmp_path):
    frame, _ = labelled(400, 3, 2)
    frame["x"] = pd.Timestamp("2020") + pd.to_timedelta((1000 * frame.x).round(), "D")
    frame.loc[5, "town"], frame.loc[6, "town"], frame["half"] = None, "lone", np.arange(400) % 2
    fit = nf.smooth(["town", "x"], "y", data=frame, bandwidth="60d", weights=1 + frame.half)
    assert (fit.n_dropped, fit.bandwidth) == (1, np.timedelta64(60, "D"))
    assert fit.derivative(frame).shape == (400,)
    assert len(fit.plot(Figure()).lines) == len(fit.plot(Figure(), derivative=1).lines) == 4
    grouped = nf.smooth(["town", "x"], "y", data=frame, by="half")
    for one in fit, grouped:
        one.save(tmp_path / "fit")
        for copy in nf.load(tmp_path / "fit"), pickle.loads(pickle.dumps(one)):
            assert_allclose(copy.predict(frame), one.fitted)
            assert_allclose(copy.interval(frame), one.interval())
    with pytest.raises(nf.InputError, match="never saw"):
        fit.predict(frame.assign(town="new"))


def test_the_command_takes_labels(tmp_path, monkeypatch):
    from nearfit.cli import main

    monkeypatch.chdir(tmp_path)
    frame, _ = labelled(300, 3, 2)
    frame.to_csv("in.csv", index=False)
    fitting = "smooth in.csv --x x town --y y --level 0.9 --derivative"
    assert not main(f"{fitting} --save fit --grid 4 -o grid.csv".split())
    assert not main(["predict", "fit", "in.csv", "-o", "rows.csv"])
    fit, grid = nf.smooth(["x", "town"], "y", data=frame), pd.read_csv("grid.csv")
    assert_allclose(pd.read_csv("rows.csv").fitted, fit.fitted, atol=1e-6)
    assert_allclose(grid.derivative, fit.derivative(grid), atol=1e-5)


def test_too_many_levels_are_refused():
    frame, _ = labelled(9000, 2500, 0)
    with pytest.raises(nf.InputError, match="the limit is 2,000"):
        nf.smooth(["x", "town"], "y", data=frame)


@pytest.mark.parametrize("kind", ["flag", "step", "constant", "collinear"])
@pytest.mark.parametrize(
    ("columns", "bandwidth", "degree"), [(1, 0.05, 1), (1, 0.15, 2), (1, 0.3, 2), (2, 0.1, 1)]
)
@pytest.mark.filterwarnings("ignore:.*windows hold too few distinct x")
def test_a_stream_gives_the_fit_in_memory(kind, columns, bandwidth, degree):
    x, y, _ = with_extras(kind, 600, columns)
    stream = nf.SmoothStream(bandwidth=bandwidth, degree=degree)
    stream.update(x[:250], y[:250]).update(x[250:], y[250:])
    expected = nf.smooth(x, y, bandwidth=bandwidth, degree=degree).fitted
    assert_allclose(stream.fit().predict(x), expected, atol=1e-8)


def test_isotropic_columns_share_their_unit():
    rng = np.random.default_rng(0)
    x = rng.random((400, 2)) * [10, 3]
    y = np.sin(x).sum(axis=1) + 0.2 * rng.normal(size=400)
    turned = x @ np.array([[0.6, 0.8], [-0.8, 0.6]])
    fit = nf.smooth(x, y, span=0.2, isotropic=True)
    assert_allclose(nf.smooth(turned, y, span=0.2, isotropic=True).fitted, fit.fitted, atol=1e-9)
    assert abs(nf.smooth(x, y, span=0.2).fitted - fit.fitted).max() > 0.1
    chosen = nf.smooth(x, y, bandwidth="auto", isotropic=True)
    assert chosen.bandwidth[0] == chosen.bandwidth[1]
    assert np.std(chosen.fitted - np.sin(x).sum(axis=1)) < 0.08
    with pytest.raises(nf.InputError, match="one bandwidth"):
        nf.smooth(x, y, bandwidth=[1, 2], isotropic=True)


@pytest.mark.parametrize("size", [{}, {"span": 0.5}])
def test_a_flag_is_drawn_as_two_curves(size):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.integers(0, 2, 200), rng.random(200)])
    fit = nf.smooth(x, 3 * x[:, 0] + x[:, 1] + rng.normal(0, 0.1, 200), **size)
    ax = fit.plot(Figure())
    assert [line.get_label() for line in ax.lines] == ["0", "1"]
    for flag, line in enumerate(ax.lines):
        assert_allclose(line.get_ydata(), 3 * flag + line.get_xdata(), atol=0.2)


def test_a_surface_leaves_a_hole_blank():
    x = np.random.default_rng(0).uniform(-1, 1, (1500, 2))
    x = x[np.hypot(*x.T) > 0.35]
    paths = nf.smooth(x, x[:, 0], bandwidth=0.3).plot(Figure()).collections[0].get_paths()
    is_filled = [any(path.contains_point(at) for path in paths) for at in [(0.2, 0.05), (0.6, 0.6)]]
    assert is_filled == [False, True]
