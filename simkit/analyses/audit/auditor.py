"""Audit one model: fit simulators, measure each method on them, check the fit, and judge the methods."""

import dataclasses
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from simkit.analyses.audit.fit_checks import (
    benchmark_statistics,
    checks_table,
    profile_table,
    statistic_names,
)
from simkit.analyses.audit.populations import FITTED_EFFECTS, design_populations
from simkit.analyses.audit.simulation import measure_shape
from simkit.core.arrays import generator
from simkit.core.errors import listed
from simkit.core.outcomes import Outcomes
from simkit.core.progress import Progress, part_of
from simkit.core.targets import Target, check_question
from simkit.core.units import UNIT_BOUNDS, Bounds
from simkit.engine.keys import plain
from simkit.engine.tasks import Task
from simkit.estimators.base import BuiltIn, Method, capabilities, served
from simkit.estimators.registry import interval
from simkit.estimators.robust import Robust
from simkit.estimators.usable import StandardScale
from simkit.simulators.base import MOST_PROMPTS, Simulator
from simkit.simulators.fitting import FittedSimulators, fit
from simkit.simulators.resample import OwnPrompts

_MAX_MISS_RATIO = 1.4
"""A method qualifies if it misses at most this many times as often as its level allows. That makes 93% the
bar for a 95% interval, and is a judgement. reports/audits measures how the recommendations then hold."""
_MISFIT_P_VALUE = 0.002
"""The two-sided p-value at which one statistic rules out a shape. It is a judgement, set low since there are
seven statistics, and a shape that is wrongly dropped makes the worst case too hopeful."""
_MAX_POSTERIOR_DRAWS, _MIN_REPLICATIONS_PER_DRAW = 40, 25  # for each shape; both are judgements
_GROWTH_FACTORS = (2, 4, 8)  # the multiples of the data that are tried if no method qualifies; a judgement


def least_coverage(level: float) -> float:
    """Return the lowest coverage at which a method of this confidence level qualifies."""
    return max(1 - _MAX_MISS_RATIO * (1 - level), 0)


def can_be_fitted(data: Outcomes, target: Target) -> bool:
    """Say whether the fitted simulators can describe these results, once any finite range is rescaled.

    They do not keep the variance between graded generations. For these_prompts the default rests on that, so
    they do not serve if most prompts of every model show it.
    """
    if data.features or target != "these_prompts" or data.variances is None:
        return not data.features
    shown = np.isfinite(data.variances) & (data.trials > 1)
    return bool((2 * shown.sum(axis=-1) <= (data.trials > 0).sum(axis=-1)).any())


def checked_scenario(scenarios: Collection[str]) -> str:
    """Name the scenario that a report sets beside the real benchmark: a fitted one, if there is any."""
    return next(name for name in ("best_fit", FITTED_EFFECTS, "resample") if name in scenarios)


