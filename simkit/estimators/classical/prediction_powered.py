"""Prediction-powered inference with a fitted weight: PPI++ (Angelopoulos, Duchi and Zrnic 2023).

The formulas are those of `ppi_mean_ci` in ppi-python 0.2.3. The n labelled prompts have gold scores Y and a
judge's scores f, and the N others have f alone. All are taken to be independent.

    estimate = mean_n(Y - λf) + λ·mean_N(f)
    SE² = var_n(Y - λf)/n + λ²·var_N(f)/N
    λ = cov_n(Y, f) / ((1 + n/N)·var_{n+N}(f)), clipped to [0, 1]

Each variance divides by its count, except that of all n + N scores, which divides by one less.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from simkit.core.arrays import Array, Floats, dot, ratio
from simkit.core.errors import check_number
from simkit.core.interval import Interval
from simkit.core.outcomes import Outcomes
from simkit.core.settings import setting
from simkit.core.summary import Weighted
from simkit.estimators import limits
from simkit.estimators.base import NO_WIDTH, BuiltIn, Estimator, Request

NO_GOLD = (
    "the method needs gold labels on some of the prompts. Give them, or use the default method, 'robust'"
)
ALL_GOLD = "the method needs some prompts without a gold label. Use the default method, 'robust'"
CONSTANT_JUDGE = (
    "the judge's scores do not vary, so their weight cannot be fitted. State the weight in the setting "
    "'lam', or use the default method, 'robust'"
)
UNEQUAL_WEIGHTS = (
    "the method needs prompts of equal weight. Use the micro average, in which every prompt counts the "
    "same, or the default method, 'robust'"
)


@dataclass(frozen=True)
class PredictionPowered(BuiltIn):
    """The setting and the formula of PPI++, for a score or a difference."""

    uses = frozenset({"gold", "unbounded"})

    lam: float | None = setting(
        None,
        "the weight of the judge's scores, from 0 (gold labels alone) to 1 (plain prediction-powered "
        "inference); by default it is fitted",
    )

    def __post_init__(self) -> None:
        if self.lam is not None:
            object.__setattr__(self, "lam", check_number("lam", self.lam, 0, 1))

    def normal_test(
        self, judged: Floats, gold: Floats | None, present: Array, scores: Weighted, level: float
    ) -> Interval:
        """Give the estimate ± z·SE, which as in ppi-python is not clipped, with its test against 0.

        The arrays have the shape (..., prompts), and `scores` summarises `judged` by cluster.
        """
        gold = np.full(judged.shape, np.nan) if gold is None else gold
        labelled = present & ~np.isnan(gold)
        others, gold = present & ~labelled, np.nan_to_num(gold)
        n, rest = np.count_nonzero(labelled, axis=-1), np.count_nonzero(others, axis=-1)
        flat = np.zeros(judged.shape[:-1], dtype=bool)
        if self.lam is None:
            spread = _squares(judged, present) / (n + rest - 1)
            covariance = dot(_centred(gold, labelled), judged) / n
            flat = ~(spread > NO_WIDTH**2)
            lam = np.where(flat, 0, np.clip(covariance / ((1 + n / rest) * spread), 0, 1))
        else:
            lam = np.where(rest > 0, self.lam, 0)
        rectifier = gold - lam[..., None] * judged
        estimate = dot(rectifier, labelled) / n + lam * ratio(dot(judged, others), rest)
        se = np.sqrt(_squares(rectifier, labelled) / n**2 + lam**2 * _squares(judged, others) / rest**2)
        half = limits.z_quantile(level) * se
        p = np.where(se < NO_WIDTH, np.abs(estimate) < NO_WIDTH, 2 * special.ndtr(-np.abs(estimate) / se))
        equal_weights = np.isclose(scores.effective_prompts, scores.summary.prompts)
        estimate = np.where(equal_weights, estimate, np.nan)
        result = Interval(estimate, estimate - half, estimate + half, se, p_value=p)
        result = result.withheld(flat, CONSTANT_JUDGE).withheld(rest == 0, ALL_GOLD)
        return result.withheld(~equal_weights, UNEQUAL_WEIGHTS).withheld(n == 0, NO_GOLD)


def _centred(values: Floats, kept: Array) -> Floats:
    """Return each kept value less the mean of those kept, and 0 for the others."""
    return np.asarray((values - ratio(dot(values, kept), np.count_nonzero(kept, axis=-1))[..., None]) * kept)


def _squares(values: Floats, kept: Array) -> Floats:
    """Sum the kept values' squared deviations from their mean."""
    centred = _centred(values, kept)
    return dot(centred, centred)


class Ppi(PredictionPowered, Estimator):
    """Corrects a judge by gold labels, with prompts taken as independent (ppi-python's PPI++)."""

    name = "ppi"
    built_for = "new_prompts"

    def compute(self, data: Outcomes, request: Request) -> Interval:
        scores = data.weighted(request.average)
        result = self.normal_test(data.scores, data.gold, data.trials > 0, scores, request.level)
        return replace(result, p_value=None)
