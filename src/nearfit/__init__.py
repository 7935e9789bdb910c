"""Exact, fast curve fitting: locally weighted regression and the least-squares family.

Start with :func:`smooth` for a curve of unknown shape, or :func:`least_squares` for coefficients.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nearfit.errors import DivergenceError, FitWarning, InputError

if TYPE_CHECKING:
    from nearfit.api.additive import additive, term
    from nearfit.api.compare import anova
    from nearfit.api.linear import gradient_descent, least_squares, polynomial
    from nearfit.api.local import loess, lowess, smooth
    from nearfit.api.saved import load
    from nearfit.api.seasonal import stl
    from nearfit.api.streams import LeastSquaresStream, SmoothStream
    from nearfit.api.varying import varying
    from nearfit.charts.ggplot import plotnine_smoother
    from nearfit.charts.seaborn import seaborn_smoother
    from nearfit.fits.additive import AdditiveFit
    from nearfit.fits.base import Fit
    from nearfit.fits.cubes import CubeFit
    from nearfit.fits.grouped import GroupedFit
    from nearfit.fits.intervals import Interval
    from nearfit.fits.linear import DescentFit, LinearFit, PolynomialFit
    from nearfit.fits.local import LocalFit, LoessFit
    from nearfit.fits.peaks import Peak, Peaks
    from nearfit.fits.quantiles import QuantilesFit
    from nearfit.fits.responses import MultiResponseFit
    from nearfit.fits.seasonal import SeasonalFit
    from nearfit.fits.varying import VaryingFit
    from nearfit.model import Anova, Components, Selection

__version__ = "0.2.0"
__all__ = [
    "AdditiveFit",
    "Anova",
    "Components",
    "CubeFit",
    "DescentFit",
    "DivergenceError",
    "Fit",
    "FitWarning",
    "GroupedFit",
    "InputError",
    "Interval",
    "LeastSquaresStream",
    "LinearFit",
    "LocalFit",
    "LoessFit",
    "MultiResponseFit",
    "Peak",
    "Peaks",
    "PolynomialFit",
    "QuantilesFit",
    "SeasonalFit",
    "Selection",
    "SmoothStream",
    "VaryingFit",
    "additive",
    "anova",
    "gradient_descent",
    "least_squares",
    "load",
    "loess",
    "lowess",
    "plotnine_smoother",
    "polynomial",
    "seaborn_smoother",
    "smooth",
    "stl",
    "term",
    "varying",
]

# Each name loads on first use, so that the command's --help does not wait even for NumPy.
_EXPORTS = {
    "api.additive": ("additive", "term"),
    "api.compare": ("anova",),
    "api.linear": ("gradient_descent", "least_squares", "polynomial"),
    "api.local": ("loess", "lowess", "smooth"),
    "api.saved": ("load",),
    "api.seasonal": ("stl",),
    "api.streams": ("LeastSquaresStream", "SmoothStream"),
    "api.varying": ("varying",),
    "fits.additive": ("AdditiveFit",),
    "charts.ggplot": ("plotnine_smoother",),
    "charts.seaborn": ("seaborn_smoother",),
    "fits.base": ("Fit",),
    "fits.cubes": ("CubeFit",),
    "fits.grouped": ("GroupedFit",),
    "fits.intervals": ("Interval",),
    "fits.linear": ("DescentFit", "LinearFit", "PolynomialFit"),
    "fits.local": ("LocalFit", "LoessFit"),
    "fits.peaks": ("Peak", "Peaks"),
    "fits.quantiles": ("QuantilesFit",),
    "fits.responses": ("MultiResponseFit",),
    "fits.seasonal": ("SeasonalFit",),
    "fits.varying": ("VaryingFit",),
    "model": ("Anova", "Components", "Selection"),
}


def __getattr__(name: str) -> Any:
    if name == "compat":
        return import_module("nearfit.compat")
    for module, names in _EXPORTS.items():
        if name in names:
            globals()[name] = getattr(import_module(f"nearfit.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'nearfit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
