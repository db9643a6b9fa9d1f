"""What is pinned of each built-in method and simulator: its numbers, by case and then by name."""

import itertools
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import simkit
from simkit.estimators.base import BuiltIn
from simkit.simulators.registry import SIMULATORS
from simkit.studies.registry import STUDIES
from tests.pins.benchmarks import (
    BATCHES,
    BY_FEATURE,
    FOR_THE_DEFAULT,
    ONE_MODEL,
    PAIRS_OF_BATCHES,
    TWO_MODELS,
    embeddings_of,
    labels_of,
    scattered,
    uniforms,
)
from tests.pins.generator import stable, stable_studies

TARGETS = ["new_clusters", "new_prompts", "these_prompts"]
AVERAGES = ["micro", "macro"]
LEVELS = [0.95, 0.8]

CLOSED_FORM = 1e-7
# For quadrature, root finding and single precision. A change of method moves their numbers by far more.
NUMERICAL = 1e-5
# Absolute errors, for numbers that are 0 in exact arithmetic. Four pinned lower limits of bhm_esc are a root
# search's last step above 0, of up to 1.4e-9.
ROUNDING, LAST_STEP = 1e-12, 2e-9
# The relative and absolute errors allowed to methods that are not in closed form.
TOLERANCES = {
    **dict.fromkeys(["hierarchical", "beta_binomial"], (NUMERICAL, ROUNDING)),
    **dict.fromkeys(["bhm_esc", "bayes_paired", "gee", "mixed_lm", "wild_bootstrap"], (NUMERICAL, LAST_STEP)),
}


@dataclass(frozen=True)
class Subject:
    """A built-in whose stored results are reused by its name and version."""

    kind: str
    built_in: type
    cases: Callable
    """A function that takes the built-in's name, and yields each case's name with its numbers."""
    tolerance: float = CLOSED_FORM
    error_at_zero: float = ROUNDING

    def __str__(self):
        return f"{self.kind}/{self.built_in.name}"

    def numbers(self):
        return {
            (case, name): float(value)
            for case, values in self.cases(self.built_in.name)
            for name, value in values.items()
        }


def _case(*parts):
    """Name a case from words and from mappings of settings."""
    words = [
        " ".join(f"{key}={value}".replace(" ", "") for key, value in part.items())
        if isinstance(part, dict)
        else str(part)
        for part in parts
    ]
    return ", ".join(filter(None, words))


def _checksum(values):
    """Reduce values to a weighted mean, which changes if any value does or if they change places."""
    values = np.ravel(values).astype(float)
    return np.average(values, weights=uniforms(len(values), root=17))


# Intervals on fixed data

OTHER_SETTINGS = {
    "cluster_bootstrap": [{"resamples": 99}],
    "wild_bootstrap": [{"weights": "rademacher"}, {"weights": "webb", "resamples": 99}],
    "gee": [{"covariance": "bias_reduced"}],
    "ppi": [{"lam": 0.4}],
    "bayes_paired": [{"correlation_prior": "uniform"}],
    "beta_pooled": [{"prior": (0.5, 2)}],
    "beta_binomial": [{"prior": (0.5, 2)}, {"prior": "learned"}],
    "hierarchical": [{"icc_prior": (2, 5)}, {"mean_prior": (1, 1), "concentration_prior": (1, 1)}],
    "anytime": [{"largest_cluster": 400}],
    "bhm_esc": [{"preset": "paper"}, {"linkage": "ward", "count_prior": "inverse", "prompt_icc": 0.2}],
}
FOR_OTHER_SETTINGS = ["unequal clusters", "unequal generations", "all 1"]


def _numbers(interval):
    """List an interval's numbers by field.

    A batch gives a checksum for each field, in which NaN counts as 3 and rounding near 0 is lost.
    """
    names = "estimate", "low", "high", "se", "df", "p_value"
    found = {name: value for name in names if (value := getattr(interval, name)) is not None}
    if np.ndim(interval.estimate):
        found = {name: _checksum(1 + np.nan_to_num(values, nan=3)) for name, values in found.items()}
        found["axes"] = np.ndim(interval.estimate)
    if withheld := np.count_nonzero(interval.reason != ""):
        found["withheld"] = withheld
    return found


