"""Measure methods under one shape of population, which may blend many simulators drawn from a posterior."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from simkit.analyses.audit.fit_checks import benchmark_statistics
from simkit.core.arrays import Array, Floats
from simkit.core.outcomes import Outcomes
from simkit.core.progress import Progress, part_of
from simkit.core.targets import TARGETS, Average, Target
from simkit.core.truth import Draw, Truth
from simkit.core.units import Bounds
from simkit.engine.evaluate import evaluate
from simkit.engine.intervals import COVERAGE, WIDTH, interval_replications
from simkit.engine.jobs import Job
from simkit.engine.keys import stream
from simkit.engine.measures import Replications
from simkit.engine.methods import LabelledMethod
from simkit.engine.records import Record
from simkit.engine.scenario import Scenario
from simkit.engine.store import MemoryStore
from simkit.engine.study import Study
from simkit.engine.tasks import Block, Task
from simkit.estimators.base import BuiltIn
from simkit.simulators.base import Simulator
from simkit.studies.comparison import FALSE_POSITIVE_RATE, ComparisonStudy

# Judgements, which spread the cost of a call over several replications. Changing either moves the streams.
_REPLICATIONS_PER_TURN, _MAX_BLEND_BLOCK = 5, 500
_HOPELESS_SHORTFALL, _MIN_REPLICATIONS_TO_STOP = 0.15, 200
"""A method is run no further once it is this far below the bar after this many replications. That is over
4 Monte Carlo SEs at any coverage."""


@dataclass(frozen=True)
class Blend(Scenario):
    """Simulators that take turns to draw the benchmarks. A blend of one draws as that simulator does alone.

    A blend has the streams and the key of `simulator`, its first member, so it needs a store of its own.
    """

    members: tuple[Simulator, ...]
    replications: int
    bounds: Bounds | None = None
    """If given, the members draw scores from 0 to 1, which are stretched over this range."""

    @cached_property
    def description(self) -> dict[str, Any]:
        return {"name": self.simulator.name, "members": len(self.members)}

    @cached_property
    def block_size(self) -> int:
        usual = Scenario(self.simulator).block_size
        return usual if len(self.members) == 1 else min(2 * usual, _MAX_BLEND_BLOCK, self.replications)

    def drawn_by(self, index: int) -> Array:
        """Number the member that draws each replication of a block. If it is alone, number the draws."""
        places = index * self.block_size + np.arange(self.block_size)
        if len(self.members) == 1:
            return places
        return np.sort(places // _REPLICATIONS_PER_TURN % len(self.members))

    def block(self, seed: int, index: int) -> Draw:
        draw = super().block(seed, index) if len(self.members) == 1 else self._blended(seed, index)
        return draw if self.bounds is None else _stretched(draw, self.bounds)

    def _blended(self, seed: int, index: int) -> Draw:
        """Draw a block to which each member gives its share of the replications."""
        rng, counts = stream(seed, index, self.stream_key), np.bincount(self.drawn_by(index))
        draws = [member(int(n), rng) for member, n in zip(self.members, counts, strict=False) if n]

        def truth(target: Target, average: Average) -> Floats:
            each = [np.broadcast_to(d.truth.value(target, average), d.outcomes.shape[:-1]) for d in draws]
            return np.concatenate(each)

        outcomes = Outcomes.concat(draw.outcomes for draw in draws)
        return Draw(outcomes, Truth(*(partial(truth, target) for target in TARGETS)))


def _stretched(draw: Draw, bounds: Bounds) -> Draw:
    """Put a draw whose scores run from 0 to 1 into a finite range, with its truth."""
    data, low, span = draw.outcomes, bounds[0], bounds[1] - bounds[0]

    def truth(target: Target, average: Average) -> Floats:
        return low + span * draw.truth.value(target, average)

    outcomes = data.replace_trusted(
        successes=low * data.trials + span * data.successes,
        variances=None if data.variances is None else span**2 * data.variances,
        bounds=bounds,
    )
    return Draw(outcomes, Truth(*(partial(truth, target) for target in TARGETS)))


class FitStatistics(BuiltIn):
    """Stands for the task that describes each simulated benchmark, for the predictive checks."""

    name = "fit_statistics"
    built_for = None


_DESCRIBE = Task(LabelledMethod(FitStatistics.name, FitStatistics()), "new_clusters", "micro", 0.95)


class ScoreAudit(Study):
    """Each method's coverage and width, with one more task that yields the `benchmark_statistics`."""

    measures = (COVERAGE, WIDTH)

    def replicate(self, block: Block, task: Task) -> Replications:
        if isinstance(task.method.estimator, FitStatistics):
            return Replications({"statistics": benchmark_statistics(block.outcomes)[: block.count]})
        return interval_replications(block.intervals(task, block.outcomes), block.truth(task))


