"""The average and its errors, held on knots so that it answers quickly and without its rows."""

import math
from typing import NamedTuple

import numpy as np

from nearfit.methods.average.blend import Blend
from nearfit.methods.average.ladder import Ladder
from nearfit.methods.average.level import noise_profile
from nearfit.methods.average.sites import Sites
from nearfit.methods.average.spline import Spline, monotone, through
from nearfit.model import INDEPENDENT, Floats, Ints

_KNOTS_PER_BANDWIDTH, _FEWEST_KNOTS = 3.0, 24
_BIAS_PER_CHANGE = 1.5  # a rung narrower sheds three quarters of a parabola's bias, half a line's
_SLOPE_OF_CURVE = 0.72  # a parabola's curve wobbles more than its linear term: by this * var / h²
# A slope is carried into a gap until its error adds up to this many standard errors of the curve,
# or to this share of the curve's range if that is more.
_CARRIED_ERRORS, _CARRIED_SHARE = 6.0, 0.25
_STEEPER = 1.0, 1.0, 2.0, 2.5  # each derivative's error over the one before, per ``length``


class Errors(NamedTuple):
    """Standard errors at knots."""

    knots: Floats
    se: Floats
    textbook_se: Floats  # with equal noise and no bias
    length: Floats  # se over that of the slope: the distance over which errors stay alike
    noise_sd: Floats  # of a new row of weight 1
    ceiling: float  # the most that a gap adds to se

    def at(self, x: Floats, order: int, se: Floats) -> Floats:
        """Carry errors at the knots to x, and to a derivative. They grow away from the knots."""
        knots = self.knots
        inside = np.clip(x, knots[0], knots[-1])
        left = np.minimum(knots.searchsorted(inside, "right"), len(knots) - 1) - 1
        width = np.diff(knots).take(left)
        t = (inside - knots.take(left)) / width
        se, length = (monotone(knots, values).at(inside) for values in (se, self.length))
        # The doubt about the slope, and then about its changes, builds up with distance.
        between, beyond = t * (1 - t) * width / length, abs(x - inside) / length
        between = between**2 * (1 + between)
        between /= 1 + between * (se / self.ceiling) ** 2
        se *= np.sqrt(1 + between + beyond * (1 + beyond) * (1 + beyond / 4))
        for steeper in _STEEPER[1 : order + 1]:
            se *= steeper / length
        return se

    def noise_at(self, x: Floats) -> Floats:
        return monotone(self.knots, self.noise_sd).at(np.clip(x, self.knots[0], self.knots[-1]))

    def turning(self, order: int) -> float:
        """The angle through which the curve's weights on the rows turn, from end to end."""
        steps = np.diff(self.knots) * 2 / (self.length[1:] + self.length[:-1])
        return float(np.minimum(steps * math.sqrt(2 * order + 1), math.pi).sum())


def hold(blend: Blend, ladder: Ladder, sites: Sites) -> tuple[Spline, Errors]:
    values, errors = at_knots(blend, ladder, sites)
    return eased(values, errors, ladder.period), errors


