"""Audit pilots that are drawn from real files, and score what the audits say against each file's own truth.

An audit at its default settings takes seconds, so few can be run. Intervals alone are cheap. So thousands of
pilots are sorted by which intervals hold the truth, and a few of each stratum are audited. Most go to the
rare strata in which the choice of method decides whether the truth is held.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import simkit
from experiments.findings.parts import Row, mean_row
from experiments.findings.real_pairs import PairSums
from simkit.analyses.audit.pairs import AuditedPair
from simkit.analyses.audit.verdicts import MethodsOnTrial
from simkit.estimators.robust_difference import RobustDifference
from simkit.simulators.resample import ResampledClusters

PREDICTED = ["clt", "cr0", "cr2", "korn_graubard", "hierarchical", "robust"]
RIVALS = [*PREDICTED[:-1], "wilson", "cluster_bootstrap"]
"""Those that cover at least `_SERIOUS` on a file define its middle stratum, which affects only SEs."""
_SERIOUS = 0.85
RULES = {"narrowest": 1, "wider": 0, "raised": 0}
"""The rules for leaving the default, each with the stratum in which it can lose or gain coverage."""
DRAWS = 3000  # pilots of one file, over all its held-out models
PAIRS, PAIR_DRAWS = 8, 2000  # of each kind; for each pair's true coverage
_AMOUNTS = {"prompts": 1, "units": "lognormal"}
HARD_POPULATIONS = {
    "30 prompts × 8 crossed values, a few of which never work": (
        "two_way",
        {"clusters": 30, "prompts": 1, "crossed_values": 8, "crossed_shape": "two_point", "crossed_icc": 0.3},
    ),
    "100 lognormal scores with a coefficient of variation of 2": (
        "cr2",
        {"clusters": 100, "score_cv": 2, **_AMOUNTS},
    ),
    "200 lognormal scores, of which one in 200 is 50 times as large": (
        "cr2",
        {"clusters": 200, "runaway": 0.005, **_AMOUNTS},
    ),
}
"""Populations whose extremes a pilot often lacks: a textbook method, and the simulator's settings."""
HARD_PILOTS, HARD_DRAWS = 40, 2000


@dataclass(frozen=True)
class RealFile:
    """A file of real results, and the pilots to draw from it."""

    folder: str
    audits: tuple[int, int, int]
    """For the pilots in which the default misses; in which only a rival does; and in which all hold."""
    clusters: int | None = None
    """In a pilot, if not as many as the file has."""
    name: str = "results.csv.gz"
    cluster: str | None = None

    def held_out(self, folder: Path) -> list[simkit.Outcomes]:
        """Return the second model, the fourth and so on, if they have results in every cluster."""
        prompts = folder / "prompts.csv.gz" if self.cluster == "subcluster" else None
        board = simkit.read(folder / self.name, prompts=prompts, cluster=self.cluster)
        models = list(board.outcomes[1::2] if len(board.models) > 1 else board.outcomes)
        return [each for each in models if each.summary.clusters == board.outcomes.layout.count]


FILES = {
    "tau-bench": RealFile("tau_bench_airline", (3, 14, 8)),
    "AIME": RealFile("aime_2025_II", (3, 14, 10)),
    "CRUXEval": RealFile("cruxeval", (3, 14, 8), 30, "results_temp0.8.csv.gz", "none"),
    "LiveBench": RealFile("livebench", (4, 7, 6)),
    "MMLU-Pro": RealFile("mmlu_pro", (4, 6, 5), 20, cluster="subcluster"),
}


def board_of(data: simkit.Outcomes) -> simkit.Leaderboard:
    """`data` is (models, prompts)."""
    models, prompts, clusters = (tuple(map(str, range(n))) for n in (*data.shape, data.layout.count))
    return simkit.Leaderboard(data, models, prompts, clusters, (0,) * len(models))


def _holds(interval: Any, truth: Any) -> Any:
    return (interval.low <= truth + 1e-12) & (truth - 1e-12 <= interval.high)


