"""Round robin, greedy and Thompson allocation (after Longjohn et al. 2025), for many runs at once."""

from typing import Any

import numpy as np

from simkit.allocation.gains import CountGain, MeanGain
from simkit.core.arrays import Array, Floats
from simkit.core.errors import check_choice, check_number
from simkit.estimators.bayes.theta_prior import JEFFREYS, ThetaPrior
from simkit.estimators.bayes.thetas import Thetas

RULES = {
    "round_robin": "The prompt with the fewest generations goes next.",
    "greedy": "It runs the prompt that is expected to make the estimated count or score most precise.",
    "thompson": "Like greedy, but it uses a random draw of each prompt's chance of success.",
}
MOST_GENERATIONS = 10_000_000
"""The largest budget that is accepted. A judgement."""
_FIRST_PRIORITY = 1e12
"""The priority of a prompt's first generation, which is above any log gain."""
_MOST_REDRAWS = 20
"""How often Thompson's chances are drawn within one batch, at most. A judgement, for speed."""
_PRIOR_PARTS = 32
"""The `parts` of `Thetas` when a learned prior is refitted, which needs only its centre. A judgement."""
_BID_GROWTH = 8
"""A prompt that has won n generations bids for n/8 more at once. A judgement, for speed."""


def check_rule(rule: object) -> str:
    """Return the rule's name, or raise an InputError if it is not one of RULES."""
    return check_choice("rule", rule, list(RULES))


def check_threshold(threshold: object) -> float:
    """Return the threshold on theta, or raise an InputError unless it is strictly between 0 and 1."""
    return check_number("threshold", threshold, 0, 1, "()")


