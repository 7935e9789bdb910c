"""The local methods, each a short policy over the smoother."""
