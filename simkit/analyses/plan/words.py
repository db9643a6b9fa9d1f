"""`simkit plan` in words and tables, for the terminal and for the report."""

from dataclasses import replace

import pandas as pd

from simkit.analyses.phrases import decimals, population, scope_note
from simkit.analyses.plan.analysis import Plan
from simkit.analyses.plan.options import EXTENSIONS
from simkit.analyses.plan.verdict import (
    Row,
    describe_equality,
    features_of,
    format_achieved,
    format_cost,
    format_size,
    is_same_design,
    verdict,
)
from simkit.core.errors import counted
from simkit.core.formatting import percent
from simkit.planning.variances import CAUTION
from simkit.report.blocks import Block, Heading, Table, Text, note_blocks

_KINDS = {
    "pilot": "as it is",
    "pilot_prompts": "the pilot's own prompts",
    "pilot_clusters": "the pilot's own clusters",
    "pilot_crossed": "the pilot's own crossed values",
    "pilot_size": "another number of the pilot's kind of cluster, prompt or crossed value",
    "cheapest": "the least total cost within your limits",
    "given": "the design that was fixed",
    "formula": "what the textbook formula gives, before simulation",
    "gold_alone": "the answer's prompts, with gold labels but no judge",
    "cautious": f"what it takes if the variances are at the pilot's {percent(CAUTION)} upper limits",
}
"""What each kind of design is, in the order in which the table shows them."""


def summary(plan: Plan) -> list[Block]:
    """Build what the terminal shows: the findings, the designs, and the assumptions."""
    table = _designs_table(plan, plan.designs, "designs")
    return [Heading(_title(plan)), *verdict(plan), table, Text(_describe_assumptions(plan))]


def page(plan: Plan) -> list[Block]:
    """Build the full report, with a figure unless no design reaches any point of the curve."""
    from simkit.analyses.plan.figures import cost_picture

    blocks = [*summary(plan), *note_blocks(plan.notes), *_purchases_section(plan)]
    blocks += [cost_picture(plan)] if len(plan.curve) else []
    if plan.for_new_prompts is not None:
        heading = Heading(_title(plan, "new_prompts"))
        blocks += [heading, _designs_table(plan, plan.for_new_prompts, "for_new_prompts")]
    return blocks


def cautions(plan: Plan) -> list[str]:
    """Give the reason for each design that does not meet the goal."""
    return [
        f"The {row['kind']} design: {row['reason']}."
        for row in plan.designs.dropna(subset="reason").to_dict("records")
    ]


def _title(plan: Plan, target: str | None = None) -> str:
    """State the goal, the average, and the target, which is by default the plan's."""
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
    return f"{goal[facts['goal']]}: {target or facts['target']}, {facts['average']} average"


def shown_rows(designs: pd.DataFrame) -> list[Row]:
    """Select the designs to show, from the pilot outwards. One that repeats another is left out."""
    rows: list[Row] = []
    has_pilot = "pilot" in set(designs["kind"])
    for row in sorted(designs.to_dict("records"), key=lambda each: each["kind"] != "pilot"):
        if row["kind"] == "formula" and has_pilot:
            continue
        # These differ from the others in their variances, or in the difference that they detect.
        varied = row["kind"] in ("formula", "gold_alone", "cautious")
        if varied or not any(is_same_design(row, each) for each in rows):
            rows.append(row)
    return sorted(rows, key=lambda each: list(_KINDS).index(each["kind"]))


