"""Measure which intervals cover on simulated benchmarks like the user's own."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import compress
from numbers import Integral

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from simkit.analyses.audit.auditor import Auditor, can_be_fitted
from simkit.analyses.audit.populations import FITTED_EFFECTS, has_clusters
from simkit.analyses.designs import best_models_first
from simkit.analyses.phrases import UNBOUNDED_ASSUMPTION, lacking_benchmarks
from simkit.analyses.result import Result, stacked_by_model
from simkit.core.arrays import Seed, generator
from simkit.core.errors import InputError, check_whole, counted, listed
from simkit.core.leaderboard import Leaderboard, check_board
from simkit.core.outcomes import Outcomes
from simkit.core.progress import Progress, part_of
from simkit.core.targets import Average, Target, check_question, serves
from simkit.core.units import Units
from simkit.engine.methods import LabelledMethod, Methods, labelled_methods, method_config
from simkit.engine.tasks import Task
from simkit.estimators.base import Method, capabilities, takes_embeddings
from simkit.estimators.registry import METHODS
from simkit.estimators.usable import NEEDS_BOUNDS
from simkit.planning.suite_pilot import FEWEST_PILOT_LABELS

_MAX_PROMPTS = 1_000_000  # for one model; a judgement, since an audit's time grows with the prompts
# The others are audited only when named. They take a millisecond or more for each simulated benchmark, but
# for anytime, which is built for repeated looks.
_USUAL_METHODS = [
    name for name, kind in METHODS.items() if not kind.slow and name not in ("wild_bootstrap", "anytime")
]
_ONLY_WITH = {"two_way": "crossed", "ppi": "gold"}  # the feature without which a method is not a usual one


@dataclass(frozen=True, eq=False)
class Audit(Result):
    """The result of `audit`. docs/audit.md describes the columns of its tables.

    Attributes
    ----------
    audit : DataFrame
        For each model and method: its coverage under the best fit and at worst, whether it qualifies, whether
        it is recommended, and its interval on the real results.
    fits : DataFrame
        Each model's best-fitting simulator, and the ``simkit run`` command that repeats its coverage.
    scenarios : DataFrame
        Each method's coverage and width under every shape of population that was simulated.
    checks, profiles : DataFrame
        The real benchmark beside the simulated ones: seven statistics, and quantiles of the clusters' scores.
    notes : tuple of str
        What was assumed or left out, and where the fit is poor.
    labelled : bool
        Whether the prompts have cluster labels. If not, each prompt is its own cluster.
    features : frozenset of str
        Which of "crossed", "benchmarks", "gold" and "unbounded" the results have.
    units : Units
        The scores' `bounds`, whether `lower_is_better`, and the `digits` that they are shown with.

    Examples
    --------
    >>> import pandas as pd
    >>> import simkit
    >>> results = pd.DataFrame({"prompt_id": range(200), "cluster": [f"c{n // 20}" for n in range(200)]})
    >>> results["score"] = [int(n % 20 <= 2 * (n // 20)) for n in range(200)]  # from 5% to 95% by cluster
    >>> result = simkit.audit(simkit.read(results), ["clt", "robust_wide"], replications=200)
    >>> result.fits[["clusters", "total_prompts"]]
       clusters  total_prompts
    0        10            200
    """

    audit: pd.DataFrame
    fits: pd.DataFrame
    scenarios: pd.DataFrame
    checks: pd.DataFrame
    profiles: pd.DataFrame
    notes: tuple[str, ...]
    labelled: bool
    features: frozenset[str] = frozenset()
    units: Units = field(default_factory=Units)


def audit(
    board: Leaderboard,
    method: Methods | None = None,
    *,
    target: Target = "new_clusters",
    average: Average = "micro",
    confidence_level: float = 0.95,
    replications: int = 2000,
    rng: Seed = 0,
    progress: Progress | None = None,
) -> Audit:
    """Measure each method's coverage on simulators fitted to each model's results, and recommend a method.

    A method qualifies if it misses at most 1.4 times as often as its level allows, under every shape of
    population that the data do not rule out. Of those, the narrowest in simulation is recommended. A method
    that ignores the results' crossed factor, benchmarks or gold labels is measured, but never qualifies.
    With any of those, or unbounded scores, a narrower method is not preferred to `robust` or `robust_wide`.

    Parameters
    ----------
    board : Leaderboard
        The results, from `read`. Each model is audited in turn.
    method : str, callable or list of them, optional
        The methods to audit, as in `estimate`; by default every built-in one but the slow `gee`,
        `mixed_lm` and `wild_bootstrap`, and `bhm_esc`, which needs embeddings. `two_way` is among them only
        with a crossed factor, and `ppi` only with gold labels.
    target : {"new_clusters", "new_prompts", "these_prompts"}
        The population whose true score the intervals should cover.
    average : {"micro", "macro"}
        Whether every prompt or every cluster counts the same in that score.
    confidence_level : float
        The level of every interval.
    replications : int
        The benchmarks to simulate for each shape of population, from 100 to 1,000,000.
    rng : int or numpy.random.Generator
        The source of randomness for the fit and the simulations.
    progress : callable, optional
        Called with each further share of the work that is done.

    Returns
    -------
    Audit
        The tables that ``simkit audit`` writes.

    Examples
    --------
    These clusters differ widely, so an interval that ignores them covers too seldom.

    >>> import pandas as pd
    >>> import simkit
    >>> results = pd.DataFrame({"prompt_id": range(200), "cluster": [f"c{n // 20}" for n in range(200)]})
    >>> results["score"] = [int(n % 20 <= 2 * (n // 20)) for n in range(200)]  # from 5% to 95% by cluster
    >>> result = simkit.audit(simkit.read(results), ["clt", "robust_wide"], replications=200)
    >>> result.audit[["method", "recommended"]]
            method  recommended
    0          clt        False
    1  robust_wide         True
    """
    check_board(board)
    question = check_question(target, average, confidence_level)
    replications = check_whole("replications", replications, 100, 10**6)
    seed = check_whole("the seed", rng if isinstance(rng, Integral) else generator(rng).integers(2**31), 0)
    features, labelled = board.outcomes.features, board.clusters is not None
    methods, method_notes = _methods_to_audit(method, features)
    # Without labels each prompt is a cluster, so new prompts are simulated as new clusters.
    differ = "crossed" in features or (has_clusters(board.outcomes) if features else labelled)
    simulated: Target = "new_clusters" if serves("new_clusters", target, differ) else target
    entries = [
        LabelledMethod.from_config(label, method_config(each), METHODS, ("data",))
        for label, each in methods.items()
    ]
    tasks = [Task(entry, simulated, average, confidence_level) for entry in entries]
    models, notes = _auditable_models(board, simulated)
    fit_shapes = can_be_fitted(board.outcomes, simulated)
    if fit_shapes and (uneven := [model for model, data in models.items() if np.ptp(data.trials)]):
        notes.append(
            f"Prompts have unequal generations for {listed(uneven, 3)}. Each simulated prompt has their "
            "harmonic mean, which flatters beta_pooled."
        )
    auditor = Auditor(methods, tasks, replications, seed, part_of(progress, 1 / len(models)), fit_shapes)
    with threadpool_limits(1):
        tables = stacked_by_model({model: auditor.tables(data) for model, data in models.items()})
    for name in ("audit", "scenarios"):
        tables[name] = tables[name].assign(**question)
    if len(unlike := tables["fits"].dropna(subset="unlike")):
        notes.append(
            f"For {counted(len(unlike), 'model')} the best fit is unlike the real benchmark "
            f"({listed(unlike['model'] + ': ' + unlike['unlike'], 3)}). Trust worst_coverage over coverage "
            "there."
        )
    if not fit_shapes:
        notes += _assumptions(board, tables["scenarios"], tables["fits"])
    notes = [*board.notes, *method_notes, *notes]
    return Audit(**tables, notes=tuple(notes), labelled=labelled, features=features, units=board.units)


def _methods_to_audit(
    method: Methods | None, features: Collection[str]
) -> tuple[dict[str, Method], list[str]]:
    """Build the methods that were named, or the usual ones, with a note on any that can give no interval."""
    usual = [name for name in _USUAL_METHODS if name not in _ONLY_WITH or _ONLY_WITH[name] in features]
    methods = dict(labelled_methods(usual if method is None else method))
    if unsupported := [label for label, each in methods.items() if takes_embeddings(each)]:
        raise InputError(f"{unsupported[0]} needs embeddings, which an audit does not simulate: leave it out")
    need_bounds = [
        label
        for label, each in methods.items()
        if "unbounded" in features and "unbounded" not in capabilities(each).uses
    ]
    if not need_bounds:
        return methods, []
    if len(need_bounds) == len(methods):
        raise InputError(f"{need_bounds[0]} {NEEDS_BOUNDS}")
    note = f"Left out, since they give no interval for unbounded scores: {listed(need_bounds)}."
    return {label: each for label, each in methods.items() if label not in need_bounds}, [note]


def _fault_of_design(data: Outcomes, board: Leaderboard, target: Target) -> str | None:
    """Say why one model's results on a suite, a crossed factor or gold labels cannot be audited, if so."""
    parts = data.by_benchmark
    if board.benchmarks and any(lacking := [part.summary.prompts == 0 for part in parts]):
        return lacking_benchmarks(compress(board.benchmarks, lacking))
    where = " in each benchmark" if board.benchmarks else ""
    for part in parts:
        if board.benchmarks and part.summary.clusters < 2:
            return "it needs results on at least 2 prompts in each benchmark"
        if part.gold is not None and np.isfinite(part.gold).sum() < FEWEST_PILOT_LABELS:
            return f"it needs at least {FEWEST_PILOT_LABELS} gold labels{where} to show how the judge errs"
        if target == "new_clusters" and part.crossed is not None and not np.ptp(part.crossed):
            return f"it needs at least 2 crossed values{where}, or --target new_prompts"
    return None


def _assumptions(board: Leaderboard, scenarios: pd.DataFrame, fits: pd.DataFrame) -> Iterator[str]:
    """Say what an audit without the fitted shapes leaves out, and what it takes for granted."""
    yield (
        "The fitted shapes (beta, logit_normal, rare_failures and rare_successes) cannot describe these "
        "results, and are left out. So no scenario has a rare kind of cluster, or a more extreme score, than "
        "your data show. That flatters any method that makes no allowance for those, so robust or "
        "robust_wide is recommended wherever one of them qualifies."
    )
    if "unbounded" in board.outcomes.features:
        yield f"{UNBOUNDED_ASSUMPTION} An audit cannot test that."
    gold = board.outcomes.gold
    if gold is not None and (np.isnan(gold) & (board.outcomes.trials > 0)).any():
        yield (
            "Only some prompts have a gold label. For the truth of resample, each of the others borrows one "
            "from a prompt that the judge scored alike, if possible in its own cluster; then as many are "
            "hidden as you lack. That takes your labels to be a random sample, and to show every way in "
            "which the judge errs."
        )
    fitted = scenarios["model"][scenarios["scenario"].eq(FITTED_EFFECTS) & scenarios["plausible"]]
    if len(lacking := fits["model"][~fits["model"].isin(fitted)]):
        yield (
            f"Only resample counts for {listed(lacking, 3)}: {FITTED_EFFECTS} is unlike the results, or "
            "cannot be fitted to their design."
        )


def _auditable_models(board: Leaderboard, target: Target) -> tuple[dict[str, Outcomes], list[str]]:
    """Select the models that have enough results, best first, with notes on any left out."""
    with np.errstate(invalid="ignore"):  # a model that lacks a benchmark has no score
        order = best_models_first(board, "micro")
    every = {board.models[index]: board.outcomes[index].without_absent() for index in order}
    faults = {
        model: fault for model, data in every.items() if (fault := _fault_of_design(data, board, target))
    }
    if len(faults) == len(every):
        raise InputError("{} cannot be audited: {}".format(*next(iter(faults.items()))))
    every = {model: data for model, data in every.items() if model not in faults}
    fewest, unit = 2, "clusters" if target == "new_clusters" and not board.benchmarks else "prompts"
    usable = [model for model, data in every.items() if getattr(data.summary, unit) >= fewest]
    models = {model: every[model].take(every[model].present) for model in usable}
    if not models:
        remedy = "give --target new_prompts" if unit == "clusters" and board.clusters else "run more"
        raise InputError(f"an audit for {target} needs results in at least {fewest} {unit}: {remedy}")
    if (most := max(data.shape[-1] for data in models.values())) > _MAX_PROMPTS:
        raise InputError(
            f"{most:,} prompts are over an audit's limit of {_MAX_PROMPTS:,}: audit a sample of the clusters"
        )
    notes = [
        f"Left out {listed([model for model in faults if faults[model] == fault], 3)}: {fault}."
        for fault in dict.fromkeys(faults.values())
    ]
    if left_out := [model for model in every if model not in models]:
        notes.append(f"Left out, with results in fewer than {fewest} {unit}: {listed(left_out, 3)}.")
    return models, notes
