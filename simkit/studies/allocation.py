"""The allocation study: what each rule knows after each budget of generations."""

import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from simkit.allocation import runs
from simkit.allocation.rules import MOST_GENERATIONS, RULES, check_threshold
from simkit.core.arrays import Array, Floats, dot, ratio
from simkit.core.errors import InputError, check_number, check_whole
from simkit.core.interval import Interval
from simkit.core.settings import setting
from simkit.core.targets import Average, Target
from simkit.engine.intervals import INTERVAL_MEASURES, ROUNDING, interval_replications
from simkit.engine.jobs import Job
from simkit.engine.keys import key_of
from simkit.engine.measures import CompleteMean, Measure, Replications
from simkit.engine.methods import LabelledMethod
from simkit.engine.tasks import Block, Task
from simkit.estimators.base import BuiltIn
from simkit.estimators.bayes.theta_prior import JEFFREYS, check_prior, prior_text
from simkit.estimators.bayes.thetas import Thetas, count_limits
from simkit.studies.base import ReportedStudy

if TYPE_CHECKING:
    from simkit.studies.summary.presentation import Presentation


def runs_at_a_time(prompts: int) -> int:
    """Say how many replications are allocated side by side. Changing it changes the study's numbers."""
    return max(10, min(250, 100_000 // prompts))


@dataclass(frozen=True)
class Rule(BuiltIn):
    built_for = "these_prompts"


class RoundRobin(Rule):
    name = "round_robin"
    __doc__ = RULES[name]


class Greedy(Rule):
    name = "greedy"
    __doc__ = RULES[name]


class Thompson(Rule):
    name = "thompson"
    __doc__ = RULES[name]


class GreedyDecoding(Rule):
    """A baseline that imitates temperature 0: a prompt always passes if its true chance is over 50%."""

    name = "greedy_decoding"


@dataclass(frozen=True)
class AllocationStudy(ReportedStudy):
    """Error, posterior variance and coverage against the budget, for each rule that allocates generations."""

    name = "allocation"
    question = "Where should the generations go?"
    simulator = "beta"
    known: ClassVar[dict[str, Any]] = {
        kind.name: kind for kind in (RoundRobin, Greedy, Thompson, GreedyDecoding)
    }
    methods = tuple(known)
    usual: ClassVar[dict[str, Any]] = {"target": "these_prompts", "average": "micro", "replications": 250}
    cost = 2000
    draws_further_generations = True
    measures = (
        *INTERVAL_MEASURES,
        Measure(
            "posterior_variance",
            "posterior variance",
            meaning="The posterior variance of the count above the threshold, or of the mean score.",
        ),
        Measure(
            "generations",
            "generations used",
            decimals=1,
            meaning="The generations that the rule used in all.",
        ),
        Measure(
            "true_count_probability",
            "probability of the true count",
            "share",
            meaning="The posterior probability of exactly the true number of prompts above the threshold.",
        ),
        Measure(
            "observed_bias",
            "bias of the observed mean",
            "signed",
            meaning=(
                "The bias of the plain mean of the prompts' observed scores, which adaptive rules distort."
            ),
        ),
        CompleteMean(
            "generations_saved",
            "generations saved, by variance",
            "signed",
            decimals=1,
            meaning=(
                "How many fewer generations than even spreading reach the same average posterior variance."
            ),
        ),
        CompleteMean(
            "generations_saved_by_error",
            "generations saved, by error",
            "signed",
            decimals=1,
            meaning="How many fewer generations than even spreading reach the same mean squared error.",
        ),
    )

    threshold: float | None = setting(
        0.95,
        "the aim is to count the prompts whose chance of success is above this; with null it is to estimate "
        "the mean score",
    )
    budgets: tuple[int, ...] = setting(
        (200, 500, 1000, 2000, 5000), "the total numbers of generations at which the methods are judged"
    )
    prior: tuple[float, float] | str = setting(
        JEFFREYS, "the Beta prior on each prompt's chance of success, or learned to fit it to the data"
    )
    batch: int = setting(1, "how many generations are chosen at a time, before any of them is seen")
    precision: float | None = setting(None, "stop early once the posterior SD is at most this")
    replace: bool = setting(
        True,
        "whether a prompt can be run without limit; if false, it has only simulator.generations answers, "
        "or those in the file",
    )

    def __post_init__(self) -> None:
        budgets = {
            check_whole("a budget", each, 1, MOST_GENERATIONS) for each in np.ravel(self.budgets).tolist()
        }
        batch = check_whole("study.batch", self.batch, 1)
        if not budgets or any(budget % batch for budget in budgets):
            raise InputError(
                f"study.budgets must list whole batches of {batch:,}, such as [{batch},{5 * batch}]"
            )
        checked = {
            "threshold": None if self.threshold is None else check_threshold(self.threshold),
            "budgets": tuple(sorted(budgets)),
            "prior": check_prior(self.prior),
            "batch": batch,
            "precision": None
            if self.precision is None
            else check_number("study.precision", self.precision, 0),
        }
        for key, value in checked.items():
            object.__setattr__(self, key, value)

    def simulator_defaults(self, config: Mapping[str, Any]) -> dict[str, Any]:
        is_sized = any(config.get(key) is not None for key in ("clusters", "prompts", "sizes", "size_pool"))
        return (
            {} if is_sized or config.get("name") in ("fixed", "recorded") else {"clusters": 10, "prompts": 10}
        )

    def check_simulator(self, name: str, several_models: bool) -> None:
        """Any will do: of several models, the first is taken."""

    def tasks(
        self,
        methods: Sequence[LabelledMethod],
        targets: Sequence[Target],
        averages: Sequence[Average],
        levels: Sequence[float],
    ) -> list[Task]:
        if (targets, averages) != (["these_prompts"], ["micro"]):
            raise InputError(
                "the allocation study is about these_prompts, micro: leave out target and average"
            )
        if not all(isinstance(method.estimator, Rule) for method in methods):
            raise InputError(
                f"the allocation study takes no function of your own: choose from {', '.join(self.known)}"
            )
        keys = {
            "quantity": "mean" if self.threshold is None else "count",
            **vars(self),
            "prior": prior_text(self.plan.prior),
        }
        keys = {key: value for key, value in keys.items() if key != "budgets" and value is not None}
        return [
            Task(method, targets[0], averages[0], level, keys | {"budget": budget})
            for method, level, budget in itertools.product(methods, levels, self.budgets)
        ]

    @property
    def plan(self) -> runs.Policy:
        return runs.Policy(self.threshold, check_prior(self.prior), self.batch, self.precision)

    def replicate(self, block: Block, task: Task) -> Replications:
        parts = [each.scored(task) for each in block.shared("runs", lambda: self._runs(block))]
        found = {name: np.concatenate([part[name] for part in parts])[: block.count] for name in parts[0]}
        result = Interval(found.pop("estimate"), found.pop("low"), found.pop("high"))
        return interval_replications(result, found.pop("truth")).with_values(**found)

    def forecast_seconds(self, job: Job, clock: Callable[[Job], float]) -> float:
        """Time a few steps, and then as many again, since all of them could take minutes."""

        def seconds_for(steps: int) -> float:
            budget = steps * self.batch
            tasks = {
                task.method.label: dataclasses.replace(task, keys={"budget": budget}) for task in job.tasks
            }
            study = dataclasses.replace(self, budgets=(budget,))
            return clock(dataclasses.replace(job, study=study, tasks=tuple(tasks.values()), replications=1))

        steps = max(self.budgets) // self.batch
        few = min(steps, 100 if self.batch == 1 else 5)
        first, second = seconds_for(few), seconds_for(2 * few)
        each = first * len(self.budgets) + max(second - first, 0) / few * steps
        return each * -(
            -job.replications // min(runs_at_a_time(job.scenario.prompts), job.scenario.block_size)
        )

    @staticmethod
    def presentation() -> "Presentation":
        from simkit.studies.summary.allocation import AllocationPresentation

        return AllocationPresentation()

    def _runs(self, block: Block) -> list["_Runs"]:
        """Split a block into groups that run side by side. Prompts are shuffled, as ties go by position."""
        outcomes, thetas = block.outcomes, block.by_prompt("thetas") if self.replace else None
        if thetas is None and (outcomes.successes % 1).any():
            raise InputError("the simulator's scores are fractional: allocation needs successes and failures")
        if thetas is None and outcomes.trials.max() == 1:
            raise InputError(
                "study.replace=false has one generation a prompt to deal: raise simulator.generations"
            )
        chances: Array = outcomes.scores if thetas is None else block.judged(thetas)
        most = (outcomes.trials > 0) * MOST_GENERATIONS if self.replace else outcomes.trials
        arrays = [
            each[:, 0] if each.ndim == 3 else each
            for each in (chances if thetas is None else thetas, chances, most)
        ]
        order = block.stream(key_of("order")).random(arrays[0].shape).argsort(axis=1)
        truths, chances, most = (np.take_along_axis(each, order, axis=1) for each in arrays)
        step = runs_at_a_time(order.shape[1])
        # The last part is not cut to `block.count`, so that a shorter study is the start of a longer one.
        parts = (slice(start, start + step) for start in range(0, block.count, step))
        return [
            _Runs(self, block, part.start, truths[part], runs.Source(chances[part], most[part], self.replace))
            for part in parts
        ]


class _Runs:
    """Some of a block's replications, under each rule that is asked for."""

    def __init__(
        self, study: AllocationStudy, block: Block, start: int, thetas: Array, source: runs.Source
    ) -> None:
        self._plan, self._thetas, self._source, self._counted = study.plan, thetas, source, source.most > 0
        self._truth = self._aimed_at(thetas)
        self._judged = block.judged if study.replace else np.asarray
        self._stream: Callable[[str], np.random.Generator] = lambda rule: block.stream(key_of(rule, start))
        self._states = cache(
            lambda rule: runs.run(rule, self._plan, source, study.budgets, self._stream(rule))
        )
        self._moments = cache(lambda rule, spent: self._plan.moments(self._posterior(rule, spent)))

    def _aimed_at(self, thetas: Array) -> Floats:
        """Compute the estimand from thetas: their mean, or the count of those above the threshold."""
        if self._plan.threshold is None:
            return ratio(dot(thetas, self._counted * 1.0), self._counted.sum(axis=1))
        return np.asarray(
            ((thetas > self._plan.threshold + ROUNDING) & self._counted).sum(axis=1), dtype=float
        )

    def _posterior(self, rule: str, spent: int) -> Thetas:
        successes, trials = self._states(rule)[spent]
        return Thetas(successes, trials, self._plan.prior, self._counted)

    def scored(self, task: Task) -> dict[str, Array]:
        """Return each replication's truth, interval and other figures, once the task's budget is spent."""
        rule, budget = task.method.estimator.name, task.keys["budget"]
        if rule == GreedyDecoding.name:
            return self._decoded()
        posterior, (successes, trials) = self._posterior(rule, budget), self._states(rule)[budget]
        mean, variance = self._moments(rule, budget)
        found = {
            "truth": self._truth,
            "estimate": mean,
            "posterior_variance": variance,
            "generations": trials.sum(axis=1),
        }
        if self._plan.threshold is None:
            found["low"], found["high"] = posterior.mean().limits(task.level)
        else:
            pmf = posterior.count(self._plan.threshold)
            found["low"], found["high"] = (
                np.where(np.isnan(mean), np.nan, each) for each in count_limits(pmf, task.level)
            )
            found["true_count_probability"] = pmf[np.arange(len(pmf)), self._truth.astype(int)]
        errors = (ratio(successes, trials) - self._thetas) * (trials > 0)
        found["observed_bias"] = errors.sum(axis=1) / (trials > 0).sum(axis=1)
        compared = rule != RoundRobin.name and self._plan.precision is None
        return found | (self._savings(rule, budget) if compared else {})

    def _savings(self, rule: str, budget: int) -> dict[str, Array]:
        """Count the generations that the rule saves against round robin, for the same variance or error.

        Budgets well below one generation for each prompt are left out, as every rule is the same there.
        """
        least = self._counted.sum(axis=1).max() / 1.3
        spent = [*(mark for mark in self._plan.marks(budget - 1) if mark >= least), budget]
        ours, theirs = (
            np.array([self._moments(name, each) for each in spent]) for name in (rule, RoundRobin.name)
        )
        # Generations may run out, so those used can be fewer than those spent.
        used = np.array([self._states(rule)[each][1].sum(axis=1).mean() for each in spent])
        errors = ((each[:, 0] - self._truth) ** 2 for each in (ours, theirs))
        return {
            "generations_saved": runs.saved(used, ours[:, 1], theirs[:, 1]),
            "generations_saved_by_error": runs.saved(used, *errors),
        }

    def _decoded(self) -> dict[str, Array]:
        """Score greedy decoding, which takes each prompt's likelier outcome for its theta.

        At a theta of ½ either outcome may be the likelier. A fallible judge errs on that one answer.
        """
        likelier = np.sign(self._thetas - 0.5) / 2 + 0.5
        labels = self._stream(GreedyDecoding.name).random(likelier.shape) < self._judged(likelier)
        estimate = self._aimed_at(labels)
        found = dict.fromkeys(["estimate", "low", "high"], estimate) | {
            "truth": self._truth,
            "generations": self._counted.sum(axis=1),
        }
        return found | (
            {} if self._plan.threshold is None else {"true_count_probability": estimate == self._truth}
        )
