"""The tables of `compare`: a test of each pair of models, overall, in each benchmark, and in pass@k."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from simkit.analyses.designs import WOULD_POOL, each_benchmark, ignores_column
from simkit.analyses.pass_k import too_few_generations
from simkit.analyses.phrases import lacking_benchmarks
from simkit.analyses.result import stacked
from simkit.core.arrays import Array, Floats, Seed, generator
from simkit.core.interval import Interval
from simkit.core.layout import Layout
from simkit.core.numbering import prompt_numbers
from simkit.core.outcomes import Outcomes
from simkit.core.paired import Paired
from simkit.core.settings import build
from simkit.core.targets import significance
from simkit.core.user_functions import name_of
from simkit.estimators.base import Capabilities, capabilities
from simkit.estimators.differences import DIFFERENCES
from simkit.estimators.passes import PASSES, pass_scores
from simkit.estimators.registry import difference
from simkit.estimators.user_methods import run_estimator
from simkit.ranking.families import Adjustment, PairFamily
from simkit.ranking.pairs import all_pairs, holm

_EXACT_IN_FLOAT32 = 2**24  # counts below this are exact in the quicker type
_TEST_COLUMNS = ("low", "high", "p_value", "se", "df")

PairTest = Callable[[Outcomes, Outcomes], Interval]


@dataclass(frozen=True)
class PairTests:
    """A method and a question, to be put to every pair of these models, or to each against a baseline.

    The tables have a column `warning`, which `compare` turns into notes.
    """

    models: Array
    """The names, best first."""
    sign: int
    """1 if the higher score is the better, and -1 if the lower is."""
    method: str | Callable[..., Interval]
    settings: dict[str, Any]
    asked: dict[str, Any]
    """The target, average, confidence_level and alternative."""
    rng: Seed
    adjustment: Adjustment
    """That of the table differences. Each other table has Holm's, over all its rows."""
    baseline: int | None = None
    """The position of the model that is `b` in every pair, if there is one."""
    benchmarks: Sequence[str] | None = None
    """The names of a suite's."""
    ks: Sequence[int] = ()
    """Those of pass@k and pass^k."""

    @cached_property
    def declared(self) -> Capabilities:
        """What the method can use."""
        if callable(self.method):
            return capabilities(self.method, models=2)
        return capabilities(build("method", DIFFERENCES, self.method, self.settings))

    @cached_property
    def _pairs(self) -> tuple[Array, Array]:
        """The positions of each pair's first model, and of its second."""
        if self.baseline is None:
            first, second = np.triu_indices(len(self.models), 1)
            return first, second
        candidates = np.delete(np.arange(len(self.models)), self.baseline)
        return candidates, np.full_like(candidates, self.baseline)

    def tables(self, outcomes: Outcomes) -> dict[str, pd.DataFrame]:
        """Make the table differences, and if there is a suite or a k, the tables benchmarks and passes."""
        table, by_benchmark = self._overall_and_by_benchmark(outcomes)
        tables = {"differences": self._with_verdicts(table, self._adjusted(outcomes, table), self.adjustment)}
        for name, rows in ("benchmarks", by_benchmark), ("passes", self._passes(outcomes)):
            if rows is not None:
                tables[name] = self._with_verdicts(rows, holm(rows["p_value"].to_numpy()), "holm")
        return tables

    def at_level(self, confidence_level: float, alternative: str) -> "PairTests":
        """Ask for other limits of the same pairs, without the cost of a step-down."""
        asked = self.asked | {"confidence_level": confidence_level, "alternative": alternative}
        return replace(self, asked=asked, adjustment="holm")

    def _overall_and_by_benchmark(self, outcomes: Outcomes) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        """Make the rows of one benchmark; or those of a suite's average, and those of each benchmark."""
        if (names := self.benchmarks) is None:
            return self._rows(outcomes), None
        parts = dict(each_benchmark(outcomes, names))
        by_benchmark = stacked({name: self._rows(part) for name, part in parts.items()}, "benchmark")
        if "benchmarks" in self.declared.uses or len(names) == 1:
            table = self._rows(outcomes)
        else:
            table = self._rows(outcomes, _no_test)
            table["difference"] = by_benchmark["difference"].to_numpy().reshape(len(parts), -1).mean(axis=0)
        counts = {name: part.result_counts(axis=1) for name, part in parts.items()}
        for place, model in enumerate(self.models):
            if lacking := [name for name in names if name not in counts or not counts[name][place]]:
                _withhold(table, model, lacking_benchmarks(lacking))
        return table, by_benchmark

    def _passes(self, outcomes: Outcomes) -> pd.DataFrame | None:
        """Make the rows of pass@k and pass^k. A model needs k generations of each of its prompts."""
        if not self.ks:
            return None
        trials, tables = outcomes.trials, []
        fewest = trials.min(axis=1, where=trials > 0, initial=max(self.ks))
        for k in self.ks:
            for measure in PASSES:
                table, _ = self._overall_and_by_benchmark(pass_scores(outcomes, measure, k))
                for model, generations in zip(self.models[fewest < k], fewest[fewest < k], strict=True):
                    _withhold(table, model, too_few_generations(generations))
                table.insert(0, "k", k)
                table.insert(0, "measure", measure)
                tables.append(table)
        return pd.concat(tables, ignore_index=True)

    def _adjusted(self, outcomes: Outcomes, table: pd.DataFrame) -> Floats:
        """Adjust the p-values of the overall differences for all the pairs."""
        fields: dict[str, Any] = {name: table[name].to_numpy() for name in _TEST_COLUMNS}
        tests = Interval(table["difference"].to_numpy(), **fields)
        chosen = None if self.baseline is None else self._pairs
        target, average = self.asked["target"], self.asked["average"]
        return PairFamily(outcomes, tests, target, average, self.adjustment, chosen).adjusted

    def _each_pair(self, outcomes: Outcomes, test: PairTest) -> Interval:
        """Put a test to the pairs, in their order."""
        if self.baseline is None:
            return all_pairs(outcomes, test)
        return test(*(outcomes[positions] for positions in self._pairs))

    def _test(self, a: Outcomes, b: Outcomes) -> Interval:
        """Run the method. As in a study, an error in a user's function becomes the reason for no test."""
        if a.benchmark_layout is not None and a.benchmark_layout.count == 1:
            a, b = Paired(a, b).by_benchmark[0].models
        question = dict(self.asked)
        if callable(self.method) and question.pop("alternative") == "two-sided":
            return run_estimator(self.method, [a, b], rng=generator(self.rng), **question)
        return difference(a, b, self.method, rng=self.rng, **self.asked, **self.settings)

    def _rows(self, outcomes: Outcomes, test: PairTest | None = None) -> pd.DataFrame:
        """Make a row for each pair, which lacks only the adjusted p-value and the verdict."""
        pairs, (first, second) = self._each_pair(outcomes, test or self._test), self._pairs
        numbers = {name: getattr(pairs, name) for name in _TEST_COLUMNS}
        columns = {
            "a": self.models[first],
            "b": self.models[second],
            "difference": pairs.estimate,
            **{name: np.nan if values is None else values for name, values in numbers.items()},
            **_shared_counts(outcomes, first, second),
            "method": name_of(self.method) if callable(self.method) else self.method,
            **self.asked,
            "built_for": self.declared.target_for(self.asked["target"]),
            "reason": pairs.reason,
            "warning": pairs.warning,
        }
        columns |= ignores_column(outcomes, self.declared.uses)
        if "gold" in outcomes.features:
            judged = self._each_pair(outcomes.replace_trusted(gold=None), partial(difference, **self.asked))
            columns |= {
                "judge_difference": judged.estimate,
                "judge_low": judged.low,
                "judge_high": judged.high,
            }
        return pd.DataFrame(columns)

    def _with_verdicts(self, table: pd.DataFrame, adjusted: Floats, adjustment: Adjustment) -> pd.DataFrame:
        """Add the adjusted p-values to a table, with the verdicts that follow and the adjustment's name."""
        place = list(table).index("se")
        differs = adjusted <= significance(self.asked["confidence_level"])
        verdicts = np.select(
            [differs & (self.sign * table["difference"] > 0), differs, np.isnan(adjusted)],
            ["a better", "b better", "no test"],
            "unclear",
        )
        table.insert(place, "verdict", verdicts)
        table.insert(place, "p_adjusted", adjusted)
        table["reason"] = [
            why or ("the method gives no p_value" if untested else None)
            for why, untested in zip(table["reason"].tolist(), np.isnan(adjusted).tolist(), strict=True)
        ]
        return table.assign(adjustment=adjustment)


