"""A plan's tables as a reader sees them, with their legends."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from simkit.analyses.phrases import decimals
from simkit.analyses.plan.design_words import PlanWording, Row, format_cost
from simkit.analyses.plan.options import EXTENSIONS
from simkit.core.formatting import SIMULATION_ERROR, percent
from simkit.core.nouns import plural
from simkit.planning.designs import Counts
from simkit.planning.variances import CAUTION
from simkit.report.blocks import Table

_ORDER = ["pilot", *EXTENSIONS, "cheapest", "given", "formula", "gold_alone", "cautious"]


def shown_rows(designs: pd.DataFrame) -> list[Row]:
    """Select the designs to show, from the pilot outwards. One that repeats another is left out."""
    rows: list[Row] = []
    has_pilot = "pilot" in set(designs["kind"])
    for row in sorted(designs.to_dict("records"), key=lambda each: each["kind"] != "pilot"):
        if row["kind"] == "formula" and has_pilot:
            continue
        # These differ from the others in their variances, or in the difference that they detect.
        varied = row["kind"] in ("formula", "gold_alone", "cautious")
        if varied or not any(_is_repeat(row, each) for each in rows):
            rows.append(row)
    return sorted(rows, key=lambda each: _ORDER.index(each["kind"]))


def _is_repeat(first: Row, second: Row) -> bool:
    """Say whether two rows have the same counts and cost, counting two that are missing as the same."""
    columns = [*Counts._fields, "cost", "equalised"]
    return pd.Series(first).reindex(columns).equals(pd.Series(second).reindex(columns))


def designs_table(say: PlanWording, name: str) -> Table:
    """Tabulate the designs of the plan that `say` describes, and mark its answer."""
    rows = shown_rows(say.plan.designs)
    marked = [len(rows) > 1 and row["kind"] == say.answer["kind"] and pd.notna(row["cost"]) for row in rows]
    marks = ("*" if is_answer else "" for is_answer in marked)
    columns = {"design": [say.label(row["kind"]) + mark for row, mark in zip(rows, marks, strict=True)]}
    for count, header in _count_headers(say, rows).items():
        columns[header] = [_format_count(row, count) for row in rows]
    to_add = "pilot" in say.rows and not say.seeks_least and pd.notna(say.rows["pilot"]["reason"])
    header, cost = ("extra cost", "added_cost") if to_add else ("cost", "cost")
    columns[header] = [format_cost(row[cost]) for row in rows]
    if say.seeks_least:
        header = "detects\n(points)" if say.form.in_percent else "detects"
        columns[header] = [say.form.bare(row["delta"]) for row in rows]
    header = "width in\npoints ± SE" if say.form.in_percent else "width\n± SE"
    if not say.seeks_width:
        header = "power" if say.seeks_least else f"power for\n{say.form.gap(say.goal_size)}"
        header += "\n% ± SE"
    columns[header] = list(map(say.figure, rows))
    legend = [*(["* marks the answer."] if any(marked) else []), *_legend(say, rows)]
    return replace(
        Table.of(columns, name=name),
        caption=f"Designs to {say.goal()}",
        legend=" ".join(legend),
    )


def _count_headers(say: PlanWording, rows: list[Row]) -> dict[str, str]:
    """Choose the counts to show, with their headers. Generations that stay the pilot's are left out."""
    headers = {name: plural(noun).replace(" ", "\n") for name, noun in say.nouns.items() if name in rows[0]}
    headers["prompts"] = f"prompts\nper\n{say.nouns['clusters']}"
    if not say.clustered:
        del headers["prompts"]
    if "pilot" in say.rows and all(
        pd.notna(row["generations"]) and not row["added_generations"] for row in rows
    ):
        del headers["generations"]
    return headers


def _format_count(row: Row, name: str) -> str:
    """Write a count, or "unlimited". It is marked if it is even where the pilot's is not."""
    if pd.isna(row[name]):
        return "unlimited"
    return f"{row[name]:,}†" if name in (row["equalised"] or "") else f"{row[name]:,}"


