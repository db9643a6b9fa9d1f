"""Find hidden clusters among a leaderboard's prompts, and correct the scores for them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from simkit.analyses.cluster.discovery import FoundClusters, embedded, embedder_name, find
from simkit.analyses.complete_cases import scored
from simkit.analyses.interval_tables import interval_row, method_notes
from simkit.analyses.result import Result, stacked
from simkit.clustering import geometry
from simkit.clustering.shared import effective_prompts
from simkit.clustering.vectors import UnitVectors
from simkit.core.arrays import Array, Seed, generator, ratio
from simkit.core.errors import InputError, counted, listed
from simkit.core.interval import Interval
from simkit.core.leaderboard import Leaderboard, check_board, texts_of
from simkit.core.memory import check_memory
from simkit.core.outcomes import Outcomes
from simkit.core.progress import Progress, part_of
from simkit.core.targets import Average, Target, check_question
from simkit.core.units import Units
from simkit.estimators.bayes.embedded import BhmEsc
from simkit.estimators.registry import interval
from simkit.estimators.usable import StandardScale
from simkit.io.prompts import CHOSEN_BY, WITH_OUTCOMES
from simkit.ranking.ranks import best_first

_MAX_MAPPED_PROMPTS = 1000  # a judgement, which keeps t-SNE to a few seconds
_BYTES_PER_CELL = 40  # a low forecast for one model on one prompt: its sorted result, and a count's evidence
_MIN_LISTED_PROBABILITY = 1e-6  # of a number of clusters; a judgement, to keep the tables short
_MAX_SINGLETON_SHARE = 0.1  # a note warns if more of the clusters than this have one prompt; a judgement
_MISFIT = (
    "it has moved the score so far from the plain average of the clusters' scores that the result may be "
    "biased. To get that average, save the clusters and run simkit estimate --average macro"
)
_REFUSALS = {
    "benchmarks": "cluster scores one benchmark, not a suite's average: give it each benchmark's results in "
    "turn, or leave out --benchmark to pool them",
    "crossed": "cluster cannot allow for a crossed factor: give it one value's results without --crossed, "
    "and give the assignments to estimate --crossed as --prompts",
    "gold": "cluster cannot correct a judge: leave out --gold, and give the assignments to estimate --gold "
    "as --prompts",
    "unbounded": "cluster needs a lowest and a highest possible score: give a finite --range",
}


@dataclass(frozen=True, eq=False)
class Clustering(Result):
    """The result of `cluster`: the clusters found among the prompts, and each model's score over them.

    Attributes
    ----------
    scores : DataFrame
        Each model's `estimate`, `low` and `high`. The `method` "clt" is the plain mean, with an interval that
        ignores clusters, and "bhm_esc" is the cluster-weighted score. A target other than new_prompts
        adds a row for
        "robust". Each row names its own `target` and `average`. `effective_prompts` is the number of
        independent prompts that would say as much about new clusters.
    assignments : DataFrame
        Each prompt's `cluster` in the most probable grouping, which is the same for all models. `chosen_by`
        says whether the scores helped to choose it. `read` takes this table as its `prompts`.
    clusters : DataFrame
        Each cluster's number of `prompts`, observed `score` and most typical prompt, which is the one most
        similar to the others. The largest cluster comes first.
    cluster_scores : DataFrame
        Each model's observed `score` in each cluster.
    cluster_counts, model_cluster_counts : DataFrame
        The posterior `probability` of each number of `clusters`: given all the models, with its
        `prior_probability`, and given each model alone. Probabilities below one in a million are left out.
    partition : DataFrame
        One row with the settings, the number of `clusters` and its `probability`. `hopkins` is Hopkins'
        statistic, which is about 0.5 for embeddings without clusters and nears 1 with them. `adjusted_rand`
        is the agreement with your own cluster labels, from 0 for chance to 1.
    notes : tuple of str
        What was assumed, and what to be careful of.
    units
        What the report needs to know of the scores' range. For internal use.

    Examples
    --------
    >>> import pandas as pd
    >>> import simkit
    >>> results = pd.DataFrame({"prompt_id": range(12), "score": [1] * 9 + [0] * 3})
    >>> vectors = [[1.0, 0.0]] * 9 + [[0.0, 1.0]] * 3
    >>> clustering = simkit.cluster(simkit.read(results), embeddings=vectors, count=2)
    >>> clustering.clusters[["cluster", "prompts", "score"]]
      cluster  prompts  score
    0      c1        9    1.0
    1      c2        3    0.0
    """

    scores: pd.DataFrame
    assignments: pd.DataFrame
    clusters: pd.DataFrame
    cluster_scores: pd.DataFrame
    cluster_counts: pd.DataFrame
    model_cluster_counts: pd.DataFrame
    partition: pd.DataFrame
    notes: tuple[str, ...]
    _vectors: UnitVectors = field(repr=False)
    _seed: int = field(repr=False)
    units: Units = field(default_factory=Units)

    def flat_map(self) -> pd.DataFrame:
        """Place the prompts in a plane by t-SNE, so that similar ones lie together. It takes a few seconds.

        Returns
        -------
        DataFrame
            The columns prompt_id, cluster, x and y, for all the prompts or for a random 1,000 of them.

        Examples
        --------
        >>> import pandas as pd
        >>> import simkit
        >>> results = pd.DataFrame({"prompt_id": range(12), "score": [1] * 9 + [0] * 3})
        >>> vectors = [[1.0, 0.0]] * 9 + [[0.0, 1.0]] * 3
        >>> clustering = simkit.cluster(simkit.read(results), embeddings=vectors, count=2)
        >>> list(clustering.flat_map())
        ['prompt_id', 'cluster', 'x', 'y']
        """
        rows = np.sort(generator(self._seed).permutation(len(self.assignments))[:_MAX_MAPPED_PROMPTS])
        x, y = geometry.flat_map(self._vectors[rows], self._seed).T
        return self.assignments.iloc[rows][["prompt_id", "cluster"]].assign(x=x, y=y).reset_index(drop=True)


def cluster(
    board: Leaderboard,
    *,
    embedder: str | os.PathLike[str] | None = None,
    embeddings: Any = None,
    preset: str = "default",
    linkage: str = "average",
    count: int | None = None,
    target: Target = "new_prompts",
    average: Average = "macro",
    confidence_level: float = 0.95,
    rng: Seed = 0,
    progress: Progress | None = None,
) -> Clustering:
    """Find clusters in the prompts' embeddings, and give each model a cluster-weighted score.

    That score is the one of the method `bhm_esc`. One partition serves all the models.

    Parameters
    ----------
    board : Leaderboard
        The results, from `read`. The prompts need text, unless `embeddings` are given. The scores may have
        any finite range, and lower may be better. A suite, a crossed factor and gold labels are refused.
    embedder : str or path, optional
        "tfidf" (the default), "minilm", or the hub name or folder of an ONNX sentence model. Such a model
        needs tokenizer.json and onnx/model.onnx (in a folder, model.onnx will do). Its pooling, token limit,
        lower-casing, instruction and dimensions follow its sentence-transformers config files. Without
        those, it pools by the mean and reads 256 tokens. A model with other inputs or modules, such as
        Dense, is refused.
    embeddings : path, mapping or array, optional
        Ready-made vectors, in place of an embedder: a .npy or .npz file, a mapping from prompt ids to
        vectors, or an array with a row for each prompt. A .npy file has its rows in the order of the table of
        prompts, or else of the results. A .npz file has the arrays `prompt_id` and `embeddings`.
    preset : {"default", "paper"}
        The priors of `bhm_esc`: simkit's own, or those of Llewellyn et al. (arXiv 2510.05709). That paper is
        known only from a summary, so "paper" may not reproduce its numbers.
    linkage : {"average", "ward"}
        How clusters are joined. "average" leaves many small clusters beside a few large ones, and "ward"
        gives fewer and more even ones.
    count : int, optional
        The number of clusters. By default it is the most probable number, given the results.
    target : {"new_prompts", "new_clusters", "these_prompts"}
        `bhm_esc` always speaks for new_prompts. A target other than new_prompts
        adds a `robust` interval for that target, on
        the clusters found.
    average : {"macro", "micro"}
        Macro counts every cluster found the same, and so differs from the usual accuracy.
    confidence_level : float
        The level of every interval.
    rng : int or numpy.random.Generator
        The source of randomness for Hopkins' statistic and for the map.
    progress : callable, optional
        Called with each further share of the work that is done.

    Returns
    -------
    Clustering
        The tables that ``simkit cluster`` writes.

    Examples
    --------
    Nine copies of one prompt pass, and three copies of another fail. Counting the two the same brings the
    score from 0.75 to about a half.

    >>> import pandas as pd
    >>> import simkit
    >>> results = pd.DataFrame({"prompt_id": range(12), "score": [1] * 9 + [0] * 3})
    >>> vectors = [[1.0, 0.0]] * 9 + [[0.0, 1.0]] * 3
    >>> clustering = simkit.cluster(simkit.read(results), embeddings=vectors, count=2)
    >>> clustering.scores[["method", "average", "estimate"]].round(1)
        method average  estimate
    0      clt   micro       0.8
    1  bhm_esc   macro       0.5
    """
    check_board(board)
    _check_usable(board)
    question, method = check_question(target, average, confidence_level), BhmEsc(preset, linkage=linkage)
    name, random, board = embedder_name(embedder, embeddings), generator(rng), scored(board)
    check_memory(
        _BYTES_PER_CELL * len(board.models) * len(board.prompt_ids),
        f"scoring {counted(len(board.models), 'model')} on the clusters of {len(board.prompt_ids):,} prompts",
        "choose fewer models with --model",
    )
    notes = list(board.notes)
    embedding_work = 0.7 if embeddings is None and name != "tfidf" else 0  # only a neural model takes long
    units = embedded(board, name, embeddings, notes, part_of(progress, embedding_work))
    advance = part_of(progress, 1 - embedding_work)
    ids = np.array(board.prompt_ids, dtype=object)
    order = np.argsort(ids)  # so that ties in the tree do not depend on the file's order
    ids, outcomes, units = ids[order], board.outcomes.take(order), units[order]

    scale = StandardScale.of([outcomes])  # the model is of rates from 0 to 1
    rates = outcomes if board.units.is_proportion else scale.standardised(outcomes)
    found = find(rates, units, method, count, part_of(advance, 0.8))
    corrected, grouped = [], rates.replace(clusters=found.labels)
    for model in range(len(board.models)):
        fit = method.fit(found.tree, rates[model], found.shared_log_prior(model))
        result = fit.interval(average, confidence_level, found.chances)
        result = _checked_against(grouped[model].mean(average), result, confidence_level)
        corrected.append(scale.restored(result, is_difference=False))
        advance(0.2 / len(board.models))
    labelled = outcomes.replace(clusters=found.labels)
    digits = len(str(labelled.layout.count))
    names = np.array([f"c{n:0{digits}}" for n in range(1, labelled.layout.count + 1)])
    scores = _scores_table(board, labelled, grouped, corrected, question)
    chosen_by = WITH_OUTCOMES if count is None else "embeddings"
    assignments = pd.DataFrame({"prompt_id": ids, "cluster": names[found.labels], CHOSEN_BY: chosen_by})
    # In the order of the files, so that a .npy still matches when the assignments are given as --prompts.
    ids_as_read = pd.Index(board.prompts.ids if board.prompts else board.prompt_ids)
    file_order = np.argsort(ids_as_read.get_indexer(pd.Index(ids)))
    hopkins, hopkins_mcse = geometry.hopkins(units, random)
    partition = {
        "prompts": len(ids),
        "clusters": len(names),
        "probability": found.chances.max(),
        "hopkins": hopkins,
        "hopkins_mcse": hopkins_mcse,
        "adjusted_rand": _adjusted_rand(outcomes, found) if board.clusters else np.nan,
        "embedder": name,
        "preset": preset,
        "linkage": linkage,
        CHOSEN_BY: chosen_by,
    }
    counts = _counts_table(found.chances)
    return Clustering(
        scores,
        assignments.iloc[file_order].reset_index(drop=True),
        *_cluster_tables(board, labelled, names, ids[geometry.typical(units, found.labels)]),
        counts.assign(prior_probability=np.exp(found.log_prior[counts["clusters"] - 1])),
        _model_counts_table(board.models, found),
        pd.DataFrame([partition]),
        (*notes, *_clustering_notes(board, scores, found), *method_notes(scores[scores["method"] != "clt"])),
        units[file_order],
        int(random.integers(2**31)),
        board.units,
    )


def _check_usable(board: Leaderboard) -> None:
    """Refuse results of a design that the model of clusters has no place for."""
    for feature, refusal in _REFUSALS.items():
        if feature in board.outcomes.features:
            raise InputError(refusal)


def _scores_table(
    board: Leaderboard,
    labelled: Outcomes,
    rates: Outcomes,
    corrected: list[Interval],
    question: dict[str, Any],
) -> pd.DataFrame:
    """Tabulate each model's naive and corrected interval, best observed score first.

    `rates` are the `labelled` outcomes on a scale from 0 to 1. A target other than new_prompts adds a robust
    interval. Each row names its own target and average.
    """
    rows, new_prompts = [], question | {"target": "new_prompts"}
    naive: dict[str, Any] = new_prompts | {"average": "micro"}
    for index in best_first(board.units.sign * rates.mean()):
        data = labelled[index].without_absent()
        clusters = int(data.summary.clusters)
        results = [
            ("clt", interval(data.replace(clusters=None), "clt", **naive), naive, data.shape[0]),
            ("bhm_esc", corrected[index], new_prompts, clusters),
        ]
        if question != new_prompts:
            results.append(("robust", interval(data, **question), question, clusters))
        design = {
            "score": data.mean(),
            "prompts": data.shape[0],
            "effective_prompts": effective_prompts(rates[index].without_absent())[()],
        }
        rows += [
            interval_row(board.models[index], label, result, answered, design | {"clusters": count})
            for label, result, answered, count in results
        ]
    return pd.DataFrame(rows).drop(columns="df")


def _clustering_notes(board: Leaderboard, scores: pd.DataFrame, found: FoundClusters) -> Iterator[str]:
    """Note incomplete results, many clusters of one prompt, split copies and fractional scores."""
    corrected, sizes = scores[scores["method"] == "bhm_esc"], np.bincount(found.labels)
    incomplete = [
        f"{row['model']}: {row['clusters']:,} clusters, {row['prompts']:,} prompts"
        for row in corrected[corrected["prompts"] < len(found.labels)].to_dict("records")
    ]
    if incomplete:
        yield (
            f"Results are incomplete for {counted(len(incomplete), 'model')} ({listed(incomplete, 3)}). "
            "Each model is scored on the clusters where it has results, so the scores are not strictly "
            "comparable."
        )
    singletons, is_macro = int((sizes == 1).sum()), corrected["average"].iloc[0] == "macro"
    if is_macro and _MAX_SINGLETON_SHARE * len(sizes) < singletons < len(sizes):
        yield (
            f"Of the {len(sizes):,} clusters, {singletons:,} hold a single prompt, so those prompts decide "
            f"{singletons / len(sizes):.0%} of the cluster-weighted score."
        )
    if len(sizes) > found.tree.distinct:
        yield "Identical prompts were split among clusters at random. The default preset avoids that."
    if board.fractional or not board.units.is_proportion:
        score = "A fractional score" if board.units.is_proportion else "A score inside the range"
        yield (
            f"{score} is taken to be as noisy as a {board.units.bounds[0]:g} or {board.units.bounds[1]:g}, "
            "so some clusters may be missed, and the interval from them may be wider than it needs to be."
        )


def _checked_against(observed: Array, result: Interval, level: float) -> Interval:
    """Warn of an estimate that lies far from the `observed` average over the clusters found."""
    sd = result.width / (2 * special.ndtri((1 + level) / 2))
    is_far = abs(result.estimate - observed) > sd  # a bias of that size lowers 95% coverage to 83%
    return result.warned(is_far & (result.warning == ""), _MISFIT)


def _adjusted_rand(outcomes: Outcomes, found: FoundClusters) -> float:
    """Compute the adjusted Rand index between the user's cluster labels and the clusters found."""
    from sklearn.metrics import adjusted_rand_score

    return float(adjusted_rand_score(outcomes.clusters[0], found.labels))


