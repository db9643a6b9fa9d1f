"""The judge's errors, and what it adds to the gold labels, in words and tables."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import pandas as pd

from simkit.analyses.estimate.analysis import Estimates
from simkit.analyses.estimate.shared_words import in_words, span_noun
from simkit.analyses.interval_tables import alternative_of
from simkit.analyses.phrases import decimals, intervals, with_warning_mark
from simkit.core.formatting import percent
from simkit.report.blocks import Block, Heading, Table, Text

_TITLE = "The judge against the gold labels"
_NOTABLE_WIDTH_RATIO = 0.95  # a judgement: the judge is said to help only below this
_LABELLED_UNITS = {"cluster": "whole clusters", "prompt": "single prompts", "cell": "single cells"}


def section(estimates: Estimates, page: bool) -> Iterator[Block]:
    """Write the judge's errors and what it bought. The page adds the intervals of gold alone."""
    if estimates.judge is None or not estimates.judge["labels"].any():
        return
    judge, digits = estimates.judge, estimates.units.digits
    yield Heading(_TITLE)
    yield _errors_table(estimates, judge, with_scores=estimates.benchmarks is not None and not page)
    yield Text(_gain_paragraph(judge))
    if page:
        from simkit.analyses.estimate.figures import judge_picture

        yield judge_picture(judge, _TITLE)
        columns: dict[str, Iterable[str]] = {
            "model": judge["model"],
            "corrected": intervals(judge, digits=digits),
            "gold labels alone": _with_limits(judge, "gold_alone", digits),
            "judge alone": decimals(judge["judge_score"], digits),
            "labels": map("{:,}".format, judge["labels"]),
        }
        yield Table.of(columns, name="gold_alone")


def _with_limits(judge: pd.DataFrame, name: str, digits: int) -> list[str]:
    """Format the column of this name with its limits, from the columns NAME_low and NAME_high."""
    return intervals(judge.assign(low=judge[f"{name}_low"], high=judge[f"{name}_high"]), name, digits)


def _errors_table(estimates: Estimates, judge: pd.DataFrame, with_scores: bool) -> Table:
    """Tabulate the two error rates for scores of 0 or 1, and otherwise the bias and the agreement.

    `with_scores` puts the judge's own score and the number of labels in place of the ratio of widths.
    """
    digits, level = estimates.units.digits, percent(estimates.scores["confidence_level"].iloc[0])
    is_one_sided, judge = alternative_of(judge) != "two-sided", judge.assign(alternative="two-sided")
    columns: dict[str, Iterable[str]] = {"model": map(with_warning_mark, judge["model"], judge["warning"])}
    if with_scores:
        columns["judge's\naverage"] = [in_words(estimates, each, digits) for each in judge["judge_score"]]
        columns["labels"] = map("{:,}".format, judge["labels"])
    if "false_positive" in judge:
        columns["false positives"] = _with_limits(judge, "false_positive", 3)
        columns["false negatives"] = _with_limits(judge, "false_negative", 3)
        legend = "The errors are the shares of gold 0s that the judge scored 1, and of gold 1s scored 0."
    else:
        columns["bias"] = _with_limits(judge, "bias", digits)
        columns["mean\nabsolute error"] = decimals(judge["mean_absolute_error"], digits)
        columns["correlation"] = decimals(judge["correlation"], 2)
        legend = "The bias is the judge's score less the gold one, on the labelled prompts."
    if not with_scores:
        header = "distance to limit\nover gold alone's" if is_one_sided else "width over\ngold alone"
        columns[header] = decimals(judge["width_ratio"], 2)
    legend += f" Limits are {'two-sided ' if is_one_sided else ''}{level}, for new_clusters."
    if judge["warning"].notna().any():
        legend += " ! marks labels that do not look like a random sample."
    return replace(Table.of(columns, name="judge"), legend=legend)


def _gain_paragraph(judge: pd.DataFrame) -> str:
    """Say how much narrower the judge makes the interval, and what the correction assumes.

    Labels that do not look random show neither interval's true width, so their models are left out.
    """
    ratios, sentences = judge["width_ratio"][judge["warning"].isna()].dropna(), []
    if len(ratios):
        ratio, typically = ratios.median(), "typically " if len(ratios) > 1 else ""
        verdict = "The judge helps" if ratio < _NOTABLE_WIDTH_RATIO else "The judge buys little or nothing"
        what, size = (
            ("interval", "wide") if alternative_of(judge) == "two-sided" else (span_noun(judge), "long")
        )
        sentences.append(
            f"{verdict}: robust's {what} is {typically}{ratio:.2f} times as {size} as from the gold "
            "labels alone."
        )
    partly = judge[judge["labelled_units"].between(1, judge["total_units"] - 1)]
    if len(partly):
        units = " or ".join(partly["sampling_unit"].map(_LABELLED_UNITS).unique())
        sentences.append(
            f"The labels cover {units}, and the correction holds only if those were chosen at random."
        )
    else:
        sentences.append("Where every prompt has a gold label, the judge is not needed.")
    return " ".join(sentences)
