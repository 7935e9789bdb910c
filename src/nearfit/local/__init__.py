"""Locally weighted regression: three policies (smooth, lowess, loess) over one engine."""
