"""The precision and the cost of a design with crossed values, gold labels or several benchmarks, by formula.

For one benchmark of G clusters, P prompts, T crossed values and K generations, with L gold labels on its
N = P·T cells, the estimate has the variance

    clusters/G + crossed/T + interaction/(G·T) + prompts/P + (prompts_by_crossed + generations/K)/N
        + unexplained·(1/L - 1/N).

The first line is the random-effects ANOVA's. The second is that of a regression estimator in two-phase
sampling. A suite's variance is the sum of its benchmarks', over the square of their number.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simkit.core.arrays import Array, Floats, ratio
from simkit.core.layout import Layout
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Average, Target
from simkit.estimators.variance_components import Source
from simkit.planning.suite_pilot import REDRAWN, SOURCES, PilotSuite, values_of


class Counts(NamedTuple):
    """The size of a planned suite. All but `gold_labels` are for each benchmark."""

    clusters: int
    prompts: int
    """In each cluster. A benchmark without clusters has clusters × prompts."""
    generations: int
    crossed_values: int
    gold_labels: int
    """The cells that get a label, for each model, in the whole suite. Each benchmark has the same share."""

    def arrays(self) -> list[Array]:
        """Return the counts as float arrays, which is how the formulas take them."""
        return [np.array(count, dtype=float) for count in self]


class Prices(NamedTuple):
    """The cost of one more cluster, prompt, generation, crossed value and gold label, for all the models."""

    cluster: float
    prompt: float
    generation: float
    crossed: float
    gold: float


class _ByBenchmark(NamedTuple):
    """Each benchmark's own counts, along a last axis."""

    clusters: Floats
    prompts: Floats
    crossed_values: Floats
    cells: Floats
    labels: Floats


def pilot_counts(pilot: PilotSuite) -> Counts:
    """Give the pilot's own counts, as means over its benchmarks, or over those that have clusters."""
    typical = [each.sizes for each in pilot.benchmarks if each.clustered == pilot.clustered]
    return Counts(
        round(np.mean([len(sizes) for sizes in typical])),
        round(np.concatenate(typical).mean()),
        pilot.generations,
        round(np.mean([each.crossed_values for each in pilot.benchmarks])),
        sum(each.scores.shape[1] for each in pilot.benchmarks if each.judge),
    )


