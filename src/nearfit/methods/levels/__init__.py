"""Labels and flags in smooth: a curve for each level, drawn towards the one that all share."""
