"""One simulator setting, and the blocks of replications that it draws."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from simkit.core.arrays import Array
from simkit.core.errors import InputError
from simkit.core.settings import build
from simkit.core.truth import Draw
from simkit.core.user_functions import check_call
from simkit.engine.keys import key_of, plain, stream
from simkit.engine.plugins import Plugin
from simkit.engine.priors import SettingPrior
from simkit.simulators.base import MOST_PROMPTS, Simulator
from simkit.simulators.registry import SIMULATORS
from simkit.simulators.user_simulators import run_simulator

# A block holds about this many prompts, a few MB an array. Changing either changes every study's numbers.
_BLOCK_CELLS = 640_000
_BLOCK_SIZES = (1000, 500, 250, 200, 100, 50, 25, 20, 10, 5, 2, 1)
TEXT_SETTINGS = (
    "file",
    "prompts_file",
    "cluster",
    "score",
    "model",
    "digest",
    "benchmark",
    "crossed",
    "gold",
)
"""The settings of built-in simulators whose values are names, whatever they look like."""


@dataclass(frozen=True)
class Scenario:
    """A built-in simulator or a user's function, with its settings."""

    simulator: Simulator | Plugin

    @classmethod
    def from_config(cls, config: Any) -> "Scenario":
        if not isinstance(config, Mapping) or not ({"name", "_target_"} & config.keys()):
            raise InputError("simulator names no simulator: give a built-in's name or a function's _target_")
        if "_target_" in config:
            plugin = Plugin.from_config(config)
            check_call(plugin.configured, keywords=("replications", "rng") if plugin.batched else ("rng",))
            return cls(plugin)
        settings = plain({key: value for key, value in config.items() if key != "name"})
        priors = {
            key: SettingPrior.parse(key, value) for key, value in settings.items() if key not in TEXT_SETTINGS
        }
        if drawn := {key: prior for key, prior in priors.items() if prior}:
            return DrawnSettings.checked(config["name"], settings, drawn)
        return cls(build("simulator", SIMULATORS, config["name"], settings))

    @cached_property
    def description(self) -> dict[str, Any]:
        """What the store keeps of it."""
        simulator = self.simulator
        named = {"name": simulator.name, "version": simulator.version}
        if isinstance(simulator, Plugin):
            return named | {
                "settings": simulator.settings,
                "_target_": simulator.path,
                "pinned": simulator.pinned,
            }
        return named | {"settings": plain(simulator.stated_settings())}

    @cached_property
    def stream_key(self) -> str:
        """The key of its random streams, which a new version of the simulator leaves as they are."""
        simulator = self.simulator
        return key_of(
            simulator.name, simulator.settings if isinstance(simulator, Plugin) else simulator.identity()
        )

    @cached_property
    def key(self) -> str:
        """The name under which its records are stored."""
        return key_of(self.stream_key, self.simulator.version)

    @cached_property
    def prompts(self) -> int:
        """About the most that a benchmark has. A user's simulator is drawn from once to find out."""
        if isinstance(self.simulator, Simulator):
            return self.simulator.most_cells()
        prompts = math.prod(self.draw(1, stream(0, 0, self.stream_key)).outcomes.shape)
        if prompts > MOST_PROMPTS:
            raise InputError(
                f"a benchmark has {prompts:,} prompts, and the limit is {MOST_PROMPTS:,}: draw fewer"
            )
        return prompts

    @cached_property
    def block_size(self) -> int:
        """The number of replications that are drawn together."""
        one_by_one = isinstance(self.simulator, Plugin) and not self.simulator.batched
        most = min(_BLOCK_CELLS // self.prompts, 100 if one_by_one else 1000)
        return next((size for size in _BLOCK_SIZES if size <= most), 1)

    def draw(self, replications: int, rng: np.random.Generator) -> Draw:
        if isinstance(self.simulator, Plugin):
            return run_simulator(self.simulator.configured, replications, rng)
        return self.simulator(replications, rng)

    def block(self, seed: int, index: int) -> Draw:
        """Draw a block. It is always whole, so that a shorter study is the start of a longer one."""
        return self.draw(self.block_size, stream(seed, index, self.stream_key))

    def drawn_settings(self, seed: int, index: int) -> dict[str, Array]:
        """Return each replication's value of the settings that are drawn anew in each, in one block."""
        return {}

    def replication(self, seed: int, number: int) -> Draw:
        """Draw the benchmark of one replication, as a study with this seed does."""
        index, row = divmod(number, self.block_size)
        return self.block(seed, index).single(row)


@dataclass(frozen=True)
class DrawnSettings(Scenario):
    """A built-in simulator, some of whose settings are drawn from priors, independently in each replication.

    `simulator` has each of those at the top of its range, and stands for the others in checks.
    """

    simulator: Simulator
    given: Mapping[str, Any]
    priors: Mapping[str, SettingPrior]

    @classmethod
    def checked(
        cls, name: str, given: Mapping[str, Any], priors: Mapping[str, SettingPrior]
    ) -> "DrawnSettings":
        """Refuse priors unless the simulator takes every combination of their extremes."""
        extremes = [prior.quantile(np.array([0, 1])).tolist() for prior in priors.values()]
        corners = (dict(zip(priors, each, strict=True)) for each in itertools.product(*extremes))
        try:
            built = [build("simulator", SIMULATORS, name, {**given, **corner}) for corner in corners]
        except InputError as error:
            raise InputError(f"a prior can draw a value that {name} does not take. {error}") from None
        if len({(each.models_drawn, each.dimensions) for each in built}) > 1:
            raise InputError("every replication needs the same models and dimensions: sweep them instead")
        if len({(each.bounds, getattr(each, "benchmarks", None)) for each in built}) > 1:
            raise InputError("every replication needs the same benchmarks and grades: sweep them instead")
        return cls(built[-1], given, dict(sorted(priors.items())))

    @cached_property
    def description(self) -> dict[str, Any]:
        fixed = Scenario(self.simulator).description
        return fixed | {"settings": fixed["settings"] | {key: str(each) for key, each in self.priors.items()}}

    @cached_property
    def stream_key(self) -> str:
        return key_of(
            self.simulator.name,
            self.simulator.identity(),
            {key: str(each) for key, each in self.priors.items()},
        )

    def drawn_settings(self, seed: int, index: int) -> dict[str, Array]:
        shares = stream(seed, index, self.stream_key, key_of("priors")).random(
            (len(self.priors), self.block_size)
        )
        return {key: self.priors[key].quantile(row) for key, row in zip(self.priors, shares, strict=True)}

    def block(self, seed: int, index: int) -> Draw:
        drawn = self.drawn_settings(seed, index)
        rows = zip(*(values.tolist() for values in drawn.values()), strict=True)

        def one_benchmark(rng: np.random.Generator) -> Draw:
            simulator = type(self.simulator)(**{**self.given, **dict(zip(drawn, next(rows), strict=True))})
            return simulator(1, rng).single(0)

        return run_simulator(one_benchmark, self.block_size, stream(seed, index, self.stream_key))
