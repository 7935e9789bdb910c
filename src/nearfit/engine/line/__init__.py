"""The engine for one column: exact sums over sorted rows, in near-linear time."""
