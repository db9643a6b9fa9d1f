"""Does similar meaning explain similar results? (Siska et al. 2024.)

For each prompt, its agreement with every other prompt is regressed on the cosine of their embeddings.
Agreement is the share of models that get both right or both wrong, so prompts that all fail count too.
"""

from dataclasses import dataclass

import numpy as np

from simkit.clustering.vectors import UnitVectors, cosines, row_blocks
from simkit.core.arrays import Array, Floats, dot, ratio
from simkit.core.progress import Progress


@dataclass(frozen=True)
class Explanation:
    """The regressions' results. An array has a value for each prompt, or NaN if a variable is constant."""

    slopes: Floats
    correlations: Floats
    p_values: Floats
    """One-sided p-values, against the correlations of all prompts in all shuffles."""
    p_adjusted: Floats
    """The p-values adjusted for the false discovery rate, by Benjamini and Hochberg's method."""
    mean_correlation: float
    expected: float
    """The mean of `mean_correlation` over the shuffles."""
    p_value: float
    """The one-sided p-value of the mean correlation, which makes this Mantel's exact test."""


def explanation(
    scores: Floats, units: UnitVectors, shuffles: int, rng: np.random.Generator, progress: Progress
) -> Explanation:
    """Test by permutation whether prompts with similar embeddings get similar results.

    `scores` is (models, prompts). A shuffle deals the prompts' results to their embeddings at random.
    """
    regression = _Regression(scores, units)
    slopes, observed = regression.fit(np.arange(scores.shape[1]))
    null = np.empty((shuffles, len(observed)))
    for row in null:
        row[:] = regression.fit(rng.permutation(len(observed)))[1]
        progress(1 / shuffles)
    tested, pooled = ~np.isnan(observed), np.sort(null[~np.isnan(null)])
    p_values = (1 + len(pooled) - np.searchsorted(pooled, observed - 1e-9)) / (1 + len(pooled))
    p_values[~tested] = np.nan
    mean, means = (
        ratio(np.nansum(r, axis=-1), (~np.isnan(r)).sum(axis=-1), np.nan) for r in (observed, null)
    )
    p_value = (1 + (~(means < mean - 1e-12)).sum()) / (1 + shuffles) if tested.any() else np.nan
    adjusted = _adjust_for_fdr(p_values)
    return Explanation(slopes, observed, p_values, adjusted, float(mean), means.mean(), p_value)


def _adjust_for_fdr(p_values: Floats) -> Floats:
    """Adjust p-values by Benjamini and Hochberg's method. A NaN is no test, and stays NaN."""
    from scipy.stats import false_discovery_control

    adjusted, tested = p_values.copy(), ~np.isnan(p_values)
    adjusted[tested] = false_discovery_control(p_values[tested]) if tested.any() else []
    return adjusted


class _Regression:
    """Each prompt's regression of agreement on cosine, over all other prompts.

    With results coded ±1, agreement is ½ plus a product of rows, so no table of pairs is needed.
    """

    def __init__(self, scores: Floats, units: UnitVectors) -> None:
        self._units, self._rows = units, (2 * scores.T - 1) / np.sqrt(2 * len(scores))
        n, rows = units.shape[0], self._rows
        self._own = dot(rows, rows)
        sums, squares = rows @ rows.sum(axis=0), dot(rows @ (rows.T @ rows), rows)
        self._agreement = _leave_self_out(sums, squares, self._own)
        blocks = (cosines(units[part], units) for part in row_blocks(n, n))
        sums, squares = np.hstack([[block.sum(axis=1), dot(block, block)] for block in blocks])
        self._cosine = _leave_self_out(sums, squares, np.ones(n))

    def fit(self, order: Array) -> tuple[Floats, Floats]:
        """Return each prompt's slope and correlation, if prompt i had the results of prompt `order[i]`."""
        rows, (agreement, agreement_scatter) = self._rows[order], self._agreement[:, order]
        products = dot(self._units @ (self._units.T @ rows), rows) - self._own[order]
        products -= (len(order) - 1) * agreement * self._cosine[0]
        scatters = agreement_scatter * self._cosine[1]
        return ratio(products, self._cosine[1], np.nan), ratio(products, np.sqrt(scatters), np.nan)


def _leave_self_out(sums: Floats, squares: Floats, own: Floats) -> Floats:
    """Return the mean and the centred sum of squares of each prompt's similarities to the other prompts.

    `sums` and `squares` are over all prompts, so they include `own`, its similarity to itself.
    """
    others = max(len(own) - 1, 1)
    scatter = squares - own**2 - (sums - own) ** 2 / others
    return np.array([(sums - own) / others, np.where(scatter > 1e-10 * others, scatter, 0)])
