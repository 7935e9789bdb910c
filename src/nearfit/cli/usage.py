"""The commands, their options and their help. An option that is not given is None."""

from typing import Any

from nearfit import __version__
from nearfit.cli import parser as types
from nearfit.cli.flags import (
    FILE,
    add_categorical,
    add_columns,
    add_results,
    add_streaming,
    passed_on,
)
from nearfit.cli.parser import Parser, Several
from nearfit.cli.reading import add_reading

_EXAMPLES = {
    "smooth": """\
  nearfit smooth co2.csv --x date --y co2 --span 0.15 --plot co2.png -o trend.csv
  nearfit smooth co2.csv --x date --y co2 --bandwidth 2y --derivative --per year
  nearfit smooth growth.xlsx --x age --y height --by sex --grid 50 --level 0.95""",
    "fit": """\
  nearfit fit houses.csv --y price --x area rooms town --save houses.nearfit
  nearfit fit census.csv --y people --x year --degree auto --json""",
    "stl": """\
  nearfit stl co2.csv --x date --y co2 --period 1y --plot parts.png -o parts.csv
  nearfit stl load.parquet --x time --y load --by site --period 1d 1w --robust""",
    "varying": """\
  nearfit varying sales.csv --y price --x area age --over lon lat --lonlat --plot maps.png
  nearfit varying returns.csv --y fund --x market --over date --bandwidth 90d --side past""",
    "additive": """\
  nearfit additive houses.csv --y price --x area town --surface lon lat --plot terms.png
  nearfit additive co2.csv --y co2 --x date --period date=1y --derivative --per year""",
    "predict": """\
  nearfit predict houses.nearfit listings.csv --level 0.9 --interval prediction""",
}


def parsers() -> tuple[Parser, dict[str, Parser]]:
    """That of the program, and that of each command by name."""
    top = Parser(
        prog="nearfit",
        description="Fit curves to the columns of a table.",
        epilog="examples:\n" + "\n".join(lines.split("\n")[0] for lines in _EXAMPLES.values()),
    )
    top.add_argument("--version", action="version", version=f"nearfit {__version__}")
    commands = top.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    for add_command in (_smooth, _fit, _additive, _stl, _varying, _predict, _warm):
        add_command(commands)
    return top, commands.choices


def _command(commands: Any, name: str, usage: str, summary: str, details: str) -> Parser:
    command = commands.add_parser(
        name,
        help=summary,
        usage=f"nearfit {name} {usage} [options]",
        description=f"{summary.capitalize()}.\n{details}",
        epilog=f"examples:\n{_EXAMPLES[name]}",
    )
    command.set_defaults(flags={}, needed=(), peaks=False, covariance=None)
    return command


def _smooth(commands: Any) -> None:
    command = _command(
        commands,
        "smooth",
        "FILE --x COL --y COL",
        "fit a curve or surface of unknown shape",
        "Writes the input's rows as CSV with a 'fitted' column, and a summary to standard\n"
        "error. Without --span or --bandwidth, the smoothness is chosen from the data.",
    )
    command.set_defaults(needed=("x", "y"))
    add_categorical(add_columns(command, "numbers, dates or times, and any labels beside them"))
    command.add_argument(
        "--method",
        choices=["local", "lowess", "loess"],
        default="local",
        help="locally weighted regression (the default), or R's lowess or loess",
    )
    add = passed_on(command, "smoothness")
    add("--span")
    add(
        "--bandwidth",
        "fixed size in x's units: a number, a duration such as 30d, one for each --x, or auto",
        action=Several,
        metavar="B",
    )
    add(
        "--degree",
        "of the local polynomials: 0 to 3 (loess: 0 to 2)",
        type=types.whole,
        metavar="D",
    )
    add("--jobs")
    add = passed_on(command, "with --method local")
    add(
        "--kernel",
        "gaussian (default with a bandwidth), tricube (default with a span), epanechnikov, "
        "biweight, triweight, triangular or uniform",
        metavar="NAME",
    )
    add("--isotropic", "the columns share one unit of distance, as on a map", action="store_true")
    add("--robust", "reweight so that outliers lose their pull", action="store_true")
    add("--period", "x wraps around after this, such as 24 or 1y", type=types.size, metavar="P")
    add("--criterion", "what an automatic choice minimises", choices=["aicc", "gcv", "loo"])
    kinds = ["independent", "shared", "autocorrelated"]
    add("--noise", "what the curve and its band assume (default: chosen)", choices=kinds)
    add(
        "--family",
        "binomial for 0/1 or shares, poisson for counts (default: chosen); loess: symmetric "
        "resists outliers",
        choices=["gaussian", "binomial", "poisson", "symmetric"],
    )
    add("--exposure")
    add(
        "--quantile",
        "fit these quantiles in place of the mean, such as 0.1 0.5 0.9",
        action=Several,
        metavar="Q",
    )
    add("--side", "past: use only the rows at or before each x", choices=["both", "past"])
    _add_r_options(command)
    group = add_results(command, "(default: CSV to standard output)", derivatives=True, fits=True)
    group.add_argument(
        "--summary", action="store_true", help="the full summary, even of many rows or groups"
    )
    group.add_argument(
        "--peaks", action="store_true", help="write the maxima and minima instead, at --level"
    )
    add_streaming(command, "with a numeric Gaussian --bandwidth")
    add_reading(command)


