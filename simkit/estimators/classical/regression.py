"""GEE and the linear mixed model, fitted by statsmodels to one benchmark at a time.

Both regress the prompts' scores, or two models' differences, on an intercept alone. Both then weigh a cluster
of n prompts by n/(1 + (n-1)r), r being the fitted correlation within clusters. That is the micro average at
r = 0 and the macro average at r = 1, so with unequal clusters they estimate neither exactly.
"""

import hashlib
import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache, cached
from scipy import special

from simkit.core.arrays import Array, Floats
from simkit.core.errors import check_choice, describe
from simkit.core.interval import Interval
from simkit.core.memory import check_memory
from simkit.core.outcomes import Outcomes
from simkit.core.settings import setting
from simkit.core.units import Bounds
from simkit.estimators import limits
from simkit.estimators.base import BuiltIn, Estimator, Request

NO_SPREAD = (
    "all prompts have the same value, so the regression cannot be fitted. Use the default method, 'robust'"
)
NOT_CONVERGED = "statsmodels' fit did not converge. Use the default method, 'robust'"
NO_SE = "statsmodels' fit gave no positive standard error. Use the default method, 'robust'"
NO_CORRELATION = (
    "the fitted correlation within clusters is impossible for clusters of these sizes. Use the method "
    "'cr2', a clustered standard error that fits no correlation"
)
NO_SPREAD_WITHIN = (
    "the method needs prompts that differ within a cluster, to tell the variance within clusters from the "
    "variance between them. Use the default method, 'robust'"
)
ON_THE_BOUNDARY = (
    "the variance between clusters was fitted as 0, where the mixed model's standard error is unreliable. "
    "Use the default method, 'robust'"
)
OTHER_AVERAGE = (
    "the fit weighs clusters by their precision, so its estimate is far from the average that you asked "
    "for. Use the default method, 'robust'"
)

# A judgement: warn if the estimate is this many SEs from the average asked for. A bias of that size brings a
# 95% interval's coverage down to 92%.
_FAR_SES = 0.5
_ROUNDING = 1e-12  # values that differ by less are equal
# A variance between clusters below this share of that within them counts as 0. Powell's method stopped below
# 1e-7 in trials whose exact answer was 0.
_NO_VARIANCE = 1e-6
_FITS_KEPT = 2000  # two of a study's largest blocks, so that its levels and averages share their fits


class Fit(NamedTuple):
    """An intercept with its SE, or the reason that there is none."""

    intercept: float = np.nan
    se: float = np.nan
    reason: str = ""
    warning: str = ""


class Regression(BuiltIn):
    """The base of the methods that statsmodels fits. A subclass defines `fit`."""

    slow = True

    def fit(self, values: Floats, clusters: Array) -> Fit:
        """Fit one benchmark's values, which are not all equal and lie in at least two clusters."""
        raise NotImplementedError

    def wald_test(self, values: Floats, present: Array, clusters: Array, level: float) -> Interval:
        """Fit each benchmark, and give the intercept ± z·SE with its test against 0, as statsmodels does.

        The three arrays have the shape (..., prompts).
        """
        fits = np.empty((*values.shape[:-1], len(Fit._fields)), dtype=object)
        for index in np.ndindex(values.shape[:-1]):
            kept = present[index]
            fits[index] = _checked_fit(self, values[index][kept], clusters[index][kept])
        intercept, se = fits[..., 0].astype(float), fits[..., 1].astype(float)
        half = limits.z_quantile(level) * se
        return Interval(
            intercept,
            intercept - half,
            intercept + half,
            se,
            reason=fits[..., 2],
            warning=fits[..., 3],
            p_value=2 * special.ndtr(-np.abs(intercept / se)),
        )


def _fit_key(method: Regression, values: Floats, clusters: Array) -> tuple[Regression, bytes]:
    return method, hashlib.blake2b(np.stack([values, clusters]).tobytes()).digest()


@cached(LRUCache(_FITS_KEPT), key=_fit_key)
def _checked_fit(method: Regression, values: Floats, clusters: Array) -> Fit:
    """Fit one benchmark, turning whatever goes wrong into a reason."""
    if len(np.unique(clusters)) < 2 or np.ptp(values) < _ROUNDING:
        return Fit(reason=NO_SPREAD)  # for too few clusters, the caller puts its own reason in its place
    # Each `fit` judges the result itself. The warnings are recorded rather than ignored, because importing
    # statsmodels puts filters of its own before any that are set here.
    with warnings.catch_warnings(record=True, action="always"), np.errstate(all="ignore"):
        try:
            fit = method.fit(values, clusters)
        except (ArithmeticError, np.linalg.LinAlgError) as error:
            return Fit(
                reason=f"statsmodels' fit failed ({describe(error)}). Use the default method, 'robust'"
            )
    return fit if fit.reason or (np.isfinite(fit.intercept) and 0 < fit.se < np.inf) else Fit(reason=NO_SE)


