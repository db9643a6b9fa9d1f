"""Formats and sentences that several sections of estimate's report share."""

import math
from collections.abc import Iterator

import pandas as pd

from simkit.analyses.estimate.analysis import Estimates
from simkit.analyses.interval_tables import alternative_of, spans
from simkit.core.errors import listed
from simkit.core.formatting import interval_noun, number, percent
from simkit.core.units import Units

ZERO_WIDTH = 1e-12  # an interval narrower than this has no width but for rounding error
_COST_OF_IGNORING = {
    "crossed": "{} ignores the crossed factor, so its intervals may be much too narrow.",
    "gold": "{} ignores the gold labels, so its numbers are of the judge's score.",
}


def narrowest(widths: "pd.Series[float]") -> float | None:
    """Find the least width that is neither 0 nor infinite, if there is one."""
    return min(widths[(widths > ZERO_WIDTH) & (widths < math.inf)], default=None)


def decimal_places(table: pd.DataFrame, units: Units) -> int:
    """Choose the usual decimal places, or up to four more to give the least of `spans` two digits."""
    usual, least = 4 if units.is_proportion else units.digits, narrowest(spans(table))
    return usual if least is None else max(usual, min(usual + 4, 1 - math.floor(math.log10(least))))


def level_and_noun(table: pd.DataFrame) -> str:
    """Name a table's intervals, as in "95% interval" or "95% upper limit"."""
    return f"{percent(table['confidence_level'].iloc[0])} {interval_noun(alternative_of(table))}"


def intervals_name(table: pd.DataFrame) -> str:
    """Name a table's intervals in a title, as in "95% intervals" or "one-sided 95% upper limits"."""
    return f"{'' if alternative_of(table) == 'two-sided' else 'one-sided '}{level_and_noun(table)}s"


def span_noun(table: pd.DataFrame) -> str:
    """Name what `spans` measures."""
    alternative = alternative_of(table)
    return "width" if alternative == "two-sided" else f"distance to the {interval_noun(alternative)}"


def range_text(values: "pd.Series[float]", form: str) -> str:
    """Format the least and greatest value as "A to B", or as one number if they look the same."""
    low, high = format(values.min(), form), format(values.max(), form)
    return low if low == high else f"{low} to {high}"


def in_words(estimates: Estimates, value: float, digits: int, unit: str = "%") -> str:
    """Format a score for a sentence. Beside a card of percentages it is one too, followed by `unit`."""
    if estimates.benchmarks is not None and estimates.units.is_proportion and not math.isnan(value):
        return number(100 * value, digits - 2) + unit
    return number(value, digits)


def biased_label_sentences(estimates: Estimates) -> Iterator[str]:
    """Warn of the models whose gold labels fail the check, wherever their corrected scores are tabulated."""
    if estimates.judge is not None and len(models := estimates.judge.dropna(subset="warning")["model"]):
        yield (
            f"The corrected scores of {listed(models, 3)} may be biased: their gold labels do not look "
            "like a random sample."
        )


def ignored_sentences(scores: pd.DataFrame) -> Iterator[str]:
    """Say which methods ignore the crossed factor or the gold labels, and what follows from that."""
    if "ignores" in scores:
        for feature, sentence in _COST_OF_IGNORING.items():
            methods = scores["method"][[feature in str(ignored) for ignored in scores["ignores"]]].unique()
            if len(methods):
                yield sentence.format(listed(methods) if len(methods) == 1 else f"Each of {listed(methods)}")
