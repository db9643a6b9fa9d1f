"""Fixed results that reach every branch of the methods. Add to them freely, but an edit voids the pins."""

import numpy as np

from simkit import Outcomes


def uniforms(*shape, root=2):
    """Make irregular numbers in (0, 1) by whole-number arithmetic, so the same on every machine."""
    steps = np.arange(1, np.prod(shape) + 1).reshape(shape)
    return ((steps * steps * 7919 + steps * root * 104_729) % 10_007 + 0.5) / 10_007


def labels_of(sizes):
    return np.repeat(np.arange(len(sizes)), sizes)


def counted(successes, sizes):
    """Make one 0/1 outcome for each prompt, with so many successes in each cluster."""
    scores = np.concatenate([np.arange(n) < k for k, n in zip(successes, sizes, strict=True)])
    return Outcomes(scores, clusters=labels_of(sizes))


def scattered(sizes, trials=1, low=0.2, high=0.95, root=2):
    """Make outcomes whose cluster thetas lie between `low` and `high`. `trials` repeats along the prompts."""
    labels = labels_of(sizes)
    trials = np.resize(trials, len(labels))
    thetas = (low + (high - low) * uniforms(len(sizes), root=5))[labels]
    right = uniforms(len(labels), trials.max(), root=root) < thetas[:, None]
    return Outcomes((right & (np.arange(trials.max()) < trials[:, None])).sum(axis=1), trials, labels)


def graded(sizes, trials=1, root=2):
    """Make outcomes with fractional scores."""
    labels = labels_of(sizes)
    trials = np.resize(trials, len(labels))
    scores = 0.5 * uniforms(len(sizes), root=5)[labels] + 0.5 * uniforms(len(labels), root=root)
    return Outcomes(scores * trials, trials, labels)


UNEQUAL = [2, 3, 5, 8, 13, 60]
MANY = [2 + 7 * cluster % 11 for cluster in range(150)]
SOME_OF_ONE = [1, 1, 1, 2, 6, 1, 9]

ONE_MODEL = {
    "two clusters": counted([3, 9], [10, 12]),
    "few equal clusters": counted([9, 14, 3, 20, 11], [20] * 5),
    "unequal clusters": scattered(UNEQUAL),
    "one large cluster": counted([410, 2, 8, 3, 7, 1, 8, 5, 6], [500, *[8] * 8]),
    "many clusters": scattered(MANY),
    "clusters that agree": counted([60, 61, 59, 60] * 8, [100] * 32),
    "clusters all right or all wrong": counted([30, 0, 4, 0, 9, 2], [30, 3, 4, 5, 9, 2]),
    "clusters of one": scattered(SOME_OF_ONE),
    "one cluster": counted([7], [10]),
    "one prompt": Outcomes([1]),
    "two prompts": Outcomes([1, 0]),
    "lone prompts": Outcomes(np.arange(40) < 29),
    "lone prompts with generations": scattered([1] * 25, 4),
    "generations": scattered([6] * 8, 5),
    "unequal generations": scattered(SOME_OF_ONE, [1, 3, 1, 1, 1, 2, 7]),
    "fractional scores": graded(UNEQUAL),
    "fractional generations": graded([4, 1, 7, 3], [2, 1, 3]),
    "one fractional score throughout": Outcomes([0.25] * 9, clusters=labels_of([2, 3, 4])),
    "all 0": counted([0, 0, 0], [1, 5, 30]),
    "all 1": Outcomes([3] * 24, 3, labels_of([6] * 4)),
    "near the ceiling": counted([20] * 28 + [19, 14], [20] * 30),
    "near the floor": counted([0, 0, 1, 0, 0, 0], UNEQUAL),
    "absent prompts": scattered([4, 2, 9, 6, 12], [1, 0, 1, 1, 0, 0, 1]),
    "no result": Outcomes([0, 0], 0),
}


def _edited(data, changes):
    """Copy outcomes, changing the successes of the prompts in `changes`."""
    successes = data.successes.astype(float)
    successes[list(changes)] = list(changes.values())
    return data.replace(successes=successes)


def _two(make, *arguments):
    return make(*arguments), make(*arguments, root=3)


def _from_table(both, only_first, only_second, neither):
    counts = [both, only_first, only_second, neither]
    return Outcomes(np.repeat([1, 1, 0, 0], counts)), Outcomes(np.repeat([1, 0, 1, 0], counts))


def _tiny_gaps(se, clustered):
    """Make two models whose gap has this SE, to probe the SE below which data count as having no spread."""
    scores, clusters = ([0, 8**0.5 * se] * 2, [0, 0, 1, 1]) if clustered else ([0, 2 * se], None)
    return Outcomes(scores, clusters=clusters), Outcomes(np.zeros(len(scores)), clusters=clusters)


