"""The true scores behind a simulated benchmark."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simkit.core.arrays import Array, Floats
from simkit.core.errors import InputError
from simkit.core.outcomes import Outcomes
from simkit.core.targets import AVERAGES, TARGETS, Average, Target, check_average, check_target

Known = ArrayLike | Mapping[str, ArrayLike] | Callable[[Average], ArrayLike] | None


class Truth:
    """The true scores behind simulated benchmarks, for each target and average.

    Parameters
    ----------
    new_clusters, new_prompts, these_prompts : optional
        The true score for that target, as one number or one for each leading index of the outcomes. Give a
        value that serves both averages, a mapping from "micro" and "macro" to values, or a function of the
        average, which is called on first use. Leave out a target that is not known.
    thetas : array or function, optional
        Each prompt's true chance of success, in the shape of the outcomes, or a function without arguments
        that returns it. With a crossed factor it is each cell's. The studies that judge single prompts
        need it.
    clusters : array, optional
        Each prompt's true cluster, likewise.

    Attributes
    ----------
    thetas, clusters : array or None
        As given.

    Examples
    --------
    >>> import simkit
    >>> simkit.Truth(new_clusters=0.7, new_prompts={"micro": 0.65})
    Truth(new_clusters/micro=0.7, new_clusters/macro=0.7, new_prompts/micro=0.65)
    """

    def __init__(
        self,
        new_clusters: Known = None,
        new_prompts: Known = None,
        these_prompts: Known = None,
        *,
        thetas: ArrayLike | Callable[[], ArrayLike] | None = None,
        clusters: ArrayLike | None = None,
    ):
        self._thetas = thetas
        self.clusters = None if clusters is None else np.asarray(clusters)
        self._known = dict(zip(TARGETS, (new_clusters, new_prompts, these_prompts), strict=True))
        self._values: dict[tuple[Target, Average], Floats] = {}

    @cached_property
    def thetas(self) -> Floats | None:
        """Each prompt's true chance of success, or None if it is not known."""
        given = self._thetas() if callable(self._thetas) else self._thetas
        return None if given is None else np.asarray(given, dtype=float)

    def known(self) -> list[tuple[Target, Average]]:
        """List the targets and averages that have a true score.

        Returns
        -------
        list of (target, average)
            The arguments that `value` accepts.

        Examples
        --------
        >>> import simkit
        >>> simkit.Truth(new_prompts={"macro": 0.6}).known()
        [('new_prompts', 'macro')]
        """
        return [
            (target, average)
            for target, known in self._known.items()
            for average in AVERAGES
            if known is not None and (not isinstance(known, Mapping) or average in known)
        ]

    def value(self, target: Target = "new_clusters", average: Average = "micro") -> Floats:
        """Return the true score for a target and an average.

        Parameters
        ----------
        target : {"new_clusters", "new_prompts", "these_prompts"}, default "new_clusters"
            The population that the score is of.
        average : {"micro", "macro"}, default "micro"
            Whether every prompt or every cluster counts the same.

        Returns
        -------
        float or array
            One number, or one for each leading index of the outcomes.

        Raises
        ------
        InputError
            If that score is not known.

        Examples
        --------
        >>> import simkit
        >>> float(simkit.Truth(new_prompts={"micro": 0.65, "macro": 0.6}).value("new_prompts", "macro"))
        0.6
        """
        key = check_target(target), check_average(average)
        if key not in self._values:
            if key not in self.known():
                raise InputError(f"the simulator has no truth for {target}, {average}: add it to its Truth")
            known = self._known[target]
            if isinstance(known, Mapping):
                known = known[average]
            self._values[key] = np.asarray(known(average) if callable(known) else known, dtype=float)
        return self._values[key][()]

    @classmethod
    def from_table(cls, values: Mapping[tuple[Target, Average], ArrayLike], **by_prompt: Any) -> "Truth":
        """Build a truth from scores that are keyed by target and average.

        Parameters
        ----------
        values : mapping from (target, average) to float or array
            The true scores.
        **by_prompt
            `thetas` and `clusters`, as for `Truth`.

        Returns
        -------
        Truth

        Examples
        --------
        >>> import simkit
        >>> simkit.Truth.from_table({("new_prompts", "micro"): 0.65})
        Truth(new_prompts/micro=0.65)
        """
        nested: dict[str, Any] = {}
        for (target, average), value in values.items():
            nested.setdefault(target, {})[average] = value
        return cls(**nested, **by_prompt)

    def __repr__(self) -> str:
        values = ", ".join(f"{t}/{a}={np.round(self.value(t, a), 6)}" for t, a in self.known())
        return f"Truth({values})"


