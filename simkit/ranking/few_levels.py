"""Keep the smallest p-values honest where part of a difference's variance rests on a few levels.

With a suite or a crossed factor, the default test adds several variances and takes Satterthwaite's degrees
of freedom. If one of them comes from a few clusters or crossed values and is small by chance, those degrees
of freedom are far too many. That matters little at 5%, but Holm's method reads the far tail.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from simkit.core.arrays import Floats, dot, ratio
from simkit.core.interval import Interval
from simkit.core.layout import Layout
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Average, Target
from simkit.estimators.judge import corrected
from simkit.estimators.spread import levels

_MANY_DF = 30  # a variance with this many degrees of freedom is left to Satterthwaite's; a judgement
_LOG_RATIOS = np.arange(-40, 3, 1 / 3)  # the values of log(χ²/df) over which a p-value is integrated


def allowing_for_few_levels(
    pairs: Interval, outcomes: Outcomes, target: Target, average: Average
) -> Interval:
    """Raise each pair's p-value to the Behrens-Fisher one, for each factor of each benchmark in turn.

    `pairs` are the default's tests of `all_pairs` in complete (..., models, prompts) `outcomes`.
    """
    if target != "new_clusters" or not outcomes.features & {"benchmarks", "crossed"}:
        return pairs
    (first, second), p_values = np.triu_indices(outcomes.shape[-2], 1), pairs.p_value
    for shares, residuals in _factors(corrected(outcomes, average), average):
        df = np.maximum(ratio(1, dot(shares, shares)) - 1, 1)[..., :1]  # the effective levels, less one
        if (df < _MANY_DF).any():
            scaled = residuals * np.sqrt(ratio(1, 1 - shares - 1e-12))  # as in cr2
            products = scaled @ scaled.swapaxes(-1, -2)
            own = products[..., first, first] + products[..., second, second]
            own = np.maximum(own - 2 * products[..., first, second], 0)
            found = behrens_fisher(pairs.estimate, own, df, np.maximum(np.square(pairs.se) - own, 0))
            p_values = np.where((df < _MANY_DF) & (found > p_values), found, p_values)
    return replace(pairs, p_value=p_values)


def behrens_fisher(estimate: Floats, variance: Floats, df: Floats, rest: Floats) -> Floats:
    """Compute P(|√variance·t + √rest·z| > |estimate|), for Student's t with `df` and a standard normal z."""
    total = weights = np.zeros(())
    for log_ratio in _LOG_RATIOS:
        weight = np.exp(df / 2 * (1 + log_ratio - np.exp(log_ratio)))
        statistic = ratio(np.abs(estimate), np.sqrt(variance / np.exp(log_ratio) + rest), np.inf)
        total, weights = total + weight * 2 * special.ndtr(-statistic), weights + weight
    return total / weights


def _factors(values: Outcomes, average: Average) -> Iterator[tuple[Floats, Floats]]:
    """Yield the shares of a factor's levels, and what each level adds to the error of each model's score.

    The factors are each benchmark's clusters and crossed values, and then the suite's, which may be shared.
    """
    parts = values.by_benchmark

    def of_part(part: Outcomes, layout: Layout) -> Floats:
        return np.array(np.broadcast_arrays(*levels(part, layout, average)))

    for part in parts:
        for layout in filter(None, (part.layout, part.crossed_layout)):
            shares, residuals = of_part(part, layout)
            yield shares, residuals / len(parts)
    for layout in filter(None, (values.layout, values.crossed_layout) if len(parts) > 1 else ()):
        shares, residuals = sum(
            of_part(part, Layout(layout.codes[..., columns], layout.count).broadcast_to(part.shape))
            for part, columns in zip(parts, values.benchmark_columns, strict=True)
        ) / np.array(len(parts))
        yield shares, residuals