def _add_r_options(command: Parser) -> None:
    add = passed_on(command, "with --method lowess or loess")
    add(
        "--iterations",
        "lowess: robust refits (default 3); loess: fits in all, if symmetric (default 4)",
        type=types.whole,
        metavar="N",
    )
    add("--delta", "lowess: interpolate within this distance (default 0)", type=types.size)
    add("--surface", "loess: direct fits at every point", choices=["interpolate", "direct"])
    add("--no-normalize", "loess: keep columns' own scales", dest="normalize", action="store_false")
    add("--parametric", "loess: columns fitted globally", action=Several, metavar="COL")
    add("--drop-square", "loess: columns without a square term", action=Several, metavar="COL")
    add("--cell", "loess: size of the tree's cells (default 0.2)", type=types.number)


def _fit(commands: Any) -> None:
    command = _command(
        commands,
        "fit",
        "FILE --y COL [--x COL ...]",
        "fit a line, plane or polynomial by least squares",
        "Prints the coefficient table. Text columns become indicators, and dates count days.",
    )
    command.set_defaults(needed=("y",))
    add_categorical(
        add_columns(command, "the predictors, with a:b for an interaction (default: all others)")
    )
    command.add_argument(
        "--solver",
        choices=["direct", "batch", "stochastic", "minibatch"],
        default="direct",
        help="the exact solution (the default), or a kind of gradient descent",
    )
    add = passed_on(command, "model")
    add(
        "--degree",
        "fit a polynomial of this degree, or auto",
        type=types.whole_or_auto,
        metavar="D",
    )
    add("--ridge", "penalty on the coefficients, or auto", type=types.number_or_auto, metavar="R")
    add("--no-intercept")
    add("--jobs")
    add = passed_on(command, "gradient descent")
    add("--learning-rate", "the step (default: auto)", type=types.number_or_auto, metavar="RATE")
    add("--no-standardize", "descend on raw columns", dest="standardize", action="store_false")
    add("--batch-size", "rows in a mini-batch", type=types.whole, metavar="N")
    add("--max-epochs", "most passes over the data", type=types.whole, metavar="N")
    add("--tol", "scale-free tolerance at which to stop", type=types.number)
    add("--start", "the first coefficients, intercept first", action=Several, metavar="C")
    add("--seed", "seeds the order of the rows (default 0)", type=types.whole, metavar="N")
    add_results(command, "(- for standard output)", derivatives=False, fits=True).add_argument(
        "--covariance",
        choices=["classical", "HC0", "HC1", "HC2", "HC3"],
        help="the coefficients' errors: HC0 to HC3 allow unequal noise",
    )
    add_streaming(command, "with the direct solver and nothing left to auto")
    add_reading(command)


def _additive(commands: Any) -> None:
    command = _command(
        commands,
        "additive",
        "FILE --y COL [--x COL ...]",
        "fit a sum of curves and level effects",
        "Writes the input's rows as CSV with 'fitted' and an 'effect_' column for each term, and\n"
        "a table of the terms to standard error. Each curve's smoothness is chosen from the data.",
    )
    command.set_defaults(needed=("y",), stream=False, summary=True)
    add_categorical(add_columns(command, "a term each (default: every other column)"))
    term = command.add_argument_group("terms, whose columns need not be in --x").add_argument
    term("--linear", help="columns whose effect is straight", action=Several, metavar="COL")
    pair: dict[str, Any] = {"dest": "surface_of", "action": "append", "nargs": 2, "metavar": "COL"}
    term("--surface", help="one surface in place of two curves", **pair)
    for name, text in {
        "period": "a repeating term, such as date=1y; in --x too, the column keeps its trend",
        "bandwidth": "fix a term's size in its own units, such as age=5 or lon,lat=0.1",
        "span": "fix a term's size as a share of the rows, such as age=0.3",
    }.items():
        term(f"--{name}", dest=f"term_{name}", action=Several, metavar="COL=SIZE", help=text)
    add = passed_on(command, "model")
    add("--family", "(default: chosen from y)", choices=["gaussian", "binomial", "poisson"])
    add("--exposure")
    add("--jobs")
    add_results(command, "(default: CSV to standard output)", derivatives=True, fits=True)
    add_reading(command)


