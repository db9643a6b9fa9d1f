"""Tests of several pairs of models, adjusted together, and the ranks that follow from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from simkit.core.arrays import Array, Floats
from simkit.core.errors import InputError, check_choice
from simkit.core.interval import Interval
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Average, Target, significance
from simkit.ranking.pairs import holm
from simkit.ranking.sign_flips import SignFlips

Adjustment = Literal["step_down", "holm"]
ADJUSTMENTS: tuple[Adjustment, ...] = get_args(Adjustment)

RankLimits = tuple[Array, Array]
"""Each model's best and worst rank, both of shape (..., models)."""

# Both are judgements.
_MOST_MODELS = 500  # the step-down's time and memory grow with the square of this
_FLIPS_SHARE = 0.9  # of the error rate; the rest is for false verdicts that Holm's method alone gives


def choose_adjustment(asked: object, is_robust: bool, obstacle: str | None = None) -> Adjustment:
    """Return the adjustment that was asked for, or if that is None, the sharpest that can be made."""
    if asked is None:
        return "step_down" if is_robust and not obstacle else "holm"
    adjustment = check_choice("adjustment", asked, ADJUSTMENTS)
    if adjustment == "step_down" and not is_robust:
        raise InputError(
            "step_down is built for the tests of robust: use that method, or the adjustment holm"
        )
    if adjustment == "step_down" and obstacle:
        raise InputError(f"step_down cannot allow for {obstacle}: use the adjustment holm")
    return adjustment


def obstacle_to_step_down(outcomes: Outcomes, target: Target) -> str | None:
    """Name what rules out flipping signs in outcomes of shape (..., models, prompts), if anything does."""
    obstacles = {
        "a crossed factor that is drawn again": "crossed" in outcomes.features and target == "new_clusters",
        "gold labels": "gold" in outcomes.features,
        "the skew of unbounded scores": "unbounded" in outcomes.features,
        f"more than {_MOST_MODELS} models": outcomes.shape[-2] > _MOST_MODELS,
    }
    return next((name for name, holds in obstacles.items() if holds), None)


@dataclass(frozen=True)
class PairFamily:
    """Two-sided tests of pairs of models, among which the chance of any false verdict is to be bounded."""

    outcomes: Outcomes
    """Of shape (..., models, prompts). A model may lack some prompts."""
    tests: Interval
    """Of shape (..., pairs), each for its first model's score less its second's."""
    target: Target
    average: Average
    adjustment: Adjustment = "step_down"
    """Holm's stands in for the step-down where there is an `obstacle_to_step_down`."""
    chosen: tuple[Array, Array] | None = None
    """The positions of each pair's first and second model, unless `all_pairs` made the tests."""

    @property
    def _models(self) -> int:
        return self.outcomes.shape[-2]

    @cached_property
    def _positions(self) -> tuple[Array, ...]:
        return self.chosen or np.triu_indices(self._models, 1)

    @cached_property
    def adjusted(self) -> Floats:
        """The p-values, adjusted for all the pairs. A pair without a test has NaN."""
        adjusted, pairs = holm(self.tests.p_value), np.arange(len(self._positions[0]))
        for index, flips in self._flips.items():
            adjusted[index] = _sharpened(adjusted[index], self.tests.p_value[index], flips, pairs)
        return adjusted

    @cached_property
    def _flips(self) -> dict[tuple[int, ...], SignFlips]:
        """The sign flips of each leaderboard for which the step-down could change a p-value."""
        if self.adjustment == "holm" or obstacle_to_step_down(self.outcomes, self.target):
            return {}
        tested, (first, second) = np.isfinite(self.tests.p_value), self._positions
        return {
            index: SignFlips.of(self.outcomes[index], first, second, tested[index], self.target, self.average)
            for index in map(tuple, np.argwhere(tested.sum(axis=-1) > 1))
        }

    def rank_limits(self, level: float, sign: int = 1) -> RankLimits:
        """Return limits that hold all the true ranks at once. `sign` is -1 if lower scores are better."""
        return self._limits(self._as_matrix(self.adjusted, self.adjusted), level, sign)

    def own_rank_limits(self, level: float, sign: int = 1) -> RankLimits:
        """Return limits that hold each model's own rank, adjusting only for the pairs that it is in."""
        own = holm(self._as_matrix(self.tests.p_value, self.tests.p_value))
        first, second = self._positions
        for model in range(self._models if self._flips else 0):
            pairs = np.flatnonzero((first == model) | (second == model))
            rivals = first[pairs] + second[pairs] - model
            for index, flips in self._flips.items():
                row = own[*index, model]
                row[rivals] = _sharpened(row[rivals], self.tests.p_value[index], flips, pairs)
        return self._limits(np.fmin(own, self._as_matrix(self.adjusted, self.adjusted)), level, sign)

    def _as_matrix(self, forward: Floats, backward: Floats) -> Floats:
        """Lay out a value for each pair as (..., models, models), with NaN where there is no pair."""
        first, second = self._positions
        matrix = np.full((*forward.shape[:-1], self._models, self._models), np.nan)
        matrix[..., first, second], matrix[..., second, first] = forward, backward
        return matrix

    def _limits(self, p_values: Floats, level: float, sign: int) -> RankLimits:
        """Place each model behind all that are shown to beat it, and ahead of all that it beats."""
        leads = sign * self._as_matrix(self.tests.estimate, -self.tests.estimate)
        shown = p_values <= significance(level)
        return 1 + (shown & (leads < 0)).sum(axis=-1), self._models - (shown & (leads > 0)).sum(axis=-1)


def _sharpened(by_holm: Floats, p_values: Floats, flips: SignFlips, pairs: Array) -> Floats:
    """Lower these pairs' Holm-adjusted p-values to the step-down's, but not below each pair's own.

    Flips can show little with under 8 clusters, and no p-value below one in their number, so Holm's stay.
    """
    tested, adjusted = np.isfinite(p_values[pairs]), by_holm.copy()
    by_flips = flips.step_down(pairs[tested]) / _FLIPS_SHARE
    adjusted[tested] = np.minimum(by_holm[tested], np.maximum(by_flips, p_values[pairs[tested]]))
    return adjusted
