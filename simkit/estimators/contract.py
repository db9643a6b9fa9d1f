"""`check_estimator`, which tries an estimator against the contract in docs/extending.md."""

import inspect
import itertools
import random
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from simkit.core.arrays import Array, Floats
from simkit.core.errors import InputError, counted, describe
from simkit.core.interval import Interval
from simkit.core.outcomes import Outcomes
from simkit.core.settings import build
from simkit.core.targets import AVERAGES, TARGETS
from simkit.core.user_functions import check_call, name_of
from simkit.estimators.base import NO_WIDTH, BuiltIn, capabilities
from simkit.estimators.contract_data import (
    EQUAL_CLUSTERS,
    FEATURES,
    Pair,
    TriedFeature,
    degenerate_benchmarks,
    embeddings_for,
    ordinary_benchmarks,
    with_features,
)
from simkit.estimators.declared_features import DeclaredFeatures
from simkit.estimators.differences import DIFFERENCES
from simkit.estimators.registry import METHODS, by_name
from simkit.estimators.user_methods import checked_result

_ASKED = ("target", "average", "confidence_level", "rng")
_LEVELS = (0.8, 0.95, 0.99)
_TOLERANCE = 1e-6  # a judgement: numbers this near are equal, which leaves room for a numerical search


def check_estimator(
    estimator: Callable[..., Any] | str, *, difference: bool | None = None, **settings: Any
) -> None:
    """Check that an estimator honours simkit's contract, and raise an error that lists each fault.

    The estimator is called a few hundred times, on small benchmarks, for every target and average. It must

    - return an `Interval` for each benchmark, with finite limits in order, or NaN limits and a `reason`;
    - do so without raising, even if all scores are 0 or 1, or there is one cluster or one prompt;
    - give a `warning` with an interval that has no width, and no narrower an interval at a higher level;
    - draw random numbers from `rng` alone, and leave its inputs as they were;
    - if it is `batched`, take any leading axes. Unless it draws random numbers, a benchmark's interval is
      also compared with the one that it gets in a batch and with padding;
    - for a difference, estimate the first model's score less the second's;
    - do all this on data with each feature that it declares (`crossed`, `benchmarks`, `gold` or `bounds`),
      and give a result that follows the feature where that plainly matters.

    Passing says nothing of coverage, which `study` measures.

    Parameters
    ----------
    estimator : callable or str
        A function, batched or not, or an object that can be called like one; or a built-in method's name.
    difference : bool, optional
        Whether it takes two models. By default it does if it cannot be called with one.
    **settings
        The estimator's own.

    Returns
    -------
    None
        If no fault was found.

    Raises
    ------
    AssertionError
        With a line for each rule that was broken: where it first happened, and what to do about it.
    InputError
        If the estimator cannot be called with these settings and the contract's arguments.

    Notes
    -----
    An estimator declares a feature of the data by having a parameter of its name, which is then passed:

    - `crossed` and `benchmarks` hold each prompt's label, numbered from 0, or None if the data have none.
    - `gold` holds each prompt's gold score or NaN, or is None if the data have no gold labels. For a
      difference it is a pair, with the first model's gold scores and then the second's.
    - `bounds` holds the lowest and the highest possible score, which may be infinite.

    A parameter with a default keeps that default if the data lack the feature. A parameter that you fill in
    as a setting declares nothing. A parameter named `embeddings` gets an array of shape (prompts,
    dimensions). In a study, the estimator gets its own copy of the data, in the scores' own units.

    Examples
    --------
    >>> import simkit
    >>> def wald(data, *, target, average, confidence_level, rng):
    ...     from scipy.stats import norm
    ...     mean = data.mean(average)
    ...     se = (mean * (1 - mean) / data.shape[-1]) ** 0.5
    ...     return simkit.Interval(mean, *(mean + se * z for z in norm.interval(confidence_level)))
    >>> try:
    ...     simkit.check_estimator(wald)
    ... except AssertionError as error:
    ...     print(error)  # doctest: +ELLIPSIS
    wald has 1 fault as an estimator of a score.
    - On scores that are all 0 (target='new_clusters', average='micro', confidence_level=0.8), its ...
    >>> simkit.check_estimator("wilson")
    """
    chosen, settings = by_name(estimator, settings)
    if isinstance(chosen, str):
        chosen, settings = build("method", DIFFERENCES if difference else METHODS, chosen, settings), {}
    if inspect.isclass(chosen):
        raise InputError(f"{chosen.__name__} is a class: give an object of it, or a function")
    if not callable(chosen):
        raise InputError(f"the estimator is a {type(chosen).__name__}: give a function")
    declared, function = capabilities(chosen), partial(chosen, **settings)
    keywords = (*_ASKED, *declared.uses & {"embeddings"})
    if difference is None:
        difference = _needs_two_models(function, (*keywords, *DeclaredFeatures.of(function, 1).names))
    models = ("a", "b") if difference else ("data",)
    passed = DeclaredFeatures.of(function, len(models))
    check_call(function, *models, keywords=(*keywords, *passed.names))
    features = declared.uses if isinstance(chosen, BuiltIn) else passed.uses
    trial = _Trial(function, len(models), "embeddings" in declared.uses, passed)
    with _global_random_state_kept():
        trial.check(features, declared.batched)
    if trial.faults:
        kind = "a difference" if difference else "a score"
        heading = f"{name_of(chosen)} has {counted(len(trial.faults), 'fault')} as an estimator of {kind}."
        raise AssertionError("\n- ".join([heading, *trial.faults.values()]))