def _stl(commands: Any) -> None:
    command = _command(
        commands,
        "stl",
        "FILE --x COL --y COL --period P",
        "split a time series into trend, seasons and remainder",
        "Writes the input's rows as CSV with a column for each part, and a summary to standard\n"
        "error. Times must lie on even steps; values and whole rows may be missing.",
    )
    command.set_defaults(needed=("x", "y", "period"), stream=False)
    add_columns(command, "dates, times or numbers")
    add = passed_on(command, "decomposition")
    add("--period", "in x's units, such as 12 or 1y; or several", action=Several, metavar="P")
    for name, text in {
        "seasonal": "cycles behind each seasonal value: odd (default 7, or 11 15 ...)",
        "trend": "steps in the trend's window: odd (default: about 1.9 periods)",
        "low-pass": "steps in the low-pass window: odd (default: just over a period)",
    }.items():
        add(f"--{name}", text, action=Several, metavar="N")
        add(f"--{name}-deg", "its degree: 0 or 1 (default)", type=types.whole, metavar="D")
    add("--robust", "reweight so that outliers go to the remainder", action="store_true")
    count = {"type": types.whole, "metavar": "N"}
    add("--inner-iter", "passes between trend and season (default 5; 2 if robust)", **count)
    add("--outer-iter", "robust refits (default 0; 15 if robust)", **count)
    add("--iterate", "rounds over several periods (default 2)", **count)
    add("--jobs")
    where = "(default: CSV to standard output)"
    add_results(command, where, derivatives=False, fits=True, bands=False)
    add_reading(command)


def _varying(commands: Any) -> None:
    command = _command(
        commands,
        "varying",
        "FILE --y COL --x COL ... --over COL ...",
        "fit coefficients that change with place or time",
        "Writes the input's rows as CSV with 'fitted', and 'coef_' and 'se_' columns for each\n"
        "term. Without --span or --bandwidth, the size of the window is chosen from the data.",
    )
    command.set_defaults(needed=("x", "y", "over"))
    add_categorical(add_columns(command, "the predictors"))
    add = passed_on(command, "model")
    add("--over", "one to three coordinates in one unit, or dates", action=Several, metavar="COL")
    add("--lonlat", "--over is longitude and latitude; sizes are in km", action="store_true")
    add("--span")
    add("--bandwidth", "a distance, a duration such as 30d, or auto", action=Several, metavar="B")
    add("--kernel", "as for nearfit smooth", metavar="NAME")
    add("--side", "past uses only rows at or before each one", choices=["both", "past"])
    add("--no-intercept")
    add("--jobs")
    add_results(command, "(default: CSV to standard output)", derivatives=False, fits=True)
    command.set_defaults(stream=False, summary=True)
    add_reading(command)


def _predict(commands: Any) -> None:
    command = _command(
        commands,
        "predict",
        "MODEL FILE",
        "apply a saved fit to the rows of a table",
        "Writes the rows as CSV with a 'fitted' column. Columns are matched by name.",
    )
    command.add_argument(
        "model", type=types.path, metavar="MODEL", help="a file from --save, or from fit.save()"
    )
    command.add_argument("file", metavar="FILE", help=FILE)
    command.add_argument(
        "--x",
        action=Several,
        metavar="COL",
        help="the model's columns in order, if named otherwise",
    )
    add_results(command, "(default: CSV to standard output)", derivatives=True, fits=False)
    add_reading(command)


def _warm(commands: Any) -> None:
    commands.add_parser(
        "warm",
        help="compile everything now, so that no large job waits for it",
        description="Compile everything now, for a container image or a shared install.\n"
        "Small jobs need no compiling. NUMBA_CACHE_DIR sets where the code is kept.",
    )
