"""HELM's per_instance_stats.json (0.5.16).

An instance has an entry for each group of metrics, each trial of examples and each perturbation. Trials are
generations, and perturbed copies are left out.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from simkit.core.errors import check_choice, counted, listed
from simkit.io.formats.json_files import Document
from simkit.io.formats.text import STDIN
from simkit.io.harnesses.common import Harness, choose_metric, compare_with_stored, dig, harness_rows
from simkit.io.options import NoResults, Options
from simkit.io.rows import Rows

_FILE = "per_instance_stats.json"
# The main metrics of its leaderboards that lie between 0 and 1. Most other statistics are no scores.
_MAIN_METRICS = """exact_match quasi_exact_match chain_of_thought_correctness math_equiv_chain_of_thought
    math_equiv final_number_exact_match exact_match_indicator ifeval_strict_accuracy omni_math_accuracy
    wildbench_score_rescaled f1_score"""
# What helm-summarize writes into a suite's folder.
_SUMMARIES = "groups groups_metadata runs run_specs runs_to_run_suites schema summary costs eval_cache"

Statistics = dict[tuple[str, Any], dict[str, Any]]
"""Each statistic's value by name, for each instance and trial."""


def _recognises(document: Document) -> bool:
    return "instance_id" in document.first_record and isinstance(document.first_record.get("stats"), list)


def _side_files(paths: list[Path]) -> Iterator[Path]:
    """Pick the other files in a run's folder, and the summaries in its suite's."""
    runs = {path.parent for path in paths if path.name.startswith(_FILE)}
    for suite in {run.parent for run in runs}:
        inside = {path: path.relative_to(suite).parts[0] for path in paths if suite in path.parents}
        yield from (path for path, top in inside.items() if top.removesuffix(".json") in _SUMMARIES.split())
    yield from (path for path in paths if path.parent in runs and not path.name.startswith(_FILE))


def _read(document: Document, options: Options) -> Rows:
    source, (splits, perturbed) = document.source, _by_split(document)
    if not splits:
        raise NoResults(f"{source} has no statistics of unperturbed instances: check the run")
    usual = "test" if "test" in splits else next(iter(splits))
    split = check_choice(f"split of {source}", options.split or usual, list(splits))
    stats = splits[split]
    names = dict.fromkeys(name for own in stats.values() for name in own)
    metrics = {name: [own.get(name) for own in stats.values()] for name in names}
    metric = choose_metric(source, metrics, options, _MAIN_METRICS.split())
    (model, task), texts = _model_and_scenario(document), _texts(document)
    records = [
        {
            "model": model,
            "prompt_id": instance,
            "score": own.get(metric),
            "text": texts.get(instance),
            "trial": trial,
        }
        for (instance, trial), own in stats.items()
    ]
    rows = harness_rows(
        source, records, lambda row: f"instance {records[row]['prompt_id']}", metrics, metric, options
    )
    if others := [name for name in splits if name != split]:
        rows.table.remarks.append(f"the {split} split was read, and not {listed(others)} (--split chooses)")
    if perturbed:
        rows.table.remarks.append(f"{counted(perturbed, 'statistic')} of perturbed instances were left out")
    for stat in document.beside("stats.json") or ():
        if dig(stat, "name") == {"name": metric, "split": split}:
            compare_with_stored(rows, stat.get("mean"))
    return replace(rows, task=task, run=document.path.resolve().parent.parent.name)  # the suite's name


def _by_split(document: Document) -> tuple[dict[str, Statistics], int]:
    """Group the statistics by split, and count those of perturbed instances, which are left out."""
    splits: dict[str, Statistics] = defaultdict(lambda: defaultdict(dict))
    perturbed = 0
    for entry in document.records:
        key = str(entry.get("instance_id")), entry.get("train_trial_index")
        for stat in entry.get("stats") or ():
            name = dig(stat, "name")
            if entry.get("perturbation") or dig(name, "perturbation"):
                perturbed += 1
            else:
                splits[str(dig(name, "split"))][key][str(dig(name, "name"))] = dig(stat, "mean")
    return splits, perturbed


def _model_and_scenario(document: Document) -> tuple[str, str]:
    """Name the model and the scenario. A run's name will not do, as its settings differ between models."""
    spec, path = document.beside("run_spec.json"), document.path
    name = str(dig(spec, "name") or ("run" if path == STDIN else path.resolve().parent.name))
    in_name = re.search(r"[:,]model=([^,]+)", name)
    model = dig(spec, "adapter_spec", "model") or (in_name[1] if in_name else name)
    if isinstance(arguments := dig(spec, "scenario_spec", "args"), dict):
        settings = ",".join(f"{key}={value}" for key, value in arguments.items())
        return str(model), f"{name.partition(':')[0]}:{settings}".rstrip(":")
    return str(model), re.sub(r"(?<=[:,])(model|model_deployment)=[^,]*,?", "", name).rstrip(":,")


def _texts(document: Document) -> dict[str, Any]:
    """Read each unperturbed instance's text, by its id."""
    if (instances := document.beside("instances.json")) is None:
        states = dig(document.beside("scenario_state.json"), "request_states") or ()
        instances = [dig(state, "instance") for state in states]
    return {dig(one, "id"): dig(one, "input", "text") for one in instances if not dig(one, "perturbation")}


HARNESS = Harness(_recognises, _read, _side_files)
