"""`simkit compare` in words and tables, for the terminal and for the report."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from simkit.analyses.compare.analysis import Comparison
from simkit.analyses.compare.gate import is_for_narrower_target
from simkit.analyses.compare.gate_blocks import (
    OVER_ALL_TESTS,
    decision_blocks,
    decision_columns,
    default_target_note,
    gate_rule,
)
from simkit.analyses.compare.gate_words import difference_with_limits
from simkit.analyses.compare.pair_tables import part_names
from simkit.analyses.pass_k import passes_meaning
from simkit.analyses.phrases import (
    ADJUSTMENT_NAMES,
    ANYTIME_ASSUMPTION,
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
from simkit.core.targets import LIMIT_COLUMNS, serves
from simkit.core.units import Units
from simkit.report.blocks import Block, Heading, Table, Text, note_blocks

# All are judgements of what reads well.
_MAX_PAIRS_SHOWN = 15  # with more, the terminal and the figure show only each model against the next
_BENCHMARK_ROWS_IN_TERMINAL, _BENCHMARK_ROWS_IN_PAGE = 24, 60  # with more, verdicts are counted by benchmark
_MAX_PAIRS_IN_PAGE = 5000
_VERDICTS = ["a better", "b better", "unclear", "no test"]
_DECISIONS = ["pass", "unclear", "fail"]
_PASSES_SUBJECT = "Differences in pass@k and pass^k"
_SIDES = {"greater": "higher than", "less": "lower than"}
_IGNORED = {
    "crossed": ("the crossed factor", "its intervals may be much too narrow"),
    "gold": ("the gold labels", "its differences are those of the judge's scores"),
}


def summary(comparison: Comparison) -> list[Block]:
    """Write what the terminal shows: the answer, every pair or else the standings, and how to read them."""
    table, heading = comparison.differences, Heading(_title(comparison))
    if len(table) <= _MAX_PAIRS_SHOWN or comparison.has_baseline:
        shown: list[Block] = [_pairs_table(comparison, table)]
    else:
        text = f"Beaten means shown to be worse. --out and --json hold all {len(table):,} pairs."
        shown = [_standings_table(comparison), Text(text)]
    by_benchmark = _benchmarks_section(comparison, _BENCHMARK_ROWS_IN_TERMINAL)
    parts = [*by_benchmark, *_passes_section(comparison, in_page=False)]
    finding, scope = _conclusion(comparison)
    if comparison.gate is None:
        return [heading, finding, *shown, scope, *parts]
    return [*decision_blocks(comparison), heading, *shown, *parts, finding, scope]  # one rule for all tables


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
    from simkit.analyses.compare.figures import difference_pictures, parts_picture

    table = comparison.differences
    many = len(table) > _MAX_PAIRS_SHOWN and not comparison.has_baseline
    shown = neighbours(table) if many else table
    blocks: list[Block] = [
        *decision_blocks(comparison),
        Heading(_title(comparison)),
        *_conclusion(comparison),
        *note_blocks(comparison.notes),
        *difference_pictures(comparison, shown, _title(comparison)),
        _folded_table(comparison, table, "Every pair") if many else _pairs_table(comparison, table),
        *_benchmarks_section(comparison, _BENCHMARK_ROWS_IN_PAGE),
    ]
    if (by_benchmark := comparison.benchmarks) is not None:
        title = _title(comparison, "Differences by benchmark")
        blocks.append(parts_picture(comparison, "benchmarks", shown, title))
        if len(by_benchmark) > _BENCHMARK_ROWS_IN_PAGE and len(table) > 1:
            blocks.append(_folded_table(comparison, by_benchmark, "Every pair in every benchmark"))
    if comparison.passes is not None:
        picture = parts_picture(comparison, "passes", shown, _title(comparison, _PASSES_SUBJECT))
        blocks += [*_passes_section(comparison, in_page=True), picture]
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
    first = table.iloc[0]
    subject = f"{first['a']} (a) less {first['b']} (b)" if len(comparison.models) == 2 else "Differences"
    yield Heading(_title(comparison, f"{subject} by benchmark"))
    column, kinds = ("verdict", _VERDICTS) if comparison.gate is None else ("decision", _DECISIONS)
    if len(table) <= most_rows or len(comparison.differences) == 1:
        yield _pairs_table(comparison, table)
    else:
        found = pd.crosstab(table["benchmark"], table[column])
        found = found.reindex(table["benchmark"].unique(), columns=kinds, fill_value=0)
        counts = {kind: [f"{count:,}" for count in found[kind]] for kind in kinds}
        yield Table.of({"benchmark": found.index, **counts}, name="benchmark_verdicts")
        role = "the candidate" if comparison.has_baseline else "the model listed first"
        yield Text(f"These count pairs, in which a is {role}. --out and --json hold each.")
    ahead, behind, unclear, _ = table["verdict"].value_counts().reindex(_VERDICTS, fill_value=0)
    if comparison.gate is None and (tests := ahead + behind + unclear):
        role = "the baseline" if comparison.has_baseline else "which is listed later"
        reversals = f" In {behind:,} of them b, {role}, is the better." if behind else ""
        yield Text(
            f"The models differ in {ahead + behind:,} of {counted(tests, 'test')} at the "
            f"{percent(1 - first['confidence_level'])} level, after Holm's adjustment over all pairs and "
            f"benchmarks together.{reversals} The tests of the average are adjusted apart from these."
        )


def _passes_section(comparison: Comparison, in_page: bool) -> Iterator[Block]:
    """Show the differences in pass@k and pass^k; in the terminal, for the pairs that its first table has."""
    if (table := comparison.passes) is None:
        return
    pairs = comparison.differences
    yield Heading(_title(comparison, _PASSES_SUBJECT))
    text = passes_meaning("crossed" in comparison.features, comparison.units.lower_is_better)
    if len(pairs) <= _MAX_PAIRS_SHOWN or comparison.has_baseline:
        yield _pairs_table(comparison, table)
    elif in_page:
        yield _folded_table(comparison, table, "Every pair and k")
    else:
        yield _pairs_table(comparison, table.merge(neighbours(pairs)[["a", "b"]]))
        text += " These are each model against the next. --out and --json hold every pair."
    if comparison.gate is None:
        text += " The p-values have Holm's adjustment over all pairs and k together."
    yield Text(text)


def neighbours(pairs: pd.DataFrame) -> pd.DataFrame:
    """Keep each model's pair with the model ranked next, which is its first row in a table in rank order."""
    return pairs.drop_duplicates("a")