def _needs_two_models(function: partial[Any], keywords: tuple[str, ...]) -> bool:
    """Say whether two of a function's positional arguments have no value from a default or a keyword."""
    needed = [
        name
        for name, each in inspect.signature(function.func).parameters.items()
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD) and each.default is each.empty
    ]
    return len(set(needed[len(function.args) :]) - {*keywords, *function.keywords}) == 2


def _with_arguments(benchmark: str, **arguments: object) -> str:
    """Name a benchmark with the keywords that the estimator was given, as the user would type them."""
    return f"{benchmark} ({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"


@dataclass
class _Trial:
    """The calls that are made to one estimator, and the faults that they show."""

    function: Callable[..., Any]
    models: int
    takes_embeddings: bool
    passed: DeclaredFeatures
    faults: dict[str, str] = field(default_factory=dict)
    """For each rule that was broken, a sentence on the first time."""
    draws: bool = False
    """Whether any call has used its generator."""

    def check(self, uses: Collection[str], batched: bool) -> None:
        """Try plain data, then data with each feature that the estimator uses, then with all of them."""
        features = [name for name in FEATURES if name in uses]
        designs = [[], *([name] for name in features), *([features] if len(features) > 1 else [])]
        ordinary = [with_features(ordinary_benchmarks(), design) for design in designs]
        degenerate = [with_features(degenerate_benchmarks(), design) for design in designs]
        answered = [self._check_benchmark(name, pair) for each in ordinary for name, pair in each.items()]
        if not any(answered) and not self.faults:
            self._fault("no interval", "ordinary data", "it never gives an interval: see its reason")
        for usual, odd in zip(ordinary, degenerate, strict=True):
            for name, pair in odd.items():
                self._check_benchmark(name, pair)
            if batched:
                self._check_batches([*usual.values(), *odd.values()])
        for name in features:
            self._check_use_of(FEATURES[name])

    def _check_use_of(self, feature: TriedFeature) -> None:
        """Try data on which the result must follow a feature, unless the estimator gives no interval."""
        where = f"data with {feature.name}"
        result = self._call(where, feature.telling_pair())
        if result and np.isfinite(result.low) and not feature.is_followed(result):
            self._fault(where, where, feature.fault)

    def _check_batches(self, pairs: list[Pair]) -> None:
        """Try batches with one leading axis and with two, in which the shorter benchmarks are padded."""
        # A suite that is too short to have every benchmark would, in a batch, rightly lose its average.
        pairs = [pair for pair in pairs if len(pair[0].by_benchmark) == len(pairs[0][0].by_benchmark)]
        a, b = (Outcomes.concat([pair[model][None] for pair in pairs]) for model in (0, 1))
        self._call("a batch with two leading axes", (a[None], b[None]))
        for target, average in itertools.product(TARGETS, AVERAGES):
            asked = {"target": target, "average": average}
            call = partial(self._call, target=target, average=average)
            batch = call("a batch", (a, b))
            if batch is None or self.draws or "repeats" in self.faults:
                continue
            for row, pair in enumerate(pairs):
                alone, padded = call("one benchmark", pair), call("a padded benchmark", (a[row], b[row]))
                if alone and padded and not _agree(_numbers(alone), _numbers(padded)):
                    fault = "absent prompts change the result: leave out those with trials == 0"
                    self._fault("padding", _with_arguments("a padded benchmark", **asked), fault)
                if padded and not _agree(_numbers(padded), _numbers(batch)[:, row]):
                    fault = "a benchmark's result depends on the others: reduce along the last axis alone"
                    self._fault("batch", _with_arguments("a batch", **asked), fault)

    def _check_benchmark(self, name: str, pair: Pair) -> bool:
        """Ask every question of one benchmark, and say whether any got an interval."""
        answered = False
        for target, average in itertools.product(TARGETS, AVERAGES):
            asked = {"target": target, "average": average}
            where = _with_arguments(name, **asked)
            results = [self._call(name, pair, level=level, **asked) for level in _LEVELS]
            widths = np.array([np.nan if each is None else each.width for each in results])
            widths = widths[np.isfinite(widths) & (widths >= 0)]
            answered |= widths.size > 0
            if np.any(np.diff(widths) < -_TOLERANCE):
                fault = "a higher level gives a narrower interval: read confidence_level as 0.95, not 0.05"
                self._fault("level", where, fault)
            first, again = results[0], self._call(name, pair, level=_LEVELS[0], **asked)
            if first and again and not _agree(_numbers(first), _numbers(again), tolerance=NO_WIDTH):
                fault = "the same seed gives another result: draw from rng, and keep nothing between calls"
                self._fault("repeats", where, fault)
            if first and self.models == 2 and name == EQUAL_CLUSTERS and first.estimate < 0:
                fault = "the better model comes out behind: estimate a's score less b's"
                self._fault("sign", where, fault)
        return answered

    def _call(
        self, name: str, pair: Pair, target: str = TARGETS[0], average: str = "micro", level: float = 0.95
    ) -> Interval | None:
        """Call the estimator on a copy of the data and note its faults. Return its interval, if it is one."""
        where = _with_arguments(name, target=target, average=average, confidence_level=level)
        rng = np.random.default_rng(0)
        data = [each[()] for each in pair[: self.models]]
        optional = {"embeddings": embeddings_for(pair[0])} if self.takes_embeddings else {}
        inputs, own_state, global_state = _contents(data, optional), _state(rng), _fresh_global_state()
        asked = {"target": target, "average": average, "confidence_level": level, "rng": rng}
        try:
            returned = self.function(*data, **asked, **optional, **self.passed.arguments(data))
        except Exception as error:
            self._note_error(where, error)
            return None
        finally:
            self.draws |= _state(rng) != own_state
            if _global_state() != global_state:
                self._fault("global", where, "it uses numpy's or Python's global random state: draw from rng")
        if _contents(data, optional) != inputs:
            self._fault("inputs", where, _CHANGES_INPUTS)
        try:
            result = checked_result(returned, pair[0].shape[:-1])
        except InputError as error:
            self._fault("result", where, str(error))
            return None
        for fault, broken in _faults_of_interval(result).items():
            if np.any(broken):
                self._fault(fault, where, fault)
        return result

    def _note_error(self, where: str, error: Exception) -> None:
        """Note an exception once for each type. The data's arrays are read-only, so writing raises one."""
        if isinstance(error, ValueError) and "read-only" in str(error):
            self._fault("inputs", where, _CHANGES_INPUTS)
        else:
            mend = "mend that, or return NaN limits with a reason where there can be no interval"
            self._fault(type(error).__name__, where, f"it raises an error ({describe(error)}): {mend}")

    def _fault(self, rule: str, where: str, fault: str) -> None:
        self.faults.setdefault(rule, f"On {where}, {fault}.")


