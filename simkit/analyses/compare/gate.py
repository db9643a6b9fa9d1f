"""The release gate: whether any candidate is worse than the baseline by more than a margin.

Each row is a test of non-inferiority. A pass needs every row to pass, which is an intersection-union test and
so needs no adjustment. A fail needs only one row, so its limit has Bonferroni's adjustment for all the rows.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from simkit.core.arrays import Array
from simkit.core.errors import InputError, check_number
from simkit.core.targets import TARGETS, Alternative, serves
from simkit.core.units import Units

EXIT_STATUSES = {"pass": 0, "fail": 3, "unclear": 4}

# What can keep a row from passing, whatever its interval. The first two also keep it from failing.
NO_TEST, UNTRUSTED, LACKING = "no test", "not trusted", "rows lacking"

Tables = dict[str, pd.DataFrame]


def check_margin(margin: object, units: Units) -> float:
    """Return the margin if it is a loss that scores in this range could exceed, and refuse it otherwise."""
    if isinstance(margin, Real) and float(margin) < 0:
        raise InputError(
            f"the margin is {margin}: give the loss that you would accept as a positive number, whichever "
            "way is better"
        )
    size, (low, high) = check_number("margin", margin, 0), units.bounds
    if size >= high - low:
        mend = f"for {size:g}%, give {size / 100:g}" if units.is_proportion else "give it in their units"
        raise InputError(
            f"the margin is {size:g}, which no loss can exceed on scores from {low:g} to {high:g}: {mend}"
        )
    return size


def passing_side(units: Units) -> Alternative:
    """Name the alternative whose limit bounds a candidate's loss."""
    return "less" if units.lower_is_better else "greater"


def is_for_narrower_target(built_for: str, target: str, has_groups: bool) -> bool:
    """Say whether a method holds fixed something that the target draws again, so that it is too narrow."""
    order: tuple[str, ...] = TARGETS  # from the one that draws most to the one that draws least
    return not serves(built_for, target, has_groups) and order.index(built_for) > order.index(target)


def rules_out_loss(low: Array, high: Array, margin: float, sign: int = 1) -> Array:
    """Say whether intervals of a candidate's score less the baseline's rule out a loss of the margin."""
    return np.asarray(low > -margin if sign > 0 else high < margin)


@dataclass(frozen=True)
class Gate:
    """A margin, and the question that the tables of candidates against their baseline answer."""

    margin: float
    units: Units
    level: float
    alternative: Alternative
    has_groups: bool
    """Whether there are cluster labels or a crossed factor."""
    doubted: Collection[str] = ()
    """The models whose gold labels do not look like a random sample."""

    def decided(
        self, tables: Tables, generous: Callable[[float, Alternative], Tables], lacking: Mapping[str, Array]
    ) -> Tables:
        """Add the columns margin, fail_limit, decision and obstacle to each table.

        `lacking` marks each table's rows for which the candidate lacks results, and the user has not said
        how to count them. `generous(level, alternative)` computes the tables again with those results at
        their best, so that a fail holds whatever they would have been.
        """
        rows = sum(map(len, tables.values()))
        failing_side: Alternative = "greater" if self.units.lower_is_better else "less"
        side = "two-sided" if self.alternative == "two-sided" else failing_side
        at_best = generous(1 - (1 - self.level) / rows, side)
        return {name: self._decided(table, at_best[name], lacking[name]) for name, table in tables.items()}

    def _decided(self, table: pd.DataFrame, at_best: pd.DataFrame, lacking: Array) -> pd.DataFrame:
        sign, end = self.units.sign, "low" if self.units.lower_is_better else "high"
        shown = table[end if self.alternative == "two-sided" else "difference"]
        adjusted = at_best[end].where(at_best["warning"] == "")
        fail_limit = sign * np.maximum(sign * shown, sign * adjusted)  # never harsher than the table
        untested = table[["low", "high", "p_value"]].isna().any(axis=1)
        first = table.iloc[0]
        untrusted = (table["warning"] != "") | table["a"].isin(self.doubted) | table["b"].isin(self.doubted)
        untrusted |= is_for_narrower_target(first["built_for"], first["target"], self.has_groups)
        fail_limit = np.where(untested | untrusted, np.nan, fail_limit)
        fails = sign * fail_limit < -self.margin
        obstacle = np.select(
            [fails, untrusted & ~untested, lacking, untested], ["", UNTRUSTED, LACKING, NO_TEST], ""
        )
        clears = rules_out_loss(table["low"].to_numpy(), table["high"].to_numpy(), self.margin, sign)
        return table.assign(
            margin=self.margin,
            fail_limit=fail_limit,
            decision=np.select([fails, clears & (obstacle == "")], ["fail", "pass"], "unclear"),
            obstacle=pd.Series(obstacle, table.index, object).mask(obstacle == ""),
        )


def overall_decision(decisions: "pd.Series[str]") -> str:
    """Fail if any row fails, pass if every row passes, and else leave it unclear."""
    if (decisions == "fail").any():
        return "fail"
    return "pass" if (decisions == "pass").all() else "unclear"
