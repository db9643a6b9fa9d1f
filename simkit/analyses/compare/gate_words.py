"""The gate's decision in words: its reason, and what would settle an unclear one."""

from dataclasses import dataclass

import pandas as pd

from simkit.analyses.compare.gate import LACKING, NO_TEST, UNTRUSTED, Gate, is_for_narrower_target
from simkit.analyses.compare.growth import growth_to_decide, headroom
from simkit.analyses.compare.pair_words import PairWords, Row, margin_text
from simkit.core.errors import counted, listed
from simkit.core.glossary import explained
from simkit.io.hints import flag
from simkit.io.missing import worst_score

_MOST_GROWTH = 1000  # a judgement: no one will collect more than this many times the data


@dataclass(frozen=True)
class GateWords:
    """The words for a gate's `rows`, which are those of all its tables, with their `part_names` in `part`."""

    gate: Gate
    rows: pd.DataFrame
    words: PairWords

    def grounds(self, decision: str) -> tuple[str, ...]:
        """Give the reason for the decision in one sentence, and then any evidence for it.

        Both come from the row that weighs most in the decision.
        """
        row, tests = self._deciding_row(decision), len(self.rows)
        worse, evidence = f"worse than {row['b']}{self._by_margin}", self._evidence(row, self._place(row))
        if decision == "fail":
            failed = int((self.rows["decision"][self.rows["a"] == row["a"]] == "fail").sum())
            several = f" in {failed:,} of the gate's comparisons, most clearly" if failed > 1 else ""
            reason = f"{row['a']} is {worse}{several}{self._place(row) or (several and ' overall')}."
        elif decision == "unclear":
            count = int((self.rows["decision"] == decision).sum())
            if count > 1 and not isinstance(row["obstacle"], str):
                return self._several_doubts(row, count, worse)
            reason = self._doubt(row, worse)
            evidence = "" if isinstance(row["obstacle"], str) else evidence + self._chance_excuse(row)
        elif (candidates := self.rows["a"].nunique()) > 1:
            reason = f"the data rule out that any of the {candidates:,} candidates is {worse}{self._scope}."
            evidence = f"The closest call is {row['a']}{self._place(row)}. {self._evidence(row)}"
        else:
            reason = f"the data rule out that {row['a']} is {worse}{self._scope}."
            if tests > 1:
                closest = f"The closest call is{self._place(row) or ' on the overall score'}."
                evidence = f"{closest} {self._evidence(row)}"
        return tuple(filter(None, [reason, f"{evidence}{self._tally(decision)}".strip()]))

    def advice(self, decision: str) -> str | None:
        """Say what would settle an unclear decision."""
        if decision != "unclear":
            return None
        row = self._deciding_row(decision)
        if row["obstacle"] == LACKING:
            worst = None if "gold" in self.words.features else worst_score(self.gate.units)[1]
            scoring = f" --missing {worst} gives them the worst score." if worst else ""
            too_wide = int(((self.rows["decision"] == "unclear") & self.rows["obstacle"].isna()).sum())
            others = (
                f" The results are also too few to settle at least {counted(too_wide, 'other comparison')}."
                if too_wide
                else ""
            )
            return (
                f"Run the missing rows, or say how to count them.{scoring} --missing drop leaves them out, "
                f"which is right only if their absence has nothing to do with their scores.{others}"
            )
        if row["obstacle"] == UNTRUSTED:
            mend = "label a random sample" if row["method"] == "robust" else "use the default method"
            return f"To settle it, {mend}."
        if row["obstacle"] == NO_TEST:
            return self._advice_without_test(row)
        return self._advice_on_size(row) + self._advice_on_plan(row)

    @property
    def _by_margin(self) -> str:
        margin = self.gate.margin
        return f" by more than the margin of {margin_text(margin, self.gate.units)}" if margin else ""

    @property
    def _scope(self) -> str:
        """Words to append that list a candidate's tests, if it has several."""
        parts = []
        if "benchmark" in self.rows and (count := self.rows["benchmark"].nunique()) > 1:
            parts.append(f"on any of the {count:,} benchmarks")
        if "measure" in self.rows:
            parts.append(f"in {listed(self.rows['part'][self.rows['measure'].notna()].unique(), 6)}")
        return f", {' or '.join(['on average', *parts])}" if parts else ""

    def _several_doubts(self, row: Row, count: int, worse: str) -> tuple[str, str]:
        """Count the unclear tests, and then give the evidence of the one that the gate waits for."""
        total = len(self.rows)
        tests = f"{count:,} of the {total:,}" if count < total else f"all {total:,}"
        whom = row["a"] if self.rows["a"].nunique() == 1 else "a candidate"
        evidence = self._evidence(row, self._place(row)) + self._chance_excuse(row)
        which = "nearest to failing" if headroom(row, self.gate) < 0 else "furthest from passing"
        return (
            f"{'both' if count == total == 2 else tests} comparisons leave open whether {whom} is {worse}.",
            f"None fails. Here is the one {which}. {evidence}",
        )

    def _tally(self, decision: str) -> str:
        """Give a sentence to append that counts the tests that fail or are unclear, if there are several."""
        count, total = int((self.rows["decision"] == decision).sum()), len(self.rows)
        if total == 1 or decision == "pass":
            return ""
        if decision == "fail":
            return f" Of the gate's {total:,} comparisons, {count:,} {'fails' if count == 1 else 'fail'}."
        unclear = f"{count:,} {'is' if count == 1 else 'are'} unclear"
        return f" Of the gate's {total:,} comparisons, {unclear}, and none fails."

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
        return " on average over the benchmarks" if "benchmarks" in self.words.features else ""

    def _evidence(self, row: Row, place: str = "") -> str:
        """Give a row's difference and its interval."""
        words = self.words
        corrected = "After correction by the gold labels, " if "gold" in words.used else ""
        observed = f"{corrected}{row['a']} scores {words.observed(row)}{place or ' here'}."
        if row["warning"]:
            return f"{observed} Its interval is not to be trusted."
        return f"{observed} On {words.population}, {words.expected(row)}."

    def _chance_excuse(self, row: Row) -> str:
        """Give a sentence to append if a row's own interval shows the loss, yet the row does not fail."""
        end = row["low" if self.gate.units.lower_is_better else "high"]
        if self.gate.units.sign * end < -self.gate.margin:
            return " That would fail as the only comparison, but among so many it may be chance."
        return ""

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
        return f"these data do not show whether {row['a']} is {worse}{self._place(row)}."

    def _distrust(self, row: Row) -> str:
        if is_for_narrower_target(row["built_for"], row["target"], self.gate.has_groups):
            return f"{explained(row['method'])} does not speak for {self.words.population_of(row['target'])}"
        return str(row["warning"] or "the gold labels do not look like a random sample")

    def _advice_without_test(self, row: Row) -> str:
        if isinstance(row.get("benchmark"), str) and not row["prompts"]:
            return (
                "To settle it, run both models on that benchmark. --missing drop leaves out a benchmark that "
                "no candidate shares with the baseline, so if the candidates ran different benchmarks, "
                "gate each one separately."
            )
        return "The gate cannot pass until every one of its comparisons can be made."

    def _growth(self, row: Row) -> float:
        return growth_to_decide(row, self.gate, len(self.rows))

    def _advice_on_plan(self, row: Row) -> str:
        """Give a sentence to append with the flags that make `plan` size this gate."""
        if not self.gate.margin or row["method"] == "anytime":
            return ""
        flags = f"{flag('--model', row['a'])} {flag('--model', row['b'])}"
        flags += f" --delta {self.gate.margin:.10g} --target {row['target']}"
        flags += " --average macro" if row["average"] == "macro" else ""
        flags += "" if self.gate.level == 0.95 else f" --confidence-level {self.gate.level:g}"
        goal, where = "an 80% chance of a pass if the two models are really equal", "on your results"
        if (count := len(self.rows)) > 1:
            # Bonferroni's inequality shares the risk among the comparisons, up to the most that plan takes.
            flags += f" --power {min(1 - 0.2 / count, 0.999):.3g}"
            goal = "the whole gate about an 80% chance of a pass if the models are really equal"
            if "benchmarks" in self.words.features:
                where = "on each benchmark's rows in turn"
            where += ". That --power is for each comparison, and is higher because all of them must pass"
        return f" To find how much more data gives {goal}, run simkit plan {flags} {where}."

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
            amount = self.words.nouns.clusters if self.words.labelled else "prompts"
            amount += f" and {self.words.nouns.crossed_values}" if "crossed" in self.words.features else ""
        else:
            total = float(f"{times * row['prompts']:.2g}")
            amount = f"prompts ({total:,.0f}, up from {row['prompts']:,})"
        amount += " and gold labels" if "gold" in self.words.features else ""
        text = (
            f"If the true difference is the one seen here, roughly {times:g} times as many {amount} "
            f"would give about an even chance of a {'pass' if passes else 'fail'}{self._place(row)}."
        )
        if row["method"] == "anytime":
            return text
        unless = "" if self.words.features else " (unless you use --method anytime)"
        return (
            f"{text} Choose the number beforehand, because testing again whenever data arrive makes a wrong "
            f"decision more likely{unless}."
        )
