"""What a plan says: how the benchmark fares as it is, and then what to add, from the least change on."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from simkit.analyses.phrases import population
from simkit.analyses.plan.analysis import Plan
from simkit.analyses.plan.options import EXTENSIONS
from simkit.core.errors import counted
from simkit.core.formatting import amount, number, percent, share
from simkit.planning.designs import Counts
from simkit.planning.variances import CAUTION
from simkit.report.blocks import Text

Row = dict[Any, Any]

_FEATURE_COLUMNS = {"crossed": "crossed_cost", "gold": "gold_cost", "benchmarks": "benchmarks"}
"""The column that `Plan.assumptions` has only if the pilot has each feature."""


def verdict(plan: Plan) -> Iterator[Text]:
    """Yield the plan's findings in order. The state of the pilot and the answer stand out."""
    rows, answer = _by_kind(plan.designs), plan.designs["kind"][0]
    if "pilot" in rows:
        yield Text(f"As it is, {_describe_pilot(plan, rows['pilot'])}", strong=True)
    if "pilot" not in rows or answer == "given":
        if "pilot" not in rows or not is_same_design(rows["pilot"], rows[answer]):
            yield Text(_describe_whole(plan, rows[answer]), strong=True)
    elif pd.isna(rows["pilot"]["reason"]):
        yield from _what_would_do(plan, rows, answer)
    else:
        yield from _what_to_add(plan, rows, answer)
    if "gold_alone" in rows:
        yield Text(_describe_gold_alone(plan, rows["gold_alone"]))
    if "cautious" in rows and pd.isna(rows[answer]["reason"]):
        yield from _where_caution_departs(plan, rows["cautious"], rows[answer])


def features_of(plan: Plan) -> list[str]:
    """List the features that the pilot had."""
    return [feature for feature, column in _FEATURE_COLUMNS.items() if column in plan.assumptions]


def is_same_design(first: Row, second: Row) -> bool:
    """Say whether two rows have the same design and cost. Unreachable ones have no cost, and never do."""
    return bool(first["cost"] == second["cost"]) and all(
        first.get(name) == second.get(name) for name in (*Counts._fields, "equalised")
    )


def describe_equality(plan: Plan, row: Row) -> str:
    """Say which counts a design has the same everywhere, though the pilot does not."""
    where = {
        "clusters": f"equally many {'clusters' if _is_clustered(plan) else 'prompts'} in every benchmark",
        "prompts": "equally many prompts in every cluster",
        "crossed_values": "equally many crossed values in every benchmark",
    }
    return " and ".join(where[name] for name in row["equalised"].split(", "))


def format_size(size: float) -> str:
    """Write a width or a difference to 3 significant digits, without an exponent."""
    return number(size, _digits(size) - 1) if math.isfinite(size) else "–"


def format_achieved(row: Row) -> str:
    """Write a design's width, or its power as a percentage, with the Monte Carlo SE if it was simulated."""
    if pd.isna(row["wanted_width"]):
        return (
            share(row["power"], row["power_mcse"]) if row["replications"] else number(100 * row["power"], 1)
        )
    digits = _digits(row["wanted_width"])
    return (
        amount(row["width"], row["width_mcse"], digits)
        if row["replications"]
        else number(row["width"], digits)
    )


def format_cost(cost: float) -> str:
    """Write a cost in whole units, or to three digits if it is small. An unreachable design has none."""
    return "–" if pd.isna(cost) else f"{cost:,.0f}" if cost >= 100 else f"{cost:.3g}"


def _digits(size: float) -> int:
    """Choose the decimals of a width or a difference: 4, or 4 significant digits for one far from 0.1."""
    return 4 if 0.001 <= size < 1 else max(3 - math.floor(math.log10(size)), 1)


def _by_kind(designs: pd.DataFrame) -> dict[str, Row]:
    return {row["kind"]: row for row in designs.to_dict("records")}


