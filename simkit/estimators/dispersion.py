"""How far scores from 0 to 1 vary, against passes and failures with the same mean."""

import numpy as np

from simkit.core.arrays import Floats, dot, ratio
from simkit.core.outcomes import Outcomes
from simkit.core.summary import Weighted
from simkit.core.targets import Average

_LEAST_DISPERSION = 1e-9  # it keeps an effective sample size finite where all scores are equal


def shortfall_of_prompts(data: Outcomes) -> Floats | float:
    """Return the mean of x·(1 - x) over each prompt's generations, which is 0 for passes and failures.

    It is the amount by which their variance falls short of s·(1 - s). Where that is not known, it is 0.
    """
    if data.variances is None:
        return 0.0
    scatter = np.where(data.trials > 1, data.variances * ratio(data.trials - 1, data.trials), 0)
    return np.maximum(np.nan_to_num(data.scores * (1 - data.scores) - scatter), 0)


def shortfall_of_clusters(data: Outcomes) -> Floats:
    """Sum `shortfall_of_prompts` in each cluster. A prompt's only generation shows its own."""
    summary = data.summary
    if data.variances is not None:
        return data.layout.total(np.asarray(shortfall_of_prompts(data)))
    if not data.repeated:
        return summary.totals - summary.squares
    if (once := data.trials == 1).any():
        return data.layout.total(once * data.scores * (1 - data.scores))
    return np.zeros_like(summary.totals)


def dispersion(scores: Weighted, shortfall: Floats) -> Floats:
    """Return φ, the variance of single generations' scores as a share of m·(1 - m).

    `shortfall` is their sum of x·(1 - x) in each cluster. φ is 1 for passes and failures, and about 0.15 for
    grades from 1 to 10.
    """
    binomial = scores.mean * (1 - scores.mean)
    return np.clip(1 - ratio(dot(scores.weights, shortfall), binomial), _LEAST_DISPERSION, 1)


def dispersion_of_scores(data: Outcomes, average: Average) -> Floats:
    """Return φ for one benchmark's scores, computing it once for all targets and levels."""
    if (key := ("dispersion", average)) not in data.memo:
        shortfall = shortfall_of_clusters(data)
        graded = shortfall.any()
        data.memo[key] = dispersion(data.weighted(average), shortfall) if graded else np.ones(data.shape[:-1])
    found: Floats = data.memo[key]
    return found