def _answers(case, function, *arguments, targets=TARGETS, **settings):
    """Yield a method's numbers for every target, average and level, once for targets that all agree.

    A method that was built for one target is asked about the others at the first average and level only.
    """
    study = STUDIES["coverage" if function is simkit.interval else "comparison"]
    has_one_answer = len(targets) > 1 and study.known[arguments[-1]].built_for
    for place, (average, level) in enumerate(itertools.product(AVERAGES, LEVELS)):
        found = {}
        for target in targets[:1] if has_one_answer and place else targets:
            asked = {"target": target, "average": average, "confidence_level": level}
            found[target] = _numbers(function(*arguments, rng=stable(), **asked, **settings))
        rows = [list(values.values()) for values in found.values()]
        if len(targets) > 1 and all(np.array_equal(row, rows[0], equal_nan=True) for row in rows):
            found = {"any target": found[targets[0]]}
        for target, values in found.items():
            yield _case(case, average, level, target), values


def _designs_for(method):
    """Yield the name, the two models and the settings of each case of a feature that a method uses."""
    for feature in sorted(method.uses & BY_FEATURE.keys()):
        for case, pair in BY_FEATURE[feature].items():
            for settings in [{}, *OTHER_SETTINGS.get(method.name, [])]:
                yield _case(case, settings), pair, settings
    if method.name == "robust":
        yield from ((case, pair, {}) for case, pair in FOR_THE_DEFAULT.items())


def _scores(name):
    """Yield the cases of a method for one model's score."""
    for settings in [{}, *OTHER_SETTINGS.get(name, [])]:
        for case in FOR_OTHER_SETTINGS if settings else ONE_MODEL:
            data = ONE_MODEL[case]
            yield from _answers(_case(case, settings), simkit.interval, data, name, **settings)
    for case, data in BATCHES.items():
        yield from _answers(case, simkit.interval, data, name)
    for case, (data, _), settings in _designs_for(STUDIES["coverage"].known[name]):
        yield from _answers(case, simkit.interval, data, name, **settings)
    yield "defaults", _numbers(simkit.interval(ONE_MODEL["unequal clusters"], name, rng=stable()))


def _scores_with_embeddings(name):
    """Yield the cases of a method that needs embeddings. Each fit is slow, so there are fewer."""
    usual = [*FOR_OTHER_SETTINGS, "lone prompts", "fractional generations", "all 0", "absent prompts"]
    for settings in [{}, *OTHER_SETTINGS[name]]:
        for case in FOR_OTHER_SETTINGS if settings else usual:
            data = ONE_MODEL[case]
            own = {"embeddings": embeddings_of(data.clusters), "targets": ["new_prompts"]}
            yield from _answers(_case(case, settings), simkit.interval, data, name, **own, **settings)
    yield from _clustering(name)


def _differences(name):
    """Yield the cases of a method for a difference."""
    for case, (first, second) in (TWO_MODELS | PAIRS_OF_BATCHES).items():
        yield from _answers(case, simkit.difference, first, second, name)
    for settings, case in itertools.product(
        OTHER_SETTINGS.get(name, []), ["unequal clusters", "lone prompts"]
    ):
        yield from _answers(_case(case, settings), simkit.difference, *TWO_MODELS[case], name, **settings)
    for case, pair, settings in _designs_for(STUDIES["comparison"].known[name]):
        yield from _answers(case, simkit.difference, *pair, name, **settings)
    yield "defaults", _numbers(simkit.difference(*TWO_MODELS["lone prompts"], name, rng=stable()))


# Methods that only a study runs. Their benchmarks are made here, so that no simulator's version matters.


def _study(study, method, case, by, **arguments):
    """Run a study, and yield one method's measures for each value of the columns `by`."""
    with stable_studies():
        table = simkit.run_study(study, **arguments)
    table = table[table["method"] == method]
    for keys, rows in table.groupby(by):
        yield _case(*case, *keys), dict(sorted(zip(rows["measure"], rows["value"], strict=True)))


def _repeated(replications, data, thetas, embeddings=None):
    """Make a draw that has the same benchmark in every replication."""

    def tiled(array):
        return np.broadcast_to(array, (replications, *np.shape(array)))

    outcomes = data.replace(successes=tiled(data.successes))
    score = thetas.mean(axis=-1)
    truth = simkit.Truth(score, score, score, thetas=thetas, clusters=data.clusters)
    return simkit.Draw(outcomes, truth, None if embeddings is None else tiled(embeddings))


@simkit.batched
def embedded(*, replications, rng, case):
    data = ONE_MODEL[case]
    thetas = 0.2 + 0.75 * uniforms(data.clusters.max() + 1, root=5)[data.clusters]
    return _repeated(replications, data, thetas, embeddings_of(data.clusters))


def _clustering(name):
    variants = [("unequal generations", {}), ("absent prompts", {}), ("all 1", {})]
    if name != "sample_mean":
        variants.append(("unequal generations", {"preset": "paper"}))
    for case, settings in variants:
        yield from _study(
            "clustering",
            name,
            ["study", case, settings],
            ["average", "confidence_level"],
            simulator=embedded,
            settings={"case": case},
            methods={name: {"name": name, **settings}},
            average=AVERAGES,
            confidence_level=LEVELS,
            replications=1,
        )