def _legend(say: PlanWording, rows: list[Row]) -> Iterator[str]:
    """Yield a sentence on each column or mark of the designs' table that does not explain itself."""
    if say.seeks_width:
        yield "The width runs from the interval's lower limit to its upper limit."
    else:
        yield "Power is the chance of detecting the difference, in percent."
        if any(row["power"] < (1 - say.facts["confidence_level"]) / 2 for row in rows):
            yield "It can be almost 0, because simkit's test is cautious where the data are too few."
    if any(row["replications"] for row in rows):
        yield SIMULATION_ERROR
    unit = say.facts["cost_unit"]
    meaning = " (one model's answer to one prompt)" if unit == "generations" else ""
    yield f"Costs are in {unit}{meaning}."
    if any(pd.isna(row["cost"]) for row in rows):
        yield "A dash means that the design cannot meet the goal. Its row shows about how near it gets."
    if say.is_suite:
        but = ", except gold labels," if "gold" in say.features else ""
        is_mixed = say.clustered and say.plan._benchmark_sizes["pilot"]["clusters"].isna().any()
        which = f" that have {say.plan.nouns.clusters}" if is_mixed else ""
        yield f"Counts{but} are averages over the benchmarks{which}. --explain lists each benchmark's own."
    if equalities := dict.fromkeys(say.equality(row) for row in rows if row["equalised"]):
        yield f"Unlike yours, a design marked † must have {' or '.join(equalities)}."
    if any(say.label(row["kind"]) == "redesigned" for row in rows):
        yield "The redesigned row has the least total cost, if you build it from nothing."
    if "cautious" in say.rows:
        yield (
            "The cautious row repeats the plan in case the scores are noisier than your data suggest. It "
            f"takes the noise to be at its {percent(CAUTION)} upper confidence limit."
        )


def benchmarks_table(say: PlanWording) -> Table | None:
    """Tabulate the size of each benchmark of a suite, now and in the answer and the cautious design."""
    sizes = say.plan._benchmark_sizes
    kinds = [kind for kind in dict.fromkeys(["pilot", say.answer["kind"], "cautious"]) if kind in sizes]
    if len(kinds) < 2:
        return None
    nouns = {"clusters": say.nouns["clusters"]} if say.clustered else {}
    nouns |= {"prompts": "prompt"}
    nouns |= {"crossed_values": say.nouns["crossed_values"]} if "crossed" in say.features else {}
    rows = [
        [
            str(name) if kind == "pilot" else "",
            say.label(kind),
            *("–" if pd.isna(count := sizes[kind][key][name]) else f"{count:,.0f}" for key in nouns),
        ]
        for name in sizes["pilot"].index
        for kind in kinds
    ]
    header, caption = ["benchmark", "design", *map(plural, nouns.values())], "The size of each benchmark"
    return Table(header, rows, (0, 1), name="benchmarks", caption=caption)


def purchases_table(say: PlanWording, purchases: pd.DataFrame) -> Table:
    """Tabulate what doubling each of the pilot's counts would gain and cost, with the best gain first."""
    ranked = purchases.sort_values("narrowing", ascending=False)
    names = {name: plural(noun) for name, noun in say.nouns.items()}
    names["prompts"] = f"prompts in each {say.nouns['clusters']}"
    columns = {
        "twice as many": [names[name] for name in ranked["doubled"]],
        "narrows the\ninterval by": [f"{each}%" for each in decimals(100 * ranked["narrowing"].clip(0), 1)],
        f"cost to add, in\n{say.facts['cost_unit']}": [format_cost(cost) for cost in ranked["added_cost"]],
    }
    caption = f"How much narrower the pilot's interval for {say.speaks_for()} would become, by formula"
    return replace(Table.of(columns, name="purchases"), caption=caption)
