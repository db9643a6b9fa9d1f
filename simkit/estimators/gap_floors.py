"""The least widths of the default interval for a difference, where the data show too little spread."""

from dataclasses import replace

import numpy as np

from simkit.core.arrays import Array, Floats
from simkit.core.summary import ClusterSummary
from simkit.estimators import limits
from simkit.estimators.evidence import Evidence
from simkit.estimators.limits import NO_SPREAD, REFERENCE_LEVEL
from simkit.estimators.spread import SamplingSpread


def unseen_share_limit(level: float, units: Array) -> Floats:
    """Return Clopper-Pearson's upper limit on the rate of something seen in none of `units` trials."""
    return np.asarray(1 - ((1 - level) / 2) ** (1 / units))


def hidden_gap(gaps: ClusterSummary, corrected: bool = False) -> Floats:
    """Return (1 - D/G)·(Σ|d_g| + 1)/(D + 1), for the D of G groups in which the models disagree.

    d_g is a group's mean gap. The second factor is the mean size of the gaps seen, with one more gap of 1.
    Single `corrected` values differ by rounding even where the models agree, so a group's total decides.
    """
    differing = np.count_nonzero(np.abs(gaps.totals) > NO_SPREAD if corrected else gaps.squares, axis=-1)
    return np.asarray(
        (1 - differing / gaps.clusters) * (np.abs(gaps.means).sum(axis=-1) + 1) / (differing + 1)
    )


def floored_spread(evidence: Evidence) -> SamplingSpread:
    """Return the spread of a difference of scores from 0 to 1, allowing for disagreements that were missed.

    It gains UNSEEN_OUTCOMES single ones. It is also at least the variance that gives the half-width
    `hidden_gap`·`unseen_share_limit`, for each factor that is drawn.
    """
    spread, gaps, corrected = evidence.spread, evidence.values.summary, bool(evidence.corrections)
    variance = spread.variance + limits.UNSEEN_OUTCOMES * evidence.dispersion / evidence.observations**2
    units = np.where(evidence.draws_clusters, evidence.clusters, evidence.observations)
    half = hidden_gap(gaps, corrected) * unseen_share_limit(REFERENCE_LEVEL, units)
    if evidence.draws_crossed and (crossed := evidence.values.crossed_layout):
        by_value = hidden_gap(gaps.regrouped(crossed), corrected)
        half = np.maximum(half, by_value * unseen_share_limit(REFERENCE_LEVEL, evidence.crossed_values))
    least = (half / limits.t_quantile(REFERENCE_LEVEL, spread.df)) ** 2
    return replace(spread, variance=np.maximum(variance, least))
