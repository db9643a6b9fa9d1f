"""The words and the table that the audit of a score and that of a difference have in common."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import pandas as pd

from simkit.analyses.audit.analysis import Audit
from simkit.analyses.audit.verdicts import least_coverage
from simkit.analyses.phrases import average_meaning, population
from simkit.core.errors import listed
from simkit.core.formatting import SIMULATION_ERROR, percent, share
from simkit.core.glossary import as_label, explained
from simkit.core.score_format import ScoreFormat
from simkit.core.targets import serves
from simkit.report.blocks import Table

DEFAULT_NOT_AUDITED = (
    "The default interval for a score was not audited. Add --method robust before you prefer another."
)
CLOSE_CALL = "too close to {} to be sure. More --replications would settle it."
CLOSE_VERDICTS = 'A "yes?" or a "no?" means that the coverage is too close to {} to be sure.'


def rate(row: Any, measure: str) -> str:
    """Write one of a row's simulated proportions for a sentence, as in "96.2% (±0.4)"."""
    value, _, error = share(row[measure], row[f"{measure}_mcse"]).partition(" ± ")
    return f"{value}% (±{error})"


def score_format(audit: Audit) -> ScoreFormat:
    """Choose the decimals for all of an audit's scores and differences."""
    return ScoreFormat.of(audit.units, audit.audit["high"] - audit.audit["low"])


