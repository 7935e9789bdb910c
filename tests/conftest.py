import os

import numpy as np
import pytest
from hypothesis import settings

from nearfit.compiler import switch

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# In seconds of NumPy's work: what a test may spend before the rest of it is compiled.
NUMPY_ALLOWANCE = 4.0


def pytest_addoption(parser):
    parser.addoption(
        "--engine",
        choices=["compiled", "numpy"],
        default="compiled",
        help="what fits small data; large jobs are always compiled",
    )


def pytest_configure(config):
    """Pin the engine, so that neither the cache nor earlier tests have a say in it."""
    is_compiled = config.getoption("engine") == "compiled"
    os.environ["NEARFIT_ENGINE"] = "compiled" if is_compiled else "auto"  # for child processes
    switch._LOADING_SECONDS = switch._COMPILING_SECONDS = NUMPY_ALLOWANCE
    switch.SWITCH.__init__()


@pytest.fixture(autouse=True)
def fresh_switch():
    switch.SWITCH.__init__()
    yield
    switch.SWITCH.__init__()


@pytest.fixture
def rng():
    return np.random.default_rng(0)
