"""`anytime`, for a score and for a difference: which units each target bets on, and with what stakes."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from simkit.core.arrays import Array, Floats, ratio
from simkit.core.errors import check_whole
from simkit.core.interval import Interval
from simkit.core.outcomes import Outcomes
from simkit.core.settings import setting
from simkit.core.summary import Weighted
from simkit.core.targets import Target
from simkit.estimators.base import BuiltIn, Estimator, Request
from simkit.estimators.betting import Bets
from simkit.estimators.paired_tests import Difference, PairedRequest

ASSUMES_LARGEST = (
    "the guarantee assumes that no cluster still to come is larger than the largest so far. State the "
    "largest possible size in the setting 'largest_cluster', or use the macro average, in which every "
    "cluster counts the same"
)
_TOO_LARGE = "a cluster has more prompts than the setting largest_cluster={:,} allows. Raise that setting"
_UNPAIRED = (
    "to describe only these prompts, the method needs both models to have answered each prompt equally "
    "often. Use the target 'new_prompts' (fresh prompts from the same clusters), or the default method, "
    "'robust'"
)
_LOW_MIDDLE_HIGH = (0.0, 0.5, 1.0)  # fail and pass; or for a difference, loss, tie and win


@dataclass(frozen=True)
class ByBetting(BuiltIn):
    """What `anytime` does alike for a score and for a difference."""

    built_for: ClassVar[Target | None] = None

    largest_cluster: int | None = setting(
        None,
        "the most prompts that any cluster can have, which matters when every prompt counts the same; by "
        "default the largest seen",
    )

    def __post_init__(self) -> None:
        if self.largest_cluster is not None:
            checked = check_whole("largest_cluster", self.largest_cluster, 1)
            object.__setattr__(self, "largest_cluster", checked)

    def bets_on_clusters(self, weighted: Weighted, means: Floats) -> Bets:
        """Bet on each cluster's mean. Under the micro average its stake is its size, over the bound."""
        sizes = weighted.summary.sizes
        if weighted.average == "macro":
            return Bets(means, np.ones(sizes.shape[-1]), sizes > 0)
        bound = np.maximum(sizes.max(axis=-1, keepdims=True), self.largest_cluster or 1)
        return Bets(means, sizes / bound, sizes > 0)

    def checked_for_size(self, result: Interval, weighted: Weighted, target: Target) -> Interval:
        """Withhold the interval if the stated bound on a cluster's size is false, or warn if it needs one."""
        if (target, weighted.average) != ("new_clusters", "micro"):
            return result
        sizes = weighted.summary.sizes
        largest = sizes.max(axis=-1)
        if self.largest_cluster is not None:
            return result.withheld(largest > self.largest_cluster, _TOO_LARGE.format(self.largest_cluster))
        return result.warned(((sizes > 0) & (sizes < largest[..., None])).any(axis=-1), ASSUMES_LARGEST)


class Anytime(ByBetting, Estimator):
    """A wider interval that stays valid however often you look as data arrive (a confidence sequence)."""

    name = "anytime"

    def compute(self, data: Outcomes, request: Request) -> Interval:
        weighted = data.weighted(request.average)
        if request.target == "new_clusters":
            bets = self.bets_on_clusters(weighted, data.summary.means)
        elif request.target == "new_prompts":
            bets = _bets_on_prompts(weighted, data.scores)
        else:
            failures = data.trials - data.successes
            bets = _bets_on_generations(weighted, data.scores, data.trials, failures, data.successes)
        result = Interval(weighted.mean, *bets.limits(request.level))
        return self.checked_for_size(result, weighted, request.target)


class AnytimeDifference(ByBetting, Difference):
    """A more cautious paired interval and p-value, which stay valid however often you look as data arrive."""

    name = "anytime"

    def compute(self, request: PairedRequest) -> Interval:
        """Bet on (1 + difference)/2, which runs from 0 to 1."""
        gaps, summary, unpaired = request.gaps, request.pair.summary, np.array(False)
        if request.target == "new_clusters":
            bets = self.bets_on_clusters(gaps, (1 + summary.means) / 2)
        elif request.target == "new_prompts":
            bets = _bets_on_prompts(gaps, (1 + summary.scores) / 2)
        else:
            # The sums do not say how the generations pair up, so take the pairing that disagrees most.
            a, b = request.pair.models
            unpaired = (a.trials != b.trials).any(axis=-1)
            trials = np.maximum(a.trials, b.trials)
            losses = np.minimum(b.successes, trials - a.successes)
            wins = np.minimum(a.successes, trials - b.successes)
            bets = _bets_on_generations(gaps, (1 + summary.scores) / 2, trials, losses, wins)
        low, high = bets.limits(request.level)
        result = Interval(gaps.mean, 2 * low - 1, 2 * high - 1, p_value=bets.p_value(0.5))
        return self.checked_for_size(result, gaps, request.target).withheld(unpaired, _UNPAIRED)


def _bets_on_prompts(weighted: Weighted, values: Floats) -> Bets:
    """Bet on each prompt's value, with a stake in proportion to its weight.

    Passes and failures are counted by cluster, which gives the same wealth from far fewer terms.
    """
    summary = weighted.summary
    stakes = np.ones(summary.layout.count) if weighted.average == "micro" else _as_stakes(weighted.weights)
    counts = [summary.layout.total((values == each) & summary.present) for each in _LOW_MIDDLE_HIGH]
    if (np.sum(counts, axis=0) == summary.sizes).all():
        levels = np.repeat(_LOW_MIDDLE_HIGH, summary.layout.count)
        return Bets(levels, np.tile(stakes, 3), np.concatenate(counts, axis=-1))
    return Bets(values, summary.layout.spread(stakes), summary.present)


def _bets_on_generations(
    weighted: Weighted, values: Floats, trials: Array, lows: Array, highs: Array
) -> Bets:
    """Bet on each generation. A prompt's only generation has the prompt's value.

    Of several, only the sum is known. So `lows` of them are taken as 0, `highs` as 1 and any others as ½.
    That is the widest spread with this sum, and since the log of a factor is concave, the least wealth.
    """
    weights = np.ones(1) if weighted.average == "micro" else weighted.summary.layout.spread(weighted.weights)
    stakes, is_single = _as_stakes(ratio(weights, trials)), trials == 1
    lows, highs = lows * ~is_single, highs * ~is_single
    low, middle, high = _LOW_MIDDLE_HIGH
    levels = np.broadcast_arrays(low, np.where(is_single, values, middle), high)
    counts = lows, np.maximum(trials - lows - highs, 0), highs
    return Bets(np.concatenate(levels, axis=-1), np.tile(stakes, 3), np.concatenate(counts, axis=-1))


def _as_stakes(weights: Floats) -> Floats:
    """Scale each benchmark's weights so that the largest is 1."""
    return ratio(weights, weights.max(axis=-1, keepdims=True))
