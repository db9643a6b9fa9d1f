"""lm-evaluation-harness's --log_samples output (0.4.1, 0.4.3 and 0.4.13).

Newer versions write samples_TASK_TIME.jsonl beside results_TIME.json. Older ones write a JSON list to
MODEL_ARGS_TASK.jsonl beside results.json. A prompt, which it calls a doc, has a record for each filter; older
versions name neither the filter nor the metrics.
"""

import glob
import re
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from simkit.core.errors import InputError, counted
from simkit.io import names as usual
from simkit.io.formats.json_files import Document
from simkit.io.formats.text import STDIN
from simkit.io.harnesses.common import (
    Harness,
    OnlyTotals,
    choose_metric,
    compare_with_stored,
    dig,
    harness_rows,
)
from simkit.io.options import Options
from simkit.io.rows import Rows

_TIME = r"\d{4}-\d\d-\d\dT[\d.:-]+\d"
_SAMPLES_FILE = re.compile(rf"samples_(?P<task>.+)_(?P<time>{_TIME})")
_NOT_METRICS = (
    "doc_id doc target arguments resps filtered_resps filter metrics doc_hash prompt_hash target_hash"
)


def _is_totals(value: Any) -> bool:
    return isinstance(dig(value, "results"), dict) and ("n-shot" in value or "versions" in value)


def _recognises(document: Document) -> bool:
    keys = document.first_record.keys()
    return _is_totals(document.value) or ("doc_id" in keys and bool(keys & {"resps", "filtered_resps"}))


def _read(document: Document, options: Options) -> Rows:
    path, source = document.path, document.source
    if _is_totals(document.value):
        stamp = re.search(_TIME, path.name)
        pattern = f"samples_*_{glob.escape(stamp[0])}.jsonl*" if stamp else "*.jsonl*"
        message = f"{path} holds only lm-eval's totals: run it with --log_samples, and give that folder"
        raise OnlyTotals(message, [] if path == STDIN else sorted(path.parent.glob(pattern)))
    task, time, totals = _find_run(document)
    stored = dig(totals, "results", task) or {}
    filters = list(dict.fromkeys(key.partition(",")[2] for key in stored if "," in key))
    firsts, metrics = _by_prompt(document, filters)
    metric, model = choose_metric(source, metrics, options), _model(path, totals)
    records = [
        {"model": model, "prompt_id": r["doc_id"], "score": score, "text": _text(r), "doc": r.get("doc")}
        for r, score in zip((document.records[at] for at in firsts), metrics[metric], strict=True)
    ]
    rows = harness_rows(source, records, lambda row: document.place(firsts[row]), metrics, metric, options)
    mean, count = stored.get(metric, stored.get(metric.partition(",")[0])), dig(totals, "n-samples", task)
    compare_with_stored(rows, mean, dig(count, "effective"), ", so the file may be cut short")
    distinct = {(each["doc_id"], each.get("filter", at)) for at, each in enumerate(document.records)}
    if repeats := len(document.records) - len(distinct):
        rows.table.remarks.append(f"the first was kept of {counted(repeats, 'repeated record')}")
    tasks = list(dig(totals, "n-samples") or ()) if _SAMPLES_FILE.match(path.name) else []
    siblings = (path.name.replace(f"_{task}_", f"_{name}_", 1).replace("/", "") for name in tasks)
    if absent := sum(not path.with_name(name).exists() for name in siblings):
        rows.table.remarks.append(
            f"{absent:,} of the run's {len(tasks):,} tasks have no samples in the folder"
        )
    return replace(rows, task=task, run=time)


def _find_run(document: Document) -> tuple[str, str, Any]:
    """Find a samples file's task, the time of its run, and what the run's file of totals holds."""
    folder, stem = document.path.parent, re.sub(r"(\.jsonl?)?(\.gz)?$", "", document.path.name, count=1)
    if named := _SAMPLES_FILE.fullmatch(stem):
        others = sorted(folder.glob(f"*_{glob.escape(named['time'])}.json*"))
        names = [other.name for other in others if not other.name.startswith("samples_")]
        return named["task"], named["time"], document.beside(names[0]) if names else None
    if document.path == STDIN:
        return "", "", None
    for other in sorted(folder.glob("*.json"), key=lambda each: each.name != "results.json"):
        totals = document.beside(other.name)
        if tasks := [task for task in dig(totals, "results") or () if stem.endswith(f"_{task}")]:
            written = datetime.fromtimestamp(other.stat().st_mtime, UTC)
            return max(tasks, key=len), f"{written:%Y-%m-%dT%H-%M-%S}", totals
    return stem, "", None


def _by_prompt(document: Document, filters: list[str]) -> tuple[list[int], dict[str, list[Any]]]:
    """Find the position of each prompt's first record, and the prompts' values for each "metric,filter".

    Where records do not name their filter, a prompt's records are taken to follow the order of `filters`.
    """
    firsts: dict[str, int] = {}
    values: dict[str, dict[str, Any]] = defaultdict(dict)
    seen: Counter[tuple[str, Any]] = Counter()
    for at, record in enumerate(document.records):
        if not isinstance(key := record.get("doc_id"), str):
            raise InputError(
                f"{document.source}, {document.place(at)}: there is no doc_id: remove this record"
            )
        firsts.setdefault(key, at)
        turn = seen[key, record.get("filter")]
        seen[key, record.get("filter")] += 1
        if "filter" in record and turn:
            continue
        name = record.get("filter") or (filters[turn] if turn < len(filters) else f"filter{turn + 1}")
        for metric in record.get("metrics") or [each for each in record if each not in _NOT_METRICS.split()]:
            if not isinstance(record.get(metric), list | dict):
                values[f"{metric},{name}"][key] = record.get(metric)
    return list(firsts.values()), {name: [own.get(key) for key in firsts] for name, own in values.items()}


def _model(path: Path, totals: Any) -> str:
    """Name the model from the run's settings, or else from the folder."""
    arguments = dig(totals, "config", "model_args")
    if isinstance(arguments, str):
        arguments = dict(part.partition("=")[::2] for part in arguments.split(","))
    named = dig(totals, "model_name") or dig(arguments, "pretrained") or dig(arguments, "model")
    folder = "model" if path == STDIN else path.resolve().parent.name.replace("__", "/")
    return str(named or dig(totals, "config", "model") or folder)


def _text(record: dict[str, Any]) -> Any:
    """Find a prompt's own question, or else its full text, which is mostly the same examples for all."""
    doc = record["doc"] if isinstance(record.get("doc"), dict) else {}
    fields = {usual.normal(key): value for key, value in doc.items()}
    for name in (name for group in usual.TEXT for name in sorted(group)):
        if isinstance(fields.get(name), str):
            return fields[name]
    first = record.get("arguments")
    while isinstance(first, list | dict) and first:
        first = next(iter(first.values() if isinstance(first, dict) else first))
    return first if isinstance(first, str) else None


HARNESS = Harness(_recognises, _read)
