"""Other mixes of prompts: each scheme turns a batch of leaderboards into weighted scores."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from simkit.core.arrays import Array, Floats, ratio, slices
from simkit.core.outcomes import Outcomes
from simkit.core.targets import AVERAGES, Average, check_average
from simkit.ranking.similar_rows import RowGroups

SCHEMES = {
    "micro": "every prompt counts the same",
    "macro": "every cluster counts the same",
    "leave_one_out": "each cluster left out in turn",
    "dirichlet_clusters": "random cluster weights around the present ones",
    "dirichlet_prompts": "random prompt weights, with every set of weights equally likely",
    "medoids": "one typical prompt from each group of prompts with similar results",
    "distance": "a prompt counts more if its results are unlike those of other prompts",
    "inverse_distance": "a prompt counts more if its results are like those of other prompts",
    "distant_10": "up to 10% of the prompts, chosen to differ most in which models pass them",
    "distant_25": "up to 25% of the prompts, chosen to differ most in which models pass them",
    "distant_50": "up to 50% of the prompts, chosen to differ most in which models pass them",
}
EMBEDDED = "embedding_clusters"  # only `rank` has it, where prompts have text or embeddings
MEANINGS = SCHEMES | {EMBEDDED: "every cluster found in the embeddings counts the same"}
BETWEEN_BENCHMARKS = {
    "pooled": "every prompt counts the same, so larger benchmarks count more",
    "leave_one_out": "each benchmark left out in turn",
    "dirichlet_benchmarks": "random benchmark weights around equal ones",
}
"""The schemes that move weight between a suite's benchmarks. Every other acts within each benchmark."""
RANDOM = ("dirichlet_benchmarks", "dirichlet_clusters", "dirichlet_prompts")
NEED_CLUSTERS = ("macro", "leave_one_out", "dirichlet_clusters")
BY_SIMILAR_ROWS = ("medoids", "distance", "inverse_distance", "distant_10", "distant_25", "distant_50")
_CELLS = 2**19
"""The most random weights that are held at once. A judgement; changing it moves the random streams."""


def group_scores(outcomes: Outcomes, average: Average) -> tuple[Floats, Floats]:
    """Return the mean score in each group that weight moves between, and the groups' shares of the average.

    The groups are a suite's benchmarks, or else the clusters. Both arrays have the shape (..., groups).
    """
    if outcomes.benchmark_layout is None:
        means = outcomes.summary.means
        return means, np.broadcast_to(outcomes.weighted(average).shares, means.shape)
    means = np.stack([part.mean(average) for part in outcomes.by_benchmark], axis=-1)
    return means, np.full(means.shape, 1 / means.shape[-1])


