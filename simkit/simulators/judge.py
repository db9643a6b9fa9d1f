"""A fallible judge's errors, and the random sample of prompts that also get a gold label."""

from collections.abc import Iterator

import numpy as np

from simkit.core.arrays import Array, Floats
from simkit.core.layout import Layout
from simkit.core.numbering import benchmark_numbers
from simkit.core.outcomes import Outcomes
from simkit.simulators.batches import beside_models, shared_by_models
from simkit.simulators.shapes import beta_around


def misjudge_passes(
    outcomes: Outcomes, false_positive: Floats, false_negative: Floats, rng: np.random.Generator
) -> Outcomes:
    """Pass some failed generations and fail some passed ones, each independently of the others."""
    successes = outcomes.successes.astype(np.int64)
    true_passes = rng.binomial(successes, 1 - false_negative)
    false_passes = rng.binomial(outcomes.trials - successes, false_positive)
    return outcomes.replace(successes=true_passes + false_passes)


def draw_error_rates(
    outcomes: Outcomes, rates: tuple[float, float], icc: float, favour: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return the chances of a false positive and of a false negative, which broadcast against the outcomes.

    Each cluster's are Beta around `rates` with this `icc`, and all models share them. The judge then passes
    a share `favour` of the first model's generations that it would have failed.
    """
    false_positive, false_negative = map(np.asarray, rates)
    if icc:
        clusters = shared_by_models(outcomes.layout)
        shape = outcomes.shape[0], clusters.count
        false_positive, false_negative = (
            beside_models(clusters.spread(beta_around(np.full(shape, rate), icc, rng)), outcomes)
            for rate in rates
        )
    if favour:
        leniency = favour * (np.arange(outcomes.shape[1]) == 0)[:, None]
        return false_positive + leniency * (1 - false_positive), false_negative * (1 - leniency)
    return false_positive, false_negative


def draw_labelled(
    outcomes: Outcomes, labels: int | None, share: float | None, by_cluster: bool, rng: np.random.Generator
) -> Array:
    """Choose so many `labels`, or this `share` of the prompts, at random and the same for every model.

    Each benchmark of a suite gets its share of them, and at least one. If `by_cluster`, the nearest share of
    its clusters is labelled whole, and benchmarks that have the same clusters label the same ones.
    Return a mask that broadcasts against the outcomes.
    """
    replications, width = outcomes.shape[0], outcomes.shape[-1]
    present = np.asarray((outcomes.trials > 0).reshape(replications, -1, width).any(axis=1))
    shares = np.full(replications, share) if labels is None else labels / present.sum(axis=1)
    labelled, due = np.zeros(present.shape, dtype=bool), np.zeros(replications)
    for columns, units, lots in _sampling_units(outcomes, by_cluster, rng):
        available = units.total(present[:, columns]) > 0
        count = available.sum(axis=1)
        if by_cluster:
            quota = np.rint(shares * count)
        else:  # Rounding the running total makes the benchmarks' labels add up to the number asked for.
            before, due = due, due + shares * count
            quota = np.rint(due) - np.rint(before)
        lots = np.where(available, lots, np.inf)
        last = np.clip(quota.astype(np.intp) - 1, 0, np.maximum(count - 1, 0))
        highest = np.sort(lots, axis=1)[np.arange(replications), last]
        labelled[:, columns] = units.spread(lots <= highest[:, None])
    return beside_models(labelled, outcomes)


def _sampling_units(
    outcomes: Outcomes, by_cluster: bool, rng: np.random.Generator
) -> Iterator[tuple[Array, Layout, Floats]]:
    """Yield each benchmark's columns, the groups of them that are labelled whole, and each group's lot."""
    replications, suite, clusters = outcomes.shape[0], outcomes.benchmark_layout, outcomes.layout
    benchmarks = benchmark_numbers(outcomes)
    cluster_lots = rng.random((replications, clusters.count if by_cluster else 0))
    for benchmark in range(benchmarks.max() + 1):
        columns = np.flatnonzero(benchmarks == benchmark)
        units = Layout(np.arange(len(columns)), len(columns))
        if by_cluster:
            codes = shared_by_models(clusters).codes[..., columns]
            if suite is None or np.ptp(codes):
                yield columns, Layout(codes, clusters.count), cluster_lots
                continue
            if outcomes.prompt_layout:  # A benchmark with one cluster label has its prompts as clusters.
                units = outcomes.prompt_layout.take(columns)
        yield columns, units, rng.random((replications, units.count))
