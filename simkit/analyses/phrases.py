"""Phrases that the reports of several commands share."""

from collections.abc import Collection, Iterable
from functools import partial

import pandas as pd

from simkit.core.errors import listed
from simkit.core.formatting import number, with_limits
from simkit.core.targets import MEANINGS

UNBOUNDED_ASSUMPTION = (
    "The scores have no limit, so robust assumes that the tail beyond the largest score seen is no heavier "
    "than the data suggest: a rare, far larger score would be missed."
)


def population(target: str, labelled: bool, features: Collection[str] = ()) -> str:
    """Name what an interval speaks for, as in "the score on ...", given the `Outcomes.features` of the data.

    Clusters are not mentioned if the prompts have no labels.
    """
    has_own_meaning = labelled or target == "these_prompts"
    text = MEANINGS[target] if has_own_meaning else "fresh prompts from the same source as these"
    if "crossed" in features and target != "new_clusters":
        text += ", under these same crossed values"
    elif "crossed" in features and labelled:
        text = "the whole populations that the clusters and the crossed values were drawn from"
    elif "crossed" in features:
        text = "fresh prompts under fresh crossed values, from the same sources as these"
    if "benchmarks" in features:
        text += ", in these same benchmarks"
    if "gold" in features:
        text += ", as gold labels would score them"
    return text


def average_meaning(average: str, features: Collection[str] = ()) -> str:
    """Say what counts the same in an average, as in "every prompt counts the same"."""
    unit = "cluster" if average == "macro" else "cell" if "crossed" in features else "prompt"
    if "benchmarks" in features:
        return f"every benchmark counts the same, and within a benchmark every {unit} does"
    return f"every {unit} counts the same"


def lacking_benchmarks(names: Iterable[str]) -> str:
    """Give the reason why a model that has no results in these benchmarks has no average."""
    return f"there are no results in {listed(names, 5)}, and the average needs every benchmark"


def direction_note(lower_is_better: bool) -> str:
    """Give a sentence to append to a paragraph if the lowest score is the best, or else nothing."""
    return " Lower is better." if lower_is_better else ""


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
