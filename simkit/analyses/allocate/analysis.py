"""Which prompts to run next, given the results so far."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from simkit.allocation.rules import MOST_GENERATIONS, Allocator, check_rule, check_threshold
from simkit.analyses.designs import check_passes_and_failures
from simkit.analyses.estimate.generations import count_summary, theta_posterior
from simkit.analyses.result import Result, stacked
from simkit.core.arrays import Array, Seed, generator
from simkit.core.errors import InputError, check_number, check_whole, counted, listed
from simkit.core.formatting import percent
from simkit.core.leaderboard import Leaderboard, check_board, every_id
from simkit.core.outcomes import Outcomes
from simkit.core.targets import check_level
from simkit.estimators.bayes.theta_prior import JEFFREYS, ThetaPrior, check_prior, prior_text
from simkit.io.checks.unused_columns import UNUSED_GROUPS

# Both numbers are judgements.
_EVALUATIONS = 10_000  # for a learned prior; fewer than in `estimate`, as a Sampler may refit for each batch
_MAX_PRIOR_SHIFT = 2  # posterior SDs; if another prior moves the mean further, there is a warning
_PRIOR_WARNING = "the prior still decides it, since the prior {} gives a mean over {} SDs away"


@dataclass(frozen=True)
class SamplingPolicy:
    """What further generations should pin down, and the rule that chooses them.

    That is the number of prompts whose theta is above `threshold`, or without one the mean theta.
    """

    threshold: float | None
    rule: str
    prior: ThetaPrior
    max_generations: int

    @classmethod
    def checked(cls, threshold: Any, rule: Any, prior: Any, max_generations: Any) -> "SamplingPolicy":
        """Build a policy from a user's arguments, checking each."""
        most = MOST_GENERATIONS if max_generations is None else max_generations
        return cls(
            None if threshold is None else check_threshold(threshold),
            check_rule(rule),
            check_prior(prior),
            check_whole("max_generations", most, 1, MOST_GENERATIONS),
        )

    def standing(self, data: Outcomes, level: float) -> dict[str, Any]:
        """Summarise the posterior so far as a row of `Allocation.standing`. Prompts not yet run count too.

        `other_prior_mean` shows how much the prior matters. It is the posterior mean under a learned prior,
        or under Jeffreys' prior if the policy's own is learned.
        """
        other: ThetaPrior = JEFFREYS if self.prior == "learned" else "learned"
        summary = self._posterior_summary(data, self.prior, level)
        other_mean = self._posterior_summary(data, other, level)["mean"]
        summary |= {"other_prior_mean": other_mean, "warning": None}
        if abs(other_mean - summary["mean"]) > _MAX_PRIOR_SHIFT * summary["sd"]:
            summary["warning"] = _PRIOR_WARNING.format(prior_text(other), _MAX_PRIOR_SHIFT)
        named = {"quantity": "mean" if self.threshold is None else "count", "threshold": self.threshold}
        sizes = {
            "prompts": data.shape[0],
            "unseen": int((data.trials == 0).sum()),
            "generations": int(data.trials.sum()),
        }
        asked = {"target": "these_prompts", "average": "micro", "confidence_level": level}
        return named | {"prior": prior_text(self.prior)} | summary | sizes | asked

    def _posterior_summary(self, data: Outcomes, prior: ThetaPrior, level: float) -> dict[str, Any]:
        """Compute the posterior mean, limits and SD of the count or the mean theta, under this prior."""
        thetas = theta_posterior(data, prior, np.ones(data.shape, dtype=bool), _EVALUATIONS)
        if self.threshold is not None:
            return count_summary(thetas, self.threshold, level)[0]
        mean = thetas.mean()
        (low, high), sd = mean.limits(level), np.sqrt(mean.variance)
        return {"mean": float(mean.mean[0]), "low": float(low[0]), "high": float(high[0]), "sd": float(sd[0])}

    def next_batch(
        self,
        data: Outcomes,
        size: int,
        rng: np.random.Generator,
        pending: Array | None = None,
        skipped: Array | bool = False,
    ) -> Array:
        """Share `size` generations among the prompts, and return the number for each. Ties fall at random.

        `pending` counts each prompt's generations that are under way, and `skipped` masks those to get none.
        """
        order = rng.permutation(data.shape[0])
        caps = np.where(skipped, 0, np.full(data.shape, self.max_generations))
        shuffled = (each[None, order] for each in (data.successes, data.trials, caps))
        allocator = Allocator(self.rule, self.threshold, self.prior, *shuffled)
        chosen = allocator.next_batch(size, rng, None if pending is None else pending[None, order])
        return np.asarray(chosen[0, np.argsort(order)])


