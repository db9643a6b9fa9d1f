"""Measure how often `rank` finds that the order of the models depends on the crossed value.

It prints the table in docs/rank.md, in about half a minute: python experiments/crossed_reversals.py
"""

import numpy as np
from scipy.special import expit

import simkit
from simkit.ranking.crossed import crossed_moves

MODELS, PROMPTS, VALUES = 12, 80, 6
REPLICATIONS, SHUFFLES = 1000, 19  # the test rejects at 5% if the real results lie above every shuffle


def rejects(value_sd: float, interaction_sd: float, rng: np.random.Generator) -> list[bool]:
    """Draw 0/1 results from a logistic model, and test them by the reversals' size and by their number."""
    logits = rng.normal(-0.5, 0.8, (MODELS, 1, 1)) + rng.normal(0, 1, (PROMPTS, 1))
    logits = logits + rng.normal(0, value_sd, VALUES) + rng.normal(0, interaction_sd, (MODELS, 1, VALUES))
    passes = (rng.random(logits.shape) < expit(logits)).reshape(MODELS, -1)
    outcomes = simkit.Outcomes(passes, crossed=np.tile(np.arange(VALUES), PROMPTS))
    moves = crossed_moves(outcomes, "micro", SHUFFLES, rng)[None]
    statistics = moves.flip_sizes.mean(axis=1), moves.flip_rates.mean(axis=1)
    return [bool(each[0] > each[1:].max() + 1e-12) for each in statistics]


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    for sds in (0, 0), (1, 0), (2, 0), (1, 0.3):
        rates = np.mean([rejects(*sds, generator) for _ in range(REPLICATIONS)], axis=0)
        cells = [
            f"{100 * rate:.1f} ± {100 * np.sqrt(rate * (1 - rate) / REPLICATIONS):.1f}" for rate in rates
        ]
        print("|", " | ".join([*map(str, sds), *cells]), "|")
