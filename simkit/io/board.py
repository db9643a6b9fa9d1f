"""Making the leaderboard from the rows of all files, with notes on what was found in them."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import compress
from typing import Any

import numpy as np

from simkit.core.arrays import Array
from simkit.core.errors import InputError, counted, listed
from simkit.core.layout import Layout
from simkit.core.leaderboard import Leaderboard, PromptList
from simkit.core.units import Units
from simkit.core.unscored import have_no_scores
from simkit.io.cells import sum_rows
from simkit.io.column import Column
from simkit.io.design import cell_ids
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
        where = listed((f"{name}: {n:,}" for name, n in zip(models.labels, lacking, strict=True) if n), 5)
        rows = f"{counted(unscored.size, 'row')} with no score ({where})"
        notes.append(_fill_unscored(results, unscored, rows, units, missing))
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
        cell = f"model, prompt and {options.crossed}" if crossed else "model and prompt"
        found = f"In {counted(repeated, 'case')} a {cell} have several rows"
        notes.append(f"{found}, which were taken as generations of one prompt.")
    notes += _notes_on_gold(models, results, options, units)
    if benchmarks:
        notes += _notes_on_shared_labels(benchmarks, clusters, crossed, options)
    named = {"models": models, "clusters": clusters, "benchmarks": benchmarks, "crossed values": crossed}
    notes += [note for kind, each in named.items() if each for note in _look_alike_notes(kind, each.labels)]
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
    )


def _by_name(labels: Column) -> Layout:
    """Number the labels in the order of their names."""
    ranks = np.argsort(np.argsort(np.array(labels.labels, dtype=object)))
    return Layout(ranks[labels.codes], len(ranks))


def _names(labels: Column | None) -> tuple[str, ...] | None:
    """List the labels as `_by_name` numbers them."""
    return tuple(sorted(labels.labels)) if labels else None


def _worst_score(units: Units) -> tuple[float, str | None]:
    """Return the worst possible score, and the choice for --missing that gives it, unless it is infinite."""
    worst = units.bounds[1 if units.lower_is_better else 0]
    return worst, None if np.isinf(worst) else "worst" if worst else "zero"


def _fill_unscored(results: Results, unscored: Array, rows: str, units: Units, missing: str) -> str:
    """Leave out the rows that have no score, or give them the worst. Return a note on those `rows`."""
    worst, choice = _worst_score(units)
    if missing == "drop":
        results.successes[unscored] = results.trials[unscored] = 0
        hint = f" Give --missing {choice} to count them as failures." if choice else ""
        return f"Left out: {rows}.{hint}"
    if choice is None:
        mend = (
            f"fill them in, give --range a finite limit and --missing worst, or leave out --missing {missing}"
        )
        raise InputError(f"the range has no worst score to give the {rows}: {mend}")
    if missing == "zero" and worst:
        mend = f"give --missing worst to score them {worst:g}, or fill them in"
        raise InputError(
            f"0 is not the worst score here, so it would not count the {rows} as failures: {mend}"
        )
    results.successes[unscored] = worst * results.trials[unscored]
    return f"Scored as {worst:g}: {rows}."


def _fractional_models(models: Column, results: Results, units: Units) -> frozenset[str]:
    """Name the models that have a row which is not a count of passes and failures."""
    successes = results.successes
    others = np.flatnonzero((successes != 0) & (successes != 1))  # this spares dividing the many 0s and 1s
    if units.is_proportion:
        others = others[successes[others] % 1 > 0]
    return frozenset(models.labels[at] for at in np.unique(models.codes[others]))


def _prompts_of_cells(
    ids: Column, crossed: Column, clusters: Column | None, options: Options, notes: list[str]
) -> Column:
    """Say which cells are one prompt: those of one id, unless the ids name the cells themselves.

    They do if no id has two crossed values, and no cluster has two ids under one. A cluster is then one
    prompt, which goes by the id of its first cell.
    """
    if len(crossed.labels) == 1:
        notes.append(
            f"{options.crossed} has only one value, so the results do not show how it moves the score."
        )
    if len(crossed.labels) == 1 or len(ids.labels) < len(ids.codes):
        return ids
    found = f"No id occurs under more than one {options.crossed}"
    if clusters and len(cell_ids(clusters, crossed).labels) == len(ids.codes):
        notes.append(f"{found}, so each cluster was taken for one prompt under its several values.")
        return ids.take(clusters.first_rows()[clusters.codes])
    flags = "--id-column" if clusters else "--id-column or --cluster"
    notes.append(
        f"{found}, so all were taken for different prompts. If some are one prompt under several values, "
        f"give the column that says so to {flags}."
    )
    return ids


def _notes_on_gold(models: Column, results: Results, options: Options, units: Units) -> list[str]:
    """Name the models without gold labels, and count the labels that are lost for want of a judge's score."""
    if (gold := results.gold) is None:
        return []
    if not (labelled := ~np.isnan(gold)).any():
        raise InputError(
            f"{options.gold} is empty in every row of {listed(models.labels, 3)}: fill in some labels, "
            "or leave out --gold"
        )
    notes, lost = [], labelled & (results.trials == 0)
    if lost.any():
        cells = models.codes.astype(np.int64) * len(results.cells.labels) + results.cells.codes
        lost[lost] = ~np.isin(cells[lost], cells[results.trials > 0])
    if lost.any():
        choice = _worst_score(units)[1]
        hint = f" --missing {choice} keeps them, and the labels then correct the judge." if choice else ""
        notes.append(
            f"Also left out: {counted(int(lost.sum()), 'gold label')} (mean {gold[lost].mean():.3g}) on "
            f"prompts that the judge did not score. The estimate is of those that it did.{hint}"
        )
    has_labels = np.bincount(models.codes[labelled & ~lost], minlength=len(models.labels)) > 0
    if without := list(compress(models.labels, ~has_labels)):
        notes.append(f"There are no gold labels for {listed(without, 5)}.")
    return notes


def _notes_on_shared_labels(
    benchmarks: Column, clusters: Column | None, crossed: Column | None, options: Options
) -> list[str]:
    """Point out the clusters and crossed values that occur in several benchmarks. All label the cells."""
    notes = []
    for kind, flag, name, labels in (
        ("cluster label", "--cluster", options.cluster, clusters),
        ("crossed value", "--crossed", options.crossed, crossed),
    ):
        if labels is None:
            continue
        # A benchmark's only cluster label is not used, since its prompts are then the clusters.
        used = ~benchmarks.has_one(labels)[benchmarks.codes] | (labels is crossed)
        own = labels.take(used)
        if used.any() and (shared := list(compress(own.labels, ~own.has_one(benchmarks.take(used))))):
            notes.append(
                f"Several benchmarks share {counted(len(shared), kind)} ({listed(shared, 3)}), each taken "
                "to be one draw for the whole suite. If only the names coincide, give "
                f"{flag} {options.benchmark},{name}."
            )
    return notes


def _look_alike_notes(kind: str, names: Iterable[str]) -> list[str]:
    """Point out names that differ only in case, in the form of their characters, or in a last full stop."""
    spellings = defaultdict(list)
    for name in names:
        spellings[unicodedata.normalize("NFKC", name).casefold().rstrip(".")].append(name)
    alike = [" and ".join(map(repr, each)) for each in spellings.values() if len(each) > 1]
    return [f"These {kind} look alike, but were kept apart: {listed(alike, 3)}."] if alike else []
