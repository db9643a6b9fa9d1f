"""The methods of a study, each under its label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from simkit.core.errors import InputError
from simkit.core.interval import Interval
from simkit.core.outcomes import Outcomes
from simkit.core.settings import build
from simkit.core.user_functions import check_call, name_of
from simkit.engine.keys import key_of, plain
from simkit.engine.plugins import Plugin
from simkit.estimators.base import BuiltIn, Method, takes_embeddings
from simkit.estimators.declared_features import DeclaredFeatures
from simkit.estimators.registry import METHODS, by_name
from simkit.estimators.user_methods import run_estimator

Methods = str | Method | Sequence[str | Method] | Mapping[str, str | Method | Mapping[str, Any]]


def labelled_methods(methods: Methods, known: Mapping[str, type[Any]] = METHODS) -> dict[str, Method]:
    """Build the methods that a Python caller gave, by label. A mapping may hold names with settings."""
    if isinstance(methods, Mapping):
        pairs: list[tuple[str, Any]] = list(methods.items())
    else:
        several = [methods] if isinstance(methods, str) or callable(methods) else list(methods)
        pairs = [(name_of(each) if callable(each) else each, each) for each in several]
    labelled: dict[str, Method] = {}
    for label, each in pairs:
        settings = dict(each) if isinstance(each, Mapping) else {"name": each}
        chosen = each if callable(each) else build("method", known, settings.pop("name", None), settings)
        if labelled.setdefault(str(label), chosen) != chosen:
            raise InputError(f"two methods are called {label}: give a mapping from labels to methods")
    if not labelled:
        raise InputError("no method was given: name at least one, such as robust")
    return labelled


def method_config(chosen: Method) -> dict[str, Any]:
    """Return the config entry that stands for a method."""
    chosen, settings = by_name(chosen, {})
    return {"_target_" if callable(chosen) else "name": chosen, **settings}


@dataclass(frozen=True)
class LabelledMethod:
    """A built-in method or a user's function, with its settings, under the label that results show."""

    label: str
    estimator: BuiltIn | Plugin

    @classmethod
    def from_config(
        cls, label: str, config: Any, known: Mapping[str, type[Any]], arguments: Sequence[str]
    ) -> "LabelledMethod":
        """Build one of the `known` methods, or a user's function that must take these `arguments`."""
        if label in ("_target_", "name"):
            raise InputError(
                f"a method's file has {label} at its top: indent it under a label, as in 'mine:'"
            )
        if not isinstance(config, Mapping) or not ({"name", "_target_"} & config.keys()):
            raise InputError(
                f"methods.{label} names no method: list it in methods=[...], "
                "or give it the name of a built-in method or the _target_ of a function"
            )
        if "_target_" in config:
            plugin = Plugin.from_config(config)
            optional = ("embeddings",) * takes_embeddings(plugin.function)
            optional += DeclaredFeatures.of(plugin.configured, len(arguments)).names
            check_call(
                plugin.configured,
                *arguments,
                keywords=("target", "average", "confidence_level", "rng", *optional),
            )
            return cls(label, plugin)
        settings = plain({key: value for key, value in config.items() if key != "name"})
        return cls(label, build("method of this study", known, config["name"], settings))

    @cached_property
    def description(self) -> dict[str, Any]:
        """What the store keeps of it."""
        settings = (
            self.estimator.settings if isinstance(self.estimator, Plugin) else plain(vars(self.estimator))
        )
        return {
            "label": self.label,
            "name": self.estimator.name,
            "version": self.estimator.version,
            "settings": settings,
        }

    @cached_property
    def stream_key(self) -> str:
        """The key of its random streams. It omits defaults, so that a setting added later moves none."""
        if isinstance(self.estimator, Plugin):
            return key_of(self.estimator.name, self.estimator.settings)
        changed = [f.name for f in fields(self.estimator) if getattr(self.estimator, f.name) != f.default]
        return key_of(self.estimator.name, {name: getattr(self.estimator, name) for name in changed})

    @cached_property
    def takes_embeddings(self) -> bool:
        return takes_embeddings(
            self.estimator.function if isinstance(self.estimator, Plugin) else self.estimator
        )

    @property
    def one_by_one(self) -> bool:
        """Whether it takes time for each replication that it scores, rather than for a whole block."""
        return not self.estimator.batched if isinstance(self.estimator, Plugin) else self.estimator.slow

    def intervals(self, data: Sequence[Outcomes], count: int, asked: Mapping[str, Any]) -> Interval:
        """Run it on at least the first `count` replications of one model's `data`, or of two models'."""
        if isinstance(self.estimator, Plugin):
            return run_estimator(self.estimator.configured, data, count, **asked)
        assert callable(self.estimator)
        if self.one_by_one:
            data = [each[:count] for each in data]
        if self.takes_embeddings:
            asked = {**asked, "embeddings": asked["embeddings"][:count]}
        result: Interval = self.estimator(*data, **asked)
        return result