def is_precise(standing: dict[str, Any], precision: float | None, skipped: int = 0) -> bool:
    """Tell whether sampling can stop: the posterior SD, and the other prior's shift, are within `precision`.

    It cannot while a prompt has not been run, apart from `skipped` such prompts that never will be.
    """
    spread = max(standing["sd"], abs(standing["mean"] - standing["other_prior_mean"]))
    return precision is not None and standing["unseen"] <= skipped and spread <= precision


def check_precision(precision: Any) -> float | None:
    """Check the posterior SD at which to stop, if one is given."""
    return None if precision is None else check_number("precision", precision, 0)


@dataclass(frozen=True, eq=False)
class Allocation(Result):
    """The result of `allocate`: the generations to run next.

    Attributes
    ----------
    allocation : DataFrame
        A row for each model and prompt to run: model, prompt_id, generations, successes_so_far and
        trials_so_far.
    standing : DataFrame
        A row for each model, with what is known so far of the `quantity` ("mean", or the "count" of prompts
        above `threshold`): its posterior `mean`, `sd`, `low` and `high`. `other_prior_mean` is the mean under
        the other kind of prior, fixed or learned, and there is a `warning` if the two lie far apart. `unseen`
        counts the prompts not yet run, `allocated` the generations to run, and `precise` says whether the
        precision that you asked for has been reached.
    notes : tuple of str
        What was assumed in reading, and which results not to trust.

    Examples
    --------
    >>> import pandas as pd
    >>> import simkit
    >>> results = {"prompt_id": ["easy", "close", "hard"], "successes": [20, 14, 0], "trials": 20}
    >>> board = simkit.read(pd.DataFrame(results))
    >>> simkit.allocate(board, 10).standing[["quantity", "generations", "allocated"]]
      quantity  generations  allocated
    0     mean           60         10
    """

    allocation: pd.DataFrame
    standing: pd.DataFrame
    notes: tuple[str, ...]


