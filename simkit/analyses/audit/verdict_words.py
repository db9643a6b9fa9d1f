"""The words and the table that the audit of a score and that of a difference have in common."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import pandas as pd

from simkit.analyses.audit.analysis import Audit
from simkit.analyses.audit.verdicts import least_coverage
from simkit.analyses.phrases import decimals
from simkit.core.errors import listed
from simkit.core.formatting import number, percent, share, with_limits
from simkit.core.targets import serves
from simkit.report.blocks import Block, Table, Text

_IGNORED = {"benchmarks": "the benchmarks", "crossed": "the crossed factor", "gold": "the gold labels"}
_DRAWN_AFRESH = {"new_clusters": "clusters", "new_prompts": "prompts", "these_prompts": "generations"}


def title(audit: Audit) -> str:
    """Name the confidence level, the target and the average."""
    first = audit.audit.iloc[0]
    level = percent(first["confidence_level"])
    return f"Audit of {level} intervals for {first['target']}, {first['average']} average"


def rate(row: Any, measure: str) -> str:
    """Format one of a row's simulated proportions as a percentage with its Monte Carlo SE."""
    return f"{share(row[measure], row[f'{measure}_mcse'])}%"


def explain_columns(populations: Mapping[str, str]) -> str:
    """Say which scenarios are behind the columns of coverage and of worst coverage."""
    first, *others = (f"{name} ({text})" for name, text in populations.items())
    worst = f"The worst is also over {'; '.join(others)}." if others else "No other scenario counts."
    return f"The coverage column is that of {first}. {worst}"


