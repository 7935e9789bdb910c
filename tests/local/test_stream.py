"""The mergeable summary behind streamed smoothing."""

import pickle

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nearfit as nf
from nearfit.errors import HeldWarnings
from nearfit.methods.stream import SmoothSummary, patch
from nearfit.model import Sample


def draw(n, columns, rng, shape="even"):
    x = np.column_stack([oracle.draw_x(shape, n, rng) for _ in range(columns)])
    y = np.sin(x - x.min(axis=0)).sum(axis=1) + 0.3 * rng.normal(size=n)
    return Sample(x, y, rng.uniform(0.5, 2, n))


def part(sample, rows):
    return Sample(*(None if array is None else array[rows] for array in sample))


def streamed(sample, chunks, *settings):
    total = SmoothSummary(*settings)
    for rows in chunks:
        total = total.update(part(sample, rows))
    return total


def textbook(sample, queries, bandwidth, degree=1):
    options = {"kernel": "gaussian", "bandwidth": np.array(bandwidth), "degree": degree}
    weights = 1.0 if sample.weights is None else sample.weights
    return oracle.coefficients(sample.x, sample.y, queries, weights=weights, **options)


@pytest.mark.parametrize("degree", range(4))
@pytest.mark.parametrize("columns", [1, 2, 3])
@pytest.mark.parametrize("shape", ["even", "tied", "offset"])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_chunks_give_the_textbook_fit(shape, columns, degree, is_sorted, rng):
    sample, bandwidth = draw(1500, columns, rng, shape), [0.7, 1.1, 0.9][:columns]
    order = sample.x[:, 0].argsort() if is_sorted else np.arange(1500)
    chunks = np.split(order, [0, 1, 2, 2, 30, 100, 160, 700])
    model = streamed(sample, chunks, bandwidth, degree).fit()
    queries = sample.x[:16].copy()
    queries[:2, 0] = sample.x.min() - 0.3, sample.x.max()
    expected = textbook(sample, queries, bandwidth, degree)
    assert model.count == 1500
    np.testing.assert_allclose(model.predict(queries), expected[:, 0], rtol=0, atol=1e-9)
    np.testing.assert_allclose(model.coefficients(queries), expected, rtol=0, atol=1e-8)


@given(
    columns=st.integers(1, 2),
    cuts=st.lists(st.integers(0, 300), max_size=6),
    bandwidth=st.sampled_from([0.6, 2.0, 4.9, 5.1, 40.0]),
    by=st.integers(-1, 0),
    seed=st.integers(0, 99),
)
def test_summaries_begun_apart_merge_in_any_order(columns, cuts, bandwidth, by, seed):
    rng = np.random.default_rng(seed)
    sample = draw(300, columns, rng)
    chunks = np.split(sample.x[:, by].argsort(), sorted(cuts))
    parts = [streamed(sample, [rows], bandwidth) for rows in chunks]
    while len(parts) > 1:
        rng.shuffle(parts)
        parts.append(parts.pop().merge(pickle.loads(pickle.dumps(parts.pop()))))
    expected = textbook(sample, sample.x[:10], bandwidth)[:, 0]
    np.testing.assert_allclose(parts[0].fit().predict(sample.x[:10]), expected, atol=1e-10)


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize("shape", oracle.SHAPES)
@pytest.mark.parametrize("degree", range(4))
def test_every_answer_is_exact_or_warned_of(shape, columns, degree, rng):
    sample = draw(400, columns, rng, shape)
    total = streamed(sample, np.array_split(sample.x[:, 0].argsort(), 5), 0.4, degree)
    queries = sample.x[:60] + np.linspace(0, 4, 60)[:, None] * rng.normal(size=(60, columns))
    with HeldWarnings():
        options = {"weights": sample.weights, "bandwidth": 0.4, "degree": degree}
        in_memory = nf.smooth(sample.x, sample.y, **options).predict(queries)
    exact = 0
    for query, expected in zip(queries, in_memory, strict=True):
        with HeldWarnings() as warnings:
            [found] = total.fit().predict(query[None])
        assert np.isfinite(found)
        if not warnings:
            assert found == pytest.approx(expected, abs=1e-9 * np.ptp(sample.y), rel=1e-9)
            exact += 1
    assert exact >= 10 or (shape == "clustered" and degree > 1)


@pytest.mark.parametrize("degree", [0, 1, 3])
@pytest.mark.parametrize("distance", [15, 1e3, 1e300])
@pytest.mark.parametrize("bandwidth", [[0.1], [0.1, 0.1], [0.1, 50.0]])
def test_a_far_query_takes_the_nearest_data_and_warns_once(degree, distance, bandwidth, rng):
    x = rng.uniform(0, 3, (4000, len(bandwidth)))
    model = SmoothSummary(bandwidth, degree).update(Sample(x, x[:, 0].copy(), None)).fit()
    queries = np.full((2, len(bandwidth)), 1.5)
    queries[:, 0] = -0.1 * distance, 3 + 0.1 * distance
    with pytest.warns(nf.FitWarning, match="2 of 2 windows"):
        np.testing.assert_allclose(model.predict(queries), [0, 3], atol=0.05)
    np.testing.assert_array_equal(model.coefficients(queries)[:, 1:], 0)


