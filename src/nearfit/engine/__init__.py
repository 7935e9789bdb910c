"""The engine: it places windows, sums over them and solves for local polynomials."""
