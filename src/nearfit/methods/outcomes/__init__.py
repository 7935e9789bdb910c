"""Probabilities, counts and quantiles: policies that smooth a working y until it settles."""
