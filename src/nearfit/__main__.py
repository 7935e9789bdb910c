"""Runs the command line as ``python -m nearfit``."""

import sys

from nearfit.cli import main

if __name__ == "__main__":
    sys.exit(main())
