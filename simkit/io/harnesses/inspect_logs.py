"""Inspect's .eval and .json logs, through its own reader (0.3.298)."""

import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from simkit.core.errors import InputError, counted, describe
from simkit.core.units import UNIT_BOUNDS
from simkit.io.harnesses.common import Harness, choose_metric, compare_with_stored, dig, harness_rows
from simkit.io.options import NoResults, Options
from simkit.io.rows import Rows

_UNUSED_FIELDS = {"messages", "events", "store", "attachments"}
_LETTER_SCORES = {"C": 1, "I": 0, "P": 0.5, "N": 0}
_ENDINGS = {"cancelled": "was cancelled", "error": "ended in an error"}
_LISTINGS = ("logs.json", "listing.json", "eval-set.json")


def is_archive(archive: zipfile.ZipFile) -> bool:
    """Say whether a zip archive is an .eval log, finished or not."""
    return any(name == "header.json" or name.startswith("_journal/") for name in archive.namelist())


def read(source: str, content: Path | bytes, kind: str, options: Options) -> Rows:
    """Read a log whose `kind` is eval or json. Epochs are generations, and a failed sample has no score."""
    log = _load(source, content, kind)
    if not (samples := log.samples):
        raise NoResults(f"{source} has no samples: run it again, logging them")
    metrics: dict[str, list[Any]] = {}
    letters = _LETTER_SCORES if options.bounds == UNIT_BOUNDS else {}
    for row, sample in enumerate(samples):
        for scorer, score in (sample.scores or {}).items():
            parts = score.value if isinstance(score.value, dict) else {None: score.value}
            for key, value in parts.items():
                own = metrics.setdefault(scorer if key is None else f"{scorer},{key}", [None] * len(samples))
                own[row] = letters.get(value, value) if isinstance(value, str) else value
    if not metrics:
        raise NoResults(f"{source} was never scored: run inspect score on it")
    metric, about = choose_metric(source, metrics, options), log.eval
    records = [
        {"model": about.model, "prompt_id": s.id, "score": score, "text": _text(s), "metadata": s.metadata}
        for s, score in zip(samples, metrics[metric], strict=True)
    ]
    rows = harness_rows(source, records, lambda row: f"sample {samples[row].id}", metrics, metric, options)
    rows.table.remarks += _remarks(log)
    totals = log.results.scores if log.results else ()
    if stored := next((each for each in totals if each.name == metric.rpartition(",")[2]), None):
        mean = stored.metrics.get("accuracy") or stored.metrics.get("mean")
        why = f", having reduced epochs by {stored.reducer}" if stored.reducer not in (None, "mean") else ""
        compare_with_stored(rows, mean and mean.value, None, why)
    run = f"{about.created[:19].replace(':', '-')} {(about.eval_id or about.run_id)[:4]}"
    return replace(rows, task=about.task.rpartition("/")[2], run=run)


def _load(source: str, content: Path | bytes, kind: Any) -> Any:
    """Call Inspect's reader, which takes only a path."""
    try:
        from inspect_ai.log import read_eval_log
    except ImportError:
        mend = 'in simkit\'s folder run pip install ".[inspect]"'
        raise InputError(f"{source} is an Inspect log, which needs the inspect extra: {mend}") from None
    with tempfile.TemporaryDirectory() as folder:
        path = content if isinstance(content, Path) else Path(folder, f"log.{kind}")
        if isinstance(content, bytes):
            path.write_bytes(content)
        unused = _UNUSED_FIELDS if kind == "eval" else None
        try:
            return read_eval_log(path.resolve(), format=kind, exclude_fields=unused)
        except MemoryError:
            raise
        except Exception as error:  # its zip, JSON and validation errors share no class
            fault = f"is a damaged Inspect log, or one too new ({describe(error)[:80]})"
            raise InputError(f"{source} {fault}: copy it again, or upgrade inspect-ai") from None


def _text(sample: Any) -> str:
    """Return a sample's input, or of a conversation the user's messages."""
    given = sample.input
    return given if isinstance(given, str) else "\n".join(each.text for each in given if each.role == "user")


def _remarks(log: Any) -> list[str]:
    """Say if the run is unfinished, and count the samples that failed or were marked as invalid."""
    remarks, samples = [], log.samples
    if log.status != "success":
        state = _ENDINGS.get(log.status, "has not finished")
        planned = len(log.eval.dataset.sample_ids or ()) * (log.eval.config.epochs or 1)
        if planned > len(samples):
            state += f", and {planned - len(samples):,} of its {planned:,} samples are not in the log"
        remarks.append(f"the run {state}, so its score may be of the quicker or easier prompts only")
    if failed := sum(sample.error is not None and not sample.scores for sample in samples):
        remarks.append(f"{counted(failed, 'sample')} ended in an error, without a score")
    if withdrawn := sum(getattr(sample, "invalidation", None) is not None for sample in samples):
        remarks.append(f"{counted(withdrawn, 'sample')} marked as invalid kept the score")
    return remarks


HARNESS = Harness(
    recognises=lambda document: (
        dig(document.value, "eval", "task") is not None and "status" in document.value
    ),
    read=lambda document, options: read(document.source, document.content, "json", options),
    side_files=lambda paths: [path for path in paths if path.name in _LISTINGS],
)
