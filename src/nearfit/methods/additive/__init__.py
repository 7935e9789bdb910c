"""Additive models: a sum of curves, surfaces and level effects, fitted by backfitting."""