def _counts_table(chances: Array) -> pd.DataFrame:
    """Tabulate a posterior over the number of clusters, leaving out negligible probabilities."""
    kept = np.flatnonzero(chances > _MIN_LISTED_PROBABILITY)
    return pd.DataFrame({"clusters": kept + 1, "probability": chances[kept]})


def _model_counts_table(models: tuple[str, ...], found: FoundClusters) -> pd.DataFrame:
    """Tabulate the posterior over the number of clusters that each model's results give alone."""
    chances = special.softmax(found.log_evidence + found.log_prior, axis=1)
    return stacked(dict(zip(models, map(_counts_table, chances), strict=True)), "model")


def _cluster_tables(
    board: Leaderboard, labelled: Outcomes, names: Array, typical: Array
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Tabulate each cluster's observed score, without shrinkage: over all the models, and for each model.

    `typical` has the id of each cluster's most typical prompt.
    """
    summary, texts = labelled.summary, texts_of(board)
    sizes = np.broadcast_to(summary.sizes, summary.totals.shape)
    clusters = {
        "cluster": names,
        "prompts": np.bincount(labelled.clusters[0]),
        "score": ratio(summary.totals.sum(axis=0), sizes.sum(axis=0), np.nan),
        "typical_prompt_id": typical,
        "typical_text": [texts.get(each) for each in typical],
    }
    model, place = np.nonzero(sizes)
    by_model = {
        "model": np.array(board.models, dtype=object)[model],
        "cluster": names[place],
        "prompts": sizes[model, place].astype(int),
        "score": summary.means[model, place],
    }
    return pd.DataFrame(clusters), pd.DataFrame(by_model)
