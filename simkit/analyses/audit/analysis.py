"""Measure which intervals cover on simulated benchmarks like the user's own."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from simkit.analyses.audit.auditor import Auditor
from simkit.analyses.result import Result, stacked_by_model
from simkit.core.arrays import Seed, generator
from simkit.core.errors import InputError, check_whole, counted, listed
from simkit.core.leaderboard import Leaderboard, check_board
from simkit.core.outcomes import Outcomes
from simkit.core.progress import Progress, part_of
from simkit.core.targets import Average, Target, check_question, serves
from simkit.engine.methods import LabelledMethod, Methods, labelled_methods, method_config
from simkit.engine.tasks import Task
from simkit.estimators.base import takes_embeddings
from simkit.estimators.registry import METHODS
from simkit.ranking.ranks import best_first

_MAX_PROMPTS = 1_000_000  # for one model; a judgement, since an audit's time grows with the prompts
# The others take a millisecond or more for each simulated benchmark, so they are audited only when named.
_USUAL_METHODS = [
    name
    for name, kind in METHODS.items()
    if not kind.slow and name not in ("wild_bootstrap", "two_way", "ppi")
]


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
    population that the data do not rule out. Of those, the narrowest in simulation is recommended.

    Parameters
    ----------
    board : Leaderboard
        The results, from `read`. Each model is audited in turn.
    method : str, callable or list of them, optional
        The methods to audit, as in `estimate`; by default every built-in one but the slow `gee`,
        `mixed_lm` and `wild_bootstrap`, and `bhm_esc`, which needs embeddings.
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
    methods = labelled_methods(_USUAL_METHODS if method is None else method)
    if unsupported := [label for label, each in methods.items() if takes_embeddings(each)]:
        raise InputError(f"{unsupported[0]} needs embeddings, which an audit does not simulate: leave it out")
    labelled = board.clusters is not None
    # Without labels each prompt is a cluster, so new prompts are simulated as new clusters.
    simulated: Target = "new_clusters" if serves("new_clusters", target, labelled) else target
    entries = [
        LabelledMethod.from_config(label, method_config(each), METHODS, ("data",))
        for label, each in methods.items()
    ]
    tasks = [Task(entry, simulated, average, confidence_level) for entry in entries]
    models, notes = _auditable_models(board, simulated)
    auditor = Auditor(methods, tasks, replications, seed, part_of(progress, 1 / len(models)))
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
    return Audit(**tables, notes=(*board.notes, *notes), labelled=labelled)


def _auditable_models(board: Leaderboard, target: Target) -> tuple[dict[str, Outcomes], list[str]]:
    """Select the models that have enough results, best first, with notes on any left out or simplified."""
    order = best_first(board.outcomes.mean())
    every = {board.models[index]: board.outcomes[index].without_absent() for index in order}
    fewest, unit = 2, "clusters" if target == "new_clusters" else "prompts"
    usable = [model for model, data in every.items() if getattr(data.summary, unit) >= fewest]
    models = {model: every[model].take(every[model].present) for model in usable}
    if not models:
        remedy = "give --target new_prompts" if unit == "clusters" and board.clusters else "run more"
        raise InputError(f"an audit for {target} needs results in at least {fewest} {unit}: {remedy}")
    if (most := max(data.shape[-1] for data in models.values())) > _MAX_PROMPTS:
        raise InputError(
            f"{most:,} prompts are over an audit's limit of {_MAX_PROMPTS:,}: audit a sample of the clusters"
        )
    notes = []
    if left_out := [model for model in every if model not in models]:
        notes.append(f"Left out, with results in fewer than {fewest} {unit}: {listed(left_out, 3)}.")
    if uneven := [model for model, data in models.items() if np.ptp(data.trials)]:
        notes.append(
            f"Prompts have unequal generations for {listed(uneven, 3)}. Each simulated prompt has their "
            "harmonic mean, which flatters beta_pooled."
        )
    return models, notes
