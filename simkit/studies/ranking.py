"""The ranking study: rank intervals, how far weighting schemes move the ranks, and dependence tests."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from simkit.core.arrays import Array, Floats, ratio
from simkit.core.errors import InputError, check_choice, check_number, check_whole
from simkit.core.interval import Interval
from simkit.core.settings import setting
from simkit.core.targets import Average, Target, significance
from simkit.core.units import Bounds
from simkit.engine.keys import key_of
from simkit.engine.measures import Measure, Replications
from simkit.engine.methods import LabelledMethod
from simkit.engine.plugins import same_versions_afterwards
from simkit.engine.study import beyond_pass_or_fail
from simkit.engine.tasks import Block, Task
from simkit.estimators.base import BuiltIn
from simkit.estimators.differences import DIFFERENCES
from simkit.estimators.robust_difference import RobustDifference
from simkit.ranking import ranks
from simkit.ranking.dependence import EXTENTS, NULLS, STATISTICS, dependence, one_generation
from simkit.ranking.families import PairFamily, RankLimits, choose_adjustment, obstacle_to_step_down
from simkit.ranking.pairs import all_pairs
from simkit.ranking.schemes import RANDOM, SCHEMES, Reweighting
from simkit.studies import user_schemes
from simkit.studies.base import ReportedStudy

if TYPE_CHECKING:
    from simkit.engine.jobs import Job
    from simkit.studies.summary.presentation import Presentation

_PAIRS = 5000  # pairs of prompts that the full dependence test samples; a judgement, to bound its time

_MEASURES = (
    Measure(
        "coverage",
        "coverage",
        "proportion",
        nominal="level",
        meaning="How often every model's rank interval contains its true rank, all at once.",
    ),
    Measure("width", "mean width in ranks", meaning="The worst rank in a model's interval minus the best."),
    Measure(
        "own_coverage",
        "own intervals' coverage",
        "share",
        nominal="level",
        meaning=(
            "The share of models whose own interval contains their true rank. A model's own interval is a "
            "narrower range of ranks, which is meant to hold for that model alone and not for all at once."
        ),
    ),
    Measure(
        "own_width",
        "own intervals' width",
        meaning="The worst rank in a model's own interval minus the best.",
    ),
    Measure(
        "best_set_coverage",
        "best models in the set",
        "proportion",
        nominal="level",
        meaning="How often the models that could be best include the truly best.",
    ),
    Measure(
        "best_set_size",
        "models that could be best",
        meaning="The number of models whose rank interval starts at rank 1.",
    ),
    Measure(
        "mean_rank_move",
        "mean rank move",
        meaning=(
            "How far a model's rank after reweighting is from its observed rank, on average. Ties are "
            "broken at random."
        ),
    ),
    Measure(
        "max_rank_move",
        "largest rank move",
        meaning="The farthest that reweighting moves any model from its observed rank.",
    ),
    Measure(
        "leader_changes",
        "leader changes",
        "share",
        meaning=(
            "How often the model that comes first after reweighting is not first in the observed ranking."
        ),
    ),
    Measure(
        "mean_score_shift",
        "mean score shift",
        meaning="How far a model's reweighted score is from its true score, on average.",
        in_score_units=True,
    ),
    Measure(
        "max_score_shift",
        "largest score shift",
        meaning="The farthest that any model's reweighted score is from its true score.",
        in_score_units=True,
    ),
    Measure(
        "mean_rank_shift",
        "mean rank shift",
        meaning="How far a model's rank after reweighting is from its true rank, on average.",
    ),
    Measure(
        "max_rank_shift",
        "largest rank shift",
        meaning="The farthest that any model's rank after reweighting is from its true rank.",
    ),
    Measure(
        "kendall_tau",
        "Kendall's tau",
        "signed",
        meaning=(
            "The agreement of the reweighted ranking with the true one: 1 if the same, and −1 if reversed."
        ),
    ),
    Measure(
        "flip_rate",
        "pairs flipped",
        "share",
        meaning="The share of pairs of models whose order after reweighting is the reverse of the true one.",
    ),
    Measure(
        "top_wrong",
        "top model wrong",
        "share",
        meaning=(
            "How often the model that comes first after reweighting is not truly first. A tie is broken "
            "at random."
        ),
    ),
    Measure(
        "tie_rate",
        "pairs tied",
        "share",
        meaning="The share of pairs of models that are tied after reweighting.",
    ),
    *(
        Measure(
            f"rejects_{name}",
            f"rejections by {words}",
            "proportion",
            nominal="alpha",
            meaning=(
                "How often a test finds that pairs of prompts are passed by the same models more than chance "
                f"explains. It uses the {words} similarity of two prompts' scores, over all pairs."
            ),
        )
        for name in STATISTICS
        for words in [re.sub(r"^p(\d+)", r"\1th-percentile", name).replace("_", " ")]
    ),
)


@dataclass(frozen=True)
class Scheme(BuiltIn):
    """Ranks under a weighting scheme."""

    name = "reweighting"
    built_for = None
    version = 2

    weightings: int = 1


@dataclass(frozen=True)
class DependenceTest(BuiltIn):
    """A permutation test of whether prompts fail together."""

    name = "dependence"
    built_for = None

    shuffles: int = 99
    full: bool = False


@dataclass(frozen=True)
class RankingStudy(ReportedStudy):
    """Whether rank intervals hold, how far reweighting moves ranks, and tests for related prompts."""

    name = "ranking"
    question = "Which rankings hold?"
    simulator = "leaderboard"
    methods = ("paired", "robust")
    known = DIFFERENCES
    arguments = ("a", "b")
    measures = _MEASURES
    own_methods = (Scheme, DependenceTest)
    own_task_keys = ("scheme", "null")
    variant_keys = ("concentration", "adjustment")
    key_order = (*SCHEMES, *NULLS)

    schemes: tuple[str, ...] | None = setting(
        None, "which built-in ways of reweighting to try; by default all"
    )
    draws: int = setting(20, "how many weightings a random scheme draws in each replication")
    dependence: str = setting(
        "quick",
        "which tests of dependence between prompts to run: none, quick (by mean cosine and mean squared "
        "cosine similarity) or full (by every statistic)",
    )
    shuffles: int = setting(99, "the number of shuffles in each test of dependence")
    concentration: float | None = setting(
        None,
        "the concentration of the Dirichlet distribution of random cluster weights: a higher value keeps "
        "them nearer to the present weights. By default it equals the number of clusters",
    )
    adjustment: str | None = setting(
        None,
        "how the method robust adjusts for testing all pairs: holm (Holm's method) or step_down (the "
        "default), which gains power from the correlation between pairs; other methods use holm",
    )

    def __post_init__(self) -> None:
        choose_adjustment(self.adjustment, is_robust=True)
        given: Any = SCHEMES if self.schemes is None else self.schemes
        if isinstance(given, str):
            given = [given]
        if not hasattr(given, "__iter__"):
            raise InputError(f"study.schemes is {given!r}: give a list, such as [micro,macro]")
        if any(isinstance(each, Mapping) or each == "_target_" for each in given):
            raise InputError("study.schemes takes the names of built-in schemes: give your own in methods")
        schemes = dict.fromkeys(check_choice("scheme", name, list(SCHEMES)) for name in given)
        object.__setattr__(self, "schemes", tuple(schemes))
        if self.concentration is not None:
            concentration = check_number("study.concentration", self.concentration, 1e-3, 1e9)
            object.__setattr__(self, "concentration", concentration)
            if "dirichlet_clusters" not in schemes:
                raise InputError("study.concentration shapes dirichlet_clusters: add that to study.schemes")
        object.__setattr__(self, "draws", check_whole("study.draws", self.draws, 1, 1000))
        object.__setattr__(self, "shuffles", check_whole("study.shuffles", self.shuffles, 1, 100_000))
        check_choice("choice for study.dependence", self.dependence, EXTENTS)

    def simulator_defaults(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """Add nothing, since a ranking takes any number of models."""
        return {}

    def method_from_config(self, label: str, config: Any) -> LabelledMethod:
        """Build a method for a difference, or a user's weighting scheme, which takes one argument."""
        if not (scheme := user_schemes.loaded(label, config)):
            return super().method_from_config(label, config)
        if label in (*self.key_order, Scheme.name, DependenceTest.name):
            raise InputError(f"the ranking study itself uses the name {label}: give your scheme another")
        return scheme

    def tasks(
        self,
        methods: Sequence[LabelledMethod],
        targets: Sequence[Target],
        averages: Sequence[Average],
        levels: Sequence[float],
    ) -> list[Task]:
        own: list[tuple[BuiltIn, dict[str, Any]]] = [
            (Scheme(self.draws if name in RANDOM else 1), self._scheme_keys(name))
            for name in self.schemes or ()
        ]
        if self.dependence != "none":
            own += [
                (DependenceTest(self.shuffles, self.dependence == "full"), {"null": null}) for null in NULLS
            ]
        choose_adjustment(self.adjustment, any(map(_is_robust, methods)))
        keyed = [(each, self._method_keys(each)) for each in methods]
        keyed += [(LabelledMethod(method.name, method), keys) for method, keys in own]
        return [
            Task(method, target, average, level, keys)
            for (method, keys), target, average, level in itertools.product(keyed, targets, averages, levels)
        ]

    def _method_keys(self, method: LabelledMethod) -> dict[str, Any]:
        """Return the keys of the tasks of one of the config's methods. The default adjustment adds none."""
        if user_schemes.is_scheme(method):
            return {"scheme": method.label}
        return {"adjustment": self.adjustment} if self.adjustment and _is_robust(method) else {}

    def _scheme_keys(self, scheme: str) -> dict[str, Any]:
        """Return the keys of a built-in scheme's tasks. The default concentration adds none."""
        is_set = scheme == "dirichlet_clusters" and self.concentration is not None
        return {"scheme": scheme, **({"concentration": self.concentration} if is_set else {})}

    def check_design(self, features: Collection[str], bounds: Bounds, tasks: Sequence[Task]) -> None:
        """Rank intervals take any design. Refuse the other tasks where they would ignore a part of it."""
        unable = {}
        if self.dependence != "none" and (found := beyond_pass_or_fail(features, bounds)):
            unable[f"the dependence tests cannot use {found}"] = "study.dependence=none"
        if self.schemes and "gold" in features:
            unable["the weighting schemes cannot use gold labels"] = "'study.schemes=[]'"
        if unable:
            raise InputError(f"{', and '.join(unable)}: add {' '.join(unable.values())}")
        if "gold" in features and any("scheme" in task.keys for task in tasks):
            raise InputError("a weighting scheme cannot use gold labels: leave yours out of methods")

    def try_users_code(self, job: "Job") -> None:
        """Try each of a user's schemes on the job's first replication."""
        if tasks := [task for task in job.tasks if user_schemes.is_scheme(task.method)]:
            with same_versions_afterwards(job.users_code):
                block = Block(job.scenario, job.seed, 0, 1)
                for task in tasks:
                    self.replicate(block, task)

    def replicate(self, block: Block, task: Task) -> Replications:
        block.shared("complete", lambda: _check_complete(block))
        method = task.method.estimator
        if "scheme" in task.keys:
            return Replications(_rank_changes(block, task))
        if isinstance(method, DependenceTest):
            return Replications(_rejections(block, task, method))
        return _rank_intervals(block, task)

    @staticmethod
    def presentation() -> "Presentation":
        from simkit.studies.summary.ranking import RankingPresentation

        return RankingPresentation()


