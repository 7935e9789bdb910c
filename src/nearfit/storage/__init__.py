"""Saved fits: a versioned file with an explicit schema, and no pickle or code."""
