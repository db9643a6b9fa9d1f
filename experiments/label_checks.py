"""Measure how often `simkit estimate --gold` warns that the labels are no random sample.

Run it as `python experiments/label_checks.py`. docs/estimate.md has the figures. Each model has 40 clusters
of 25 prompts, and 150 labels of its own.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

import simkit
from simkit.analyses.label_checks import check_labels

CLUSTERS = np.repeat(np.arange(40), 25)
LABELS, MODELS = 150, 10
FILES_WITH_RANDOM_LABELS, FILES_WITH_A_FAULT = 500, 200

Draw = Callable[[np.random.Generator], np.ndarray]
Choice = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def passes(logit: float) -> Draw:
    """Make a judge's scores of 0 or 1, whose clusters' logits are normal around this one with an SD of 1."""
    return lambda rng: 1.0 * (rng.random(1000) < special.expit(rng.normal(logit, 1, 40))[CLUSTERS])


def tokens(rng: np.random.Generator) -> np.ndarray:
    """Draw lognormal scores with a heavy tail."""
    return rng.lognormal(rng.normal(5, 0.5, 40)[CLUSTERS], 1.5)


def weighted(weights: Callable[[np.ndarray], np.ndarray]) -> Choice:
    """Make a choice of prompts without replacement, in proportion to a function of the judge's scores."""
    return lambda scores, rng: rng.choice(
        1000, LABELS, replace=False, p=weights(scores) / weights(scores).sum()
    )


def whole_clusters(scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Choose 6 clusters at random."""
    return np.flatnonzero(np.isin(CLUSTERS, rng.choice(40, 6, replace=False)))


def within_clusters(count: int) -> Choice:
    """Make a choice of prompts from only so many clusters, which are drawn at random."""
    return lambda scores, rng: rng.choice(
        np.flatnonzero(rng.permutation(40)[CLUSTERS] < count), LABELS, False
    )


def highest_clusters(scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Choose the 6 clusters that the judge scores highest."""
    return np.flatnonzero(np.isin(CLUSTERS, np.argsort(np.bincount(CLUSTERS, scores))[-6:]))


def warning_rate(
    draw: Draw, choose: Choice, files: int, faulty: Choice | None = None, seed: int = 0
) -> float:
    """Compute the share of files that get a warning. With `faulty`, it is for the one model labelled so."""
    rng = np.random.default_rng(seed)

    def model(choice: Choice) -> simkit.Outcomes:
        scores, gold = draw(rng), np.full(1000, np.nan)
        gold[choice(scores, rng)] = 0  # the checks see only which prompts have labels
        return simkit.Outcomes(scores, clusters=CLUSTERS, gold=gold, bounds=(0, np.inf))

    warned = 0
    for _ in range(files):
        models = [model(faulty or choose), *(model(choose) for _ in range(MODELS - 1))]
        warnings = check_labels(models)["warning"].notna()
        warned += warnings.iloc[0] if faulty else warnings.any()
    return warned / files


def main() -> None:
    """Print the false alarm rates and then the power, each with its Monte Carlo SE."""
    at_random, usual = weighted(np.ones_like), passes(-1.6)
    random_labels = {
        "prompts, a score near 0.2": (usual, at_random),
        "prompts, a score near 0.01": (passes(-5), at_random),
        "prompts, heavy-tailed scores": (tokens, at_random),
        "6 whole clusters": (usual, whole_clusters),
    }
    faults: dict[str, Choice] = {
        "the judge's 1s twice as likely": weighted(lambda scores: 1 + scores),
        "the judge's 1s three times as likely": weighted(lambda scores: 1 + 2 * scores),
        "prompts from 30 of the clusters": within_clusters(30),
        "the first 150 rows": lambda scores, rng: np.arange(LABELS),
        "the 6 clusters that score highest": highest_clusters,
    }
    cases = [(name, *case, FILES_WITH_RANDOM_LABELS, None) for name, case in random_labels.items()]
    cases += [(name, usual, at_random, FILES_WITH_A_FAULT, fault) for name, fault in faults.items()]
    for seed, (name, draw, choose, files, fault) in enumerate(cases):
        rate = warning_rate(draw, choose, files, fault, seed)
        print(f"{name}: {rate:.3f} ± {np.sqrt(rate * (1 - rate) / files):.3f}", flush=True)


if __name__ == "__main__":
    main()