def _is_robust(method: LabelledMethod) -> bool:
    """Say whether a method is the default difference, under whatever label."""
    return isinstance(method.estimator, RobustDifference)


def _rank_intervals(block: Block, task: Task) -> Replications:
    """Score the simultaneous rank intervals, each model's own, and the set of models that could be best.

    Models that are truly tied must each have every place of the tie within their interval, and all those
    that are tied first must be in the set. A replication in which some pair has no test is a miss.
    """
    truth, count = block.sign * block.truth(task), block.count
    true_best, true_worst = ranks.ranks(truth), truth.shape[1] + 1 - ranks.ranks(-truth)

    def compare_all(keywords: dict[str, Any]) -> Interval:
        found = all_pairs(block.outcomes, lambda a, b: task.method.intervals([a, b], count, keywords))
        return replace(found, **{name: each[:count] for name, each in vars(found).items() if np.ndim(each)})

    def holds(limits: RankLimits) -> Array:
        return np.asarray((limits[0] <= true_best) & (true_worst <= limits[1]))

    pairs = block.method_result(task, compare_all)
    obstacle = obstacle_to_step_down(block.outcomes, task.served)
    adjustment = choose_adjustment(task.keys.get("adjustment"), _is_robust(task.method), obstacle)
    family = PairFamily(block.outcomes[:count], pairs, task.served, task.average, adjustment)
    joint, own = family.rank_limits(task.level, block.sign), family.own_rank_limits(task.level, block.sign)
    could_be_best, untested = joint[0] == 1, np.isnan(pairs.p_value)
    failed = untested.any(axis=1)
    values = {
        "coverage": holds(joint).all(axis=1) & ~failed,
        "width": np.where(failed, np.nan, (joint[1] - joint[0]).mean(axis=1)),
        "own_coverage": np.where(failed, 0, holds(own).mean(axis=1)),
        "own_width": np.where(failed, np.nan, (own[1] - own[0]).mean(axis=1)),
        "best_set_coverage": (could_be_best | (true_best > 1)).all(axis=1) & ~failed,
        "best_set_size": np.where(failed, np.nan, could_be_best.sum(axis=1)),
    }
    why = pairs.reason[np.flatnonzero(failed), untested[failed].argmax(axis=1)]
    return Replications(values, dict(Counter(str(text or "the method gave no p_value") for text in why)))


