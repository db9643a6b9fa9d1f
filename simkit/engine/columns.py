"""The columns that say which scenario and task a record belongs to, and the order of the records."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from simkit.core.targets import AVERAGES, TARGETS
from simkit.engine.jobs import flat_description
from simkit.engine.keys import key_of
from simkit.engine.records import Record
from simkit.engine.study import Study


def key_columns(ordered: Sequence[Record], study: str, seed: int) -> pd.DataFrame:
    """Make a row for each record, with the columns that every table of a study begins with."""
    simulators = _varying(
        [(record.scenario["name"], flat_description(record.scenario)) for record in ordered]
    )
    methods = _varying([(_family(record), flat_description(record.task["method"])) for record in ordered])
    settings = []
    for record in ordered:
        scenario, method = record.scenario, record.task["method"]
        own = {f"simulator.{key}": cell(value) for key, value in scenario["settings"].items()}
        if "version" in simulators[scenario["name"]]:
            own["simulator.version"] = scenario["version"]
        for key in methods[_family(record)]:
            own[f"methods.{method['label']}.{key}"] = cell(flat_description(method).get(key), none="null")
        settings.append(own)
    columns = sorted(dict.fromkeys(key for own in settings for key in own), key=lambda key: key[0] == "m")
    own_keys = sorted({key for record in ordered for key in record.task.get("keys", ())}, reverse=True)
    keys = {
        "study": [study] * len(ordered),
        "simulator": [record.scenario["name"] for record in ordered],
        "seed": [seed] * len(ordered),
        "confidence_level": [record.task["confidence_level"] for record in ordered],
        **{column: [own.get(column, np.nan) for own in settings] for column in columns},
        **{key: [record.task.get("keys", {}).get(key, np.nan) for record in ordered] for key in own_keys},
        "method": [record.task["method"]["label"] for record in ordered],
        **{key: [record.task[key] for record in ordered] for key in ("target", "average")},
    }
    return pd.DataFrame(keys)


def _family(record: Record) -> str:
    """Name the records among which a method's setting gets a column if it varies."""
    return str((record.task["method"]["label"], record.task.get("keys")))


def _varying(described: Sequence[tuple[str, Mapping[str, Any]]]) -> dict[str, list[str]]:
    """List, for each label, the keys that take more than one value in its descriptions."""
    distinct: dict[str, dict[str, Mapping[str, Any]]] = defaultdict(dict)
    for label, each in described:
        distinct[label][repr(each)] = each

    def varies(key: str, variants: Iterable[Mapping[str, Any]]) -> bool:
        as_written = {repr(each.get(key)): each.get(key) for each in variants}
        return len(set(map(key_of, as_written.values()))) > 1

    return {
        label: [
            key
            for key in dict.fromkeys(key for each in own.values() for key in each)
            if varies(key, own.values())
        ]
        for label, own in distinct.items()
    }


def cell(value: Any, none: Any = np.nan) -> Any:
    """Put a setting's value in the form that a table holds, with a list or mapping as JSON."""
    if value is None:
        return none
    return json.dumps(value, separators=(",", ":")) if isinstance(value, list | dict) else value


def _sortable(value: Any) -> tuple[int, float, str]:
    return (0, float(value), "") if isinstance(value, Real) else (1, 0, str(value))


def in_order(records: Iterable[Record], study: type[Study]) -> list[Record]:
    """Sort records by scenario, confidence level, the study's own keys, method, target and average."""
    methods, key_values = (
        {name: at for at, name in enumerate(each)} for each in (study.known, study.key_order)
    )

    def place(record: Record) -> tuple[Any, ...]:
        task, method = record.task, record.task["method"]
        return (
            [_sortable(value) for value in flat_description(record.scenario).values()],
            task["confidence_level"],
            [_sortable(key_values.get(value, value)) for value in task.get("keys", {}).values()],
            methods.get(method["name"], len(methods)),
            method["label"],
            [_sortable(value) for value in flat_description(method).values()],
            TARGETS.index(task["target"]),
            AVERAGES.index(task["average"]),
        )

    return sorted(records, key=place)


def scenario_names(scenarios: Sequence[Mapping[str, Any]]) -> list[str]:
    """Name each scenario by overrides: its simulator, and the settings in which these scenarios differ."""
    varying = _varying([("", scenario["settings"]) for scenario in scenarios]).get("", [])
    keys: dict[str, dict[str, Any]] = defaultdict(dict)  # A scenario leaves out its unset optional settings.
    for scenario in scenarios:
        keys[scenario["name"]] |= {key: None for key in scenario["settings"] if key in varying}
    return [
        " ".join(
            [f"simulator={each['name']}"]
            + [f"simulator.{key}={cell(each['settings'].get(key), 'null')}" for key in keys[each["name"]]]
        )
        for each in scenarios
    ]


def value_text(value: Any) -> str:
    """Format the value of a setting."""
    if pd.isna(value):
        return "none"
    return f"{value:.12g}" if isinstance(value, float) else str(value)
