"""Known curves on [0, 1], and noisy samples of them, for simulations."""

import numpy as np

STEADY = {
    "straight": lambda x: 2 * x,
    "growth": lambda x: np.exp(3 * x) / 10,
    "one wave": lambda x: np.sin(2 * np.pi * x),
    "wavy": lambda x: np.sin(17 * x + 1),
    "saturating": lambda x: 2 * x / (x + 0.08),
    "kink": lambda x: 4 * np.abs(x - 0.4),
}
VARYING = {
    "sharp bump": lambda x: x + 2 * np.exp(-(((x - 0.35) / 0.03) ** 2)),
    "chirp": lambda x: np.sin(30 * x**2.5),
    "step": lambda x: np.tanh((x - 0.3) / 0.02),
    "doppler": lambda x: 2 * np.sqrt(x * (1 - x)) * np.sin(2 * np.pi * 1.15 / (x + 0.15)),
    "crash": lambda x: (
        np.exp(-(((x - 0.55) / 0.08) ** 2)) - 2.5 * np.exp(-(((x - 0.35) / 0.07) ** 2))
    ),
}
CURVES = STEADY | VARYING


def draw_x(shape, n, rng):
    return rng.uniform(size=n) if shape == "even" else rng.beta(1.2, 3.5, n)


def replicates(curve, shape, n, count, noise=0.3, seed=0):
    """Matrices of x, the true curve and y, with a column for each replicate."""
    rng = np.random.default_rng([seed, n, len(shape), list(CURVES).index(curve)])
    x = np.column_stack([draw_x(shape, n, rng) for _ in range(count)])
    truth = CURVES[curve](x)
    return x, truth, truth + noise * rng.normal(size=x.shape)
