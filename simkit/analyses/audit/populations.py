"""The populations for an audit of results that the fitted simulators cannot describe.

Those know one level of clusters, a finite range and a judge that is right. For a crossed factor, a suite,
gold labels or unbounded scores, the results are resampled, and drawn again with fitted normal effects.
"""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from simkit.core.arrays import Array, Floats
from simkit.core.errors import InputError
from simkit.core.numbering import benchmark_numbers, prompt_count
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Target
from simkit.core.truth import Draw
from simkit.estimators.judge import Correction
from simkit.planning.suite_pilot import PilotSuite
from simkit.simulators.base import Simulator
from simkit.simulators.pilot_cells import PilotCells
from simkit.simulators.resample import OwnPrompts, ResampledClusters

FITTED_EFFECTS = "fitted_effects"
"""The name of the scenario that `PilotCells` draws."""


def design_populations(
    data: Outcomes, target: Target, imputations: int, rng: np.random.Generator
) -> dict[str, list[Simulator]]:
    """Build the simulators of each scenario for one model's results, which have no absent prompt.

    The first scenario gives the audit's `coverage`. The fitted one is left out if the results cannot show its
    variances, or if whole clusters were labelled.
    """
    whole_clusters = data.gold is not None and _labels_whole_clusters(data)
    populations: dict[str, list[Simulator]] = {}
    if target != "these_prompts":
        complete, hiding = [data], dict[str, Any]()
        if data.gold is not None and (share := float(np.isfinite(data.gold).mean())) < 1:
            complete = [with_imputed_gold(data, whole_clusters, rng) for _ in range(imputations)]
            hiding = {"gold_share": share, "gold_by": "clusters" if whole_clusters else "prompts"}
        populations["resample"] = [_resampled(each, target, hiding) for each in complete]
    with suppress(InputError):
        pilot = PilotSuite.of([data], target)
        labels = tuple(each.scores.shape[1] for each in pilot.benchmarks)
        if not whole_clusters and (pilot.separable or target != "these_prompts"):
            populations[FITTED_EFFECTS] = [PilotCells(pilot=pilot, design=data, label_counts=labels)]
    if not populations:
        raise InputError(
            "an audit of these results for these_prompts needs several generations for each prompt, and no "
            "gold labels: give another --target"
        )
    return populations


def has_clusters(data: Outcomes) -> bool:
    """Say whether any cluster has several prompts in one benchmark."""
    return any(prompt_count(part) > len(np.unique(part.layout.codes)) for part in data.by_benchmark)


def _labels_whole_clusters(data: Outcomes) -> bool:
    """Say whether the gold labels are on a sample of clusters, where that is not also one of single cells."""
    grouped = [part for part in data.by_benchmark if part.summary.sizes.max() > 1]
    return bool(grouped) and all(Correction.of(part, "micro").by_whole_clusters for part in grouped)


@dataclass(frozen=True)
class _UngroupedPrompts(OwnPrompts):
    """Prompts drawn from one cluster, under the same crossed values, and each shown as a cluster."""

    def _as_observed(self, outcomes: Outcomes, *more: Any, **named: Any) -> Draw:
        return super()._as_observed(outcomes.replace_trusted(clusters=outcomes.prompt_layout), *more, **named)


def _resampled(data: Outcomes, target: Target, hiding: dict[str, Any]) -> Simulator:
    """Resample what the target draws again. `hiding` has the settings that hide most of the gold labels."""
    if target == "new_clusters":
        return ResampledClusters(data=data, **hiding)
    if has_clusters(data):
        return OwnPrompts(data=data, **hiding)
    return _UngroupedPrompts(data=data.replace(clusters=np.zeros(data.shape, dtype=int)), **hiding)


def with_imputed_gold(data: Outcomes, whole_clusters: bool, rng: np.random.Generator) -> Outcomes:
    """Give each unlabelled prompt the label of a random donor that the judge scored alike (a hot deck).

    The donor is from the same benchmark. If the prompt's cluster has m donors, it is one of those with the
    chance m/(m + 1), so that the judge errs by cluster as it was seen to. If `whole_clusters` were labelled,
    each of the others borrows the donors of a random one. With no donor, the judge is taken to be right.
    """
    assert data.gold is not None
    gold, labelled, clusters = data.gold.copy(), np.isfinite(data.gold), data.clusters.copy()
    suite = benchmark_numbers(data)
    for benchmark in np.unique(suite):
        own = np.flatnonzero(suite == benchmark)
        if whole_clusters:
            lenders = np.unique(clusters[own][labelled[own]])
            borrowed = rng.choice(lenders, data.layout.count)[clusters[own]]
            clusters[own] = np.where(np.isin(clusters[own], lenders), clusters[own], borrowed)
        bands = _score_bands(data.scores[own], labelled[own])
        for band in np.unique(bands):
            alike = own[bands == band]
            donors, lacking = alike[labelled[alike]], alike[~labelled[alike]]
            gold[lacking] = (
                gold[_drawn_donors(donors, lacking, clusters, rng)] if donors.size else data.scores[lacking]
            )
    return data.replace_trusted(gold=gold)


def _score_bands(scores: Floats, labelled: Array) -> Array:
    """Number the judge's distinct scores; or, if L labels are too few for that, √L bands of equal count."""
    distinct, codes = np.unique(scores, return_inverse=True)
    count = max(round(math.sqrt(labelled.sum())), 2)
    if len(distinct) <= count:
        return codes
    return np.searchsorted(np.quantile(scores[labelled], np.arange(1, count) / count, method="lower"), scores)


def _drawn_donors(donors: Array, lacking: Array, clusters: Array, rng: np.random.Generator) -> Array:
    """Draw a donor for each prompt: one of its cluster's m donors, or with the chance 1/(m + 1) any donor."""
    donors = donors[np.argsort(clusters[donors], kind="stable")]
    start, end = (np.searchsorted(clusters[donors], clusters[lacking], side) for side in ("left", "right"))
    places = rng.integers(start, end + 1)
    return np.asarray(donors[np.where(places < end, places, rng.integers(len(donors), size=len(lacking)))])
