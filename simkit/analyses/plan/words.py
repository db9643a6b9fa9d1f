"""`simkit plan` in words and tables, for the terminal and for the report."""

import math
from typing import Any

import pandas as pd

from simkit.analyses.phrases import decimals, population, scope_note
from simkit.analyses.plan.analysis import Plan
from simkit.core.errors import counted
from simkit.core.formatting import amount, number, percent, share
from simkit.planning.variances import CAUTION
from simkit.report.blocks import Block, Heading, Table, Text, note_blocks

_KINDS = {
    "cheapest": "of all that your limits allow",
    "given": "the design that was fixed",
    "formula": "what the textbook formula gives, which fell short in simulation",
    "pilot_size": "clusters as large as the pilot's",
    "pilot_clusters": "as many clusters as the pilot has",
    "pilot_crossed": "as many crossed values as the pilot has",
    "pilot_prompts": "the pilot's own prompts, with gold labels on enough of them",
    "gold_alone": "the prompts of the first workable design, with gold labels but no judge",
    "cautious": f"if the variances are at the pilot's {percent(CAUTION)} upper limits",
}
_FEATURE_COLUMNS = {"crossed": "crossed_cost", "gold": "gold_cost", "benchmarks": "benchmarks"}
"""The column that `Plan.assumptions` has only if the pilot has each feature."""


def summary(plan: Plan) -> list[Block]:
    """Build what the terminal shows: the answer, the other designs, and the assumptions."""
    verdict, assumptions = Text(_verdict(plan), strong=True), Text(_describe_assumptions(plan))
    return [Heading(_title(plan)), verdict, *_designs_section(plan), *_purchases_section(plan), assumptions]


def page(plan: Plan) -> list[Block]:
    """Build the full report, with a figure unless no design reaches any point of the curve."""
    from simkit.analyses.plan.figures import cost_picture

    return [*summary(plan), *note_blocks(plan.notes), *([cost_picture(plan)] if len(plan.curve) else [])]


def cautions(plan: Plan) -> list[str]:
    """Give the reason for each design that does not meet the goal."""
    return [
        f"The {row['kind']} design: {row['reason']}."
        for row in plan.designs.dropna(subset="reason").to_dict("records")
    ]


def _title(plan: Plan) -> str:
    """State the goal, the target and the average."""
    facts, first = plan.assumptions.iloc[0], plan.designs.iloc[0]
    level, power = percent(1 - facts["confidence_level"]), percent(facts["wanted_power"])
    what = "one model's score" if facts["quantity"] == "score" else "two models' difference"
    if "benchmarks" in facts:
        what += f" over {counted(facts['benchmarks'], 'benchmark')}"
    goal = {
        "delta": f"To detect a difference of {first['delta']:g} with {power} power at the {level} level",
        "least": f"The least difference detected with {power} power at the {level} level",
        "width": (
            f"For a {percent(facts['confidence_level'])} interval of {what}, {first['wanted_width']:g} wide"
        ),
    }
    return f"{goal[facts['goal']]}: {facts['target']}, {facts['average']} average"


def _describe_design(row: "pd.Series[Any]", facts: "pd.Series[Any]") -> str:
    """Give a design's numbers of clusters, prompts, crossed values, generations and gold labels."""
    text = counted(row["clusters"], "prompt")
    if facts["clustered"]:
        text = f"{counted(row['clusters'], 'cluster')} of {counted(row['prompts'], 'prompt')}"
    if "crossed_values" in row:
        text += f" under {counted(row['crossed_values'], 'crossed value')}"
    if "benchmarks" in facts:
        text += f" in a benchmark ({counted(row['total_prompts'], 'prompt')} in all)"
    text += f", with {counted(row['generations'], 'generation')} each"
    return f"{text} and {counted(row['gold_labels'], 'gold label')}" if "gold_labels" in row else text


def _digits(plan: Plan) -> int:
    """Choose the decimals of a width or a difference: 4, or 4 significant digits for a goal far from 0.1."""
    size = plan.designs[["delta", "wanted_width"]].iloc[0].max()
    if plan.purchases is None or 0.001 <= size < 1:
        return 4
    return max(3 - math.floor(math.log10(size)), 0)


