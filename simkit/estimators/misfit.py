"""Could the results have come from the prior's Beta? A likelihood ratio against the best of any shape.

A ratio of likelihoods does not depend on the rule that chose the numbers of generations.
"""

import numpy as np
from scipy import special

from simkit.data.arrays import Floats, dot, ratio
from simkit.estimators.theta_prior import log_likelihood
from simkit.estimators.thetas import Thetas

_ROUNDS = 500


def misfit_p_value(thetas: Thetas) -> Floats:
    """Approximate, from a chi-squared; NaN where the prior has as many free parameters as the results show.

    K generations show K moments of theta, but a free shape uses far fewer than that when K is large.
    """
    results = thetas.results
    most = np.maximum((results.trials * (results.repeats > 0)).max(axis=1), 1)
    df = np.minimum(most, 3 + np.log2(most)) - 2 * thetas.learned
    excess = _free_log_likelihood(thetas) - log_likelihood(thetas.prior.a, thetas.prior.b, results).max(
        axis=1
    )
    return np.where(df > 0, special.chdtrc(np.maximum(df, 1), 2 * np.maximum(excess, 0)), np.nan)


def _free_log_likelihood(thetas: Thetas) -> Floats:
    """By EM over a grid of thetas that is even in the arcsine, and holds 0 and 1."""
    results = thetas.results
    grid = np.sin(np.linspace(0, np.pi / 2, 101)) ** 2
    logs = special.xlogy(results.successes[..., None], grid) + special.xlog1py(
        results.failures[..., None], -grid
    )
    tops = logs.max(axis=-1)
    likelihoods = np.exp(np.maximum(logs - tops[..., None], -100))
    shares, mass = (
        ratio(results.repeats, results.repeats.sum(axis=1, keepdims=True)),
        np.ones((len(logs), 101)) / 101,
    )
    for _ in range(_ROUNDS):
        mass = np.maximum(
            mass * ((shares / dot(likelihoods, mass[:, None]))[:, None] @ likelihoods)[:, 0], 1e-100
        )
    return dot(results.repeats, np.log(dot(likelihoods, mass[:, None])) + tops)
