"""Write a saved file of each kind of fit, with its predictions: python tests/saved/write.py

The files stand for those that users hold. Once a format version is released, add new files for a
later one and leave these as they are.
"""

import json
from pathlib import Path

import numpy as np

import nearfit as nf

FOLDER = Path(__file__).parent


def make_data(rows=60):
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0, 6, (2, rows)).round(2)
    y = np.sin(a) + b / 3 + rng.normal(0, 0.1, rows)
    y[4] = np.nan
    return {
        "a": a,
        "b": b,
        "twice": 2 * a,
        "when": np.datetime64("2020-01-01T00") + (a * 100).astype("m8[h]"),
        "site": np.array(["north", "south"])[np.arange(rows) % 2],
        "w": np.arange(rows) % 7,
        "y": y,
        "z": a * b + rng.normal(size=rows),
    }


DATA = make_data()
QUERY = {name: values[:6] for name, values in DATA.items()} | {"a": DATA["a"][:6] + 0.005}
RECIPES = {
    "smooth": lambda: nf.smooth("when", "y", data=DATA, bandwidth="2d", robust=True, weights="w"),
    "surface": lambda: nf.smooth(["a", "b"], "y", data=DATA, span=0.6),
    "automatic": lambda: nf.smooth("a", "y", data=DATA),
    "lowess": lambda: nf.lowess("a", "y", data=DATA, delta=0.2),
    "loess": lambda: nf.loess(["a", "b"], "y", data=DATA, parametric="b", weights="w"),
    "linear": lambda: nf.least_squares(["when", "b", "site"], "y", data=DATA, weights="w"),
    "ridge": lambda: nf.least_squares(["a", "twice"], "y", data=DATA, ridge="auto"),
    "polynomial": lambda: nf.polynomial("a", "y", data=DATA),
    "descent": lambda: nf.gradient_descent(["a", "b"], "y", data=DATA),
    "grouped": lambda: nf.lowess("a", "y", data=DATA, by="site", weights="w"),
    "responses": lambda: nf.least_squares("a", ["y", "z"], data=DATA, by="site"),
}
STREAMED = {"streamed": lambda: nf.SmoothStream("2d").update("when", "y", "w", data=DATA).fit()}

if __name__ == "__main__":
    predictions = {}
    for name, recipe in (RECIPES | STREAMED).items():
        fit = recipe()
        fit.save(FOLDER / f"{name}.nearfit")
        predictions[name] = fit.predict(QUERY).tolist()
    (FOLDER / "predictions.json").write_text(json.dumps(predictions, indent=1) + "\n")
