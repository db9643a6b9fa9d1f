"""The check for repeated rows that are no generations, because a column tells them apart."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from simkit.core.arrays import Array
from simkit.core.doubts import Doubt
from simkit.core.errors import listed
from simkit.io import names as usual
from simkit.io.cell_values import label_values
from simkit.io.checks.chance import explains, group_means
from simkit.io.checks.evidence import Reading, count_distinct, is_of
from simkit.io.hints import MOST_BENCHMARKS, as_part_of_ids, flag

# These are judgements.
_REGULAR = 0.8  # the least share of repeated prompts that must hold each value as often as is usual
_BY_DESIGN = 1e-4  # the most that this regularity may owe to chance
_MOST_FACTORS = 12  # columns that are tried together
_FEW_VALUES = 5  # a column with more, that is no factor, most likely describes the answers


def check_separating_columns(reading: Reading) -> Iterator[str]:
    """Warn of each unused column that tells repeated rows apart, unless it only numbers like generations."""
    if not (reading.has_repeats and reading.unused):
        return
    columns = {name: column.codes[reading.rows] for name, column in reading.unused.items()}
    columns = {name: own for name, own in columns.items() if not is_of(reading.cells, own)}
    key, unsure = _find_key(reading.cells, columns), []
    numbering = {name for name in columns if numbers_generations(name, reading.unused[name].labels)}
    for name, values in columns.items():
        column, varies = reading.unused[name], count_distinct(reading.owners, values)[reading.owners] > 1
        alike = [other for other, own in columns.items() if np.array_equal(own, values)]
        if name != alike[0]:
            continue
        # In a ragged design a factor shows only among the rows that are alike in the other factors.
        others = [columns[other] for other in key if other not in alike] if set(alike) & set(key) else []
        groupings = [reading.cells, _combined(reading.cells, others)] if others else [reading.cells]
        if not any(_is_factor(cells[varies], values[varies]) for cells in groupings):
            if (
                len(column.labels) <= _FEW_VALUES
                and name not in numbering
                and np.isinf(label_values(column)).all()
            ):
                unsure.append(f"{name!r} (the mean score is {reading.scores_by(column, varies)})")
        elif not numbering.issuperset(alike) or moves_scores(reading, reading.owners, reading.cells, values):
            name = min(alike, key=numbering.__contains__)
            yield Doubt(
                f"Rows that differ in the column {name!r} were pooled as repeated answers to one prompt, "
                "but they may be different tests. The mean score is "
                f"{reading.scores_by(reading.unused[name], varies)}. {_choices(reading, name)}",
                "columns",
            )
        elif not (any(map(_is_named_as_generations, alike)) and re.search(r"\d", column.labels[0])):
            unsure.append(f"{name!r} (the mean score is {reading.scores_by(column, varies)})")
    if unsure:
        found = f"The rows of one prompt differ in the column {listed(unsure, 3)}."
        yield (
            f"{found} They were pooled as repeated answers. If they are different tests, add "
            "the column to --model-column, or keep only one of its values."
        )


def _combined(cells: Array, columns: Iterable[Array]) -> Array:
    """Number the combinations of a cell and the columns' values."""
    for values in columns:
        cells = pd.factorize(cells.astype(np.int64) * (values.max() + 1) + values)[0]
    return cells


def _find_key(cells: Array, columns: dict[str, Array]) -> list[str]:
    """Find columns that together tell all of a cell's rows apart, preferring those with few values."""
    key = sorted(columns, key=lambda name: columns[name].max())[:_MOST_FACTORS]
    for name in key[::-1]:
        if _combined(cells, (columns[other] for other in key if other != name)).max() + 1 == len(cells):
            key.remove(name)
    return key if _combined(cells, map(columns.__getitem__, key)).max() + 1 == len(cells) else []


