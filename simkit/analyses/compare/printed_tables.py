"""The tables of `compare` as a reader sees them, each with its caption and its legend."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from simkit.analyses.compare.analysis import Comparison
from simkit.analyses.compare.gate import LACKING
from simkit.analyses.compare.pair_tables import part_names
from simkit.analyses.compare.pair_words import PairWords
from simkit.analyses.phrases import with_warning_mark
from simkit.core.formatting import interval_noun, p_text
from simkit.core.glossary import explained
from simkit.report.blocks import Table

SUBJECTS = {
    "differences": "Differences between models",
    "benchmarks": "Differences in each benchmark",
    "passes": "Differences in pass@k and pass^k",
}
_VERDICTS = {"a better": "better", "b better": "worse", "unclear": "unclear", "no test": "no test"}
"""Each verdict, as it is said of the first model of a pair."""
_DECISIONS = {name: name for name in ("pass", "unclear", "fail")}
_MAX_CAUSES = 3  # in a legend; a judgement
_URGENCY = {"fail": 0, "unclear": 1, "pass": 2}
_WORD_COLUMNS = ("model", "compared\nwith", "verdict", "decision")


def title(words: PairWords, subject: str, shown_with: str = "") -> str:
    """Say all that is needed to read a table or a figure on its own. By default it shows intervals."""
    first, nouns = words.first, words.nouns
    shown_with = shown_with or f"{words.interval_name}s"
    parts = [f"{subject}, with {shown_with} for the average on {words.population}"]
    if first["average"] == "macro" and words.labelled:
        parts.append(f"every {nouns.cluster} counting the same")
    if first["method"] != "robust":
        parts.append(f"by {explained(first['method'])}")
    if "gold" in words.used:
        parts.append("corrected by gold labels")
    ignored = {"crossed": f"the {nouns.crossed_values}", "gold": "the gold labels"}
    if words.ignored:
        parts.append(f"ignoring {' and '.join(ignored[name] for name in words.ignored)}")
    return ", ".join(parts) + (" (lower is better)" if words.units.lower_is_better else "")


def subject_of(comparison: Comparison, name: str) -> str:
    """Say what the table or figure of this name shows."""
    is_average = name == "differences" and comparison.benchmarks is not None
    return "Differences over all benchmarks" if is_average else SUBJECTS[name]


def neighbours(pairs: pd.DataFrame) -> pd.DataFrame:
    """Keep each model's pair with the model ranked next, which is its first row in a table in rank order."""
    return pairs.drop_duplicates("a")


def pairs_table(comparison: Comparison, words: PairWords, name: str, rows: pd.DataFrame) -> Table:
    """Tabulate some rows of the table of this name. Names that all rows share go to the legend."""
    first, parts = words.first, part_names(rows)
    is_one_pair, is_adjusted = len(comparison.differences) == 1, len(comparison.tables()[name]) > 1
    columns: dict[str, Iterable[str]] = {}
    if parts is not None:
        columns["measure" if name == "passes" else "benchmark"] = parts
    whose = f"the score of {first['a']}"
    if parts is None or not is_one_pair:
        columns["model"], whose = rows["a"], "the model's score"
    if is_one_pair or comparison.has_baseline:
        legend = f"The difference is {whose} minus that of {first['b']}."
    else:
        columns["compared\nwith"] = rows["b"]
        legend = "The difference is the first model's score minus the second's."
    columns |= _difference_columns(words, rows)
    if "judge_difference" in rows:  # in place of the p-value, so that the table fits a page
        columns["by judge\nalone"] = map(words.form.bare, rows["judge_difference"])
    elif comparison.gate is None:
        columns["adjusted\np-value" if is_adjusted else "p-value"] = map(p_text, rows["p_adjusted"])
    if comparison.gate is None:
        columns["verdict"] = rows["verdict"].map(_VERDICTS)
        legend += _verdict_legend(rows, is_adjusted)
    else:
        is_summed_up = parts is None and (comparison.benchmarks is not None or comparison.passes is not None)
        decided = deciding_rows(comparison).loc[rows["a"]] if is_summed_up else rows.assign(part=None)
        columns["decision"] = map(_decision_text, decided["decision"], decided["obstacle"], decided["part"])
        best_case = words.units.sign * rows["low" if words.units.lower_is_better else "high"]
        if ((best_case < -first["margin"]) & (rows["decision"] == "unclear") & rows["obstacle"].isna()).any():
            legend += " Among so many tests, an interval beyond the margin is not always enough for a fail."
        if (decided["obstacle"] == LACKING).any():
            legend += " A comparison cannot pass while rows are missing, whatever its interval."
        if is_summed_up:
            legend += " The decision covers all of the model's tests, and not only this difference."
    table, legend = Table.of(columns, _WORD_COLUMNS, name=name), legend + _causes_legend(rows)
    return replace(table, caption=title(words, subject_of(comparison, name)), legend=legend)


def suite_table(comparison: Comparison, words: PairWords) -> Table:
    """Tabulate one pair's difference in the suite's average, and then in each benchmark."""
    assert comparison.benchmarks is not None
    rows = pd.concat([comparison.differences.assign(benchmark="(average)"), comparison.benchmarks])
    return replace(pairs_table(comparison, words, "benchmarks", rows), name="differences")


