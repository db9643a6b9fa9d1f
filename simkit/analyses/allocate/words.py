"""`simkit allocate` for the terminal and for the report: what to run, and then what is known so far."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pandas as pd

from simkit.analyses.allocate.analysis import Allocation
from simkit.analyses.phrases import with_warning_mark
from simkit.core.errors import counted, listed
from simkit.core.formatting import percent
from simkit.core.score_format import ScoreFormat
from simkit.core.units import Units
from simkit.report.blocks import Block, Heading, Picture, Table, Text, note_blocks

_ROWS_IN_TERMINAL, _ROWS_IN_PAGE = 10, 2000  # judgements of what reads well
_RULES = {
    "greedy": "Each generation goes to the prompt where it is expected to reduce the uncertainty most",
    "thompson": "Each generation goes to the prompt where it would reduce the uncertainty most, at a chance "
    "of success that is drawn at random from what the results allow",
    "round_robin": "Each generation goes to the prompt that has the fewest so far",
}


def summary(allocation: Allocation) -> list[Block]:
    """Build what the terminal shows: how much to run, the first prompts, and a caution."""
    return _opening(allocation, _ROWS_IN_TERMINAL)


def page(allocation: Allocation) -> list[Block]:
    """Build the full report, which lists more prompts and goes on to what is known so far."""
    from simkit.analyses.allocate.figures import allocation_figure

    caption = "What is known of each model so far, and which kinds of prompt get the next generations."
    # The command is run again for every batch, so its page does not wait for a figure.
    picture = Picture("allocation", caption, partial(allocation_figure, allocation), in_page=False)
    return [
        *_opening(allocation, _ROWS_IN_PAGE),
        *note_blocks(allocation.notes),
        Heading("What is known so far"),
        *map(Text, _explain(allocation.standing.iloc[0])),
        _standing_table(allocation.standing),
        picture,
    ]


def cautions(allocation: Allocation) -> list[str]:
    """Warn that an adaptive rule biases the observed scores. With --json this becomes a note."""
    first = allocation.standing.iloc[0]
    if first["rule"] == "round_robin":
        return []
    text = (
        "Choosing prompts by their results biases the usual score and pass@k, so do not report either from "
        "any file that includes these runs."
    )
    if first["quantity"] == "count":
        text += (
            f" You can report how many prompts are above {percent(first['threshold'])}: run simkit estimate "
            f"--threshold {first['threshold']:g} on all the results."
        )
    else:
        text += (
            " --explain shows a Bayesian estimate of the average, which allows for that choice but depends "
            "on a prior. For a score to publish, use --rule round_robin, which runs every prompt equally "
            "often."
        )
    return [text]


def _aim(first: "pd.Series[float]") -> str:
    """Name what the generations should pin down, from a row of `Allocation.standing`."""
    if pd.isna(first["threshold"]):
        return "the average chance of success over all the prompts"
    return f"the number of these prompts that succeed more than {percent(first['threshold'])} of the time"


def _opening(allocation: Allocation, most: int) -> list[Block]:
    """Give the answer, up to `most` rows of the prompts to run, and the cautions."""
    table, standing = allocation.allocation, allocation.standing
    aim, precise = _aim(standing.iloc[0]), standing["model"][standing["precise"]]
    if table.empty:
        why = f"{aim} is already known as precisely as you asked"
        if len(precise) < len(standing):
            why = "the budget is 0 or every prompt has reached --max-generations"
        return [Text(f"There is nothing to run, because {why}.", strong=True)]
    models = f" and {counted(table['model'].nunique(), 'model')}" if len(standing) > 1 else ""
    answer = (
        f"Run {counted(int(table['generations'].sum()), 'more generation')}, spread over "
        f"{counted(table['prompt_id'].nunique(), 'prompt')}{models}, to pin down {aim}. Then add the "
        "results and ask again, because several small batches teach more than one large one."
    )
    further = [f"Nothing is needed for {listed(precise, 5)}, where the result is already precise enough."]
    further = [*(further if len(precise) else []), *cautions(allocation)]
    blocks: list[Block] = [Text(answer, strong=True), _to_run_table(allocation, most)]
    return [*blocks, Text(" ".join(further))] if further else blocks


def _to_run_table(allocation: Allocation, most: int) -> Table:
    """Tabulate up to `most` rows of the prompts to run."""
    table, shown = allocation.allocation, allocation.allocation.head(most)
    columns = {
        **({"model": shown["model"]} if len(allocation.standing) > 1 else {}),
        "prompt": shown["prompt_id"],
        "successes\nso far": map("{:,} of {:,}".format, shown["successes_so_far"], shown["trials_so_far"]),
        "generations\nto run": map("{:,}".format, shown["generations"]),
    }
    cut = f"These are the first {most:,} of {len(table):,} rows. --out DIR writes them all to allocation.csv."
    return replace(
        Table.of(columns, ["prompt"], name="allocation"),
        caption=f"Generations to run, to learn {_aim(allocation.standing.iloc[0])}",
        legend=cut if len(table) > most else None,
    )


def _explain(first: "pd.Series[float]") -> Iterator[str]:
    """Say how the prompts were chosen, and what the estimates so far rest on."""
    yield f"{_RULES[str(first['rule'])]} (--rule {first['rule']}). Prompts not yet run come first."
    text = f"The table gives a Bayesian estimate of {_aim(first)}."
    if str(first["prior"]) == "learned":
        yield f"{text} Its prior is learned from the results."
    else:
        yield (
            f"{text} It gives each prompt the fixed prior {first['prior']}, which is meant only to guide the "
            "choice of prompts, so do not publish it."
        )


def _standing_table(standing: pd.DataFrame) -> Table:
    """Tabulate each model's posterior so far."""
    first, form = standing.iloc[0], ScoreFormat.of(Units(), standing["high"] - standing["low"])
    level, is_count = percent(first["confidence_level"]), first["quantity"] == "count"
    count = "{:,.1f}".format
    columns = {
        "model": map(with_warning_mark, standing["model"], standing["warning"]),
        "prompts\nnot run": map("{:,} of {:,}".format, standing["unseen"], standing["prompts"]),
        "estimate": map(count if is_count else form.score, standing["mean"]),
        f"{level}\ninterval": map(
            "{:,.0f} to {:,.0f}".format if is_count else form.limits, standing["low"], standing["high"]
        ),
        "SD": map(count if is_count else form.gap, standing["sd"]),
        "to run": map("{:,}".format, standing["allocated"]),
    }
    legend = "SD is the estimate's uncertainty (its posterior standard deviation), which --precision limits."
    if standing["warning"].notna().any():
        legend += " An estimate marked ! still depends on the prior, so do not trust it."
    caption = f"Estimates so far of {_aim(first)}"
    return replace(Table.of(columns, name="standing"), caption=caption, legend=legend)
