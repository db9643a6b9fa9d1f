"""What a pilot says of each of its benchmarks, when it has a crossed factor, gold labels or its own units.

A pilot of one benchmark is a suite of one. A cell's *value* is one model's score, or the first model's less
the second's. With gold labels it is the gold one.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from simkit.core.arrays import Array, Floats, ratio
from simkit.core.errors import InputError
from simkit.core.numbering import benchmark_numbers, prompt_numbers
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Target
from simkit.core.units import Bounds
from simkit.estimators.judge import Correction, corrected, single_values
from simkit.estimators.variance_components import Component, Source, pass_fail_variances, variance_components
from simkit.planning.variances import CAUTION, mean_and_limit, upper_limit_factor

SOURCES: tuple[Source, ...] = get_args(Source)
REDRAWN: dict[Target, tuple[Source, ...]] = {
    "new_clusters": SOURCES,
    "new_prompts": ("prompts", "prompts_by_crossed", "generations"),
    "these_prompts": ("generations",),
}
FEWEST_PILOT_LABELS = 10
"""The fewest gold labels in a benchmark, of a pilot or of a plan. A judgement."""
_WITHOUT_CLUSTERS: dict[Source, Source] = {"clusters": "prompts", "interaction": "prompts_by_crossed"}
_FINER: dict[Source, tuple[Source, ...]] = {
    "clusters": ("interaction", "prompts", "prompts_by_crossed"),
    "crossed": ("interaction", "prompts_by_crossed"),
    "interaction": ("prompts_by_crossed",),
    "prompts": ("prompts_by_crossed",),
    "prompts_by_crossed": (),
}
"""The sources whose noise lies in each source's mean square, beside that of generations."""
_GUESSED_CELLS = 2
"""The judge is taken to guess on as many cells as if the pilot had this many more labels, all on guesses.
For an even pass rate that is one unseen error, so that no judge counts as perfect. A judgement."""


def values_of(scores: Floats) -> Floats:
    """Turn (models, cells) scores into the cells' values: the one model's, or the first less the second."""
    return np.asarray(scores[0] - scores[1] if len(scores) > 1 else scores[0])


@dataclass(frozen=True, eq=False)
class PilotJudge:
    """The judge's scores on the labelled cells of one benchmark."""

    scores: Floats
    """Of shape (models, labelled cells)."""
    guessing: float
    """The share of cells on which the judge is taken to give another cell's score, for its unseen errors."""

    def fit(self, gold: Floats) -> tuple[float, float]:
        """Return the weight λ in [0, 1] that minimises Var(gold - λ·judge), and that variance.

        `gold` holds the labelled cells' values.
        """
        (gold_variance, covariance), (_, judge_variance) = np.cov(gold, values_of(self.scores))
        covariance *= 1 - self.guessing
        weight = float(np.clip(ratio(covariance, judge_variance), 0, 1))
        return weight, max(float(gold_variance - 2 * weight * covariance + weight**2 * judge_variance), 0)

    def at_upper_limit(self, gold: Floats) -> "PilotJudge":
        """Make the judge guess more often, until the variance that it leaves is at its upper limit."""
        weight, left = self.fit(gold)
        limit = left * upper_limit_factor(gold - weight * values_of(self.scores))
        # A Poisson count of 0 has the upper limit -log(1 - CAUTION).
        shares = np.linspace(min(-np.log1p(-CAUTION) * self.guessing, 1), 1, 200)
        variances = [replace(self, guessing=share).fit(gold)[1] for share in shares]
        return replace(self, guessing=float(np.interp(limit, variances, shares)))


