"""Checks that the prompts with gold labels look like a random sample.

The labels may have been drawn as whole clusters, whole prompts or single cells, and at a different rate in
each benchmark. Each check is a test of a simple random sample of the largest of those units that fits.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from simkit.core.arrays import Array, Floats, ratio
from simkit.core.errors import counted, listed
from simkit.core.leaderboard import Leaderboard
from simkit.core.numbering import benchmark_numbers, drawn_clusters, prompt_numbers
from simkit.core.outcomes import Outcomes

FALSE_ALARM_RATE = 0.01  # the most for a whole file; a judgement, so that a warning is worth acting on
_NO_SKEW = 1e-4  # below this skewness a gamma distribution is normal but for rounding


def check_labels(models: Sequence[Outcomes], digits: int = 3) -> pd.DataFrame:
    """Describe how each model's labels were laid out, and warn of those that do not look random.

    The p-values have Bonferroni's correction over all checks of all models. A warning gives scores to
    `digits` decimals.
    """
    samples = [LabelledSample(data) if np.isfinite(np.asarray(data.gold)).any() else None for data in models]
    checks = [list(sample.checks(digits)) if sample else [] for sample in samples]
    tests, rows = sum(map(len, checks)), []
    for sample, own in zip(samples, checks, strict=True):
        failed = [check.finding for check in own if check.p_value * tests <= FALSE_ALARM_RATE]
        row = {
            "sampling_unit": sample.unit if sample else None,
            "labelled_units": int(sample.labelled.sum()) if sample else 0,
            "total_units": len(sample.labelled) if sample else np.nan,
            "sample_p_value": min((min(check.p_value * tests, 1) for check in own), default=np.nan),
            "warning": "; ".join(failed) or None,
        }
        rows.append(row)
    return pd.DataFrame(rows)


@dataclass(frozen=True)
class LabelCheck:
    """One test of the labels, and the figures that a warning would give."""

    p_value: float
    finding: str


class LabelledSample:
    """One model's results, some with gold labels, as arrays with a value for each unit that was sampled.

    The `unit` is the largest of "cluster", "prompt" and "cell" that is always labelled wholly or not at all.
    One that lies in several benchmarks counts in its first.
    """

    def __init__(self, data: Outcomes) -> None:
        cells = np.flatnonzero(data.trials)
        labelled, clusters = np.isfinite(np.asarray(data.gold))[cells], drawn_clusters(data)[cells]
        levels = {"cluster": clusters, "prompt": prompt_numbers(data)[cells], "cell": cells}
        groupings = {
            unit: np.unique(own, return_index=True, return_inverse=True)[1:] for unit, own in levels.items()
        }
        self._has_clusters = len(groupings["cluster"][0]) < len(groupings["prompt"][0])
        if not self._has_clusters:
            del groupings["cluster"]
        self.unit = next(
            unit for unit, (first, own) in groupings.items() if (labelled[first][own] == labelled).all()
        )
        first, units = groupings[self.unit]
        self.labelled: Array = labelled[first]
        self._scores = np.bincount(units, data.scores[cells]) / np.bincount(units)
        self._places, self._clusters = first, clusters[first]
        self._crossed = None if data.crossed is None else data.crossed[cells[first]]
        self._benchmarks = benchmark_numbers(data)[cells[first]]
        self._in_suite = data.benchmarks is not None
        strata = (self._benchmarks == each for each in np.unique(self._benchmarks))
        self._partly_labelled = [own for own in strata if 0 < self.labelled[own].sum() < own.sum()]

    def checks(self, digits: int) -> Iterator[LabelCheck]:
        """Test the judge's scores, the places in the file and the spread over clusters and crossed values."""
        if not self._partly_labelled:
            return
        yield self._score_check(digits)
        yield self._place_check()
        if self._has_clusters and self.unit != "cluster":
            yield self._spread_check(self._clusters, "clusters")
        if self._crossed is not None and self.unit == "cell":
            yield self._spread_check(self._crossed, "crossed values")

    def _by_benchmark(self, values: Array) -> list[tuple[Array, Array]]:
        """Pair the units' values with whether they have labels, in each benchmark where only some do."""
        return [(values[own], self.labelled[own]) for own in self._partly_labelled]

    def _score_check(self, digits: int) -> LabelCheck:
        """Test whether the judge scores the labelled units as it does the others.

        The two means that are reported have the same mix of benchmarks, which is that of the labels.
        """
        strata = self._by_benchmark(self._scores)
        counts = [int(labelled.sum()) for _, labelled in strata]
        means = [(scores[labelled].mean(), scores[~labelled].mean()) for scores, labelled in strata]
        with_labels, without = np.average(means, axis=0, weights=counts)
        units = counted(sum(counts), f"labelled {self.unit}")
        finding = (
            f"the judge's mean score is {with_labels:.{digits}f} on {units} "
            f"and {without:.{digits}f} on the others"
        )
        return LabelCheck(_rank_sum_p_value(strata), finding)

    def _place_check(self) -> LabelCheck:
        """Test whether the labelled units lie early or late in the file."""
        strata = self._by_benchmark(self._places)
        shares = np.concatenate([(_centred_ranks(places) + 0.5)[labelled] for places, labelled in strata])
        side, reach = ("first", shares) if shares.mean() < 0.5 else ("last", 1 - shares)
        finding = (
            f"half of the labelled {self.unit}s lie in the {side} {max(np.median(reach), 0.01):.0%} of "
            f"{'their benchmark' if self._in_suite else 'the file'}"
        )
        return LabelCheck(_rank_sum_p_value(strata), finding)

    def _spread_check(self, labels: Array, plural: str) -> LabelCheck:
        """Test whether one group has too many or too few labels, or too many groups have none.

        A group's count is hypergeometric. The number of groups without labels is referred to the binomial
        with its exact mean, which has the larger variance. The tests are joined by Bonferroni's inequality.
        """
        benchmarks = self._benchmarks
        _, first, groups = np.unique(
            benchmarks * (labels.max() + 1) + labels, return_index=True, return_inverse=True
        )
        counts, sizes = np.bincount(groups, self.labelled).astype(int), np.bincount(groups)
        drawn, total = (np.bincount(benchmarks, each)[benchmarks[first]] for each in (self.labelled, None))
        alike, which = np.unique(
            np.column_stack([counts, sizes, drawn, total]).astype(int), axis=0, return_inverse=True
        )
        tails, chances_of_none = np.array([_hypergeometric(*row) for row in alike])[which.ravel()].T
        empty, expected_empty = (counts == 0).sum(), chances_of_none.sum()
        uneven = 2 * len(sizes) * tails.min()
        too_many_empty = special.bdtrc(empty - 1, len(sizes), min(expected_empty / len(sizes), 1))
        if too_many_empty <= uneven:
            finding = (
                f"the labels lie in {len(sizes) - empty:,} of the {len(sizes):,} {plural}, where a random "
                f"sample would reach about {len(sizes) - expected_empty:,.0f}"
            )
        else:
            at = tails.argmin()
            expected = sizes[at] * drawn[at] / total[at]
            finding = (
                f"one of the {len(sizes):,} {plural} has labels for {counts[at]:,} of its {sizes[at]:,} "
                f"{self.unit}s, where a random sample would give about {expected:,.0f}"
            )
        return LabelCheck(float(min(2 * min(uneven, too_many_empty), 1)), finding)


