"""Redraws the pictures in this folder: python docs/images/regenerate.py"""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path

import matplotlib
from PIL import Image

from nearfit.cli import main

IMAGES = Path(__file__).resolve().parent
CO2 = IMAGES.parents[1] / "examples" / "co2.csv"

if __name__ == "__main__":
    matplotlib.use("agg")
    matplotlib.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        options = "--x date --y co2 --span 0.15 --plot co2.png -o co2.csv"
        main(["smooth", str(CO2), *options.split()])
        shutil.copytree(CO2.parent, "examples")
        for page in ("tutorial", "plots", "time-series", "additive", "linear", "answers"):
            text = (IMAGES.parent / f"{page}.md").read_text(encoding="utf-8")
            exec("\n".join(re.findall(r"(?ms)^```python\n(.*?)^```$", text)), {})
        for picture in Path().glob("*.png"):  # a palette makes them a third of the size
            small = Image.open(picture).convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE)
            small.save(IMAGES / picture.name, optimize=True)