@dataclass(frozen=True, eq=False)
class PilotBenchmark:
    """The variance components, the scores and the design of one benchmark of a pilot."""

    variances: Mapping[Source, float]
    """Of the cells' values, for each of `SOURCES`. One that the design lacks, or cannot tell from a coarser
    one, is 0. That of generations is for one generation, summed over the models."""
    mean: float
    """The mean of the cells' values."""
    scores: Floats
    """Of shape (models, cells). With gold labels, these are the labels of the cells that have them."""
    judge: PilotJudge | None
    generation_noise: float
    """What generations add to the variance of a cell's value, or 0 if they are not told from prompts."""
    sizes: Array
    """The number of prompts in each cluster."""
    crossed_values: int
    cells: int
    shares_clusters: bool = False
    """Whether some of its clusters occur in another benchmark too, as translated questions do."""

    @property
    def clustered(self) -> bool:
        """Whether any cluster has several prompts. If none has, each prompt is a cluster."""
        return bool(self.sizes.max() > 1)

    @property
    def unexplained(self) -> float:
        """The variance of a cell's gold value that the judge does not explain; 0 without a judge."""
        return self.judge.fit(values_of(self.scores))[1] if self.judge else 0.0


@dataclass(frozen=True, eq=False)
class PilotSuite:
    """The benchmarks of a pilot, and what they have in common."""

    benchmarks: tuple[PilotBenchmark, ...]
    features: frozenset[str]
    bounds: Bounds
    generations: int
    """The harmonic mean over the cells, rounded."""
    separable: bool
    """Whether generations can be told from prompts. That takes several, with their variance, and no gold."""
    pass_fail: bool
    """Whether every generation scores one of the two bounds."""
    shared: frozenset[Source]
    """Which of "clusters" and "crossed" have a label that occurs in several benchmarks."""

    @classmethod
    def of(cls, models: Sequence[Outcomes], target: Target, cautious: bool = False) -> "PilotSuite":
        """Estimate the components for one model, or for the first of two models less the second.

        The outcomes have no absent cell, and no empty benchmark. Each component is a posterior mean, since a
        search would exploit a variance of 0. If `cautious`, those that the target draws again are upper
        confidence limits.
        """
        first, parts = models[0], list(zip(*(each.by_benchmark for each in models), strict=True))
        separable = first.gold is None and all(map(_shows_generations, parts))
        benchmarks = tuple(_estimate_benchmark(part, separable, target, cautious) for part in parts)
        if len(benchmarks) > 1:
            benchmarks = _with_shared_clusters(benchmarks, models)
        shared: set[Source] = {"clusters"} if any(each.shares_clusters for each in benchmarks) else set()
        if first.crossed is not None and _occurs_in_several(first.crossed, benchmark_numbers(first)):
            shared.add("crossed")
        generations = round(1 / np.mean([1 / each.trials for each in models]))
        pass_fail = all(map(_passes_or_fails, models))
        return cls(
            benchmarks, first.features, first.bounds, generations, separable, pass_fail, frozenset(shared)
        )

    @property
    def models(self) -> int:
        """1 for a score, and 2 for a difference."""
        return len(self.benchmarks[0].scores)

    @property
    def clustered(self) -> bool:
        """Whether any benchmark has a cluster of several prompts."""
        return any(each.clustered for each in self.benchmarks)

    @property
    def mean_absolute_value(self) -> float:
        """For two models, how far their scores on a cell differ, on average over cells and benchmarks."""
        return float(np.mean([np.abs(values_of(each.scores)).mean() for each in self.benchmarks]))

    def mean_variance(self, source: Source) -> float:
        """Average one variance component over the benchmarks."""
        return float(np.mean([each.variances[source] for each in self.benchmarks]))


def _occurs_in_several(labels: Array, benchmarks: Array) -> bool:
    """Say whether any label occurs in more than one benchmark."""
    return len(np.unique([labels, benchmarks], axis=1).T) > len(np.unique(labels))


