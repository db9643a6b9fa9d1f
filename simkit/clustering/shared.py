"""One partition for several models, and how many independent prompts it leaves."""

import numpy as np
from scipy import special

from simkit.data.arrays import Floats, dot, ratio
from simkit.data.outcomes import Outcomes


def shared_chances(log_evidence: Floats, log_prior: Floats, outcomes: Outcomes) -> Floats:
    """p(S | every model's results), from their (models, counts) log evidence.

    Models share their prompts' luck, so multiplying their evidence would count it many times over. The
    mean log evidence is weighted instead by the number of independent models that they amount to,
    M²/Σr², r being the correlations of their scores: 1 for copies, and M for unrelated models.
    """
    centred = (outcomes.scores - outcomes.mean()[:, None]) * (outcomes.trials > 0)
    units = ratio(centred, np.sqrt(dot(centred, centred))[:, None])
    squares = np.square(units @ units.T)
    independent = max(float(ratio(np.trace(squares) ** 2, squares.sum())), 1)
    return np.asarray(special.softmax(independent * log_evidence.mean(axis=0) + log_prior))


def effective_prompts(data: Outcomes) -> Floats:
    """Kish's n/(1 + (Σn_g²/n - 1)·r), r being the analysis of variance's correlation between the scores of
    two prompts in one cluster, and at least 0. Exact copies count once, and unrelated prompts in full."""
    summary = data.summary
    n, clusters, mean_size = (
        summary.prompts,
        summary.clusters,
        dot(summary.sizes, summary.sizes) / summary.prompts,
    )
    within = ratio(summary.within.sum(axis=-1), n - clusters)
    between = ratio(dot(summary.sizes, data.weighted("micro").squared_gaps), clusters - 1)
    excess = ratio(np.maximum(between - within, 0) * (clusters - 1), n - mean_size)
    correlation = ratio(excess, np.where(excess + within > 1e-12, excess + within, 0), np.nan)
    return np.where((clusters == 1) | (clusters == n), n, n / (1 + (mean_size - 1) * correlation))
