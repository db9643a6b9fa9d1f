"""What a harness's reader is, and the steps that all of them share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simkit.core.errors import InputError, listed
from simkit.io.column import Column
from simkit.io.formats.json_files import Document, Records
from simkit.io.layouts.long import long_rows
from simkit.io.layouts.roles import reserve_design
from simkit.io.options import NoResults, Options
from simkit.io.rows import Rows
from simkit.io.scores import are_mostly_scores, read_leniently
from simkit.io.table import TextTable

_SAME_SCORE = 1e-6  # the difference from a stored score that is put down to rounding; a judgement


class Harness(NamedTuple):
    """How to recognise and read one harness's logs. Each module here has one, called HARNESS."""

    recognises: Callable[[Document], bool]
    read: Callable[[Document, Options], Rows]
    side_files: Callable[[list[Path]], Iterable[Path]] = lambda _: ()
    """Picks, from the files in a folder, those that the harness wrote but that hold no results."""


class OnlyTotals(NoResults):
    """The file holds only a run's totals. `samples` are the files that hold its results."""

    def __init__(self, message: str, samples: Sequence[Path] = ()) -> None:
        super().__init__(message)
        self.samples = samples


def dig(value: Any, *keys: str) -> Any:
    """Look up nested keys, and give None where one is absent."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def choose_metric(
    source: str, metrics: Mapping[str, Sequence[Any]], options: Options, usual: Sequence[str] | None = None
) -> str:
    """Choose the metric that --score names, or else the only one that holds scores. Equal ones count once.

    `metrics` has each one's value in every row. A name may have parts, such as exact_match,strict-match, and
    the user may give any of them. `usual` limits the choice where the user has made none.
    """
    values = {name: read_leniently(Column.of(own)) for name, own in metrics.items()}
    fitting = [name for name, own in values.items() if are_mostly_scores(own, options.written_bounds)]
    if options.score:
        matches = ([name for name in metrics if _parts(wanted) <= _parts(name)] for wanted in options.score)
        if not (found := next(filter(None, matches), [])):
            mend = f"give --score one of {_choices(fitting or metrics)} (repeat it for tasks that differ)"
            raise InputError(f"{source} has no metric {' or '.join(options.score)}: {mend}")
        found = [name for name in found if name in fitting] or found
    elif not (fitting := [name for name in fitting if name not in _gold_metrics(metrics, options)]):
        mend = f"choose one of {_choices(metrics)} with --score, and give --scale or --range"
        low, high = options.bounds
        mend = mend if metrics else "score the run first"
        raise NoResults(f"{source} has no scores between {low:g} and {high:g}: {mend}")
    elif not (found := [name for name in usual or fitting if name in fitting]):
        raise InputError(f"{source} has none of the usual metrics: give --score one of {_choices(fitting)}")
    if any(not np.array_equal(values[name], values[found[0]], equal_nan=True) for name in found):
        raise InputError(
            f"{source} has several metrics, and they differ: give --score one of {_choices(found)}"
        )
    return found[0]


def _gold_metrics(metrics: Iterable[str], options: Options) -> list[str]:
    """List the metrics that --gold names, in whole or in part."""
    return [name for name in metrics if options.gold and _parts(options.gold) <= _parts(name)]


def _parts(metric: str) -> set[str]:
    return set(metric.casefold().split(","))


def _choices(names: Iterable[str]) -> str:
    return listed(map(repr, names), 10)


def harness_rows(
    source: str,
    records: Records,
    where: Callable[[int], str],
    metrics: Mapping[str, Sequence[Any]],
    metric: str,
    options: Options,
) -> Rows:
    """Read records that have model, prompt_id, score and text. Any other field may serve as labels.

    `where` says where a record is in the log, and `metric` names what its score is. Another of the `metrics`
    may hold the gold labels.
    """
    table = TextTable.of_records(source, records, where)
    if gold := _gold_metrics(metrics, options):
        if any(metrics[name] != metrics[gold[0]] for name in gold):
            raise InputError(f"{source} has several metrics for --gold: give one of {_choices(gold)}")
        options = replace(options, gold=f"gold {gold[0]}")  # so as not to be the name of another field
        table = table.with_column(str(options.gold), Column.of(metrics[gold[0]]))
    reserve_design(table, options)
    model, ids, score = (table.names.index(name) for name in ("model", "prompt_id", "score"))
    table.remarks.append(f"{metric} was taken for score")
    text, scale = options.text_column or "text", None if options.range else options.scale or 1
    fixed = replace(
        options, score=["score"], id_column="prompt_id", text_column=text, trials="none", scale=scale
    )
    return long_rows(table, fixed, model, [ids], [score])


def compare_with_stored(rows: Rows, stored: Any, count: Any = None, why: str = "") -> None:
    """Add a remark, ending in `why`, if the rows do not give the harness's own score or count of prompts."""
    scored = ~np.isnan(rows.successes)
    tries = np.bincount(rows.ids.codes[scored], minlength=len(rows.ids.labels))
    sums = np.bincount(rows.ids.codes[scored], rows.successes[scored], len(tries))
    stored, count = read_leniently(Column.of([stored, count]))
    if not (tries.any() and np.isfinite(stored) and stored <= max(1, rows.successes[scored].max())):
        return
    mean, prompts = (sums[tries > 0] / tries[tries > 0]).mean(), np.count_nonzero(tries)
    if abs(mean - stored) > _SAME_SCORE or (np.isfinite(count) and count != prompts):
        ours, over = (
            f"{mean:.4f} over {prompts:,} prompts",
            f" over {count:,.0f}" if np.isfinite(count) else "",
        )
        rows.table.remarks.append(f"the rows give {ours}, but the harness stored {stored:.4f}{over}{why}")