def test_isolated_rows_get_their_own_y():
    x, y = np.array([[0.0], [100.0], [1e9]]), np.array([4.0, -1.0, 7.0])
    model = SmoothSummary(1.0).update(Sample(x, y, None)).fit()
    with pytest.warns(nf.FitWarning):
        np.testing.assert_allclose(model.predict(np.vstack([x, x + 30])), [*y, *y])
    np.testing.assert_array_equal(model.derivative(x), 0)


def test_equal_x_gives_the_weighted_mean(rng):
    sample = draw(50, 2, rng)._replace(x=np.full((50, 2), 7.0))
    model = streamed(sample, np.split(np.arange(50), 5), 1.0).fit()
    with pytest.warns(nf.FitWarning):
        found = model.predict(np.array([[7.0, 7.0], [9.0, -1e4]]))
    np.testing.assert_allclose(found, np.average(sample.y, weights=sample.weights))


@pytest.mark.parametrize("degree", [1, 3])
def test_a_huge_bandwidth_gives_the_least_squares_curve(degree, rng):
    sample = draw(500, 1, rng)._replace(weights=None)
    x = sample.x[:, 0]
    model = streamed(sample, np.array_split(x.argsort(), 50), 1e12, degree).fit()
    curve = np.polynomial.Polynomial.fit(x, sample.y, degree)
    np.testing.assert_allclose(model.predict(sample.x), curve(x), atol=1e-10)
    np.testing.assert_allclose(
        model.derivative(sample.x, degree), curve.deriv(degree)(x), atol=1e-10
    )


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e150, 0), (1, 1e14)])
def test_units_do_not_matter(scale, offset, rng):
    sample = draw(800, 2, rng)
    sample = sample._replace(x=(sample.x * 16).round() / 16, y=(sample.y * 16).round() / 16)
    moved = Sample(sample.x * scale + offset, sample.y * scale + offset, sample.weights * scale**2)
    model = streamed(moved, np.array_split(sample.x[:, 1].argsort(), 9), 0.8 * scale).fit()
    slopes = textbook(sample, sample.x[:10], 0.8)[:, 1:]
    np.testing.assert_allclose(model.derivative(moved.x[:10]), slopes, atol=1e-9)


def test_size_does_not_grow_with_the_rows(rng):
    few = SmoothSummary(0.5).update(draw(3000, 2, rng))
    many = few.update(draw(300_000, 2, rng))
    assert many.count == 303_000
    assert len(pickle.dumps(many)) < 1.05 * len(pickle.dumps(few)) < 500_000


def test_a_failed_update_changes_nothing(rng, monkeypatch):
    sample = draw(200, 2, rng)
    total = SmoothSummary(1.0).update(sample)
    before = total.fit().predict(sample.x)
    monkeypatch.setattr(patch, "MOST_BYTES", 1 << 20)
    for x, message in [
        (sample.x[:, :1], "x has 1 columns, but the earlier rows had 2"),
        (sample.x * 1e20, "bandwidths from 0"),
        (sample.x * 1e4, "Use a larger bandwidth"),
    ]:
        with pytest.raises(nf.InputError, match=message):
            total.update(sample._replace(x=x))
    assert total.count == 200
    np.testing.assert_array_equal(total.fit().predict(sample.x), before)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: SmoothSummary("auto"), "numeric bandwidth"),
        (lambda _: SmoothSummary(0.0), "above 0"),
        (lambda _: SmoothSummary(1.0, 4), "degree must be"),
        (lambda _: SmoothSummary([1.0] * 44), "1 to 3 columns"),
        (lambda _: SmoothSummary(1.0).fit(), "no rows"),
        (lambda rng: SmoothSummary(1.0).update(draw(5, 4, rng)), "1 to 3 columns"),
        (lambda rng: SmoothSummary([1.0, 2.0]).update(draw(5, 3, rng)), "has 2 values"),
        (lambda _: SmoothSummary(1.0).merge(SmoothSummary(2.0)), "merge only if"),
        (lambda _: SmoothSummary(1.0).merge(SmoothSummary(1.0, 2)), "merge only if"),
    ],
)
def test_bad_settings_are_refused(call, message, rng):
    with pytest.raises(nf.InputError, match=message):
        call(rng)


def test_what_needs_rows_says_so(rng):
    sample = draw(50, 1, rng)
    model = SmoothSummary(1.0).update(sample).fit()
    assert (model.bandwidth, model.span, model.kernel, model.degree) == (1.0, None, "gaussian", 1)
    assert model.predict(np.empty((0, 1))).shape == (0,)
    fit = nf.SmoothStream(bandwidth=1.0).update(sample.x, sample.y).fit()
    for member in "fitted", "leverage", "edf", "sigma":
        with pytest.raises(nf.InputError, match=r"needs the rows|no training rows"):
            getattr(fit, member)
    with pytest.raises(nf.InputError, match="needs the rows"):
        fit.interval(sample.x)
