"""Measure how often all of `rank`'s intervals hold for tied models, on each kind of design.

It prints the table in docs/rank.md, in about a minute: python experiments/rank_coverage.py
"""

import numpy as np

import simkit
from simkit.ranking.families import PairFamily
from simkit.ranking.pairs import all_pairs

MODELS, BLOCKS, BLOCK_SIZE = 8, 8, 250
OWN_VALUES = {"prompts": 1, "crossed_by_model": 1}  # each model finds different crossed values hard
JUDGE = {"false_positive": 0.1, "false_negative": 0.1, "judge_favour": 0.3}
DESIGNS = {
    "20 prompts × 6 crossed values": {"clusters": 20, "prompts": 1, "crossed_values": 6},
    "40 × 5, with each model's own hard values": {"clusters": 40, "crossed_values": 5, **OWN_VALUES},
    "100 × 3, likewise": {"clusters": 100, "crossed_values": 3, "crossed_icc": 0.03, **OWN_VALUES},
    "4 benchmarks of 20 × 4 shared values, likewise": {
        "benchmarks": 4, "clusters": 20, "crossed_values": 4, "crossed_icc": 0.03, **OWN_VALUES
    },
    "4 benchmarks of 6 to 18 clusters": {"benchmarks": 4, "clusters": 6, "benchmark_ratio": 3},
    "2 benchmarks of 3 and 30 clusters": {"benchmarks": 2, "clusters": 3, "benchmark_ratio": 10},
    "80 gold labels on 400 prompts": {"clusters": 40, "gold_labels": 80, **JUDGE},
    "gold labels on 6 of 40 clusters": {"clusters": 40, "gold_labels": 60, "gold_by": "clusters", **JUDGE},
    "2 benchmarks of 15 clusters, with labels on 3 of each": {
        "benchmarks": 2, "clusters": 15, "gold_share": 0.2, "gold_by": "clusters", **JUDGE
    },
    "50 prompts graded from 1 to 10": {"clusters": 50, "prompts": 1, "units": "rubric"},
    "100 lognormal scores": {"clusters": 100, "prompts": 1, "units": "lognormal", "score_cv": 2},
    "2 benchmarks of 15 × 5, lognormal, 30% labelled": {
        "benchmarks": 2, "clusters": 15, "prompts": 1, "crossed_values": 5, "units": "lognormal",
        "gold_share": 0.3, **JUDGE,
    },
}  # fmt: skip


def holds(settings: dict[str, object], rng: np.random.Generator) -> np.ndarray:
    """Say whether no tied model is placed behind another."""
    settings = {"models": MODELS, "gap": 0, "prompts": 10, "interaction_sd": 1} | settings
    data = simkit.simulate("leaderboard", replications=BLOCK_SIZE, rng=rng, **settings).outcomes
    family = PairFamily(data, all_pairs(data, simkit.difference), "new_clusters", "micro")
    return np.asarray((family.rank_limits(0.95)[0] == 1).all(axis=1))


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    for name, design in DESIGNS.items():
        rate = np.mean([holds(design, generator) for _ in range(BLOCKS)])
        error = np.sqrt(rate * (1 - rate) / (BLOCKS * BLOCK_SIZE))
        print(f"| {name} | {100 * rate:.1f} ± {100 * error:.1f} |", flush=True)