class Audited:
    """The audit of one score or one difference.

    `methods` and `scenarios` are its rows of those tables, and `populations` describes each scenario.
    `chosen` is the row that the verdict is about: the default's, if that was audited.
    """

    observed: ClassVar[str]
    """The column that holds the observed value."""
    table_name: ClassVar[str]
    command: ClassVar[str]
    """The command that gives such intervals."""

    def __init__(
        self,
        audit: Audit,
        name: str,
        suffix: str,
        methods: pd.DataFrame,
        scenarios: pd.DataFrame,
        chosen: "pd.Series[Any]",
        populations: Mapping[str, str],
    ) -> None:
        self.name, self.methods, self.scenarios, self.chosen = name, methods, scenarios, chosen
        self.suffix = suffix  # of the names of its figures and tables
        self.labelled, self.features, self.units = audit.labelled, audit.features, audit.units
        self.populations, self.title = populations, f"{title(audit)}: {name}"
        self.level = percent(chosen["confidence_level"])
        self.bar = percent(least_coverage(chosen["confidence_level"]))
        self.worst = rate(chosen, "worst_coverage")
        self.interval = with_limits(chosen[self.observed], chosen["low"], chosen["high"], audit.units.digits)
        differ = audit.labelled or chosen["target"] == "these_prompts"
        self.drawn_afresh = _DRAWN_AFRESH[chosen["target"]] if differ else "prompts"

    def verdict(self) -> str:
        """Say whether the default holds, and what to do if it does not."""
        row, method = self.chosen, self.chosen["method"]
        if not row["is_default"]:
            text = self._verdict_without_the_default()
        elif row["qualifies"]:
            text = (
                f"Use {method}, the default: {self.interval}. It holds here: it covers {self.worst} at worst"
            )
            text += f"{self._false_positives()}."
        elif fault := self._fault():
            return f"The default, {method}, cannot be trusted on these results: {fault}."
        else:
            text = f"The default, {method}, falls short here, so {self.interval} may be too narrow. "
            text += f"It covers {self.shortfall()}{self._false_positives()}. {self._remedy()}"
        if _is_close_call(row):
            text += (
                " Its coverage is within Monte Carlo error of the bar: more --replications would settle it."
            )
        return text

    def shortfall(self) -> str:
        """Give the chosen method's worst coverage with its scenario, and its coverage on resamples."""
        worst, own = self.chosen["worst_scenario"], self.scenarios["method"] == self.chosen["method"]
        text = f"{self.worst} with {self.populations[worst]}"
        real = self.scenarios[own & (self.scenarios["scenario"] == "resample")]
        if worst == "resample" or real.empty:
            return text
        return f"{text} ({rate(real.iloc[0], 'coverage')} on resamples of the results as they are)"

    def raised_interval(self) -> str:
        """Format the default's limits at the level that it needs."""
        return " to ".join(decimals(self.chosen[["raised_low", "raised_high"]], self.units.digits))

    def more_data(self) -> str:
        """Say how much more data would mend a shortfall, if that was tried."""
        return ""

    def _verdict_without_the_default(self) -> str:
        """Say how the best of the methods that the user named covers."""
        row, method = self.chosen, self.chosen["method"]
        unaudited = "The default, robust, was not audited: add it to --method before you prefer another."
        if row["qualifies"]:
            holds = f"Of the methods named, {method} holds: {self.interval}"
            return f"{holds}, which covers {self.worst} at worst. {unaudited}"
        why = (
            f" It cannot be trusted on these results: {fault}."
            if (fault := self._fault())
            else self.more_data()
        )
        return (
            f"No method qualifies. The nearest is {method}, {self.interval}, which covers "
            f"{self.shortfall()}.{why} {unaudited}"
        )

    def _fault(self) -> str | None:
        """Say what is wrong with the chosen method's interval on the real results, if anything is."""
        if pd.notna(self.chosen.get("ignores")):
            return f"it ignores {_name_ignored([self.chosen['ignores']], 'and')}"
        return next(iter(self.chosen[["reason", "warning"]].dropna()), None)

    def _false_positives(self) -> str:
        """Give a clause on the chosen method's false positives, if they were measured."""
        if pd.isna(self.chosen.get("false_positive_rate")):
            return ""
        return f", with up to {rate(self.chosen, 'false_positive_rate')} false positives for equal models"

    def _remedy(self) -> str:
        """Say at which level the default would cover enough, or what else is left to do."""
        if pd.notna(level := self.chosen["raised_level"]):
            return (
                f"To be safe, report {self.raised_interval()}, from {self.command} with "
                f"--confidence-level {level:g}, which covers at least {self.bar}.{self.more_data()}"
            )
        others = self.methods["method"][self.methods["qualifies"]]
        advice = (
            self.more_data()
            or f" Run more {self.drawn_afresh}, or make a narrower claim with another --target."
        )
        holding = f" These methods do qualify: {listed(others, 4)}." if len(others) else ""
        return f"No higher --confidence-level was found to mend that.{advice}{holding}"

    def methods_section(self) -> list[Block]:
        """Tabulate each method's coverage, width and real interval, with a key to any marks."""
        methods, target = self.methods, self.chosen["target"]
        digits, differ = self.units.digits, self.labelled or "crossed" in self.features
        marks = ["" if serves(built_for, target, differ) else "*" for built_for in methods["built_for"]]
        verdicts = [one_word_verdict(row) for row in methods.to_dict("records")]
        columns: dict[str, Iterable[str]] = {"method": methods["method"] + marks, "verdict": verdicts}
        rates = {"coverage": "coverage", "worst": "worst_coverage", "false pos.": "false_positive_rate"}
        for header, name in rates.items():
            if name in methods and methods[name].notna().any():
                columns[f"{header}\n% ± SE"] = map(share, methods[name], methods[f"{name}_mcse"])
        columns["mean\nwidth"] = decimals(methods["width"], digits)
        columns["on your\ndata"] = (
            "–" if pd.isna(low) else f"{number(low, digits)} to {number(high, digits)}"
            for low, high in zip(methods["low"], methods["high"], strict=True)
        )
        key = ["* Built for another target."] if any(marks) else []
        if "nearly" in verdicts:
            key.append("Nearly is within two Monte Carlo SEs of qualifying.")
        if "ignores" in verdicts:
            what = _name_ignored(methods["ignores"].dropna(), "or")
            key.append(f"A method that ignores {what} shows the cost of that, and is never recommended.")
        if (
            self.chosen["is_default"]
            and (methods["qualifies"] & (methods["width"] < self.chosen["width"])).any()
        ):
            key.append(
                "A narrower method that covers here is not preferred, since one benchmark can hide what "
                "makes it fail."
            )
        table = replace(
            Table.of(columns, ["verdict"], name=f"{self.table_name}{self.suffix}"), caption=self.title
        )
        return [table, Text(" ".join(key))] if key else [table]

    def outcome_for_a_paper(self) -> str:
        """Write the last sentences of a methods paragraph: what is reported, and whether it fell short."""
        value, low, high = decimals(self.chosen[[self.observed, "low", "high"]], self.units.digits)
        noun = "score" if self.observed == "estimate" else self.observed
        text = f"The {noun} is {value}" + (
            "." if pd.isna(self.chosen["low"]) else f", with limits {low} and {high}."
        )
        if fault := self._fault():
            return f"{text} The method cannot be trusted on these results: {fault}."
        if self.chosen["qualifies"]:
            return text
        text += (
            f" Since the method did not reach {self.bar} in every population, those limits may be too narrow."
        )
        if pd.notna(level := self.chosen["raised_level"]):
            text += (
                f" At a nominal {percent(level)} it did, and the interval is then {self.raised_interval()}."
            )
        return text


