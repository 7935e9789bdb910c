"""Draws a fit into an image file, with no window and no backend to choose."""

import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from nearfit.cli.messages import note
from nearfit.errors import InputError
from nearfit.options import one_of
from nearfit.plot import KINDS


def check_picture(arguments: Namespace) -> None:
    one_of("--plot-kind", arguments.plot_kind or "fit", KINDS)
    if _format(arguments.plot) not in FigureCanvasBase.get_supported_filetypes().keys() - {"pgf"}:
        raise InputError(f"--plot {arguments.plot}: end the name in .png, .svg or .pdf.")


def write_picture(fit: Any, extent: Any, arguments: Namespace, path: Path) -> None:
    options = {
        "kind": arguments.plot_kind,
        "level": arguments.level,
        "interval": arguments.interval,
    }
    options |= {"method": arguments.band, "x": extent}
    figure = Figure(layout="constrained")
    with warnings.catch_warnings(record=True) as caught:
        fit.plot(figure, **{name: value for name, value in options.items() if value is not None})
        figure.savefig(path, format=_format(arguments.plot), dpi=150)
    if any("missing from font" in str(warning.message) for warning in caught):
        note("The font lacks some characters of the labels. Set font.family in matplotlibrc.")


def _format(name: str) -> str:
    return Path(name).suffix.lower().removeprefix(".")
