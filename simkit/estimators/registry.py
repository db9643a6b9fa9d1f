"""The built-in methods by name, and `interval` and `difference`, which run any method."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simkit.core.arrays import Seed, generator
from simkit.core.errors import InputError
from simkit.core.interval import Interval
from simkit.core.outcomes import Outcomes
from simkit.core.settings import build
from simkit.core.targets import Alternative, Average, Target, check_alternative, check_question
from simkit.core.user_functions import name_of
from simkit.estimators.anytime import Anytime
from simkit.estimators.base import BuiltIn, Estimator, Method, capabilities, takes_alternative
from simkit.estimators.bayes.beta import BetaBinomial, BetaPooled
from simkit.estimators.bayes.embedded import BhmEsc
from simkit.estimators.bayes.hierarchical import Hierarchical
from simkit.estimators.classical.bootstrap import ClusterBootstrap
from simkit.estimators.classical.clustered import Cr0, Cr1, Cr2, KornGraubard
from simkit.estimators.classical.independent import ClopperPearson, Clt, Wilson
from simkit.estimators.classical.prediction_powered import Ppi
from simkit.estimators.classical.regression import Gee, MixedLm
from simkit.estimators.classical.two_way import TwoWay
from simkit.estimators.classical.wild_bootstrap import WildBootstrap
from simkit.estimators.differences import DIFFERENCES
from simkit.estimators.one_sided import EQUAL_TAILS, two_sided_level, with_one_sided_p_value, with_open_end
from simkit.estimators.paired_tests import Difference
from simkit.estimators.robust import Robust, RobustWide
from simkit.estimators.user_methods import run_outside_a_study

METHODS: dict[str, type[Estimator | BhmEsc]] = {
    kind.name: kind
    for kind in (
        *(Clt, Wilson, ClopperPearson),
        *(Cr0, Cr1, Cr2, ClusterBootstrap, WildBootstrap, KornGraubard, Gee, MixedLm),
        *(TwoWay, Ppi),
        *(BetaPooled, BetaBinomial, Hierarchical, Robust, RobustWide, Anytime, BhmEsc),
    )
}


def method(name: str, **settings: Any) -> Estimator | BhmEsc | Difference:
    """Make a built-in method, with settings of your own.

    Parameters
    ----------
    name : str
        A method's name from `simkit list`.
    **settings
        The method's own, which `simkit list` shows too.

    Returns
    -------
    callable
        The method, for any argument that takes one. Where a difference is asked, it stands for the method
        of the same name.

    Examples
    --------
    >>> import simkit
    >>> jeffreys = simkit.method("beta_pooled", prior=(0.5, 0.5))
    >>> float(simkit.interval(simkit.Outcomes([1, 1, 1]), jeffreys).estimate)
    0.875
    """
    known: dict[str, type[Estimator | BhmEsc | Difference]] = {**DIFFERENCES, **METHODS}
    return build("method", known, name, settings)


def interval(
    data: Outcomes,
    method: str | Method = "robust",
    *,
    target: Target = "new_clusters",
    average: Average = "micro",
    confidence_level: float = 0.95,
    alternative: Alternative = "two-sided",
    rng: Seed = None,
    embeddings: ArrayLike | None = None,
    **settings: Any,
) -> Interval:
    """Estimate the score of each benchmark in `data`, with an interval.

    Parameters
    ----------
    data : Outcomes of shape (..., prompts)
        One benchmark, or many along the leading axes.
    method : str or callable, default "robust"
        A name from `simkit list`, or an estimator. Unless your own is marked `batched`, it is called once for
        each benchmark, and where it raises there is no interval.
    target : {"new_clusters", "new_prompts", "these_prompts"}, default "new_clusters"
        The population that the interval speaks for. `robust`, `robust_wide`, `anytime` and `hierarchical`
        adapt to it; each other built-in method gives the one interval that it is built for.
    average : {"micro", "macro"}, default "micro"
        Whether every prompt or every cluster counts the same.
    confidence_level : float, default 0.95
        The coverage to aim for.
    alternative : {"two-sided", "less", "greater"}, default "two-sided"
        As in scipy, "less" gives an upper limit alone, and "greater" a lower one. The other end is then the
        bound of the scores.
    rng : int or numpy.random.Generator, optional
        The seed or generator, for methods that draw random numbers.
    embeddings : array of shape (prompts, dimensions), optional
        The prompts' vectors, for `bhm_esc`. The first axes of `data` may come before those two.
    **settings
        The method's own, such as `resamples`.

    Returns
    -------
    Interval
        Its fields have the shape of the leading axes. Where the data are too few, the limits are NaN and
        `reason` says why.

    Examples
    --------
    On four subjects, the score is known far less well than its 400 prompts suggest.

    >>> import simkit
    >>> scores = [prompt < right for right in (90, 80, 60, 50) for prompt in range(100)]
    >>> data = simkit.Outcomes(scores, clusters=[prompt // 100 for prompt in range(400)])
    >>> for name in ("clt", "robust"):
    ...     result = simkit.interval(data, name)
    ...     print(f"{name}: {result.estimate:.2f} ({result.low:.2f} to {result.high:.2f})")
    clt: 0.70 (0.66 to 0.74)
    robust: 0.70 (0.43 to 0.94)

    After no failure in 100 prompts, the rate of failure is at most 3%.

    >>> result = simkit.interval(simkit.Outcomes([0] * 100), "clopper_pearson", alternative="less")
    >>> print(f"{result.low:.3f} to {result.high:.3f}")
    0.000 to 0.030
    """
    asked = check_question(target, average, confidence_level)
    return _run_method(METHODS, method, [data], settings, rng, asked, alternative, embeddings)


def difference(
    a: Outcomes,
    b: Outcomes,
    method: str | Callable[..., Interval] = "robust",
    *,
    target: Target = "new_clusters",
    average: Average = "micro",
    confidence_level: float = 0.95,
    alternative: Alternative = "two-sided",
    rng: Seed = None,
    **settings: Any,
) -> Interval:
    """Estimate one model's score less another's, with an interval and a test.

    Only the prompts for which both models have a result count.

    Parameters
    ----------
    a, b : Outcomes of shape (..., prompts)
        The two models, on the same prompts in the same order and with the same clusters. Their leading axes
        broadcast.
    method : str or callable, default "robust"
        A name that `simkit list` shows for differences, or your own function of `a` and `b`.
    target : {"new_clusters", "new_prompts", "these_prompts"}, default "new_clusters"
        The population that the interval speaks for. `robust` and `anytime` adapt to it; each other built-in
        method gives the one interval that it is built for.
    average : {"micro", "macro"}, default "micro"
        Whether every prompt or every cluster counts the same.
    confidence_level : float, default 0.95
        The coverage to aim for.
    alternative : {"two-sided", "less", "greater"}, default "two-sided"
        As in scipy, "less" gives an upper limit alone and tests whether a scores less than b, and "greater"
        gives a lower limit alone. The other end is then the bound of the difference.
    rng : int or numpy.random.Generator, optional
        The seed or generator, for methods that draw random numbers.
    **settings
        The method's own.

    Returns
    -------
    Interval
        For a's score less b's, with the `p_value` against no difference.

    Examples
    --------
    >>> import simkit
    >>> a = simkit.Outcomes([1] * 16 + [0] * 4)
    >>> b = simkit.Outcomes([1] * 10 + [0] * 10)
    >>> result = simkit.difference(a, b)
    >>> print(f"{result.estimate:.2f}, p = {result.p_value:.3f}")
    0.30, p = 0.031
    """
    asked = check_question(target, average, confidence_level)
    return _run_method(DIFFERENCES, method, [a, b], settings, rng, asked, alternative)


def by_name(method: Any, settings: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Turn an object from `simkit.method` into its name and settings, which `settings` override.

    It then serves wherever its name does, as `cr2` does for a difference. Anything else is returned as it is.
    """
    if isinstance(method, BuiltIn) and type(method).__module__.startswith("simkit."):
        return method.name, {**vars(method), **settings}
    return method, dict(settings)


def _run_method(
    known: Mapping[str, type[Any]],
    method: str | Callable[..., Interval],
    data: list[Outcomes],
    settings: dict[str, Any],
    rng: Seed,
    asked: dict[str, Any],
    alternative: Alternative,
    embeddings: ArrayLike | None = None,
) -> Interval:
    """Check the arguments of `interval` or `difference`, and run the method, looking a name up in `known`."""
    for each in data:
        if not isinstance(each, Outcomes):
            raise InputError(f"data is a {type(each).__name__}: wrap it, as in simkit.Outcomes(successes)")
    alternative = check_alternative(alternative)
    arguments: dict[str, Any] = asked | {"rng": generator(rng)}
    method, settings = by_name(method, settings)
    function = method if callable(method) else build("method", known, method, settings)
    is_built_in = isinstance(function, BuiltIn)
    if embeddings is not None:
        if is_built_in and "embeddings" not in capabilities(function).uses:
            raise InputError(f"{name_of(function)} takes no embeddings: use bhm_esc, or leave them out")
        arguments["embeddings"] = embeddings
    call = partial(method, **settings) if callable(method) else function

    def run(**changes: Any) -> Interval:
        given = arguments | changes
        return call(*data, **given) if is_built_in else run_outside_a_study(call, data, **given)

    if alternative == "two-sided":
        result = run()
    else:
        result = _one_sided(function, run, data, asked["confidence_level"], alternative)
    return replace(result, estimate=np.copy(result.estimate), alternative=alternative, **asked)


def _one_sided(
    method: Any, run: Callable[..., Interval], data: list[Outcomes], level: float, alternative: Alternative
) -> Interval:
    """Compute a one-sided limit and test. `run` calls the method, with any arguments that are to change.

    A user's function is taken to have equal tails, unless it takes the alternative itself.
    """
    if isinstance(method, BuiltIn):
        result = run(confidence_level=two_sided_level(level, method.tail_share))
        result = method.one_sided_test(result, alternative, data)
    elif takes_alternative(method):
        result = run(alternative=alternative)
    else:
        result = run(confidence_level=two_sided_level(level, EQUAL_TAILS))
        result = with_one_sided_p_value(result, alternative, EQUAL_TAILS)
    return with_open_end(result, alternative, data)
