"""Audit one model: fit simulators, measure each method on them, check the fit, and judge the methods."""

import dataclasses
import shlex
from collections.abc import Collection, Sequence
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
from simkit.analyses.audit.simulation import ScoreAudit, ShapeResults, measure_shape
from simkit.analyses.audit.verdicts import MethodsOnTrial, Populations, least_coverage
from simkit.core.arrays import Floats, generator
from simkit.core.errors import listed
from simkit.core.outcomes import Outcomes
from simkit.core.progress import Progress
from simkit.core.targets import Target, check_question
from simkit.core.units import UNIT_BOUNDS, Bounds
from simkit.engine.keys import plain
from simkit.estimators.base import BuiltIn
from simkit.estimators.usable import StandardScale
from simkit.simulators.base import MOST_PROMPTS, Simulator
from simkit.simulators.fitting import FittedSimulators, fit
from simkit.simulators.resample import OwnPrompts

_MISFIT_P_VALUE = 0.002
"""The two-sided p-value at which one statistic rules out a shape. It is a judgement, set low since there are
seven statistics, and a shape that is wrongly dropped makes the worst case too hopeful."""
_DRAWS_TO_RULE_OUT = round(2 / _MISFIT_P_VALUE)  # with fewer simulated benchmarks, no p-value is that low
_GROWTH_FACTORS = (2, 4, 8)  # the multiples of the data that are tried if none is recommended; a judgement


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
    """The settings of an audit of scores."""

    trial: MethodsOnTrial
    progress: Progress
    fit_shapes: bool
    """Whether the fitted simulators serve, as `can_be_fitted` says."""

    def tables(self, data: Outcomes) -> dict[str, pd.DataFrame]:
        """Audit one model's results, and return its rows of each table that an `Audit` has for scores."""
        trial, rng, fitted, bounds = self.trial, generator(self.trial.seed), None, None
        shapes: Populations
        if self.fit_shapes:
            bounds = None if data.bounds == UNIT_BOUNDS else data.bounds
            standard = StandardScale.of([data]).standardised(data) if bounds else data
            fitted = fit(standard, trial.target, trial.blended, rng)
            shapes = {"best_fit": [fitted.best], **fitted.draws}
        else:
            shapes = design_populations(data, trial.target, trial.blended, rng)
        first, measured = next(iter(shapes)), trial.measure(shapes, self.progress, bounds)
        real = benchmark_statistics(data)
        checks = pd.concat(
            [self._checks(shape, shapes[shape], each, real, bounds) for shape, each in measured.items()]
        )
        checks = checks[checks["statistic"].isin(statistic_names(data.bounds))]
        unlike = checks[checks["p_value"] <= _MISFIT_P_VALUE]
        misfits = unlike["statistic"][unlike["scenario"] == first]
        if fitted:  # A fault that the best fit shares is no reason to set another shape aside.
            unlike = unlike[~unlike["statistic"].isin(misfits)]
        ruled_out = set(unlike["scenario"]) - {first}
        scenarios = pd.DataFrame(
            {"scenario": shape, "plausible": shape not in ruled_out, "method": label, **values}
            for shape, each in measured.items()
            for label, values in each.by_method.items()
        )
        verdicts = trial.verdicts([data], scenarios[scenarios["plausible"]], shapes, bounds)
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

    def _checks(
        self,
        shape: str,
        members: Sequence[Simulator],
        found: ShapeResults,
        real: Floats,
        bounds: Bounds | None,
    ) -> pd.DataFrame:
        """Check one scenario against the real benchmark.

        If a real statistic is beyond all the simulated ones, and those are too few to rule the scenario out,
        enough are drawn. Otherwise a short audit would keep a scenario however badly it fits.
        """
        checks, drawn = checks_table(shape, found.statistics, real), len(found.statistics)
        if drawn >= _DRAWS_TO_RULE_OUT or checks["p_value"].min() > 2 / (drawn + 1):
            return checks
        more = measure_shape(ScoreAudit(), members, [], _DRAWS_TO_RULE_OUT, self.trial.seed, bounds=bounds)
        return checks_table(shape, more.statistics, real)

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
        trial = self.trial
        names = [
            each.name for each in trial.methods.values() if isinstance(each, BuiltIn) and each == type(each)()
        ]
        settings = {
            "simulator": best.name,
            **{f"simulator.{key}": value for key, value in plain(best.identity()).items()},
            "methods": list(dict.fromkeys(names)) or ["robust"],
            **check_question(trial.target, trial.average, trial.level),
            "replications": trial.replications,
            "seed": trial.seed,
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
        """If no method is recommended, name the nearest, and the multiple of the data at which it qualifies.

        The nearest is the default if that was audited, and else the best of those whose real interval has no
        fault. The growth is NaN if no multiple will do, or if there are no `shapes` to enlarge.
        """
        if verdicts["recommended"].any():
            return {"nearest": None, "growth": np.nan}
        usable = verdicts["reason"].isna() & verdicts["warning"].isna()
        if "ignores" in verdicts:
            usable &= verdicts["ignores"].isna()
        position = int((verdicts["worst_coverage"] + usable + 3 * verdicts["is_default"]).argmax())
        trial, label, growth = self.trial, verdicts["method"][position], np.nan
        falls_short = usable[position] and not verdicts["qualifies"][position]
        for factor in _GROWTH_FACTORS if falls_short and shapes else ():
            if factor * shapes[0][0].most_cells(1e-6) > MOST_PROMPTS:
                break
            grown = ([_enlarge(member, factor, trial.target) for member in members] for members in shapes)
            found = (trial.run(each, [trial.tasks[label]], bounds) for each in grown)
            if all(each.by_method[label]["coverage"] >= least_coverage(trial.level) for each in found):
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
