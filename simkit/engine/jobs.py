"""A job is one scenario, with all the tasks and replications that a study wants of it."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from simkit.core.errors import InputError, check_number, check_whole, listed, unknown
from simkit.core.settings import build
from simkit.core.targets import check_average, check_level, check_target
from simkit.engine.keys import plain
from simkit.engine.measures import Measure, Replications
from simkit.engine.scenario import Scenario
from simkit.engine.study import Study
from simkit.engine.tasks import Block, Task
from simkit.engine.user_measures import measure_from_config
from simkit.simulators.base import Simulator

_KEYS = ("study", "simulator", "methods", "target", "average", "confidence_level", "replications", "seed")
_OPTIONAL_KEYS = ("measures", "keep", "mcse")

# Rough figures for `Job.work`, which only deals jobs among workers and scales a forecast of time.
_PROMPTS_PER_UNIT_COMPARED = 300
_PROMPTS_PER_UNIT_DRAWN = 500

Value = TypeVar("Value")


@dataclass(frozen=True)
class Job:
    """What `evaluate` takes. Build one directly, or from a config."""

    study: Study
    seed: int
    replications: int
    scenario: Scenario
    tasks: tuple[Task, ...]
    source: Mapping[str, Any] | None = None
    """The config that it was built from, from which a worker on another machine can build it again."""
    measures: tuple[Measure, ...] = ()
    """Those that were asked for by name. A stored result that lacks one is computed again."""
    keep: bool = False
    """Whether the store keeps every replication's arrays, and not only the measures' sums."""
    mcse: float | None = None
    """If set, the job ends at the first whole block at which every coverage is this precise."""

    @classmethod
    def from_config(cls, config: Mapping[str, Any], studies: Mapping[str, type[Study]]) -> "Job":
        """Check one scenario's whole config, and build its job. Hydra and Python both come through here."""
        _check_keys(config)
        settings = plain(config["study"]) if isinstance(config["study"], Mapping) else {}
        study = build("study", studies, settings.pop("name", None), settings)
        if not isinstance(config["methods"], Mapping) or not config["methods"]:
            raise InputError("methods is empty: name at least one, as in 'methods=[clt,robust]'")
        methods = [study.method_from_config(str(label), entry) for label, entry in config["methods"].items()]
        targets = _one_or_more("target", config, check_target)
        averages = _one_or_more("average", config, check_average)
        levels = _one_or_more("confidence_level", config, lambda level: float(plain(check_level(level))))
        simulator = config["simulator"]
        if isinstance(simulator, Mapping) and "_target_" not in simulator:
            simulator = {**simulator, **study.simulator_defaults(simulator)}
        scenario = Scenario.from_config(simulator)
        tasks = tuple(study.tasks(methods, targets, averages, levels))
        if isinstance(scenario.simulator, Simulator):
            study.check_simulator(scenario.simulator.name, scenario.simulator.models_drawn > 1)
            study.check_design(scenario.simulator.features, scenario.simulator.bounds, tasks)
            study.check_judge(scenario.simulator)
            for target in targets:
                scenario.simulator.check_target(target)
            for method in methods:
                if method.takes_embeddings and not scenario.simulator.dimensions:
                    raise InputError(f"{method.label} needs embeddings: add simulator.dimensions=32")
        measures = (config.get("measures") or {}).items()
        if not isinstance(keep := config.get("keep", False), bool):
            raise InputError(f"keep is {keep!r}: give true or false")
        if (mcse := config.get("mcse")) is not None:
            mcse = check_number("mcse", mcse, 1e-5, 0.5)
            if not any(measure.name == "coverage" for measure in study.measures):
                raise InputError(
                    f"mcse is that of coverage, which the {study.name} study lacks: leave it out"
                )
        if (replications := config["replications"]) is None:  # a coverage of ½ is the hardest for an mcse
            replications = math.ceil(0.25 / mcse**2) if mcse else study.usual["replications"]
        return cls(
            study,
            check_whole("seed", config["seed"], 0),
            check_whole("replications", replications, 1, 10**10),
            scenario,
            tasks,
            config,
            tuple(measure_from_config(str(name), entry, type(study)) for name, entry in measures),
            keep,
            mcse,
        )

    def replicate(self, block: Block, task: Task) -> Replications:
        """Run one task on a block. Drawn settings and users' measures join the study's arrays."""
        self.study.check_simulator(self.scenario.simulator.name, len(block.outcomes.shape) > 2)
        drawn = {f"drawn_{key}": values[: block.count] for key, values in block.drawn_settings.items()}
        self.study.check_design(block.outcomes.features, block.outcomes.bounds, self.tasks)
        found = self.study.replicate(block, task).with_values(**drawn)
        found = replace(found, warnings=block.warnings(task))
        with np.errstate(all="ignore"):
            own = {each.key: each.numbers(found, task.level) for each in self.measures if each.version}
        return found.with_values(**{key: each.astype(float) for key, each in own.items() if each is not None})

    @property
    def features(self) -> frozenset[str]:
        """The features of its outcomes, if a built-in simulator draws them. A user's are not known yet."""
        simulator = self.scenario.simulator
        return simulator.features if isinstance(simulator, Simulator) else frozenset()

    @property
    def users_code(self) -> list[object]:
        """The simulator and the methods, among which a user's own functions may be."""
        return [self.scenario.simulator, *(task.method.estimator for task in self.tasks)]

    def config(self) -> dict[str, Any]:
        """Return the resolved config, with every default filled in."""
        asked = {
            key: list(dict.fromkeys(task.description[key] for task in self.tasks))
            for key in ("target", "average", "confidence_level")
        }
        methods = (
            task.method for task in self.tasks if type(task.method.estimator) not in self.study.own_methods
        )
        return {
            "study": {"name": self.study.name, **plain(vars(self.study))},
            "simulator": flat_description(self.scenario.description),
            "methods": {method.label: flat_description(method.description) for method in methods},
            **{key: values[0] if len(values) == 1 else values for key, values in asked.items()},
            "replications": self.replications,
            "seed": self.seed,
            **({"keep": True} if self.keep else {}),
            **({"mcse": self.mcse} if self.mcse else {}),
        }

    @property
    def work(self) -> float:
        """A rough cost, in units of one method on one replication of a small benchmark."""
        simulator = self.scenario.simulator
        prompts = simulator.most_cells() if isinstance(simulator, Simulator) else 0
        each = 1 if len(self.study.arguments) == 1 else 1 + prompts / _PROMPTS_PER_UNIT_COMPARED
        return self.replications * (
            each * self.study.cost * len(self.tasks) + prompts / _PROMPTS_PER_UNIT_DRAWN
        )


