"""The one smoother over the engine, the loops that drive it, and its bands."""