class Allocator:
    """Keeps the results so far, of shape (runs, prompts), and chooses the prompts to sample next.

    Every prompt gets one generation before any gets two. Ties go by position, so shuffle the prompts. The aim
    is the count of prompts above `threshold`, or the mean theta if that is None. `most` caps each prompt's
    generations, and 0 marks an absent prompt.
    """

    def __init__(
        self,
        rule: str,
        threshold: float | None,
        prior: ThetaPrior,
        successes: Array,
        trials: Array,
        most: Array,
    ) -> None:
        self._rule, self._prior, self._most = rule, prior, most
        self._gain = MeanGain() if threshold is None else CountGain(threshold)
        self.successes, self.trials = successes.astype(float), trials.astype(np.int64)
        a, b = JEFFREYS if isinstance(prior, str) else prior
        self._a, self._b = np.full(len(trials), a), np.full(len(trials), b)
        self._priorities, self._gain_range = np.empty(trials.shape), np.empty((2, *trials.shape))
        self.refit()

    def refit(self) -> None:
        """Recompute every priority, after refitting a learned prior as the Beta at its posterior's centre."""
        if self._prior == "learned" and self._rule != "round_robin":
            fitted = Thetas(self.successes, self.trials, "learned", parts=_PRIOR_PARTS).prior.central()
            self._a, self._b = (np.nan_to_num(shape, nan=JEFFREYS[0]) for shape in fitted)
        self._refresh(tuple(np.indices(self.trials.shape).reshape(2, -1)))

    def record(self, cells: Any, successes: Array, trials: Array | int) -> None:
        """Add new results at `cells`, which are distinct (runs, prompts) indices, and update priorities."""
        self.successes[cells] += successes
        self.trials[cells] += trials
        self._refresh(cells)

    def _posterior_parameters(self, cells: Any) -> tuple[Floats, Floats]:
        """Return the a and b of each cell's Beta posterior for theta."""
        successes = self.successes[cells]
        return self._a[cells[0]] + successes, self._b[cells[0]] + (self.trials[cells] - successes)

    def _refresh(self, cells: Any) -> None:
        """Recompute the stored priorities of these cells from their results."""
        self._priorities[cells] = self._priority(cells, None)
        if self._rule == "thompson":
            self._gain_range[:, *cells] = self._gain.gain_range(*self._posterior_parameters(cells))

    def _priority(self, cells: Any, pending: Array | None) -> Floats:
        """Return the priority of each cell's next generation, after any that are `pending`.

        It is the log expected gain, or minus the generations so far for round robin, and -inf at the cap.
        """
        trials = self.trials[cells] + (0 if pending is None else pending)
        if self._rule == "round_robin":
            logs = -trials.astype(float)
        elif pending is None:
            logs = self._gain.log_expected(*self._posterior_parameters(cells))
        else:
            logs = self._gain.log_expected_after(*self._posterior_parameters(cells), pending)
        return np.where(trials < self._most[cells], np.where(trials == 0, _FIRST_PRIORITY, logs), -np.inf)

    def _thompson_offsets(self, rng: np.random.Generator) -> Floats:
        """Draw a success chance for each prompt, and return the log of its gain over the expected gain.

        A gain that is not positive counts as almost none. For the other rules the offsets are 0.
        """
        if self._rule != "thompson":
            return np.zeros(self.trials.shape)
        failures = self.trials - self.successes
        chances = rng.beta(self._a[:, None] + self.successes, self._b[:, None] + failures)
        at_zero, at_one = self._gain_range
        return np.asarray(np.log(np.maximum(at_zero + chances * (at_one - at_zero), 1e-300)))

    def next_one(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Choose one prompt in each run that has room, and return those runs and their prompts."""
        priorities = self._priorities
        if self._rule == "thompson":
            priorities = priorities + self._thompson_offsets(rng)
        prompts = priorities.argmax(axis=1)
        runs = np.flatnonzero(priorities[np.arange(len(prompts)), prompts] > -np.inf)
        return runs, prompts[runs]

    def next_batch(self, size: int, rng: np.random.Generator, pending: Array | None = None) -> Array:
        """Choose `size` generations in each run, and return their (runs, prompts) counts.

        They are chosen without seeing the results of any of them, or of those that are `pending`.
        """
        before = np.zeros_like(self.trials) if pending is None else pending
        chosen, draws = before.copy(), min(size, _MOST_REDRAWS) if self._rule == "thompson" else 1
        for part in np.diff(np.linspace(0, size, draws + 1).round().astype(int)):
            chosen += self._auction(int(part), self._thompson_offsets(rng), chosen) if part else 0
        return np.asarray(chosen - before)

    def _auction(self, size: int, offsets: Floats, pending: Array) -> Array:
        """Count the `size` generations of highest priority in each run, by prompt.

        Each prompt bids the priority of its next generation, and bids again while its last bid is among the
        best. One that has won many bids for several at once, extrapolating the fall of its bids, so that a
        batch of any size takes few rounds.
        """
        runs, prompts = pending.shape
        bids, waiting = self._priorities.copy(), np.nonzero(pending)
        bids[waiting] = self._priority(waiting, pending[waiting])
        bids += offsets
        best, owners = np.full((runs, size), -np.inf), np.zeros((runs, size), dtype=np.intp)
        won, step, room = 0, 1, self._most - self.trials - pending
        falls = np.zeros(bids.shape)
        while (bidders := np.flatnonzero((bids > -np.inf).any(axis=0))).size:
            allowed = won + np.arange(step) < room[:, bidders, None]
            falling_bids = bids[:, bidders, None] - falls[:, bidders, None] * np.arange(step)
            offered = np.where(allowed, falling_bids, -np.inf).reshape(runs, -1)
            values = np.hstack([best, offered])
            candidates = np.hstack([owners, np.broadcast_to(np.repeat(bidders, step), offered.shape)])
            kept = np.argpartition(-values, size - 1, axis=1)[:, :size]
            best, owners = (np.take_along_axis(each, kept, axis=1) for each in (values, candidates))
            won += step
            cells = np.nonzero(bids > best.min(axis=1, keepdims=True))
            next_bids = self._priority(cells, pending[cells] + won) + offsets[cells]
            next_bids = np.minimum(next_bids, bids[cells] - 1e-9)
            falls[cells] = np.minimum(bids[cells] - next_bids, _FIRST_PRIORITY) / step
            step, bids = max(1, won // _BID_GROWTH), np.full(bids.shape, -np.inf)
            bids[cells] = next_bids
        places = (owners + prompts * np.arange(runs)[:, None])[best > -np.inf]
        return np.bincount(places, minlength=runs * prompts).reshape(runs, prompts)