_FAR_APART = counted([9, 0], [9, 2]), counted([1, 0], [9, 2])
_PERFECT = counted([10] * 12, [10] * 12)
_REPEATED = Outcomes([4] * 12, 4, labels_of([3, 4, 5]))

TWO_MODELS = {
    "few equal clusters": _two(scattered, [20] * 5),
    "unequal clusters": _two(scattered, UNEQUAL),
    "many clusters": _two(scattered, MANY),
    "clusters of one": _two(scattered, SOME_OF_ONE),
    "one cluster": _two(scattered, [15]),
    "one prompt": (Outcomes([1]), Outcomes([0])),
    "two prompts": _from_table(1, 1, 0, 0),
    "lone prompts": _from_table(50, 12, 5, 33),
    "lone prompts with the second ahead": _from_table(9, 0, 7, 4),
    "lone prompts that tie": _from_table(5, 3, 3, 5),
    "lone prompts of identical models": _from_table(6, 0, 0, 3),
    "lone prompts won by one model": _from_table(0, 4, 0, 0),
    "lone prompts lost by one model": _from_table(0, 0, 4, 0),
    "lone prompts with generations": _two(scattered, [1] * 25, 4),
    "two generations": _two(scattered, [6] * 8, 2),
    "unequal generations": _two(scattered, SOME_OF_ONE, [2, 3, 7]),
    "generations of one model": (scattered([5] * 4, 3), scattered([5] * 4, root=3)),
    "generations of the second model": (scattered([5] * 4), scattered([5] * 4, 3, root=3)),
    "fractional scores": _two(graded, UNEQUAL),
    "lone fractional scores": _two(graded, [1] * 12),
    "silent clusters": (_edited(_PERFECT, {0: 0}), _edited(_PERFECT, dict.fromkeys([11, 12, 13, 25], 0))),
    "silent clusters and a tie": (_edited(_PERFECT, {0: 0}), _edited(_PERFECT, {1: 0})),
    "a wide lead and a silent cluster": _FAR_APART,
    "a wide deficit and a silent cluster": _FAR_APART[::-1],
    "a wide lead on lone fractional scores": (Outcomes([1, 0.9, 0.5]), Outcomes([0, 0.1, 0.2])),
    "an SE just under 1e-8": _tiny_gaps(0.96e-8, clustered=False),
    "an SE just over 1e-8": _tiny_gaps(1.04e-8, clustered=False),
    "an SE just under 1e-8 within clusters": _tiny_gaps(0.96e-8, clustered=True),
    "an SE just over 1e-8 within clusters": _tiny_gaps(1.04e-8, clustered=True),
    "identical models": (scattered(UNEQUAL),) * 2,
    "identical generations": (_REPEATED, _REPEATED),
    "the same gap in every cluster": (counted([3] * 5, [4] * 5), counted([1] * 5, [4] * 5)),
    "all 1 against all 0": (counted([2, 3], [2, 3]), counted([0, 0], [2, 3])),
    "all 0 against all 1": (counted([0, 0], [2, 3]), counted([2, 3], [2, 3])),
    "absent prompts": (
        scattered([4, 2, 9, 12], [1, 1, 0]),
        scattered([4, 2, 9, 12], [1, 0, 1, 1, 0], root=3),
    ),
    "no shared prompt": (Outcomes([1, 0], [1, 0]), Outcomes([0, 1], [0, 1])),
}


def batch(shape, labels, trials=1, root=2):
    """Make benchmarks along leading axes of this shape, from hard to easy. Single outcomes are bools."""
    trials = np.asarray(trials)
    thetas = np.linspace(0.15, 0.97, np.prod(shape)).reshape(*shape, 1, 1)
    right = uniforms(*shape, np.shape(labels)[-1], trials.max(), root=root) < thetas
    right &= np.arange(trials.max()) < trials[..., None]
    return Outcomes(right[..., 0] if trials.max() == 1 else right.sum(axis=-1), trials, labels)


def _whole_numbers(below, *shape):
    return (below * uniforms(*shape, root=7)).astype(int)