@dataclass(frozen=True)
class Auditor:
    """The settings of an audit. `tasks` has one task for each of `methods`, all with the same question."""

    methods: Mapping[str, Method]
    tasks: Sequence[Task]
    replications: int
    seed: int
    progress: Progress
    fit_shapes: bool
    """Whether the fitted simulators serve, as `can_be_fitted` says."""

    def tables(self, data: Outcomes) -> dict[str, pd.DataFrame]:
        """Audit one model's results, and return its rows of each table of an `Audit`."""
        draws = min(_MAX_POSTERIOR_DRAWS, self.replications // _MIN_REPLICATIONS_PER_DRAW)
        target, rng, fitted, bounds = self.tasks[0].target, generator(self.seed), None, None
        shapes: Mapping[str, Sequence[Simulator]]
        if self.fit_shapes:
            bounds = None if data.bounds == UNIT_BOUNDS else data.bounds
            fitted = fit(StandardScale.of([data]).standardised(data) if bounds else data, target, draws, rng)
            shapes = {"best_fit": [fitted.best], **fitted.draws}
        else:
            shapes = design_populations(data, target, draws, rng)
        first, step, measured = next(iter(shapes)), part_of(self.progress, 1 / len(shapes)), {}
        for shape, members in shapes.items():  # the first is run in full, as its command would be
            bar = 0 if shape == first else least_coverage(self.tasks[0].level)
            measured[shape] = measure_shape(
                members, self.tasks, self.replications, self.seed, step, bar, bounds
            )
        real = benchmark_statistics(data)
        checks = pd.concat([checks_table(shape, each.statistics, real) for shape, each in measured.items()])
        checks = checks[checks["statistic"].isin(statistic_names(data.bounds))]
        unlike = checks[checks["p_value"] <= _MISFIT_P_VALUE]
        misfits = unlike["statistic"][unlike["scenario"] == first]
        # A fault that the first shape shares is no reason to set another aside.
        ruled_out = set(unlike["scenario"][~unlike["statistic"].isin(misfits)])
        scenarios = pd.DataFrame(
            {"scenario": shape, "plausible": shape not in ruled_out, "method": label, **values}
            for shape, each in measured.items()
            for label, values in each.by_method.items()
        )
        verdicts = self._judge_methods(data, scenarios)
        plausible = [members for shape, members in shapes.items() if shape not in ruled_out]
        row = _describe_design(data) | (self._describe_fit(fitted, data.bounds) if fitted else _no_fit(first))
        row |= {"unlike": listed(misfits) or None}
        row |= self._nearest_method(verdicts, plausible if fitted else [], bounds)
        return {
            "audit": verdicts,
            "fits": pd.DataFrame([row]),
            "scenarios": scenarios,
            "checks": checks,
            "profiles": profile_table(measured[checked_scenario(shapes)].statistics, real),
        }

    def _judge_methods(self, data: Outcomes, scenarios: pd.DataFrame) -> pd.DataFrame:
        """Tabulate each method's coverage and real interval, and recommend the narrowest that qualifies.

        Widths are those in simulation, since the narrowest real interval is the likeliest to be wrong.
        Without the fitted shapes, no scenario has the rare clusters or scores that the default allows for.
        A narrower method is then flattered, so it is recommended only if the default does not qualify.
        """
        task, rows = self.tasks[0], []
        question = check_question(task.target, task.average, task.level)
        for label, shapes in scenarios[scenarios["plausible"]].groupby("method", sort=False):
            best_fit, worst = shapes.iloc[0], shapes.iloc[shapes["coverage"].argmin()]
            real = interval(data, self.methods[str(label)], rng=self.seed, **question)
            ignored = data.features - capabilities(self.methods[str(label)]).uses - {"unbounded"}
            usable = np.isfinite(real.width) and not real.warning and not ignored
            rows.append(
                {
                    "method": label,
                    **best_fit[["coverage", "coverage_mcse"]],
                    "worst_coverage": worst["coverage"],
                    "worst_coverage_mcse": worst["coverage_mcse"],
                    "worst_scenario": worst["scenario"],
                    **best_fit[["width", "width_mcse", "replications", "failures"]],
                    "qualifies": bool(usable and worst["coverage"] >= least_coverage(task.level) - 1e-12),
                    **{name: float(getattr(real, name)) for name in ("estimate", "low", "high")},
                    "built_for": served(self.methods[str(label)], task.target),
                    "reason": real.reason or None,
                    "warning": real.warning or None,
                    **({"ignores": listed(sorted(ignored)) or None} if data.features else {}),
                }
            )
        table = pd.DataFrame(rows)
        candidates = table[table["qualifies"]]
        defaults = candidates.loc[[isinstance(self.methods[each], Robust) for each in candidates["method"]]]
        narrowest = (
            (candidates if self.fit_shapes or defaults.empty else defaults).nsmallest(1, "width").index
        )
        table.insert(list(table).index("qualifies"), "recommended", table.index.isin(narrowest))
        return table

    def _describe_fit(self, fitted: FittedSimulators, bounds: Bounds) -> dict[str, Any]:
        """Describe the simulator that fits the real benchmark best, with its mean in the scores' units."""
        best = fitted.best
        return {
            "simulator": best.name,
            "mean": bounds[0] + (bounds[1] - bounds[0]) * best.mean,
            "icc": best.icc,
            "icc_low": fitted.icc_limits[0],
            "icc_high": fitted.icc_limits[1],
            "prompt_icc": best.prompt_icc,
            "size_link": best.size_link,
            "command": self._repeat_command(best),
        }

    def _repeat_command(self, best: Simulator) -> str:
        """Write the `simkit run` command that repeats the coverage under the best fit.

        It leaves out methods with settings of their own and users' functions, which a command cannot name.
        """
        task = self.tasks[0]
        names = [
            each.name for each in self.methods.values() if isinstance(each, BuiltIn) and each == type(each)()
        ]
        settings = {
            "simulator": best.name,
            **{f"simulator.{key}": value for key, value in plain(best.identity()).items()},
            "methods": list(dict.fromkeys(names)) or ["robust"],
            **check_question(task.target, task.average, task.level),
            "replications": self.replications,
            "seed": self.seed,
        }
        words = (
            f"{key}=[{','.join(map(str, value))}]" if isinstance(value, list) else f"{key}={value}"
            for key, value in settings.items()
            if value is not None
        )
        return shlex.join(["simkit", "run", *words])

    def _nearest_method(
        self, verdicts: pd.DataFrame, shapes: list[Sequence[Simulator]], bounds: Bounds | None
    ) -> dict[str, Any]:
        """If no method qualifies, name the nearest, and the multiple of the data at which it would.

        A method whose real interval has no fault is preferred. The growth is NaN if no multiple will do,
        or if there are no `shapes` to enlarge.
        """
        if verdicts["recommended"].any():
            return {"nearest": None, "growth": np.nan}
        usable = verdicts["reason"].isna() & verdicts["warning"].isna()
        if "ignores" in verdicts:
            usable &= verdicts["ignores"].isna()
        position = int((verdicts["worst_coverage"] + usable).argmax())
        task, label, growth = self.tasks[position], verdicts["method"][position], np.nan
        for factor in _GROWTH_FACTORS if usable[position] and shapes else ():
            if factor * shapes[0][0].most_cells(1e-6) > MOST_PROMPTS:
                break
            grown = ([_enlarge(member, factor, task.target) for member in members] for members in shapes)
            found = (
                measure_shape(each, [task], self.replications, self.seed, bounds=bounds) for each in grown
            )
            if all(each.by_method[label]["coverage"] >= least_coverage(task.level) for each in found):
                growth = factor
                break
        return {"nearest": label, "growth": growth}


def _describe_design(data: Outcomes) -> dict[str, int]:
    """Count the real benchmark's clusters, prompts and generations, and whatever else its design has."""
    counts = {
        "clusters": int(data.summary.clusters),
        "total_prompts": data.shape[-1] if data.prompts is None else len(np.unique(data.prompts)),
        "fewest_generations": int(data.trials.min()),
        "most_generations": int(data.trials.max()),
    }
    for name, labels in {"crossed_values": data.crossed, "benchmarks": data.benchmarks}.items():
        if labels is not None:
            counts[name] = len(np.unique(labels))
    return counts if data.gold is None else counts | {"gold_labels": int(np.isfinite(data.gold).sum())}


def _no_fit(scenario: str) -> dict[str, Any]:
    """Fill the columns of the best fit, for an audit whose coverage comes from this scenario instead."""
    unknown = dict.fromkeys(["mean", "icc", "icc_low", "icc_high", "prompt_icc", "size_link"], np.nan)
    return {"simulator": scenario, **unknown, "command": None}


def _enlarge(simulator: Simulator, factor: int, target: Target) -> Simulator:
    """Multiply what the target draws afresh: the clusters, the prompts in each, or the generations."""
    if target == "new_clusters":
        return dataclasses.replace(simulator, clusters=factor * (simulator.clusters or 1))
    if target == "these_prompts":
        return dataclasses.replace(simulator, generations=factor * simulator.generations)
    if isinstance(simulator, OwnPrompts):
        return dataclasses.replace(simulator, times=factor)
    if simulator.sizes:
        return dataclasses.replace(simulator, sizes=tuple(factor * size for size in simulator.sizes))
    return dataclasses.replace(simulator, prompts=factor * (simulator.prompts or 1))
