"""Each prompt's cluster, from the results files or from a table of prompts."""

import numpy as np

from simkit.data.errors import InputError, counted, listed, unknown
from simkit.readers.prompts import label_notes
from simkit.readers.table import KEY, Column, Table

_NOT_LABELS = {"model", KEY, "score", "successes", "trials", "text", ""}


def find_clusters(
    results: list[Table], prompts: Table | None, cluster: str | None, prompt_ids: list[str], notes: list[str]
) -> list[str] | None:
    """A label for each of `prompt_ids`, or None. The table of prompts comes first if it has the column."""
    if cluster is not None and cluster.casefold() == "none":
        return None
    name = "cluster" if cluster is None else cluster
    holders = [table for table in results if table.column(name) is not None]
    if prompts is not None and prompts.column(name) is not None:
        if holders:
            notes.append(f"Both files have a column {name}; the one in {prompts.path} was used.")
        notes += label_notes(prompts) if name == "cluster" else []
        return _labels([prompts], name, prompt_ids)
    if holders:
        return _labels(holders, name, prompt_ids)
    names = dict.fromkeys(name for table in [*results, prompts] if table is not None for name in table.names)
    others = [name for name in names if name.casefold() not in _NOT_LABELS]
    if cluster is not None:
        raise unknown("cluster column", cluster, [*others, "none"])
    if others:
        notes.append(
            f"No column is called cluster. If one of {listed(others)} holds them, give it to --cluster."
        )
    return None


def _labels(tables: list[Table], name: str, prompt_ids: list[str]) -> list[str]:
    found: dict[str, tuple[str, Table, int]] = {}
    wanted = set(prompt_ids)
    for table in tables:
        ids, labels = table.column(KEY), table.column(name)
        assert ids is not None and labels is not None
        for row in _first_of_each_pair(ids, labels):
            prompt, label = ids.at(row), labels.at(row)
            if prompt not in wanted:
                continue
            if not label:
                raise table.error(row, f"{name} is empty: fill it in, or give --cluster none")
            first, source, line = found.setdefault(prompt, (label, table, row))
            if first != label:
                raise table.error(
                    row,
                    f"prompt {prompt!r} is in cluster {label!r}, but in {first!r} at {source.place(line)}: "
                    "give each prompt one cluster, and different prompts different ids",
                )
    if absent := [prompt for prompt in prompt_ids if prompt not in found]:
        raise InputError(
            f"{listed(table.path for table in tables)} gives no {name} for {counted(len(absent), 'prompt')} "
            f"({listed(map(repr, absent), 3)}): add them, or give --cluster none"
        )
    return [found[prompt][0] for prompt in prompt_ids]


def _first_of_each_pair(ids: Column, labels: Column) -> list[int]:
    """The rows that show a prompt for the first time, and the first that puts one in a second cluster."""
    first = ids.first_rows()
    clashes = np.flatnonzero(labels.codes != labels.codes[first][ids.codes])
    return sorted([*first.tolist(), *clashes[:1].tolist()])