def _is_factor(cells: Array, values: Array) -> bool:
    """Say whether values are spread over each prompt's rows by design, as a setting is and an answer is not.

    They are if most prompts have every value, or if they are more regular than a shuffle leaves them.
    """
    from scipy.special import bdtrc

    cells, values = (np.unique(each, return_inverse=True)[1] for each in (cells, values))
    repeated = np.bincount(cells) > 1
    regular, count = np.count_nonzero(_are_regular(cells, values) & repeated), np.count_nonzero(repeated)
    if not regular or regular < _REGULAR * count:
        return False
    if regular == count and (count_distinct(cells, values) > values.max()).mean() >= _REGULAR:
        return True
    rng = np.random.default_rng(0)
    by_chance = [_are_regular(cells, rng.permutation(values))[repeated].sum() for _ in range(5)]
    return bool(bdtrc(regular - 1, count, (sum(by_chance) + 1) / (5 * count + 2)) < _BY_DESIGN)


def _are_regular(cells: Array, values: Array) -> Array:
    """Mark the cells that hold each of their values as often as the cells with several values mostly do."""
    size = values.max() + 1
    pairs, counts = np.unique(cells.astype(np.int64) * size + values, return_counts=True)
    cells, values = np.divmod(pairs, size)
    mixed = (np.bincount(cells) > 1)[cells]
    kinds, frequency = np.unique(counts[mixed] * size + values[mixed], return_counts=True)
    usual_counts = np.zeros(size, dtype=int)
    commonest_last = kinds[np.argsort(frequency, kind="stable")]
    usual_counts[commonest_last % size] = commonest_last // size
    return np.asarray(np.bincount(cells, counts != usual_counts[values]) == 0)


def _is_named_as_generations(name: str) -> bool:
    """Say whether a name has a word such as epoch, run or seed."""
    return any(usual.among(word, usual.GENERATION) for word in usual.words(name))


def numbers_generations(name: str, labels: Sequence[str]) -> bool:
    """Say whether a column or its values are named as epoch or seed are, or hold times, or count up."""
    if _is_named_as_generations(f"{name} {labels[0]}"):
        return True
    if all(re.search(r"\d{4}-?\d\d-?\d\d[T _-]\d\d", label) for label in labels):
        return True
    if usual.among(name, usual.INCIDENTAL, usual.MODEL) or not all(
        re.fullmatch(r"\d{1,9}", each) for each in labels
    ):
        return False
    numbers = sorted(map(int, labels))
    return numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def moves_scores(reading: Reading, owners: Array, cells: Array, values: Array) -> bool:
    """Say whether a model's scores on the same prompts differ between the values, far beyond chance."""
    size = values.max() + 1
    _, first, pairs = np.unique(cells * size + values, return_index=True, return_inverse=True)
    shared = np.bincount(cells[first])[cells[first]] > 1
    means, first = group_means(reading.scores, pairs)[shared], first[shared]
    groups = values[first], owners[first].astype(np.int64) * size + values[first]
    return any(explains(means, each, cells[first]) for each in groups)


def _choices(reading: Reading, name: str) -> str:
    """Word the flags that give a column a role, leaving out any that these files cannot take."""
    options, parts = reading.options, reading.parts
    if "" in reading.unused[name].labels:
        return (
            "Fill in the column wherever it is empty or absent, and this warning will then list your choices."
        )
    column, in_ids = reading.unused[name], as_part_of_ids(options.id_column, name)
    if reading.prompt_codes.any() and is_of(column.codes[reading.rows], reading.prompt_codes):
        return f"Each value belongs to one prompt. To count it as a prompt of its own, {in_ids}."
    choices = [
        f"If its values stand for others like them, as seeds or templates do, give {flag('--crossed', name)}."
    ]
    if options.crossed:  # combinations of two columns would count as independent draws
        choices = [
            f"Most likely you want each value to count as a prompt of its own: {in_ids}. The results "
            f"then do not carry over to a new set of values of {name!r}."
        ]
    if len(column.labels) <= MOST_BENCHMARKS:
        as_suite = flag("--benchmark", options.benchmark, name)
        choices.append(f"If the values name the benchmarks of a suite, give {as_suite}.")
    named = {rows.table.model_column for rows in parts}
    if len(named) == 1 and None not in named and (named != {""} or len(reading.models.labels) == 1):
        as_models = flag("--model-column", named.pop() or None, name)
        choices.insert(
            1 if options.crossed else 0, f"To score each value as a model of its own, give {as_models}."
        )
    return " ".join(choices)
