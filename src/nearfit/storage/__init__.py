"""Saved fits: a versioned file of plain records, with no pickle and no code in it."""
