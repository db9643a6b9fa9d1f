"""What is known of one task in one scenario, and its form in a stored file (docs/outputs.md)."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from simkit.core.arrays import Floats
from simkit.engine.measures import Measure, Replications, Sums, Tally

_SAMPLE = 200  # replications whose intervals are stored, which is as many as a zip plot can show
_SAMPLED = ("estimate", "low", "high")

# What submitit's signal handler raises when a job times out or is requeued, and what a killed process leaves.
_INTERRUPTION = re.compile(
    r"UncompletedJobError|SystemExit: (-1|144)$|.*'scontrol', 'requeue'|BrokenProcessPool"
    r"|TerminatedWorkerError|CalledProcessError: .* died with <Signals.SIG(INT|TERM|KILL|USR[12])"
)
_OWN_FIELDS = ("whole", "total", "sample", "signals_watched", "asked", "kept", "revision")

Sample = Mapping[str, list[float | None]]
"""The first replications' estimate, low and high, each less the truth."""


class Part(NamedTuple):
    """The first `rows` replications in a row group of the stored Parquet file with this digest."""

    file: str
    group: int
    rows: int


@dataclass(frozen=True)
class Record:
    """One task's results in one scenario.

    `whole` sums the whole blocks, in order, and `total` adds a last, partial block if there is one. An
    extension starts again from `whole`, and so adds the same numbers in the same order as a straight run.
    """

    scenario: dict[str, Any]
    task: dict[str, Any]
    whole: Tally = field(default_factory=Tally)
    total: Tally = field(default_factory=Tally)
    sample: Sample = field(default_factory=dict)
    signals_watched: bool = True
    """False in a record from version 0.1.0, which could take an interruption for a method's failure."""
    asked: tuple[str, ...] = ()
    """The keys of the measures that were asked for by name, whether or not they apply to this task."""
    kept: tuple[Replications | Part, ...] = ()
    """All its replications in order, if they are kept: each piece in memory, or in a file."""
    revision: int = 0
    """How often the task has started again. Of two records that go equally far, the later one counts."""

    @property
    def has_false_misses(self) -> bool:
        """Whether some of the failures were interruptions. The sums cannot be freed of them."""
        return not self.signals_watched and any(map(_INTERRUPTION.match, self.total.reasons))

    @property
    def is_users_method(self) -> bool:
        return isinstance(self.task["method"]["version"], str)  # built-in versions are numbers

    @property
    def completed(self) -> int:
        """The number of replications whose results can be reported."""
        return 0 if self.has_false_misses else self.total.replications

    @property
    def usable(self) -> int:
        """The number of replications that need not be run again.

        A user's method that never worked is tried anew, as the cause may have been outside its code.
        """
        never_worked = self.is_users_method and self.total.failures == self.total.replications
        return 0 if never_worked else self.completed

    def lacks(self, measures: Sequence[Measure]) -> bool:
        """Say whether it was computed without one of these measures."""
        return any(each.key not in self.total.sums and each.key not in self.asked for each in measures)

    def extended(self, block: Replications, tally: Tally, is_whole: bool, keep: bool) -> "Record":
        """Add the block that follows the whole ones. It takes the place of a partial one."""
        total, done = self.whole + tally, self.whole.replications
        sample, values = self.sample, block.values
        if done < _SAMPLE and values.keys() >= {"truth", *_SAMPLED}:
            errors = {name: (values[name] - values["truth"])[: _SAMPLE - done] for name in _SAMPLED}
            sample = {name: sample.get(name, [])[:done] + _for_json(errors[name]) for name in _SAMPLED}
        return replace(
            self,
            whole=total if is_whole else self.whole,
            total=total,
            sample=sample,
            signals_watched=True,
            kept=(*self._kept_whole_blocks(), block) if keep or self.kept else (),
        )

    def _kept_whole_blocks(self) -> tuple[Replications | Part, ...]:
        """Return the kept replications without those of a last, partial block."""
        if not self.kept or not (partial := self.total.replications - self.whole.replications):
            return self.kept
        last = self.kept[-1]
        rest = (
            [last._replace(rows=last.rows - partial)]
            if isinstance(last, Part) and last.rows > partial
            else []
        )
        return (*self.kept[:-1], *rest)

    def merged(self, other: "Record") -> "Record":
        """Choose the one of two records of a task that goes further, or join their measures if they tie."""
        best, rest = sorted(
            (self, other),
            key=lambda each: (each.usable, each.completed, bool(each.kept), each.revision),
            reverse=True,
        )
        if (best.usable, best.completed) != (rest.usable, rest.completed):
            return best
        whole, total = (
            replace(own, sums={**others.sums, **own.sums})
            for own, others in ((best.whole, rest.whole), (best.total, rest.total))
        )
        return replace(best, whole=whole, total=total, asked=tuple(sorted({*best.asked, *rest.asked})))

    def to_json(self) -> dict[str, Any]:
        """Return its stored form. Any kept replications must already be in files."""
        stored = {
            "whole": _stored_tally(self.whole),
            "total": _stored_tally(self.total),
            "sample": self.sample,
        }
        more = {
            "signals_watched": self.signals_watched,
            "asked": self.asked,
            "kept": self.kept,
            "revision": self.revision,
        }
        return self.task | stored | {key: value for key, value in more.items() if value}

    @classmethod
    def from_json(cls, scenario: dict[str, Any], stored: dict[str, Any]) -> "Record":
        """Read its stored form."""
        task = {key: value for key, value in stored.items() if key not in _OWN_FIELDS}
        whole, total = _read_tally(**stored["whole"]), _read_tally(**stored["total"])
        asked, kept = tuple(stored.get("asked", ())), tuple(Part(*each) for each in stored.get("kept", ()))
        watched, revision = stored.get("signals_watched", False), stored.get("revision", 0)
        return cls(scenario, task, whole, total, stored["sample"], watched, asked, kept, revision)