def _audited(pilot: simkit.Outcomes, truth: float, rng: np.random.Generator) -> dict[tuple[str, str], float]:
    """Audit one pilot at the default settings, and set each rule's interval beside the default's.

    `narrowest` takes the narrowest method that qualifies. `wider` takes robust_wide where that qualifies and
    the default does not. `raised` takes the default at the level that the audit says it needs. Otherwise each
    keeps the default.
    """
    table = simkit.audit(board_of(pilot[None]), rng=rng).audit.set_index("method")
    qualified, limits = table[table["qualifies"]], table[["low", "high"]].copy()
    limits.loc["raised"] = table.loc["robust", ["raised_low", "raised_high"]].to_numpy(float)
    held, widths = _holds(limits, truth), limits["high"] - limits["low"]
    short = "robust" not in qualified.index
    choices = {
        "narrowest": qualified["width"].idxmin() if len(qualified) else "robust",
        "wider": "robust_wide" if short and "robust_wide" in qualified.index else "robust",
        "raised": "raised" if pd.notna(widths["raised"]) else "robust",
    }
    row = {(name, "predicted"): table["coverage"][name] for name in PREDICTED}
    row |= {(name, "qualifies"): name in qualified.index for name in PREDICTED}
    for rule, chosen in choices.items():
        row[rule, "leaves"] = chosen != "robust"
        row[rule, "gain"] = int(held[chosen]) - int(held["robust"])
        row[rule, "width"] = widths[chosen] / widths["robust"]
    return row


def _stratified_mean(values: pd.Series, strata: Any, shares: Any, unseen: Any) -> tuple[float, float]:
    """Weight the strata's means by their shares, and return the result with its SE.

    A few audits that agree would show no variance. So in the strata marked `unseen`, where the value is 0 or
    one other, the variance is at least that of a share of 1/(n + 2).
    """
    groups = values.astype(float).groupby(strata)
    counts = groups.size()
    variances = np.maximum(groups.var(), np.asarray(unseen) * (counts + 1) / (counts + 2) ** 2)
    return shares @ groups.mean(), np.sqrt(shares**2 @ (variances / counts))


