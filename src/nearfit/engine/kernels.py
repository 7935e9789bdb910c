"""The weight of a point as a function of u, its distance in units of the window's size."""

from typing import NamedTuple

from nearfit.compiler.jit import inlined
from nearfit.compiler.lanes import Lanes, absolute, exp, load, maximum, splat, store, where
from nearfit.model import Floats

GAUSSIAN, TRICUBE, EPANECHNIKOV, BIWEIGHT, TRIWEIGHT, TRIANGULAR, UNIFORM, LOWESS = range(8)

HIGHEST_DEGREE = 9  # of a kernel as a polynomial
GAUSSIAN_REACH = 11.5  # weights beyond it are under 2e-29 of the peak
_OPEN_EDGE = 1 - 1e-12  # a point on the edge has no weight, whichever way its distance rounds
_LOWESS_PLATEAU = 0.001  # Cleveland's: rows this near have full weight


class Kernel(NamedTuple):
    code: int
    reach: float  # the largest |u| with any weight
    seam: float  # the |u| at which one formula gives way to another, or the reach if none does
    degree: int  # of that formula as a polynomial in u; 0 for the Gaussian, which is not one
    exponent: int = 1  # the formula is a power of 1 - |u|^exponent
    past: bool = False  # one column: cut off beyond the query


KERNELS = {
    "gaussian": Kernel(GAUSSIAN, GAUSSIAN_REACH, GAUSSIAN_REACH, 0),
    "tricube": Kernel(TRICUBE, _OPEN_EDGE, 0.0, 9, 3),
    "epanechnikov": Kernel(EPANECHNIKOV, _OPEN_EDGE, _OPEN_EDGE, 2, 2),
    "biweight": Kernel(BIWEIGHT, _OPEN_EDGE, _OPEN_EDGE, 4, 2),
    "triweight": Kernel(TRIWEIGHT, _OPEN_EDGE, _OPEN_EDGE, 6, 2),
    "triangular": Kernel(TRIANGULAR, _OPEN_EDGE, 0.0, 1),
    "uniform": Kernel(UNIFORM, 1.0, 1.0, 0),
    "lowess": Kernel(LOWESS, 0.999, _LOWESS_PLATEAU, 9, 3),  # tricube with Cleveland's cut-offs
}
PUBLIC_KERNELS = tuple(name for name in KERNELS if name != "lowess")


def sizes_per_radius(kernel: str) -> float:
    """A Gaussian smooths like a compact kernel whose radius is 2.5 bandwidths."""
    return 2.5 if kernel == "gaussian" else 1.0


@inlined
def weigh(code: int, u: Lanes) -> Lanes:
    """The kernel's value, which is 1 at u = 0. Callers leave out points beyond its reach."""
    u = absolute(u)
    if code in (TRICUBE, LOWESS):
        base = maximum(1.0 - u * u * u, splat(0.0))
        weight = base * base * base
        return where(u <= _LOWESS_PLATEAU, 1.0, weight) if code == LOWESS else weight
    if code == GAUSSIAN:
        return exp(-0.5 * u * u)
    if code == UNIFORM:
        return splat(1.0)
    base = maximum(1.0 - (u if code == TRIANGULAR else u * u), splat(0.0))
    if code == BIWEIGHT:
        return base * base
    return base * base * base if code == TRIWEIGHT else base


@inlined
def expand(kernel: Kernel, start: Lanes, slope: Lanes, polynomial: Floats) -> Lanes:
    """Write the coefficients in t of the kernel's formula at |u| = start + slope * t.

    Returns a bound on the sum of their sizes, and so on how they magnify rounding errors.
    """
    b0, b1, b2, b3 = start, slope, splat(0.0), splat(0.0)
    for _ in range(kernel.exponent - 1):
        b0, b1, b2, b3 = b0 * start, b1 * start + b0 * slope, b2 * start + b1 * slope, b2 * slope
    b0, b1, b2, b3 = 1.0 - b0, -1.0 * b1, -1.0 * b2, -1.0 * b3
    size = bound = absolute(b0) + absolute(b1) + absolute(b2) + absolute(b3)
    for power in range(HIGHEST_DEGREE + 1):
        store(polynomial, (power, 0), (b0, b1, b2, b3)[power] if power < 4 else splat(0.0))
    for factors in range(1, 3):
        if factors * kernel.exponent < kernel.degree:
            lower, bound = (splat(0.0), splat(0.0), splat(0.0)), bound * size
            for power in range(HIGHEST_DEGREE + 1):
                own = load(polynomial, (power, 0))
                product = b0 * own + b1 * lower[0] + b2 * lower[1] + b3 * lower[2]
                store(polynomial, (power, 0), product)
                lower = own, lower[0], lower[1]
    return bound
