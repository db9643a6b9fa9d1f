"""Phrases that the reports of several commands share."""

from collections.abc import Iterable
from functools import partial

import pandas as pd

from simkit.core.formatting import number, with_limits
from simkit.core.targets import MEANINGS


def population(target: str, labelled: bool) -> str:
    """Name what an interval speaks for, without mentioning clusters if the prompts have no labels."""
    if labelled or target == "these_prompts":
        return MEANINGS[target]
    return "fresh prompts from the same source as these"


def unlabelled_note(labelled: bool) -> str:
    """Give a sentence to append to a paragraph if the prompts have no cluster labels, or else nothing."""
    return "" if labelled else " There are no cluster labels, so each prompt is its own cluster."


def built_for_note(method: str, own: str, result: str, target: str) -> str:
    """Warn that a method built for target `own` does not give a `result`, such as "a test", for `target`."""
    return f"{method} is built for {own} ({MEANINGS[own]}), so do not read it as {result} for {target}."


def with_warning_mark(text: str, warning: object) -> str:
    """Append " !" to the text if its row has a warning. A row without one has None or NaN."""
    return f"{text} !" if isinstance(warning, str) else text


def decimals(values: Iterable[float], digits: int = 3) -> list[str]:
    """Format a column of numbers to a fixed count of decimals, with a dash for NaN."""
    return [number(value, digits) for value in values]


def intervals(table: pd.DataFrame, centre: str = "estimate", digits: int = 3) -> list[str]:
    """Format each row's `centre` with its limits, from the columns low and high."""
    return list(map(partial(with_limits, digits=digits), table[centre], table["low"], table["high"]))
