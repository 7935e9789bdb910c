"""Curves that never look ahead: each value rests on the rows at or before its x."""
