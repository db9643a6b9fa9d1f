"""The tables of `compare`: a test of every pair of models, overall and in each benchmark of a suite."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from simkit.analyses.designs import WOULD_POOL, each_benchmark, ignores_column
from simkit.analyses.phrases import lacking_benchmarks
from simkit.analyses.result import stacked
from simkit.core.arrays import Array, Seed, generator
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
from simkit.estimators.registry import difference
from simkit.estimators.user_methods import run_estimator
from simkit.ranking.pairs import all_pairs, holm

_EXACT_IN_FLOAT32 = 2**24  # counts below this are exact in the quicker type


@dataclass(frozen=True)
class PairTests:
    """A method and a question, to be put to every pair of these models.

    The tables have a column `warning`, which `compare` turns into notes.
    """

    models: Array
    """The names, best first."""
    sign: int
    """1 if the higher score is the better, and -1 if the lower is."""
    method: str | Callable[..., Interval]
    settings: dict[str, Any]
    asked: dict[str, Any]
    rng: Seed

    @cached_property
    def declared(self) -> Capabilities:
        """What the method can use."""
        if callable(self.method):
            return capabilities(self.method, models=2)
        return capabilities(build("method", DIFFERENCES, self.method, self.settings))

    def overall(self, outcomes: Outcomes) -> pd.DataFrame:
        """Tabulate the pairs of one benchmark."""
        return self._with_verdicts(self._rows(outcomes))

    def of_suite(self, outcomes: Outcomes, names: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Tabulate the pairs' differences in the suite's average, and those in each benchmark.

        Holm's adjustment is over all the rows of each table.
        """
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
                own = (table["a"] == model) | (table["b"] == model)
                table.loc[own, ["difference", "low", "high", "p_value", "se", "df"]] = np.nan
                table.loc[own, ["reason", "warning"]] = [f"for {model} {lacking_benchmarks(lacking)}", ""]
        return self._with_verdicts(table), self._with_verdicts(by_benchmark)

    def _test(self, a: Outcomes, b: Outcomes) -> Interval:
        """Run the method. As in a study, an error in a user's function becomes the reason for no test."""
        if a.benchmark_layout is not None and a.benchmark_layout.count == 1:
            a, b = Paired(a, b).by_benchmark[0].models
        if callable(self.method):
            return run_estimator(self.method, [a, b], rng=generator(self.rng), **self.asked)
        return difference(a, b, self.method, rng=self.rng, **self.asked, **self.settings)

    def _rows(
        self, outcomes: Outcomes, test: Callable[[Outcomes, Outcomes], Interval] | None = None
    ) -> pd.DataFrame:
        """Make a row for each pair, which lacks only the adjusted p-value and the verdict."""
        pairs, (first, second) = all_pairs(outcomes, test or self._test), np.triu_indices(len(self.models), 1)
        columns = {
            "a": self.models[first],
            "b": self.models[second],
            "difference": pairs.estimate,
            **{name: getattr(pairs, name) for name in ("low", "high", "p_value", "se", "df")},
            **_shared_counts(outcomes),
            "method": name_of(self.method) if callable(self.method) else self.method,
            **self.asked,
            "built_for": self.declared.target_for(self.asked["target"]),
            "reason": pairs.reason,
            "warning": pairs.warning,
        }
        columns |= ignores_column(outcomes, self.declared.uses)
        if "gold" in outcomes.features:
            judged = all_pairs(outcomes.replace_trusted(gold=None), partial(difference, **self.asked))
            columns |= {
                "judge_difference": judged.estimate,
                "judge_low": judged.low,
                "judge_high": judged.high,
            }
        return pd.DataFrame(columns)

    def _with_verdicts(self, table: pd.DataFrame) -> pd.DataFrame:
        """Adjust the p-values over all of a table's rows, and add the verdicts that follow."""
        adjusted, place = holm(table["p_value"].to_numpy()), list(table).index("se")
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
        return table


def _shared_counts(outcomes: Outcomes) -> dict[str, Array]:
    """Count the prompts that each pair shares, and with a crossed factor the cells, as `estimate` does."""
    present, prompts = outcomes.trials > 0, outcomes.prompt_layout
    ones = present.astype(np.float32 if outcomes.shape[-1] < _EXACT_IN_FLOAT32 else float)
    cells = (ones @ ones.T)[np.triu_indices(len(present), 1)].astype(int)
    if prompts is None:
        return {"prompts": cells}
    prompts = Layout(prompt_numbers(outcomes), prompts.count)
    with_later_models = (prompts.total(own & present[row + 1 :]) for row, own in enumerate(present[:-1]))
    counts = [np.count_nonzero(each, axis=-1) for each in with_later_models]
    return {"prompts": np.concatenate(counts), "cells": cells}


def _no_test(a: Outcomes, b: Outcomes) -> Interval:
    """Stand in for a method that cannot test a suite's average."""
    return Interval(np.full(b.shape[:-1], np.nan), np.nan, np.nan, reason=WOULD_POOL)
