"""promptfoo's JSON and JSON Lines output (0.121).

Each provider and prompt template is a model, as in promptfoo's own table, and each test is a prompt. A repeat
gets a test index of its own, so tests are told apart by their content.
"""

import hashlib
import json
from dataclasses import replace
from typing import Any

from simkit.core.errors import InputError, counted
from simkit.io.formats.json_files import Document, Records, is_records
from simkit.io.harnesses.common import Harness, choose_metric, dig, harness_rows
from simkit.io.options import Options
from simkit.io.rows import Rows

_CALL_FAILED = "2"  # its failureReason for a call that failed, as against an assertion


def _results(document: Document) -> Records:
    """Find promptfoo's list of results, wherever it is nested. It is empty for any other document."""
    value = document.value
    lines = value if isinstance(value, list) else [value]
    for found in filter(is_records, (dig(value, "results", "results"), dig(value, "results"), lines)):
        keys = found[0].keys()
        if keys >= {"success", "provider"} and keys & {"testIdx", "gradingResult", "namedScores"}:
            return list(found)
    return []


def _read(document: Document, options: Options) -> Rows:
    results, source = _results(document), document.source
    results.sort(key=lambda each: (int(each.get("testIdx") or 0), int(each.get("promptIdx") or 0)))
    answered = [None if _call_failed(each) else each for each in results]
    metrics = {name: [dig(each, name) for each in answered] for name in ("success", "score")}
    for name in dict.fromkeys(name for each in results for name in each.get("namedScores") or ()):
        metrics.setdefault(name, [dig(each, "namedScores", name) for each in answered])
    metric = choose_metric(source, metrics, options, ["success"]) if any(answered) else "success"
    templates_are_crossed = _templates_are_crossed(results, options)
    records = list(map(_record, results, _models(results, templates_are_crossed), metrics[metric]))
    if templates_are_crossed:
        records = [
            {**record, "template": _template(each)} for record, each in zip(records, results, strict=True)
        ]
    rows = harness_rows(
        source, records, lambda at: f"test {results[at].get('testIdx', at)}", metrics, metric, options
    )
    if failed := answered.count(None):
        rows.table.remarks.append(f"{counted(failed, 'call')} ended in an error, and so got no score")
    return replace(rows, run=str(dig(document.value, "results", "timestamp") or "")[:19].replace(":", "-"))


def _call_failed(result: dict[str, Any]) -> bool:
    """Say whether the call to the model failed, and not just an assertion, which fills `error` too."""
    if result.get("failureReason") not in (None, "0"):
        return bool(result["failureReason"] == _CALL_FAILED)
    # Versions without a failureReason tell the two apart only by whether there was any grading.
    return bool(result.get("error")) and not result.get("gradingResult") and not result.get("success")


def _record(result: dict[str, Any], model: str, score: Any) -> dict[str, Any]:
    """Describe one result. Its id is a digest of the test, less the variables that promptfoo adds to it."""
    given = dig(result, "testCase", "vars") or result.get("vars") or {}
    variables = {key: given[key] for key in sorted(given) if not key.startswith("_") and key != "sessionId"}
    description = dig(result, "testCase", "description")
    test = json.dumps([description, variables, dig(result, "testCase", "assert")], sort_keys=True)
    return {
        "model": model,
        "prompt_id": f"{str(description or 'test')[:40]} {hashlib.sha256(test.encode()).hexdigest()[:10]}",
        "score": score,
        "text": "\n".join(map(str, variables.values())) or dig(result, "prompt", "raw"),
        "description": description,
        "vars": variables,
        "metadata": dig(result, "testCase", "metadata"),
    }


def _templates_are_crossed(results: Records, options: Options) -> bool:
    """Say whether --crossed names the prompt templates, and not a test's variable or metadata field."""
    fields = (dig(each, "testCase", kind) or () for each in results for kind in ("vars", "metadata"))
    return "template" in (options.crossed or "").split(",") and not any("template" in own for own in fields)


def _template(result: dict[str, Any]) -> str:
    """Name a result's prompt template, on one line."""
    return " ".join(str(dig(result, "prompt", "label") or dig(result, "prompt", "display") or "").split())


def _models(results: Records, templates_are_crossed: bool) -> list[str]:
    """Name each result's model: the provider, with the template and then the column if they are needed."""
    columns = []
    for each in results:
        provider = dig(each, "provider", "label") or dig(each, "provider", "id") or each["provider"]
        columns.append((str(provider), _template(each)[:60], each.get("promptIdx")))
    if templates_are_crossed:
        if len(
            {(provider, _template(each)) for (provider, *_), each in zip(columns, results, strict=True)}
        ) < len(set(columns)):
            raise InputError(
                "several of promptfoo's columns have the same provider and template: label them apart"
            )
        return [provider for provider, _, _ in columns]
    several = len({template for _, template, _ in columns}) > 1
    names = {column: f"{column[0]}: {column[1]}" if several else column[0] for column in columns}
    shared = {name for name in names.values() if list(names.values()).count(name) > 1}
    return [f"{names[each]} (column {each[2]})" if names[each] in shared else names[each] for each in columns]


HARNESS = Harness(lambda document: bool(_results(document)), _read)