def _hypergeometric(count: int, size: int, drawn: int, total: int) -> tuple[float, float]:
    """Return the smaller tail at `count`, and the chance of 0, for a group's units among those drawn."""
    possible = np.arange(max(size + drawn - total, 0), min(size, drawn) + 1)
    table = [possible, size - possible, drawn - possible, total - size - drawn + possible]
    chances = special.softmax(-special.gammaln(np.add(table, 1)).sum(axis=0))
    smaller_tail = min(chances[possible <= count].sum(), chances[possible >= count].sum())
    return smaller_tail, chances[possible == 0].sum()


def _centred_ranks(values: Array) -> Floats:
    """Rank the values on a scale from -1/2 to 1/2, giving ties their mean rank."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[which] / len(values) - 0.5)


def _rank_sum_p_value(strata: list[tuple[Array, Array]]) -> float:
    """Test, on two sides, whether the labelled values rank within their strata as a random sample would.

    For n drawn from N, the sum of the centred ranks has the variance m2·n(N-n)/(N-1) and the third moment
    m3·n(N-n)(N-2n)/((N-1)(N-2)), where m2 and m3 are the ranks' own central moments. With rare events the
    sum is skewed and moves in large steps, so half a step is taken off it, and the tail is the larger of
    the normal's and that of the gamma distribution with these moments.
    """
    total = variance = third = step = 0.0
    for values, labelled in strata:
        size, drawn, ranks = len(values), int(labelled.sum()), _centred_ranks(values)
        spread = drawn * (size - drawn) / (size - 1)
        total += ranks[labelled].sum()
        variance += spread * np.mean(ranks**2)
        third += spread * np.mean(ranks**3) * float(ratio(size - 2 * drawn, size - 2))
        step = np.diff(np.unique(ranks)).max(initial=step)
    if not variance:
        return 1.0
    z, skew = max(abs(total) - step / 2, 0) / variance**0.5, np.sign(total) * third / variance**1.5
    tail = special.ndtr(-z)
    if skew > _NO_SKEW:
        shape = 4 / skew**2
        tail = max(tail, special.gammaincc(shape, shape + z * shape**0.5))
    return float(min(2 * tail, 1))


def suspect_labels(board: Leaderboard) -> pd.DataFrame:
    """Tabulate the `model` and `warning` of any whose gold labels do not look random, the worst first."""
    if "gold" not in board.outcomes.features:
        return pd.DataFrame(columns=["model", "warning"])
    checks = check_labels([board.outcomes[row] for row in range(len(board.models))], board.units.digits)
    return checks.assign(model=board.models).dropna(subset="warning").sort_values("sample_p_value")


def label_warning(board: Leaderboard, result: str) -> Iterator[str]:
    """Warn if some models' gold labels do not look like a random sample of prompts in the file's order.

    `result` names what may then be biased, such as "ranking".
    """
    suspect = suspect_labels(board)
    if len(suspect):
        yield (
            f"The gold labels of {listed(suspect['model'], 3)} do not look like a random sample, so the "
            f"corrected {result} may be biased. For {suspect['model'].iloc[0]}, "
            f"{suspect['warning'].iloc[0]}. Label a random sample of prompts, or of whole clusters."
        )
