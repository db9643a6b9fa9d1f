"""Intervals as replications, and the measures of an interval. Coverage is defined here and nowhere else."""

from collections import Counter
from typing import Any

import numpy as np

from simkit.core.arrays import Array, Floats
from simkit.core.interval import Interval
from simkit.core.targets import significance
from simkit.engine.measures import Measure, PlugInMean, Replications

ROUNDING = 1e-12  # a limit this near the truth holds it; far above the rounding of a score, far below any SE
# The means of six equally likely slices of a normal distribution, scaled to an SD of 1.
_NORMAL_POINTS = (-1.563, -0.712, -0.221, 0.221, 0.712, 1.563)


def interval_replications(result: Interval, truth: Floats) -> Replications:
    """Pair the first `len(truth)` intervals with the truth.

    The arrays are truth, estimate, low, high, se and warned. An interval that is absent, infinite or upside
    down is a failure, and its numbers become NaN.
    """
    count = len(truth)
    values = {name: getattr(result, name)[:count] for name in ("estimate", "low", "high")}
    values["se"] = np.full(count, np.nan) if result.se is None else result.se[:count]
    with np.errstate(all="ignore"):
        given = np.isfinite(values["high"] - values["low"]) & (values["low"] <= values["high"])
    reasons: Counter[str] = Counter()
    if not given.all():
        why = result.reason[:count][~given]
        reasons.update(str(text or "the limits are not finite and in order") for text in why)
        values = {name: np.where(given, each, np.nan) for name, each in values.items()}
    return Replications(
        {"truth": truth, **values, "warned": result.warning[:count].astype(bool) & given}, dict(reasons)
    )


def tested_replications(result: Interval, truth: Floats, level: float) -> Replications:
    """Pair intervals of a difference with the truth, and add p_value and rejects (a difference of 0).

    A method without p-values rejects when its interval leaves out 0. A failure rejects nothing.
    """
    low, high = result.low[: len(truth)], result.high[: len(truth)]
    p_value = np.full(len(truth), np.nan) if result.p_value is None else result.p_value[: len(truth)]
    rejects = np.where(np.isnan(p_value), (low > 0) | (high < 0), p_value <= significance(level))
    replications = interval_replications(result, truth)
    return replications.with_values(p_value=p_value, rejects=rejects & ~np.isnan(replications.values["low"]))


def covers(truth: Floats, low: Floats, high: Floats) -> Array:
    """Say whether each interval holds the truth. A failure does not."""
    return (low - truth <= ROUNDING) & (truth - high <= ROUNDING)


def _interval_score(truth: Floats, low: Floats, high: Floats, confidence_level: float) -> Floats:
    """Add to the width 2 / (1 - level) times the distance of a miss (Gneiting and Raftery 2007)."""
    return high - low + 2 / (1 - confidence_level) * np.maximum(np.maximum(low - truth, truth - high), 0)


def _covers_with_bias(truth: Floats, low: Floats, high: Floats, bias: float, bias_mcse: float) -> Array:
    """Say whether each interval holds the truth plus the bias, and plus other values that it might have."""
    shifts = bias + np.nan_to_num(bias_mcse) * np.array([0, *_NORMAL_POINTS])
    return np.array([covers(truth + shift, low, high) for shift in shifts])


def _error(truth: Floats, estimate: Floats) -> Floats:
    error = estimate - truth
    return np.where(np.isfinite(error), error, np.nan)


def _errors(truth: Floats, estimate: Floats) -> tuple[Floats, Floats]:
    """Return each error and its square, from whose means the errors' variance follows."""
    error = _error(truth, estimate)
    return error, error * error


def _sd(count: Any, mean: Any, mean_square: Any) -> Any:
    """Compute a sample SD from its moments. A variance that is only rounding error counts as 0."""
    variance = mean_square - mean * mean
    return np.sqrt(variance * (variance.real > ROUNDING * mean_square.real) * count / (count - 1))


def _root(count: Any, mean: Any) -> Any:
    return np.sqrt(mean)


COVERAGE = Measure(
    "coverage",
    "coverage",
    "proportion",
    covers,
    nominal="level",
    meaning="How often the interval contains the true value. A missing interval counts as a miss.",
)
WIDTH = Measure(
    "width",
    "mean width",
    "amount",
    lambda low, high: high - low,
    meaning="The upper limit minus the lower limit. A wide interval covers easily, so read the two together.",
    in_score_units=True,
)
EMPIRICAL_SE = Measure(
    "empirical_se",
    "empirical SE",
    "amount",
    _errors,
    combine=_sd,
    meaning="The standard deviation of the estimate's error over the replications.",
    in_score_units=True,
)
RMSE = Measure(
    "rmse",
    "root mean squared error",
    "amount",
    lambda truth, estimate: _error(truth, estimate) ** 2,
    combine=_root,
    meaning="The typical distance between the estimate and the true value.",
    in_score_units=True,
)
INTERVAL_MEASURES = (
    COVERAGE,
    Measure(
        "miss_above",
        "misses above",
        "proportion",
        lambda truth, low: low - truth > ROUNDING,
        meaning="How often the interval lies wholly above the true value.",
    ),
    Measure(
        "miss_below",
        "misses below",
        "proportion",
        lambda truth, high: truth - high > ROUNDING,
        meaning="How often the interval lies wholly below the true value.",
    ),
    WIDTH,
    Measure(
        "interval_score",
        "interval score",
        "amount",
        _interval_score,
        meaning="The width, plus 2/(1 − level) times the distance of a miss. Lower is better.",
        in_score_units=True,
    ),
    Measure(
        "bias",
        "bias",
        "signed",
        _error,
        meaning="The average of the estimate minus the true value.",
        in_score_units=True,
    ),
    RMSE,
    EMPIRICAL_SE,
    Measure(
        "model_se",
        "model SE",
        "amount",
        lambda se: se * se,
        only_where_defined=True,
        combine=_root,
        meaning="The standard error that the method itself reports, as a root mean square.",
        in_score_units=True,
    ),
    Measure(
        "model_se_relative_error",
        "relative error of the model SE",
        "signed",
        lambda truth, estimate, se: (se * se, *_errors(truth, estimate)),
        only_where_defined=True,
        combine=lambda count, variance, *moments: np.sqrt(variance) / _sd(count, *moments) - 1,
        meaning="The model SE divided by the empirical SE, minus 1.",
    ),
    PlugInMean(
        "bias_eliminated_coverage",
        "bias-eliminated coverage",
        "share",
        _covers_with_bias,
        nominal="level",
        meaning=(
            "How often the interval contains the true value plus the bias. If this is low too, the interval "
            "is too narrow, and not merely off centre. It needs keep=true."
        ),
    ),
    Measure(
        "warning_rate",
        "intervals with a warning",
        "proportion",
        lambda warned: warned,
        meaning="How often the method's interval came with a warning.",
    ),
)
"""A failure counts against coverage. The measures that are not shares are over the other replications."""
