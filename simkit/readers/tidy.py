"""Tidy results files: a row for each model and prompt, or for each generation."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from simkit.data.arrays import Array, Floats
from simkit.data.errors import InputError, check_choice, counted, listed, unknown
from simkit.data.files import user_path
from simkit.data.leaderboard import Leaderboard
from simkit.data.outcomes import Outcomes
from simkit.readers.clusters import find_clusters
from simkit.readers.prompts import prompt_list
from simkit.readers.scores import read_scores
from simkit.readers.table import KEY, Column, Table, cleaned

PathLike = str | os.PathLike[str]

_MOST_CELLS = 200_000_000
_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average", "overall"}


def read(
    files: PathLike | Sequence[PathLike],
    *,
    model: str | Sequence[str] | None = None,
    prompts: PathLike | None = None,
    cluster: str | None = None,
    missing: Literal["drop", "zero"] = "drop",
) -> Leaderboard:
    """Read tidy CSV files, gzipped or not.

    A file has `prompt_id`, and either `score` or `successes` and `trials`; `model` and `cluster` are
    optional. Rows with the same model and prompt are generations of that prompt.

    Parameters
    ----------
    model : keep only these models
    prompts : a table joined on prompt_id, which may hold cluster labels and `text`
    cluster : the column of either file that holds the labels, or "none" to ignore them
    missing : whether rows without a score are dropped or scored 0; either way they are counted
    """
    check_choice("choice for missing", missing, ["drop", "zero"])
    notes: list[str] = []
    tables = [Table(path, notes) for path in _paths(files)]
    ids = Column.joining([_prompt_ids(table) for table in tables])
    models = Column.joining([_models(table, tables) for table in tables])
    successes, trials = (np.concatenate(parts) for parts in zip(*map(read_scores, tables), strict=True))
    sources = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    prompts_table = Table(user_path(prompts), notes) if prompts else None
    listing = prompt_list(tables, ids, prompts_table)
    if model is not None and len(model):
        rows = _rows_of(models, [model] if isinstance(model, str) else model)
        ids, models = ids.keeping(rows), models.keeping(rows)
        successes, trials, sources = successes[rows], trials[rows], sources[rows]
    labels = find_clusters(tables, prompts_table, cluster, ids.labels, notes)

    unscored = np.isnan(successes)
    if unscored.all() and missing == "drop":
        raise InputError(f"no row of {listed(table.path for table in tables)} has a score: fill them in")
    lacking = np.bincount(models.codes[unscored], minlength=len(models.labels))
    notes += _missing_notes(models, lacking, missing)
    successes[unscored] = 0
    trials[unscored & (missing == "drop")] = 0

    fractional = frozenset(
        models.labels[code] for code in np.unique(models.codes[successes != np.floor(successes)])
    )
    shape = len(models.labels), len(ids.labels)
    repeated = len(successes) > len(ids.labels) and len(models.labels) == 1
    successes, trials = _grids(models.codes * shape[1] + ids.codes, shape, successes, trials, sources, notes)
    if repeated and any(table.column("model") is None for table in tables):
        notes.append(
            "No column is called model, so all rows of a file were taken as one model's. "
            "If a column names the models, rename it to model."
        )
    notes += [*_look_alikes("models", models.labels), *_look_alikes("clusters", dict.fromkeys(labels or ()))]
    names = None if labels is None else sorted(set(labels))
    numbers = {name: number for number, name in enumerate(names or ())}
    outcomes = Outcomes(successes, trials, None if labels is None else [numbers[label] for label in labels])
    clusters = None if names is None else tuple(names)
    return Leaderboard(
        outcomes,
        tuple(models.labels),
        tuple(ids.labels),
        clusters,
        tuple(lacking.tolist()),
        tuple(notes),
        listing,
        fractional,
    )


def _paths(files: PathLike | Sequence[PathLike]) -> list[Path]:
    try:
        paths = [user_path(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    except TypeError:
        raise InputError(f"files is a {type(files).__name__}: give a path, or a list of paths") from None
    if not paths:
        raise InputError("no file was given: name at least one")
    resolved = [path.resolve() for path in paths]
    for path, full in zip(paths, resolved, strict=True):
        if resolved.count(full) > 1:
            raise InputError(f"{path} is given twice, which would count its results twice: give it once")
    return paths


def _prompt_ids(table: Table) -> Column:
    ids = table.labels(KEY, "fill it in, or delete the row if it is a total or a remark")
    assert ids is not None  # it is how the header was found
    if (last := ids.at(-1)).casefold().rstrip(":") in _TOTALS:
        raise table.error(
            len(table) - 1, f"{last!r} looks like a summary row: delete it, or rename the prompt"
        )
    return ids


def _models(table: Table, tables: list[Table]) -> Column:
    """Without a model column, a file holds one model, named after it."""

    def stem(path: Path) -> str:
        return Path(path.name.removesuffix(".gz")).stem

    if (column := table.labels("model")) is not None:
        return column
    shared = sum(stem(other.path) == stem(table.path) for other in tables) > 1
    return Column(np.zeros(len(table), dtype=np.intp), [str(table.path) if shared else stem(table.path)])


def _rows_of(models: Column, wanted: Sequence[str]) -> Array:
    names = [cleaned(str(name)) for name in wanted]
    for name in names:
        if name not in models.labels:
            raise unknown("model", name, models.labels)
    return np.isin(models.codes, [models.labels.index(name) for name in names])


def _look_alikes(kind: str, names: Iterable[str]) -> list[str]:
    spellings = defaultdict(list)
    for name in names:
        spellings[unicodedata.normalize("NFKC", name).casefold().rstrip(".")].append(name)
    alike = [" and ".join(map(repr, each)) for each in spellings.values() if len(each) > 1]
    return [f"These {kind} look alike, but were kept apart: {listed(alike, 3)}."] if alike else []


def _missing_notes(models: Column, lacking: Array, missing: str) -> list[str]:
    if not lacking.any():
        return []
    where = listed((f"{name}: {n:,}" for name, n in zip(models.labels, lacking, strict=True) if n), 5)
    done = "Scored as 0" if missing == "zero" else "Left out"
    other = "" if missing == "zero" else " Give --missing zero to count them as failures."
    return [f"{done}: {counted(int(lacking.sum()), 'row')} with no score ({where}).{other}"]


def _grids(
    cells: Array, shape: tuple[int, int], successes: Floats, trials: Floats, sources: Array, notes: list[str]
) -> tuple[Floats, Floats]:
    """Sum the rows into (models, prompts)."""
    size = shape[0] * shape[1]
    if size > _MOST_CELLS:
        raise InputError(
            f"{shape[0]:,} models × {shape[1]:,} prompts is over the limit of {_MOST_CELLS:,}: "
            "choose some with --model"
        )
    if repeated := int((np.bincount(cells) > 1).sum()):
        mixed = (
            len(np.unique(cells * (sources[-1] + 1) + sources)) > len(np.unique(cells))
            if sources[-1]
            else False
        )
        where = "rows, some in different files," if mixed else "rows,"
        notes.append(
            f"In {counted(repeated, 'case')} a model and prompt have several {where} "
            "which were taken as generations of one prompt."
        )
    right, tries = (np.bincount(cells, values, size).reshape(shape) for values in (successes, trials))
    return right.astype(float, copy=False), tries.astype(float, copy=False)