def cautions(comparison: Comparison) -> list[str]:
    """Give what --json must not hide, as notes: a method built for another target, and a gate's decision."""
    decision = [block.text for block in decision_blocks(comparison)]
    return [*_off_target(comparison), *default_target_note(comparison), *decision]


def _off_target(comparison: Comparison) -> list[str]:
    """Warn if the method was built for another target. A gate may rest on one that draws more again."""
    first = comparison.differences.iloc[0]
    method, own, target = first["method"], first["built_for"], first["target"]
    has_groups = comparison.labelled or "crossed" in comparison.features
    if serves(own, target, has_groups):
        return []
    if comparison.gate is None or is_for_narrower_target(own, target, has_groups):
        return [built_for_note(method, own, "a test", target)]
    speaks_for = population(own, comparison.labelled, comparison.features)
    return [f"{method} is built for {own}, so the decision speaks for {speaks_for}, which asks more."]


def _ignored(comparison: Comparison) -> list[str]:
    """List the features of the results, among the keys of `_IGNORED`, that the method does not use."""
    return [name for name in _IGNORED if name in str(comparison.differences.iloc[0].get("ignores"))]


def _title(comparison: Comparison, subject: str | None = None) -> str:
    """Say all that is needed to read a table or a figure, since this is also its caption."""
    first, features, ignored = comparison.differences.iloc[0], comparison.features, _ignored(comparison)
    subject = subject or ("Differences over the suite" if "benchmarks" in features else "Differences")
    average = average_name(first["average"], features)
    parts = [f"{subject} for {first['target']}", average, f"by {first['method']}"]
    if first["alternative"] != "two-sided":
        parts.append("one-sided")
    if "gold" in features and "gold" not in ignored:
        parts.append("corrected by gold labels")
    if ignored:
        parts.append(f"ignoring {' and '.join(_IGNORED[name][0] for name in ignored)}")
    if comparison.units.lower_is_better:
        parts.append("lower is better")
    return ", ".join(parts)


def _pairs_table(comparison: Comparison, pairs: pd.DataFrame) -> Table:
    """Tabulate each pair's difference, limits and verdict or decision, with any benchmark, k or judge."""
    first, digits, parts = pairs.iloc[0], comparison.units.digits + 1, part_names(pairs)
    name = "differences" if parts is None else "benchmarks" if "benchmark" in pairs else "passes"
    named_in_heading = name == "benchmarks" and len(comparison.differences) == 1
    ends = LIMIT_COLUMNS[first["alternative"]]
    columns: dict[str, Iterable[str]] = {
        **({} if parts is None else {"measure" if name == "passes" else "benchmark": parts}),
        **({} if named_in_heading else {"a": pairs["a"], "b": pairs["b"]}),
        "a − b": decimals(pairs["difference"], digits),
        **{f"{percent(first['confidence_level'])}\n{end}": decimals(pairs[end], digits) for end in ends},
    }
    if "judge_difference" in pairs:
        columns["judge\nalone"] = decimals(pairs["judge_difference"], digits)
    if comparison.gate is None:
        columns |= {"adj.\np": map(p_text, pairs["p_adjusted"]), "verdict": pairs["verdict"]}
    else:
        columns |= decision_columns(comparison, pairs)
    return Table.of(columns, ["a", "b", "decision", OVER_ALL_TESTS], name=name)


