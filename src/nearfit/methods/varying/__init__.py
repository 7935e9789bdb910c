"""Linear models whose coefficients change from place to place (Brunsdon et al. 1996)."""