def standings_table(comparison: Comparison, words: PairWords) -> Table:
    """Tabulate each model against the next, and count the models that it is shown to beat."""
    table, pairs = comparison.differences, neighbours(comparison.differences)
    wins = pd.concat([table[side][table["verdict"] == f"{side} better"] for side in "ab"]).value_counts()
    against_next = {
        header.replace("difference", "difference\nfrom next"): cells
        for header, cells in _difference_columns(words, pairs).items()
    } | {"verdict": pairs["verdict"].map(_VERDICTS).tolist()}
    columns = {
        "model": comparison.models,
        **{header: [*cells, ""] for header, cells in against_next.items()},
        "models\nit beats": [str(wins.get(model, 0)) for model in comparison.models],
    }
    legend = (
        "Each model is compared with the one in the next row. The last column counts all the models that "
        f"it is shown to beat.{_verdict_legend(pairs, True)}{_causes_legend(table)}"
    )
    shown = Table.of(columns, _WORD_COLUMNS, name="standings")
    return replace(shown, caption=title(words, "Each model against the next"), legend=legend)


def benchmark_counts_table(comparison: Comparison, words: PairWords) -> Table:
    """Count each benchmark's verdicts, or a gate's decisions."""
    table = comparison.benchmarks
    assert table is not None
    column, kinds = ("verdict", _VERDICTS) if comparison.gate is None else ("decision", _DECISIONS)
    found = pd.crosstab(table["benchmark"], table[column])
    found = found.reindex(table["benchmark"].unique(), columns=list(kinds), fill_value=0)
    counts = {header: [f"{count:,}" for count in found[kind]] for kind, header in kinds.items()}
    legend = "The columns count pairs of models, by the verdict on the one that has the better average."
    return replace(
        Table.of({"benchmark": found.index, **counts}, name="benchmark_verdicts"),
        caption=title(words, SUBJECTS["benchmarks"]),
        legend="The columns count the candidates." if comparison.has_baseline else legend,
    )


def _difference_columns(words: PairWords, rows: pd.DataFrame) -> dict[str, list[str]]:
    """Write the differences and their limits."""
    form, alternative = words.form, words.first["alternative"]
    limits = [form.gap_limits(low, high, alternative, "") for low, high in rows[["low", "high"]].to_numpy()]
    limits = [with_warning_mark(text, why or None) for text, why in zip(limits, rows["warning"], strict=True)]
    return {
        "difference\n(points)" if form.in_percent else "difference": list(map(form.bare, rows["difference"])),
        f"{words.level}\n{interval_noun(alternative)}": limits,
    }


def _verdict_legend(rows: pd.DataFrame, is_adjusted: bool) -> str:
    """Give the sentences to append that say how to read the verdicts."""
    text = " The verdicts are corrected for making several comparisons, but the intervals are not"
    is_unclear = rows["verdict"] == "unclear"
    if (is_unclear & ((rows["low"] > 0) | (rows["high"] < 0))).any():
        text += ", so an interval can exclude 0 while its verdict is unclear"
    is_adjusted = is_adjusted and bool((rows["verdict"] != "no test").any())
    own = rows["p_value"]  # the largest is unchanged by any stepwise correction, and a tiny one is not shown
    if (rows["p_adjusted"].eq(own) & own.between(0.001, own.max(), "left")).any():
        text += ". An adjusted p-value can equal the unadjusted one, but is never lower"
    return (f"{text}." if is_adjusted else "") + (
        ' "Unclear" does not mean equal.' if is_unclear.any() else ""
    )


def _causes_legend(rows: pd.DataFrame) -> str:
    """Give the sentences to append that say why rows have a warning or no test, for a table on its own."""
    text = ""
    for column, subject in (
        ("warning", 'A result marked "!" is not to be trusted'),
        ("reason", "A test is missing"),
    ):
        causes = [cause for cause in rows[column].dropna().unique() if cause]
        text += "".join(f" {subject}: {cause}." for cause in causes[:_MAX_CAUSES])
        text += f" There are {len(causes):,} such reasons in all." if len(causes) > _MAX_CAUSES else ""
    return text


def deciding_rows(comparison: Comparison) -> pd.DataFrame:
    """Find for each candidate of a gate the first of its rows with its worst decision, the failed first.

    The table is indexed by candidate, and `part` names the row's benchmark or measure, if any.
    """
    tables = [table for name, table in comparison.tables().items() if name != "gate"]
    rows = pd.concat([table.assign(part=part_names(table)) for table in tables])
    rows = rows.sort_values("decision", key=lambda column: column.map(_URGENCY), kind="stable")
    return rows.drop_duplicates("a").set_index("a")


def _decision_text(decision: str, obstacle: object, part: object) -> str:
    """Write a decision, with what stood in the way of a pass or else the test that did not pass."""
    if isinstance(obstacle, str):
        return f"{decision} ({'rows missing' if obstacle == LACKING else obstacle})"
    return f"{decision} in {part}" if isinstance(part, str) else decision
