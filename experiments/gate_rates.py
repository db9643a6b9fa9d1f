"""Measure what the gate of `compare` decides, and how often it passes a loss of exactly its margin.

It prints the tables in docs/compare.md, in about a minute: python experiments/gate_rates.py [--data DIR]

The target is new_prompts, at the 95% level. Without DIR, the real results are skipped.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import simkit
from simkit.analyses.compare.gate import rules_out_loss

Pair = tuple[simkit.Outcomes, simkit.Outcomes]
"""A batch of candidates, and their baselines."""

REPLICATIONS, DECISIONS = 4000, 200
MARGIN = 0.02  # of the range
SIZES = (30, 60, 100, 140, 200, 250, 300, 400, 600, 1500)  # most are near where a pass first becomes possible
REAL = {
    "MMLU-Pro": ("mmlu_pro/results.csv.gz", {}),
    "LiveBench": ("livebench/results.csv.gz", {}),
    "CRUXEval": ("cruxeval/results_temp0.8.csv.gz", {"cluster": "none"}),
    "WildBench": ("wildbench/results.csv.gz", {"score": "score", "range": (1, 10)}),
}
REAL_PAIRS, REAL_SIZE = 7, 300


def changed_answers(
    shape: tuple[int, int], rng: np.random.Generator, loss: float | np.ndarray = MARGIN, gains: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Draw 0/1 scores. The candidate gains a share `gains` of prompts, and loses a share `gains + loss`."""
    chance = rng.random(shape, np.float32)
    baseline = chance < 0.7
    return (baseline & (chance >= gains + loss)) | (chance >= 1 - gains), baseline


def answers(
    shape: tuple[int, int],
    rng: np.random.Generator,
    gains: float = 0.0,
    clusters: int | None = None,
    in_one: bool = False,
    benchmarks: int | None = None,
) -> Pair:
    """Draw a loss of the margin in single 0/1 scores, which may all lie in one cluster."""
    prompts, loss = np.arange(shape[1]), np.full(shape[1], MARGIN)
    labels = {"clusters": clusters and prompts % clusters, "benchmarks": benchmarks and prompts % benchmarks}
    if in_one:
        loss = (labels["clusters"] == 0) * MARGIN / np.mean(labels["clusters"] == 0)
    candidate, baseline = changed_answers(shape, rng, loss, gains)
    return simkit.Outcomes(candidate, **labels), simkit.Outcomes(baseline, **labels)


def one_benchmark_loses(shape: tuple[int, int], rng: np.random.Generator) -> Pair:
    """Draw a suite of two, in which one benchmark loses the margin and the other gains much."""
    losing, gaining = changed_answers(shape, rng), changed_answers(shape, rng, 0.3)[::-1]
    labels = np.repeat([0, 1], shape[1])
    return tuple(
        simkit.Outcomes(np.hstack(parts), benchmarks=labels) for parts in zip(losing, gaining, strict=True)
    )


def generations(shape: tuple[int, int], rng: np.random.Generator, theta: float) -> Pair:
    """Draw 4 generations of each prompt, with this chance of success. A few prompts break altogether."""
    broken = rng.random(shape) < MARGIN / theta
    thetas = np.where(broken, 0, theta), np.full(shape, theta)
    return tuple(simkit.Outcomes(rng.binomial(4, each), 4) for each in thetas)


def one_small_cluster_loses(shape: tuple[int, int], rng: np.random.Generator) -> Pair:
    """Draw 5 clusters, of which one has a twentieth of the prompts, and all of the macro average's loss."""
    prompts = np.arange(shape[1])
    clusters = np.where(prompts % 20 == 0, 4, prompts % 4)
    scores = changed_answers(shape, rng, (clusters == 4) * 5 * MARGIN)
    return tuple(simkit.Outcomes(each, clusters=clusters) for each in scores)


def whole_prompts_break(shape: tuple[int, int], rng: np.random.Generator) -> Pair:
    """Draw each prompt under 3 crossed values, with the same result under all."""
    prompts, values = np.divmod(np.arange(3 * shape[1]), 3)
    scores = changed_answers(shape, rng)
    return tuple(simkit.Outcomes(each[:, prompts], crossed=values, prompts=prompts) for each in scores)


def grades(shape: tuple[int, int], rng: np.random.Generator, drop: int, moved: float, least: int = 9) -> Pair:
    """Draw grades from 0 to 10, the baseline's from `least` to 9.

    A share `moved` go up or down by 1. The loss lies in grades of 9 that fall by `drop`.
    """
    baseline = rng.integers(least, 10, shape)
    noise = rng.choice([-1, 0, 1], shape, p=[moved / 2, 1 - moved, moved / 2])
    falls = (baseline == 9) & (rng.random(shape) < (10 - least) * 10 * MARGIN / drop)
    scores = baseline + np.where(falls, -drop, noise), baseline
    return tuple(simkit.Outcomes(each, bounds=(0, 10)) for each in scores)


DESIGNS: dict[str, Callable[..., Pair]] = {
    "0/1, losses alone": answers,
    "0/1, 0.5% of prompts also gain": partial(answers, gains=0.005),
    "0/1, 10% also gain": partial(answers, gains=0.1),
    "5 clusters, losses alone": partial(answers, clusters=5),
    "50 clusters, losses alone": partial(answers, clusters=50),
    "10 clusters, all losses in one": partial(answers, clusters=10, in_one=True),
    "10 clusters, 0.5% also gain": partial(answers, clusters=10, gains=0.005),
    "10 clusters, 10% also gain": partial(answers, clusters=10, gains=0.1),
    "4 generations at theta 0.7, some prompts break": partial(generations, theta=0.7),
    "4 generations at theta 0.99, some prompts break": partial(generations, theta=0.99),
    "grades, falls of 1": partial(grades, drop=1, moved=0.3),
    "grades of 3 to 9, rare falls from 9 to 0": partial(grades, drop=9, moved=0.1, least=3),
    "grades all near 9, rare falls to 0": partial(grades, drop=9, moved=0.1),
    "a suite of 2, both at the margin": partial(answers, benchmarks=2),
    "a suite of 2, one at the margin": one_benchmark_loses,
    "3 crossed values, whole prompts break": whole_prompts_break,
    "macro average, all losses in a small cluster": one_small_cluster_loses,
}