def at_knots(blend: Blend, ladder: Ladder, sites: Sites) -> tuple[Floats, Errors]:
    """The values and their errors. The textbook errors are for a residual sd of 1."""
    noise = blend.variance
    if blend.noise.kind != INDEPENDENT:
        noise = noise_profile(*blend.left_over(sites), ladder.along)
    picked = pick_knots(ladder.x, _spacing(blend, ladder))
    knots = ladder.x[picked]
    if ladder.period or len(picked) == 1:  # the first knot again
        knots = np.append(knots, knots[0] + (ladder.period or max(abs(knots[0]), 1)))
        picked = np.append(picked, 0)
    candidates, shares, values = blend.candidates, blend.shares[..., picked], blend.values[picked]

    def mean(of_candidates: Floats) -> Floats:
        return np.einsum("rds,rds->s", shares, of_candidates)

    def error(variances: Floats, departures: Floats) -> Floats:
        """The mean of the candidates' errors about the average (Buckland et al. 1997), and the
        change under windows a rung narrower, which shows bias that they share."""
        narrower = mean(np.concatenate([departures[1:], departures[-1:]]))
        return np.hypot(
            mean(np.sqrt(long_run * variances + departures**2)), _BIAS_PER_CHANGE * narrower
        )

    variances, departures = (
        candidates.variance[..., picked],
        candidates.values[..., picked] - values,
    )
    memory = blend.noise.memory
    long_run = blend.variance[picked] / (1 - memory) ** 2
    if memory:  # a window shorter than the memory errs by no more than one row does
        long_run = long_run / np.hypot(
            1, 2 * memory / (1 - memory) * variances * blend.weight[picked]
        )
    wobble = np.multiply.outer(np.array(ladder.degrees) != 1, _SLOPE_OF_CURVE)[:, None]
    per_length = (ladder.length / candidates.bandwidth[:, None, picked]) ** 2
    slope_variances = candidates.slope_variance[..., picked] + wobble * variances * per_length
    se = error(variances, departures)
    slope_se = error(slope_variances, _gradient(departures, knots, ladder.length))
    # However steep the candidates, the spline's slope comes from the values at its knots.
    widths = np.diff(knots)
    shorter = np.minimum(np.append(widths, np.inf), np.append(np.inf, widths))
    length = np.maximum(ladder.length * se / np.maximum(slope_se, se), shorter / math.sqrt(2))
    errors = Errors(
        knots,
        se,
        mean(np.sqrt(variances)) * np.sqrt(blend.weight / sites.weight)[picked],
        length,
        np.sqrt(noise[picked]),
        math.hypot(float(np.ptp(values)) / 2, float(se.max())),
    )
    return values, errors


def _spacing(blend: Blend, ladder: Ladder) -> Floats:
    """A part of the bandwidth; or of a cluster's width, if that is all that a window holds."""
    variance, slope_variance = blend.candidates.variance, blend.candidates.slope_variance
    widths = ladder.length * np.exp(
        blend.mean(-np.log(np.maximum(slope_variance / variance, 1))) / 2
    )
    spacing = np.minimum(blend.bandwidths(), 2 * widths) / _KNOTS_PER_BANDWIDTH
    return np.minimum(spacing, ladder.length / _FEWEST_KNOTS)


def eased(values: Floats, errors: Errors, period: float) -> Spline:
    """The curve through values at the knots, which goes into gaps as far as its errors allow."""
    knots, se = errors.knots, errors.se
    reach = errors.length * np.maximum(_CARRIED_ERRORS, _CARRIED_SHARE * np.ptp(values) / se)
    return through(knots, values, se / 2, reach, period)


def pick_knots(x: Floats, spacing: Floats) -> Ints:
    """Sites about ``spacing`` apart, with both ends and both edges of every gap."""
    steps = np.minimum(np.diff(x) / np.minimum(spacing[1:], spacing[:-1]), 2.0).tolist()
    picked, passed, is_edge = [0], 0.0, True
    for site, step in enumerate([*steps, 2.0]):
        if passed and (passed >= 1 or step >= 1):
            if passed >= 0.4 or (is_edge and passed >= 0.05):
                picked.append(site)
            elif len(picked) > 1:  # too near the last knot, whose slope would be mostly rounding
                picked[-1] = site
            passed, is_edge = 0.0, False
        if step >= 1 and site < len(steps):
            picked.append(site + 1)
            is_edge = True
        else:
            passed += step
    return np.array(picked)


def _gradient(values: Floats, knots: Floats, unit: float) -> Floats:
    """Differences across each knot's two neighbours, along the last axis."""
    index = np.arange(len(knots))
    before, after = np.maximum(index - 1, 0), np.minimum(index + 1, len(knots) - 1)
    return (values[..., after] - values[..., before]) * (unit / (knots[after] - knots[before]))
