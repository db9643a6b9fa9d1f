"""Correcting a judge's scores with gold labels, by prediction-powered inference.

The estimate is the mean gold label, plus λ times the judge's mean on all prompts less its mean on the
labelled ones (Angelopoulos, Duchi and Zrnic 2023). It is written here as the mean of one value for each
prompt, so that any variance for a mean applies to it: by cluster, by two factors, or of a difference.
"""

from dataclasses import dataclass

import numpy as np

from simkit.core.arrays import Array, Floats, dot, ratio
from simkit.core.outcomes import Outcomes
from simkit.core.summary import ClusterSummary, Weighted
from simkit.core.targets import Average
from simkit.estimators.components import overall_variance

FEWEST_LABELS = 2
TOO_FEW_LABELS = f"needs at least {FEWEST_LABELS} gold labels in each benchmark: label more prompts"
LABELS_IN_ONE_GROUP = (
    "all the gold labels of a benchmark are in one cluster, or under one crossed value: label others too"
)
_PRIOR_UNITS = (
    1.0  # λ is fitted as if the judge had also been right on this many labelled prompts or clusters
)
_ROUNDING = 1e-12  # a variance below this share of the mean square is rounding error


@dataclass(frozen=True)
class Correction:
    """One benchmark's corrected scores, and what the gold labels behind them amount to."""

    values: Outcomes
    """A value for each prompt, whose mean is the corrected score. Single values may pass the bounds."""
    labelled: Array
    """Which prompts have a gold label."""
    gold: Weighted
    """The cluster summary of the gold labels alone."""
    share: Floats
    """The labelled prompts' share of the weight, π."""
    labels: Floats
    """The effective number of labels, which is their count if their weights are equal."""
    by_whole_clusters: Array
    """Whether whole clusters were labelled."""

    @classmethod
    def of(cls, data: Outcomes, average: Average) -> "Correction":
        """Give prompt i the value λ·f + r + [labelled]·(y - λ·f - r)/π.

        f is the judge's score, y the gold label, and r the mean of y - λ·f over the labelled prompts. λ is
        the slope of y on f among them, kept within 0 and 1, so a useless judge leaves the gold labels' mean.
        It is pulled towards 1 where they say little, as when all the labelled prompts score the same.
        """
        assert data.gold is not None
        labelled, scores, summary = ~np.isnan(data.gold), data.weighted(average), data.summary
        at = np.flatnonzero(labelled)
        rows, columns = np.divmod(at, data.shape[-1])
        y, f = np.take(data.gold, at), np.take(summary.scores, at).astype(float)
        codes = data.layout.codes
        cells = rows * data.layout.count + (codes[columns] if codes.ndim == 1 else np.take(codes, at))

        def by_cluster(values: Floats | None) -> Floats:
            sums = np.bincount(cells, values, summary.totals.size)
            return sums.astype(float, copy=False).reshape(summary.totals.shape)

        gold = ClusterSummary.from_sums(by_cluster(None), by_cluster(y), by_cluster(y * y))
        in_labelled = scores.weights * gold.sizes
        share = in_labelled.sum(axis=-1)
        gold_mean, judge_mean, products, squares = (
            ratio(dot(scores.weights, each), share)
            for each in (gold.totals, by_cluster(f), by_cluster(y * f), by_cluster(f * f))
        )
        whole = _by_whole_clusters(summary.sizes, gold.sizes)
        prior = ratio(_PRIOR_UNITS * overall_variance(summary), np.where(whole, gold.clusters, gold.prompts))
        variance = squares - judge_mean**2 + prior
        varies = variance > _ROUNDING * squares
        slope = np.clip(ratio(products - gold_mean * judge_mean + prior, variance * varies), 0, 1)

        values = np.multiply(summary.scores, slope[..., None], order="C")
        values += (gold_mean - slope * judge_mean)[..., None]
        scale = ratio(_leverage_factor(scores.shares, ratio(in_labelled, share[..., None])), share)
        fitted = np.take(values, at)
        values.ravel()[at] = fitted + (y - fitted) * np.take(scale, rows)
        if not (present := summary.present).all():
            values *= present
        labels = ratio(share**2, dot(in_labelled, scores.weights))
        return cls(single_values(data, values), labelled, Weighted(gold, average), share, labels, whole)

    @property
    def count(self) -> Floats:
        """The number of gold labels."""
        return self.gold.summary.prompts


def _by_whole_clusters(sizes: Floats, labels: Floats) -> Array:
    """Say from each cluster's counts whether most of the variance of being labelled lies between clusters."""
    within = ratio(ratio(labels * (sizes - labels), sizes).sum(axis=-1), (sizes - (sizes > 0)).sum(axis=-1))
    share = ratio(labels.sum(axis=-1), sizes.sum(axis=-1))
    return np.asarray((2 * within < share * (1 - share)) & (sizes.max(axis=-1) > 1))


def _leverage_factor(shares: Floats, labelled_shares: Floats) -> Floats:
    """Return the factor that restores the residuals' variance, which fitting r on few clusters shrinks.

    cr2 makes that correction for the clusters' `shares` of all prompts, so only the remainder is due.
    """
    remaining = ratio(1 - dot(shares, shares), 1 - dot(labelled_shares, labelled_shares) - _ROUNDING, 1)
    return np.asarray(np.sqrt(np.maximum(remaining, 1)))


def single_values(design: Outcomes, values: Floats, present: Array | None = None) -> Outcomes:
    """Put one real value for each prompt, which must be 0 for an absent one, into a benchmark's design."""
    if present is None:
        present = design.summary.present
    trials = np.array(1) if present.all() else present.astype(np.int8)
    return design.replace_trusted(
        successes=values, trials=trials, gold=None, variances=None, bounds=(-np.inf, np.inf)
    )


def corrected(data: Outcomes, average: Average = "micro") -> Outcomes:
    """Replace the judge's scores by values whose mean, under this average, is the corrected score.

    Each benchmark of a suite is corrected by its own labels. One with too few is marked as absent, so the
    suite has no average. Outcomes without gold labels are returned as they are.
    """
    if data.gold is None:
        return data
    values, present = np.zeros(data.shape), np.zeros(data.shape, dtype=bool)
    for part, columns in zip(data.by_benchmark, data.benchmark_columns, strict=True):
        with np.errstate(divide="ignore", invalid="ignore"):  # as in a benchmark without results
            correction = Correction.of(part, average)
        values[..., columns] += correction.values.successes
        present[..., columns] |= (part.trials > 0) & (correction.count >= FEWEST_LABELS)[..., None]
    return single_values(data, values * present, present)
