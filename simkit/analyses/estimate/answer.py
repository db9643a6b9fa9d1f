"""The two sentences that `simkit estimate` opens with."""

from typing import Any

import numpy as np
import pandas as pd

from simkit.analyses.estimate.analysis import Estimates
from simkit.analyses.estimate.score_table import side_by_side
from simkit.analyses.estimate.shared_words import corrects_judge, format_for, group_nouns, speaks_for
from simkit.analyses.interval_tables import alternative_of, spans
from simkit.core.errors import counted
from simkit.core.formatting import percent
from simkit.core.glossary import explained
from simkit.core.score_format import ScoreFormat
from simkit.core.targets import TARGETS
from simkit.report.blocks import Text

Row = dict[Any, Any]

_TIE = 1e-12  # scores that differ by less than this share of their size are tied
_PICKED = ", though the best of several models often does worse on a retest"
"""An interval holds for a model that was chosen beforehand, and the leader was chosen for its score."""


def answer(estimates: Estimates) -> Text:
    """State the leading model's score on the data at hand, and then what to expect of others like them.

    An interval that has a warning is never quoted, since these sentences are pasted without their table.
    """
    shown = side_by_side(estimates)
    form, rows = format_for(estimates, shown), _quoted_method_rows(shown)
    models = rows.drop_duplicates("model").set_index("model")
    scores = models["estimate" if corrects_judge(rows) else "score"].dropna()
    if scores.empty:
        return Text("No model has a score, and a note says why.", strong=True)
    best = scores.min() if estimates.units.lower_is_better else scores.max()
    leaders = scores.index[np.isclose(scores, best, rtol=_TIE, atol=0)]
    own = {row["target"]: row for row in rows[rows["model"] == leaders[0]].to_dict("records")}
    first = next(iter(own.values()))
    near = next((row for name, row in own.items() if name != "new_clusters" and _is_sound(row)), None)
    far = own.get("new_clusters")
    asks_for_far = estimates.scores["target"].iloc[0] == "new_clusters"
    if asks_for_far and "crossed" in estimates.features and far and _is_sound(far):
        near = None  # with the attacks or templates held fixed, it is too easily quoted in place of the other
    is_named = first["method"] != "robust" or shown["method"].nunique() > 1
    source = f", from {explained(first['method'])}" if is_named else ""
    picked = _PICKED if _has_close_rival(scores, rows[rows["model"] == leaders[0]], best) else ""

    subject = _subject(estimates, first, len(scores), len(leaders), corrects_judge(rows))
    scored = f"{subject} {form.score(best)} {_these(estimates, first)}"
    if near:
        scored += f" ({_limits_with_level(estimates, form, near)}{source})"
    if far and _is_sound(far):
        limits = form.limits(far["low"], far["high"], far["alternative"])
        kind = "interval" if far["alternative"] == "two-sided" else "confidence"
        how = f"{percent(far['confidence_level'])} {kind}{'' if near else source}"
        others = speaks_for(estimates, "new_clusters")
        return Text(f"{scored}. On {others}, expect an average of {limits} ({how}){picked}.", strong=True)
    if near:
        scored += picked
    return Text(f"{scored}. {_why_no_more(estimates, far or first, near is not None)}", strong=True)


def _has_close_rival(scores: "pd.Series[float]", leader: pd.DataFrame, best: float) -> bool:
    """Tell whether another score is within the width of the leader's widest interval, about four SEs."""
    width = spans(leader).max() * (1 if alternative_of(leader) == "two-sided" else 2)
    return bool(((scores - best).abs() <= width).sum() > 1)


def _is_sound(row: Row) -> bool:
    """Tell whether a row has an interval, and no warning against it."""
    return not np.isnan(row["low"]) and not isinstance(row["warning"], str)


def _quoted_method_rows(shown: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows of the method that the answer quotes: one that has intervals, and ignores nothing.

    Of several such, it is the first that speaks for the widest claim, unless the default method does.
    """

    def shortcomings(rows: pd.DataFrame) -> tuple[bool, bool, int, bool, int]:
        ignores = "ignores" in rows and bool(rows["ignores"].notna().any())
        widest, is_other = min(map(TARGETS.index, rows["target"])), rows["method"].iloc[0] != "robust"
        return bool(rows["low"].isna().all()), ignores, widest, is_other, rows.index.min()

    return min((rows for _, rows in shown.groupby("method")), key=shortcomings)


def _subject(estimates: Estimates, row: Row, scored: int, tied: int, is_corrected: bool) -> str:
    """Open the answer, up to the score, as in "NAME scores highest of the 4 models:"."""
    opening = "By the uncorrected judge, " if "gold" in estimates.features else ""
    if is_corrected:
        opening = "Once gold labels have corrected the judge, "
    verb = "scores" if estimates.benchmarks is None else "averages"
    if scored > 1:
        end = f"{'joint ' if tied > 1 else ''}{'lowest' if estimates.units.lower_is_better else 'highest'}"
        others = estimates.scores["model"].nunique() - scored
        left_out = (
            f" that have a score ({others:,} more {'has' if others == 1 else 'have'} none)" if others else ""
        )
        verb = f"scores {end} of the {scored:,} models{left_out}:"
        verb += "" if estimates.benchmarks is None else " an average of"
    size, noun = ("cells", "results") if "cells" in row else ("prompts", "prompts")
    most = estimates.scores[size].max()
    lacking = f", which lacks {most - row[size]:,} of the {most:,} {noun}," if row[size] < most else ""
    return f"{opening}{row['model']}{lacking} {verb}"


def _these(estimates: Estimates, row: Row) -> str:
    """Name the data at hand, as in "on these 14 subjects"."""

    def these(count: int, noun: str) -> str:
        return f"a single {noun}" if count == 1 else f"these {counted(count, noun)}"

    nouns, is_rerun = estimates.nouns, row["target"] == "these_prompts"
    if estimates.benchmarks is not None:
        benchmarks = counted(estimates.benchmarks["benchmark"].nunique(), "benchmark")
        kept = "prompts" if is_rerun else group_nouns(estimates)
        return f"over {benchmarks}{f', on these {kept}' if kept else ''}"
    by_cluster = estimates.labelled and not is_rerun
    text = f"on {these(row['clusters'], nouns.cluster) if by_cluster else these(row['prompts'], 'prompt')}"
    if "crossed" in estimates.features:
        text += f" under {these(row['crossed_values'], nouns.crossed)}"
    return text


def _limits_with_level(estimates: Estimates, form: ScoreFormat, row: Row) -> str:
    """Write limits with their level, as in "95% interval 51.1% to 52.9%"."""
    limits, level = form.limits(row["low"], row["high"], row["alternative"]), percent(row["confidence_level"])
    if row["target"] == "new_prompts" and "crossed" in estimates.features:  # so much is named that is not new
        limits += " if only the prompts are new"
    if row["alternative"] == "two-sided":
        return f"{level} interval {limits}"
    return f"{limits}, with {level} confidence"


def _why_no_more(estimates: Estimates, row: Row, has_near: bool) -> str:
    """Write the second sentence, where no interval for new clusters can be quoted."""
    others = speaks_for(estimates, "new_clusters")
    if row["target"] != "new_clusters" and has_near:
        return f"That does not tell you its score on {others}."
    if np.isnan(row["low"]):
        return f"The data give no interval for {others}, and a note says why."
    return f"The interval from {explained(row['method'])} cannot be trusted here."