def _designs_table(plan: Plan, designs: pd.DataFrame, name: str) -> Table:
    """Tabulate the designs, with a legend that says what each kind is."""
    facts, rows = plan.assumptions.iloc[0], shown_rows(designs)
    has_pilot, unit = rows[0]["kind"] == "pilot", facts["cost_unit"]
    counts = {"clusters": "clusters", "prompts in\na cluster": "prompts"}
    if not facts["clustered"]:  # each prompt is a cluster of its own
        counts = {"prompts": "clusters"}
    if not has_pilot or any(row["added_generations"] != 0 for row in rows):
        counts["generations"] = "generations"
    extra = {"crossed\nvalues": "crossed_values", "gold\nlabels": "gold_labels"}
    counts |= {title: count for title, count in extra.items() if count in designs}
    columns = {"kind": [row["kind"] for row in rows]}
    for title, count in counts.items():
        columns[title] = [_format_count(row, count, has_pilot) for row in rows]
    costs = {"to buy": "added_cost", "in all": "cost"} if has_pilot else {"cost in": "cost"}
    for title, cost in costs.items():
        header = f"cost\n{title}" if has_pilot else f"{title}\n{unit}"
        columns[header] = [format_cost(row[cost]) for row in rows]
    if facts["goal"] == "least":
        columns["delta"] = [format_size(row["delta"]) for row in rows]
    columns["width\n± SE" if facts["goal"] == "width" else "power\n% ± SE"] = list(map(format_achieved, rows))
    legend = [f"Costs are in {unit}, and + marks an addition to the pilot's count."] if has_pilot else []
    for row in rows if len(rows) > 1 else ():
        reason = f"; {row['reason']}" if pd.isna(row["cost"]) and row["kind"] not in EXTENSIONS else ""
        equality = f", with {describe_equality(plan, row)}" if row["equalised"] else ""
        meaning = "the plan" if row["kind"] == "cheapest" and not has_pilot else _KINDS[row["kind"]]
        legend.append(f"{row['kind']}: {meaning}{equality}{reason}.")
    return replace(Table.of(columns, name=name), legend=" ".join(legend) or None)


def _format_count(row: Row, name: str, has_pilot: bool) -> str:
    """Write a count as "any" if it is unlimited, and as an addition if the pilot's is enlarged."""
    if pd.isna(row[name]):
        return "any"
    if name in (row["equalised"] or ""):
        return f"{row[name]:,} each"
    return f"+{row[f'added_{name}']:,}" if has_pilot and row[f"added_{name}"] > 0 else f"{row[name]:,}"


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
        f"cost to buy,\n{plan.assumptions['cost_unit'][0]}": [
            format_cost(cost) for cost in ranked["added_cost"]
        ],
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
    features = features_of(plan)
    if "crossed" in features:
        interactions = facts["interaction_variance"] + facts["prompt_by_crossed_variance"]
        parts.append(f"{facts['crossed_variance']:.3g} between crossed values")
        parts.append(f"{interactions:.3g} from their interaction with the prompts")
    variances = ", ".join(parts) + (", on average over the benchmarks" if "benchmarks" in features else "")
    if "gold" in features:
        variances += f". Of all that, the judge leaves {facts['unexplained_variance']:.3g} unexplained"
    items = {"cluster": "a cluster", "prompt": "a prompt", "crossed": "a crossed value"}
    items |= {"generation": "one model's generation", "gold": "one model's gold label"}
    priced = {item: price for key, item in items.items() if (price := facts.get(f"{key}_cost"))}
    costs = ", ".join(f"{price:g} for {item}" for item, price in priced.items())
    costs = f"The prices, in {facts['cost_unit']}, are {costs}."
    if facts["cost_unit"] == "generations" and priced == {items["generation"]: 1}:
        costs = "A cost counts every model's generations, and nothing else."
    elif facts["cost_unit"] == "price units":
        costs += " Name their unit with --cost-unit."
    speaks_for = population(facts["target"], facts["clustered"], features)
    return (
        f"The plan is for the {facts['quantity']} on {speaks_for}, "
        "judged in simulation by the default method of simkit "
        f"{'estimate' if facts['quantity'] == 'score' else 'compare'}.{scope_note(features)} {source}, "
        f"{'the' if scope_note(features) else 'its'} variance is {variances}. {costs}"
    )