def _for_json(values: Floats) -> list[float | None]:
    """Round to 8 places, and put None for what is not finite or is absurdly large."""
    kept = np.abs(values) < 1e100
    rounded: list[float | None] = np.round(np.where(kept, values, 0), 8).tolist()
    return rounded if kept.all() else [each if ok else None for each, ok in zip(rounded, kept, strict=True)]


# A stored file has NAME#, NAME and NAME^2 for the sums of a measure with one number, and the list NAME@ for
# those of one with several. An interval's first measures share their counts, and these have other names.
_STORED_NAMES = {"width": "width", "interval_score": "score", "bias": "error", "rmse": "squared_error"}


def _stored_tally(tally: Tally) -> dict[str, Any]:
    sums = dict(tally.sums)
    stored: dict[str, Any] = {"replications": tally.replications, "failures": tally.failures}
    if "miss_above" in sums:
        del sums["coverage"]
        above, below = sums.pop("miss_above")[1], sums.pop("miss_below")[1]
        stored |= {"above": above, "below": below, "estimates": sums["bias"][0]}
        for name, key in _STORED_NAMES.items():
            _, stored[key], stored[f"{key}^2"] = sums.pop(name)
    for name, each in sums.items():
        stored |= (
            {f"{name}@": each}
            if len(each) > 3
            else dict(zip((f"{name}#", name, f"{name}^2"), each, strict=True))
        )
    warnings = {"warnings": tally.warnings} if tally.warnings else {}
    return {"sums": stored, "reasons": tally.reasons, **warnings}


def _read_tally(
    sums: dict[str, Any], reasons: dict[str, int], warnings: dict[str, int] | None = None
) -> Tally:
    replications, failures = sums.get("replications", 0), sums.get("failures", 0)
    found: dict[str, Sums] = {key[:-1]: tuple(each) for key, each in sums.items() if key.endswith("@")}
    if "above" in sums:
        given, above, below = replications - failures, sums["above"], sums["below"]
        for name, count in (
            ("coverage", given - above - below),
            ("miss_above", above),
            ("miss_below", below),
        ):
            found[name] = (replications, count, count)
        for name, key in _STORED_NAMES.items():
            found[name] = (sums["estimates"] if "error" in key else given, sums[key], sums[f"{key}^2"])
    for name in (key[:-1] for key in sums if key.endswith("#")):
        found[name] = (sums[f"{name}#"], sums[name], sums[f"{name}^2"])
    return Tally(replications, failures, found, reasons, warnings or {})
