import csv
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from nearfit.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out))

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.reader(io.StringIO(self.out)))

    @property
    def refusal(self):
        """The one line that a mistake must end with."""
        assert (self.status, self.out) == (2, "")
        (message,) = [line for line in self.err.splitlines() if "nearfit: error: " in line]
        return message


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    """Runs the command in this process. Words after the first string are not split."""

    def run(line, *words):
        status = main([*line.split(), *words])
        return Run(status, *capsys.readouterr())

    return run


@pytest.fixture
def write():
    def write(text, name="t.csv", encoding="utf-8"):
        Path(name).write_bytes(text.encode(encoding))

    return write


@pytest.fixture
def data(rng):
    """A table that is also saved as data.csv."""
    x = rng.uniform(0, 10, 120)
    frame = pd.DataFrame(
        {
            "x": x,
            "z": rng.normal(size=120),
            "date": pd.Timestamp("2020-01-01") + pd.to_timedelta((x * 100).astype(int), "D"),
            "site": rng.choice(["north", "south"], 120),
            "w": rng.uniform(0.5, 2, 120),
            "y": np.sin(x) + rng.normal(0, 0.2, 120),
        }
    )
    frame.to_csv("data.csv", index=False)
    return frame
