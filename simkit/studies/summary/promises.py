"""What a method promises, such as 95% coverage, and the sentences that say whether it kept that promise."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from simkit.core.errors import counted
from simkit.core.formatting import percent
from simkit.core.glossary import CHOICES
from simkit.studies.display.selection import LEVEL
from simkit.studies.display.wording import joined
from simkit.studies.summary.tables import BriefColumn, Estimate

SHORT_BY = 3  # Monte Carlo SEs; an exact method falls this far short by chance in about 1 scenario of 700
_FEW_MISSES = 25  # expected of an exact method; with fewer, its miss rate has a relative SE above a fifth
_MOST_NAMED = 3  # methods in a sentence; a judgement

Row = dict[Any, Any]


def _allowance(rows: pd.DataFrame) -> "pd.Series[float]":
    """Return how far Monte Carlo error may move each row's rate, if the method keeps its promise."""
    level = rows[LEVEL]
    return SHORT_BY * (level * (1 - level) / rows["replications"]) ** 0.5


@dataclass(frozen=True)
class Promise:
    """A rate that should reach the confidence level or, if it counts errors, stay within the rest."""

    measure: str
    event: str
    """What a method did at that rate, as in "contained the true score over {}". {} is the population."""
    counts_errors: bool = False
    subject: str = "{}"
    """What did so, as in "the interval from {}". The method stands at {}."""

    def promised(self, rows: pd.DataFrame) -> "pd.Series[float]":
        return 1 - rows[LEVEL] if self.counts_errors else rows[LEVEL]

    def shortfall(self, rows: pd.DataFrame) -> "pd.Series[float]":
        """Return how much worse than promised each row's rate is."""
        return (rows[self.measure] - self.promised(rows)) * (1 if self.counts_errors else -1)

    def is_broken(self, rows: pd.DataFrame) -> "pd.Series[bool]":
        """Say whether each row's rate is worse than promised by more than Monte Carlo error explains."""
        return self.shortfall(rows).gt(_allowance(rows))

    def rule(self, rows: pd.DataFrame) -> str:
        """Say when a method falls short, with the cutoff if it is the same in all the rows."""
        cutoffs = self.promised(rows) + _allowance(rows) * (1 if self.counts_errors else -1)
        text = "A method falls short if it misses its promise by more than simulation error explains"
        if cutoffs.nunique() != 1 or not 0 < cutoffs.max() < 1:
            return f"{text} ({SHORT_BY} standard errors)."
        return f"{text}, which here means {'over' if self.counts_errors else 'under'} {cutoffs.max():.1%}."

    def worst(self, rows: pd.DataFrame) -> Row:
        """Return the row whose rate is worst against its promise."""
        return rows.iloc[self.shortfall(rows).argmax()].to_dict()

    def headline(self, rows: pd.DataFrame) -> Row:
        """Choose the row to tell of: the worst that breaks the promise, or else the worst of all."""
        broken = rows[self.is_broken(rows)]
        return self.worst(broken if len(broken) else rows)

    def count_column(self, is_swept: bool) -> BriefColumn:
        """Make the column that says whether a series breaks the promise, or in how many scenarios."""

        def count(rows: pd.DataFrame) -> str:
            broken = self.is_broken(rows.dropna(subset=self.measure))
            if broken.empty:
                return "–"
            return f"{broken.sum()} of {len(broken)}" if is_swept else "yes" if broken.any() else "no"

        return BriefColumn("falls\nshort in" if is_swept else "falls\nshort", count)

    def worst_column(self, header: str) -> BriefColumn:
        """Make the column of each series' rate in its worst scenario."""

        def rate(rows: pd.DataFrame) -> Estimate | str:
            if rows[self.measure].isna().all():
                return "–"
            row = self.worst(rows)
            return row[self.measure], row[f"{self.measure}_se"]

        return BriefColumn(header, rate, "%")

    def answer(self, rows: pd.DataFrame, among: str | None = None) -> str:
        """Say in two sentences which method did worst and which kept the promise.

        `among` opens the first, in place of the count of scenarios.
        """
        rows = rows.dropna(subset=self.measure)
        row, count = self.headline(rows), rows["scenario"].nunique()
        among = among or (
            f"In the worst of {counted(count, 'simulated scenario')}" if count > 1 else "In simulation"
        )
        rate, promised = f"{100 * row[self.measure]:.1f}% of the time", self._promised_text(row)
        population = CHOICES["target"][str(row["target"])]
        event = self.event.format(
            population + (f", with {CHOICES['average']['macro']}," if row["average"] == "macro" else "")
        )
        subject = self.subject.format(row["subject"])
        if not self.is_broken(rows).any():
            nobody = "No method was" if rows["subject"].nunique() > 1 else "It was not"
            return (
                f"{among}, {subject} {event} {rate}, and it promises {promised}. {nobody} seen to fall "
                f"short{_too_few(rows) or ' by more than simulation error explains'}."
            )
        missing = 0 if self.counts_errors else row["failures"] / row["replications"]
        failures = (
            f" (it gave no interval {100 * missing:.3g}% of the time, which counts as a miss)"
            if missing
            else ""
        )
        only = "" if self.counts_errors else "only "
        first = f"{among}, {subject} {event} {only}{rate}{failures}, although it promises {promised}."
        if missing == 1:
            first = f"{among}, {row['subject']} gave no interval at all."
        return f"{first} {self._others(rows)}".strip()

    def _promised_text(self, row: Row) -> str:
        return f"at most {percent(round(1 - row[LEVEL], 12))}" if self.counts_errors else percent(row[LEVEL])

    def _others(self, rows: pd.DataFrame) -> str:
        """Name the methods that were not seen to break the promise, or else the one that came closest."""
        methods = {str(name): own for name, own in rows.groupby("subject", sort=False)}
        if len(methods) == 1:
            return ""
        if keeping := [name for name, own in methods.items() if not self.is_broken(own).any()]:
            counts = f"{len(keeping)} of the {len(methods)} methods"
            named = counts if keeping[_MOST_NAMED:] else joined(keeping, "or")
            return f"No shortfall was seen for {named}{_too_few(rows[rows['subject'].isin(keeping)])}."
        worst = pd.DataFrame(map(self.headline, methods.values()))
        shortfalls, is_swept = self.shortfall(worst), len(rows) > len(methods)
        every = f"Every method fell short{' somewhere' if is_swept else ''}"
        if shortfalls.nunique() == 1:
            return f"{every}."
        row = worst.iloc[shortfalls.argmin()].to_dict()
        against = f" against {self._promised_text(row)}" if rows[LEVEL].nunique() > 1 else ""
        return (
            f"{every}, and {row['subject']} came closest, with {100 * row[self.measure]:.1f}%{against}"
            f"{' at its worst' if is_swept else ''}."
        )


def _too_few(rows: pd.DataFrame) -> str:
    """Give a clause to follow a finding of no shortfall, if there are too few replications to trust it."""
    few = rows["replications"][rows["replications"] * (1 - rows[LEVEL]) < _FEW_MISSES]
    if few.empty:
        return ""
    return f", but {counted(few.min(), 'simulated benchmark')} can reveal only a large shortfall"
