"""ppi-python, glide-py and two simple ways of using a judge, as methods for a study.

A peer that is not installed is left out; glide-py needs Python 3.12.
"""

from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

import simkit


@simkit.batched
def judge_alone(data: simkit.Outcomes, **asked: Any) -> simkit.Interval:
    """Run robust on the judge's scores."""
    return simkit.interval(data.replace(gold=None), **asked)


@simkit.batched
def gold_alone(data: simkit.Outcomes, *, gold: np.ndarray, **asked: Any) -> simkit.Interval:
    """Run robust on the labelled prompts."""
    return simkit.interval(simkit.Outcomes(np.nan_to_num(gold), 1 - np.isnan(gold), data.clusters), **asked)


def ppi_python(
    data: simkit.Outcomes, *, gold: np.ndarray, confidence_level: float, **_: Any
) -> simkit.Interval:
    """Run PPI++, which takes no clusters."""
    from ppi_py import ppi_mean_ci

    labelled = ~np.isnan(gold)
    samples = gold[labelled], data.scores[labelled], data.scores[~labelled]
    (low,), (high,) = ppi_mean_ci(*samples, alpha=1 - confidence_level)
    return simkit.Interval((low + high) / 2, low, high)


def glide(
    data: simkit.Outcomes, *, gold: np.ndarray, confidence_level: float, clustered: bool, **_: Any
) -> simkit.Interval:
    """Run glide-py's PPI++, or its clustered form, which needs each cluster labelled wholly or not at all."""
    from glide.estimators import ClusteredPPIMeanEstimator, PPIMeanEstimator

    estimator = ClusteredPPIMeanEstimator() if clustered else PPIMeanEstimator()
    arrays = (gold, data.scores, data.clusters) if clustered else (gold, data.scores)
    found = estimator.estimate(*arrays, confidence_level=confidence_level).confidence_interval
    return simkit.Interval(found.mean, found.lower_bound, found.upper_bound)


def methods(whole_clusters: bool) -> dict[str, Any]:
    """Name the methods, with the peers that are installed and that apply to this way of labelling."""
    found: dict[str, Any] = {
        "judge alone": judge_alone,
        "gold alone": gold_alone,
        "robust": "robust",
        "ppi": "ppi",
    }
    if find_spec("ppi_py"):
        found["ppi-python"] = ppi_python
    if find_spec("glide"):
        found["glide-py"] = partial(glide, clustered=False)
    if find_spec("glide") and whole_clusters:
        found["glide-py, clustered"] = partial(glide, clustered=True)
    return found
