"""Variance components, against the textbook's mean squares and against simulation with known variances."""

import numpy as np
import pytest

from simkit import InputError, Outcomes
from simkit.estimators.variance_components import variance_components

ANY = (-np.inf, np.inf)


def cells_of(scores, kept=True, counts=None):
    """Make outcomes from scores of shape (clusters, prompts, crossed values, generations)."""
    cluster, prompt, crossed = (each.ravel() for each in np.indices(scores.shape[:3]))
    generations = np.ma.masked_array(scores.reshape(len(cluster), -1))
    if counts is not None:
        generations[np.arange(scores.shape[-1]) >= counts[:, None]] = np.ma.masked
    return Outcomes(
        generations.sum(axis=-1).data * kept,
        generations.count(axis=-1) * kept,
        cluster,
        crossed=crossed,
        prompts=prompt,
        variances=generations.var(axis=-1, ddof=1).filled(np.nan) if scores.shape[-1] > 1 else None,
        bounds=ANY,
    )


def drawn(rng, shape, variances):
    """Draw scores from the model, with a variance for each source in the order of `Source`."""
    g, p, k, _ = shape
    shapes = (g, 1, 1, 1), (1, 1, k, 1), (g, 1, k, 1), (g, p, 1, 1), (g, p, k, 1), shape
    return 7 + sum(rng.normal(0, v**0.5, each) for v, each in zip(variances, shapes, strict=True))


def sources(data):
    return [each.sources for each in variance_components(data).components]


def test_a_balanced_design_gives_the_estimates_from_mean_squares():
    a, b, n = 6, 4, 3
    scores = drawn(np.random.default_rng(0), (a, 1, b, n), [1] * 6)
    y = scores[:, 0]
    cells, rows, columns = y.mean(axis=2), y.mean(axis=(1, 2)), y.mean(axis=(0, 2))
    ms_rows, ms_columns = b * n * rows.var(ddof=1), a * n * columns.var(ddof=1)
    ms_both = n * ((cells - rows[:, None] - columns + y.mean()) ** 2).sum() / ((a - 1) * (b - 1))
    ms_error = y.var(axis=2, ddof=1).mean()
    found = variance_components(cells_of(scores)).components
    assert [each.variance for each in found] == pytest.approx(
        [(ms_rows - ms_both) / (b * n), (ms_columns - ms_both) / (a * n), (ms_both - ms_error) / n, ms_error]
    )
    assert [each.df for each in found] == [a - 1, b - 1, (a - 1) * (b - 1), a * b * (n - 1)]
    assert sum(each.of_mean for each in found) == pytest.approx((ms_rows + ms_columns - ms_both) / y.size)


def test_the_estimates_are_unbiased_with_missing_cells_and_unequal_counts():
    rng, shape, truth = np.random.default_rng(1), (7, 4, 5, 4), [0.5, 0.3, 0.4, 0.8, 0.6, 1.5]
    kept = rng.random(140) < np.repeat(np.linspace(0.3, 1, 7), 20)
    counts, estimates, totals, means = rng.integers(1, 5, 140), [], [], []
    for _ in range(250):
        data = cells_of(drawn(rng, shape, truth), kept, counts)
        found = variance_components(data, "macro").components
        estimates.append([each.variance for each in found])
        totals.append(sum(each.of_mean for each in found))
        means.append(data.mean("macro"))
    errors = np.column_stack([np.array(estimates) - truth, totals - (np.array(means) - 7) ** 2])
    assert np.all(np.abs(errors.mean(axis=0)) < 3.5 * errors.std(axis=0) / len(errors) ** 0.5)


def test_passes_and_failures_need_no_variances():
    passed = np.random.default_rng(2).random((5, 3, 4, 3)) < 0.4
    told = cells_of(passed.astype(float))
    found = variance_components(told.replace(variances=None, bounds=(0, 1))).components
    expected = variance_components(told).components
    assert [each.variance for each in found] == pytest.approx([each.variance for each in expected])


def test_sources_that_the_design_confounds_share_a_component():
    rng, clusters = np.random.default_rng(3), np.arange(12) // 3
    once = cells_of(rng.random((4, 1, 3, 1)))
    assert sources(once) == [("clusters",), ("crossed",), ("interaction", "generations")]
    assert sources(Outcomes(rng.random(12), 1, clusters)) == [("clusters",), ("prompts", "generations")]
    assert sources(Outcomes(rng.random(12), 2, clusters)) == [("clusters",), ("prompts", "generations")]
    assert sources(Outcomes(np.arange(12) % 3, 2)) == [("clusters",), ("generations",)]
    each_prompt_once = Outcomes(rng.random(16), 1, np.arange(16) // 4, crossed=[0, 1] * 8, prompts=range(16))
    assert sources(each_prompt_once)[-1] == ("prompts", "prompts_by_crossed", "generations")


def test_one_cluster_says_nothing_of_the_variance_between_clusters():
    scores = [0, 1, 1, 0, 1]
    found = variance_components(Outcomes(scores, 1, 0))
    assert np.isnan(found["clusters"].variance) and np.isnan(found.shares()).all()
    assert found["prompts"].variance == pytest.approx(np.var(scores, ddof=1))
    assert found.shares("new_prompts").tolist() == [0, 1]
    assert "crossed" not in found


def test_a_difference_loses_what_the_models_share_and_adds_their_generations():
    rng, shape = np.random.default_rng(4), (5, 1, 4, 3)
    common, own = drawn(rng, shape, [9, 9, 9, 0, 0, 0]), rng.normal(size=(2, *shape))
    kept = np.arange(20) != 3
    found = variance_components(cells_of(common + own[0]), less=cells_of(common + own[1], kept))
    generations = own.var(axis=-1, ddof=1).sum(axis=0).ravel()
    expected = variance_components(cells_of(own[0] - own[1], kept).replace(variances=generations))
    assert [c.variance for c in found.components] == pytest.approx([c.variance for c in expected.components])
    assert found["generations"].variance == pytest.approx(generations[kept].mean())


def test_a_suite_or_a_batch_is_refused():
    for data in Outcomes([1, 0, 1, 0], benchmarks=[0, 0, 1, 1]), Outcomes([[1, 0], [0, 1]]):
        with pytest.raises(InputError, match="one model on one benchmark"):
            variance_components(data)
