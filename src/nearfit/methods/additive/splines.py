"""Smoothing splines on a curve's knots, averaged over their penalties by marginal likelihood.

They are further candidates for a term's curve. At a step or a spike, local fits err half as much.
For the steady, weak effects of most columns these err a tenth less, and chase fewer outliers.
"""

from typing import NamedTuple

import numpy as np

from nearfit.methods.additive.bases import Knots
from nearfit.model import Floats

# Each penalty's weights on the second and third derivatives, for x of length 1.
_PENALTIES = (1.0, 0.0), (3.0, 1.0)
# Penalties on the simplest bend. Higher ones would favour straight lines, at a cost to weak bends.
_STRENGTHS = np.exp(np.arange(-0.5, -40, -0.5))
_GAUSS_POINTS = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)


class Splines(NamedTuple):
    kernels: Floats  # (knots, sites): the weight of each site's mean in each value
    doubt: Floats  # (knots, any): possible biases, whose squares add up
    values: Floats  # at the sites
    leverage: Floats


def average_splines(basis: Knots, sites: Floats, means: Floats, precision: Floats) -> Splines:
    design, free = basis.design(sites), 1 if basis.period else 2
    sizes, shapes = np.linalg.eigh(precision * design.T @ design)
    lift = shapes / np.sqrt(np.maximum(sizes, 1e-13 * sizes[-1]))
    unit = Knots(basis.knots / np.ptp(basis.knots), float(bool(basis.period)))
    widths = np.diff(unit.knots)[:, None]
    points = (unit.knots[:-1, None] + widths * _GAUSS_POINTS).reshape(-1, 1)
    roughness = [np.sqrt(widths.repeat(2, axis=0)) * unit.design(points, k) @ lift for k in (2, 3)]
    families = []
    for weights in _PENALTIES:
        root = np.vstack(
            [np.sqrt(w) * part for w, part in zip(weights, roughness, strict=True) if w]
        )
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