@simkit.batched
def prompts(*, replications, rng, certain=False):
    thetas = np.array([0, 1, 1, 0, 1, 1] if certain else [0.1, 0.5, 0.7, 0.9, 0.97, 1])
    return _repeated(replications, simkit.Outcomes(np.rint(8 * thetas), 8), thetas)


# A batch breaks ties as the CPU's sorting does, so its prompts are certain, and tied ones interchangeable.
# With an uneven prior, gains for the mean theta are never equal but for rounding.
ALLOCATIONS = [
    ({}, {}),
    ({}, {"threshold": 0.6, "prior": "learned", "budgets": [9]}),
    ({}, {"threshold": None, "prior": (0.7, 0.4), "precision": 0.07}),
    ({}, {"threshold": 0.8, "replace": False}),
    ({"certain": True}, {"threshold": 0.7, "batch": 6}),
]


def _allocation(name):
    for settings, own in ALLOCATIONS:
        yield from _study(
            "allocation",
            name,
            [settings, own],
            ["budget", "confidence_level"],
            simulator=prompts,
            settings=settings,
            study_settings={"budgets": [12, 30], **own},
            methods=name,
            confidence_level=LEVELS,
            replications=10,
        )


@simkit.batched
def models(*, replications, rng, scores):
    """Simulate six close models, with one prompt absent and one that all fail.

    Fractional scores leave no ties for rounding to break.
    """
    labels = labels_of([2, 1, 5, 9, 23] if scores == "fractional" else [3, 1, 8])
    abilities = np.linspace(0.53, 0.47, 6)
    thetas = abilities[:, None] + 0.5 * (uniforms(6, labels.max() + 1)[:, labels] - 0.5)
    luck = rng.random((replications, *thetas.shape))
    successes = (thetas + luck) / 2 if scores == "fractional" else luck < thetas
    trials = np.ones(len(labels), dtype=int)
    successes[..., [4, 7]] = trials[4] = 0
    outcomes = simkit.Outcomes(successes, trials, labels)
    return simkit.Draw(outcomes, simkit.Truth(abilities))


def _ranking(name, scores, own, by, **arguments):
    shared = {"simulator": models, "settings": {"scores": scores}, "methods": "paired"}
    return _study("ranking", name, [scores], by, study_settings=own, **shared, **arguments)


def _reweighting(name):
    for scores, own in ("fractional", {}), ("0/1", {"schemes": ["micro", "macro", "leave_one_out"]}):
        own = {"dependence": "none", "draws": 3, **own}
        yield from _ranking(name, scores, own, ["scheme", "average"], average=AVERAGES, replications=25)


def _dependence(name):
    for scores, extent in ("fractional", "quick"), ("0/1", "full"):
        own = {"schemes": [], "dependence": extent, "shuffles": 19}
        by = ["null", "confidence_level"]
        yield from _ranking(name, scores, own, by, confidence_level=[*LEVELS, 0.5], replications=100)


# Simulators

