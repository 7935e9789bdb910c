"""fastlowess, set to give R's numbers."""

import fastlowess


def lowess_each(xs, ys, span):
    """The fitted y of each sample, from one reused smoother."""
    smoother = fastlowess.Lowess(
        fraction=span, iterations=3, delta=0.0, boundary_policy="noboundary", scaling_method="mar"
    )
    return [smoother.fit(x, y).y for x, y in zip(xs, ys, strict=True)]


def lowess(x, y, span, delta=0.0, parallel=True):
    options = {"boundary_policy": "noboundary", "scaling_method": "mar", "parallel": parallel}
    return fastlowess.Lowess(fraction=span, iterations=3, delta=delta, **options).fit(x, y).y
