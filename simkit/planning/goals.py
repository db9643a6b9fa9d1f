"""The power, detectable difference and interval width of a design, by formula.

The counts of clusters, prompts in each and generations are arrays that broadcast together.
"""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from scipy import special

from simkit.core.arrays import Array, Floats
from simkit.core.targets import Target
from simkit.estimators import limits
from simkit.estimators.outer_limits import ScoreStatistics
from simkit.planning.variances import Unevenness, Variances

_DFS: Floats = np.r_[np.geomspace(1e6, 45, 25), 40:5:-1, 5:0.95:-0.1]
"""The degrees of freedom at which detectable shifts are solved. Between them, shifts are linear in 1/df."""
_LARGEST_SHIFT = 1000.0
"""A cap on a difference in SEs, so that an SE of 0 is allowed. Any very large number would do."""


@dataclass(frozen=True)
class Formulas:
    """What designs of any size achieve, for given variance components, target and confidence level."""

    variances: Variances
    """The components that vary under the target, as `Variances.under` gives them."""
    target: Target
    level: float
    clustered: bool
    """Whether the test is Student's, over clusters. Otherwise it is taken to be normal, as by Miller."""
    score: float | None = None
    """The model's expected score if the plan is for one model, and None if it is for a difference."""
    uneven: Unevenness = field(default_factory=Unevenness)

    def se(self, clusters: Array, prompts: Array, generations: Array) -> Floats:
        """Compute the standard error of the estimated score or difference."""
        within = self.variances.of_prompt(generations) * self.uneven.within / prompts
        return np.sqrt((self.variances.cluster * self.uneven.between + within) / clusters)

    def _df(self, clusters: Array) -> Floats:
        """Return the test's degrees of freedom, which are practically infinite if it ignores clusters."""
        if not self.clustered:
            return np.full(np.shape(clusters), _DFS[0] * 1e6)
        return np.maximum((clusters - 1.0) * self.uneven.freedom, 1)

    def power(self, delta: float, clusters: Array, prompts: Array, generations: Array) -> Floats:
        """Compute the chance that the two-sided test finds a true difference `delta`, with the right sign."""
        shift = delta / np.maximum(self.se(clusters, prompts, generations), delta / _LARGEST_SHIFT)
        return t_test_power(shift, self._df(clusters), self.level)

    def detectable(self, power: float, clusters: Array, prompts: Array, generations: Array) -> Floats:
        """Compute the smallest true difference that the test finds with this power."""
        if self.clustered:
            shift = detectable_shift(power, self.level, self._df(clusters))
        else:
            shift = limits.z_quantile(self.level) + special.ndtri(power)
        return np.asarray(shift * self.se(clusters, prompts, generations))

    def width(self, clusters: Array, prompts: Array, generations: Array) -> Floats:
        """Compute the width of the default interval, if the data show exactly the expected variances."""
        se = self.se(clusters, prompts, generations)
        if self.score is None:
            return 2 * limits.t_quantile(self.level, self._df(clusters)) * se
        mean, total = np.full(se.shape, self.score), clusters * prompts / self.uneven.within
        within = self.variances.of_prompt(generations) / total
        if self.target == "new_clusters":
            icc = np.array(self.variances.cluster / (self.score * (1 - self.score)))
            independent = limits.stabilised_n(mean, within, total)
            statistics = ScoreStatistics.expected(mean, se**2, independent, clusters, icc)
            low, high = statistics.outer(self.level)
        else:
            n = limits.stabilised_n(
                mean, within, total * (generations if self.target == "these_prompts" else 1)
            )
            low, high = limits.wilson(mean, n, limits.z_quantile(self.level))
        return high - low


def t_test_power(shift: Floats, df: Floats, level: float) -> Floats:
    """Compute the chance that a t statistic with noncentrality `shift` is above its critical value.

    scipy's noncentral t gives NaN only so far out that the power is 1.
    """
    quantile = limits.t_quantile(level, df)
    exact = 1 - np.nan_to_num(special.nctdtr(np.minimum(df, _DFS[0]), shift, quantile))
    return np.asarray(np.where(df < _DFS[0], exact, special.ndtr(shift - quantile)))


def detectable_shift(power: float, level: float, df: Floats) -> Floats:
    """Interpolate the true difference, in SEs, that a t-test with these df finds with this power."""
    return np.asarray(np.interp(1 / df, 1 / _DFS, _detectable_shifts(power, level)))


def quick_t_quantile(level: float, df: Floats) -> Floats:
    """Interpolate Student's two-sided quantile, which is slow to compute for the many df of a search."""
    return np.asarray(np.interp(1 / df, 1 / _DFS, _t_quantiles(level)))


@lru_cache(maxsize=64)
def _t_quantiles(level: float) -> Floats:
    """Compute Student's two-sided quantile at each of _DFS."""
    return limits.t_quantile(level, _DFS)


@lru_cache(maxsize=64)
def _detectable_shifts(power: float, level: float) -> Floats:
    """Solve for the true differences, in SEs, that are found with this power at each of _DFS."""
    from scipy.optimize.elementwise import find_root

    bracket = 0, 6 * (limits.t_quantile(level, _DFS) + 1)
    roots = find_root(lambda shift, df: t_test_power(shift, df, level) - power, bracket, args=(_DFS,))
    return np.asarray(roots.x)