_CHANGES_INPUTS = "it writes to its input: work on a copy, such as data.scores.copy()"


def _faults_of_interval(result: Interval) -> dict[str, Array]:
    """Map each fault that an interval can have to the benchmarks that have it."""
    low, high = result.low, result.high
    given, missing = np.isfinite(low) & np.isfinite(high), np.isnan(low) | np.isnan(high)
    point = given & (low <= high + NO_WIDTH) & (high <= low + NO_WIDTH)
    return {
        "a limit is NaN with no reason: say why, as in Interval(..., reason='needs 2 clusters')": (
            missing & (result.reason == "")
        ),
        "a limit is infinite: clip it to the values that are possible": np.isinf(low) | np.isinf(high),
        "low is above high: give them as Interval(estimate, low, high)": given & (low > high),
        "there are limits but no finite estimate: give one": given & ~np.isfinite(result.estimate),
        "its interval has no width and no warning: widen it, or add Interval(..., warning='no spread')": (
            point & (result.warning == "")
        ),
    }


def _numbers(result: Interval) -> Floats:
    """Stack the estimate, limits, SE and p-value along a new first axis, with NaN for any that is absent."""
    numbers = result.estimate, result.low, result.high, result.se, result.p_value
    return np.array([np.full(np.shape(result.low), np.nan) if each is None else each for each in numbers])


def _agree(first: Floats, second: Floats, tolerance: float = _TOLERANCE) -> bool:
    return np.allclose(first, second, rtol=0, atol=tolerance, equal_nan=True)


def _contents(data: list[Outcomes], optional: dict[str, Array]) -> list[bytes]:
    """Copy the values of all the arrays that an estimator is given."""
    names = "successes", "trials", "clusters", "scores", "crossed", "benchmarks", "gold"
    arrays = [getattr(each, name) for each in data for name in names]
    return [np.asarray(each).tobytes() for each in (*arrays, *optional.values()) if each is not None]


def _state(rng: np.random.Generator) -> object:
    """Return something that changes when a generator is drawn from, or spawns another."""
    return rng.bit_generator.state, repr(rng.bit_generator.seed_seq)


def _global_state() -> object:
    _, key, *position = np.random.get_state()  # noqa: NPY002
    return np.asarray(key).tobytes(), position, random.getstate()


def _fresh_global_state() -> object:
    """Move both global generators on and return their state, so that even a fixed reseeding shows."""
    np.random.random()  # noqa: NPY002
    random.random()
    return _global_state()


@contextmanager
def _global_random_state_kept() -> Iterator[None]:
    """Give the caller's global generators their state back afterwards."""
    numpy_state, python_state = np.random.get_state(), random.getstate()  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(numpy_state)  # noqa: NPY002
        random.setstate(python_state)