def _describe_pilot(plan: Plan, row: Row, with_design: bool = True) -> str:
    """Say what the pilot's own design detects or how wide it is, and whether that meets the goal."""
    facts = plan.assumptions.iloc[0]
    subject = "the suite" if "benchmarks" in facts else "the benchmark"
    subject += f" ({_describe_design(plan, row)})" if with_design else ""
    outcome: str = "meets the goal" if pd.isna(row["reason"]) else "falls short of the goal"
    if facts["goal"] == "width":
        return f"{subject} gives {_achieved(row)}, so it {outcome}."
    least = float(row["detectable"])
    detects = f"detects a difference of {format_size(least)}"
    detects = "is too small to detect any difference" if math.isnan(least) else detects
    text = f"{subject} {detects} with {percent(facts['wanted_power'])} power."
    if facts["goal"] == "least":
        return text
    return f"{text} For {row['delta']:g} it has {_achieved(row)}, so it {outcome}."


def _what_would_do(plan: Plan, rows: dict[str, Row], answer: str) -> Iterator[Text]:
    """For a pilot that meets the goal, give the design within the user's limits, or else a smaller one."""
    if answer != "pilot":
        yield Text(_describe_whole(plan, rows[answer]), strong=True)
        return
    yield Text("Nothing need be added.", strong=True)
    if "gold_labels" in rows.get("pilot_prompts", ()) and pd.notna(rows["pilot_prompts"]["cost"]):
        labels = counted(rows["pilot_prompts"]["gold_labels"], "gold label")
        yield Text(f"On these prompts, {labels} would be enough.")
    parts = [rows[kind] for kind in ("pilot", *EXTENSIONS) if kind in rows and pd.isna(rows[kind]["reason"])]
    if (row := min(parts, key=lambda each: each["cost"]))["kind"] != "pilot":
        yield Text(
            f"For later models, a part of it would do: {_describe_design(plan, row)}. That gives "
            f"{_achieved(row)} for {_cost(row, 'cost')}, in place of {format_cost(rows['pilot']['cost'])}."
        )


def _what_to_add(plan: Plan, rows: dict[str, Row], answer: str) -> Iterator[Text]:
    """For a pilot that falls short, go through the extensions, with new_prompts before any new cluster."""
    kinds = [kind for kind in EXTENSIONS if kind in rows]
    grouped = ["pilot_prompts", "pilot_clusters"] + ([] if _is_clustered(plan) else ["pilot_crossed"])
    told = [rows["pilot"]]

    def tell(kind: str) -> Iterator[Text]:
        row = rows[kind]
        repeats = any(is_same_design(row, each) for each in (*told, rows[answer])) or any(
            (row["reason"], _achieved(row)) == (each["reason"], _achieved(each))
            for each in told
            if row["reason"]
        )
        if kind == answer or not repeats:
            told.append(row)
            yield Text(_describe_option(plan, row, rows[answer]), strong=kind == answer)

    for kind in (kind for kind in kinds if kind in grouped):
        yield from tell(kind)
    if plan.for_new_prompts is not None:
        yield Text(_describe_new_prompts(plan, plan.for_new_prompts))
    for kind in [kind for kind in kinds if kind not in grouped] + ["cheapest"] * (answer == "cheapest"):
        yield from tell(kind)


def _describe_option(plan: Plan, row: Row, answer: Row) -> str:
    """Say what one kind of design adds to the pilot, achieves and costs, or that it cannot meet the goal."""
    if pd.notna(row["reason"]) and row["kind"] != "cheapest":
        return _describe_dead_end(plan, row)
    if pd.notna(row["reason"]) or not _extends_pilot(row):
        return _describe_whole(plan, row, is_answer=row is answer)
    additions = _describe_additions(plan, row)
    if row is answer:
        opening = "The plan" if plan.for_new_prompts is None else f"The plan for {row['target']}"
        return f"{opening}: add {additions}. {_result_and_cost(row)}"
    text = f"You could add {additions}. {_result_and_cost(row)}"
    saved, clusters = (
        answer["added_cost"] - row["added_cost"],
        row["added_clusters"] - answer["added_clusters"],
    )
    if _is_clustered(plan) and saved > 0 and clusters > 0 and not row.get("added_crossed_values"):
        clusters *= plan.assumptions.get("benchmarks", [1])[0]
        price = f"{format_cost(saved / clusters)} {row['cost_unit']}"
        text += f" It is the cheaper way if finding a cluster costs less than {price}."
    return text


