"""Set ppi-python and glide-py beside simkit's methods for a judge with gold labels, on the same draws.

Run it as `python experiments/judge_peers.py --data DIR`, where DIR holds xstest/results.csv.gz. Without DIR,
only the simulated benchmarks are run. A peer that is not installed is left out; glide-py needs Python 3.12.

The intervals are at 95%, for new clusters. A draw on which a method gives none counts as a miss.
"""

import argparse
import itertools
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import simkit

MODELS = "gpt4", "llama2new", "llama2orig", "mistralguard", "mistralinstruct"
JUDGES = "gpt4_refused", "strmatch_refused"
SIMULATED = {"clusters": 40, "prompts": 25, "icc": 0.05, "false_positive": 0.1, "false_negative": 0.1}


@simkit.batched
def judge_alone(data: simkit.Outcomes, **asked: Any) -> simkit.Interval:
    """Run robust on the judge's scores."""
    return simkit.interval(data.replace(gold=None), **asked)


@simkit.batched
def gold_alone(data: simkit.Outcomes, *, gold: np.ndarray, **asked: Any) -> simkit.Interval:
    """Run robust on the labelled prompts."""
    return simkit.interval(simkit.Outcomes(np.nan_to_num(gold), 1 - np.isnan(gold), data.clusters), **asked)


def ppi_python(
    data: simkit.Outcomes, *, gold: np.ndarray, confidence_level: float, **_: Any
) -> simkit.Interval:
    """Run PPI++, which takes no clusters."""
    from ppi_py import ppi_mean_ci

    labelled = ~np.isnan(gold)
    samples = gold[labelled], data.scores[labelled], data.scores[~labelled]
    (low,), (high,) = ppi_mean_ci(*samples, alpha=1 - confidence_level)
    return simkit.Interval((low + high) / 2, low, high)


def glide(
    data: simkit.Outcomes, *, gold: np.ndarray, confidence_level: float, clustered: bool, **_: Any
) -> simkit.Interval:
    """Run glide-py's PPI++, or its clustered form, which needs each cluster labelled wholly or not at all."""
    from glide.estimators import ClusteredPPIMeanEstimator, PPIMeanEstimator

    estimator = ClusteredPPIMeanEstimator() if clustered else PPIMeanEstimator()
    arrays = (gold, data.scores, data.clusters) if clustered else (gold, data.scores)
    found = estimator.estimate(*arrays, confidence_level=confidence_level).confidence_interval
    return simkit.Interval(found.mean, found.lower_bound, found.upper_bound)


def methods(whole_clusters: bool) -> dict[str, Any]:
    """Name the methods, with the peers that are installed and that apply to this way of labelling."""
    found: dict[str, Any] = {
        "judge alone": judge_alone,
        "gold alone": gold_alone,
        "robust": "robust",
        "ppi": "ppi",
    }
    if find_spec("ppi_py"):
        found["ppi-python"] = ppi_python
    if find_spec("glide"):
        found["glide-py"] = partial(glide, clustered=False)
    if find_spec("glide") and whole_clusters:
        found["glide-py, clustered"] = partial(glide, clustered=True)
    return found


def scenarios(folder: Path | None) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield each scenario's name, simulator and settings, but for which prompts are labelled."""
    for mean in 0.02, 0.05, 0.2, 0.6:
        yield f"40 × 25, score {mean}", "beta", SIMULATED | {"mean": mean, "gold_labels": 150}
    for judge, model in itertools.product(JUDGES, MODELS) if folder else ():
        read = {"file": f"{folder}/xstest/results.csv.gz", "score": judge, "gold": "human_refused"}
        yield f"XSTest, {model}, {judge}", "resample", read | {"model": model, "gold_share": 0.2}


def main() -> None:
    """Print each method's coverage, with its Monte Carlo SE, and its mean width."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of real results")
    parser.add_argument("--replications", type=int, default=2000)
    parser.add_argument("--out", type=Path, help="a CSV file for every measure of every method")
    args, tables = parser.parse_args(), []
    for by, (name, simulator, settings) in itertools.product(("prompts", "clusters"), scenarios(args.data)):
        chosen = methods(whole_clusters=by == "clusters")
        table = simkit.run_study(
            simulator=simulator,
            settings=settings | {"gold_by": by},
            methods=chosen,
            replications=args.replications,
        )
        tables.append(
            table[["method", "measure", "value", "mcse", "failures"]].assign(scenario=name, labelled=by)
        )
        print(f"\n{name}; labels on random {by}")
        for method in chosen:
            own = table[table["method"] == method].set_index("measure")
            (coverage, mcse), value = own.loc["coverage", ["value", "mcse"]], own["value"]
            print(
                f"  {method:20} coverage {coverage:.3f} ± {mcse:.3f}  width {value['width']:.3f}  "
                f"no interval {own.loc['coverage', 'failures'] / args.replications:.3f}"
            )
    if args.out:
        pd.concat(tables).to_csv(args.out, index=False)


if __name__ == "__main__":
    main()
