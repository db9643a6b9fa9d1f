"""The scale on which models are ranked: higher is better, and no score is far from 1 in size."""

import numpy as np

from simkit.core.outcomes import Outcomes
from simkit.core.units import UNIT_BOUNDS, Units
from simkit.estimators.usable import StandardScale


def ranking_scale(outcomes: Outcomes, units: Units) -> StandardScale:
    """Choose one scale for all the models of a leaderboard, on which the best score is the highest.

    A finite range becomes 0 to 1. Other scores are measured from their finite bound, or else from their
    mean, in a unit near the largest. A tie then means the same for a cost in dollars as for tokens.
    """
    worst, best = units.bounds[:: units.sign]
    if np.isfinite(best - worst):
        return StandardScale(np.array(worst), np.array(best - worst), UNIT_BOUNDS)
    scores = outcomes.scores[outcomes.trials > 0]
    origin = next(filter(np.isfinite, (worst, best)), scores.mean())
    size = np.ldexp(1.0, np.frexp(np.abs(scores - origin).max())[1])  # divides without rounding
    bounds = 0.0 if np.isfinite(worst) else -np.inf, 0.0 if np.isfinite(best) else np.inf
    return StandardScale(np.array(origin), np.array(units.sign * size), bounds)