def _format_achieved(row: Any, width: bool, digits: int) -> str:
    """Write a design's width, or its power as a percentage, with the Monte Carlo SE if it was simulated."""
    if not row["replications"]:
        return number(row["width"], digits) if width else number(100 * row["power"], 1)
    if width:
        return amount(row["width"], row["width_mcse"], digits)
    return share(row["power"], row["power_mcse"])


def _verdict(plan: Plan) -> str:
    """Say which design to run and what it achieves, or why the goal cannot be reached."""
    designs = plan.designs.set_index("kind", drop=False)
    sentences, first = [_describe_row(plan, designs.iloc[0])], designs.iloc[0]
    met = designs[designs["reason"].isna() & ~designs["kind"].isin(["gold_alone", "cautious"])]
    if first["kind"] == "pilot_prompts" and pd.notna(first["reason"]) and len(met):
        sentences.append(_describe_row(plan, met.iloc[0]))
    if "gold_alone" in designs.index and len(met):
        sentences.append(_describe_gold_alone(plan, designs[designs["kind"] == "gold_alone"].iloc[0]))
    if "pilot_crossed" in designs.index and "crossed value" in str(designs["reason"]["pilot_crossed"]):
        sentences.append(
            "No number of prompts reaches the goal with only as many crossed values as the pilot has."
        )
    return " ".join(sentences)


def _describe_gold_alone(plan: Plan, row: "pd.Series[Any]") -> str:
    """Say what gold labels would need, or achieve, without the judge."""
    if plan.assumptions["goal"][0] == "least":
        return f"Without the judge, those labels detect {number(row['delta'], _digits(plan))}."
    if pd.notna(row["reason"]):
        return "Without the judge, that falls short."
    return f"Without the judge, it takes {counted(row['gold_labels'], 'gold label')}."


def _describe_row(plan: Plan, first: "pd.Series[Any]") -> str:
    """Say what one design is and achieves, or why it cannot reach the goal."""
    facts, digits = plan.assumptions.iloc[0], _digits(plan)
    width, how = facts["goal"] == "width", "In simulation" if first["replications"] else "By formula"
    figure = _format_achieved(first, width, digits)
    achieved = f"a mean width of {figure}" if width else f"a power of {figure}%"
    if pd.isna(first["cost"]) and first["kind"] == "pilot_prompts":
        return (
            f"{how}, labelling all of the pilot's prompts gives only {achieved}. So the goal is "
            f"{first['reason']}."
        )
    if pd.isna(first["cost"]):
        return f"This is {first['reason']}. {how}, the best within these limits is {achieved}."
    design = _describe_design(first, facts)
    if facts["goal"] == "least":
        opening = f"For {design}, the least detectable difference is {first['delta']:.{digits}f}."
    elif first["kind"] == "pilot_prompts":
        each = " for each model" if facts["quantity"] == "difference" else ""
        cells = "cells" if "crossed_values" in first else f"{first['total_prompts']:,} prompts"
        opening = f"Give gold labels to {first['gold_labels']:,} of the pilot's {cells}{each}, at random."
    else:
        verb = "The given design is" if first["kind"] == "given" else "Run"
        opening = f"{verb} {design}, at a cost of {_format_cost(first['cost'])}."
    shortfall = "" if pd.isna(first["reason"]) else f", so {first['reason']}"
    return f"{opening} {how} that has {achieved}{shortfall}."


def _format_cost(cost: float) -> str:
    """Write a cost in whole units, or to three digits if it is small. An unreachable design has none."""
    return "–" if pd.isna(cost) else f"{cost:,.0f}" if cost >= 100 else f"{cost:.3g}"


