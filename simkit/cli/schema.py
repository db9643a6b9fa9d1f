"""Hydra's structured configs, derived from the studies, simulators and methods themselves."""

import dataclasses
import typing
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import MISSING

from simkit.core.settings import setting
from simkit.estimators.registry import METHODS
from simkit.simulators.registry import SIMULATORS
from simkit.studies.coverage import CoverageStudy
from simkit.studies.registry import DESIGNS, STUDIES

_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


@dataclasses.dataclass
class Config:
    """The keys of a run."""

    study: Any = setting(MISSING, "which study to run; `simkit list studies` describes them")
    simulator: Any = setting(MISSING, "which simulator draws the benchmarks")
    methods: Any = setting(MISSING, "which methods to test, as in 'methods=[clt,robust]'")
    design: Any = setting(MISSING, "the rule that chooses the scenarios")
    target: Any = setting(
        "new_clusters",
        "what the intervals speak for: new_clusters, new_prompts, these_prompts, or a list of them",
    )
    average: Any = setting("micro", "how scores are averaged: micro, macro, or a list of both")
    confidence_level: Any = setting(0.95, "the confidence level of the intervals, or a list of levels")
    replications: int = setting(2000, "how many benchmarks to simulate in each scenario")
    mcse: float | None = setting(
        None,
        "run each scenario until its coverages have this Monte Carlo standard error; replications is then "
        "an upper limit",
    )
    measures: Any = setting(None, "your own measures, as in 'measures=[mine]' with --config-dir")
    keep: bool = setting(False, "whether to keep every replication's results, in replications.parquet")
    reference: str | None = setting(
        None, "a method to compare the others with on the same benchmarks, in contrasts.csv; it turns on keep"
    )
    seed: int = setting(0, "the seed of all random draws; every run in one folder must use the same")
    out: str | None = setting(
        None,
        "the folder in which results are stored and from which a run resumes; by default a new one in runs/",
    )
    jobs: int | None = setting(
        None,
        "the number of jobs into which a sweep is split, to run on several cores or machines",
    )


BUILT_IN: dict[str, Mapping[str, type]] = {
    "study": STUDIES,
    "simulator": SIMULATORS,
    "design": DESIGNS,
    "methods": {name: kind for study in STUDIES.values() for name, kind in study.known.items()} | METHODS,
}
"""The classes that each config group offers, by name."""


def as_usual(replications: int) -> Any:
    """Write a study's usual replications so that they can be told from the same number in a user's config."""
    return f"${{oc.decode:'{replications}'}}"


def _schema(name: str, kind: type) -> type:
    """Make the dataclass by which Hydra checks a class's settings.

    Tuples become Any, since omegaconf has no type for them; the class itself checks them.
    """
    types = typing.get_type_hints(kind)
    fields = [
        (field.name, Any if "tuple" in str(types[field.name]) else types[field.name], field.default)
        for field in dataclasses.fields(kind)
    ]
    schema = dataclasses.make_dataclass(f"{kind.__name__}Config", [("name", str, name), *fields])
    schema.__module__ = __name__
    globals()[schema.__name__] = schema  # launchers pickle it by name
    return schema


def register(config_dir: Path | None) -> None:
    """Give Hydra an option in its config group for each built-in, unless the user has one of that name.

    Otherwise a built-in that is added in a later release would break a user's config.
    """
    store = ConfigStore.instance()
    for group, name, node, package in _options():
        if f"{name}.yaml" not in store.repo.get(group, {}):
            store.store(name, node, group, package)
        if config_dir and (config_dir / group / f"{name}.yaml").exists():
            del store.repo[group][f"{name}.yaml"]


def _options() -> Iterator[tuple[str, str, dict[str, Any], str | None]]:
    """Yield each built-in option's group, name, config and package."""
    for group in ("simulator", "design"):
        for name in BUILT_IN[group]:
            yield group, name, {"defaults": [f"/schema/{name}@_here_"]}, None
    for name in {measure.name for study in STUDIES.values() for measure in study.measures}:
        yield "measures", name, {name: {"name": name}}, None
    for name in BUILT_IN["methods"]:
        yield "methods", name, {"defaults": [f"/schema/{name}@{name}"]}, None
    for name, study in STUDIES.items():
        # Users' configs build on these, so each sets only what differs from config.yaml's defaults.
        keys = {key: value for key, value in study.usual.items() if value != getattr(Config, key)}
        if "replications" in keys:
            keys["replications"] = as_usual(keys["replications"])
        groups = {"simulator": study.simulator, "methods": study.methods}
        own = [
            {f"override /{key}": groups[key]} for key in groups if groups[key] != getattr(CoverageStudy, key)
        ]
        if keys or own:
            yield "study", name, {"defaults": [f"/schema/{name}@study", "_self_", *own], **keys}, "_global_"
        else:
            yield "study", name, {"defaults": [f"/schema/{name}@_here_"]}, None


ConfigStore.instance().store(
    "config", Config(replications=as_usual(Config.replications)), "schema", "_global_"
)
for _name, _kind in (pair for kinds in BUILT_IN.values() for pair in kinds.items()):
    ConfigStore.instance().store(_name, _schema(_name, _kind), "schema")