@dataclass(frozen=True, eq=False)
class Draw:
    """Simulated benchmarks with their truth: what a simulator returns.

    Indexing, as in ``draw[:10]``, selects replications from all its attributes.

    Attributes
    ----------
    outcomes : Outcomes
        The results, as an analyst would see them. In a batch the first axis runs over replications.
    truth : Truth
        The true scores.
    embeddings : array of shape (..., prompts, dimensions), optional
        A vector for each prompt, if the simulator makes them.
    generation_scores : array of shape (..., prompts, generations), optional
        The scores that `outcomes` sums, if they are in their own units and the simulator keeps them.

    Examples
    --------
    >>> import simkit
    >>> draw = simkit.Draw(simkit.Outcomes([[1, 0], [1, 1]]), simkit.Truth(new_prompts=[0.6, 0.9]))
    >>> float(draw[1].outcomes.mean()), float(draw[1].truth.value("new_prompts"))
    (1.0, 0.9)
    """

    outcomes: Outcomes
    truth: Truth
    embeddings: Array | None = None
    generation_scores: Array | None = None

    def __getitem__(self, index: Any) -> "Draw":
        """Select replications, with their truth and embeddings."""
        return self._select(index, slice(None), self.outcomes[index])

    def single(self, replication: int) -> "Draw":
        """Select one replication, and drop the absent prompts that padded it in the batch.

        Parameters
        ----------
        replication : int
            Its position on the first axis.

        Returns
        -------
        Draw
            Without that axis.

        Examples
        --------
        >>> import simkit
        >>> outcomes = simkit.Outcomes([[1, 0, 0], [1, 1, 0]], trials=[[1, 1, 0], [1, 1, 1]])
        >>> simkit.Draw(outcomes, simkit.Truth(0.6)).single(0).outcomes.shape
        (2,)
        """
        outcomes = self.outcomes[replication]
        prompts = outcomes.present if outcomes.trials.any() else slice(None)
        return self._select(replication, prompts, outcomes.without_absent())

    def by_prompt(self) -> dict[str, Array]:
        """Return what the truth knows about single prompts.

        Returns
        -------
        dict
            Whichever of "thetas" and "clusters" the truth has, broadcast to the shape of the outcomes.

        Examples
        --------
        >>> import simkit
        >>> draw = simkit.Draw(simkit.Outcomes([1, 0]), simkit.Truth(0.6, thetas=0.6))
        >>> draw.by_prompt()["thetas"].tolist()
        [0.6, 0.6]
        """
        known = {"thetas": self.truth.thetas, "clusters": self.truth.clusters}
        try:
            return {k: np.broadcast_to(v, self.outcomes.shape) for k, v in known.items() if v is not None}
        except ValueError:
            raise InputError(
                "the Truth's thetas or clusters do not match the outcomes: give one for each prompt"
            ) from None

    def _select(self, index: Any, prompts: Any, outcomes: Outcomes) -> "Draw":
        """Pair `outcomes` with the truth and embeddings of the same replications (`index`) and prompts."""
        leading = self.outcomes.shape[:-1]
        values = {key: np.broadcast_to(self.truth.value(*key), leading)[index] for key in self.truth.known()}
        by_prompt = {name: each[index][..., prompts] for name, each in self.by_prompt().items()}
        embeddings, scores = (
            None if each is None else each[index][..., prompts, :]
            for each in (self.embeddings, self.generation_scores)
        )
        return Draw(outcomes, Truth.from_table(values, **by_prompt), embeddings, scores)
