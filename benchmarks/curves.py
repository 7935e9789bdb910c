"""Known curves on [0, 1], and noisy samples of them, for simulations.

nearfit's constants were tuned on other curves. The exceptions are those for dependent noise,
for which the bump, chirp and doppler here were also consulted.
"""

import numpy as np
from scipy.signal import lfilter

STEADY = {
    "flat": lambda x: 0 * x,
    "straight": lambda x: 2 * x,
    "growth": lambda x: np.exp(3 * x) / 10,
    "one wave": lambda x: np.sin(2 * np.pi * x),
    "wavy": lambda x: np.sin(17 * x + 1),
    "saturating": lambda x: 2 * x / (x + 0.08),
    "kink": lambda x: 4 * np.abs(x - 0.4),
    "bell": lambda x: 2 / (1 + 25 * (2 * x - 1) ** 2),
    "damped": lambda x: 2 * np.exp(-3 * x) * np.cos(14 * x),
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
ROWS = {"40 rows": 40, "200 rows": 200, "2,000 rows": 2000}
KINDS = (*ROWS, "long-tailed x", "a gap", "unequal noise", "heavy tails", "AR(1)", "shared in ties")


def draw(kind, rng):
    """Sorted x, and noise of sd about 0.3. Unless the kind differs, 200 uniform rows."""
    n = ROWS.get(kind, 200)
    x, noise = np.sort(rng.uniform(size=n)), rng.normal(size=n)
    if kind == "long-tailed x":
        x = np.sort(rng.beta(1.1, 5, n))
        x /= x[-1]
    elif kind == "a gap":
        x = np.where(x < 0.7, 0.85 * x, 0.85 * x + 0.15)
    elif kind == "unequal noise":
        noise *= 0.25 + 2 * x**2
    elif kind == "heavy tails":
        noise = rng.standard_t(3, n) / np.sqrt(3)
    elif kind == "AR(1)":
        noise = lfilter([0.8], [1, -0.6], rng.normal(size=n + 50))[50:]
    elif kind == "shared in ties":
        x = np.linspace(0, 1, 40).repeat(5)
        noise = (noise + rng.normal(size=40).repeat(5)) / np.sqrt(2)
    return x, 0.3 * noise
