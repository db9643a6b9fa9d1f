"""What a study is to the engine: it turns a block of draws into replications, and lists their measures."""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from simkit.core.errors import InputError
from simkit.core.targets import Average, Target
from simkit.core.units import UNIT_BOUNDS, Bounds
from simkit.engine.measures import Measure, Replications
from simkit.engine.methods import LabelledMethod
from simkit.engine.tasks import Block, Task
from simkit.simulators.base import Simulator
from simkit.simulators.leaderboard import ManyModels
from simkit.simulators.registry import SIMULATORS

if TYPE_CHECKING:
    from simkit.engine.jobs import Job

_TEXTBOOK_METHODS = {"crossed": "two_way", "gold": "ppi"}
_FEATURE_NAMES = {"benchmarks": "several benchmarks", "crossed": "a crossed factor", "gold": "gold labels"}


def beyond_pass_or_fail(features: Collection[str], bounds: Bounds) -> str:
    """Name what outcomes have beyond one benchmark with scores from 0 to 1, or return "" if nothing."""
    names = [name for feature, name in _FEATURE_NAMES.items() if feature in features]
    return " and ".join(names if bounds == UNIT_BOUNDS else [*names, "scores in their own units"])


@dataclass(frozen=True)
class Study:
    """The base of all studies. A study's fields are its settings, and `simkit list` shows its docstring.

    The engine needs only `measures` and `replicate`. The rest serves studies that a config can name.
    """

    measures: ClassVar[tuple[Measure, ...]]
    """In the order of their rows in results.csv."""
    name: ClassVar[str]
    simulator: ClassVar[str]
    """The name of its default simulator."""
    methods: ClassVar[tuple[str, ...]]
    """The names of its default methods."""
    known: ClassVar[Mapping[str, type[Any]]]
    """The built-in methods that it can run, in the order of their rows."""
    arguments: ClassVar[tuple[str, ...]] = ("data",)
    """The names of a method's positional arguments: one model's outcomes, or two models'."""
    usual: ClassVar[Mapping[str, Any]] = {"target": "new_clusters", "average": "micro", "replications": 2000}
    """Its defaults for those keys of a run."""
    own_methods: ClassVar[tuple[type[Any], ...]] = ()
    """The methods of the tasks that it adds by itself."""
    own_task_keys: ClassVar[tuple[str, ...]] = ()
    """The keys that mark tasks which the study adds by itself, beside those of the config's methods."""
    variant_keys: ClassVar[tuple[str, ...]] = ()
    """Further keys of those tasks, which are settings of them. A report shows each value as a series."""
    key_order: ClassVar[tuple[str, ...]] = ()
    """Values of its tasks' own keys, in the order of their rows. Others are sorted."""
    cost: ClassVar[float] = 1
    """The rough time of one method on one replication, as a multiple of that in the coverage study."""
    draws_further_generations: ClassVar[bool] = False
    """Whether it draws passes and failures of its own, from the thetas of one benchmark's prompts."""

    def replicate(self, block: Block, task: Task) -> Replications:
        """Run the task's method on the block's first `block.count` benchmarks."""
        raise NotImplementedError

    def method_from_config(self, label: str, config: Any) -> LabelledMethod:
        """Check one entry of the config's methods, and build it."""
        return LabelledMethod.from_config(label, config, self.known, self.arguments)

    def tasks(
        self,
        methods: Sequence[LabelledMethod],
        targets: Sequence[Target],
        averages: Sequence[Average],
        levels: Sequence[float],
    ) -> list[Task]:
        """List what is computed in each scenario: by default, every combination of the arguments."""
        return list(itertools.starmap(Task, itertools.product(methods, targets, averages, levels)))

    @classmethod
    def is_own_task(cls, keys: Mapping[str, Any]) -> bool:
        """Say whether a task with these keys is one that the study adds by itself."""
        return any(key in keys for key in cls.own_task_keys)

    @classmethod
    def label_of(cls, task: Mapping[str, Any]) -> str:
        """Name a task from its description: by one of `own_task_keys`, or else by its method's label."""
        keys = task.get("keys", {})
        return str(next((keys[key] for key in cls.own_task_keys if key in keys), task["method"]["label"]))

    def simulator_defaults(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """Return the settings that this study adds to the config of a built-in simulator.

        A simulator that can draw as many models as a method takes does so, unless the config counts them.
        """
        kind, models = SIMULATORS.get(str(config.get("name"))), len(self.arguments)
        is_counted = any(config.get(key) is not None for key in ("models", "scores", "file"))
        can_draw = kind and issubclass(kind, ManyModels) and kind.fewest_models <= models
        return {"models": models} if can_draw and not is_counted else {}

    def check_simulator(self, name: str, several_models: bool) -> None:
        """Refuse a simulator whose benchmarks this study cannot use."""
        if name == "recorded":
            raise InputError(
                "recorded gives the same results in every replication: use it with study=allocation"
            )
        if several_models != (len(self.arguments) > 1):
            has, mend = (
                ("several models", "study=comparison or study=ranking")
                if several_models
                else ("one model", "simulator=leaderboard")
            )
            if name in ("resample", "irt"):
                mend = "simulator.model=NAME" if several_models else "'simulator.model=[A,B]'"
            if name == "irt":
                mend += f" with a file, and simulator.models={len(self.arguments)} without one"
            raise InputError(f"{name} draws {has}, which the {self.name} study cannot use: give {mend}")

    def check_design(self, features: Collection[str], bounds: Bounds, tasks: Sequence[Task]) -> None:
        """Refuse outcomes with these features and bounds, if the study cannot use them in these tasks."""
        if self.draws_further_generations and (found := beyond_pass_or_fail(features, bounds)):
            raise InputError(
                f"the {self.name} study takes one benchmark of passes and failures, and the simulator has "
                f"{found}: use study=coverage"
            )

    def check_judge(self, simulator: Simulator) -> None:
        """Refuse a judge whose errors vary, if the study must score further generations as it would."""
        if self.draws_further_generations and (simulator.judge_icc or simulator.judge_favour):
            raise InputError(
                f"the {self.name} study needs a judge that errs alike everywhere: leave out "
                "simulator.judge_icc and simulator.judge_favour"
            )

    @classmethod
    def usual_methods(cls, features: Sequence[Collection[str]]) -> tuple[str, ...]:
        """Suit the default methods to a run whose scenarios have these features.

        The textbook method for a feature joins them, and one that no scenario can give an interval leaves.
        """
        needed = {"unbounded"} if all("unbounded" in each for each in features) else set()
        named = (
            name for feature, name in _TEXTBOOK_METHODS.items() if any(feature in each for each in features)
        )
        names = (*cls.methods, *(name for name in named if name in cls.known))
        return tuple(name for name in names if needed <= cls.known[name].uses)

    def try_users_code(self, job: "Job") -> None:
        """Refuse, before anything is written, a user's function that would fail the whole of this job."""

    def forecast_seconds(self, job: "Job", clock: Callable[["Job"], float]) -> float | None:
        """Forecast a job's time by clocking smaller jobs, or return None to have one block of it timed."""
        return None
