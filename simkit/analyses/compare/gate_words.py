"""The gate's decision in words: its reason, and what would settle an unclear one."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import pandas as pd

from simkit.analyses.compare.gate import LACKING, NO_TEST, UNTRUSTED, Gate, is_for_narrower_target
from simkit.analyses.compare.growth import growth_to_decide, headroom
from simkit.core.errors import counted
from simkit.core.formatting import interval_noun, number, percent
from simkit.core.targets import LIMIT_COLUMNS
from simkit.core.units import Units
from simkit.io.missing import worst_score

_MOST_GROWTH = 1000  # a judgement: no one will collect more than this many times the data

Row = dict[Any, Any]


def difference_with_limits(row: "Row | pd.Series[Any]", units: Units) -> str:
    """Word a row's difference with its interval, or with its one limit."""
    digits, alternative = units.digits + 1, row["alternative"]
    limits = " to ".join(number(row[end], digits) for end in LIMIT_COLUMNS[alternative])
    level, noun = percent(row["confidence_level"]), interval_noun(alternative)
    return f"{number(row['difference'], digits)}, with a {level} {noun} of {limits}"


@dataclass(frozen=True)
class GateWords:
    """The words for a gate's `rows`, which are those of all its tables, with their `part_names` in `part`."""

    gate: Gate
    rows: pd.DataFrame
    labelled: bool
    features: Collection[str]

    def reason(self, decision: str) -> str:
        """Give the reason for the decision in a sentence or two, from the row that weighs most in it."""
        row = self._deciding_row(decision)
        worse = f"worse than {row['b']}{self._by_margin}"
        if decision == "fail":
            return f"{row['a']} is {worse}{self._place(row)}. {self._figures(row)}{self._tally(decision)}"
        if decision == "unclear":
            return f"{self._doubt(row, worse)}{self._tally(decision)}"
        if len(self.rows) == 1:
            return f"{row['a']} is not {worse}. {self._figures(row)}"
        claim, closest = f"{row['a']} is not", self._place(row) or " on the score itself"
        if (candidates := self.rows["a"].nunique()) > 1:
            claim, closest = f"none of the {candidates:,} candidates is", f" {row['a']}{self._place(row)}"
        return (
            f"{claim} {worse}, in any of {len(self.rows):,} tests. The narrowest pass is{closest}. "
            f"{self._figures(row)}"
        )

    def advice(self, decision: str) -> str | None:
        """Say what would settle an unclear decision."""
        if decision != "unclear":
            return None
        row = self._deciding_row(decision)
        if row["obstacle"] == LACKING:
            worst = None if "gold" in self.features else worst_score(self.gate.units)[1]
            scoring = f"--missing {worst} gives them the worst score, and " if worst else ""
            too_wide = int(((self.rows["decision"] == "unclear") & self.rows["obstacle"].isna()).sum())
            others = (
                f" The interval is also too wide in {counted(too_wide, 'other test')}." if too_wide else ""
            )
            return (
                f"Run the lacking rows, or say how to count them: {scoring}--missing drop leaves them out, "
                f"which is right only if their absence has nothing to do with their scores.{others}"
            )
        if row["obstacle"] == UNTRUSTED:
            mend = "label a random sample" if row["method"] == "robust" else "use --method robust"
            return f"To settle it, {mend}."
        if row["obstacle"] == NO_TEST:
            return self._advice_without_test(row)
        return self._advice_on_size(row)

    @property
    def _by_margin(self) -> str:
        margin = self.gate.margin
        points = f" ({100 * margin:.10g} point{'' if margin == 0.01 else 's'})"
        return f" by more than {margin:g}{points if self.gate.units.is_proportion else ''}" if margin else ""

    def _tally(self, decision: str) -> str:
        """Give a sentence to append that counts the tests that fail or are unclear, if there are several."""
        count, total = int((self.rows["decision"] == decision).sum()), len(self.rows)
        if total == 1:
            return ""
        if decision == "fail":
            return f" Of {total:,} tests, {count:,} {'fails' if count == 1 else 'fail'}."
        return f" Of {total:,} tests, {count:,} {'is' if count == 1 else 'are'} unclear, and none fails."

    def _deciding_row(self, decision: str) -> Row:
        """Choose the clearest fail, the narrowest pass, or the unclear row that the gate waits for.

        That is one with an obstacle. Else, as the data grow, it is the first to fail or the last to pass.
        """
        rows, sign = self.rows[self.rows["decision"] == decision], self.gate.units.sign
        records = rows.to_dict("records")
        if decision != "unclear":
            end = "fail_limit" if decision == "fail" else "low" if sign > 0 else "high"
            return min(records, key=lambda row: sign * row[end])
        for obstacle in LACKING, NO_TEST, UNTRUSTED:
            if blocked := [row for row in records if row["obstacle"] == obstacle]:
                return min(blocked, key=lambda row: row["prompts"] > 0)
        beyond_margin = [row for row in records if headroom(row, self.gate) < 0]
        return min(beyond_margin, key=self._growth) if beyond_margin else max(records, key=self._growth)

    def _place(self, row: Row) -> str:
        """Say which of a candidate's tests a row is, as " in law", unless it has only one."""
        if isinstance(row["part"], str):
            return f" in {row['part']}"
        return " on the suite's average" if "benchmarks" in self.features else ""

    def _figures(self, row: Row) -> str:
        return f"The difference is {difference_with_limits(row, self.gate.units)}."

    def _doubt(self, row: Row, worse: str) -> str:
        """Say why a row is unclear."""
        subject = f"{row['a']} against {row['b']}{self._place(row)}"
        if row["obstacle"] == LACKING:
            where = self._place(row) if isinstance(row.get("benchmark"), str) else ""
            return (
                f"{row['a']} has no score for {counted(row['lacking'], 'row')} that {row['b']} has{where}, "
                "so it cannot pass."
            )
        if row["obstacle"] == NO_TEST:
            return f"there is no test of {subject}: {row['reason']}."
        if row["obstacle"] == UNTRUSTED:
            return f"the interval of {subject} is not to be trusted: {self._distrust(row)}."
        end = row["low" if self.gate.units.lower_is_better else "high"]
        looks_worse = self.gate.units.sign * end < -self.gate.margin
        but = " That would fail alone, but among so many tests it may be chance." if looks_worse else ""
        return (
            f"these data do not show whether {row['a']} is {worse}{self._place(row)}. "
            f"{self._figures(row)}{but}"
        )

    def _distrust(self, row: Row) -> str:
        if is_for_narrower_target(row["built_for"], row["target"], self.gate.has_groups):
            return f"{row['method']} is built for {row['built_for']}, and not for {row['target']}"
        return str(row["warning"] or "the gold labels do not look like a random sample")

    def _advice_without_test(self, row: Row) -> str:
        if isinstance(row.get("benchmark"), str) and not row["prompts"]:
            return (
                "To settle it, run both models on that benchmark. --missing drop leaves out a benchmark that "
                "no candidate shares with the baseline, so gate apart any candidates whose benchmarks differ."
            )
        return "A pass needs a test of every row, so mend that first."

    def _growth(self, row: Row) -> float:
        return growth_to_decide(row, self.gate, len(self.rows))

    def _advice_on_size(self, row: Row) -> str:
        """Say roughly how much data would settle a row whose interval is too wide."""
        growth, gate = self._growth(row), self.gate
        if growth > _MOST_GROWTH and not gate.margin:
            return (
                "With a margin of 0, only a candidate that is shown to be better can pass. To let an equal "
                "one pass, give the largest loss that you would accept."
            )
        if growth > _MOST_GROWTH:
            return "The difference is too near the margin for any likely amount of data to settle it."
        passes = headroom(row, gate) > 0
        times = float(f"{max(growth, 1.1):.2g}")
        if row["target"] == "these_prompts":
            amount = "generations of each prompt"
        elif row["target"] == "new_clusters" and gate.has_groups:
            amount = "clusters" if self.labelled else "prompts"
            amount += " and crossed values" if "crossed" in self.features else ""
        else:
            total = float(f"{times * row['prompts']:.2g}")
            amount = f"prompts ({total:,.0f} in all)"
        amount += " and gold labels" if "gold" in self.features else ""
        text = (
            f"If the difference stays as it is, roughly {times:g} times as many {amount} would give a "
            f"{'pass' if passes else 'fail'}{self._place(row)}."
        )
        if row["method"] == "anytime":
            return text
        text += " Fix the size beforehand: adding data until the gate passes makes it err more"
        return f"{text}." if self.features else f"{text}, unless you use --method anytime."
