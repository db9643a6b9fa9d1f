"""How each model's judge compares with the gold labels, and what it adds to them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from simkit.analyses.interval_tables import spans
from simkit.analyses.label_checks import check_labels
from simkit.analyses.result import model_notes
from simkit.core.arrays import Array, Floats, ratio
from simkit.core.errors import listed
from simkit.core.formatting import p_phrase
from simkit.core.interval import Interval
from simkit.core.leaderboard import Leaderboard
from simkit.core.numbering import drawn_clusters
from simkit.core.outcomes import Outcomes
from simkit.estimators.registry import difference, interval

_FEW_LABELLED_CLUSTERS = 5  # a judgement: no check can tell whether so few were chosen at random
_MAX_WARNINGS_IN_FULL = 3  # a judgement of what reads well
_NO_INTERVAL = Interval(np.nan, np.nan, np.nan)


def judge_table(
    board: Leaderboard, order: Sequence[int], corrected: pd.DataFrame, asked: dict[str, Any]
) -> pd.DataFrame:
    """Set each model's judge beside its gold labels, for the models in `order`.

    `corrected` has the same models' `robust` intervals, in the columns estimate, low and high. Those and the
    intervals of gold alone follow the alternative asked. The judge's errors always get both limits.
    """
    gold = np.asarray(board.outcomes.gold)
    labelled = np.isfinite(gold)
    both = np.r_[gold[labelled], board.outcomes.scores[labelled]]
    is_binary = board.units.is_proportion and bool(np.isin(both, (0, 1)).all())
    models, rows = [board.outcomes[index].without_absent() for index in order], []
    intervals = corrected[["model", "estimate", "low", "high"]].itertuples(index=False)
    for data, (model, estimate, low, high), span in zip(models, intervals, spans(corrected), strict=True):
        alone = _NO_INTERVAL if np.isnan(low) else _gold_alone(data, asked)
        own = pd.DataFrame([{"estimate": alone.estimate, "low": alone.low, "high": alone.high} | asked])
        row = {
            "model": model,
            "labels": int(np.isfinite(np.asarray(data.gold)).sum()),
            "estimate": estimate,
            "low": low,
            "high": high,
            "judge_score": data.mean(asked["average"]),
            **_named("gold_alone", alone),
            "width_ratio": float(ratio(span, spans(own).iloc[0], np.nan)),
            "alternative": asked["alternative"],
        }
        rows.append(row | _errors(data, is_binary, asked["confidence_level"]))
    return pd.DataFrame(rows).join(check_labels(models, board.units.digits))


def _named(name: str, result: Interval) -> dict[str, float]:
    """Flatten an interval into the columns NAME, NAME_low and NAME_high."""
    return {
        name: float(result.estimate),
        f"{name}_low": float(result.low),
        f"{name}_high": float(result.high),
    }


def _gold_alone(data: Outcomes, asked: dict[str, Any]) -> Interval:
    """Compute `robust` from the gold labels, without the judge.

    For new clusters that is the interval of the labelled prompts. Under the other targets that would speak
    only for the clusters or prompts that have labels, so all prompts are kept, with a constant judge.
    """
    gold = np.asarray(data.gold)
    if asked["target"] != "new_clusters":
        silent = np.nanmean(gold) * data.trials
        return interval(data.replace_trusted(successes=silent, variances=np.zeros(data.shape)), **asked)
    return interval(_scored_as(data, gold).restricted_to(np.isfinite(gold)), **asked)


def _scored_as(data: Outcomes, scores: Floats) -> Outcomes:
    """Give each prompt this one score and no gold label. A prompt whose score is NaN is absent."""
    present = np.isfinite(scores)
    changes = {"successes": np.where(present, scores, 0), "trials": present.astype(int)}
    return data.replace_trusted(**changes, gold=None, variances=None)


def _errors(data: Outcomes, is_binary: bool, level: float) -> dict[str, float]:
    """Measure the judge's errors, over all labelled prompts alike, with intervals for new clusters."""
    gold = np.asarray(data.gold)
    labelled = np.isfinite(gold)
    if data.benchmarks is not None:
        data = data.replace(clusters=drawn_clusters(data), benchmarks=None)
    judge_scores, gold_scores = _scored_as(data, data.scores), _scored_as(data, gold)

    def rate(wrong: Array, among: Array) -> Interval:
        if not among.any():
            return _NO_INTERVAL
        return interval(_scored_as(data, wrong.astype(float)).take(among), confidence_level=level)

    bias, absolute_error, correlation = _NO_INTERVAL, np.nan, np.nan
    if labelled.any():
        bias = difference(judge_scores.take(labelled), gold_scores.take(labelled), confidence_level=level)
        pair = data.scores[labelled], gold[labelled]
        absolute_error = np.abs(pair[0] - pair[1]).mean()
        correlation = np.corrcoef(*pair)[0, 1] if all(map(np.ptp, pair)) else np.nan
    columns = _named("bias", bias) | {"mean_absolute_error": absolute_error, "correlation": correlation}
    if is_binary:
        columns |= _named("false_positive", rate(data.scores == 1, gold == 0))
        columns |= _named("false_negative", rate(data.scores == 0, gold == 1))
    return columns


def judge_notes(judge: pd.DataFrame) -> Iterator[str]:
    """Warn of labels that do not look like a random sample, or that cover too few clusters to tell."""
    suspect = judge[judge["warning"].notna()].sort_values("sample_p_value", kind="stable")
    groups = list(suspect.groupby("warning", sort=False))
    for findings, rows in groups[:_MAX_WARNINGS_IN_FULL]:
        evidence = p_phrase(rows["sample_p_value"].max())
        yield (
            f"The gold labels of {listed(rows['model'], 3)} do not look like a random sample: {findings} "
            f"({evidence}). The corrected score may then be biased: label a random sample of prompts, or of "
            "whole clusters."
        )
    if rest := [model for _, rows in groups[_MAX_WARNINGS_IN_FULL:] for model in rows["model"]]:
        yield f"Nor do those of {listed(rest, 5)}: the table judge of --json or --out has the figures."
    few = judge[
        (judge["sampling_unit"] == "cluster")
        & (judge["labelled_units"] <= _FEW_LABELLED_CLUSTERS)
        & (judge["labelled_units"] < judge["total_units"])
    ]
    texts = [
        f"they cover only {drawn} of the {total:,.0f} clusters, which is too few to check. Label more "
        "clusters, or prompts from all of them"
        for drawn, total in zip(few["labelled_units"], few["total_units"], strict=True)
    ]
    yield from model_notes("The gold labels may not be a random sample for", few.assign(warning=texts))
