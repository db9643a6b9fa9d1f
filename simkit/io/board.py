"""Making the leaderboard from the rows of all files."""

from itertools import compress
from typing import Any

import numpy as np

from simkit.core.errors import InputError, counted, listed
from simkit.core.layout import Layout
from simkit.core.leaderboard import Leaderboard, PromptList
from simkit.core.nouns import Nouns
from simkit.core.units import Units
from simkit.core.unscored import have_no_scores
from simkit.core.unstated import is_stated
from simkit.io.cells import sum_rows
from simkit.io.column import Column
from simkit.io.design import cell_ids
from simkit.io.missing import fill_unscored, partly_scored
from simkit.io.notes import (
    column_joined_to_cluster,
    notes_on_gold,
    notes_on_joined_ids,
    notes_on_look_alikes,
    notes_on_shared_labels,
)
from simkit.io.options import Options
from simkit.io.results import Results


def leaderboard(
    models: Column,
    results: Results,
    clusters: Column | None,
    options: Options,
    units: Units,
    missing: str,
    notes: list[str],
    listing: PromptList,
) -> Leaderboard:
    """Make the leaderboard. `clusters` has a label for each of `results.ids.labels`."""
    unscored = np.flatnonzero(np.isnan(results.successes))
    lacking = tuple(np.bincount(models.codes[unscored], minlength=len(models.labels)).tolist())
    if unscored.size:
        where = listed((f"{n:,} for {name}" for name, n in zip(models.labels, lacking, strict=True) if n), 5)
        rows = f"{counted(unscored.size, 'row')} with no score ({where})"
        notes.append(fill_unscored(results, unscored, rows, units, missing))
    fractional = _fractional_models(models, results, units)

    benchmarks, crossed, prompts = results.benchmarks, results.crossed, None
    columns: Any = results.cells.labels  # Leaderboard makes the tuple
    if crossed:
        clusters, benchmarks = (each and each.take(results.ids.codes) for each in (clusters, benchmarks))
        prompts = _prompts_of_cells(results.ids, crossed, clusters, options, notes)
        columns = results.ids.labels if len(results.ids.labels) == len(columns) else columns
    labels = {
        name: _by_name(each) for name, each in (("crossed", crossed), ("benchmarks", benchmarks)) if each
    }
    if prompts:
        labels["prompts"] = Layout(prompts.codes, len(prompts.labels))
    layout = _by_name(clusters) if clusters else labels.get("prompts")
    layout = layout or Layout(np.arange(len(columns)), len(columns))
    graded = bool(fractional) or not units.is_proportion
    outcomes, repeated = sum_rows(models, results, layout, units.bounds, graded, **labels)

    if unscored.size and (empty := list(compress(models.labels, outcomes.result_counts(axis=1) == 0))):
        notes.append(f"{have_no_scores(empty)}.")
    if repeated:
        same = f"prompt under the same {options.crossed!r}" if crossed else "prompt"
        found = f"In {counted(repeated, 'case')}, a model has several rows for the same {same}."
        taken = "They were read as repeated answers (generations) and averaged, so each prompt counts once."
        notes.append(f"{found} {taken}")
    if results.gold is not None and np.isnan(results.gold).all():
        raise InputError(
            f"{options.gold} is empty in every row of {listed(models.labels, 3)}: fill in some labels, "
            "or leave out --gold"
        )
    notes += notes_on_gold(models, results, options, units)
    notes += notes_on_joined_ids(options)
    if benchmarks:
        notes += notes_on_shared_labels(benchmarks, clusters, crossed, options)
    named = {
        "models": models,
        "clusters": clusters,
        "benchmarks": benchmarks,
        "values of the --crossed column": crossed,
    }
    notes += [
        note for kind, each in named.items() if each for note in notes_on_look_alikes(kind, each.labels)
    ]
    may_be_partly_scored = repeated and unscored.size and missing == "drop"
    return Leaderboard(
        outcomes,
        tuple(models.labels),
        columns,
        _names(clusters),
        lacking,
        tuple(notes),
        listing,
        fractional,
        crossed=_names(crossed),
        benchmarks=_names(benchmarks),
        crossed_prompts=tuple(prompts.labels) if prompts else None,
        lower_is_better=units.lower_is_better,
        missing_as=missing if is_stated(missing) else None,
        partly_scored=partly_scored(models, results, unscored, columns) if may_be_partly_scored else None,
        nouns=Nouns.of(options.cluster if clusters else None, options.crossed)._replace(
            second_factor=column_joined_to_cluster(options) if options.crossed else None
        ),
    )


def _by_name(labels: Column) -> Layout:
    """Number the labels in the order of their names."""
    ranks = np.argsort(np.argsort(np.array(labels.labels, dtype=object)))
    return Layout(ranks[labels.codes], len(ranks))


def _names(labels: Column | None) -> tuple[str, ...] | None:
    """List the labels as `_by_name` numbers them."""
    return tuple(sorted(labels.labels)) if labels else None


def _fractional_models(models: Column, results: Results, units: Units) -> frozenset[str]:
    """Name the models that have a row which is not a count of passes and failures."""
    successes = results.successes
    others = successes != np.floor(successes) if units.is_proportion else (successes != 0) & (successes != 1)
    return frozenset(compress(models.labels, np.bincount(models.codes[others]) > 0))


def _prompts_of_cells(
    ids: Column, crossed: Column, clusters: Column | None, options: Options, notes: list[str]
) -> Column:
    """Say which cells are one prompt: those of one id, unless the ids name the cells themselves.

    They do if no id has two crossed values, and no cluster has two ids under one. A cluster is then one
    prompt, which goes by the id of its first cell.
    """
    if len(crossed.labels) == 1:
        notes.append(
            f"The column {options.crossed!r} has only one value, so the results do not show how other "
            "values would change the score."
        )
    if len(crossed.labels) == 1 or len(ids.labels) < len(ids.codes):
        return ids
    found = f"No prompt id occurs under more than one value of {options.crossed!r}"
    if clusters and len(cell_ids(clusters, crossed).labels) == len(ids.codes):
        notes.append(f"{found}, so each cluster was read as one prompt that was run under several values.")
        return ids.take(clusters.first_rows()[clusters.codes])
    flags = "--id-column" if clusters else "--id-column or --cluster"
    notes.append(
        f"{found}, so every id was read as a different prompt. If some are the same prompt under different "
        f"values, name the column that identifies the prompt with {flags}."
    )
    return ids
