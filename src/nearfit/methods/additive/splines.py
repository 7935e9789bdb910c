"""Smoothing splines on a curve's knots, averaged over their penalties by marginal likelihood.

They are further candidates for a term's curve. At a step or a spike, local fits err half as much.
For the steady, weak effects of most columns these err a tenth less, and chase fewer outliers.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearfit.methods.additive.bases import Knots
from nearfit.model import Floats

# Each penalty's weights on the second and third derivatives, for x of length 1.
_PENALTIES = (1.0, 0.0), (3.0, 1.0)
# Penalties on the simplest bend. Higher ones would favour straight lines, at a cost to weak bends.
_STRENGTHS = np.exp(np.arange(-0.5, -40, -0.5))


class Splines(NamedTuple):
    kernels: Floats  # (knots, sites): the weight of each site's mean in each value
    doubt: Floats  # (knots, any): possible biases, whose squares add up
    values: Floats  # at the sites
    leverage: Floats


def average_splines(basis: Knots, design: Floats, means: Floats, precision: Floats) -> Splines:
    """``design`` is the basis at the sites."""
    free = 1 if basis.period else 2
    sizes, shapes = np.linalg.eigh(precision * design.T @ design)
    lift = shapes / np.sqrt(np.maximum(sizes, 1e-13 * sizes[-1]))
    roughness = _roughness(basis, lift)
    families = []
    for weights in _PENALTIES:
        root = roughness(*weights)
        _, singular, turn = np.linalg.svd(np.linalg.qr(root, mode="r"))
        # In this basis (Demmler and Reinsch's) a penalty shrinks each coordinate by itself.
        modes, penalty = lift @ turn[::-1].T, singular[::-1] ** 2
        dual = precision * (design @ modes).T
        odds = np.outer(_STRENGTHS, penalty[free:] / (penalty[free : free + 1] + 1e-300)) + 1e-300
        lost, seen = odds / (1 + odds), (dual @ means)[free:]
        families.append((modes, dual, seen, lost, (np.log(lost).sum(axis=1) - lost @ seen**2) / 2))
    best = max(family[-1].max() for family in families)
    total = sum(np.exp(family[-1] - best).sum() for family in families)
    kernels, doubts = np.zeros(design.T.shape), []
    for modes, dual, seen, lost, evidence in families:
        chances = np.exp(evidence - evidence.max())
        share = chances.sum() * np.exp(evidence.max() - best) / total
        chances /= chances.sum()
        mean = chances @ lost
        kernels += share * (modes * np.append(np.ones(free), 1 - mean)) @ dual
        # The posterior variance, less that which the noise gives.
        bias = mean * abs(1 - mean) + chances @ (lost - mean) ** 2 * seen**2
        doubts.append(modes[:, free:] * np.sqrt(share * bias))
    leverage = np.einsum("ks,sk->s", kernels, design)
    return Splines(kernels, np.hstack(doubts), design @ (kernels @ means), leverage)


def _roughness(basis: Knots, lift: Floats) -> Callable[[float, float], Floats]:
    """From a penalty's weights to rows whose squares add up to it, for x of length 1.

    On each piece the second derivative is its mean plus a line, whose slope is the third.
    """
    length = np.ptp(basis.knots)
    widths, slopes = np.diff(basis.knots)[:, None] / length, (length * basis.slopes) @ lift
    secants = np.diff(lift[np.arange(len(slopes)) % len(lift)], axis=0) / widths
    second = np.diff(slopes, axis=0) / np.sqrt(widths)
    third = 6 * (slopes[:-1] + slopes[1:] - 2 * secants) / widths**1.5
    return lambda a, b: np.vstack([np.sqrt(a) * second, np.sqrt(a * widths**2 / 12 + b) * third])
