"""Derive the constants of `robust` again: the least median width, subject to coverage.

    python experiments/tune_robust.py DIR

DIR holds mmlu_pro/ and livebench/. The result is `TUNED` in simkit/estimators/outer_limits.py, and
`Robust.tail_share`. `python experiments/reports.py tuning` records it, and confirms it on fresh scenarios.
Name a folder in SIMKIT_TUNING_CACHE to keep the simulations between runs, and empty it if they change.
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import simkit
from experiments.findings.intervals import SHAPES
from experiments.tuning import scenarios
from experiments.tuning.sample import Sample, all_wilson, cached
from experiments.tuning.scenarios import BOX, Case
from experiments.tuning.search import START, Constraints, Search, expected_failures, rule_of
from simkit.estimators.limits import Limits
from simkit.estimators.one_sided import two_sided_level
from simkit.estimators.outer_limits import ScoreStatistics, TunedConstants
from simkit.estimators.robust import Robust

SEED = 1
ROUNDS, ADVERSARYS_BUDGET = 3, 500_000  # at most so many searches for the worst case, of so many replications

# What is asked of a candidate. These are judgements. The grid's floor leaves a margin over its bar of 0.93,
# because a run of the grid has an SE of 0.006.
GRID_FLOOR = 0.937
BOX_FLOOR = 0.92  # the worst that is known for `all_wilson` in the box is about 0.917
REAL_FLOOR, REAL_LOSS = 0.94, 0.003  # on a real model: this coverage, or at most this much under `all_wilson`
OUTSIDE_FLOOR, OUTSIDE_LOSS = 0.92, 0.06  # likewise outside the box, where no constants cover everywhere


@simkit.batched
@dataclass(frozen=True)
class Candidate(Robust):
    """robust with other constants."""

    constants: TunedConstants = START

    def _for_new_clusters(self, statistics: ScoreStatistics, level: float) -> Limits:
        return statistics.outer(level, self.constants)


@cached
def worst_cases(constants: TunedConstants, seed: int, budget: int) -> list[Case]:
    """Search the box with design=worst for the scenarios in which these constants cover least."""
    design = {"name": "worst", "budget": budget}
    methods = {"candidate": Candidate(constants)}
    result = simkit.study(
        design=design, simulator=SHAPES, sweep=BOX, methods=methods, seed=seed, progress=False
    )
    return [
        Case("found", row["simulator"], {name: row[f"simulator.{name}"] for name in BOX})
        for row in result.worst.to_dict("records")
    ]


def constraints_on(sample: Sample, search: Search) -> Constraints:
    """Set each scenario's floor, and allow no more chance failures on the grid than `all_wilson` has."""
    before, in_grid = search.coverage(all_wilson), sample.in_groups("grid")
    floors = np.select(
        [in_grid, sample.in_groups("box", "found"), sample.in_groups("MMLU-Pro", "LiveBench")],
        [GRID_FLOOR, BOX_FLOOR, np.minimum(REAL_FLOOR, before - REAL_LOSS)],
        np.minimum(OUTSIDE_FLOOR, before - OUTSIDE_LOSS),
    )
    return Constraints(floors, expected_failures(before[in_grid]))


def tuned(data: Path) -> tuple[TunedConstants, Sample]:
    """Alternate between the narrowest constants and their worst cases, until those meet the floor.

    Also return the sample, with the scenarios that the adversary added.
    """
    sample = Sample.of(scenarios.all_cases(data, SEED, held_out=False), SEED)
    constants = START
    for turn in range(ROUNDS):
        search = Search(sample)
        constants = search.narrowest(constraints_on(sample, search), constants)
        found = worst_cases(constants, SEED + turn, ADVERSARYS_BUDGET)
        sample = sample.joined(Sample.of(found, SEED))
        if sample.coverage(rule_of(constants))[-len(found) :].min() >= BOX_FLOOR:
            return constants, sample
    raise RuntimeError(f"after {ROUNDS} rounds the adversary still finds coverage below {BOX_FLOOR}")


def tail_share(constants: TunedConstants, sample: Sample) -> float:
    """Find the least share, in twentieths, at which one-sided 95% limits meet the bar as surely as intervals.

    In each scenario of the grid, the side that covers less is the one that counts.
    """
    sample, rule = sample.only(sample.in_groups("grid")[sample.columns["case"]]), rule_of(constants)
    allowed = expected_failures(sample.coverage(rule))
    for share in np.arange(10, 20) / 20:
        if (
            expected_failures(np.minimum(*sample.side_coverage(rule, two_sided_level(0.95, share))))
            <= allowed
        ):
            return float(share)
    return 1.0


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DIR")
    constants, sample = tuned(parser.parse_args().data)
    print(constants, f"tail_share = {tail_share(constants, sample)}", sep="\n")


if __name__ == "__main__":
    main()