def _check_complete(block: Block) -> None:
    """Refuse a block in which the models were not all run on the same prompts and clusters."""
    present, clusters = block.outcomes.trials > 0, block.outcomes.clusters
    if (present != present[:, :1]).any() or ((clusters != clusters[:, :1]) & present).any():
        raise InputError(
            "the ranking study needs every model on the same prompts and clusters: mend the simulator"
        )


def _reweighted_scores(block: Block, task: Task) -> Floats:
    """Score the models under the task's scheme, in an array of (replications, weightings, models)."""
    scheme, method = task.keys["scheme"], task.method.estimator
    if not isinstance(method, Scheme):
        return block.shared((scheme, task.average), lambda: user_schemes.scores_under(block, task))
    mixes = block.shared(
        task.average, lambda: Reweighting(block.outcomes, task.average, block.stream(key_of("groups")))
    )
    rng = block.stream(key_of("scheme", scheme))
    return mixes.scores(scheme, method.weightings, rng, task.keys.get("concentration"))[: block.count]


def _rank_changes(block: Block, task: Task) -> dict[str, Floats]:
    """Measure a scheme against the true and the observed ranks, and average over its weightings.

    Truly tied models are put in a random order, the same for every scheme. A true gap of 0 then gives what a
    tiny gap does, which no shared rank can. Lots likewise break the ties among observed scores.
    """
    truth, observed, weighted = (
        block.sign * each
        for each in (
            block.truth(task),
            block.outcomes.mean(task.average)[: block.count],
            _reweighted_scores(block, task),
        )
    )
    true_ranks = ranks.untied_ranks(truth, block.stream(key_of("true ties")).random(truth.shape))
    all_lots = block.stream(key_of("observed ties")).random(weighted.shape)
    totals = counts = np.zeros(block.count)
    for scores, lots in zip(weighted.swapaxes(0, 1), all_lots.swapaxes(0, 1), strict=True):
        shift = ranks.change_from_truth(truth, true_ranks, scores, lots)
        found = {name: getattr(shift, name) for name in ranks.MEASURES}
        found["top_wrong"] = found.pop("top_changes")
        found |= ranks.movement(observed, scores, lots)
        values = np.array(list(found.values()), dtype=float)
        known = ~np.isnan(values) & ~np.isnan(scores[:, 0])
        totals, counts = totals + np.where(known, values, 0), counts + known
    return dict(zip(found, ratio(totals, counts, np.nan), strict=True))


def _rejections(block: Block, task: Task, method: DependenceTest) -> dict[str, Floats]:
    """Say, for each statistic, whether the dependence test rejects its null in each replication."""
    outcomes, null = block.outcomes, task.keys["null"]
    table = block.shared("table", lambda: one_generation(outcomes.scores, block.stream(key_of("table"))))
    arguments = table, outcomes.trials[:, 0] > 0, null, method.shuffles
    found = block.shared(
        ("null", null),
        lambda: dependence(*arguments, block.stream(key_of("null", null)), _PAIRS * method.full),
    )
    rejects = found.p_value[:, : block.count] <= significance(task.level)
    return {f"rejects_{name}": row for name, row in zip(found.statistics, rejects, strict=True)}