OBSERVED = [
    {"dimensions": 3},
    {"dimensions": 3, "separation": 1, "unrelated": 0.3},
    {"label_noise": 0.3, "label_merge": 2, "label_split": 3},
    {"false_positive": 0.2, "false_negative": 0.1},
]
DESIGNS = [
    {},
    {"prompts": 1, "generations": 4},
    {"prompts": 6, "size_spread": 0.8},
    {"size_pool": [2, 2, 5, 30], "generations": 2},
    {"prompts": 4, "duplicates": 0.4, "dimensions": 3},
    *OBSERVED,
]
GOLD = [
    {"gold_labels": 7, "false_positive": 0.2, "false_negative": 0.1, "judge_icc": 0.3},
    {"gold_share": 0.4, "gold_by": "clusters"},
]
SMALL = {"prompts": 3, "generations": 2, "false_positive": 0.2, "false_negative": 0.1}
UNITS = [
    SMALL | {"units": "rubric"},
    SMALL | {"units": "lognormal"},
    SMALL | {"units": "gamma", "magnitude": 5, "score_cv": 0.5, "runaway": 0.1},
    SMALL | {"units": "penalty", "gold_share": 0.3},
]
SUITES_AND_CROSSED = [
    {"clusters": 4, "prompts": 3} | each
    for each in (
        {"benchmarks": 3},
        {"benchmarks": 2, "benchmark_spread": 1, "benchmark_ratio": 2, "size_spread": 0.5, **GOLD[1]},
        {"crossed_values": 3},
        {"crossed_values": 5, "crossed_shape": "two_point", "crossed_icc": 0.5, "missing_cells": 0.3},
        {"crossed_values": 2, "crossed_shape": "logit_normal", "benchmarks": 2, **GOLD[0]},
        {"crossed_values": 2, "crossed_interaction": 0.4, "benchmarks": 2, "crossed_shared": False},
    )
]
OF_ONE_MODEL = [
    *DESIGNS,
    *GOLD,
    *UNITS,
    {"prompts": 4, "prompt_icc": 0.3, "generations": 3, "duplicates": 0.4},
    {"prompts": 4, "prompt_icc": 1},
    {"prompts": 4, "parts": 5, "generations": 2},
]
OF_A_POPULATION = [
    *SUITES_AND_CROSSED,
    *OF_ONE_MODEL,
    {"sizes": [1, 3, 20]},
    {"icc": 0},
    {"mean": 0.3, "icc": 0.6},
    {"mean": 0.99, "icc": 0.3},
    {"size_spread": 1, "size_link": 0.7, "icc": 0.3},
    {"clusters": 3, "prompts": 500, "size_spread": 0.5, "size_link": -1},
    {"size_pool": [2, 2, 5, 30], "size_link": -0.5, "icc": 0.3},
]
SIMULATED = {
    "beta": OF_A_POPULATION,
    "logit_normal": OF_A_POPULATION,
    "two_point": OF_A_POPULATION,
    "mixture": [*OF_A_POPULATION, {"extreme": 1, "extreme_part": 0.8, "icc": 0.4}, {"extreme_part": 1}],
    "fixed": [*OF_ONE_MODEL, {"thetas": [0, 0.6, 1], "sizes": [1, 3, 20]}],
    "leaderboard": [
        *DESIGNS,
        *SUITES_AND_CROSSED,
        UNITS[0] | GOLD[0] | {"judge_favour": 0.3},
        {
            "prompts": 2,
            "benchmarks": 2,
            "benchmark_by_model": 2,
            "crossed_values": 2,
            "crossed_by_model": 0.7,
        },
        {"models": 2, "mean": 0.95, "gap": 0.03, "sizes": [1, 3, 20]},
        {"scores": [0.2, 0.7, 0.7], "cluster_sd": 2, "prompt_sd": 0, "interaction_sd": 1},
        {"clusters": 5, "redundant": 2, "overweight": 2.5},
    ],
    "irt": [
        *DESIGNS,
        SUITES_AND_CROSSED[4] | {"units": "rubric"},
        {"models": 1, "mean": 0.3, "size_spread": 0.5},
        {"scores": [0.2, 0.7, 0.7], "skills": 0, "discrimination_sd": 0.8, "interaction_sd": 1},
        {"skills": 2, "skill_sd": 1.5, "skill_icc": 0.9, "cluster_sd": 0.1, "prompt_sd": 2},
        {"clusters": 5, "redundant": 2, "overweight": 2.5},
    ],
    "resample": [
        {},
        {"clusters": 9, "model": "first"},
        {"prompts": 3},
        {"prompts": 3, "model": "second"},
        *GOLD,
        *({"model": "first"} | each for each in OBSERVED),
    ],
    "recorded": [{"model": "second"}, *({"model": "first"} | each for each in OBSERVED)],
}


FITTED = [
    {},
    {"skills": 0, "clusters": 3},
    {"prompts": 3, "generations": 2},
    {"model": "b"},
    {"cluster": "none"},
]


def _drawn(name, variants=None, **given):
    """Yield checksums of a simulator's draws and truths under each of its pinned settings."""
    for settings in variants or SIMULATED[name]:
        draw = simkit.simulate(name, replications=3, rng=stable(), **given, **settings)
        data, case = draw.outcomes, _case(settings) or "defaults"
        arrays = {"successes": data.successes, "trials": data.trials, "labels": data.clusters}
        arrays |= {"thetas": draw.truth.thetas, "clusters": draw.truth.clusters}
        arrays |= {"crossed": data.crossed, "benchmarks": data.benchmarks, "prompts": data.prompts}
        for key in ("gold", "variances"):
            arrays[key] = None if (known := getattr(data, key)) is None else np.nan_to_num(known, nan=-1)
        if draw.embeddings is not None:
            arrays["embeddings"] = 10 + draw.embeddings.astype(float)  # they have single precision
        yield _case(case, "draws"), {key: _checksum(each) for key, each in arrays.items() if each is not None}
        for average in AVERAGES:
            targets = [target for target in TARGETS if (target, average) in draw.truth.known()]
            truths = {target: _checksum(draw.truth.value(target, average)) for target in targets}
            yield _case(case, "truth", average), truths


