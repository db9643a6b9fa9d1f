"""Scores in their own units. A generation's mean score is linear in its theta, which keeps truths exact."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from simkit.core.arrays import Floats
from simkit.core.outcomes import Outcomes
from simkit.core.units import Bounds


class ScoreScale(Protocol):
    """How a theta becomes the score of a generation, and how a judge can get that score wrong."""

    @property
    def bounds(self) -> Bounds:
        """The lowest and the highest score."""

    def mean(self, thetas: Floats) -> Floats:
        """Return the mean score of a generation at each theta."""

    def draw(self, thetas: Floats, rng: np.random.Generator) -> Floats:
        """Draw one generation's score at each theta."""

    def misjudge(
        self, scores: Floats, false_positive: Floats, false_negative: Floats, rng: np.random.Generator
    ) -> Floats:
        """Return the scores that a judge with these chances of error gives in place of the true ones."""


@dataclass(frozen=True)
class Grades:
    """A rubric of so many equal `points` above the lowest grade, each earned with the chance theta."""

    bounds: Bounds
    points: int

    def mean(self, thetas: Floats) -> Floats:
        low, high = self.bounds
        return low + (high - low) * thetas

    def draw(self, thetas: Floats, rng: np.random.Generator) -> Floats:
        return self._grade(rng.binomial(self.points, thetas))

    def misjudge(
        self, scores: Floats, false_positive: Floats, false_negative: Floats, rng: np.random.Generator
    ) -> Floats:
        """Award each point that was not earned, and withhold each that was, with these chances."""
        low, high = self.bounds
        earned = np.rint((scores - low) / (high - low) * self.points).astype(np.int64)
        kept = rng.binomial(earned, 1 - false_negative)
        return self._grade(kept + rng.binomial(self.points - earned, false_positive))

    def _grade(self, earned: np.typing.ArrayLike) -> Floats:
        low, high = self.bounds
        return np.asarray(low + np.multiply(earned, high - low) / self.points)


@dataclass(frozen=True)
class Amounts:
    """Skewed scores with no upper bound, such as tokens, costs or penalties.

    An amount has the mean `magnitude` and the coefficient of variation `cv`, and with the chance `runaway` it
    is multiplied by `runaway_factor`. A "lognormal" or "gamma" score is theta times an amount. A "penalty" is
    a gamma amount with the chance theta, and 0 otherwise.
    """

    kind: str
    magnitude: float
    cv: float
    runaway: float
    runaway_factor: float

    @property
    def bounds(self) -> Bounds:
        return 0.0, math.inf

    def mean(self, thetas: Floats) -> Floats:
        return thetas * self.magnitude * (1 + self.runaway * (self.runaway_factor - 1))

    def draw(self, thetas: Floats, rng: np.random.Generator) -> Floats:
        shares = rng.random(thetas.shape) < thetas if self.kind == "penalty" else thetas
        return np.asarray(shares * self._draw_amounts(thetas.shape, rng))

    def misjudge(
        self, scores: Floats, false_positive: Floats, false_negative: Floats, rng: np.random.Generator
    ) -> Floats:
        """Give an amount in place of a 0, and 0 in place of an amount, with these chances."""
        lots, invented = rng.random(scores.shape), self._draw_amounts(scores.shape, rng)
        return np.where(scores > 0, scores * (lots >= false_negative), invented * (lots < false_positive))

    def _draw_amounts(self, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        if self.kind == "lognormal":
            log_variance = math.log1p(self.cv**2)
            amounts = np.exp(math.sqrt(log_variance) * rng.standard_normal(shape) - log_variance / 2)
        else:
            amounts = rng.standard_gamma(self.cv**-2, shape) * self.cv**2
        if self.runaway:
            amounts[rng.random(shape) < self.runaway] *= self.runaway_factor
        return np.asarray(self.magnitude * amounts)


def scored(outcomes: Outcomes, generations: Floats) -> Outcomes:
    """Give the outcomes' prompts these scores, which have a first axis of generations."""
    variances = generations.var(axis=0, ddof=1) if len(generations) > 1 else None
    return outcomes.replace_trusted(
        successes=generations.sum(axis=0) * (outcomes.trials > 0), variances=variances
    )
