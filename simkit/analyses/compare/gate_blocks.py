"""What a gate adds to the report of `compare`: its decision, its rule, and its columns."""

from collections.abc import Iterator

import pandas as pd

from simkit.analyses.compare.analysis import Comparison
from simkit.analyses.compare.gate import overall_decision
from simkit.analyses.compare.pair_tables import part_names
from simkit.analyses.phrases import decimals
from simkit.core.errors import listed
from simkit.report.blocks import Text

OVER_ALL_TESTS = "over all\nits tests"  # the header of the decision on a candidate as a whole


def decision_blocks(comparison: Comparison) -> Iterator[Text]:
    """State any gate's decision with its reason, then what would settle it."""
    if comparison.gate is None:
        return
    gate = comparison.gate.iloc[0]
    yield Text(f"{gate['decision'].upper()}: {gate['reason']}", strong=True, one_line=True)
    if gate["decision"] == "unclear":
        yield Text(gate["advice"])


def default_target_note(comparison: Comparison) -> list[str]:
    """Say that the target is not the usual default, if a margin changed it."""
    if comparison.gate is None or not comparison.gate["target_is_default"].iloc[0]:
        return []
    return ["With a margin the target defaults to new_prompts; --target chooses another."]


def _has_own_fail_limit(comparison: Comparison) -> bool:
    """Say whether a gate fails on another limit than the end of the interval that its table shows."""
    assert comparison.gate is not None
    gate = comparison.gate.iloc[0]
    return bool(gate["tests"] > 1 or gate["alternative"] != "two-sided" or _has_uncounted_rows(comparison))


def _has_uncounted_rows(comparison: Comparison) -> bool:
    """Say whether a gate's candidates lack rows that the user has not said how to count."""
    assert comparison.gate is not None
    return bool(comparison.gate["missing"].isna().all() and comparison.differences["lacking"].any())


def gate_rule(comparison: Comparison) -> str:
    """Say how the decision follows from the tables."""
    assert comparison.gate is not None
    gate, units = comparison.gate.iloc[0], comparison.units
    edge = f"{-units.sign * gate['margin'] + 0:g}"
    good, bad = ("below", "above") if units.lower_is_better else ("above", "below")
    near, far = ("high", "low") if units.lower_is_better else ("low", "high")
    limit = "fail limit" if _has_own_fail_limit(comparison) else far
    text = f"A row passes if its {near} is {good} {edge}, and fails if its {limit} is {bad} that."
    allowances = [f"allows for the {gate['tests']:,} tests"] if gate["tests"] > 1 else []
    if _has_uncounted_rows(comparison):
        allowances.append("gives any lacking rows the best score")
    if allowances:
        text += f" The fail limit {' and '.join(allowances)}."
    if gate["tests"] > 1:
        text += " The gate passes if every row does, and fails if any does."
    table = comparison.differences
    if len(worse := table["a"][(table["decision"] == "pass") & (table["verdict"] == "b better")]):
        text += f" Shown to be worse, but by less than the margin: {listed(worse, 5)}."
    return text


def decision_columns(comparison: Comparison, rows: pd.DataFrame) -> dict[str, list[str]]:
    """Format the last columns of a gate's table: any fail limit, and the decision with any obstacle.

    If a candidate has rows in other tables, its first row also gets the decision over all of them.
    """
    limits = {"fail\nlimit": decimals(rows["fail_limit"], comparison.units.digits + 1)}
    decisions = [
        decision if pd.isna(obstacle) else f"{decision} ({obstacle})"
        for decision, obstacle in zip(rows["decision"], rows["obstacle"], strict=True)
    ]
    columns = (limits if _has_own_fail_limit(comparison) else {}) | {"decision": decisions}
    parts = [table for table in (comparison.benchmarks, comparison.passes) if table is not None]
    if parts and part_names(rows) is None:
        by_candidate = pd.concat([rows, *parts]).groupby("a")["decision"].agg(overall_decision)
        columns[OVER_ALL_TESTS] = rows["a"].map(by_candidate).tolist()
    return columns


def decision_line(comparison: Comparison) -> str:
    """Give a line to append to a figure's title with any gate's decision, which other rows may have made."""
    if comparison.gate is None:
        return ""
    gate = comparison.gate.iloc[0]
    scope = f" over all {gate['tests']:,} tests" if gate["tests"] > 1 else ""
    return f"\nThe gate's decision{scope}: {gate['decision']}"
