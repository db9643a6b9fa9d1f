"""How often random weights would flip pairs if no model had any strength by cluster, or by benchmark.

A group is what weight moves between: a benchmark in a suite, and otherwise a cluster.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from simkit.core.arrays import Array, Floats, count_true, ratio
from simkit.core.layout import Layout
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Average
from simkit.core.units import UNIT_BOUNDS, Bounds
from simkit.ranking.ranks import TIE, beats
from simkit.ranking.schemes import dirichlet_scores, group_scores

LEADERBOARDS = 199
"""The number of null leaderboards, which makes the least p-value 0.005. A judgement."""
_COMPARISONS = 1_000_000
"""The work spent on each leaderboard, in comparisons of two scores. A judgement, for speed."""
_WEIGHT_COST = 30
"""Drawing one group's weight counts as this many comparisons. A judgement."""
_WEIGHTINGS_RANGE = 50, 2000
"""The fewest and the most weightings of a leaderboard, whatever they cost. A judgement."""
_MOST_SINGLETON_WEIGHT = 0.1
"""The most weight that may lie in groups of one prompt, whose noise is unknown. A judgement."""


@dataclass(frozen=True)
class NoiseFlips:
    """How pairs of models flip under random group weights, on leaderboards that differ only by noise."""

    beat_chances: Floats
    """(models, models): how often model i scores above model j, over all null leaderboards."""
    flip_rates: Floats
    """Each null leaderboard's share of pairs flipped."""
    p_value: float
    """The chance of a flip rate as high as the real one under the null."""


def noise_flips(
    outcomes: Outcomes, average: Average, bounds: Bounds, alphas: Floats, rng: np.random.Generator
) -> NoiseFlips | None:
    """Test whether random group weights flip more pairs of models than sampling noise explains.

    `outcomes` is (models, prompts) and complete, on a `ranking_scale` with these `bounds`. The weights are
    Dirichlet(`alphas`). Return None if too much weight lies in groups of one prompt.

    A null leaderboard is a fit in which the models keep their order in every group, plus noise with each
    group's own covariance between models. It is shifted to have the real overall scores, so that it has the
    same gaps to flip. Every leaderboard, the real one too, gets its own weightings, and equally many.
    """
    if _too_many_singletons(outcomes, average):
        return None
    means, (shares, *_) = group_scores(outcomes, average)
    null = _fit_without_interaction(means, shares, bounds) + _sampling_noise(outcomes, average, means, rng)
    if outcomes.benchmark_layout and outcomes.crossed_layout:
        null += _crossed_noise(outcomes, average, rng)
    null += ((means - null) @ shares)[..., None]
    cost = len(means) ** 2 + _WEIGHT_COST * len(shares)
    weightings = int(np.clip(_COMPARISONS / cost, *_WEIGHTINGS_RANGE))
    behind = beats(means @ shares).T
    chances, rates = np.zeros(behind.shape), []
    for board in (*null, means):
        scores = dirichlet_scores(board.T[None], alphas[None], weightings, rng)[0]
        wins = count_true(beats(scores), 0) / weightings
        if board is not means:
            chances += wins / LEADERBOARDS
        rates.append(float(ratio(wins[behind].sum(), behind.sum(), np.nan)))
    flips = np.array(rates[:-1])
    p_value = (1 + np.count_nonzero(flips >= rates[-1] - TIE)) / (1 + LEADERBOARDS)
    return NoiseFlips(chances, flips, float(p_value) if behind.any() else np.nan)


def bytes_needed(outcomes: Outcomes, average: Average) -> int:
    """Forecast the memory of `noise_flips`, which holds every null leaderboard's group means twice."""
    size = 2 * 8 * LEADERBOARDS * outcomes.shape[0] * (outcomes.benchmark_layout or outcomes.layout).count
    return 0 if _too_many_singletons(outcomes, average) else size


def _too_many_singletons(outcomes: Outcomes, average: Average) -> bool:
    """Say whether too much of the weight lies in groups of one prompt for the noise to be estimated."""
    first = outcomes[:1]
    sizes = np.bincount(_drawn_units(first, average)[0])
    return bool(group_scores(first, average)[1][0] @ (sizes == 1) > _MOST_SINGLETON_WEIGHT)


def _fit_without_interaction(means: Floats, shares: Floats, bounds: Bounds) -> Floats:
    """Fit link(mean) = model + group to the (models, groups) means, and return the fitted means.

    The link is the logit for scores with two bounds, the logarithm of the distance from the bound for those
    with one, and the identity for those with none. The last two fits are closed forms.
    """
    if bounds == UNIT_BOUNDS:
        return _logistic_fit(means, shares)
    by_model, by_group = (means @ shares)[:, None], means.mean(axis=0)
    if 0 in bounds:
        return by_model * ratio(np.abs(by_group), np.abs(by_group) @ shares, 1)
    return np.asarray(by_model + by_group - by_model.mean())