def _designs_section(plan: Plan) -> list[Block]:
    """Tabulate the designs, and say what each kind is if there are several."""
    facts, designs, records = plan.assumptions.iloc[0], plan.designs, plan.designs.to_dict("records")
    counts = {"clusters": "clusters", "prompts in\na cluster": "prompts", "generations": "generations"}
    if not facts["clustered"]:  # each prompt is a cluster of its own
        counts = {"prompts": "clusters", "generations": "generations"}
    extra = {"crossed\nvalues": "crossed_values", "gold\nlabels": "gold_labels"}
    counts |= {title: name for title, name in extra.items() if name in designs}
    if plan.purchases is not None and "generations" not in set(plan.purchases["doubled"]) and len(counts) > 3:
        del counts["generations"]  # they are the pilot's in every row, and a terminal has no room for them
    columns, digits = {"kind": list(designs["kind"])}, _digits(plan)
    for title, name in counts.items():
        columns[title] = ["any" if pd.isna(count) else f"{count:,}" for count in designs[name]]
    columns["cost"] = [_format_cost(cost) for cost in designs["cost"]]
    if facts["goal"] == "least":
        columns["delta"] = decimals(designs["delta"], 6 if plan.purchases is None else digits)
    width = facts["goal"] == "width"
    columns["width\n± SE" if width else "power\n% ± SE"] = [
        _format_achieved(row, width, digits) for row in records
    ]
    table = Table.of(columns, name="designs")
    key = " ".join(
        f"{row['kind']}: {_KINDS[row['kind']]}{'' if pd.isna(row['reason']) else '; ' + row['reason']}."
        for row in records
    )
    return [table, Text(key)] if len(designs) > 1 else [table]


def _purchases_section(plan: Plan) -> list[Block]:
    """Say what to buy more of, if there is a choice."""
    if plan.purchases is None or len(plan.purchases) < 2:
        return []
    names = (
        {"prompts": "prompts in a cluster"} if plan.assumptions["clustered"][0] else {"clusters": "prompts"}
    )
    ranked = plan.purchases.sort_values("narrowing", ascending=False)
    doubled = [names.get(name, name.replace("_", " ")) for name in ranked["doubled"]]
    columns = {
        "twice the pilot's": doubled,
        "narrower by\n%": decimals(100 * ranked["narrowing"].clip(lower=0), 1),
        "added\ncost": [_format_cost(cost) for cost in ranked["added_cost"]],
    }
    text = f"By formula, the pilot's interval gains most from twice the {doubled[0]}."
    return [Text(text), Table.of(columns, name="purchases")]


def _describe_assumptions(plan: Plan) -> str:
    """Say what the plan is for, and which variances and costs it assumed."""
    facts = plan.assumptions.iloc[0]
    source = "As stated" if facts["source"] == "stated" else f"In the pilot of {facts['source']}"
    parts = [f"{facts['cluster_variance']:.3g} between clusters"] if facts["clustered"] else []
    parts.append(f"{facts['prompt_variance']:.3g} between prompts")
    if "benchmarks" in facts and not facts["clustered"] and facts["cluster_variance"]:
        parts.append(f"{facts['cluster_variance']:.3g} more that a prompt has in every benchmark")
    if facts["generation_variance"]:
        parts.append(f"{facts['generation_variance']:.3g} between generations")
    features = [feature for feature, column in _FEATURE_COLUMNS.items() if column in facts]
    if "crossed" in features:
        interactions = facts["interaction_variance"] + facts["prompt_by_crossed_variance"]
        parts.append(f"{facts['crossed_variance']:.3g} between crossed values")
        parts.append(f"{interactions:.3g} from their interaction with the prompts")
    variances = ", ".join(parts) + (", on average over the benchmarks" if "benchmarks" in features else "")
    if "gold" in features:
        variances += f". Of all that, the judge leaves {facts['unexplained_variance']:.3g} unexplained"
    items = {"cluster": "cluster", "prompt": "prompt", "crossed": "crossed value"}
    items |= {"generation": "generation", "gold": "gold label"}
    costs = ", ".join(
        f"{facts[f'{key}_cost']:g} a {item}" for key, item in items.items() if f"{key}_cost" in facts
    )
    speaks_for = population(facts["target"], facts["clustered"], features)
    return (
        f"The plan is for the {facts['quantity']} on {speaks_for}, "
        "judged by the default method of simkit "
        f"{'estimate' if facts['quantity'] == 'score' else 'compare'}.{scope_note(features)} {source}, "
        f"{'the' if scope_note(features) else 'its'} variance is {variances}. "
        f"The costs are {costs} of each model."
    )