def allocate(
    board: Leaderboard,
    budget: int,
    *,
    threshold: float | None = None,
    rule: str = "greedy",
    prior: ThetaPrior = JEFFREYS,
    precision: float | None = None,
    max_generations: int | None = None,
    confidence_level: float = 0.95,
    rng: Seed = 0,
) -> Allocation:
    """Choose the prompts on which to spend each model's next generations, as one batch.

    Every prompt that the board lists is a candidate for every model, and one not yet run comes first.

    Parameters
    ----------
    board : Leaderboard
        The results so far, as `read` returns them. Scores must be 0 or 1, and a suite needs a `threshold`.
        A crossed factor and gold labels are refused. The same prompts are chosen if lower is better.
    budget : int
        The number of further generations for each model.
    threshold : float, optional
        Aim to learn the number of prompts whose theta (true chance of success) is above this. Without
        it, the aim is the mean theta.
    rule : {"greedy", "thompson", "round_robin"}, default "greedy"
        "greedy" takes the generation expected to lower the posterior variance most. "thompson" does so
        at a theta drawn from each posterior. "round_robin" takes the prompt with the fewest generations.
    prior : (float, float) or "learned", default (0.5, 0.5)
        The Beta prior on each theta.
    precision : float, optional
        Give nothing to a model whose posterior SD is at most this, once all its prompts have been run
        and another prior would move its mean no further.
    max_generations : int, optional
        The most that one prompt may have, those so far included.
    confidence_level : float, default 0.95
        The level of the posterior intervals in `standing`.
    rng : int or numpy.random.Generator, default 0
        For breaking ties, and for Thompson's draws.

    Returns
    -------
    Allocation
        The generations to run are in its table `allocation`.

    Examples
    --------
    The budget goes to the one prompt that could lie on either side of the threshold.

    >>> import pandas as pd
    >>> import simkit
    >>> results = {"prompt_id": ["easy", "close", "hard"], "successes": [20, 14, 0], "trials": 20}
    >>> board = simkit.read(pd.DataFrame(results))
    >>> simkit.allocate(board, 10, threshold=0.7).allocation[["prompt_id", "generations"]]
      prompt_id  generations
    0     close           10
    """
    check_board(board)
    policy = SamplingPolicy.checked(threshold, rule, prior, max_generations)
    budget = check_whole("budget", budget, 0, MOST_GENERATIONS)
    level, precision = check_level(confidence_level), check_precision(precision)
    _check_usable(board, policy)
    board.check_whole_successes(range(len(board.models)))
    ids = pd.Index(sorted(every_id(board)))
    places = ids.get_indexer(pd.Index(board.prompt_ids))
    parts, standings = {}, []
    for index, model in enumerate(board.models):
        own, (successes, trials) = board.outcomes[index], np.zeros((2, len(ids)))
        successes[places], trials[places] = own.successes, own.trials
        data = Outcomes(successes, trials)
        standing = policy.standing(data, level)
        precise = is_precise(standing, precision)
        chosen = policy.next_batch(data, 0 if precise else budget, generator(rng))
        outcome = {"rule": policy.rule, "allocated": int(chosen.sum()), "precise": precise}
        standings.append({"model": model} | standing | outcome)
        so_far = {"successes_so_far": successes.astype(int), "trials_so_far": trials.astype(int)}
        part = pd.DataFrame({"prompt_id": ids, "generations": chosen, **so_far})
        parts[model] = part[chosen > 0].sort_values("generations", ascending=False, kind="stable")
    table = pd.DataFrame(standings)
    on_reading = [note for note in board.notes if not note.startswith(UNUSED_GROUPS)]  # groups play no part
    return Allocation(stacked(parts, "model"), table, (*on_reading, *_notes(board, table, budget)))


def _check_usable(board: Leaderboard, policy: SamplingPolicy) -> None:
    """Refuse results whose score is not what the posterior over the prompts' thetas describes."""
    check_passes_and_failures(board, "allocate")
    features = board.outcomes.features
    if "crossed" in features:
        raise InputError(
            "allocate chooses among prompts, not among crossed values: leave out --crossed, and add its "
            "column to --id-column, after the ids' own, to choose among the cells"
        )
    if "benchmarks" in features and policy.threshold is None:
        raise InputError(
            "allocate aims at the mean over all prompts, which is not a suite's average: give it each "
            "benchmark's results in turn, give --threshold, or leave out --benchmark to pool them"
        )


def _notes(board: Leaderboard, standing: pd.DataFrame, budget: int) -> Iterator[str]:
    """Note doubtful posteriors, budget that could not be spent, and results for prompts not listed."""
    if board.benchmarks:
        yield "Prompts are counted over all the benchmarks together, so a larger benchmark weighs more."
    if board.lower_is_better:
        worse = "a higher average chance of success is worse"
        if standing["quantity"].iloc[0] == "count":
            worse = f"the prompts above {percent(standing['threshold'].iloc[0])} are the worse ones"
        yield f"Lower is better, so {worse}. That does not change which prompts to run."
    if len(doubtful := standing["model"][standing["warning"].notna()]):
        yield (
            "--explain shows a Bayesian estimate from the results so far. Do not trust it for "
            f"{listed(doubtful, 3)}: the prompts have so few generations each that another prior would give "
            "a clearly different answer. You can still run the prompts that were chosen."
        )
    if len(full := standing["model"][(standing["allocated"] < budget) & ~standing["precise"]]):
        yield f"Part of the budget is unspent for {listed(full, 3)}: every prompt is at --max-generations."
    if board.prompts and (extra := set(board.prompt_ids) - set(board.prompts.ids)):
        yield (
            f"The results have {counted(len(extra), 'prompt')} that {board.prompts.source} does not list "
            f"({listed(map(repr, sorted(extra)), 3)}). Such prompts were kept, but check that the ids match."
        )
