"""The small benchmarks on which `check_estimator` tries an estimator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from simkit.core.arrays import Floats
from simkit.core.interval import Interval
from simkit.core.outcomes import Outcomes

Pair = tuple[Outcomes, Outcomes]
"""Two models on one benchmark. An estimator of a score gets the first."""

EQUAL_CLUSTERS = "equal clusters"  # on which the first model is ahead in every cluster


def ordinary_benchmarks() -> dict[str, Pair]:
    """Make benchmarks on which the clusters differ in difficulty, and the models disagree both ways."""
    prompt = np.arange(48)
    equal, unequal = prompt // 6, np.repeat(np.arange(6), [1, 3, 6, 8, 12, 18])
    first, second = prompt % 6 < 2 + equal % 4, (prompt + 1) % 6 < 1 + equal % 2
    trials = 1 + prompt % 3
    return {
        EQUAL_CLUSTERS: (Outcomes(first, 1, equal), Outcomes(second, 1, equal)),
        "unequal clusters": (Outcomes(first, 1, unequal), Outcomes(second, 1, unequal)),
        "prompts without clusters": (Outcomes(first), Outcomes(second)),
        "repeated generations": (
            Outcomes(np.minimum(2 * first, trials), trials, equal),
            Outcomes(second, trials, equal),
        ),
        "fractional scores": (Outcomes(0.2 + 0.7 * first, 1, equal), Outcomes(0.5 * second, 1, equal)),
    }


def degenerate_benchmarks() -> dict[str, Pair]:
    """Make benchmarks on which a variance is 0, or cannot be estimated."""
    zeros, ones = (Outcomes(np.full(12, score), 1, np.arange(12) // 3) for score in (0, 1))
    return {
        "scores that are all 0": (zeros, zeros),
        "scores that are all 1": (ones, ones),
        "one cluster": (Outcomes([1, 0, 1, 1], 1, 0), Outcomes([0, 1, 1, 0], 1, 0)),
        "one prompt": (Outcomes([1]), Outcomes([0])),
    }


def embeddings_for(data: Outcomes) -> Floats:
    """Make vectors of shape (..., prompts, 3) that lie together within each cluster."""
    angle = data.clusters + 0.01 * np.arange(data.shape[-1])
    return np.stack([np.cos(angle), np.sin(angle), np.cos(2 * angle)], axis=-1)


@dataclass(frozen=True)
class TriedFeature:
    """A feature that an estimator may declare, and how to tell that its result follows it."""

    name: str
    added_to: Callable[[Outcomes], Outcomes]
    """Gives any benchmark the feature."""
    telling: Callable[[], Outcomes]
    """Makes a benchmark on which the feature plainly matters."""
    is_followed: Callable[[Interval], bool]
    """Says whether a 95% interval for new clusters on that benchmark shows it."""
    fault: str

    def telling_pair(self) -> Pair:
        """Set the telling benchmark against a model that scores 0, so that the difference is its score."""
        data = self.telling()
        return data, data.replace(
            successes=0 * data.successes, gold=None if data.gold is None else 0 * data.gold
        )


def _with_gold(data: Outcomes) -> Outcomes:
    """Label every third prompt, and find that the judge erred on a few of them."""
    prompt = np.arange(data.shape[-1])
    return data.replace(gold=np.where(prompt % 3, np.nan, np.abs(data.scores - (prompt % 15 == 12))))


def _in_own_units(data: Outcomes) -> Outcomes:
    gold = None if data.gold is None else 300 * data.gold
    return data.replace(successes=300 * data.successes, gold=gold, bounds=(0, np.inf))


# These benchmarks are not tried again with features, to keep the check quick.
_ONLY_WITHOUT_FEATURES = (EQUAL_CLUSTERS, "fractional scores", "scores that are all 1")
_PROMPT = np.arange(400)
_CLUSTER = _PROMPT // 10
_MOSTLY = _PROMPT % 7 > 0  # true for 86% of the prompts, and for about as many in every cluster

FEATURES = {
    "crossed": TriedFeature(
        "a crossed factor",
        lambda data: data.replace(crossed=np.arange(data.shape[-1]) % 3),
        # Half of the 10 values always fail. They give a width near 0.6, and the cells alone one near 0.1.
        lambda: Outcomes(_MOSTLY & (_PROMPT % 2 == 0), 1, _CLUSTER, crossed=_PROMPT % 10),
        lambda result: bool(result.width > 0.25),
        "it declares crossed, but stays narrow though the crossed values differ widely: add their variance",
    ),
    "benchmarks": TriedFeature(
        "benchmarks",
        lambda data: data.replace(benchmarks=np.arange(data.shape[-1]) >= data.shape[-1] * 3 / 8),
        # The benchmarks score 0.14 and 0.86, which average 0.5. Pooled, they give 0.71.
        lambda: Outcomes(_MOSTLY ^ (_PROMPT < 80), 1, _CLUSTER, benchmarks=_PROMPT < 80),
        lambda result: bool(result.estimate < 0.6),
        "it declares benchmarks, but pools them: let each count the same, as data.mean does",
    ),
    "gold": TriedFeature(
        "gold labels",
        _with_gold,
        # The judge gives 0.86, and gold 0.43.
        lambda: Outcomes(_MOSTLY, 1, _CLUSTER, gold=np.where(_PROMPT % 3, np.nan, _MOSTLY * (_PROMPT % 2))),
        lambda result: bool(result.estimate < 0.65),
        "it declares gold, but its estimate is the judge's: estimate the gold score",
    ),
    "unbounded": TriedFeature(
        "scores in their own units",
        _in_own_units,
        lambda: Outcomes(100 + 7 * _MOSTLY + _CLUSTER, 1, _CLUSTER, bounds=(0, 200)),
        lambda result: bool(result.low < 140 and result.high > 110 and result.estimate > 100),
        "it declares bounds, but its result is not in the scores' units: clip to the bounds, not to 0 and 1",
    ),
}
"""By the name that a method `uses` it under. Each threshold lies well between heeding and ignoring it."""


def with_features(benchmarks: dict[str, Pair], features: Sequence[str]) -> dict[str, Pair]:
    """Give the benchmarks these features, and name them in each one's name."""
    if features:
        benchmarks = {name: pair for name, pair in benchmarks.items() if name not in _ONLY_WITHOUT_FEATURES}
    for feature in (FEATURES[name] for name in features):
        benchmarks = {
            f"{name}, with {feature.name}": (feature.added_to(a), feature.added_to(b))
            for name, (a, b) in benchmarks.items()
        }
    return benchmarks
