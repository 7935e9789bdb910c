"""scikit-misc, which wraps the same routines as R's loess."""

import skmisc.loess


def loess(x, y, span, surface):
    # It reads several columns in Fortran order. Its statistics are set to the cheapest.
    x = x.ravel("F").reshape(x.shape)
    model = skmisc.loess.loess(x, y, span=span, degree=2, surface=surface, trace_hat="approximate")
    model.fit()
    return model.outputs.fitted_values.copy()