def _drawn_from_a_file(name, results=None, variants=None):
    sizes = [1, 3, 4, 9]
    results = results or {
        "first": scattered(sizes, [2, 1, 3]),
        "second": scattered(sizes, [1, 2, 0, 4], root=3),
    }
    tables = [
        pd.DataFrame({"successes": data.successes, "trials": data.trials, "cluster": data.clusters})
        .assign(model=model)
        .query("trials > 0")
        for model, data in results.items()
    ]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "results.csv")
        pd.concat(tables).to_csv(file, index_label="prompt_id")
        yield from _drawn(name, variants, file=str(file))


def _resampled(name):
    """Yield the cases of a plain file, and then of a crossed suite of grades with gold labels."""
    yield from _drawn_from_a_file(name)
    cell = np.arange(60)
    labels = {"prompt_id": cell // 3, "template": cell % 3, "cluster": np.minimum(cell // 9, 5)}
    table = pd.DataFrame(labels).assign(suite=np.digitize(cell, [18, 45]), score=1 + cell * 7 % 10)
    reading = {"benchmark": "suite", "crossed": "template", "gold": "human", "range": [1, 10]}
    variants = [{"gold_share": 0.5}, {"clusters": 4, "crossed_values": 2}, {"prompts": 2}]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "results.csv")
        table.assign(human=1 + cell * 3 % 10)[cell % 7 > 0].to_csv(file, index=False)
        yield from _drawn(name, [reading | each for each in variants], file=str(file))


def _drawn_and_fitted(name):
    """Yield the cases of a simulator that is set by hand, and then fitted to one generation and to three."""
    yield from _drawn(name)
    labels = labels_of([12, 20, 30, 45, 13])
    effects = uniforms(7, 5)[:, labels] + 2 * uniforms(len(labels), root=3) + uniforms(7, 1, root=5)
    passes = uniforms(7, len(labels), 3, root=7) < effects[..., None] / 4
    for trials in 1, 3:
        successes = passes[..., :trials].sum(axis=-1)
        results = {
            model: simkit.Outcomes(own, trials, labels)
            for model, own in zip("abcdefg", successes, strict=True)
        }
        for case, numbers in _drawn_from_a_file(name, results, FITTED):
            yield _case(f"fitted to {trials}", case), numbers
    # Three groups of models each share a skill, so that the fit needs several factors.
    labels = labels_of([200, 300])
    passes = uniforms(7, 500, root=7) < uniforms(500, 3, root=3).T[np.arange(7) % 3]
    results = {model: simkit.Outcomes(own, 1, labels) for model, own in zip("abcdefg", passes, strict=True)}
    for case, numbers in _drawn_from_a_file(name, results, FITTED[:2]):
        yield _case("fitted to skills", case), numbers


def built_in_methods(base=BuiltIn):
    """Find every class of the package that has a name and a version, whether or not a study lists it.

    Those of the analyses are left out: they store no results, so their versions mean nothing.
    """
    is_stored = base.__module__.startswith("simkit.") and not base.__module__.startswith("simkit.analyses.")
    found = {base} if hasattr(base, "name") and is_stored else set()
    return found.union(*map(built_in_methods, base.__subclasses__()))


def _subjects():
    scores = STUDIES["coverage"].known
    for name, method in scores.items():
        cases = _scores_with_embeddings if name == "bhm_esc" else _scores
        yield Subject("scores", method, cases, *TOLERANCES.get(name, ()))
    for name, method in STUDIES["comparison"].known.items():
        yield Subject("differences", method, _differences, *TOLERANCES.get(name, ()))
    for name, method in STUDIES["clustering"].known.items():
        if name not in scores:
            yield Subject("clustering", method, _clustering, NUMERICAL)
    for method in STUDIES["allocation"].known.values():
        yield Subject("allocation", method, _allocation, NUMERICAL)
    by_name = {method.name: method for method in built_in_methods()}
    yield Subject("ranking", by_name["reweighting"], _reweighting)
    yield Subject("ranking", by_name["dependence"], _dependence)
    for simulator in SIMULATORS.values():
        if simulator.name == "irt":
            yield Subject("simulators", simulator, _drawn_and_fitted, NUMERICAL)
        elif simulator.name == "resample":
            yield Subject("simulators", simulator, _resampled)
        else:
            yield Subject(
                "simulators", simulator, _drawn_from_a_file if hasattr(simulator, "file") else _drawn
            )


SUBJECTS = list(_subjects())
