"""fastlowess, set to give R's numbers."""

import fastlowess


def lowess_each(xs, ys, span):
    """The fitted y of each sample, from one reused smoother."""
    smoother = fastlowess.Lowess(
        fraction=span, iterations=3, delta=0.0, boundary_policy="noboundary", scaling_method="mar"
    )
    return [smoother.fit(x, y).y for x, y in zip(xs, ys, strict=True)]
