"""The variance of one benchmark's mean, for any real values: scores, corrected scores or differences."""

from dataclasses import dataclass

import numpy as np

from simkit.core.arrays import Array, Floats, dot, ratio
from simkit.core.layout import Layout
from simkit.core.outcomes import Outcomes
from simkit.core.targets import Average
from simkit.estimators.classical.clustered import cr2_df, cr2_variance
from simkit.estimators.classical.independent import clt_variance


@dataclass(frozen=True)
class Spread:
    """How much a mean would vary over new draws, with one value for each leading index."""

    variance: Floats
    df: Floats
    """The degrees of freedom of `variance`."""
    residuals: tuple[Floats, ...]
    """For each drawn factor, what each of its levels adds to the mean's error: (..., levels)."""

    @property
    def slope(self) -> Floats:
        """The mean's third cumulant over its variance: how fast the variance grows with the true mean."""
        return ratio(sum(dot(each * each, each) for each in self.residuals), self.variance)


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


def over_clusters(data: Outcomes, average: Average) -> Spread:
    """Estimate the spread over new clusters, by cr2 with its degrees of freedom."""
    scores = data.weighted(average)
    return Spread(cr2_variance(scores), cr2_df(scores), (levels(data, data.layout, average)[1],))


def over_both_factors(data: Outcomes, average: Average) -> Spread:
    """Estimate the spread over new clusters and new crossed values, V = V_rows + V_columns - V_both.

    The first two are cr2's by each factor, and each counts the interaction, so V_both takes it off once.
    With Q = Σe² and H = Σh² over rows, columns or cells,

        V_both = (Q_cells - H_columns·Q_rows - H_rows·Q_columns) / ((1 - H_rows)(1 - H_columns)).

    On a complete table these are the two-way ANOVA's mean squares over the number of cells. V is kept at
    least V_rows and V_columns. The degrees of freedom are Satterthwaite's, kept between the smaller factor's
    and the sum of both factors'.
    """
    assert data.crossed_layout is not None
    factors = [levels(data, layout, average) for layout in (data.layout, data.crossed_layout)]
    h_rows, h_columns = (dot(shares, shares) for shares, _ in factors)
    q_rows, q_columns = (dot(residuals, residuals) for _, residuals in factors)
    rows, columns = (dot(e * e, ratio(1, 1 - h, np.nan)) for h, e in factors)
    both = _cell_squares(data, average) - h_columns * q_rows - h_rows * q_columns
    both = np.clip(ratio(both, (1 - h_rows) * (1 - h_columns)), 0, np.minimum(rows, columns))
    variance = rows + columns - both
    a, b = (np.count_nonzero(shares, axis=-1) - 1 for shares, _ in factors)
    df = ratio(variance**2, ratio(rows**2, a) + ratio(columns**2, b) + ratio(both**2, a * b))
    return Spread(variance, np.clip(df, np.minimum(a, b), a + b), tuple(e for _, e in factors))


def _cell_squares(data: Outcomes, average: Average) -> Floats:
    """Sum the squared residuals of the cells, a cell being one cluster under one crossed value."""
    assert data.crossed_layout is not None
    if (cells := data.layout.crossed_with(data.crossed_layout)) is not None:
        residuals = levels(data, cells, average)[1]
        return dot(residuals, residuals)
    count = data.summary.prompts
    return np.nan_to_num(clt_variance(data.weighted(average))) * ratio(count - 1, count)


def over_prompts(data: Outcomes, average: Average) -> Spread:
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
    return Spread(dot(residuals, residuals), np.maximum(dot(counts, freedom), 1), (residuals,))


def over_generations(data: Outcomes, average: Average) -> tuple[Spread, Array]:
    """Estimate the spread over fresh generations, Σw²·s²/K, and say where every prompt's s² is known.

    Only the generations' variances are kept, not their skew. Each prompt's error is taken to be as skewed
    as the prompts' scores are.
    """
    assert data.variances is not None
    known = (data.trials > 1) & ~np.isnan(data.variances)
    parts = data.weights(average) ** 2 * ratio(np.where(known, data.variances, 0), data.trials)
    variance = parts.sum(axis=-1)
    df = ratio(variance**2, ratio(parts**2, data.trials - 1).sum(axis=-1), 1)
    residuals = np.sqrt(parts) * np.sign(data.scores - data.weighted(average).mean[..., None])
    return Spread(variance, df, (residuals,)), np.asarray((known | (data.trials == 0)).all(axis=-1))
