"""`simkit compare` in words and tables, for the terminal and for the report."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from simkit.analyses.compare.analysis import Comparison
from simkit.analyses.phrases import (
    UNBOUNDED_ASSUMPTION,
    average_meaning,
    average_name,
    built_for_note,
    decimals,
    direction_note,
    population,
    scope_note,
    unlabelled_note,
)
from simkit.core.errors import counted
from simkit.core.formatting import p_text, percent
from simkit.core.targets import serves
from simkit.core.units import Units
from simkit.report.blocks import Block, Heading, Table, Text, note_blocks

# All are judgements of what reads well.
_MAX_PAIRS_SHOWN = 15  # with more, the terminal and the figure show only each model against the next
_BENCHMARK_ROWS_IN_TERMINAL, _BENCHMARK_ROWS_IN_PAGE = 24, 60  # with more, verdicts are counted by benchmark
_MAX_PAIRS_IN_PAGE = 5000
_VERDICTS = ["a better", "b better", "unclear", "no test"]
_IGNORED = {
    "crossed": ("the crossed factor", "its intervals may be much too narrow"),
    "gold": ("the gold labels", "its differences are those of the judge's scores"),
}


def summary(comparison: Comparison) -> list[Block]:
    """Write what the terminal shows: every pair, or the standings if there are many, and the conclusion."""
    table, heading = comparison.differences, Heading(_title(comparison))
    if len(table) <= _MAX_PAIRS_SHOWN:
        shown: list[Block] = [_pairs_table(comparison, table)]
    else:
        text = f"Beaten means shown to be worse. --out and --json hold all {len(table):,} pairs."
        shown = [_standings_table(comparison), Text(text)]
    by_benchmark = _benchmarks_section(comparison, _BENCHMARK_ROWS_IN_TERMINAL)
    return [heading, *shown, *_conclusion(comparison), *by_benchmark]


def _standings_table(comparison: Comparison) -> Table:
    """Tabulate each model's lead over the next, and how many models it is shown to beat."""
    table = comparison.differences
    wins = pd.concat([table[side][table["verdict"] == f"{side} better"] for side in "ab"]).value_counts()
    pairs = _pairs_table(comparison, neighbours(table))
    leads = [*(row[2:-1] for row in pairs.rows), [""] * len(pairs.header[2:-1])]
    rows = [
        [model, *lead, str(wins.get(model, 0))] for model, lead in zip(comparison.models, leads, strict=True)
    ]
    lead = "less\nthe next" if comparison.units.lower_is_better else "lead over\nthe next"
    return Table(["model", lead, *pairs.header[3:-1], "models\nbeaten"], rows, name="standings")


def page(comparison: Comparison) -> list[Block]:
    """Write the HTML report, which adds the notes, the figures and every pair."""
    from simkit.analyses.compare.figures import benchmark_picture, difference_pictures

    table = comparison.differences
    many = len(table) > _MAX_PAIRS_SHOWN
    shown = neighbours(table) if many else table
    blocks: list[Block] = [
        Heading(_title(comparison)),
        *_conclusion(comparison),
        *note_blocks(comparison.notes),
        *difference_pictures(comparison, shown, _title(comparison)),
        _folded_table(comparison, table, "Every pair") if many else _pairs_table(comparison, table),
        *_benchmarks_section(comparison, _BENCHMARK_ROWS_IN_PAGE),
    ]
    if (by_benchmark := comparison.benchmarks) is not None:
        blocks.append(benchmark_picture(comparison, shown, _title(comparison, "Differences by benchmark")))
        if len(by_benchmark) > _BENCHMARK_ROWS_IN_PAGE and len(table) > 1:
            blocks.append(_folded_table(comparison, by_benchmark, "Every pair in every benchmark"))
    return blocks


def _folded_table(comparison: Comparison, pairs: pd.DataFrame, title: str) -> Table:
    """Tabulate as many pairs as a page can hold, to be shown when the reader opens the title."""
    table = _pairs_table(comparison, pairs.head(_MAX_PAIRS_IN_PAGE))
    if len(pairs) > _MAX_PAIRS_IN_PAGE:
        title += f" (the first {_MAX_PAIRS_IN_PAGE:,}; {table.name}.csv has all)"
    return replace(table, folded=title)


def _benchmarks_section(comparison: Comparison, most_rows: int) -> Iterator[Block]:
    """Show a suite's differences by benchmark, or count the verdicts of several pairs in too many rows."""
    if (table := comparison.benchmarks) is None:
        return
    subject = (
        "{} (a) less {} (b)".format(*comparison.models) if len(comparison.models) == 2 else "Differences"
    )
    yield Heading(_title(comparison, f"{subject} by benchmark"))
    verdicts = pd.crosstab(table["benchmark"], table["verdict"])
    verdicts = verdicts.reindex(table["benchmark"].unique(), columns=_VERDICTS, fill_value=0)
    if len(table) <= most_rows or len(comparison.differences) == 1:
        yield _pairs_table(comparison, table)
    else:
        counts = {verdict: [f"{count:,}" for count in verdicts[verdict]] for verdict in _VERDICTS}
        yield Table.of({"benchmark": verdicts.index, **counts}, name="benchmark_verdicts")
        yield Text("These count pairs, in which a is the model listed first. --out and --json hold each.")
    ahead, behind, unclear, _ = verdicts.sum()
    level = percent(1 - table["confidence_level"].iloc[0])
    if tests := ahead + behind + unclear:
        reversals = f" In {behind:,} of them b, which is listed later, is the better." if behind else ""
        yield Text(
            f"The models differ in {ahead + behind:,} of {counted(tests, 'test')} at the {level} level, "
            f"after Holm's adjustment over all pairs and benchmarks together.{reversals} The tests of the "
            "average are adjusted apart from these."
        )