class Audited:
    """The audit of one score or one difference.

    `methods` and `scenarios` are its rows of those tables, and `populations` describes each scenario.
    `chosen` is the row that the verdict is about: the default's, if that was audited.
    """

    observed: ClassVar[str]
    """The column that holds the observed value."""
    noun: ClassVar[str]
    """What that value is called."""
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
        self.populations, self.nouns, self.form = populations, audit.nouns, score_format(audit)
        self.level = percent(chosen["confidence_level"])
        self.bar = percent(least_coverage(chosen["confidence_level"]))
        self.worst = rate(chosen, "worst_coverage")
        self.speaks_for = population(chosen["target"], audit.labelled, audit.features, audit.nouns)
        self.average = average_meaning(chosen["average"], audit.features, audit.nouns)
        self.scope = " by gold labels" if "gold" in audit.features else ""
        self.scope += " (averaged over the benchmarks)" if "benchmarks" in audit.features else ""
        self.scope += f" on {self.speaks_for}"
        if chosen["average"] == "macro" and audit.labelled:
            self.scope += f" (counting every {audit.nouns.cluster} the same)"
        self.truth = f"the true {self.noun}{self.scope}"
        drawn = {"new_clusters": audit.nouns.clusters} if audit.labelled else {}
        self.drawn_afresh = (drawn | {"these_prompts": "generations"}).get(chosen["target"], "prompts")

    def value(self) -> str:
        """Write the observed score or difference."""
        return (self.form.score if self.noun == "score" else self.form.gap)(self.chosen[self.observed])

    def interval(self, prefix: str = "") -> str:
        """Write the chosen method's limits on the real results; with the prefix "raised_", at that level."""
        limits = self.form.limits if self.noun == "score" else self.form.gap_limits
        return limits(self.chosen[f"{prefix}low"], self.chosen[f"{prefix}high"])

    def answer(self) -> str:
        """Say in two sentences whether the chosen interval holds, and how often it covered."""
        row = self.chosen
        subject = f"simkit's default {self.level} interval"
        if not row["is_default"]:
            subject = f"The {self.level} interval from {explained(row['method'])}"
            subject += ", the best of the methods that you named," if len(self.methods) > 1 else ""
        if fault := self.fault():
            return f"{subject} cannot be trusted for {self.name}: {fault}."
        verdict = f"holds on a benchmark like this one, and it gives {self.interval()} for {self.name}"
        if not row["qualifies"]:
            verdict = f"falls short here, so {self.interval()} may be too narrow for {self.name}"
        return (
            f"{subject} {'probably ' if is_close_call(row) else ''}{verdict}. In the hardest simulation it "
            f"contained {self.truth} {self.worst} of the time, and simkit accepts {self.bar} or more."
        )

    def advice(self) -> str:
        """Say what to do if the chosen interval falls short or only just holds, or else nothing."""
        row, sentences = self.chosen, []
        if not (row["qualifies"] or self.fault()):
            sentences.append(self._remedy() if row["is_default"] else self.more_data())
        if is_close_call(row):
            sentences.append(
                f"The worst coverage of {explained(row['method'])} is {CLOSE_CALL.format(self.bar)}"
            )
        if not row["is_default"]:
            sentences.append(DEFAULT_NOT_AUDITED)
        return " ".join(filter(None, sentences))

    def hardest_case(self, subject: str = "", with_false_positives: bool = True) -> str:
        """Name the scenario in which the chosen method covered least, beside its coverage on resamples."""
        row = self.chosen
        text = f"For {subject or explained(row['method'])}, the hardest scenario was this one: "
        text += f"{self.populations[row['worst_scenario']]}."
        own = self.scenarios[self.scenarios["method"] == row["method"]].set_index("scenario")
        if row["worst_scenario"] != "resample" and "resample" in own.index:
            covered = rate(own.loc["resample"], "coverage")
            text += f" On resamples of the results as they are, its coverage was {covered}."
        if with_false_positives and pd.notna(row.get("false_positive_rate")):
            found = rate(row, "false_positive_rate")
            text += f" Its highest rate of false positives for equal models was {found}."
        return text

    def more_data(self) -> str:
        """Say how much more data would mend a shortfall, if that was tried."""
        return ""

    def fault(self) -> str | None:
        """Say what is wrong with the chosen method's interval on the real results, if anything is."""
        if pd.notna(self.chosen.get("ignores")):
            return f"it ignores {self._name_ignored([self.chosen['ignores']], 'and')}"
        return next(iter(self.chosen[["reason", "warning"]].dropna()), None)

    def _remedy(self) -> str:
        """Say at which level the default would cover enough, or what else is left to do."""
        if pd.notna(level := self.chosen["raised_level"]):
            return (
                f"To be safe, report {self.interval('raised_')}, which simkit {self.command} gives with "
                f"--confidence-level {level:g}. At that level the coverage was at least {self.bar} in every "
                f"scenario where it had fallen short. {self.more_data()}"
            ).strip()
        others = self.methods["method"][self.methods["qualifies"]]
        advice = self.more_data() or (
            f"Run more {self.drawn_afresh}, or make a narrower claim with another --target."
        )
        holding = f" These methods do hold: {listed(map(explained, others), 4)}." if len(others) else ""
        return f"No higher --confidence-level was found that would be enough. {advice}{holding}"

    def _name_ignored(self, cells: Iterable[str], conjunction: str) -> str:
        """Name the parts of the design that are listed in some cells of the column `ignores`."""
        ignored = {name for cell in cells for name in cell.split(", ")}
        parts = {"benchmarks": "benchmarks", "crossed": self.nouns.crossed_values, "gold": "gold labels"}
        return f" {conjunction} ".join(f"the {text}" for name, text in parts.items() if name in ignored)

    def methods_table(self, in_full: bool) -> Table:
        """Tabulate whether each method holds, with its worst coverage and its width on the real results.

        The table `in_full` adds the coverage in the first scenario and any false positives, and has the
        limits in place of the width.
        """
        methods, differ = self.methods, self.labelled or "crossed" in self.features
        rows = methods.to_dict("records")
        stars = ["" if serves(row["built_for"], row["target"], differ) else "*" for row in rows]
        verdicts = list(map(one_word_verdict, rows))
        columns: dict[str, Iterable[str]] = {
            "method": [as_label(row["method"]) + star for row, star in zip(rows, stars, strict=True)],
            "holds": verdicts,
        }
        rates = {"worst\ncoverage": "worst_coverage"}
        if in_full:
            rates = {"typical\ncoverage": "coverage", **rates, "false\npositives": "false_positive_rate"}
        for header, name in rates.items():
            if name in methods and methods[name].notna().any():
                columns[f"{header}\n% ± SE"] = map(share, methods[name], methods[f"{name}_mcse"])
        if in_full:
            unit = ("\n(%)" if self.noun == "score" else "\n(points)") if self.form.in_percent else ""
            bare = partial(self.form.gap_limits, unit="")
            columns[f"interval on\nyour data{unit}"] = map(bare, methods["low"], methods["high"])
        else:
            header = "width on\nyour data" + ("\n(points)" if self.form.in_percent else "")
            columns[header] = map(self.form.bare, methods["high"] - methods["low"])
        has_tests = any(header.startswith("false") for header in columns)
        legend = [
            f"Coverage is how often the interval contained the true {self.noun}. The table gives the worst "
            "of several simulated scenarios that are consistent with your data.",
            SIMULATION_ERROR,
            *(["A false positive is a difference found between equal models."] if has_tests else []),
            *self._explain_marks(any(stars), verdicts),
        ]
        return replace(
            Table.of(columns, ["holds"], name=f"{self.table_name}{self.suffix}" if in_full else None),
            caption=f"{self.name}: how often simulated {self.level} intervals contained {self.truth}",
            legend=" ".join(legend),
        )

    def _explain_marks(self, has_stars: bool, verdicts: list[str]) -> Iterator[str]:
        """Yield a sentence on each mark that the table of methods has."""
        if {"yes?", "no?"} & {*verdicts}:
            yield CLOSE_VERDICTS.format(self.bar)
        if has_stars and self.chosen["target"] != "new_clusters":
            yield f"A method marked * is built for a different claim than one about {self.speaks_for}."
        elif has_stars:
            yield (
                f"A method marked * assumes that {self.speaks_for} would be no harder or easier than yours, "
                "so expect it to fail here."
            )
        if "no†" in verdicts:
            what = self._name_ignored(self.methods["ignores"].dropna(), "or")
            yield f"A method marked † ignores {what}, so it never counts as holding."
        if "no!" in verdicts:
            yield "A method marked ! covered often enough, but gives no usable interval on your data."

    def why_not_narrower(self) -> str:
        """Say why the default is preferred, if a narrower method holds too."""
        narrower = self.methods["qualifies"] & (self.methods["width"] < self.chosen["width"])
        if not (self.chosen["is_default"] and self.chosen["qualifies"] and narrower.any()):
            return ""
        names = listed(self.methods["method"][narrower], 3)
        return (
            f"Keep the default even though a narrower method seems to hold here ({names}), because one "
            "benchmark can hide what makes such a method fail."
        )

    def outcome_for_a_paper(self) -> str:
        """Write the last sentences of a methods paragraph: what is reported, and whether it fell short."""
        text = f"The {self.noun} is {self.value()}"
        text += "." if pd.isna(self.chosen["low"]) else f", with an interval of {self.interval()}."
        if fault := self.fault():
            return f"{text} The method cannot be trusted on these results: {fault}."
        if self.chosen["qualifies"]:
            return text
        text += f" Since the method did not reach {self.bar} in every scenario, that may be too narrow."
        if pd.notna(level := self.chosen["raised_level"]):
            text += (
                f" At a nominal {percent(level)} it did, and the interval is then {self.interval('raised_')}."
            )
        return text


def one_word_verdict(row: Any) -> str:
    """Say yes or no, with ? for a close call. Another mark shows a reason other than coverage."""
    if pd.notna(row.get("ignores")):
        return "no†"
    if row["qualifies"]:
        return "yes?" if is_close_call(row) else "yes"
    has_fault = pd.notna(row["warning"]) or pd.notna(row["reason"])
    if has_fault and row["worst_coverage"] >= least_coverage(row["confidence_level"]):
        return "no!"
    return "no?" if is_close_call(row) and not has_fault else "no"


def is_close_call(row: Any) -> bool:
    """Tell whether a method's worst coverage is within two Monte Carlo SEs of the bar.

    The SE is that of a coverage at the bar. A low coverage has a larger SE of its own, which would excuse it.
    """
    bar = least_coverage(row["confidence_level"])
    return bool(abs(row["worst_coverage"] - bar) < 2 * math.sqrt(bar * (1 - bar) / row["replications"]))