def part_names(table: pd.DataFrame) -> "pd.Series[str] | None":
    """Name what each row of the table benchmarks or passes is of, such as "law" or "pass@5"."""
    if "measure" in table:
        return table["measure"].str.removesuffix("k") + table["k"].map(str)
    return table.get("benchmark")


def _withhold(table: pd.DataFrame, model: str, reason: str) -> None:
    """Remove the difference and the test from each pair that a model is in, and record why."""
    own = (table["a"] == model) | (table["b"] == model)
    table.loc[own, ["difference", *_TEST_COLUMNS]] = np.nan
    table.loc[own, ["reason", "warning"]] = [f"for {model} {reason}", ""]


def _shared_counts(outcomes: Outcomes, first: Array, second: Array) -> dict[str, Array]:
    """Count the prompts that each pair shares, and with a crossed factor the cells, as `estimate` does."""
    present, prompts = outcomes.trials > 0, outcomes.prompt_layout
    ones = present.astype(np.float32 if outcomes.shape[-1] < _EXACT_IN_FLOAT32 else float)
    cells = (ones @ ones.T)[first, second].astype(int)
    if prompts is None:
        return {"prompts": cells}
    prompts = Layout(prompt_numbers(outcomes), prompts.count)
    by_first_model = (prompts.total(present[row] & present[second[first == row]]) for row in np.unique(first))
    counts = [np.count_nonzero(each, axis=-1) for each in by_first_model]
    return {"prompts": np.concatenate(counts), "cells": cells}


def _no_test(a: Outcomes, b: Outcomes) -> Interval:
    """Stand in for a method that cannot test a suite's average."""
    return Interval(np.full(b.shape[:-1], np.nan), np.nan, np.nan, reason=WOULD_POOL)
