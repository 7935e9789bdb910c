"""Simulated tables of additive effects, and real ones that R's packages hold."""

import io
import subprocess

import numpy as np
from scipy.special import expit, ndtr

# Six effects each, on [0, 1]. The constants of the method were set on "tuning" alone.
EFFECTS = {
    "tuning": (
        lambda x: np.sin(2 * np.pi * x),
        lambda x: 4 * (x - 0.5) ** 2,
        lambda x: x,
        lambda x: 1.5 * np.exp(-60 * (x - 0.4) ** 2),
        lambda x: 0.5 * np.log(x + 0.05),
        lambda x: 0 * x,
    ),
    "mixed": (
        lambda x: 0.8 * np.sin(3 * np.pi * x**1.5),
        lambda x: 2 * np.exp(-4 * x),
        lambda x: 2.5 * np.maximum(x - 0.55, 0),
        lambda x: -0.8 * x,
        lambda x: 1.2 / (1 + 40 * (x - 0.7) ** 2),
        lambda x: 0 * x,
    ),
    "Gu and Wahba": (
        lambda x: np.sin(np.pi * x),
        lambda x: np.exp(2 * x) / 2,
        lambda x: 1e5 * x**11 * (1 - x) ** 6 + 5e3 * x**3 * (1 - x) ** 10,
        lambda x: 0 * x,
        lambda x: 0 * x,
        lambda x: -x,
    ),
    "all active": (
        lambda x: np.tanh(8 * (x - 0.6)),
        lambda x: 2 * abs(x - 0.35),
        lambda x: 0.7 * np.cos(3 * np.pi * x),
        lambda x: 8 * (x - 0.5) ** 3,
        lambda x: 0.4 * x,
        lambda x: 2 * np.sqrt(x) * np.exp(-3 * x),
    ),
}
# The response first. A name after a bar is a label.
REAL = {
    "MASS::Boston": "medv crim zn indus chas nox rm age dis rad tax ptratio lstat",
    "MASS::Cars93": "Price Horsepower Weight MPG.city EngineSize Wheelbase | Type Origin",
    "MASS::cpus": "perf syct mmin mmax cach chmin chmax",
    "MASS::UScrime": "y M Ed Po1 Ineq Prob U2",
    "MASS::Pima.te": "type npreg glu bp skin bmi ped age",
    "MASS::biopsy": "class V1 V2 V3 V4 V5 V6 V7 V8 V9",
    "MASS::birthwt": "bwt age lwt smoke ht ui | race",
    "airquality": "Ozone Solar.R Wind Temp Month Day",
    "quakes": "mag lat long depth stations",
    "swiss": "Fertility Agriculture Examination Education Catholic Infant.Mortality",
    "LifeCycleSavings": "sr pop15 pop75 dpi ddpi",
    "ChickWeight": "weight Time | Diet",
}


def simulated(effects, rows, correlation=0.0, family="gaussian", columns=6, seed=0):
    """x, y, the true mean, and each centred effect. Columns past the sixth repeat the effects."""
    rng = np.random.default_rng(seed)
    shared = np.sqrt(correlation) * rng.normal(size=(rows, 1))
    x = ndtr(shared + np.sqrt(1 - correlation) * rng.normal(size=(rows, columns)))
    parts = np.column_stack([EFFECTS[effects][j % 6](x[:, j]) for j in range(columns)])
    parts -= parts.mean(axis=0)
    eta = parts.sum(axis=1)
    if family == "binomial":
        return x, (rng.random(rows) < expit(eta)).astype(float), expit(eta), parts
    return x, eta + rng.normal(size=rows), eta, parts


def real(name):
    """The table's complete rows, its response, its predictors, and those that are labels."""
    import pandas as pd

    numbers, _, labels = (part.split() for part in REAL[name].partition("|"))
    code = f"write.csv({name}, row.names=FALSE)"
    text = subprocess.run(
        ["Rscript", "-e", code], capture_output=True, text=True, check=True
    ).stdout
    frame = pd.read_csv(io.StringIO(text), dtype=dict.fromkeys(labels, str))[numbers + labels]
    frame, y = frame.dropna().reset_index(drop=True), numbers[0]
    if frame[y].nunique() == 2:
        frame[y] = frame[y] == frame[y].max()
    return frame.astype(dict.fromkeys(numbers, float)), y, numbers[1:] + labels, labels
