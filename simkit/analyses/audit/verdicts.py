"""Judge the methods of an audit by their coverage, for one model's score or for one pair's difference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from simkit.analyses.audit.candidates import DEFAULT, FOR_REPEATED_LOOKS, Labelled, is_default
from simkit.analyses.audit.simulation import DifferenceAudit, ScoreAudit, ShapeResults, measure_shape
from simkit.core.errors import listed
from simkit.core.interval import Interval
from simkit.core.outcomes import Outcomes
from simkit.core.progress import Progress, part_of
from simkit.core.targets import Average, Target
from simkit.core.units import Bounds
from simkit.engine.intervals import ROUNDING
from simkit.engine.methods import LabelledMethod, method_config
from simkit.engine.tasks import Task
from simkit.estimators.base import capabilities, served
from simkit.estimators.differences import DIFFERENCES
from simkit.estimators.registry import METHODS, difference, interval
from simkit.estimators.robust import Robust
from simkit.simulators.base import Simulator

Populations = Mapping[str, Sequence[Simulator]]
"""The simulators that each scenario blends. The first scenario gives the column `coverage`."""

_MAX_MISS_RATIO = 1.4
"""A method qualifies if it misses at most this many times as often as its level allows. That makes 93% the
bar for a 95% interval, and is a judgement."""
_STRICTER_MISS_RATES = (0.4, 0.2, 0.1, 0.02)
"""Where the default falls short, it is tried with its miss rate multiplied by each of these. From 95% they
give the familiar levels 98%, 99%, 99.5% and 99.9%."""
_MOST_BLENDED, _FEWEST_REPLICATIONS_EACH = 40, 25  # of the simulators in one scenario; both are judgements
_LEAVES_OUT_THE_OBSERVED = "its interval leaves out the observed value"


def least_coverage(level: float) -> float:
    """Return the lowest coverage at which a method of this confidence level qualifies."""
    return max(1 - _MAX_MISS_RATIO * (1 - level), 0)


@dataclass(frozen=True)
class MethodsOnTrial:
    """The methods of an audit, with the question that they are asked and the settings of the simulations."""

    methods: Labelled
    models: int
    """1 for methods for a score, and 2 for methods for a difference."""
    target: Target
    average: Average
    level: float
    replications: int
    seed: int

    @cached_property
    def tasks(self) -> dict[str, Task]:
        """Each method's task for the engine, by its label."""
        known: Mapping[str, type[Any]] = METHODS if self.models == 1 else DIFFERENCES
        arguments = ("data",) if self.models == 1 else ("a", "b")
        entries = (
            LabelledMethod.from_config(label, method_config(each), known, arguments)
            for label, each in self.methods.items()
        )
        return {entry.label: Task(entry, self.target, self.average, self.level) for entry in entries}

    @property
    def blended(self) -> int:
        """The number of simulators that a scenario blends, if its population is uncertain."""
        return min(_MOST_BLENDED, self.replications // _FEWEST_REPLICATIONS_EACH)

    def measure(
        self, populations: Populations, progress: Progress, bounds: Bounds | None = None
    ) -> dict[str, ShapeResults]:
        """Run every method in each scenario. Only in the first is a hopeless one run to the end."""
        step, tasks = part_of(progress, 1 / len(populations)), list(self.tasks.values())
        return {
            name: self.run(members, tasks, bounds, step, least_coverage(self.level) if place else 0)
            for place, (name, members) in enumerate(populations.items())
        }

    def run(
        self,
        members: Sequence[Simulator],
        tasks: Sequence[Task],
        bounds: Bounds | None,
        progress: Progress | None = None,
        bar: float = 0,
    ) -> ShapeResults:
        """Run some tasks in one scenario, as `measure_shape` does."""
        study = ScoreAudit() if self.models == 1 else DifferenceAudit()
        return measure_shape(study, members, tasks, self.replications, self.seed, progress, bar, bounds)

    def verdicts(
        self,
        data: Sequence[Outcomes],
        scenarios: pd.DataFrame,
        populations: Populations,
        bounds: Bounds | None = None,
    ) -> pd.DataFrame:
        """Tabulate each method's coverage over these `scenarios`, its real interval, and whether it holds.

        `data` are the real results of the model, or of the two. The column `estimate` is the observed score
        or difference in every row, whatever centre a method has of its own.
        """
        observed = float(self._on_real(data, DEFAULT, self.level).estimate)
        by_method = {str(label): rows for label, rows in scenarios.groupby("method", sort=False)}
        table = pd.DataFrame(self._row(data, observed, label, rows) for label, rows in by_method.items())
        table.insert(
            list(table).index("qualifies"), "recommended", table.index.isin(self._recommended(table))
        )
        raised = ["raised_level", "raised_low", "raised_high"]
        table[raised] = np.nan
        for place in table.index[table["is_default"] & table["reason"].isna()]:
            rows = by_method[label := table["method"][place]]
            short = rows["scenario"][rows["coverage"] < least_coverage(self.level) - ROUNDING]
            if len(short) and (level := self._level_needed(label, [populations[n] for n in short], bounds)):
                real = self._on_real(data, DEFAULT, level)
                table.loc[place, raised] = [level, float(real.low), float(real.high)]
        return table

    def _on_real(self, data: Sequence[Outcomes], method: Any, level: float) -> Interval:
        """Run a method on the real results."""
        run: Any = interval if self.models == 1 else difference
        asked = {"target": self.target, "average": self.average, "confidence_level": level}
        result: Interval = run(*data, method, rng=self.seed, **asked)
        return result

    def _row(
        self, data: Sequence[Outcomes], observed: float, label: str, rows: pd.DataFrame
    ) -> dict[str, Any]:
        """Sum up one method, from its `rows` for each scenario and its interval on the real results."""
        method, bar, features = self.methods[label], least_coverage(self.level), data[0].features
        first, worst = rows.iloc[0], rows.iloc[rows["coverage"].argmin()]
        real, ignored = self._on_real(data, method, self.level), features - {"unbounded"}
        ignored -= capabilities(method, self.models).uses
        warning, slack = str(real.warning), ROUNDING * max(abs(observed), 1)
        if not warning and (real.low > observed + slack or real.high < observed - slack):
            warning = _LEAVES_OUT_THE_OBSERVED
        holds, false_positives = worst["coverage"] >= bar - ROUNDING, {}
        if self.models == 2:
            most = rows.iloc[rows["false_positive_rate"].fillna(-1).argmax()]
            false_positives = dict(most[["false_positive_rate", "false_positive_rate_mcse"]])
            holds &= not most["false_positive_rate"] > 1 - bar + ROUNDING
        return {
            "method": label,
            **first[["coverage", "coverage_mcse"]],
            "worst_coverage": worst["coverage"],
            "worst_coverage_mcse": worst["coverage_mcse"],
            "worst_scenario": worst["scenario"],
            **false_positives,
            **first[["width", "width_mcse", "replications", "failures"]],
            "qualifies": bool(holds and np.isfinite(real.width) and not warning and not ignored),
            "estimate": observed,
            "low": float(real.low),
            "high": float(real.high),
            "built_for": served(method, self.target),
            "reason": real.reason or None,
            "warning": warning or None,
            **({"ignores": listed(sorted(ignored)) or None} if features else {}),
            "is_default": is_default(method),
        }

    def _recommended(self, table: pd.DataFrame) -> list[int]:
        """Find the row to recommend: the default's if it qualifies, and never another's in its place.

        In reports/audits, neither of two rules for leaving the default is better on every real file. A user
        who left the default out gets the narrowest of the named methods that qualify, and a variant of the
        default before any other.
        """
        if table["is_default"].any():
            return list(table.index[table["is_default"] & table["qualifies"]][:1])
        names = [task.method.estimator.name for task in self.tasks.values()]
        eligible = table["qualifies"] & (np.array(names) != FOR_REPEATED_LOOKS)
        variants = eligible & np.array([isinstance(each, Robust) for each in self.methods.values()])
        return list(table[variants if variants.any() else eligible].nsmallest(1, "width").index)

    def _level_needed(
        self, label: str, populations: Sequence[Sequence[Simulator]], bounds: Bounds | None
    ) -> float | None:
        """Find the lowest raised level at which a method reaches the bar of the level that was asked for."""
        task, levels = self.tasks[label], [round(1 - k * (1 - self.level), 12) for k in _STRICTER_MISS_RATES]
        tasks = [replace(task, method=replace(task.method, label=str(each)), level=each) for each in levels]
        found, bar = (
            [self.run(each, tasks, bounds).by_method for each in populations],
            least_coverage(self.level),
        )
        return next((level for level in levels if all(f[str(level)]["coverage"] >= bar for f in found)), None)
