"""The clustering study: what finding clusters in embeddings gains, and what it loses."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from simkit.clustering.priors import only
from simkit.clustering.tree import Tree
from simkit.clustering.vectors import unit_rows
from simkit.core.arrays import Array, Floats
from simkit.core.interval import Interval
from simkit.core.outcomes import Outcomes
from simkit.engine.intervals import INTERVAL_MEASURES, interval_replications
from simkit.engine.keys import key_of
from simkit.engine.measures import Measure, Replications
from simkit.engine.tasks import Block, Task
from simkit.estimators.bayes.embedded import BhmEsc, ClusterFit, ClusterModel
from simkit.estimators.registry import METHODS
from simkit.studies.baselines import BASELINES, Baseline, OneCluster, SampleMean
from simkit.studies.coverage import CoverageStudy

if TYPE_CHECKING:
    from simkit.studies.summary.presentation import Presentation


@dataclass(frozen=True)
class _Benchmark:
    """One replication's benchmark, with the truth about each of its prompts."""

    data: Outcomes
    embeddings: Array
    thetas: Floats
    clusters: Array
    held_out: Floats
    """Successes in as many generations again."""


class ClusteringStudy(CoverageStudy):
    """Whether clusters found in embeddings are the true ones, improve predictions and give good intervals."""

    name = "clustering"
    question = "When does finding clusters help?"
    methods = ("bhm_esc", *BASELINES)
    known: ClassVar[dict[str, Any]] = METHODS | BASELINES
    usual: ClassVar[dict[str, Any]] = {"target": "new_prompts", "average": "macro", "replications": 200}
    cost = 5000
    draws_further_generations = True
    measures = (
        *INTERVAL_MEASURES,
        Measure("count", "clusters found", decimals=1, meaning="The most probable number of clusters."),
        Measure(
            "true_count_rate",
            "true count found",
            "share",
            meaning="How often the most probable number of clusters is the true one.",
        ),
        Measure(
            "adjusted_rand",
            "adjusted Rand index",
            meaning=(
                "The agreement of the clusters found with the true ones: 0 by chance, and 1 if they are "
                "the same."
            ),
        ),
        Measure(
            "theta_mae",
            "error per prompt",
            meaning="The average distance between a prompt's estimated and true chance of success.",
            in_score_units=True,
        ),
        Measure(
            "mae",
            "held-out error",
            meaning="The average distance between a prompt's estimate and its score on held-out generations.",
            in_score_units=True,
        ),
        Measure(
            "elpd",
            "held-out log probability",
            "signed",
            decimals=1,
            meaning=(
                "The log probability given to the held-out generations, summed over prompts. Higher is "
                "better."
            ),
        ),
        Measure(
            "mae_gain",
            "gain in held-out error",
            "signed",
            meaning="How much smaller the held-out error is than with a single cluster and the same priors.",
            in_score_units=True,
        ),
        Measure(
            "elpd_gain",
            "gain in held-out log probability",
            "signed",
            decimals=1,
            meaning=(
                "How much higher the held-out log probability is than with a single cluster and the same "
                "priors."
            ),
        ),
    )

    def simulator_defaults(self, config: Mapping[str, Any]) -> dict[str, Any]:
        embeddings = {"dimensions": 32} if config.get("dimensions") is None else {}
        return super().simulator_defaults(config) | embeddings

    def replicate(self, block: Block, task: Task) -> Replications:
        """A method that gives only an interval is scored as in the coverage study."""
        method, truth = task.method.estimator, block.truth(task)
        if isinstance(method, ClusterModel):
            singles = [fit.interval(task.average, task.level) for fit in _fits(block, method)]
            result, found = Interval.stacked(singles, (block.count,)), _fit_quality(block, method)
            alone = _fit_quality(block, OneCluster(method.preset, method.rate_prior, method.prompt_icc))
            if not isinstance(method, OneCluster):
                found = found | {
                    "mae_gain": alone["mae"] - found["mae"],
                    "elpd_gain": found["elpd"] - alone["elpd"],
                }
        elif isinstance(method, SampleMean):
            unlabelled = block.outcomes.replace(clusters=None)
            result = method(unlabelled, **block.method_keywords(task))
            found = _by_name([_errors(each, each.data.scores) for each in _benchmarks(block)])
        else:
            return super().replicate(block, task)
        return interval_replications(result, truth).with_values(**found)

    @staticmethod
    def presentation() -> "Presentation":
        from simkit.studies.summary.clustering import ClusteringPresentation

        return ClusteringPresentation()


def _benchmarks(block: Block) -> list[_Benchmark]:
    """Split a block into its benchmarks, and draw held-out generations for each."""

    def compute() -> list[_Benchmark]:
        thetas = block.by_prompt("thetas")
        clusters = block.by_prompt("clusters")
        trials = block.outcomes.trials
        held_out = block.stream(key_of("held_out")).binomial(trials, block.judged(thetas)).astype(float)
        return [
            _Benchmark(
                block.outcomes[row].without_absent(),
                block.embeddings[row, kept],
                thetas[row, kept],
                np.unique(clusters[row, kept], return_inverse=True)[1],
                held_out[row, kept],
            )
            for row, kept in enumerate(trials[: block.count] > 0)
        ]

    return block.shared("benchmarks", compute)


def _fits(block: Block, method: ClusterModel) -> list[ClusterFit]:
    """Fit the method to each benchmark: on a baseline's one partition, or on the tree of the embeddings."""

    def fit(each: _Benchmark) -> ClusterFit:
        if isinstance(method, Baseline):
            labels = method.labels(each.clusters)
            tree = Tree.through(labels)
            return method.fit(tree, each.data, only(labels.max() + 1, tree))
        assert isinstance(method, BhmEsc)
        return method.fit(Tree.growing(unit_rows(each.embeddings), method.linkage), each.data)

    return block.shared(("fits", method), lambda: [fit(each) for each in _benchmarks(block)])


def _fit_quality(block: Block, method: ClusterModel) -> dict[str, Floats]:
    """Measure, in each benchmark, how well the fit finds the clusters and predicts held-out generations."""
    from sklearn.metrics import adjusted_rand_score

    def measured(each: _Benchmark, fit: ClusterFit) -> dict[str, float]:
        posterior = fit.posterior
        thetas, logs = posterior.predict(each.held_out, each.data.trials)
        return {
            "count": posterior.count,
            "true_count_rate": posterior.count == each.clusters.max() + 1,
            "adjusted_rand": adjusted_rand_score(each.clusters, posterior.tree.cut(posterior.count)),
            **_errors(each, thetas),
            "elpd": logs.sum(),
        }

    return block.shared(
        ("measures", method),
        lambda: _by_name(list(map(measured, _benchmarks(block), _fits(block, method)))),
    )


def _errors(each: _Benchmark, thetas: Floats) -> dict[str, float]:
    """Return the mean absolute errors of estimated thetas, against the true ones and held-out scores."""
    return {
        "theta_mae": np.abs(thetas - each.thetas).mean(),
        "mae": np.abs(thetas - each.held_out / each.data.trials).mean(),
    }


def _by_name(rows: list[dict[str, float]]) -> dict[str, Floats]:
    return {name: np.array([row[name] for row in rows], dtype=float) for name in rows[0]}
