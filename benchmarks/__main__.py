"""Run every benchmark suite, or those named: python -m benchmarks [SUITE ...]"""

import argparse
import importlib
import os
import pkgutil
import warnings

from benchmarks import suites

names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("suite", nargs="*", help=f"any of: {', '.join(names)}")

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    os.environ["NEARFIT_ENGINE"] = "compiled"  # as a long run becomes; suite startup times the rest
    for name in parser.parse_args().suite or names:
        suite = importlib.import_module(f"benchmarks.suites.{name}")
        print(f"\n### {suite.__doc__.splitlines()[0].rstrip('.')}\n", flush=True)
        suite.run()