def _describe_dead_end(plan: Plan, row: Row) -> str:
    """Say that a kind of design cannot meet the goal for its target, and how near it comes."""
    kept = {
        "pilot_prompts": f"these {counted(row['total_prompts'] or 0, 'prompt')}",
        "pilot_clusters": f"these {_groups(plan, row['clusters'] or 0, 'cluster')}",
        "pilot_crossed": f"these {_groups(plan, row.get('crossed_values') or 0, 'crossed value')}",
    }.get(
        row["kind"], "clusters of the present size" if _is_clustered(plan) else "prompts of the present kind"
    )
    plenty = row["reason"].partition("however many ")[2].partition(":")[0]
    means = f"no number of {plenty}" if plenty else "nothing within your limits"
    largest = "very many give" if plenty else "the largest design gives"
    return f"With {kept}, {means} meets the goal for {row['target']}: {largest} {_achieved(row)}."


def _describe_new_prompts(plan: Plan, designs: pd.DataFrame) -> str:
    """Say what the pilot's own clusters and crossed values can do for the narrower target."""
    rows = _by_kind(designs)
    answer = rows[designs["kind"][0]]
    speaks_for = population("new_prompts", _is_clustered(plan), features_of(plan))
    text = (
        f"If it is enough to speak for {speaks_for} (--target new_prompts), then as it is "
        f"{_describe_pilot(plan, rows['pilot'], with_design=False)}"
    )
    if pd.notna(answer["reason"]):
        return f"{text} Nothing within your limits meets it for that target either."
    if pd.isna(rows["pilot"]["reason"]):
        return text
    if not _extends_pilot(answer):
        return f"{text} It would take {_describe_design(plan, answer)}. {_result_and_cost(answer)}"
    return f"{text} It would take {_describe_additions(plan, answer, 'more')}. {_result_and_cost(answer)}"


def _describe_whole(plan: Plan, row: Row, is_answer: bool = True) -> str:
    """Say what a design is in full and what it achieves, or why the goal cannot be reached."""
    if pd.isna(row["cost"]):
        return f"The goal is {row['reason']}. The largest design within your limits gives {_achieved(row)}."
    design = _describe_design(plan, row)
    if plan.assumptions["goal"][0] == "least":
        least = format_size(row["delta"])
        return f"The least detectable difference is {least} for {design}. {_result_and_cost(row)}"
    opening = "The plan: run" if is_answer else "You could run"
    opening = "The given design is" if row["kind"] == "given" else opening
    shortfall = "" if pd.isna(row["reason"]) else " It falls short of the goal."
    return f"{opening} {design}. {_result_and_cost(row)}{shortfall}"


def _where_caution_departs(plan: Plan, row: Row, answer: Row) -> Iterator[Text]:
    """Say so if the cautious design falls short, or if it is no enlargement of the answer."""
    opening = f"If the variances are at the pilot's {percent(CAUTION)} upper limits"
    if pd.notna(row["reason"]):
        if answer["kind"] != "given":
            yield Text(
                f"{opening}, nothing within your limits meets the goal: the best has {_achieved(row)}."
            )
    elif any(row.get(name) != answer.get(name) for name in EXTENSIONS.get(answer["kind"], ())):
        extends = _extends_pilot(row)
        design = _describe_additions(plan, row, "more") if extends else _describe_design(plan, row)
        yield Text(
            f"{opening}, the plan cannot meet the goal, however far it is taken. It would then take "
            f"{design}. {_result_and_cost(row)}"
        )


