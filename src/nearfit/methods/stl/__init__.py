"""Seasonal-trend decomposition by loess. Short series need NumPy alone."""