# Studies give a method many benchmarks at once, and each way of laying them out has its own code.
_LAYOUTS = {
    "equal clusters": ((2, 3), labels_of([5] * 4)),
    "unequal clusters": ((2, 3), labels_of(SOME_OF_ONE)),
    "one benchmark": ((1, 1), labels_of(SOME_OF_ONE)),
    "interleaved clusters": ((2, 3), np.arange(22) % 4),
    "clusters in reverse": ((2, 3), labels_of(SOME_OF_ONE)[::-1]),
    "clusters that vary": ((3,), _whole_numbers(7, 3, 14)),
    "lone prompts": ((2, 3), np.arange(11)),
    "generations": ((2, 3), labels_of(SOME_OF_ONE), 3),
    "trials that vary": ((3,), labels_of(SOME_OF_ONE), _whole_numbers(4, 3, 21)),
}
# A sum of 256 outcomes overflows a byte, and the variance of equal fractions can round to below 0.
BATCHES = {f"a batch with {name}": batch(*layout) for name, layout in _LAYOUTS.items()} | {
    "a batch with clusters of 256": Outcomes(np.arange(768) < [[300], [700]], clusters=labels_of([256] * 3)),
    "a batch with one score throughout": Outcomes(
        np.repeat([[0.1], [0.3], [0.7], [0.9], [1]], 21, axis=1), clusters=labels_of([3, 7, 11])
    ),
    "a batch of all 1": Outcomes(np.ones((2, 21), dtype=bool), clusters=labels_of(SOME_OF_ONE)),
}
PAIRS_OF_BATCHES = {f"a batch with {name}": _two(batch, *layout) for name, layout in _LAYOUTS.items()} | {
    "a batch against one model": (batch((2, 3), labels_of(UNEQUAL)), scattered(UNEQUAL)),
    "a batch with and without clusters": _two(batch, (2,), [labels_of(SOME_OF_ONE), np.arange(21)]),
    "batches that broadcast": (
        batch((3,), _whole_numbers(7, 3, 14)),
        batch((2, 3), _whole_numbers(7, 3, 14), root=3),
    ),
}


def _crossed(sizes, values, root=2):
    """Make graded outcomes with missing cells, in which the crossed values differ in difficulty."""
    data = graded(sizes, [1, 1, 2, 0, 1, 1, 1], root)
    crossed = np.arange(sum(sizes)) % values
    return data.replace(successes=data.successes * uniforms(values, root=root)[crossed], crossed=crossed)


def _judged(sizes, every, root=2):
    """Make a judge's outcomes, with gold that mostly agrees for one prompt in `every`."""
    data, prompt = scattered(sizes, root=root), np.arange(sum(sizes))
    return data.replace(gold=np.where(prompt % every, np.nan, (data.scores == 1) ^ (prompt % 7 == root)))


def _counted_tokens(sizes, root=2):
    """Make skewed scores that have no upper bound."""
    data = graded(sizes, root=root)
    return data.replace(successes=np.exp(9 * data.successes), bounds=(0, np.inf))


def _suite(sizes, shared, root=2):
    """Make three benchmarks, whose clusters are their own or are `shared` by all."""
    data = scattered(sizes, root=root)
    return data.replace(benchmarks=(np.arange(sum(sizes)) if shared else data.clusters) % 3)


BY_FEATURE = {
    "benchmarks": {"a suite": _two(_suite, UNEQUAL, False), "shared clusters": _two(_suite, UNEQUAL, True)},
    "crossed": {"crossed with missing cells": _two(_crossed, UNEQUAL, 4)},
    "gold": {"a third labelled": _two(_judged, UNEQUAL, 3), "all labelled": _two(_judged, UNEQUAL, 1)},
    "unbounded": {"no upper bound": _two(_counted_tokens, UNEQUAL)},
}
"""For each feature that a method can use, pairs of models that have it."""


def _with_variances(data):
    return data.replace(variances=0.1 * data.scores * (1 - data.scores))


def _labelled_by_cluster(data):
    return data.replace(gold=np.where(data.clusters % 9, np.nan, data.gold))


FOR_THE_DEFAULT = {
    "whole clusters labelled": tuple(map(_labelled_by_cluster, _two(_judged, MANY, 1))),
    "known variances": tuple(map(_with_variances, _two(graded, UNEQUAL, 3))),
    "known variances and no bounds": tuple(
        _with_variances(each).replace(bounds=(-np.inf, np.inf)) for each in _two(graded, UNEQUAL, 3)
    ),
    "a rare event with a crossed factor": tuple(
        Outcomes(np.arange(105) == at, crossed=np.arange(105) % 5) for at in (3, 50)
    ),
    "a rare event with gold": tuple(
        Outcomes(np.arange(105) == at, 1, np.arange(105) // 15, gold=np.where(np.arange(105) % 3, np.nan, 0))
        for at in (3, 50)
    ),
    "many mild counts": tuple(
        Outcomes(1 + uniforms(400, root=root), 1, np.arange(400) % 4, bounds=(0, np.inf)) for root in (2, 3)
    ),
}
"""Pairs of models that reach the branches and constants which only `robust` has."""


def embeddings_of(clusters, dimensions=6):
    """Place each prompt near its cluster's centre."""
    centres = uniforms(clusters.max() + 1, dimensions, root=11) - 0.5
    return centres[clusters] + 0.3 * (uniforms(len(clusters), dimensions, root=13) - 0.5)