def _describe_gold_alone(plan: Plan, row: Row) -> str:
    """Say what gold labels would need, or achieve, without the judge."""
    if plan.assumptions["goal"][0] == "least":
        return f"Without the judge, those labels detect {format_size(row['delta'])}."
    if pd.notna(row["reason"]):
        return "Without the judge, the gold labels fall short."
    return f"Without the judge, it takes {counted(row['gold_labels'], 'gold label')} in all."


def _describe_design(plan: Plan, row: Row) -> str:
    """Give a design's numbers of clusters, prompts, crossed values, generations and gold labels."""
    text, suite = counted(row["clusters"], "prompt"), "benchmarks" in plan.assumptions
    if _is_clustered(plan):
        uneven = not suite and row["clusters"] * row["prompts"] != row["total_prompts"]
        text = f"{counted(row['clusters'], 'cluster')} of {'about ' if uneven else ''}"
        text += counted(row["prompts"], "prompt")
    if "crossed_values" in row:
        text += f" under {counted(row['crossed_values'], 'crossed value')}"
    if suite:
        text += f" in the average benchmark, {counted(row['total_prompts'], 'prompt')} in all"
    text += f", with {counted(row['generations'], 'generation')} each"
    if "gold_labels" in row:
        text += f" and {counted(row['gold_labels'], 'gold label')}"
    return (
        f"{text}. Unlike the pilot, it must have {describe_equality(plan, row)}" if row["equalised"] else text
    )


def _describe_additions(plan: Plan, row: Row, adjective: str = "") -> str:
    """List what a design adds to the pilot, and then any count of which it needs less."""
    each_model = " for each model" if plan.assumptions["quantity"][0] == "difference" else ""
    in_benchmark = " to the average benchmark" if "benchmarks" in plan.assumptions else ""
    alike = "" if row["added_prompts"] < 0 else " like the present ones"
    things = {
        "clusters": ("cluster" if _is_clustered(plan) else "prompt", alike + in_benchmark),
        "prompts": ("prompt", " to each cluster"),
        "crossed_values": ("crossed value", in_benchmark),
        "generations": ("generation", " to each prompt"),
        "gold_labels": ("gold label", f"{each_model}, at random"),
    }
    more, fewer = [], []
    for name, (noun, where) in things.items():
        if added := row.get(f"added_{name}"):
            had, wanted = row[name] - added, row[name]
            if added > 0:
                things_added = counted(added, f"{adjective} {noun}".strip())
                more.append(f"{things_added}{where} (from {had:,} to {wanted:,})")
            else:
                fewer.append(f"{counted(wanted, noun)}{where.removeprefix(alike)} in place of {had:,}")
    return " and ".join(more) + (f", with only {' and '.join(fewer)}" if fewer else "")


def _extends_pilot(row: Row) -> bool:
    """Say whether a design is reachable, keeps the pilot's shape, and adds to any of its counts."""
    if pd.isna(row["cost"]) or row["equalised"]:
        return False
    return any(row.get(f"added_{name}", 0) > 0 for name in Counts._fields)


def _is_clustered(plan: Plan) -> bool:
    return bool(plan.assumptions["clustered"][0])


def _groups(plan: Plan, count: int, noun: str) -> str:
    """Count clusters or crossed values, which in a suite are those of one benchmark."""
    return counted(count, noun) + (" in the average benchmark" if "benchmarks" in plan.assumptions else "")


def _achieved(row: Row) -> str:
    """Name a design's power or mean width."""
    figure = format_achieved(row)
    return f"a power of {figure}%" if pd.isna(row["wanted_width"]) else f"a mean width of {figure}"


def _cost(row: Row, column: str) -> str:
    return f"{format_cost(row[column])} {row['cost_unit']}"


def _result_and_cost(row: Row) -> str:
    """Say what a design achieves, what must still be bought, and what it costs in all."""
    cost = f"costs {_cost(row, 'cost')}"
    if row["added_cost"] < row["cost"]:
        cost = f"costs {_cost(row, 'added_cost')} beyond the pilot, or {format_cost(row['cost'])} in all"
    return f"That gives {_achieved(row)}, and {cost}."
