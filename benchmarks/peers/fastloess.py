"""fastloess, set up to fit as R's loess does."""

import fastloess
import numpy as np


def loess(x, y, span, surface):
    model = fastloess.Loess(
        fraction=span,
        degree="quadratic",
        iterations=0,
        dimensions=1 if x.ndim == 1 else x.shape[1],
        boundary_policy="noboundary",
        boundary_degree_fallback=False,
        surface_mode="direct" if surface == "direct" else "interpolation",
    )
    return np.asarray(model.fit(x.ravel(), y).y)