def _logistic_fit(means: Floats, shares: Floats) -> Floats:
    """Fit logit(mean) = model + group to the (models, groups) means, and return the fitted means.

    Damped Newton steps alternate between the two effects. scikit-learn's LogisticRegression took 2.8 times as
    long for 6 models and 14 clusters, and twice as long for 50 and 200, without counting its import.
    """
    logits = np.zeros(means.shape)
    for _ in range(60):
        for axis, weights in ((0, np.ones((len(means), 1))), (1, shares[None])):
            fitted = special.expit(logits)
            gap = ((means - fitted) * weights).sum(axis, keepdims=True)
            slope = (fitted * (1 - fitted) * weights).sum(axis, keepdims=True)
            logits += np.clip(gap / (slope + 1e-9), -1, 1)
    return np.asarray(special.expit(logits))


def _drawn_units(outcomes: Outcomes, average: Average) -> tuple[Array, Floats, Floats]:
    """List what is sampled within the groups: a benchmark's clusters, or a cluster's prompts.

    Return each such unit's group, its share of that group's weight, and the (models, units) mean scores.
    """
    if outcomes.benchmark_layout:
        parts = [group_scores(part, average) for part in outcomes.by_benchmark]
        groups = np.repeat(np.arange(len(parts)), [means.shape[1] for means, _ in parts])
        shares = np.hstack([own[0] for _, own in parts])
        used = shares > 0  # a benchmark may skip some clusters' numbers
        return groups[used], shares[used], np.hstack([means for means, _ in parts])[:, used]
    groups, means = outcomes.clusters[0], outcomes.scores
    cells: Array = np.ones(len(groups))
    if prompts := outcomes.prompt_layout:
        _, first_cells, cells = np.unique(prompts.codes, return_index=True, return_counts=True)
        groups, means = groups[first_cells], prompts.total(means) / cells
    return groups, cells / np.bincount(groups, cells)[groups], means


def _sampling_noise(outcomes: Outcomes, average: Average, means: Floats, rng: np.random.Generator) -> Floats:
    """Draw the noise in the groups' `means`, of shape (leaderboards, models, groups).

    This is a wild bootstrap, with a normal multiplier on each drawn unit's residuals, which are divided by
    √(1 - its share) as in cr2. A group of one unit has no residual, so it borrows one from another group.
    """
    groups, shares, unit_means = _drawn_units(outcomes, average)
    sizes = np.bincount(groups)
    residuals = ratio(unit_means - means[:, groups], np.sqrt(1 - shares)).T
    donors: Array = np.flatnonzero(sizes[groups] > 1)
    noise = np.empty((LEADERBOARDS, *means.shape))
    for group, members in enumerate(np.split(np.argsort(groups, kind="stable"), np.cumsum(sizes)[:-1])):
        multipliers = rng.standard_normal((LEADERBOARDS, len(members)))
        if len(members) > 1:
            noise[..., group] = (multipliers * shares[members]) @ residuals[members]
        else:
            noise[..., group] = multipliers * residuals[rng.choice(donors, LEADERBOARDS)]
    return noise


def _crossed_noise(suite: Outcomes, average: Average, rng: np.random.Generator) -> Floats:
    """Draw what other crossed values would add to the benchmarks' means: (leaderboards, models, benchmarks).

    This is a wild bootstrap with a multiplier for each value, the same in every benchmark that has it. The
    clusters' bootstrap already holds the noise of a cluster under a value, so the values' residuals are
    shrunk by its part in the variance of the gaps between models, as in V = V_rows + V_columns - V_residual.
    """
    crossed, benchmarks = np.asarray(suite.crossed)[0], np.asarray(suite.benchmarks)[0]
    multipliers, noise = rng.standard_normal((LEADERBOARDS, crossed.max() + 1)), []
    for number, part in enumerate(suite.by_benchmark):
        values, codes = np.unique(crossed[benchmarks == number], return_inverse=True)
        by_value, weights = Layout(codes, len(values)), part.weights(average)[0]
        shares = by_value.total(weights)
        within_clusters = part.scores - part.summary.means[:, part.clusters[0]]
        effects = by_value.total(within_clusters * weights) / shares
        interactions = (within_clusters - effects[:, codes]) * weights
        residuals = ratio(effects * shares, np.sqrt(np.maximum(1 - shares, 0)))
        by_both = Layout.joint(part.layout, by_value).total(interactions)
        clusters, count = part.summary.clusters.max(), len(values)
        counted = by_both.var(axis=0).sum() * ratio(clusters * count, (clusters - 1) * (count - 1))
        kept = max(1 - float(ratio(counted, residuals.var(axis=0).sum())), 0)
        noise.append(multipliers[:, values] @ residuals.T * np.sqrt(kept))
    return np.stack(noise, axis=-1)