def clipped_and_checked(result: Interval, observed: Floats, bounds: Bounds) -> Interval:
    """Clip the limits to the bounds, and warn of an estimate far from the observed mean.

    Where there is no fit, the observed mean stands as the estimate.
    """
    result = replace(
        result,
        estimate=np.where(np.isnan(result.low), observed, result.estimate),
        low=np.maximum(result.low, bounds[0]),
        high=np.minimum(result.high, bounds[1]),
    )
    return result.warned(np.abs(result.estimate - observed) > _FAR_SES * result.se, OTHER_AVERAGE)


@dataclass(frozen=True)
class ExchangeableGee(Regression):
    """Generalised estimating equations with one correlation for all pairs of prompts in a cluster."""

    covariance: str = setting(
        "robust",
        "the standard error, by statsmodels' names: robust (the ordinary clustered one) or bias_reduced "
        "(corrected for few clusters)",
    )

    def __post_init__(self) -> None:
        check_choice("covariance", self.covariance, ("robust", "bias_reduced"))

    def family(self) -> Any:
        """Return statsmodels' family, which sets the scale of the intercept."""
        from statsmodels.genmod.families import Gaussian

        return Gaussian()

    def fit(self, values: Floats, clusters: Array) -> Fit:
        from statsmodels.genmod.cov_struct import Exchangeable, Independence
        from statsmodels.genmod.generalized_estimating_equations import GEE

        largest = int(np.bincount(clusters).max())
        if self.covariance == "bias_reduced":  # statsmodels holds three square matrices for a cluster
            work = f"gee's bias-reduced covariance on a cluster of {largest:,} prompts"
            check_memory(3 * 8 * largest**2, work, "use covariance=robust")
        structure = Exchangeable() if largest > 1 else Independence()  # lone prompts have no pairs
        model = GEE(values, np.ones((len(values), 1)), clusters, family=self.family(), cov_struct=structure)
        result = model.fit(cov_type=self.covariance)
        if result is None or not result.converged:
            return Fit(reason=NOT_CONVERGED)
        # Outside this range the working correlation matrix is not positive definite. Below it, statsmodels
        # gives the largest clusters negative weights, and says nothing.
        if largest > 1 and not -1 / (largest - 1) < structure.dep_params < 1:
            return Fit(reason=NO_CORRELATION)
        return Fit(result.params[0], result.bse[0])


class RandomIntercept(Regression):
    """A linear model with a normal random intercept for each cluster, fitted by REML."""

    def fit(self, values: Floats, clusters: Array) -> Fit:
        from statsmodels.regression.mixed_linear_model import MixedLM

        _, first, cluster = np.unique(clusters, return_index=True, return_inverse=True)
        if np.abs(values - values[first][cluster]).max() < _ROUNDING:
            return Fit(reason=NO_SPREAD_WITHIN)
        # Near a variance of 0, statsmodels' default optimisers often fail, and can report convergence at an
        # intercept many SEs from the optimum. Powell's method finds it.
        result = MixedLM(values, np.ones((len(values), 1)), clusters).fit(reml=True, method="powell")
        if not result.converged:
            return Fit(reason=NOT_CONVERGED)
        warning = ON_THE_BOUNDARY if result.cov_re_unscaled[0, 0] < _NO_VARIANCE else ""
        return Fit(result.fe_params[0], result.bse_fe[0], warning=warning)


class Gee(ExchangeableGee, Estimator):
    """A slow logistic regression that allows for correlation within clusters (statsmodels' GEE)."""

    name = "gee"
    built_for = "new_clusters"

    def family(self) -> Any:
        from statsmodels.genmod.families import Binomial

        return Binomial()

    def compute(self, data: Outcomes, request: Request) -> Interval:
        """Carry the limits back from the logit scale, and the SE by the delta method."""
        logit = self.wald_test(data.scores, data.trials > 0, data.clusters, request.level)
        score, low, high = special.expit([logit.estimate, logit.low, logit.high])
        se = logit.se * score * (1 - score)
        result = Interval(score, low, high, se, reason=logit.reason, warning=logit.warning)
        return clipped_and_checked(result, data.mean(request.average), data.bounds)


class MixedLm(RandomIntercept, Estimator):
    """A slow linear regression with a random effect for each cluster (statsmodels' MixedLM)."""

    name = "mixed_lm"
    built_for = "new_clusters"
    uses = frozenset({"unbounded"})

    def compute(self, data: Outcomes, request: Request) -> Interval:
        result = self.wald_test(data.scores, data.trials > 0, data.clusters, request.level)
        return clipped_and_checked(replace(result, p_value=None), data.mean(request.average), data.bounds)
