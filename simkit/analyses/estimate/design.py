"""What one model's data are like: their sizes, their design effect and their most extreme score."""

from typing import Any

import numpy as np

from simkit.core.arrays import ratio
from simkit.core.numbering import drawn_clusters, prompt_numbers
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Average
from simkit.estimators.classical.independent import clt_variance
from simkit.estimators.judge import corrected
from simkit.estimators.registry import interval
from simkit.estimators.spread import over_both_factors, over_clusters

_ZERO_VARIANCE = 1e-18  # of the largest squared score; a variance below this is rounding error


def design_columns(data: Outcomes, average: Average) -> dict[str, Any]:
    """Describe one model's data, from which absent prompts were dropped, as columns of a table."""
    present, cells = data.trials > 0, int(data.summary.prompts)
    columns = {
        "score": float(data.mean(average)),
        "prompts": cells,
        "clusters": int(data.summary.clusters),
        "generations": int(data.trials.sum()),
        "design_effect": design_effect(data, average),
    }
    if data.benchmarks is not None:
        columns["clusters"] = len(np.unique(drawn_clusters(data)[present]))
    if data.crossed is not None:
        columns["prompts"] = len(np.unique(prompt_numbers(data)[present]))
        columns |= {"crossed_values": len(np.unique(data.crossed[present])), "cells": cells}
    if data.gold is not None:
        columns["labels"] = int(np.isfinite(data.gold).sum())
    if "unbounded" in data.features:
        columns |= _extreme_score(data, average)
    return columns


def design_effect(data: Outcomes, average: Average) -> float:
    """Divide the estimate's variance under the design by its variance if all cells were independent.

    Both weight the cells as the estimate does. With gold labels, both are of the corrected estimate.
    """
    if data.gold is not None and not np.isnan(data.mean(average)):
        data = corrected(data, average)
    if np.isnan(data.mean(average)):
        return np.nan
    parts = data.by_benchmark
    independent = sum(float(clt_variance(part.weighted(average))) for part in parts)
    if not independent > _ZERO_VARIANCE * np.abs(data.scores).max() ** 2:
        return np.nan
    if len(parts) > 1:  # robust's variance has the covariances that shared clusters or crossed values bring
        variance = (len(parts) * interval(data, average=average).se) ** 2
    else:
        variance = (over_clusters if data.crossed is None else over_both_factors)(parts[0], average).variance
    return float(variance / independent)


def _extreme_score(data: Outcomes, average: Average) -> dict[str, float]:
    """Find the prompt that adds most to the observed score, and its share of what all prompts add.

    What a prompt adds is its weight times its distance from the finite bound, or else from the median.
    """
    present, finite_bounds = data.trials > 0, list(filter(np.isfinite, data.bounds))
    if np.isnan(data.mean(average)):
        return {"extreme_score": np.nan, "extreme_share": np.nan}
    origin = finite_bounds[0] if finite_bounds else np.median(data.scores[present])
    added = data.weights(average) * np.abs(data.scores - origin)
    share = ratio(added.max(), added.sum(), np.nan)
    return {"extreme_score": float(data.scores[added.argmax()]), "extreme_share": float(share)}
