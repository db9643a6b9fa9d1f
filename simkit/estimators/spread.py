"""The variance of one benchmark's mean, for any real values: scores, corrected scores or differences."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simkit.core.arrays import Array, Floats, dot, ratio
from simkit.core.layout import Layout
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Average
from simkit.estimators.classical.clustered import cr2_df, cr2_variance, df_of_shares
from simkit.estimators.classical.independent import clt_variance
from simkit.estimators.few_levels import Component


@dataclass(frozen=True)
class SamplingSpread:
    """How much a mean would vary over new draws, with one value for each leading index."""

    variance: Floats
    df: Floats
    """The degrees of freedom of `variance`."""
    slope: Floats
    """The mean's third cumulant over its variance, which is how fast the variance grows with the mean."""
    by_factor: tuple[Component, ...] = ()
    """With two drawn factors, the variance by each alone, and its degrees of freedom."""

    @classmethod
    def of(cls, variance: Floats, df: Floats, *residuals: Floats) -> "SamplingSpread":
        """Take the third cumulant from `residuals`: what each level of a drawn factor adds to the error."""
        return cls(variance, df, ratio(sum(dot(each * each, each) for each in residuals), variance))

    def unless(self, where: Array, other: "SamplingSpread") -> "SamplingSpread":
        """Take the `other` spread where the condition holds."""
        pairs = (other.variance, self.variance), (other.df, self.df), (other.slope, self.slope)
        variance, df, slope = (np.where(where, *pair) for pair in pairs)
        return SamplingSpread(variance, df, slope)


def levels(data: Outcomes, layout: Layout, average: Average) -> tuple[Floats, Floats]:
    """Return each level's share h of the weight, and its residual e = h·(its mean - the overall mean)."""
    scores = data.weighted(average)
    if layout is data.layout:
        return scores.shares, scores.shares * (data.summary.means - scores.mean[..., None])
    if average == "micro":
        summary = data.summary.regrouped(layout)
        shares, totals = (ratio(each, summary.prompts[..., None]) for each in (summary.sizes, summary.totals))
    else:
        weights = data.weights(average)
        shares, totals = layout.total(weights), layout.total(weights * data.scores)
    return shares, totals - shares * scores.mean[..., None]


def over_clusters(data: Outcomes, average: Average) -> SamplingSpread:
    """Estimate the spread over new clusters, by cr2 with its degrees of freedom."""
    scores = data.weighted(average)
    return SamplingSpread.of(cr2_variance(scores), cr2_df(scores), levels(data, data.layout, average)[1])


def over_both_factors(data: Outcomes, average: Average) -> SamplingSpread:
    """Estimate the spread over new clusters and new crossed values, V = V_rows + V_columns - V_both.

    The first two are cr2's by each factor, and each counts the interaction, so V_both takes it off once.
    With Q = Σe² and H = Σh² over rows, columns or cells,

        V_both = (Q_cells - H_columns·Q_rows - H_rows·Q_columns) / ((1 - H_rows)(1 - H_columns)).

    On a complete table these are the two-way ANOVA's mean squares over the number of cells. V is kept at
    least V_rows and V_columns. The degrees of freedom are Satterthwaite's, kept between the smaller factor's
    and the sum of both factors', which are cr2's.
    """
    assert data.crossed_layout is not None
    factors = [levels(data, layout, average) for layout in (data.layout, data.crossed_layout)]
    h_rows, h_columns = (dot(shares, shares) for shares, _ in factors)
    q_rows, q_columns = (dot(residuals, residuals) for _, residuals in factors)
    rows, columns = (dot(e * e, ratio(1, 1 - h, np.nan)) for h, e in factors)
    both = _cell_squares(data, average) - h_columns * q_rows - h_rows * q_columns
    both = np.clip(ratio(both, (1 - h_rows) * (1 - h_columns)), 0, np.minimum(rows, columns))
    variance = rows + columns - both
    a, b = (df_of_shares(shares) for shares, _ in factors)
    df = ratio(variance**2, ratio(rows**2, a) + ratio(columns**2, b) + ratio(both**2, a * b))
    found = SamplingSpread.of(variance, np.clip(df, np.minimum(a, b), a + b), *(e for _, e in factors))
    return replace(found, by_factor=((rows, a), (columns, b)))


def _cell_squares(data: Outcomes, average: Average) -> Floats:
    """Sum the squared residuals of the cells, a cell being one cluster under one crossed value."""
    assert data.crossed_layout is not None
    if (cells := data.layout.crossed_with(data.crossed_layout)) is not None:
        residuals = levels(data, cells, average)[1]
        return dot(residuals, residuals)
    count = data.summary.prompts
    return np.nan_to_num(clt_variance(data.weighted(average))) * ratio(count - 1, count)


def over_prompts(data: Outcomes, average: Average) -> SamplingSpread:
    """Estimate the spread over fresh prompts from the same clusters, each with all its cells.

    A prompt's residual is from its cluster's mean. A cluster of one prompt shows no variance, so the overall
    mean stands in, which errs on the wide side. The degrees of freedom are those of the residuals.
    """
    scores, layout, prompts = data.weighted(average), data.layout, data.prompt_layout
    weights = data.weights(average)
    if prompts is None:
        counts = data.summary.sizes
    else:
        counts = np.rint(layout.total(ratio(weights, prompts.spread(prompts.total(weights)))))
    centres = np.where(counts > 1, data.summary.means, scores.mean[..., None])
    total = counts.sum(axis=-1, keepdims=True)
    freedom = np.where(counts > 1, ratio(counts - 1, counts), ratio(total - 1, total))
    residuals = weights * (data.scores - layout.spread(centres)) * layout.spread(ratio(1, np.sqrt(freedom)))
    if prompts is not None:
        residuals = prompts.total(residuals)
    return SamplingSpread.of(dot(residuals, residuals), np.maximum(dot(counts, freedom), 1), residuals)


def over_generations(models: Sequence[Outcomes], average: Average) -> tuple[Array, SamplingSpread]:
    """Estimate the spread of a score, or of a difference, over fresh generations: Σw²·s²/K for each model.

    Also say where every prompt's s² is known. The generations' skew is not kept. One that lies far from the
    rest of its prompt's moves the mean by that prompt's SE, so each SE is taken as such a residual, on the
    side where the prompt's score lies.
    """
    known, residuals, inverse_df = [], [], []
    for data, sign in zip(models, (1, -1), strict=False):
        assert data.variances is not None
        seen = (data.trials > 1) & ~np.isnan(data.variances)
        parts = data.weights(average) ** 2 * ratio(np.where(seen, data.variances, 0), data.trials)
        known.append((seen | (data.trials == 0)).all(axis=-1))
        residuals.append(
            sign * np.copysign(np.sqrt(parts), data.scores - data.weighted(average).mean[..., None])
        )
        inverse_df.append(ratio(parts**2, data.trials - 1).sum(axis=-1))
    variance = np.sum([dot(each, each) for each in residuals], axis=0)
    return np.all(known, axis=0), SamplingSpread.of(
        variance, ratio(variance**2, np.sum(inverse_df, 0), 1), *residuals
    )
