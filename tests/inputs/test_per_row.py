"""An option with a value for each row follows the rows, whatever becomes of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pytest

import nearfit as nf
from nearfit.api.fitting import fit_data
from nearfit.api.registry import METHODS, Method
from nearfit.fits.local import LocalFit
from nearfit.model import Sample
from nearfit.options import per_row


@dataclass(frozen=True)
class Options:
    size: Any = per_row(assumed=1.0)


@dataclass(frozen=True)
class Rate:
    """y as one rate times the size."""

    sample: Sample
    size: slice

    @property
    def fitted(self):
        return self.predict(self.sample.x)

    def predict(self, x):
        return x[:, self.size][:, 0] * self.sample.y.sum() / self.sample.x[:, self.size].sum()

    def take_warning(self):
        return None


@pytest.fixture
def rate(monkeypatch):
    method = Method(Options, LocalFit, lambda sample, options: Rate(sample, options.size))
    monkeypatch.setitem(METHODS, "rate", lambda: method)
    return lambda *data, **options: fit_data("rate", *data, **options)


@pytest.fixture
def frame():
    size = np.arange(1.0, 13)
    rates = np.tile([2.0, 5.0], 6)
    return pd.DataFrame({"t": size**2, "n": size, "y": 2 * size, "z": rates * size, "g": rates})


def test_it_follows_missing_rows_and_weights_of_zero(rate, frame):
    frame.loc[1, "n"] = np.nan
    fit = rate("t", "y", data=frame, size="n", weights=np.arange(12) != 4)
    np.testing.assert_allclose(fit.fitted, 2 * frame.n)
    assert (fit.n_dropped, fit.x_names, fit.x.shape) == (1, ("t",), (12,))


def test_a_query_gives_it_by_keyword_or_by_name_or_not_at_all(rate, frame):
    fit = rate("t", "y", data=frame, size="n")
    np.testing.assert_allclose(fit.predict(frame), frame.y)
    np.testing.assert_allclose(fit.predict(frame, size="g"), 2 * frame.g)
    np.testing.assert_allclose(fit.predict([1, 2], size=[3, np.nan]), [6, np.nan])
    np.testing.assert_allclose(fit.predict([1, 2], size=4), [8, 8])
    assert fit.predict(7.0) == 2
    with pytest.raises(nf.InputError, match="a value for each row"):
        fit.predict([1, 2], size=[1, 2, 3])


def test_it_follows_groups_and_responses(rate, frame):
    fit = rate("t", ["y", "z"], data=frame, size="n", by="g")
    np.testing.assert_allclose(fit.fitted, frame[["y", "z"]])
    np.testing.assert_allclose(fit.predict(frame), frame[["y", "z"]])
    np.testing.assert_allclose(fit.predict([0, 0], by=[5.0, 2.0], size=[1, 3]), [[2, 5], [6, 6]])


def test_mistakes_are_named(rate, frame):
    with pytest.raises(nf.InputError, match="size has 2"):
        rate(frame.t, frame.y, size=[1, 2])
    with pytest.raises(nf.InputError, match="size has the text 'a'"):
        rate(frame.t, frame.y, size=["a"] * 12)
    with pytest.raises(nf.InputError, match="made without size"):
        nf.least_squares(frame.t, frame.y).predict([1], size=2)