def _with_shared_clusters(
    benchmarks: Sequence[PilotBenchmark], models: Sequence[Outcomes]
) -> tuple[PilotBenchmark, ...]:
    """Mark the benchmarks that have clusters in common. One with a single cluster label has none.

    If such a cluster is one prompt, its benchmark alone cannot tell it from that prompt. The part of the
    prompts' variance that is the clusters' then follows from the mean correlation between benchmarks.
    """
    data = models[0]
    values = values_of(np.array([corrected(each).scores for each in models]))
    in_benchmark = benchmark_numbers(data) == np.arange(len(benchmarks))[:, None]
    cells = data.layout.total(in_benchmark)
    has = (cells > 0) & (np.count_nonzero(cells, axis=1) > 1)[:, None]
    sharing, counts = (has & (has.sum(axis=0) > 1)).any(axis=1), has.sum(axis=1)
    means = ratio(data.layout.total(in_benchmark * values), cells) * has
    deviations = (means - ratio(means.sum(axis=1), counts)[:, None]) * has
    lengths = np.linalg.norm(deviations, axis=1)
    standard = ratio(deviations, lengths[:, None])[sharing]
    pairs = len(standard) * (len(standard) - 1)
    correlation = max(float(ratio((standard.sum(axis=0) ** 2).sum() - (standard**2).sum(), pairs)), 0)
    marked = list(benchmarks)
    for place in np.flatnonzero(sharing):
        variances = dict(marked[place].variances)
        if not marked[place].clustered:
            common = min(correlation * lengths[place] ** 2 / (counts[place] - 1), variances["prompts"])
            variances |= {"clusters": common, "prompts": variances["prompts"] - common}
        marked[place] = replace(marked[place], variances=variances, shares_clusters=True)
    return tuple(marked)


def _passes_or_fails(data: Outcomes) -> bool:
    """Say whether the sums and variances are those of generations that each score one of the bounds."""
    if (most := pass_fail_variances(data)) is None:
        return False
    return data.variances is None or not (data.variances < most * (1 - 1e-9)).any()


def _shows_generations(models: Sequence[Outcomes]) -> bool:
    """Say whether one benchmark's results tell the variance of generations from every other."""
    if not all(each.repeated for each in models):
        return False
    found = variance_components(models[0], less=models[1] if models[1:] else None)
    return found["generations"].sources == ("generations",)


def _estimate_benchmark(
    models: Sequence[Outcomes], separable: bool, target: Target, cautious: bool
) -> PilotBenchmark:
    """Estimate one benchmark's components, from each model's outcomes on it."""
    data, scores = models[0], np.array([each.scores for each in models])
    sizes = np.unique(np.unique([data.clusters, prompt_numbers(data)], axis=1)[0], return_counts=True)[1]
    values, seen, judge, generations, noise = values_of(scores), data, None, 0.0, 0.0
    if separable:
        found = variance_components(data, less=models[1] if models[1:] else None)["generations"]
        generations, noise = found.variance, found.of_mean * len(values)
    label_noise = 0.0
    if data.gold is not None:
        gold = np.array([each.gold for each in models])
        labelled = np.isfinite(gold).all(axis=0)
        if labelled.sum() < FEWEST_PILOT_LABELS:
            whose = " for both models" if models[1:] else ""
            raise InputError(
                f"a benchmark has {labelled.sum()} prompts with gold labels{whose}, which cannot show how "
                f"the judge errs: label at least {FEWEST_PILOT_LABELS} in each"
            )
        judge = PilotJudge(scores[:, labelled], _GUESSED_CELLS / (labelled.sum() + _GUESSED_CELLS))
        scores = gold[:, labelled]
        seen, values, label_noise = _stand_ins_for_gold(models, values_of(scores), labelled)
        judge = judge.at_upper_limit(values_of(scores)) if cautious else judge
    mean = float(np.clip(values.mean(), values_of(scores).min(), values_of(scores).max()))
    estimates = _estimate_components(seen, values, sizes.max() > 1, target)
    variances = _kept_positive(
        estimates, values, noise + label_noise, scores.shape[1], REDRAWN[target] if cautious else ()
    )
    low, high = data.bounds
    if np.isfinite(high - low):  # together, the components cannot exceed the largest variance of such scores
        ceiling = (high - low) ** 2 if models[1:] else (mean - low) * (high - mean)
        variances = _within_ceiling(variances, max(ceiling - generations, 0))
    crossed_values = 1 if data.crossed is None else len(np.unique(data.crossed))
    variances = dict.fromkeys(SOURCES, 0.0) | variances | {"generations": generations}
    return PilotBenchmark(variances, mean, scores, judge, noise, sizes, crossed_values, data.shape[-1])


