"""Embed a leaderboard's prompts and find the clusters among them, for `cluster` and `rank`."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from simkit.clustering.linkage import check_tree_fits
from simkit.clustering.priors import count_log_prior, only
from simkit.clustering.shared import shared_chances
from simkit.clustering.tfidf import tfidf
from simkit.clustering.tree import Tree
from simkit.clustering.vectors import UnitVectors, check_count, unit_rows
from simkit.core.arrays import Array, Floats
from simkit.core.errors import InputError, check_whole, counted, listed
from simkit.core.leaderboard import Leaderboard, texts_of
from simkit.core.outcomes import Outcomes
from simkit.core.progress import Progress, part_of
from simkit.estimators.bayes.embedded import LEAST_CHANCE, BhmEsc
from simkit.io.vectors import read_vectors

_THREADS = 2  # models fitted at a time; a judgement, kept low since each fit takes memory of its own


def embedder_name(embedder: str | os.PathLike[str] | None, embeddings: Any) -> str:
    """Name the source of the vectors for the report, and refuse to be given two sources."""
    if embeddings is None:
        return "tfidf" if embedder is None else os.fspath(embedder)
    if embedder is not None:
        raise InputError("an embedder and embeddings were both given: leave one out")
    return os.fspath(embeddings) if isinstance(embeddings, str | os.PathLike) else "the vectors given"


def embedded(
    board: Leaderboard, embedder: str, embeddings: Any, notes: list[str], progress: Progress
) -> UnitVectors:
    """Read or compute a unit vector for each of `board.prompt_ids`, adding any warnings to `notes`."""
    check_count(len(board.prompt_ids))
    check_tree_fits(len(board.prompt_ids))  # before an embedder takes minutes
    if embeddings is not None:
        vectors = read_vectors(embeddings, board, notes)
        empty, what = int((~vectors.any(axis=1)).sum()), "a vector of zeros"
    else:
        texts = _prompt_texts(board)
        empty, what = texts.count(""), "no text"
        if embedder.casefold() in ("tfidf", "tf-idf"):
            vectors = tfidf(texts)
        else:
            from simkit.clustering.sentence_model import SentenceModel

            vectors = SentenceModel(embedder).embed(texts, notes, progress)
    if empty:
        notes.append(f"Taken as copies of one another: {counted(empty, 'prompt')} with {what}.")
    return unit_rows(vectors)


def _prompt_texts(board: Leaderboard) -> list[str]:
    """List the text of each of `board.prompt_ids`, and refuse if any prompt has none."""
    texts = texts_of(board)
    if not any(texts.values()):
        raise InputError(
            "the prompts have no text: give --prompts a table with prompt_id and text, or give --embeddings"
        )
    if absent := [repr(each) for each in board.prompt_ids if each not in texts]:
        raise InputError(
            f"there is no text for {counted(len(absent), 'prompt')} ({listed(absent, 3)}): add them to the "
            f"table of prompts, or make its ids, such as {next(iter(texts))!r}, match those of the results"
        )
    return [texts[each] for each in board.prompt_ids]


@dataclass(frozen=True, eq=False)
class FoundClusters:
    """A tree of prompts, and the posterior over the number of clusters to cut it into.

    In an array over those numbers, S clusters are at index S-1.
    """

    tree: Tree
    log_prior: Floats
    log_evidence: Floats
    """(models, counts): the log marginal likelihood of each model's results."""
    chances: Floats
    """The posterior probability of each count, given every model's results."""

    @cached_property
    def labels(self) -> Array:
        """Each prompt's cluster in the most probable partition, numbered from the largest cluster."""
        return self.tree.cut(int(self.chances.argmax()) + 1)

    def shared_log_prior(self, model: int) -> Floats:
        """Return the log prior under which this model's posterior over the count is the one that all share.

        A fit places its quadrature grids where its posterior lies, so they then suit the shared counts.
        """
        likely = self.chances > LEAST_CHANCE / len(self.chances)
        log_prior = np.full(len(self.chances), -np.inf)
        log_prior[likely] = np.log(self.chances[likely]) - self.log_evidence[model, likely]
        return log_prior


def find(
    outcomes: Outcomes, units: UnitVectors, method: BhmEsc, count: int | None, progress: Progress
) -> FoundClusters:
    """Grow one tree over the prompts' vectors, and weigh each cut of it by all the models' results.

    `outcomes` is (models, prompts). A `count` fixes the number of clusters.
    """
    models, prompts = outcomes.shape
    count = None if count is None else check_whole("count", count, 1, prompts)
    tree = Tree.growing(units, method.linkage, part_of(progress, 0.15))
    if count is not None and count > tree.distinct:
        raise InputError(
            f"count is {count:,}, which would split identical prompts: give {tree.distinct:,} at most"
        )
    progress(0.25)
    log_prior = count_log_prior(method.priors.count, tree) if count is None else only(count, tree)

    def log_evidence(model: int) -> Floats:
        return method.fit(tree, outcomes[model], log_prior).posterior.log_evidence

    evidence = np.empty((models, prompts))
    with threadpool_limits(1 if models > 1 else None), ThreadPoolExecutor(_THREADS) as pool:
        for model, by_count in enumerate(pool.map(log_evidence, range(models))):
            evidence[model] = by_count
            progress(0.6 / models)
    return FoundClusters(tree, log_prior, evidence, shared_chances(evidence, log_prior, outcomes))
