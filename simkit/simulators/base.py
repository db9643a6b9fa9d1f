"""What all built-in simulators share: cluster sizes, duplicates, embeddings, labels and the judge."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

import numpy as np

from simkit.core.arrays import Array, Floats
from simkit.core.errors import InputError, check_choice, check_number, check_whole
from simkit.core.layout import Layout
from simkit.core.outcomes import Outcomes
from simkit.core.settings import setting
from simkit.core.targets import Target
from simkit.core.truth import Draw, Truth
from simkit.core.units import UNIT_BOUNDS, Bounds
from simkit.simulators import judge, observed
from simkit.simulators.batches import shared_by_models
from simkit.simulators.sizes import LognormalSizes, PooledSizes

MOST_PROMPTS = 10_000_000
"""The most prompts in one simulated benchmark. A judgement, which keeps each of its arrays to 80 MB."""

_ONE_LEVEL_ONLY = ("dimensions", "label_noise", "label_merge", "label_split")


def optional_setting(meaning: str) -> Any:
    """Declare a setting of an optional part of the design. Results show it only where it has a value."""
    return field(default=None, metadata={"meaning": meaning, "optional": True})


@dataclass(frozen=True)
class Simulator:
    """The base of the built-in simulators, which holds and checks the settings of a benchmark's design.

    A subclass draws the thetas in `__call__`. Its docstring is what `simkit list` prints.
    """

    name: ClassVar[str]
    always_named: ClassVar[tuple[str, ...]]
    """The settings that are part of `identity` even when they are left at their defaults."""
    version: ClassVar[int] = 1
    """Raise it whenever the draws or the truth change, so that stored results are not reused."""

    clusters: int | None = setting(
        None, "the number of clusters (default 30, unless sizes or a file is given)"
    )
    prompts: int | None = setting(
        None, "the number of prompts in a cluster (default 20, unless sizes or a file is given)"
    )
    generations: int = setting(1, "the number of scored answers to each prompt")
    sizes: tuple[int, ...] | None = setting(None, "the number of prompts in each cluster, such as [5,20,100]")
    size_spread: float = setting(
        0.0, "how unequal the clusters are in size, as the SD of log size; prompts sets their mean size"
    )
    size_pool: tuple[int, ...] | None = setting(
        None, "a list from which each cluster draws its size, such as [5,20,100]"
    )
    duplicates: float = setting(
        0.0, "the share of prompts that nearly copy the previous prompt and are just as hard"
    )
    dimensions: int | None = setting(
        None, "the length of each prompt's embedding; if unset, there are no embeddings"
    )
    separation: float = setting(
        2.0, "how far apart the clusters' embeddings lie, relative to the spread within a cluster"
    )
    unrelated: float = setting(
        0.0, "the share of prompts embedded in a random cluster; at 1, embeddings say nothing about scores"
    )
    label_noise: float = setting(0.0, "the share of prompts that get a random cluster label")
    label_merge: int = setting(1, "the number of true clusters that share one label")
    label_split: int = setting(1, "the number of labels that one true cluster is split into")
    false_positive: float = setting(0.0, "the chance that the judge passes a wrong answer")
    false_negative: float = setting(0.0, "the chance that the judge fails a right answer")
    judge_icc: float | None = optional_setting(
        "how much the judge's error rates vary between clusters, as a correlation like icc"
    )
    judge_favour: float | None = optional_setting(
        "the share of the first model's answers that the judge passes when it would otherwise fail them"
    )
    gold_labels: int | None = optional_setting(
        "the number of prompts that also get a gold label, which is never wrong"
    )
    gold_share: float | None = optional_setting(
        "the share of prompts that get a gold label, in place of gold_labels"
    )
    gold_by: str | None = optional_setting(
        "whether gold labels go to random prompts (the default) or to whole clusters"
    )
    lower_is_better: bool | None = optional_setting("whether the lowest score ranks first")

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {
            "generations": check_whole("simulator.generations", self.generations, 1, 10**6),
            "size_spread": check_number("simulator.size_spread", self.size_spread, 0, 3),
            "separation": check_number("simulator.separation", self.separation, 0, 100),
        }
        for name in ("duplicates", "unrelated", "label_noise", "false_positive", "false_negative"):
            checked[name] = check_number(f"simulator.{name}", getattr(self, name), 0, 1)
        for name in ("label_merge", "label_split"):
            checked[name] = check_whole(f"simulator.{name}", getattr(self, name), 1, 10**6)
        if self.dimensions is not None:
            checked["dimensions"] = check_whole("simulator.dimensions", self.dimensions, 2, 4096)
        elif self.unrelated or self.separation != Simulator.separation:
            raise InputError("separation and unrelated shape embeddings: add simulator.dimensions=32")
        unlisted = self.sizes is None and self.size_pool is None
        checked |= self._check_counts() if unlisted else self._check_listed_sizes()
        self._set_fields(checked)
        self._set_fields(self._check_own_settings())
        self._set_fields(self._check_design())
        self._set_fields(self._check_judge())
        self._check_one_level()
        if (most := self.most_cells(1e-6)) > MOST_PROMPTS:
            what = "prompts × dimensions" if self.dimensions else "prompts to score"
            raise InputError(
                f"one benchmark could have {most:,} {what}, and the limit is {MOST_PROMPTS:,}: "
                "lower simulator.clusters, simulator.prompts or simulator.size_spread"
            )

    def _set_fields(self, values: dict[str, Any]) -> None:
        """Overwrite fields of this frozen dataclass with their checked values."""
        for key, value in values.items():
            object.__setattr__(self, key, value)

    def _check_own_settings(self) -> dict[str, Any]:
        """Check the settings that a subclass adds, and return their checked values by name."""
        raise NotImplementedError

    def _check_design(self) -> dict[str, Any]:
        """Check the settings of a suite, a crossed factor and own units, if a subclass has them."""
        return {}

    def _check_judge(self) -> dict[str, Any]:
        """Check how the judge's errors vary, and which prompts get a gold label."""
        checked: dict[str, Any] = {}
        for name in ("judge_icc", "judge_favour"):
            if (value := getattr(self, name)) is not None:
                checked[name] = check_number(f"simulator.{name}", value, 0, 1)
        if self.judge_favour and self.models_drawn == 1:
            raise InputError(
                "simulator.judge_favour favours one of several models: give false_positive for one"
            )
        if not isinstance(self.lower_is_better, bool | None):
            raise InputError(f"simulator.lower_is_better is {self.lower_is_better!r}: give true or false")
        if self.gold_labels is not None and self.gold_share is not None:
            raise InputError(
                "simulator.gold_labels and simulator.gold_share both count labels: leave one out"
            )
        if self.gold_labels is not None:
            checked["gold_labels"] = check_whole("simulator.gold_labels", self.gold_labels, 1)
        if self.gold_share is not None:
            checked["gold_share"] = check_number("simulator.gold_share", self.gold_share, 0, 1, "(]")
        by = self._filled({"gold_by": "prompts"}, self._draws_labels, "gold_labels=150")["gold_by"]
        if by is not None:
            checked["gold_by"] = check_choice("choice for simulator.gold_by", by, ("prompts", "clusters"))
        return checked | {"lower_is_better": self.lower_is_better or None}

    def _filled(self, defaults: Mapping[str, Any], is_on: bool, switch: str) -> dict[str, Any]:
        """Fill in the settings of an optional part of the design, or refuse them if `switch` is not set."""
        given = {key: value for key in defaults if (value := getattr(self, key)) is not None}
        if given and not is_on:
            raise InputError(f"simulator.{next(iter(given))} has no effect alone: add simulator.{switch}")
        return {**defaults, **given} if is_on else dict.fromkeys(defaults)

    def _check_one_level(self) -> None:
        """Refuse embeddings and imperfect labels, unless there is one benchmark with no crossed factor."""
        for name in _ONE_LEVEL_ONLY:
            if getattr(self, name) != getattr(Simulator, name) and self.features & {"crossed", "benchmarks"}:
                raise InputError(
                    f"simulator.{name} is for one benchmark with no crossed factor: leave it out"
                )

    def __call__(self, replications: int, rng: np.random.Generator) -> Draw:
        """Draw a batch of benchmarks together with their truth."""
        raise NotImplementedError

    @property
    def features(self) -> frozenset[str]:
        """What `Outcomes.features` gives for its draws."""
        return frozenset(["gold"] if self._draws_labels else [])

    @property
    def bounds(self) -> Bounds:
        """The lowest and the highest score that a generation can have."""
        return UNIT_BOUNDS

    @property
    def _draws_labels(self) -> bool:
        """Whether a random sample of the prompts gets gold labels."""
        return self.gold_labels is not None or self.gold_share is not None

    @property
    def judge_errs(self) -> bool:
        """Whether the judge's scores can differ from the true ones."""
        return bool(self.false_positive or self.false_negative or self.judge_favour)

    @property
    def models_drawn(self) -> int:
        """The number of models that are scored on each benchmark."""
        return 1

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences that tell the user of anything surprising in this scenario."""
        return ()

    def check_target(self, target: Target) -> None:
        """Raise an InputError if this simulator has no truth for the target."""

    def _check_counts(self) -> dict[str, Any]:
        """Check the numbers of clusters and of prompts in each, and fill in their defaults."""
        clusters, prompts = self.clusters, self.prompts
        return {
            "clusters": 30 if clusters is None else check_whole("simulator.clusters", clusters, 1),
            "prompts": 20 if prompts is None else check_whole("simulator.prompts", prompts, 1),
        }

    def _check_listed_sizes(self) -> dict[str, Any]:
        """Check `sizes` or `size_pool`, and refuse any other setting that contradicts it."""
        name = "size_pool" if self.sizes is None else "sizes"
        given = getattr(self, name)
        if np.ndim(given) != 1 or not len(given):
            raise InputError(f"simulator.{name} is {given!r}: list each size, such as [5,20,100]")
        sizes = tuple(check_whole(f"a size in simulator.{name}", size, 1) for size in given)
        clusters = len(sizes) if self.clusters is None else self.clusters
        clusters = check_whole("simulator.clusters", clusters, 1)
        clashes = {
            "clusters": name == "sizes" and clusters != len(sizes),
            "size_pool": name == "sizes" and self.size_pool is not None,
            "prompts": self.prompts is not None,
            "size_spread": self.size_spread,
        }
        for key, clash in clashes.items():
            if clash:
                raise InputError(f"simulator.{name} sets the clusters' sizes: leave out simulator.{key}")
        return {name: sizes, "clusters": clusters}

    def identity(self) -> dict[str, Any]:
        """Return the settings that identify this scenario, and so determine its seed.

        A setting at its default is left out unless it is in `always_named`, so adding one changes no seed.
        """
        values = ((each.name, getattr(self, each.name), each.default) for each in fields(self))
        return {key: value for key, value, default in values if key in self.always_named or value != default}

    def stated_settings(self) -> dict[str, Any]:
        """Return the settings that results show: all but the optional ones that have no value."""
        optional = {each.name for each in fields(self) if "optional" in each.metadata}
        names = dict.fromkeys([*self.always_named, *(each.name for each in fields(self))])
        values = {name: getattr(self, name) for name in names}
        return {name: value for name, value in values.items() if value is not None or name not in optional}

    def most_cells(self, chance: float = 1e-3) -> int:
        """Bound the size of a benchmark's largest array; about `chance` of benchmarks exceed the bound."""
        return self._most_prompts(chance) * max(self.models_drawn, self.dimensions or 1)

    def _most_prompts(self, chance: float) -> int:
        """Bound a benchmark's number of prompts; about `chance` of benchmarks exceed the bound.

        For lognormal sizes, the bound is the mean total plus an upper quantile of the largest cluster.
        """
        if self.sizes:
            return sum(self.sizes)
        if self.size_pool:
            return PooledSizes(self.size_pool).upper_total(self._cluster_count, chance)
        total = self._cluster_count * (self.prompts or 0)
        if self.size_spread and total <= MOST_PROMPTS:
            total += int(self._lognormal_size_distribution.upper_quantile(chance / self._cluster_count))
        return total

    @property
    def _cluster_count(self) -> int:
        """The number of clusters in a benchmark, which is never None once the settings are checked."""
        return self.clusters or 0

    @property
    def _lognormal_size_distribution(self) -> LognormalSizes:
        """Before rounding, cluster sizes' mean is `prompts` and their log's SD is `size_spread`."""
        return LognormalSizes(self.prompts or 0, self.size_spread)

    @property
    def _size_distribution(self) -> LognormalSizes | PooledSizes | None:
        """The distribution that cluster sizes are drawn from, or None if the sizes are fixed."""
        if self.size_pool:
            return PooledSizes(self.size_pool)
        return self._lognormal_size_distribution if self.size_spread else None

    def _draw_sizes(self, replications: int, rng: np.random.Generator) -> Array:
        """Return the cluster sizes: (replications, clusters) if they are random, and else (clusters,)."""
        if self._size_distribution:
            return self._size_distribution.at_score(rng.standard_normal((replications, self._cluster_count)))
        return np.array(self.sizes) if self.sizes else np.full(self._cluster_count, self.prompts)

    def _draw_originals(self, layout: Layout, replications: int, rng: np.random.Generator) -> Array | None:
        """Draw the position of the prompt that each prompt copies. Return None if none are duplicates."""
        if not self.duplicates:
            return None
        return observed.draw_originals(_cluster_codes(layout, replications), self.duplicates, rng)

    def judged(self, thetas: Floats) -> Floats:
        """Convert true chances of success to the chances that the imperfect judge passes a generation."""
        return thetas * (1 - self.false_negative) + (1 - thetas) * self.false_positive

    def _draw_error_rates(self, outcomes: Outcomes, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Draw the judge's chances of a false positive and of a false negative on each prompt."""
        rates = self.false_positive, self.false_negative
        return judge.draw_error_rates(outcomes, rates, self.judge_icc or 0, self.judge_favour or 0, rng)

    def _as_observed(
        self,
        outcomes: Outcomes,
        truth: Truth,
        originals: Array | None,
        rng: np.random.Generator,
        judged: Outcomes | None = None,
    ) -> Draw:
        """Add the judge's errors, embeddings, imperfect labels and gold, to give what an analyst sees.

        The truth stays that of the true clusters and an exact judge. Unless the judge's scores are given as
        `judged`, it passes or fails each generation.
        """
        codes, embeddings, exact = _cluster_codes(outcomes.layout, outcomes.shape[0]), None, outcomes
        if judged is not None:
            outcomes = judged
        elif self.judge_errs:
            outcomes = judge.misjudge_passes(exact, *self._draw_error_rates(exact, rng), rng)
        if self.dimensions:
            apparent = observed.reassign_at_random(codes, self._cluster_count, self.unrelated, rng)
            embeddings = observed.draw_embeddings(apparent, originals, self.dimensions, self.separation, rng)
        if self.label_noise or self.label_merge > 1 or self.label_split > 1:
            labels = observed.draw_labels(
                codes, self._cluster_count, self.label_merge, self.label_split, self.label_noise, rng
            )
            outcomes = outcomes.replace(clusters=labels if len(outcomes.shape) == 2 else labels[:, None])
        if self._draws_labels:
            by_cluster, gold = self.gold_by == "clusters", exact.scores if exact.gold is None else exact.gold
            labelled = judge.draw_labelled(outcomes, self.gold_labels, self.gold_share, by_cluster, rng)
            outcomes = outcomes.replace_trusted(gold=np.where(labelled, gold, np.nan))
        return Draw(outcomes, truth, embeddings)


def _cluster_codes(layout: Layout, replications: int) -> Array:
    """Return each prompt's cluster, of shape (replications, prompts). All models share the clusters."""
    codes = shared_by_models(layout).codes
    return np.broadcast_to(codes, (replications, codes.shape[-1]))