def neighbours(pairs: pd.DataFrame) -> pd.DataFrame:
    """Keep each model's pair with the model ranked next, which is its first row in a table in rank order."""
    return pairs.drop_duplicates("a")


def cautions(comparison: Comparison) -> list[str]:
    """Warn if the method was built for another target. With --json this becomes a note."""
    first = comparison.differences.iloc[0]
    own, target = first["built_for"], first["target"]
    if serves(own, target, comparison.labelled or "crossed" in comparison.features):
        return []
    return [built_for_note(first["method"], own, "a test", target)]


def _ignored(comparison: Comparison) -> list[str]:
    """List the features of the results, among the keys of `_IGNORED`, that the method does not use."""
    return [name for name in _IGNORED if name in str(comparison.differences.iloc[0].get("ignores"))]


def _title(comparison: Comparison, subject: str | None = None) -> str:
    """Say all that is needed to read a table or a figure, since this is also its caption."""
    first, features, ignored = comparison.differences.iloc[0], comparison.features, _ignored(comparison)
    subject = subject or ("Differences over the suite" if "benchmarks" in features else "Differences")
    average = average_name(first["average"], features)
    parts = [f"{subject} for {first['target']}", average, f"by {first['method']}"]
    if "gold" in features and "gold" not in ignored:
        parts.append("corrected by gold labels")
    if ignored:
        parts.append(f"ignoring {' and '.join(_IGNORED[name][0] for name in ignored)}")
    if comparison.units.lower_is_better:
        parts.append("lower is better")
    return ", ".join(parts)


def _pairs_table(comparison: Comparison, pairs: pd.DataFrame) -> Table:
    """Tabulate each pair's difference, interval, adjusted p-value and verdict, and any benchmark or judge."""
    level, digits = percent(pairs["confidence_level"].iloc[0]), comparison.units.digits + 1
    by_benchmark, judged = "benchmark" in pairs, "judge_difference" in pairs
    named_in_heading = by_benchmark and len(comparison.differences) == 1
    columns: dict[str, Iterable[str]] = {
        **({"benchmark": pairs["benchmark"]} if by_benchmark else {}),
        **({} if named_in_heading else {"a": pairs["a"], "b": pairs["b"]}),
        "a − b": decimals(pairs["difference"], digits),
        **{f"{level}\n{end}": decimals(pairs[end], digits) for end in ("low", "high")},
        **({"judge\nalone": decimals(pairs["judge_difference"], digits)} if judged else {}),
        "adj.\np": map(p_text, pairs["p_adjusted"]),
        "verdict": pairs["verdict"],
    }
    return Table.of(columns, ["a", "b"], name="benchmarks" if by_benchmark else "differences")


def _conclusion(comparison: Comparison) -> list[Block]:
    """State the main finding, then what the tests speak for."""
    table = comparison.differences
    first = table.iloc[0]
    features, ignored, units = comparison.features, _ignored(comparison), comparison.units
    text = _one_pair_finding(first, units) if len(table) == 1 else _many_pairs_finding(table)
    text += direction_note(units, features)
    for what, consequence in (_IGNORED[name] for name in ignored):
        text += f" But {first['method']} does not use {what}, so {consequence}."
    used = features - {*ignored}
    speaks_for = population(first["target"], comparison.labelled, used)
    meaning = " ".join(cautions(comparison)) or f"The tests speak for the difference on {speaks_for}."
    whose = "suite's" if "benchmarks" in features else first["average"]
    meaning += f"{scope_note(used)} In the {whose} average {average_meaning(first['average'], features)}."
    meaning += unlabelled_note(comparison.labelled)
    if "gold" in features and "gold" not in ignored:
        meaning += " The correction needs the labelled prompts to be a random sample."
    if "unbounded" in features and first["method"] == "robust":
        meaning += f" {UNBOUNDED_ASSUMPTION}"
    if len(table) > 1:
        meaning += " Each interval is for its own pair, so it can leave out 0 where the verdict is unclear."
        meaning += " Unclear does not mean equal."
    return [Text(text, strong=True), Text(meaning)]


def _many_pairs_finding(table: pd.DataFrame) -> str:
    """Say how many pairs differ, and how the top model fares against the rest."""
    first, tested = table.iloc[0], table[table["verdict"] != "no test"]
    if tested.empty:
        return f"No pair could be tested: {first['reason']}."
    own = table["verdict"][table["a"] == first["a"]]
    losses = (own == "b better").sum()
    behind = f", and worse than {losses}" if losses else ""
    return (
        f"{tested['verdict'].str.endswith('better').sum():,} of {counted(len(tested), 'tested pair')} "
        f"differ at the {percent(1 - first['confidence_level'])} level, after Holm's adjustment. Listed "
        f"first by score, {first['a']} is shown to be better than {(own == 'a better').sum() or 'none'} of "
        f"the other {len(own)}{behind}."
    )


def _one_pair_finding(row: "pd.Series[Any]", units: Units) -> str:
    """Say which of two models is better, or that the data do not show it."""
    if row["verdict"] == "no test":
        return f"{row['a']} and {row['b']} cannot be compared: {row['reason']}."
    gap, low, high = decimals(row[["difference", "low", "high"]], units.digits + 1)
    figures = (
        f"a − b is {gap}, with a {percent(row['confidence_level'])} interval of {low} to {high} "
        f"(p {p_text(row['p_value'])})"
    )
    if row["verdict"] == "unclear":
        return (
            f"These data do not show which of {row['a']} and {row['b']} is better, nor that they are "
            f"equal: {figures}."
        )
    winner, loser = (row["a"], row["b"]) if row["verdict"] == "a better" else (row["b"], row["a"])
    return f"{winner} is better than {loser}: {figures}."