def average_of(name: str) -> str:
    """Give the average that a design's name asks for."""
    return "macro" if name.startswith("macro") else "micro"


def passes(pair: Pair, margin: float, average: str = "micro") -> np.ndarray:
    """Say which of a batch the gate passes. This is its rule, without the cost of a table for each."""
    rows = [pair]
    if "benchmarks" in pair[0].features:
        rows += zip(pair[0].by_benchmark, pair[1].by_benchmark, strict=True)
    results = [simkit.difference(*row, target="new_prompts", average=average) for row in rows]
    return np.all([rules_out_loss(each.low, each.high, margin) for each in results], axis=0)


def margin_of(pair: Pair) -> float:
    """Put `MARGIN` in the units of these scores."""
    return MARGIN * np.ptp(pair[0].bounds)


def simulated(design: Callable[..., Pair], rng: np.random.Generator) -> Iterator[tuple[str, Pair, float]]:
    """Yield a batch of each size, with its name and its margin."""
    for size in SIZES:
        pair = design((REPLICATIONS, size), rng)
        yield f"{size:,} prompts", pair, margin_of(pair)


def resampled(board: simkit.Leaderboard, rng: np.random.Generator) -> Iterator[tuple[str, Pair, float]]:
    """Draw prompts within each cluster, for random pairs of models. The margin is the pair's true loss."""
    data = board.outcomes
    complete = np.flatnonzero(data.result_counts(axis=1) >= 0.9 * data.result_counts(axis=1).max())
    for _ in range(REAL_PAIRS):
        models = rng.choice(complete, 2, replace=False)
        both = data[models].take((data.trials[models] > 0).all(axis=0))
        labels = both.clusters[0] if board.clusters else np.zeros(both.shape[1], dtype=int)
        members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        sizes = [max(round(REAL_SIZE * len(own) / len(labels)), 2) for own in members]
        truth = np.average([both.scores[:, own].mean(axis=1) for own in members], axis=0, weights=sizes)
        drawn = np.hstack([rng.choice(own, (REPLICATIONS, n)) for own, n in zip(members, sizes, strict=True)])
        clusters = labels[drawn[0]] if board.clusters else None
        pair = tuple(
            simkit.Outcomes(both.successes[at][drawn], both.trials[at][drawn], clusters, bounds=data.bounds)
            for at in np.argsort(truth)
        )
        yield f"a loss of {np.ptp(truth):.2g}", pair, np.ptp(truth)


def with_error(rate: float, replications: int) -> str:
    """Format a rate and its Monte Carlo SE in percent."""
    return f"{100 * rate:.1f} ± {100 * np.sqrt(rate * (1 - rate) / replications):.1f}"


def print_wrong_passes(name: str, batches: Iterator[tuple[str, Pair, float]]) -> None:
    """Print the highest rate of wrong passes among some batches, and the batch that has it."""
    rate, case = max((passes(pair, margin, average_of(name)).mean(), case) for case, pair, margin in batches)
    print(f"| {name} | {with_error(rate, REPLICATIONS)} | {case} |", flush=True)


def decision(size: int, loss: float, gains: float, absent: bool, rng: np.random.Generator) -> str:
    """Gate one run in 14 clusters at a margin of 0.01. If `absent`, the candidate's failures have no row."""
    scores = np.vstack(changed_answers((1, size), rng, loss, gains))
    trials = np.vstack([scores[0] | (not absent), np.ones(size, dtype=bool)]).astype(int)
    outcomes = simkit.Outcomes(scores, trials, np.arange(size) % 14)
    ids, clusters = (tuple(map(str, range(count))) for count in (size, 14))
    board = simkit.Leaderboard(outcomes, ("new", "old"), ids, clusters, (0, 0))
    return simkit.compare(board, against="old", margin=0.01).decision


RUNS = {
    "the same answers, 12,000 prompts": (12_000, 0, 0, False),
    "no loss, 5% of answers change, 12,000 prompts": (12_000, 0, 0.025, False),
    "a loss of 3 points, 8% change, 12,000 prompts": (12_000, 0.03, 0.025, False),
    "the same loss, 100 prompts": (100, 0.03, 0.025, False),
    "the same loss, 12,000 prompts, its failed rows absent": (12_000, 0.03, 0.025, True),
}


def main() -> None:
    """Print both tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR")
    folder, rng = parser.parse_args().data, np.random.default_rng(0)
    print("| the candidate has | pass, % | unclear | fail |\n|---|---|---|---|")
    for name, run in RUNS.items():
        counts = Counter(decision(*run, rng) for _ in range(DECISIONS))
        cells = (with_error(counts[each] / DECISIONS, DECISIONS) for each in ("pass", "unclear", "fail"))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print("\n| a loss of exactly the margin | passes, % | worst case |\n|---|---|---|")
    for name, design in DESIGNS.items():
        print_wrong_passes(name, simulated(design, rng))
    for name, (file, reading) in REAL.items() if folder else ():
        print_wrong_passes(name, resampled(simkit.read(folder / file, **reading), rng))


if __name__ == "__main__":
    main()
