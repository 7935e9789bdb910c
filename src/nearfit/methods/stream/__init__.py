"""Gaussian smoothing of rows that are never all in memory."""

from nearfit.methods.stream.model import StreamModel
from nearfit.methods.stream.summary import SmoothSummary

__all__ = ["SmoothSummary", "StreamModel"]