def policies(name: str, folder: Path) -> Iterator[Row]:
    """Measure the rules for leaving the default, and the audit's predictions, on pilots of one file."""
    file, rng = FILES[name], np.random.default_rng(zlib.crc32(name.encode()))
    models = file.held_out(folder)
    each = DRAWS // len(models)
    draws = [
        ResampledClusters(data=own.without_absent(), clusters=file.clusters)(each, rng) for own in models
    ]
    truth = np.repeat([draw.truth.value() for draw in draws], each)
    held = pd.DataFrame(
        {
            method: np.concatenate(
                [_holds(simkit.interval(d.outcomes, method, rng=rng), d.truth.value()) for d in draws]
            )
            for method in [*RIVALS, "robust"]
        }
    )
    strata = np.where(held["robust"], 1 + held.loc[:, held.mean() >= _SERIOUS].all(axis=1), 0)
    picked = np.concatenate(
        [rng.choice(np.flatnonzero(strata == at), n, False) for at, n in enumerate(file.audits)]
    )
    pilots = (draws[at // each].outcomes[at % each].without_absent() for at in picked)
    audits = pd.DataFrame(_audited(pilot, truth[at], rng) for pilot, at in zip(pilots, picked, strict=True))
    own, shares = strata[picked], np.bincount(strata) / len(strata)
    counts = {"models": len(models), "audits": len(picked), "misses": file.audits[0]}
    counts["misses flagged"] = (~audits["robust", "qualifies"][own == 0]).sum()
    yield from ((name, "all", measure, count, np.nan) for measure, count in counts.items())
    for method, measure in [key for key in audits if key[1] in ("qualifies", "leaves")]:
        yield name, method, measure, audits.pop((method, measure)).sum(), np.nan
    yield from (mean_row(name, method, "true", held[method]) for method in PREDICTED)
    *_, default, default_mcse = mean_row(name, "robust", "true", held["robust"])
    for (method, measure), values in audits.items():
        unseen = [measure == "gain" and stratum == RULES[method] for stratum in range(len(shares))]
        mean, mcse = _stratified_mean(values, own, shares, unseen)
        if measure == "gain":
            measure, mean, mcse = "coverage", default + mean, np.hypot(mcse, default_mcse)
        yield name, method, measure, mean, mcse


def differences(folder: Path) -> Iterator[Row]:
    """Set the audit of one pilot beside the default difference's true coverage, for pairs of LiveBench.

    Only the default is audited, which changes none of its figures.
    """
    rng = np.random.default_rng(0)
    pairs = [_on_shared_prompts(a, b) for a, b in combinations(FILES["LiveBench"].held_out(folder), 2)]
    by_skew = np.argsort([-abs(_skewness(pair)) for pair in pairs])
    by_coverage = np.argsort([_true_coverage(pair, rng)["robust"] for pair in pairs], kind="stable")
    kinds = {
        "at random": rng.choice(len(pairs), PAIRS, False),
        "most lopsided": by_skew[:PAIRS],
        "least covered": by_coverage[:PAIRS],
    }
    for kind, places in kinds.items():
        rows = pd.DataFrame(_audited_pair(pairs[place], rng) for place in places)
        yield kind, "robust", "pairs", len(rows), np.nan
        yield from (mean_row(kind, "robust", name, rows[name]) for name in ("true", "predicted", "worst"))
        yield mean_row(kind, "cr2", "true", rows["cr2"])
        yield from (
            (kind, "robust", name, rows[name].sum(), np.nan) for name in ("short", "truly short", "both")
        )


def hard_population(name: str) -> Iterator[Row]:
    """Count the pilots in which a method qualifies, beside its true coverage in their population."""
    (textbook, settings), rng = HARD_POPULATIONS[name], np.random.default_rng(zlib.crc32(name.encode()))
    methods, many = (
        [textbook, "robust"],
        simkit.simulate("beta", replications=HARD_DRAWS, rng=rng, **settings),
    )
    pilots = (board_of(many.outcomes[at][None]) for at in range(HARD_PILOTS))
    qualified = sum(simkit.audit(pilot, methods, rng=rng).audit["qualifies"] for pilot in pilots)
    for method, count in zip(methods, qualified, strict=True):
        held = _holds(simkit.interval(many.outcomes, method), many.truth.value())
        yield mean_row(name, method, "true", held)
        yield name, method, "qualifies", count, np.nan
        yield name, method, "audits", HARD_PILOTS, np.nan


def _on_shared_prompts(a: simkit.Outcomes, b: simkit.Outcomes) -> simkit.Outcomes:
    both = simkit.Outcomes([a.successes, b.successes], [a.trials, b.trials], a.clusters)
    return both.take((both.trials > 0).all(axis=0))


def _skewness(pair: simkit.Outcomes) -> float:
    gaps = pair.scores[0] - pair.scores[1]
    residuals = np.bincount(pair.clusters[0], gaps - gaps.mean())
    return (residuals**3).sum() / (residuals**2).sum() ** 1.5


def _true_coverage(pair: simkit.Outcomes, rng: np.random.Generator) -> dict[str, float]:
    """Measure the coverage of the default difference and of cr2, on resamples of a pair's clusters."""
    sums = PairSums.of(pair, 0, 1)
    found = sums.limits(rng.integers(sums.clusters, size=(PAIR_DRAWS, sums.clusters)))
    return {name: np.mean((low <= sums.truth) & (sums.truth <= high)) for name, (low, high) in found.items()}


def _audited_pair(pair: simkit.Outcomes, rng: np.random.Generator) -> dict[str, float]:
    """Audit one pilot of a pair. Its true coverage is measured afresh, since the pair may be chosen by it."""
    coverage, drawn = _true_coverage(pair, rng), ResampledClusters(data=pair)(1, rng).outcomes[0]
    true = coverage["robust"]
    trial = MethodsOnTrial({"robust": RobustDifference()}, 2, "new_clusters", "micro", 0.95, 2000, 0)
    pilot = AuditedPair("a", "b", "all", _on_shared_prompts(drawn[0], drawn[1]))
    row = pilot.tables(trial, lambda done: None)["differences"].iloc[0]
    short = not row["qualifies"]
    flags = {"short": short, "truly short": true < 0.93, "both": short and true < 0.93}
    found = {"predicted": row["coverage"], "worst": row["worst_coverage"]}
    return {"true": true, "cr2": coverage["cr2"], **found, **flags}
