"""The scenarios that `robust` is tuned on, and those that confirm it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scipy.stats import qmc

from experiments.findings.intervals import SHAPES, STRESS
from experiments.findings.parts import complete_models, sources

BOX = {name: (min(values), max(values)) for name, values in STRESS.items()}
"""The ranges that the stress grid spans. Clusters have 20 prompts on average."""
POINTS = 128  # in the box, and again in each family outside it; a power of 2, as Sobol's points need


@dataclass(frozen=True)
class Case:
    """A scenario under one average. Its `group` decides what coverage it must reach."""

    group: str
    simulator: str
    settings: dict[str, Any]
    average: str = "micro"


DIPS = [
    Case("found", "two_point", dict(zip(BOX, values, strict=True)))
    for values in ((50, 0.8, 0.3, 0.5), (100, 0.9, 0.3, 0), (95, 0.89, 0.284, 1))
]
"""Where `all_wilson` covers least, as far as is known: about three failing clusters are expected in each."""


def grid() -> Iterator[Case]:
    """Yield the 288 scenarios of experiment=stress, and again under macro where that differs from micro."""
    for simulator, values in itertools.product(SHAPES, itertools.product(*STRESS.values())):
        settings = dict(zip(STRESS, values, strict=True))
        yield Case("grid", simulator, settings)
        if settings["size_spread"]:
            yield Case("grid", simulator, settings, "macro")


def _between(low: float, high: float, position: float) -> float:
    """Interpolate on the log scale."""
    return float(low * (high / low) ** position)


def box(seed: int) -> Iterator[Case]:
    """Spread scenarios over the box, most thickly where coverage is least: two_point, and a high icc."""
    for place, (clusters, mean, icc, spread) in enumerate(qmc.Sobol(4, seed=seed).random(POINTS).tolist()):
        settings = {
            "clusters": round(_between(*BOX["clusters"], clusters)),
            "mean": 1 - _between(*(1 - each for each in BOX["mean"]), mean**2),
            "icc": BOX["icc"][1] - (BOX["icc"][1] - BOX["icc"][0]) * icc**4,
            "size_spread": spread,
        }
        yield Case("box", [*SHAPES, "two_point"][place % 4], settings)


def outside(seed: int) -> Iterator[Case]:
    """Spread scenarios beyond the box: any size, mean and icc; hard large clusters; a giant cluster."""
    for place, (a, b, c, d, e) in enumerate(qmc.Sobol(5, seed=seed).random(POINTS).tolist()):
        simulator, clusters = SHAPES[place % 3], round(_between(3, 150, a))
        prompts = round(_between(2, min(150, 3000 / clusters), e))
        sizes = {"clusters": clusters, "prompts": prompts, "size_spread": max(1.8 * d - 0.5, 0)}
        yield Case("far and wide", simulator, sizes | {"mean": 0.05 + 0.93 * b**0.7, "icc": 0.8 * c**1.5})
        usual = {"mean": 0.4 + 0.55 * b, "icc": 0.02 + 0.28 * c}
        if place < POINTS // 4:
            linked = {
                "clusters": round(_between(8, 120, a)),
                "size_spread": 0.5 + 0.7 * d,
                "size_link": 0.7 * e,
            }
            yield Case("large is hard", simulator, usual | linked)
            giant = [round(_between(200, 1000, d))] + [round(_between(4, 15, e))] * round(_between(5, 40, a))
            yield Case("one giant cluster", simulator, usual | {"sizes": giant})


def real(data: Path, held_out: bool) -> Iterator[Case]:
    """Resample every second complete model by name: the first, third and so on, or else the others."""
    files = {
        "MMLU-Pro": (sources(data / "mmlu_pro"), (8, 20)),
        "LiveBench": ({"file": str(data / "livebench" / "results.csv.gz")}, (18,)),
    }
    for name, (settings, counts) in files.items():
        models = sorted(complete_models(Path(settings["file"]).parent))[held_out::2]
        for model, clusters in itertools.product(models, counts):
            yield Case(name, "resample", settings | {"model": model, "clusters": clusters})


def all_cases(data: Path, seed: int, held_out: bool) -> list[Case]:
    """List the scenarios of every group."""
    return [*grid(), *box(seed), *DIPS, *outside(seed), *real(data, held_out)]
