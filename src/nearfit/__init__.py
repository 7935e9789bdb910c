"""Exact, fast curve fitting: locally weighted regression and the least-squares family."""

from nearfit.errors import FitWarning, InputError

__all__ = ["FitWarning", "InputError"]