@dataclass(frozen=True)
class SuiteFormulas:
    """What designs of any size achieve. Methods take the `Counts` as arrays that broadcast together."""

    pilot: PilotSuite
    target: Target
    average: Average
    own_clusters: bool
    """Whether each benchmark has the pilot's clusters, with their relative sizes, and not equal new ones."""
    own_crossed: bool
    """Whether each benchmark has as many crossed values as in the pilot, and not the same number as all."""
    uses_judge: bool = True
    """If false, the gold labels are taken to stand alone."""

    def variance_parts(self, *counts: Array) -> dict[str, Floats]:
        """Split the estimate's variance into the parts from clusters, crossed values, labels and the rest."""
        return {name: part.sum(axis=-1) for name, (part, _) in self._terms(*counts).items()}

    def se_and_df(self, *counts: Array) -> tuple[Floats, Floats]:
        """Compute the estimate's standard error, with Satterthwaite's degrees of freedom."""
        terms = self._terms(*counts).values()
        variance = sum(part.sum(axis=-1) for part, _ in terms)
        spread = sum((part**2 / np.maximum(df, 1)).sum(axis=-1) for part, df in terms)
        return np.sqrt(variance), np.maximum(ratio(np.square(variance), spread, 1), 1)

    def cost(self, prices: Prices, *counts: Array) -> Floats:
        """Compute the total cost. A cluster or crossed value that benchmarks share is paid for once.

        If only some benchmarks have clusters, the others' prompts are not paid for as clusters.
        """
        own, shared = self._by_benchmark(*counts), self.pilot.shared
        paid_for = own.clusters * (self._clustered == self.pilot.clustered)
        clusters = (np.max if "clusters" in shared else np.sum)(paid_for, axis=-1)
        crossed = (np.max if "crossed" in shared else np.sum)(own.crossed_values, axis=-1)
        results = (prices.prompt * own.prompts + prices.generation * own.cells * counts[2][..., None]).sum(-1)
        return np.asarray(
            prices.cluster * clusters + prices.crossed * crossed + results + prices.gold * counts[4]
        )

    def totals(self, design: Counts) -> tuple[int, int]:
        """Count a design's prompts and its cells, in the whole suite."""
        own = self._by_benchmark(*design.arrays())
        return round(own.prompts.sum()), round(own.cells.sum())

    def laid_out(self, design: Counts) -> tuple[Outcomes, tuple[int, ...]]:
        """Lay out a design's cells, as outcomes with no scores yet, and count each benchmark's labels."""
        own, pilot = self._by_benchmark(*design.arrays()), self.pilot
        clusters, prompts, crossed, labels = [], [], [], []
        for place, each in enumerate(pilot.benchmarks):
            total, values = max(round(own.prompts[place]), 2), round(own.crossed_values[place])
            sizes = np.ones(total, dtype=int)
            if each.clustered:
                relative = each.sizes if self.own_clusters else np.ones(design.clusters)
                sizes = np.maximum(np.rint(relative * total / relative.sum()), 1).astype(int)
            clusters.append(np.repeat(np.arange(len(sizes)), sizes * values))
            prompts.append(np.repeat(np.arange(sizes.sum()), values))
            crossed.append(np.tile(np.arange(values), sizes.sum()))
            labels.append(max(round(own.labels[place] / own.cells[place] * len(prompts[-1])), 2))
        more = {}
        if "crossed" in pilot.features:
            more["crossed"] = _joined(crossed, ["crossed" in pilot.shared] * len(crossed))
            more["prompts"] = _joined(prompts, [False] * len(prompts))
        if "benchmarks" in pilot.features:
            more["benchmarks"] = _joined([0 * each for each in prompts], [False] * len(prompts))
        layout = _joined(clusters, [each.shares_clusters for each in pilot.benchmarks])
        trials = np.array(design.generations)
        return Outcomes.trusted(np.zeros(len(layout.codes)), trials, layout, **more), tuple(labels)

    def _by_benchmark(self, *counts: Array) -> _ByBenchmark:
        """Work out each benchmark's counts from those of the design."""
        clusters, in_cluster, _, crossed_values, labels = (each[..., None] for each in counts)
        prompts = clusters * in_cluster * self._relative["prompts"]
        crossed_values = crossed_values * self._relative["crossed_values"]
        cells = prompts * crossed_values
        share = np.minimum(labels / cells.sum(axis=-1, keepdims=True), 1)
        clusters = np.where(self._clustered, clusters * self._relative["clusters"], prompts)
        return _ByBenchmark(clusters, prompts, crossed_values, cells, share * cells)

    def _terms(self, *counts: Array) -> dict[str, tuple[Floats, Floats]]:
        """Return each benchmark's terms of the estimate's variance, each with its degrees of freedom."""
        own, of, (between, within) = self._by_benchmark(*counts), self._variances, self._unevenness
        clusters = self._in_suite("clusters", of["clusters"] * between / own.clusters)
        clusters += of["interaction"] * between / (own.clusters * own.crossed_values)
        cell = of["prompts_by_crossed"] + of["generations"] / counts[2][..., None]
        rest = within * (of["prompts"] / own.prompts + cell / own.cells)
        # For new clusters, all that varies within them is estimated from the clusters' scores too.
        in_clusters = self._clustered & (self.target == "new_clusters")
        terms = {
            "clusters": (clusters + rest * in_clusters, own.clusters - 1),
            "crossed": (
                self._in_suite("crossed", of["crossed"] / own.crossed_values),
                own.crossed_values - 1,
            ),
            "prompts": (rest * ~in_clusters, own.prompts - 1),
        }
        if "gold" in self.pilot.features:
            unlabelled = np.maximum(1 / own.labels - 1 / own.cells, 0)
            terms["labels"] = within * self._unexplained * unlabelled, own.labels - 1
        return {name: (part / len(self._clustered) ** 2, df) for name, (part, df) in terms.items()}

    def _in_suite(self, source: Source, variances: Floats) -> Floats:
        """Add to each benchmark's variance its covariances with the others, if they share this source.

        A shared draw is taken to move all benchmarks together, which gives the largest variance.
        """
        if source not in self.pilot.shared:
            return variances
        return np.asarray(np.sqrt(variances) * np.sqrt(variances).sum(axis=-1, keepdims=True))

    @cached_property
    def _clustered(self) -> Array:
        """For each benchmark, whether it has clusters of several prompts."""
        return np.array([each.clustered for each in self.pilot.benchmarks])

    @cached_property
    def _variances(self) -> dict[Source, Floats]:
        """Each benchmark's components, with 0 for those that the target holds fixed."""
        return {
            source: np.array([each.variances[source] for each in self.pilot.benchmarks])
            * (source in REDRAWN[self.target])
            for source in SOURCES
        }

    @cached_property
    def _unexplained(self) -> Floats:
        """Each benchmark's variance of the gold value that the judge leaves, or all of it without one."""
        if self.uses_judge:
            return np.array([each.unexplained for each in self.pilot.benchmarks])
        return np.array([values_of(each.scores).var(ddof=1) for each in self.pilot.benchmarks])

    @cached_property
    def _relative(self) -> dict[str, Floats]:
        """Each benchmark's clusters, prompts and crossed values, as multiples of the design's."""
        usual, benchmarks = pilot_counts(self.pilot), self.pilot.benchmarks
        relative = dict.fromkeys(["clusters", "prompts", "crossed_values"], np.ones(len(benchmarks)))
        if self.own_clusters:
            relative["clusters"] = np.array([len(each.sizes) for each in benchmarks]) / usual.clusters
            prompts = np.array([each.sizes.sum() for each in benchmarks])
            relative["prompts"] = prompts / (usual.clusters * usual.prompts)
        if self.own_crossed:
            values = np.array([each.crossed_values for each in benchmarks])
            relative["crossed_values"] = values / usual.crossed_values
        return relative

    @cached_property
    def _unevenness(self) -> Floats:
        """Each benchmark's factors on the variance between and within clusters, for their unequal sizes."""
        factors = np.ones((2, len(self._clustered)))
        for place, each in enumerate(self.pilot.benchmarks if self.own_clusters else ()):
            sizes = each.sizes
            shares = sizes / sizes.sum() if self.average == "micro" else np.full(len(sizes), 1 / len(sizes))
            factors[:, place] = len(sizes) * np.sum(shares**2), sizes.sum() * np.sum(shares**2 / sizes)
        return factors


def _joined(codes: Sequence[Array], shared: Sequence[bool]) -> Layout:
    """Join the benchmarks' labels. The `shared` ones keep their numbers, and the others get new ones."""
    start = max((own.max() + 1 for own, common in zip(codes, shared, strict=True) if common), default=0)
    parts = []
    for own, common in zip(codes, shared, strict=True):
        parts.append(own if common else own + start)
        start += 0 if common else own.max() + 1
    return Layout(np.concatenate(parts), int(start))
