"""Gaussian smoothing of rows that are never all in memory."""

from nearfit.local.stream.model import StreamModel
from nearfit.local.stream.summary import SmoothSummary

__all__ = ["SmoothSummary", "StreamModel"]
