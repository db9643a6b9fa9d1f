"""Shapes for the population of cluster thetas, each with the mean and icc that were asked for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from simkit.core.arrays import Array, Floats
from simkit.core.errors import InputError, check_number, check_whole
from simkit.core.settings import setting
from simkit.core.targets import Average
from simkit.simulators import shapes
from simkit.simulators.one_model import OneModel


@dataclass(frozen=True)
class Population(OneModel):
    """The base of the simulators that draw clusters from a population. A subclass gives its shape."""

    always_named = ("clusters", "prompts", "generations", "mean", "icc")

    mean: float = setting(0.8, "the true score, averaged over all possible clusters")
    icc: float = setting(
        0.1, "the correlation within a cluster: the variance of clusters' true scores over mean·(1-mean)"
    )
    size_link: float = setting(
        0.0, "the correlation of a cluster's log size with its difficulty; above 0, large clusters are harder"
    )

    def _check_own_settings(self) -> dict[str, Any]:
        """Check `mean`, `icc` and `size_link`, and refuse a link when the sizes are fixed."""
        if self.sizes and self.size_link:
            raise InputError(
                "simulator.sizes fixes every cluster's size: for size_link, give simulator.size_pool"
            )
        if self.size_link and self.crossed_values is not None:
            raise InputError("simulator.size_link has no exact truth with a crossed factor: leave it out")
        return super()._check_own_settings() | {
            "mean": check_number("simulator.mean", self.mean, 0, 1, "()"),
            "icc": check_number("simulator.icc", self.icc, 0, 1, "[)"),
            "size_link": check_number("simulator.size_link", self.size_link, -1, 1),
        }

    def draw_thetas(self, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
        """Draw cluster thetas from the population. The icc must be above 0."""
        return self.theta_at(rng.standard_normal(shape))

    def theta_at(self, difficulty: Floats) -> Floats:
        """Convert standard normal difficulties to cluster thetas, which fall as difficulty rises."""
        raise NotImplementedError

    @property
    def jump_difficulty(self) -> float:
        """The difficulty at which `theta_at` is discontinuous, or 0 if it is smooth."""
        return 0.0

    def population_mean(self, average: Average) -> float:
        """Return the true score on new clusters. The micro average weights each cluster by its size."""
        return self._size_weighted_mean if average == "micro" and self._sizes_linked else self.mean

    def _with_means(self, means: Floats) -> dict[str, Any]:
        return {"mean": float(means[0])}

    @property
    def notes(self) -> tuple[str, ...]:
        if self.size_link and not self._size_distribution:
            return *super().notes, "simulator.size_link has no effect where simulator.size_spread is 0."
        return super().notes

    @property
    def _sizes_linked(self) -> bool:
        """Whether a cluster's size is correlated with its theta."""
        return bool(self.size_link and self._size_distribution and self.icc)

    @cached_property
    def _size_weighted_mean(self) -> float:
        """The mean theta with clusters weighted by size, E[size·theta]/E[size].

        It is integrated over difficulty by Gauss-Legendre panels, with an edge at any jump of theta.
        """
        edges = np.union1d(np.linspace(-10, 10, 101), [self.jump_difficulty])
        nodes, weights = np.polynomial.legendre.leggauss(8)
        half = np.diff(edges)[:, None] / 2
        difficulty = (edges[:-1, None] + half * (1 + nodes)).ravel()
        mass = (half * weights).ravel() * np.exp(-(difficulty**2) / 2)
        assert self._size_distribution
        mass *= self._size_distribution.expected(difficulty, self.size_link)
        return float(mass @ self.theta_at(difficulty) / mass.sum())

    def _draw_clusters(self, shape: tuple[int, int], rng: np.random.Generator) -> tuple[Floats, Array]:
        """Draw the clusters' thetas and sizes, joined by a Gaussian copula if `size_link` is set."""
        if self._sizes_linked and self._size_distribution:
            difficulty, noise = rng.standard_normal((2, *shape))
            z = self.size_link * difficulty + np.sqrt(1 - self.size_link**2) * noise
            return self.theta_at(difficulty), self._size_distribution.at_score(z)
        thetas = self.draw_thetas(shape, rng) if self.icc else np.full(shape, self.mean)
        return thetas, self._draw_sizes(shape[0], rng)


class Beta(Population):
    """The clusters' true scores follow a Beta distribution."""

    name = "beta"

    def draw_thetas(self, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
        return np.asarray(rng.beta(*shapes.beta_parameters(self.mean, self.icc), shape))

    def theta_at(self, difficulty: Floats) -> Floats:
        return shapes.beta_thetas(self.mean, self.icc, difficulty)


class LogitNormal(Population):
    """The clusters' true scores are normal on the logit scale."""

    name = "logit_normal"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("simulator.icc of logit_normal", self.icc, 0, 0.99)
        check_number("simulator.mean of logit_normal", self.mean, 1e-6, 1 - 1e-6)

    def theta_at(self, difficulty: Floats) -> Floats:
        return shapes.logit_normal_thetas(self.mean, self.icc, difficulty)


class TwoPoint(Population):
    """A few clusters always fail, and the rest share one true score."""

    name = "two_point"

    @property
    def jump_difficulty(self) -> float:
        return shapes.two_point_jump(self.mean, self.icc)

    def theta_at(self, difficulty: Floats) -> Floats:
        return shapes.two_point_thetas(self.mean, self.icc, difficulty)


@dataclass(frozen=True)
class Mixture(Population):
    """A few clusters always fail, or always succeed, and the rest are Beta distributed."""

    name = "mixture"

    extreme: int = setting(0, "whether the extreme clusters always fail (0) or always succeed (1)")
    extreme_part: float = setting(
        0.5,
        "the share of the variance between clusters that is due to the extreme ones; 0 gives the simulator "
        "beta, and 1 gives two_point",
    )

    def _check_own_settings(self) -> dict[str, Any]:
        return super()._check_own_settings() | {
            "extreme": check_whole("simulator.extreme", self.extreme, 0, 1),
            "extreme_part": check_number("simulator.extreme_part", self.extreme_part, 0, 1),
        }

    @property
    def _ordinary_clusters(self) -> tuple[float, float, float]:
        """The share of clusters that are not extreme, their mean distance from the extreme, and their icc."""
        distance, extreme_icc = abs(self.mean - self.extreme), self.icc * self.extreme_part
        mean_distance = distance + extreme_icc * (1 - distance)
        return distance / mean_distance, mean_distance, (self.icc - extreme_icc) / (1 - extreme_icc)

    @property
    def jump_difficulty(self) -> float:
        return float(np.clip(special.ndtri(self._ordinary_clusters[0]), -10, 10)) * (1 - 2 * self.extreme)

    def theta_at(self, difficulty: Floats) -> Floats:
        """Give the extreme theta to difficulties beyond the jump, and Beta quantiles to the others."""
        share, mean_distance, icc = self._ordinary_clusters
        place = special.ndtr(difficulty * (1 - 2 * self.extreme)) / share
        distance = np.full(place.shape, mean_distance)
        if icc > 1e-9:
            a, b = mean_distance * (1 / icc - 1), (1 - mean_distance) * (1 / icc - 1)
            distance = shapes.beta_at_difficulty(a, b, special.ndtri(np.minimum(place, 1)))
        return np.asarray(np.abs(self.extreme - distance * (place <= 1)))
