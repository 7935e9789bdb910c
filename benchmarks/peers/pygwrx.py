"""pyGWRx, with standard errors and without the parts that nearfit does not compute."""

import numpy as np
from pygwrx import GWR


def varying(x, y, places, neighbours="aicc"):
    model = GWR(kernel="bisquare", bandwidth=neighbours, adaptive=True)
    model.fit(x, y, places, compute_hat_matrix=False, compute_local_r2=False)
    return np.column_stack([model.intercept_, model.coef_])
