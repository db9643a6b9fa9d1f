"""The reader's notes on what it found in the files, and on what the user may not have meant."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from simkit.core.doubts import Doubt
from simkit.core.errors import counted, listed
from simkit.core.units import Units
from simkit.io.column import Column
from simkit.io.hints import flag
from simkit.io.missing import worst_score
from simkit.io.options import Options
from simkit.io.results import Results
from simkit.io.rows import PromptRows


def notes_from_remarks(tables: Sequence[PromptRows]) -> list[str]:
    """Turn the files' remarks into notes. Remarks that differ only in their numbers are given once.

    A remark goes on from "In FILE," and has no last full stop. It starts with an ordinary word and not with
    a name, since all but a file's first get a capital letter. A warning makes a note of its own.
    """
    alike, by_files, doubts = defaultdict(list), defaultdict(list), list[str]()
    for each in tables:
        for remark in each.table.remarks:
            alike[re.sub(r"(?<![\w@,])\d[\d.,]*", "", remark)].append((each.table.source, remark))
    for (source, remark), *others in alike.values():
        files = f"{source} (and similarly in {counted(len(others), 'other file')})" if others else source
        if isinstance(remark, Doubt):
            doubts.append(Doubt(f"In {files}, {remark}.", remark.check))
        else:
            by_files[files].append(remark)
    notes = [
        ". ".join([f"In {files}, {first}", *(each[0].upper() + each[1:] for each in more)]) + "."
        for files, (first, *more) in by_files.items()
    ]
    return [*notes, *doubts]


def notes_on_gold(models: Column, results: Results, options: Options, units: Units) -> list[str]:
    """Name the models without gold labels, and count the labels that are lost for want of a judge's score."""
    if (gold := results.gold) is None:
        return []
    labelled = ~np.isnan(gold)
    notes, lost = [], labelled & (results.trials == 0)
    if lost.any():
        cells = models.codes.astype(np.int64) * len(results.cells.labels) + results.cells.codes
        lost[lost] = ~np.isin(cells[lost], cells[results.trials > 0])
    if lost.any():
        choice = worst_score(units)[1]
        mend = f" Give --missing {choice} to keep those prompts, and let their labels correct the judge."
        notes.append(
            f"simkit also left out {counted(int(lost.sum()), 'gold label')} (mean {gold[lost].mean():.3g}) "
            "where the judge gave no score. The estimate describes only the prompts that the judge scored."
            f"{mend if choice else ''}"
        )
    has_labels = np.bincount(models.codes[labelled & ~lost], minlength=len(models.labels)) > 0
    if without := list(compress(models.labels, ~has_labels)):
        notes.append(
            f"There are no gold labels for {listed(without, 5)}, so the judge cannot be corrected there."
        )
    return notes


def notes_on_shared_labels(
    benchmarks: Column, clusters: Column | None, crossed: Column | None, options: Options
) -> list[str]:
    """Point out the clusters and crossed values that occur in several benchmarks. All label the cells."""
    notes = []
    for kind, option, name, labels in (
        ("cluster label", "--cluster", options.cluster, clusters),
        ("label", "--crossed", options.crossed, crossed),
    ):
        if labels is None:
            continue
        # A benchmark's only cluster label is not used, since its prompts are then the clusters.
        used = ~benchmarks.has_one(labels)[benchmarks.codes] | (labels is crossed)
        own = labels.take(used)
        if used.any() and (shared := list(compress(own.labels, ~own.has_one(benchmarks.take(used))))):
            notes.append(
                f"Several benchmarks share {counted(len(shared), kind)} in the column {name!r} "
                f"({listed(shared, 3)}). Each label was taken to mean the same thing in every benchmark. If "
                f"only the names coincide, give {option} {options.benchmark},{name}."
            )
    return notes


def notes_on_look_alikes(kind: str, names: Iterable[str]) -> list[str]:
    """Point out names that differ only in case, in the form of their characters, or in a last full stop."""
    spellings = defaultdict(list)
    for name in names:
        spellings[unicodedata.normalize("NFKC", name).casefold().rstrip(".")].append(name)
    alike = [" and ".join(map(repr, each)) for each in spellings.values() if len(each) > 1]
    mend = "If they are the same, spell them the same in the file."
    return [f"These {kind} look alike, but were kept apart: {listed(alike, 3)}. {mend}"] if alike else []


def column_joined_to_cluster(options: Options) -> str | None:
    """Name the id's other column, if the id has two and one of them is the cluster."""
    columns = [name.strip() for name in (options.id_column or "").split(",")]
    is_joined = len(columns) == 2 and options.cluster in columns
    return columns[columns[0] == options.cluster] if is_joined else None


def notes_on_joined_ids(options: Options) -> list[str]:
    """Where the id joins the cluster's column with another, say how to ask about new values of the other."""
    if (other := column_joined_to_cluster(options)) is None:
        return []
    ids, cluster = flag("--id-column", options.cluster, options.crossed), flag("--cluster", options.cluster)
    swapped = " ".join([ids, *([cluster] if options.crossed else []), flag("--crossed", other)])
    return [
        f"Here a prompt is one {options.cluster!r} with one {other!r}, and no interval allows for a new set "
        f"of {other!r} values. To allow for that, run again with {swapped}, and quote whichever run gives "
        f"the wider interval. (If {other!r} only numbers the prompts, ignore this note.)"
    ]
