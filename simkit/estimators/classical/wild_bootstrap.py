"""The restricted wild cluster bootstrap-t (Cameron, Gelbach and Miller 2008), inverted to give an interval.

Cluster g has the share h of the weight and the residual e = h·(its mean - m). To test a true mean of m - δ,
each resample multiplies the restricted residual a = e + hδ by a random weight v. Its mean then lies D = Σva
from the one tested, and its clustered variance is Q = Σ(va - hD)². It is at least as extreme as the data if
D²/Q ≥ δ²/Σe². The usual factor G/(G-1) would cancel.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from simkit.core.arrays import Array, Floats, dot, slices
from simkit.core.errors import check_choice, check_whole
from simkit.core.interval import Interval
from simkit.core.outcomes import Outcomes
from simkit.core.settings import setting
from simkit.core.summary import Weighted
from simkit.core.targets import significance
from simkit.core.units import Bounds
from simkit.estimators.base import BuiltIn, Estimator, Request
from simkit.estimators.classical.bootstrap import CELLS, groups_of_benchmarks

# Each is equally likely, and they have mean 0 and variance 1.
WEIGHTS: dict[str, Floats] = {
    "rademacher": np.array([-1.0, 1.0]),
    "webb": np.array([-1, -1, -1, 1, 1, 1]) * np.sqrt([1.5, 1, 0.5, 0.5, 1, 1.5]),
}
REJECTS_NOTHING = (
    "with so few clusters or resamples the wild bootstrap rejects no value at this level, so the interval "
    "is the whole range. Use the default method, 'robust'"
)

# A judgement. Signs alone give at most 2^(G-1) different statistics, which with so few clusters is about
# the default number of resamples, or less.
_FEW_CLUSTERS = 12
_ROUNDING = 1e-12  # means that differ by less are equal
_TIE = 1e-10  # the relative error within which a resample's statistic equals the observed one
_HALVINGS = 30  # of a range of at most 2, which finds a limit to within 2e-9
# How far from the mean a limit is sought where there is no bound. Unbounded scores come scaled to at most 1
# in size, so the first distance reaches past 0. The last is a judgement.
_REACHES = 4.0 ** np.arange(1, 6)


@dataclass(frozen=True)
class WildTest(BuiltIn):
    """The wild cluster bootstrap's settings and its test, for a score or a difference."""

    uses = frozenset({"unbounded"})
    uses_rng = True

    weights: str | None = setting(
        None,
        "the random weights: rademacher (±1) or webb (six values); by default webb for up to "
        f"{_FEW_CLUSTERS} clusters, and rademacher for more",
    )
    # With 1,999, the test's level is exactly 10%, 5% or 1% when those are asked for.
    resamples: int = setting(1999, "the number of bootstrap resamples")

    def __post_init__(self) -> None:
        if self.weights is not None:
            check_choice("weights", self.weights, list(WEIGHTS))
        object.__setattr__(self, "resamples", check_whole("resamples", self.resamples, 2, 100_000))

    def inverted_test(
        self, scores: Weighted, level: float, rng: np.random.Generator, bounds: Bounds
    ) -> Interval:
        """Find the means within bounds that the test does not reject, and the p-value of a mean of 0."""
        mean, alpha = scores.mean, significance(level)
        found = np.full((4, mean.size), np.nan)
        for rows, means, shares in groups_of_benchmarks(scores):
            centre = mean.ravel()[rows]
            p_value = self._test(centre, shares * (means - centre[:, None]), shares, rng)
            low, high = (_limit(p_value, alpha, centre, bound) for bound in bounds)
            found[:3, rows] = low, high, p_value(np.zeros(len(rows)))
            found[3, rows] = self.least_p_value(means.shape[-1])
        low, high, p, least_p = found.reshape(4, *mean.shape)
        result = Interval(mean, low, high, p_value=p).warned(least_p > alpha, REJECTS_NOTHING)
        return result.withheld(np.isinf(high - low), REJECTS_NOTHING)

    def _weights(self, clusters: int) -> Floats:
        """Return the values that a cluster's random weight can take."""
        return WEIGHTS[self.weights or ("webb" if clusters <= _FEW_CLUSTERS else "rademacher")]

    def _patterns(self, clusters: int) -> int | None:
        """Count the possible patterns of weights, if they are few enough to use each once."""
        patterns: int = len(self._weights(clusters)) ** clusters
        return patterns if patterns <= self.resamples else None

    def least_p_value(self, clusters: int) -> float:
        """Return the least p-value that the test can be expected to give.

        A resample that gives all clusters the same weight always ties with the data.
        """
        return max(float(len(self._weights(clusters))) ** (1 - clusters), 1 / (self.resamples + 1))

    def _test(
        self, mean: Floats, residuals: Floats, shares: Floats, rng: np.random.Generator
    ) -> Callable[[Floats], Floats]:
        """Resample once, and return the function from a mean for each benchmark to its two-sided p-value.

        Among random resamples the data count as one more. Among all patterns they are there already.
        """
        clusters = shares.shape[-1]
        values, patterns = self._weights(clusters), self._patterns(clusters)
        parts = []
        for batch in slices(patterns or self.resamples, CELLS // clusters):
            if patterns:
                picks = np.array(np.unravel_index(range(batch.start, batch.stop), (len(values),) * clusters))
            else:
                picks = rng.integers(len(values), size=(clusters, batch.stop - batch.start))
            parts.append(_excess_polynomials(residuals, shares, values[picks]))
        coefficients, own = np.concatenate(parts, axis=-1), 0 if patterns else 1

        def p_value(tested: Floats) -> Floats:
            delta = mean - tested
            excess = coefficients[-1].copy()
            for coefficient in coefficients[-2::-1]:  # Horner's rule
                excess *= delta[:, None]
                excess += coefficient
            extreme = np.count_nonzero(excess >= 0, axis=-1)
            return np.where(np.abs(delta) < _ROUNDING, 1, (extreme + own) / (excess.shape[-1] + own))

        return p_value


def _excess_polynomials(e: Floats, h: Floats, v: Array) -> Floats:
    """Write each resample's D²·Σe² - δ²·Q as a quartic in δ, so that testing a value needs no new sums.

    `e` and `h` are (benchmarks, clusters), and `v` is (clusters, resamples). The result is (5, benchmarks,
    resamples), with the constant term first. Q = Σv²a² - 2D·Σvha + D²·Σh², less a tolerance for ties.
    """
    squares = (1 - _TIE) * v**2
    variance, hh = dot(e, e)[:, None], dot(h, h)[:, None]
    d0, d1, vhe, vhh = e @ v, h @ v, (h * e) @ v, (h * h) @ v
    q0 = (e * e) @ squares - 2 * d0 * vhe + d0**2 * hh
    q1 = 2 * ((e * h) @ squares - d0 * vhh - d1 * vhe + d0 * d1 * hh)
    q2 = (h * h) @ squares - 2 * d1 * vhh + d1**2 * hh
    return np.array([variance * d0**2, 2 * variance * d0 * d1, variance * d1**2 - q0, -q1, -q2])


def _limit(p_value: Callable[[Floats], Floats], alpha: float, mean: Floats, bound: float) -> Floats:
    """Bisect between the mean and a bound for the value at which the test starts to reject.

    The p-value need not fall steadily, so there may be several. Where 0 lies between the two it is tried
    first, and the interval then leaves out 0 exactly when the test rejects it. An infinite bound
    is itself the limit if even the farthest value tried is not rejected.
    """
    accepted, rejected = mean, np.full_like(mean, bound)
    if np.isinf(bound):
        for reach in _REACHES[::-1]:
            far = mean + np.copysign(reach, bound)
            rejected = np.where(p_value(far) > alpha, rejected, far)
    tried = np.where(mean * rejected < 0, 0, (accepted + rejected) / 2)
    for _ in range(_HALVINGS):
        accepts = (p_value(tried) > alpha) & np.isfinite(tried)
        accepted, rejected = np.where(accepts, tried, accepted), np.where(accepts, rejected, tried)
        tried = (accepted + rejected) / 2
    return np.where((np.abs(accepted - mean) < _ROUNDING) & np.isfinite(rejected), mean, rejected)


class WildBootstrap(WildTest, Estimator):
    """The wild cluster bootstrap, which flips the sign of each cluster's deviation at random."""

    name = "wild_bootstrap"
    built_for = "new_clusters"

    def compute(self, data: Outcomes, request: Request) -> Interval:
        result = self.inverted_test(data.weighted(request.average), request.level, request.rng, data.bounds)
        return replace(result, p_value=None)