class DifferenceAudit(ComparisonStudy):
    """The comparison study, with only the measures that an audit reports."""

    measures = (COVERAGE, WIDTH, FALSE_POSITIVE_RATE)  # type: ignore[assignment]


@dataclass(frozen=True)
class ShapeResults:
    """What was measured under one shape of population."""

    by_method: dict[str, dict[str, float]]
    """The study's measures, each with its Monte Carlo SE, and the failures, which count as misses."""
    statistics: Floats
    """The `benchmark_statistics` of each simulated benchmark. It is empty for a difference."""


def measure_shape(
    study: ScoreAudit | DifferenceAudit,
    members: Sequence[Simulator],
    tasks: Sequence[Task],
    replications: int,
    seed: int,
    progress: Progress | None = None,
    bar: float = 0,
    bounds: Bounds | None = None,
) -> ShapeResults:
    """Evaluate the tasks on a blend of simulators, which should be in a random order.

    If there is a `bar`, coverage is looked at after each block, and a method far below it is run no further.
    `bounds` is as for `Blend`.
    """
    blend, store = Blend(members[0], tuple(members), replications, bounds), MemoryStore()
    size, hopeless = blend.block_size, bar - _HOPELESS_SHORTFALL
    first_look = size * math.ceil(_MIN_REPLICATIONS_TO_STOP / size) if hopeless >= 0 else replications
    describing = (_DESCRIBE,) if isinstance(study, ScoreAudit) else ()
    job = Job(study, seed, 0, blend, (*tasks, *describing), keep=True)
    records: dict[Task, Record] = {}
    for wanted in (*range(first_look, replications, size), replications):
        advance = part_of(progress, (wanted - job.replications) / replications)
        job = replace(job, replications=wanted)
        records |= evaluate([job], store, progress=advance)[0].records
        running = [t for t in tasks if records[t].total.estimates([COVERAGE])["coverage"][0] > hopeless]
        job = replace(job, tasks=(*running, *describing))
    drawn_by = np.concatenate([blend.drawn_by(index) for index in range(math.ceil(replications / size))])
    kept = {task: Replications.concat(list(store.replications(record))) for task, record in records.items()}
    by_method = {t.method.label: _summarise(study, records[t], kept[t], t.level, drawn_by) for t in tasks}
    return ShapeResults(by_method, kept[_DESCRIBE].values["statistics"] if describing else np.empty(0))


def _summarise(
    study: Study, record: Record, kept: Replications, level: float, drawn_by: Array
) -> dict[str, float]:
    """Report a method's measures, with Monte Carlo SEs that are clustered by the member that drew the data.

    The members are themselves drawn at random. A few can agree by chance, so an SE is never below that of
    independent replications.
    """
    row: dict[str, float] = {}
    for measure in study.measures:
        mean, _ = record.total.estimates([measure]).get(measure.name, (math.nan, math.nan))
        residuals = np.asarray(measure.numbers(kept, level), dtype=float) - mean
        known = np.flatnonzero(~np.isnan(residuals))
        spread = max(map(np.linalg.norm, (residuals[known], np.bincount(drawn_by[known], residuals[known]))))
        row |= {measure.name: mean, f"{measure.name}_mcse": spread / len(known) if len(known) else math.nan}
    return row | {"replications": record.total.replications, "failures": record.total.failures}
