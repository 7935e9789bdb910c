"""Questions put to fitted curves: where they turn, and whether they depart from a linear fit."""
