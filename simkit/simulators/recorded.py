"""Real results in the place of a simulator."""

import hashlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from simkit.data.errors import InputError, listed
from simkit.data.files import user_path
from simkit.data.outcomes import Outcomes
from simkit.data.settings import setting
from simkit.data.truth import Draw, Truth
from simkit.readers.board import read
from simkit.simulators.base import Simulator

_DESIGN = ("prompts", "generations", "sizes", "size_spread", "duplicates")


@lru_cache(maxsize=8)
def _board(file: Path, changed: tuple[int, int] | None) -> Any:
    return read(file)


@dataclass(frozen=True)
class Recorded(Simulator):
    """One model's real results, for the allocation study: a prompt's theta is its share of successes."""

    name = "recorded"
    always_named = ("file", "model", "digest")

    file: str | None = setting(None, "a results file")
    model: str | None = setting(None, "the model in it, if it has several")
    digest: str | None = setting(None, "of its results, so that an edited file is a new scenario; filled in")

    def _counts(self) -> dict[str, Any]:
        return {}

    def _own_settings(self) -> dict[str, Any]:
        for key in ("clusters", *_DESIGN):
            if getattr(self, key) != getattr(Simulator, key):
                raise InputError(f"the file fixes the benchmark's design: leave out simulator.{key}")
        data = self._results
        content = np.array([data.successes, data.trials, data.clusters], dtype="<f8").tobytes()
        digest = hashlib.sha256(content).hexdigest()[:8]
        if self.digest not in (None, digest):
            raise InputError(
                f"{self.file} has changed since the study ran: restore it, or run the study again"
            )
        return {"digest": digest}

    @cached_property
    def _results(self) -> Outcomes:
        if self.file is None:
            raise InputError(f"{self.name} needs results: give simulator.file=FILE")
        path = user_path(self.file)
        board = _board(
            path.resolve(), (path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None
        )
        if self.model is None and len(board.models) > 1:
            raise InputError(
                f"{self.file} has several models ({listed(board.models, 3)}): give simulator.model"
            )
        index = board.position(board.models[0] if self.model is None else self.model)
        board.check_whole_successes([index])
        results: Outcomes = board.outcomes[index].without_absent()
        return results

    @property
    def _clusters(self) -> int:
        return self._results.layout.count

    def _most_prompts(self, chance: float) -> int:
        return self._results.shape[-1]

    def __call__(self, replications: int, rng: np.random.Generator) -> Draw:
        data = self._results
        outcomes = Outcomes.trusted(np.tile(data.successes, (replications, 1)), data.trials, data.layout)
        truth = Truth(these_prompts=data.mean, thetas=data.scores, clusters=data.clusters)
        return self._observed(outcomes, truth, None, rng)