def _stand_ins_for_gold(
    models: Sequence[Outcomes], gold: Floats, labelled: Array
) -> tuple[Outcomes, Floats, float]:
    """Return cells whose values have the gold ones' components, and the variance of the noise in a value.

    `gold` holds the values of the cells that are `labelled`. If those make up whole clusters, they are used
    alone. Otherwise each cell's corrected value is its gold one, but for noise from the sample of labels.
    """
    in_common = (each.replace_trusted(gold=np.where(labelled, each.gold, np.nan)) for each in models)  # type: ignore[arg-type]
    corrections = [Correction.of(each, "micro") for each in in_common]
    if corrections[0].by_whole_clusters:
        return models[0].take(labelled), gold, 0.0
    values, share = values_of(np.array([each.values.scores for each in corrections])), labelled.mean()
    return models[0], values, float(ratio(np.var(values[labelled] - gold) * share, 1 - share))


def _estimate_components(
    design: Outcomes, values: Floats, clustered: bool, target: Target
) -> dict[Source, tuple[Component, float]]:
    """Estimate each component of the cells' values, with the effective number of its draws in the pilot.

    Sources that the design confounds are put down to the coarsest, which is the hardest to average away. The
    last component is that of single cells, and holds the noise of their generations.
    """
    crossed = np.zeros(len(values)) if design.crossed is None else design.crossed
    levels: dict[Source, list[Array]] = {
        "clusters": [design.clusters],
        "crossed": [crossed],
        "interaction": [design.clusters, crossed],
        "prompts": [prompt_numbers(design)],
        "prompts_by_crossed": [np.arange(len(values))],
    }
    estimates = {}
    for found in variance_components(single_values(design, values)).components:
        source = found.sources[0] if clustered else _WITHOUT_CLUSTERS.get(found.sources[0], found.sources[0])
        if not (np.isnan(found.variance) or found.df == 0 or {"clusters", "crossed"} <= {*found.sources}):
            counts = np.unique(levels[source], axis=1, return_counts=True)[1]
            estimates[source] = found, float(counts.sum() ** 2 / (counts**2).sum())
        elif source in REDRAWN[target]:
            what = {"clusters": "clusters", "crossed": "crossed values"}.get(source, "prompts")
            other = ", or give --target new_prompts" if source not in REDRAWN["new_prompts"] else ""
            how = "" if design.crossed is None else ", with every prompt under every crossed value"
            raise InputError(
                f"a benchmark of the pilot cannot show how {what} vary: run at least 2 in each{how}{other}"
            )
    return dict(sorted(estimates.items(), key=lambda item: item[1][1]))


def _kept_positive(
    estimates: dict[Source, tuple[Component, float]],
    values: Floats,
    cell_noise: float,
    observed: int,
    at_limit: Collection[Source],
) -> dict[Source, float]:
    """Turn unbiased estimates into posterior means or, for the sources `at_limit`, into upper limits.

    `cell_noise` is the part of the last estimate that comes from generations or from the sample of labels.
    `observed` counts the cells whose own value is known.
    """
    variances: dict[Source, float] = {}
    for place, (source, (found, draws)) in enumerate(estimates.items(), 1):
        if place < len(estimates):
            finer = [estimates[each] for each in _FINER[source] if each in estimates]
            noise = sum(max(other.variance, 0) * draws / other_draws for other, other_draws in finer)
            both = mean_and_limit(found.variance, noise, found.df)
        elif cell_noise:
            both = mean_and_limit(found.variance - cell_noise, cell_noise, min(found.df, observed))
        else:
            both = (
                max(found.variance, 0),
                max(found.variance, 0) * upper_limit_factor(values / (values.std() or 1)),
            )
        variances[source] = both[source in at_limit]
    return variances


def _within_ceiling(variances: dict[Source, float], ceiling: float) -> dict[Source, float]:
    """Lower the last component, and then the others in proportion, until their sum is within a ceiling."""
    *coarse, last = variances
    total = sum(variances[source] for source in coarse)
    scale = min(float(ratio(ceiling, total, 1)), 1)
    scaled = {source: variances[source] * scale for source in coarse}
    return scaled | {last: min(variances[last], max(ceiling - total, 0))}