def flat_description(description: Mapping[str, Any]) -> dict[str, Any]:
    """Put a simulator's or method's name, settings and version in one mapping."""
    return {"name": description["name"], **description["settings"], "version": description["version"]}


def _check_keys(config: Mapping[str, Any]) -> None:
    for key in config:
        if key not in (*_KEYS, *_OPTIONAL_KEYS):
            raise unknown("key", key, (*_KEYS, *_OPTIONAL_KEYS, "reference", "design"))
    for key in _KEYS:
        if key not in config:
            raise InputError(f"the config has no {key}: do not remove it")


def _one_or_more(key: str, config: Mapping[str, Any], check: Callable[[Any], Value]) -> list[Value]:
    """Check a key that holds a value or a list of them, and return the distinct values."""
    given = plain(config[key])
    if given == []:
        raise InputError(f"{key} is an empty list: give one value or more")
    return list(dict.fromkeys(map(check, given if isinstance(given, list) else [given])))


def check_one_folder(jobs: Sequence[Job]) -> None:
    """Refuse jobs that cannot share a folder, by their study, seed, replications or measures."""
    for key, values in (("study", [job.study.name for job in jobs]), ("seed", [job.seed for job in jobs])):
        if len(distinct := dict.fromkeys(values)) > 1:
            raise InputError(
                f"{key} is swept ({listed(distinct, 4)}), and a folder holds one: run each with its own out"
            )
    if len({job.replications for job in jobs}) > 1:
        raise InputError("replications is swept, and a folder keeps only the most: give one number")
    if len({frozenset(measure.key for measure in job.measures) for job in jobs}) > 1:
        raise InputError("a measure is swept, and a measure has one value: give each version its own name")


def simulator_notes(jobs: Sequence[Job]) -> list[str]:
    """Collect what the jobs' built-in simulators have to tell the user, each note once."""
    simulators = [job.scenario.simulator for job in jobs if isinstance(job.scenario.simulator, Simulator)]
    return list(dict.fromkeys(note for each in simulators for note in each.notes))


def distinct(jobs: Iterable[Job]) -> list[Job]:
    """Leave out the jobs that repeat an earlier one."""
    first: dict[tuple[str, ...], Job] = {}
    for job in jobs:
        first.setdefault((job.scenario.key, *(task.key for task in job.tasks)), job)
    return list(first.values())
