"""Redraws the pictures in this folder from the pages' examples: python docs/images/regenerate.py"""

import contextlib
import re
import shlex
import shutil
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

from nearfit.cli import main

IMAGES = Path(__file__).resolve().parent
MONTAGE = ("peaks", "groups", "probability"), ("quantiles", "co2", "map")
TILE = 400, 246


def run_examples(text):
    exec("\n".join(re.findall(r"(?ms)^```python\n(.*?)^```$", text)), {})
    plt.close("all")
    for line in re.findall(r"(?m)^nearfit (.*examples/.*--plot .*)$", text):
        main(shlex.split(line))


def montage():
    sheet = Image.new("RGB", (TILE[0] * len(MONTAGE[0]), TILE[1] * len(MONTAGE)), "white")
    for row, names in enumerate(MONTAGE):
        for column, name in enumerate(names):
            tile = Image.open(f"{name}.png").resize(TILE, Image.Resampling.LANCZOS)
            sheet.paste(tile, (column * TILE[0], row * TILE[1]))
    return sheet


if __name__ == "__main__":
    plt.switch_backend("agg")
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(IMAGES.parents[1] / "examples", "examples")
        shown = {"gallery.png"}
        for page in sorted(IMAGES.parent.glob("*.md")):
            text = page.read_text(encoding="utf-8")
            if names := re.findall(r"\]\(images/(.+?\.png)\)", text):
                run_examples(text)
                shown.update(names)
        montage().save("gallery.png")
        for name in shown:  # a palette makes them a third of the size
            small = Image.open(name).convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE, 1)
            small.save(IMAGES / name, optimize=True)
