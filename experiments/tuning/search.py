"""The least median width, subject to coverage, on a kept sample."""

from collections.abc import Callable
from dataclasses import astuple, dataclass

import numpy as np
from scipy import optimize, stats

from experiments.tuning.sample import Rule, Sample, all_wilson
from simkit.core.arrays import Floats
from simkit.estimators.outer_limits import TunedConstants

START = TunedConstants(
    unseen_icc=0.15,
    seen_icc_share=0.1,
    extra_clusters=1,
    pull=0.5,
    inflation=1,
    extra_df=0.3,
    fitted_excess=2,
)
STEP = TunedConstants(
    unseen_icc=0.01,
    seen_icc_share=0.1,
    extra_clusters=1,
    pull=0.1,
    inflation=0.04,
    extra_df=0.1,
    fitted_excess=0.5,
)
"""A change in each constant that moves coverage by some tenths of a point. Results are rounded to a tenth."""
BAR, REPLICATIONS = 0.93, 2000  # those of experiment=stress

# The rest are judgements, which trade the search's precision for time.
_SURE_LEVEL = 0.75  # a truth that `all_wilson` holds at this level counts as held by every candidate
_WIDTH_REPLICATIONS = 1000
_BLUR = 0.04  # of the interval's width: a miss fades in over this distance, so that coverage has a slope
_MIDDLE = slice(135, 153)  # the ranks of the 288 widths whose mean stands in for the median, likewise
_PENALTY = 30  # percent of width, for each squared point of coverage that a scenario lacks
_ROUNDS, _RETRIES = 8, 4


def rule_of(constants: TunedConstants) -> Rule:
    """Make `robust`'s limits with these constants."""
    return lambda statistics, level: statistics.outer(level, constants)


def expected_failures(coverage: Floats) -> float:
    """Count how many scenarios of these true coverages one stress run should find below the bar."""
    return float(
        stats.norm.cdf(BAR, coverage, np.sqrt(coverage * (1 - coverage) / REPLICATIONS) + 1e-9).sum()
    )


@dataclass(frozen=True)
class Constraints:
    """What a candidate must achieve."""

    floors: Floats
    """The least coverage of each scenario."""
    most_failures: float = np.inf
    """The most `expected_failures` on the stress grid."""


class Search:
    """Measures candidates quickly, on the replications that can matter, and finds the narrowest."""

    def __init__(self, sample: Sample) -> None:
        columns, self._in_grid = sample.columns, sample.in_groups("grid")
        self._near_misses = sample.only(sample.excess(all_wilson, _SURE_LEVEL) > 0)
        self._blur = _BLUR * -np.subtract(*self._near_misses.limits(all_wilson))
        self._for_width = sample.only(
            sample.is_the_288[columns["case"]] & (columns["number"] < _WIDTH_REPLICATIONS)
        )

    def coverage(self, rule: Rule) -> Floats:
        """Measure each scenario's coverage, slightly smoothed."""
        misses = np.clip(0.5 + self._near_misses.excess(rule) / self._blur, 0, 1)
        return 1 - self._near_misses.total(misses) / self._near_misses.counts

    def _measured(self, rule: Rule) -> Floats:
        """Give the logs of the miss rates (plus 1%) and then of the widths, which are nearly linear."""
        return np.log(np.r_[1.01 - self.coverage(rule), self._for_width.relative_widths(rule)])

    def _loss(self, measured: Floats, constraints: Constraints) -> float:
        """Add penalties for broken constraints to the median width, in percent."""
        logs, widths = np.split(measured, [len(self._in_grid)])
        coverage = np.clip(1.01 - np.exp(np.minimum(logs, 0)), 0, 1)
        excess = expected_failures(coverage[self._in_grid]) - constraints.most_failures
        shortfalls = np.maximum(np.r_[100 * (constraints.floors - coverage), excess], 0)
        return float(100 * np.sort(widths)[_MIDDLE].mean() + _PENALTY * shortfalls @ shortfalls)

    def narrowest(self, constraints: Constraints, start: TunedConstants = START) -> TunedConstants:
        """Find the constants of least width that meet the constraints, to within the penalty's give."""
        steps = np.array(astuple(STEP))

        def measure(point: Floats) -> Floats:
            return self._measured(rule_of(TunedConstants(*(point * steps).tolist())))

        best = _minimise(
            measure, lambda each: self._loss(each, constraints), np.array(astuple(start)) / steps
        )
        return TunedConstants(*(best.round(1) * steps).round(6).tolist())


def _minimise(measure: Callable[[Floats], Floats], loss: Callable[[Floats], float], point: Floats) -> Floats:
    """Minimise loss(measure(point)) over points ≥ 0, for a slow, smooth `measure` and a kinked `loss`.

    As in Levenberg and Marquardt's method, each round minimises the loss of a linear approximation to
    `measure`, with a damping that grows until the step is a real gain. A general optimiser stalls at kinks.
    """
    measured, damping = measure(point), 0.05

    def damped_loss(move: Floats) -> float:
        return loss(measured + move @ slopes) + damping * move @ move

    for turn in range(_ROUNDS):
        nudges = np.where((point < 0.5) | (turn % 2 == 0), 0.3, -0.3)
        slopes = np.array([measure(point + each) - measured for each in np.diag(nudges)]) / nudges[:, None]
        for _ in range(_RETRIES):
            move = optimize.minimize(damped_loss, 0 * point, method="SLSQP", bounds=optimize.Bounds(-point)).x
            if loss(tried := measure(point + move)) < loss(measured):
                point, measured, damping = point + move, tried, damping / 2
                break
            damping *= 4
    return point