class Reweighting:
    """A batch of leaderboards, which can be scored under any of SCHEMES, and suites under BETWEEN_BENCHMARKS.

    `outcomes` is (leaderboards, models, prompts), and all models have the same prompts and clusters. With a
    crossed factor, a prompt's cells are weighted together. `rng` serves the grouping of score rows, which
    several schemes share. `means` and `shares` are those of `group_scores`.
    """

    def __init__(self, outcomes: Outcomes, average: Average, rng: np.random.Generator) -> None:
        self._outcomes, self._average, self._rng = outcomes, average, rng
        self.means, shares = group_scores(outcomes, average)
        self.shares: Floats = shares[:, 0]
        scores = outcomes.scores
        counts: Array = outcomes.trials > 0
        if prompts := outcomes.prompt_layout:
            counts = prompts.total(counts)
            scores = ratio(prompts.total(scores), counts)
        self.rows = scores.swapaxes(1, 2)
        self.present: Array = counts[:, 0] > 0

    @cached_property
    def groups(self) -> RowGroups:
        """The prompts grouped by how alike the models' scores on them are."""
        return RowGroups(np.ascontiguousarray(self.rows), self.present, self._rng)

    @cached_property
    def _benchmarks(self) -> list["Reweighting"]:
        """Each benchmark of a suite, to be reweighted on its own."""
        return [Reweighting(part, self._average, self._rng) for part in self._outcomes.by_benchmark]

    def scores(
        self, scheme: str, draws: int, rng: np.random.Generator, concentration: float | None = None
    ) -> Floats:
        """Score the models under a scheme's weightings, in an array of (leaderboards, weightings, models).

        A random scheme has `draws` weightings. A weighting that a leaderboard does not have gives NaN.
        """
        outcomes = self._outcomes
        if scheme in AVERAGES:
            return outcomes.mean(check_average(scheme))[:, None, :]
        if outcomes.benchmark_layout and scheme not in BETWEEN_BENCHMARKS:
            total = sum(part.scores(scheme, draws, rng, concentration) for part in self._benchmarks)
            return np.asarray(total / len(self._benchmarks))
        if scheme == "pooled":
            return outcomes.weighted("micro").mean[:, None, :]
        if scheme == "leave_one_out":
            means, shares = self.means.swapaxes(1, 2), self.shares[..., None]
            rest = (means * shares).sum(axis=1, keepdims=True) - means * shares
            return ratio(rest, (1 - shares) * (shares > 0) * (shares < 1), np.nan)
        if scheme in ("dirichlet_clusters", "dirichlet_benchmarks"):
            return dirichlet_scores(
                self.means.swapaxes(1, 2), self.dirichlet_alphas(concentration), draws, rng
            )
        if scheme == "dirichlet_prompts":
            weights = outcomes.weights(self._average)
            if outcomes.prompt_layout:
                weights = outcomes.prompt_layout.total(weights)
            return simplex_scores(self.rows, weights[:, 0], draws, rng)
        return self._prompt_weights(scheme)[:, None, :] @ self.rows

    def dirichlet_alphas(self, concentration: float | None) -> Floats:
        """Return the (leaderboards, groups) parameters of the Dirichlet weights of clusters or benchmarks.

        Each is the group's weight in the chosen average, times `concentration`. By default they sum to the
        number of groups that have prompts, which for equal weights is the Bayesian bootstrap.
        """
        return self.shares * (concentration or np.count_nonzero(self.shares, axis=1, keepdims=True))

    def _prompt_weights(self, scheme: str) -> Floats:
        """Return the (leaderboards, prompts) weights of a scheme that is based on groups of similar rows."""
        if scheme.startswith("distant_"):
            return self.groups.distant_weights(int(scheme.removeprefix("distant_")) / 100)
        return {
            "medoids": self.groups.medoid_weights,
            "distance": self.groups.distance_weights,
            "inverse_distance": self.groups.inverse_distance_weights,
        }[scheme]()


def _randomly_weighted_means(rows: Floats, draws: int, weights: Callable[[int], Floats]) -> Floats:
    """Average the rows under `draws` random weightings, which `weights(count)` draws a few at a time.

    The weights need not sum to 1: the last column of `rows` is the one whose weighted sum normalises them.
    """
    step = _CELLS // (rows.shape[0] * rows.shape[1])
    sums = np.concatenate([weights(part.stop - part.start) @ rows for part in slices(draws, step)], axis=1)
    return sums[..., :-1] / sums[..., -1:]


def _with_ones(rows: Floats) -> Floats:
    """Append a column of ones, whose weighted sum is the total weight."""
    return np.ascontiguousarray(np.concatenate([rows, np.ones((*rows.shape[:-1], 1))], axis=-1))


def dirichlet_scores(rows: Floats, alphas: Floats, draws: int, rng: np.random.Generator) -> Floats:
    """Average (leaderboards, units, models) rows over the units, under `draws` Dirichlet(alphas) weights."""

    def weights(count: int) -> Floats:
        # Gamma(a) is Gamma(a + 1)·U^(1/a); in logs, tiny alphas cannot all round to no weight.
        shape, alpha = (len(rows), count, rows.shape[1]), alphas[:, None, :]
        logs = np.log(rng.standard_gamma(alpha + 1, shape))
        logs -= ratio(rng.standard_exponential(shape), alpha, np.inf)
        return np.asarray(np.exp(logs - logs.max(axis=-1, keepdims=True)))

    return _randomly_weighted_means(_with_ones(rows), draws, weights)


def simplex_scores(rows: Floats, weights: Floats, draws: int, rng: np.random.Generator) -> Floats:
    """Average (leaderboards, prompts, models) rows under `draws` weightings of the Bayesian bootstrap.

    Each weighting is today's prompt weights times a uniform draw from the simplex.
    """

    def exponentials(count: int) -> Floats:
        # In single precision the logarithm is vectorised, which beats numpy's own sampler.
        uniforms = rng.random((len(rows), count, rows.shape[1]), dtype=np.float32)
        uniforms += np.float32(2**-25)  # neither the logarithm nor the weight may vanish
        return np.asarray(np.subtract(1e-12, np.log(uniforms, out=uniforms), dtype=float))

    return _randomly_weighted_means(_with_ones(rows) * weights[..., None], draws, exponentials)
