"""The schema of a curve in past windows, which is computed anew from its rows."""

from nearfit.engine.kernels import PUBLIC_KERNELS
from nearfit.engine.sizes import past_window
from nearfit.methods.past.model import PastModel
from nearfit.model import AUTOCORRELATED, INDEPENDENT
from nearfit.options import number, one_of, whole_number
from nearfit.storage.entries import (
    Entry,
    Schema,
    read_sample,
    read_selection,
    require,
    some_rows,
    write_sample,
    write_selection,
)

_MOST_REFITS = 1000


def _write(model: PastModel) -> Entry:
    return write_sample(model.sample) | {
        "kernel": model.kernel,
        "degree": model.degree,
        "bandwidth": model.bandwidth,
        "span": model.span,
        "robust_refits": model.refits,
        "noise": model.assumed_noise,
        "selection": write_selection(model.selection),
    }


def _read(entry: Entry, terms: tuple[str, ...]) -> PastModel:
    require(len(terms) == 1, "columns")
    kind = "bandwidth" if entry["span"] is None else "span"
    size = {kind: number(kind, entry[kind])}
    noise = entry["noise"] and one_of("noise", entry["noise"], (INDEPENDENT, AUTOCORRELATED))
    return PastModel(
        read_sample(entry, 1),
        past_window(one_of("kernel", entry["kernel"], PUBLIC_KERNELS), **size),
        whole_number("degree", entry["degree"], high=3),
        size.get("span"),
        whole_number("robust_refits", entry["robust_refits"], high=_MOST_REFITS),
        read_selection(entry["selection"]),
        assumed_noise=noise,
    )


SCHEMAS = (Schema("past", PastModel, ("local",), _write, _read, some_rows),)
