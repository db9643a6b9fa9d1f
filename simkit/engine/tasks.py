"""A task is one result within a scenario; a block is the data that all its tasks see."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from simkit.core.arrays import Array, Floats
from simkit.core.errors import InputError
from simkit.core.interval import Interval
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Average, Target
from simkit.engine.keys import key_of, stream
from simkit.engine.methods import LabelledMethod
from simkit.engine.plugins import Plugin
from simkit.engine.scenario import Scenario
from simkit.estimators.base import served

Value = TypeVar("Value")
_UNUSED = stream(0, 0)  # for methods that draw nothing, since seeding a generator takes time


@dataclass(frozen=True, eq=False)
class Task:
    """One method, asked for one target, average and confidence level."""

    method: LabelledMethod
    target: Target
    average: Average
    level: float
    keys: Mapping[str, Any] = field(default_factory=dict)
    """What else tells it from the study's other tasks, such as a budget. Each is a column of results.csv."""

    @cached_property
    def key(self) -> str:
        """The name under which its record is stored."""
        method, asked = self.method, (self.target, self.average, self.level, *self.keys.items())
        return key_of(method.label, method.stream_key, method.estimator.version, *asked)

    @property
    def served(self) -> Target:
        """The target that the method answers for, which is its own if it was built for only one."""
        return served(self.method.estimator, self.target)

    @property
    def description(self) -> dict[str, Any]:
        """What the store keeps of it."""
        asked = {"target": self.target, "average": self.average, "confidence_level": self.level}
        return {
            "method": self.method.description,
            **asked,
            **({"keys": dict(self.keys)} if self.keys else {}),
        }


class Block:
    """Benchmarks that are drawn together. All are drawn, and the first `count` of them are scored."""

    def __init__(self, scenario: Scenario, seed: int, index: int, replications: int) -> None:
        self._origin = seed, index, scenario.stream_key
        self._simulator = scenario.simulator
        self._size = scenario.block_size
        self.count = min(self._size, replications - index * self._size)
        self.is_whole = self.count == self._size
        self.draw = scenario.block(seed, index)
        self.outcomes = self.draw.outcomes
        self.drawn_settings = scenario.drawn_settings(seed, index)
        self._shared: dict[Hashable, Any] = {}

    def truth(self, task: Task) -> Floats:
        """Return the true score for the task's target and average: (count,), or (count, models)."""
        truth, leading = self.draw.truth.value(task.target, task.average), self.outcomes.shape[:-1]
        if np.shape(truth) not in (leading[1:], leading) or not np.isfinite(truth).all():
            each = "model in each replication" if leading[1:] else "replication"
            raise InputError(f"the simulator's truth is not one finite number for each {each}: correct it")
        return np.broadcast_to(truth, leading)[: self.count]

    @property
    def sign(self) -> int:
        """The factor, 1 or -1, that makes the better of two scores the larger."""
        return -1 if getattr(self._simulator, "lower_is_better", False) else 1

    def stream(self, *keys: str) -> np.random.Generator:
        """Return a generator that depends only on the block and on these keys."""
        return stream(*self._origin, *keys)

    def method_keywords(self, task: Task) -> dict[str, Any]:
        """Return the keyword arguments with which the task's method is called."""
        method = task.method
        seeded = isinstance(method.estimator, Plugin) or method.estimator.uses_rng
        rng = self.stream(method.stream_key) if seeded else _UNUSED
        return {
            "target": task.served,
            "average": task.average,
            "confidence_level": task.level,
            "rng": rng,
            **({"embeddings": self.embeddings} if method.takes_embeddings else {}),
        }

    @property
    def embeddings(self) -> Array:
        if self.draw.embeddings is None:
            raise InputError("a method needs embeddings, and the simulator has none: add them to its Draw")
        return self.draw.embeddings

    def judged(self, thetas: Floats) -> Floats:
        """Turn thetas into the chance that a further generation is scored a success."""
        if {"false_positive", "false_negative"} & self.drawn_settings.keys():
            raise InputError("this study needs one judge for all replications: sweep its errors instead")
        return thetas if isinstance(self._simulator, Plugin) else self._simulator.judged(thetas)

    def by_prompt(self, name: str) -> Array:
        """Return each prompt's true value of "thetas" or of "clusters"."""
        known = self.draw.by_prompt()
        if name not in known:
            raise InputError(
                f"this study needs each prompt's true {name}: add {name}= to the simulator's Truth"
            )
        return known[name]

    def shared(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Compute a value once for all the tasks that ask for it under this key."""
        if key not in self._shared:
            self._shared[key] = compute()
        value: Value = self._shared[key]
        return value

    def method_result(self, task: Task, compute: Callable[[dict[str, Any]], Value]) -> Value:
        """Call `compute` with the method's keywords, once for all targets that get the same result."""
        return self.shared(_result_key(task), lambda: compute(self.method_keywords(task)))

    def intervals(self, task: Task, *data: Outcomes) -> Interval:
        """Run the task's method on this block's outcomes: one model's, or two models' for a difference."""
        return self.method_result(task, lambda keywords: task.method.intervals(data, self.count, keywords))

    def warnings(self, task: Task) -> dict[str, int]:
        """Count the replications with each warning, commonest first, in the result that the task has had.

        They are counted only if the outcomes have features, which a method may have warned that it ignores.
        """
        result = self._shared.get(_result_key(task))
        if not (self.outcomes.features and isinstance(result, Interval)):
            return {}
        texts = result.warning[: self.count].reshape(self.count, -1)[:, 0]
        return dict(Counter(str(text) for text in texts if text).most_common())


def _result_key(task: Task) -> Hashable:
    """Identify what a task's method returns, which is the same for every target that it does not adapt to."""
    return task.method.label, task.served, task.average, task.level