def one_word_verdict(row: Any) -> str:
    """Sum up a method's row as use, covers, nearly, no or ignores."""
    if pd.notna(row.get("ignores")):
        return "ignores"
    if row["qualifies"]:
        return "use" if row["is_default"] else "covers"
    return "nearly" if _is_close_call(row) and pd.isna(row["warning"]) else "no"


def _is_close_call(row: Any) -> bool:
    """Tell whether a method's worst coverage is within two Monte Carlo SEs of the bar."""
    gap = abs(row["worst_coverage"] - least_coverage(row["confidence_level"]))
    return bool(gap < 2 * row["worst_coverage_mcse"])


def _name_ignored(cells: Iterable[str], conjunction: str) -> str:
    """Name the parts of the design that are listed in some cells of the column `ignores`."""
    ignored = {name for cell in cells for name in cell.split(", ")}
    return f" {conjunction} ".join(text for name, text in _IGNORED.items() if name in ignored)


def overview_columns(audited: Iterable[Audited]) -> dict[str, list[str]]:
    """Give the columns that an overview has for each score or difference, on its chosen method."""
    every = list(audited)
    columns = {
        "holds": ["yes" if each.chosen["qualifies"] else "no" for each in every],
        "worst\n% ± SE": [each.worst.removesuffix("%") for each in every],
        "observed\n[interval]": [each.interval for each in every],
    }
    levels = [each.chosen["raised_level"] for each in every]
    if pd.notna(levels).any():
        columns["level\nneeded"] = ["–" if pd.isna(level) else f"{level:g}" for level in levels]
    return columns


def verdict_on_many(audited: list[Any], noun: str, of_all: str) -> str:
    """Say for how many scores or differences the default holds, and what to do about the others.

    `noun` names its interval, and `of_all` all that were audited, as in "6 audited pairs".
    """
    short = [each for each in audited if not each.chosen["qualifies"]]
    if short:
        text = f"The default {noun} holds for {len(audited) - len(short):,} of the {of_all}. "
        text += (
            f"It may be too narrow for {listed([each.name for each in short], 3)}. {_remedy_for_many(short)}"
        )
    else:
        worst = min(audited, key=lambda each: each.chosen["worst_coverage"]).worst
        text = f"Use the default {noun}: it holds for all {of_all}, and covers {worst} at worst."
    if close := sum(_is_close_call(each.chosen) for each in audited):
        text += (
            f" For {close:,} of the {len(audited):,}, coverage is within Monte Carlo error of the bar: more "
            "--replications would settle it."
        )
    return text


def _remedy_for_many(short: list[Audited]) -> str:
    """Say what to do about the scores or differences for which the default falls short."""
    levels = [each.chosen["raised_level"] for each in short]
    more = f"more {short[0].drawn_afresh}"
    if pd.isna(levels).all():
        return f"No higher --confidence-level was found to mend that: run {more}."
    if pd.isna(levels).any():
        return f"Use the level needed, where the table has one, or run {more}."
    return f"To be safe, run {short[0].command} with --confidence-level {max(levels):g} for those."
