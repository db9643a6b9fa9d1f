"""Replications kept as the statistics that `robust` needs, so that trying a candidate simulates nothing."""

import os
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

import numpy as np
from joblib import Memory

import simkit
from experiments.tuning.scenarios import Case
from simkit.core.arrays import Array, Floats
from simkit.estimators import limits
from simkit.estimators.classical.clustered import effective_n
from simkit.estimators.evidence import Evidence
from simkit.estimators.limits import Limits
from simkit.estimators.outer_limits import ScoreStatistics, envelope, unsampled_share_bounds

# Judgements. A scenario gets more blocks only if the first two show that its coverage is near a bar.
BLOCK, FEWEST_BLOCKS, NEAR_THE_BAR = 1000, 2, 0.96
MOST_BLOCKS = {"grid": 16, "box": 8, "found": 24, "LiveBench": 6}
OTHER_BLOCKS = 3

cached = Memory(os.environ.get("SIMKIT_TUNING_CACHE"), verbose=0).cache

Rule = Callable[[ScoreStatistics, float], Limits]
"""Gives the limits at a level."""


def all_wilson(s: ScoreStatistics, level: float) -> Limits:
    """Return the limits of a simpler form of `robust`, whose coverage a candidate must not fall far below.

    Its three intervals are all Wilson's, with cr2's variance, a continuity correction and a fixed unseen icc
    of 0.15. It is what `robust` gives up to its version 4.
    """
    n, z = effective_n(s.mean, s.variance, s.independent), limits.z_quantile(level)
    low, high = limits.wilson(s.mean, n, limits.t_quantile(level, s.clusters - 1))
    step = (1 / n - 1 / s.independent) / 2
    fitted = limits.wilson(s.centre, 1 / (1 / s.centre_independent + s.icc / s.clusters), z)
    unseen = limits.wilson(s.centre, 1 / (0.85 / s.unseen_independent + 0.15 / s.clusters), z)
    cap = unsampled_share_bounds(s.centre, s.clusters, level)
    return envelope(
        (low - step * s.mean, high + step * (1 - s.mean)),
        fitted,
        (np.maximum(unseen[0], cap[0]), np.minimum(unseen[1], cap[1])),
        unsampled_share_bounds(s.mean, np.where(s.dispersion < 1, s.observations, np.inf), level),
    )


@cached
def simulated(case: Case, seed: int) -> dict[str, Array]:
    """Draw a scenario's replications. Return their statistics, their truth and korn_graubard's results."""
    name = repr({key: value for key, value in case.settings.items() if not key.endswith("file")})
    rng, blocks, hits = np.random.default_rng([seed, zlib.crc32(f"{case.simulator}{name}".encode())]), [], []
    while len(blocks) < MOST_BLOCKS.get(case.group, OTHER_BLOCKS):
        draw = simkit.simulate(case.simulator, replications=BLOCK, rng=rng, **case.settings)
        statistics = ScoreStatistics.of(Evidence((draw.outcomes,), "new_clusters", case.average))
        truth = draw.truth.value("new_clusters", case.average)
        peer = simkit.interval(draw.outcomes, "korn_graubard", average=case.average)
        values = vars(statistics) | {"truth": truth, "peer_width": peer.width}
        values["peer_hit"] = (peer.low <= truth) & (truth <= peer.high)
        blocks.append(
            {key: np.broadcast_to(value, BLOCK).astype(np.float32) for key, value in values.items()}
        )
        low, high = all_wilson(statistics, 0.95)
        hits.append(np.mean((low <= truth) & (truth <= high)))
        if len(blocks) == FEWEST_BLOCKS and np.mean(hits) > NEAR_THE_BAR:
            break
    return {key: np.concatenate([block[key] for block in blocks]) for key in blocks[0]}


@dataclass(frozen=True)
class Sample:
    """The replications of many scenarios, end to end."""

    cases: Sequence[Case]
    columns: dict[str, Array]
    """What `simulated` returns, and for each replication its `case` and its `number` within that."""
    counts: Array
    """How many replications each scenario had, before any were left out."""

    @classmethod
    def of(cls, cases: Sequence[Case], seed: int) -> "Sample":
        """Simulate the scenarios."""
        drawn = [simulated(case, seed) for case in cases]
        counts = np.array([len(each["truth"]) for each in drawn])
        columns = {key: np.concatenate([each[key] for each in drawn]) for key in drawn[0]}
        columns["case"] = np.repeat(np.arange(len(cases)), counts)
        columns["number"] = np.concatenate([np.arange(count) for count in counts])
        return cls(cases, columns, counts)

    def joined(self, other: "Sample") -> "Sample":
        """Append another sample's scenarios."""
        theirs = other.columns | {"case": other.columns["case"] + len(self.cases)}
        columns = {key: np.concatenate([values, theirs[key]]) for key, values in self.columns.items()}
        return Sample([*self.cases, *other.cases], columns, np.r_[self.counts, other.counts])

    def only(self, kept: Array) -> "Sample":
        """Keep these replications. The rest then count as hits."""
        return Sample(self.cases, {key: values[kept] for key, values in self.columns.items()}, self.counts)

    def in_groups(self, *groups: str) -> Array:
        """Mask the scenarios of these groups."""
        return np.array([case.group in groups for case in self.cases])

    @property
    def is_the_288(self) -> Array:
        """Mask the stress grid's scenarios under the micro average, on which width is judged."""
        return np.array([case.group == "grid" and case.average == "micro" for case in self.cases])

    def limits(self, rule: Rule, level: float = 0.95) -> Limits:
        """Compute every replication's limits."""
        return rule(ScoreStatistics(*(self.columns[each.name] for each in fields(ScoreStatistics))), level)

    def excess(self, rule: Rule, level: float = 0.95) -> Floats:
        """Measure how far the truth lies outside each interval. It is negative inside."""
        low, high = self.limits(rule, level)
        return np.maximum(low - self.columns["truth"], self.columns["truth"] - high)

    def total(self, values: Array) -> Floats:
        """Sum a value of the replications within each scenario."""
        return np.bincount(self.columns["case"], values, len(self.cases))

    def coverage(self, rule: Rule, level: float = 0.95) -> Floats:
        """Measure each scenario's coverage."""
        return 1 - self.total(self.excess(rule, level) > 0) / self.counts

    def mcse(self, coverage: Floats) -> Floats:
        """Give the Monte Carlo SE of each scenario's coverage."""
        return np.sqrt(coverage * (1 - coverage) / self.counts)

    def side_coverage(self, rule: Rule, level: float) -> tuple[Floats, Floats]:
        """Measure how often the lower limit holds in each scenario, and how often the upper."""
        (low, high), truth = self.limits(rule, level), self.columns["truth"]
        return 1 - self.total(truth < low) / self.counts, 1 - self.total(truth > high) / self.counts

    def relative_widths(self, rule: Rule) -> Floats:
        """Divide the mean width by korn_graubard's, in each of the 288 scenarios."""
        low, high = self.limits(rule)
        return (
            self.total(high - low)[self.is_the_288] / self.total(self.columns["peer_width"])[self.is_the_288]
        )
