"""Distributions of thetas with a given mean and icc, which is their variance as a share of mean·(1 - mean).

Each of `SHAPES` converts standard normal difficulties to thetas, which fall as difficulty rises.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import special

from simkit.core.arrays import Floats


def beta_around(centre: Floats, icc: float, rng: np.random.Generator) -> Floats:
    """Draw a theta around each of these means, from the Beta distribution that has this icc."""
    if not icc:
        return centre
    if icc == 1:
        return (rng.random(centre.shape) < centre).astype(float)
    concentration = 1 / icc - 1
    a, b = (np.maximum(concentration * share, 1e-300) for share in (centre, 1 - centre))
    return np.where((centre > 0) & (centre < 1), rng.beta(a, b), centre)


def beta_parameters(mean: float, icc: float) -> tuple[float, float]:
    """Return the a and b of the Beta distribution that has this mean and icc."""
    concentration = 1 / icc - 1
    return mean * concentration, (1 - mean) * concentration


def beta_thetas(mean: float, icc: float, difficulty: Floats) -> Floats:
    """Convert difficulties to Beta distributed thetas."""
    return beta_at_difficulty(*beta_parameters(mean, icc), difficulty)


def beta_at_difficulty(a: float, b: float, difficulty: Floats) -> Floats:
    """Return the quantile of Beta(a, b) at the chance Φ(-difficulty).

    Each half is computed from its own tail, where the normal probability keeps its digits.
    """
    hard, tail = difficulty > 0, special.ndtr(-np.abs(difficulty))
    near = special.betaincinv(np.where(hard, a, b), np.where(hard, b, a), tail)
    return np.asarray(np.where(hard, near, 1 - near))


def logit_normal_thetas(mean: float, icc: float, difficulty: Floats) -> Floats:
    """Convert difficulties to thetas that are normal on the logit scale."""
    location, scale = logit_normal_parameters(mean, icc)
    return np.asarray(special.expit(location - scale * difficulty))


@lru_cache(maxsize=256)
def logit_normal_parameters(mean: float, icc: float) -> tuple[float, float]:
    """Solve for the location and scale, in logits, that give thetas with this mean and icc."""
    from scipy.optimize import brentq

    if mean > 0.5:
        location, scale = logit_normal_parameters(1 - mean, icc)
        return -location, scale

    def location_and_icc(scale: float) -> tuple[float, float]:
        """Solve for the location that gives the mean at this scale, and return it with the icc."""
        # The trapezoid rule converges geometrically here, once its steps resolve the logistic curve.
        z = np.linspace(-10, 10, 201 + int(40 * scale))
        weights = special.softmax(-(z**2) / 2)
        location = brentq(lambda at: weights @ special.expit(at + scale * z) - mean, -20 - 10 * scale, 1)
        return location, weights @ (special.expit(location + scale * z) - mean) ** 2 / (mean * (1 - mean))

    if location_and_icc(0)[1] >= icc:  # The icc is too small to tell from rounding error.
        return location_and_icc(0)[0], 0.0
    widest = 1.0
    while location_and_icc(widest)[1] < icc:
        widest *= 2
    scale = brentq(lambda scale: location_and_icc(scale)[1] - icc, 0, widest)
    return location_and_icc(scale)[0], scale


def two_point_thetas(mean: float, icc: float, difficulty: Floats) -> Floats:
    """Convert the highest difficulties to 0, and all others to one theta."""
    return np.where(difficulty > two_point_jump(mean, icc), 0, mean + icc * (1 - mean))


def two_point_jump(mean: float, icc: float) -> float:
    """Return the difficulty above which `two_point_thetas` gives 0."""
    return float(special.ndtri(mean / (mean + icc * (1 - mean))))


SHAPES: dict[str, Callable[[float, float, Floats], Floats]] = {
    "beta": beta_thetas,
    "logit_normal": logit_normal_thetas,
    "two_point": two_point_thetas,
}
