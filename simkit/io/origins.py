"""What a file's place says about its results: their model, and perhaps their benchmark or crossed value."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from simkit.core.errors import InputError
from simkit.io.column import Column, cleaned
from simkit.io.formats.text import STDIN
from simkit.io.rows import Rows

SUFFIXES = re.compile(r"\.(csv|tsv|jsonl|ndjson|json|parquet|xlsx|eval)(\.(gz|bz2|xz))?$", re.I)
ORIGINS = ("file", "folder", "task")
"""What --benchmark and --crossed may name where no column is called so."""


def _path(rows: Rows) -> Path | None:
    """Return the file's full path, unless the rows come from a DataFrame or standard input."""
    return Path(os.path.abspath(rows.path)) if rows.path and rows.path != STDIN else None


def _stem(path: Path) -> str:
    """Return a file's name without its endings."""
    return SUFFIXES.sub("", path.name) if SUFFIXES.search(path.name) else path.stem


def origin_label(rows: Rows, origin: str, role: str) -> str:
    """Name the file, folder or task that rows came from, as their benchmark or crossed value (the `role`).

    A harness's log has a time in its name, so it goes by its task as a benchmark, and else by its run.
    """
    if rows.task and origin != "folder":
        return rows.run if origin == "file" and role == "crossed" and rows.run else rows.task
    if (path := _path(rows)) is None:
        return rows.table.source
    return cleaned(path.parent.name if origin == "folder" else _stem(path))


def file_or_folder(parts: Sequence[Rows], role: str, runs: str | None) -> str:
    """Say whether files are told apart by their own names, or by their folders' as they all have one name.

    Refuse files of one name that could as well be runs, or other models' results.
    """
    tables = [(path, rows) for rows in parts if not rows.task and (path := _path(rows))]
    owners: dict[tuple[str, str], Path] = {}
    clashes = [
        (model, owners[model, _stem(path)], path)
        for path, rows in tables
        for model in (rows.models.labels if rows.models else ())
        if owners.setdefault((model, _stem(path)), path).parent != path.parent
    ]
    stems, folders = {_stem(path) for path, _ in tables}, {path.parent for path, _ in tables}
    if len(tables) == len(parts) and len(stems) == 1 and len(folders) > 1:
        if clashes:
            return "folder"
        mend = f"give --{role} folder if their folders do, or leave out --{role}"
        raise InputError(f"every file is called {stems.pop()}, so their names tell nothing apart: {mend}")
    if clashes and runs is None:
        model, first, second = clashes[0]
        raise InputError(
            f"{model} has results in {first} and {second}, which have one name: give --runs if they are runs "
            f"of the same prompts, or else --{role} folder, or rename one"
        )
    return "file"


def with_model_names(parts: Sequence[Rows], factors: Collection[str]) -> list[Rows]:
    """Give a model to each file that names none.

    `factors` are the origins that stand for benchmarks or crossed values, and so name no model or run.
    """
    nameless = [at for at, rows in enumerate(parts) if rows.models is None]
    paths = {at: path for at in nameless if (path := _path(parts[at]))}
    if factors:
        names = dict.fromkeys(nameless, "model") | _names_without(paths, factors)
    else:
        names = {at: f"model {at + 1}" if len(nameless) > 1 else "model" for at in nameless}
        names |= {at: _stem(path) for at, path in paths.items()}
        if len(set(names.values())) < len(names) and paths:
            top = os.path.commonpath([path.resolve() for path in paths.values()])
            same = len({path.name for path in paths.values()}) == 1
            relative = {at: path.resolve().relative_to(top) for at, path in paths.items()}
            names |= {at: (path.parent if same else path).as_posix() for at, path in relative.items()}
    return [
        replace(
            rows,
            models=rows.models or Column.constant(names[at], len(rows.table)),
            run=_run_without(rows, factors),
        )
        for at, rows in enumerate(parts)
    ]


def _without(steps: Sequence[str], factors: Collection[str]) -> list[str]:
    """Drop from the steps of a file's path the file's name or its folder's, whichever are factors."""
    folder = () if "folder" in factors else steps[-2:-1]
    return [*steps[:-2], *folder, *(() if {"file", "task"} & set(factors) else steps[-1:])]


def _names_without(paths: dict[int, Path], factors: Collection[str]) -> dict[int, str]:
    """Name models by the steps of their paths that are no factor, less those that all paths share."""
    steps = [_without([*path.parent.parts, _stem(path)], factors) for path in paths.values()]
    start = _count_shared(steps)
    end = _count_shared([own[start:][::-1] for own in steps])
    names = ("/".join(own[start : len(own) - end] or own[-1:]) or "model" for own in steps)
    return dict(zip(paths, names, strict=True))


def _count_shared(paths: Sequence[Sequence[str]]) -> int:
    """Count the first steps that all the paths have in common."""
    return len(list(takewhile(lambda steps: len(set(steps)) == 1, zip(*paths, strict=False))))


def _run_without(rows: Rows, factors: Collection[str]) -> str:
    """Drop the factors from a run's name, where that is the file's path in a folder."""
    steps, path = rows.run.split("/"), _path(rows)
    if not factors or path is None or steps[-1] != _stem(path):
        return rows.run
    return "/".join(_without(steps, factors)) or "."