def _finding(comparison: Comparison) -> str:
    """State the main finding, or for a gate, which has stated it already, the rule."""
    table = comparison.differences
    if comparison.gate is not None:
        return gate_rule(comparison)
    if len(table) == 1:
        return _one_pair_finding(table.iloc[0], comparison.units)
    if (table["verdict"] == "no test").all():
        return f"No pair could be tested: {table['reason'].iloc[0]}."
    return _candidates_finding(table) if comparison.has_baseline else _many_pairs_finding(table)


def _conclusion(comparison: Comparison) -> list[Block]:
    """State the main finding, then what the tests speak for."""
    table = comparison.differences
    first = table.iloc[0]
    features, ignored, units = comparison.features, _ignored(comparison), comparison.units
    text = _finding(comparison) + direction_note(units, features)
    for what, consequence in (_IGNORED[name] for name in ignored):
        text += f" But {first['method']} does not use {what}, so {consequence}."
    used = features - {*ignored}
    speaks_for = population(first["target"], comparison.labelled, used)
    scope = _off_target(comparison) or [f"The tests speak for the difference on {speaks_for}."]
    meaning = " ".join([*default_target_note(comparison), *scope])
    whose = "suite's" if "benchmarks" in features else first["average"]
    meaning += f"{scope_note(used)} In the {whose} average {average_meaning(first['average'], features)}."
    meaning += unlabelled_note(comparison.labelled)
    if "gold" in features and "gold" not in ignored:
        meaning += " The correction needs the labelled prompts to be a random sample."
    if "unbounded" in features and first["method"] == "robust":
        meaning += f" {UNBOUNDED_ASSUMPTION}"
    if first["method"] == "anytime" and not ignored:
        meaning += f" {ANYTIME_ASSUMPTION}"
    if first["method"] == "robust" and first["alternative"] != "two-sided":
        meaning += " A one-sided test gains nothing with robust, whose misses can all fall on one side."
        if len(table) > 1 and comparison.gate is None:
            meaning += " Two-sided tests may show more, since they can use the step-down adjustment."
    if len(table) > 1 and comparison.gate is None:
        meaning += " Each interval is for its own pair, so it can leave out 0 where the verdict is unclear."
        meaning += " Unclear does not mean equal."
    return [Text(text, strong=comparison.gate is None), Text(meaning)]


def _level_and_adjustment(row: "pd.Series[Any]") -> str:
    return f"at the {percent(1 - row['confidence_level'])} level, after {ADJUSTMENT_NAMES[row['adjustment']]}"


def _candidates_finding(table: pd.DataFrame) -> str:
    """Say how many candidates are shown to be better than the baseline, and how many worse."""
    first, verdicts = table.iloc[0], table["verdict"][table["verdict"] != "no test"]
    if first["alternative"] == "two-sided":
        ahead, behind = ((verdicts == f"{side} better").sum() for side in "ab")
        found = f"{ahead:,} to be better than {first['b']} and {behind:,} to be worse"
    else:
        found = f"{(verdicts != 'unclear').sum():,} to score {_SIDES[first['alternative']]} {first['b']}"
    tested = counted(len(verdicts), "tested candidate")
    return f"Of {tested}, these data show {found}, {_level_and_adjustment(first)}."


def _many_pairs_finding(table: pd.DataFrame) -> str:
    """Say how many pairs differ, and how the top model fares against the rest."""
    first, tested = table.iloc[0], table[table["verdict"] != "no test"]
    own = table["verdict"][table["a"] == first["a"]]
    losses = (own == "b better").sum()
    behind = f", and worse than {losses}" if losses else ""
    return (
        f"{tested['verdict'].str.endswith('better').sum():,} of {counted(len(tested), 'tested pair')} "
        f"differ {_level_and_adjustment(first)}. Listed first by score, {first['a']} is shown to be better "
        f"than {(own == 'a better').sum() or 'none'} of the other {len(own)}{behind}."
    )


def _one_pair_finding(row: "pd.Series[Any]", units: Units) -> str:
    """Say which of two models is better, or that the data do not show it."""
    if row["verdict"] == "no test":
        return f"{row['a']} and {row['b']} cannot be compared: {row['reason']}."
    figures = f"a − b is {difference_with_limits(row, units)} (p {p_text(row['p_value'])})"
    if row["verdict"] != "unclear":
        winner, loser = (row["a"], row["b"]) if row["verdict"] == "a better" else (row["b"], row["a"])
        return f"{winner} is better than {loser}: {figures}."
    if row["alternative"] != "two-sided":
        claim = f"{row['a']} scores {_SIDES[row['alternative']]} {row['b']}"
        return f"These data do not show that {claim}: {figures}."
    return (
        f"These data do not show which of {row['a']} and {row['b']} is better, nor that they are equal: "
        f"{figures}."
    )
