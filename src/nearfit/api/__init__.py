"""The public functions: each reads its arguments, calls the mathematics and wraps the result."""
