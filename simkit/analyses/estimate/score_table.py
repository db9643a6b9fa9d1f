"""The table of `simkit estimate`, with each score's intervals side by side, and its legend."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from simkit.analyses.estimate.analysis import Estimates
from simkit.analyses.estimate.shared_words import (
    corrects_judge,
    format_for,
    gold_label_sentences,
    group_nouns,
    has_groups,
    ignored_sentences,
    intervals_name,
    level_and_noun,
    limits_of,
    speaks_for,
)
from simkit.analyses.interval_tables import alternative_of
from simkit.analyses.phrases import average_meaning, direction_note, with_warning_mark
from simkit.core.glossary import names_key
from simkit.core.targets import TARGETS
from simkit.report.blocks import Table, on_two_lines

_LIMITS = ["low", "high"]
_MOST_WARNINGS = 3  # in a legend; a judgement


def side_by_side(estimates: Estimates) -> pd.DataFrame:
    """List the intervals to show, each with the `target` that it speaks for, the narrowest claim first.

    The default method has one for the groups in the data, and one for others like them. Any other method has
    the one that it was built for.
    """
    scores, targets = estimates.scores, estimates.targets
    asked = scores["target"].iloc[0]
    shown = scores.assign(target=scores["built_for"])
    if not has_groups(estimates):  # new prompts are then new clusters
        return _ordered(shown.assign(target=shown["target"].replace("new_prompts", "new_clusters")))
    if estimates.nouns.second_factor and asked == "new_clusters":
        return _ordered(shown)  # an interval for new prompts would ignore that the clusters share that factor
    default = shown[shown["method"] == "robust"]
    own = targets[targets["target"] == asked]
    if len(default) and np.allclose(default[_LIMITS], own[_LIMITS], equal_nan=True):  # no user's own "robust"
        other = targets[targets["target"] == ("new_prompts" if asked == "new_clusters" else "new_clusters")]
        columns = {name: other[name].to_numpy() for name in ("target", "estimate", "width", *_LIMITS)}
        shown = pd.concat([shown, default.assign(**columns)])
    return _ordered(shown)


def _ordered(shown: pd.DataFrame) -> pd.DataFrame:
    """Sort the rows by target, from these_prompts to new_clusters."""
    return shown.sort_values("target", key=lambda names: -names.map(TARGETS.index), kind="stable")


def column_title(estimates: Estimates, target: str) -> str:
    """Say in a few words what a target's intervals speak for, as in "on these subjects"."""
    if target == "these_prompts":
        return "on these prompts"
    if not has_groups(estimates):
        return "on other prompts like these"
    if target == "new_prompts":
        return f"on these {group_nouns(estimates)}"
    is_alone = not (side_by_side(estimates)["target"] == "new_prompts").any()
    return f"on other {group_nouns(estimates)} like these" if is_alone else "on others like them"


def scores_table(estimates: Estimates) -> Table:
    """Tabulate each model's score, with a column of intervals for each target that they speak for."""
    scores, shown = estimates.scores, side_by_side(estimates)
    form, is_first = format_for(estimates, shown), ~scores["model"].duplicated()
    columns = {"model": scores["model"].where(is_first, "")}
    if scores["method"].nunique() > 1:
        columns["method"] = scores["method"]
    if "labels" in scores:
        columns["judge\nalone"] = scores["score"].map(form.score).where(is_first, "")
    estimated = scores["estimate"].map(form.score)
    title = "score" if estimated.equals(scores["score"].map(form.score)) else "estimate"
    columns["corrected\nscore" if corrects_judge(scores) else title] = estimated
    for target, rows in shown.groupby("target", sort=False):
        cells = pd.Series(map(with_warning_mark, limits_of(form, rows), rows["warning"]), rows.index)
        columns[on_two_lines(column_title(estimates, str(target)))] = cells.reindex(
            scores.index, fill_value=""
        )
    size = "cells" if "cells" in scores else "prompts"
    if scores[size].nunique() > 1:
        columns["results" if size == "cells" else size] = scores[size].map("{:,}".format).where(is_first, "")
    table = Table.of(columns, ["method"], name="scores")
    caption = f"Each model's score, with {intervals_name(scores)}"
    return replace(table, caption=caption, legend=" ".join(_legend(estimates, shown)))


def _legend(estimates: Estimates, shown: pd.DataFrame) -> Iterator[str]:
    """Say what the columns of intervals are, and what a reader must know before quoting them."""
    scores, meant = estimates.scores, [speaks_for(estimates, each) for each in shown["target"].unique()]
    if len(meant) == 1:
        yield f"Each {level_and_noun(scores)} is for the average score on {meant[0]}."
    else:
        yield f"The {intervals_name(scores)} are for the average score."
        places = zip(("first", "second", "third"), meant, strict=False)
        yield from (f"The {place} is for {each}." for place, each in places)
    yield from cautions(estimates, shown)


def cautions(estimates: Estimates, shown: pd.DataFrame) -> Iterator[str]:
    """Write the sentences that end the legend of any table of scores, given the intervals in it."""
    scores, nouns = estimates.scores, estimates.nouns
    if estimates.labelled and nouns.cluster == "cluster":
        yield "A cluster is a group of related prompts."
    if has_groups(estimates) and (shown["target"] == "new_clusters").any():
        kinds = [nouns.cluster] * estimates.labelled + [nouns.crossed] * ("crossed" in estimates.features)
        yield f"No interval can tell how a model does on a kind of {' or '.join(kinds)} that the data lack."
    if "crossed" in estimates.features and alternative_of(scores) != "two-sided":
        yield f"A single {nouns.crossed} can score beyond a limit, which is only for the average."
    if not estimates.labelled:
        yield "The prompts are taken to be unrelated."
    elif scores["average"].iloc[0] == "macro" and estimates.benchmarks is None:
        yield f"In a score, {average_meaning('macro', estimates.features, nouns)}."
    if direction := direction_note(estimates.units, estimates.features):
        yield direction.strip()
    if list(scores["method"].unique()) != ["robust"] and (key := names_key(scores["method"].unique())):
        yield key
    yield from gold_label_sentences(estimates)
    yield from ignored_sentences(estimates)
    if len(warnings := shown["warning"].dropna().unique()):
        yield f"Do not trust an interval marked !, because {'; or '.join(warnings[:_MOST_WARNINGS])}."
