"""The schema of stl, whose parts are computed anew from the rows and the settled windows."""

import numpy as np

from nearfit.methods.stl.fit import StlOptions, settle_stl
from nearfit.methods.stl.model import SeasonalModel
from nearfit.model import Sample
from nearfit.storage.entries import PROBES, Entry, Schema, read_sample, several, write_sample

_FILTERS = ("seasonal", "trend", "low_pass")


def _write(model: SeasonalModel) -> Entry:
    entry = write_sample(model.sample) | {"periods": model.periods}
    for name in _FILTERS:
        filters = [getattr(season, name) for season in model.seasons]
        entry |= {name: [one.window for one in filters], f"{name}_deg": filters[0].degree}
    return entry | dict(zip(("inner_iter", "outer_iter", "iterate"), model.passes, strict=True))


def _read(entry: Entry, terms: tuple[str, ...]) -> SeasonalModel:
    settings: Entry = {name: several(entry, name, int) for name in _FILTERS}
    counts = *(f"{name}_deg" for name in _FILTERS), "inner_iter", "outer_iter", "iterate"
    periods = several(entry, "periods", float | int)
    options = StlOptions(periods, **settings, **{name: entry[name] for name in counts})
    return settle_stl(read_sample(entry, len(terms)), options)


def _some_times(model: SeasonalModel) -> Sample:
    times = model.grid.times
    some = times[np.linspace(0, len(times) - 1, PROBES).astype(int), None]
    return Sample(some, model.sample.y, None)


SCHEMAS = (Schema("stl", SeasonalModel, ("seasonal",), _write, _read, _some_times),)
