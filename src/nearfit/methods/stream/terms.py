"""Windows in which some terms are undetermined, though the value does not depend on them.

That is so of a constant or collinear column, of the square of a flag, and of a flag whose other
level is out of reach.
"""

import numpy as np

from nearfit.engine.interface import ask
from nearfit.engine.space.axes import term_units
from nearfit.engine.space.layout import lay_out
from nearfit.engine.terms import monomials
from nearfit.methods.stream.reading import Reader
from nearfit.model import Floats
from nearfit.smoothing.systems import ABSENT, Mask, from_sums

_CELLS = 1 << 20  # windows times terms squared, solved at a time


def fit_needed_terms(reader: Reader, x: Floats, degree: int, worst: float) -> tuple[Floats, Mask]:
    """Coefficients of shape (terms, m), 0 where undetermined; and which values are sound."""
    request = ask(x.shape[1], degree)
    product, powers = lay_out(request.powers).product, monomials(x.shape[1], 2 * degree)
    found, is_sound = np.empty((len(product), len(x))), np.empty(len(x), bool)
    step = _CELLS // product.size + 1
    with np.errstate(all="ignore"):
        units = (term_units(reader.axes) ** powers).prod(axis=1)[:, None]
        for start in range(0, len(x), step):
            some = slice(start, start + step)
            moments = reader.moments(x[some], degree)
            weights, products, errors = moments.swapaxes(0, 1) * (units / moments[0, 0])
            sizes = abs(weights[product.diagonal()]) + abs(errors[product.diagonal()])
            systems, strengths = from_sums(weights[product], products[product[0]], None, sizes)
            is_spared = abs(systems.mixes[:, 0]) < worst * np.maximum(
                np.nan_to_num(strengths), ABSENT
            )
            is_weak = ~(strengths * worst > 1)
            # A window of one distinct x, or far from all rows, is weak in every other term.
            is_sound[some] = is_spared.all(axis=0) & ~is_weak[0] & ~is_weak[1:].all(axis=0)
            is_sound[some] &= moments[0, 0] > 0
            values = np.einsum("acm,am->cm", systems.mixes, systems.coefficients)
            found[:, some] = np.where(is_weak, 0.0, values) * units[: len(product)]
    return found, is_sound
