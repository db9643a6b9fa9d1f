import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

import simkit
from simkit.ranking.schemes import SCHEMES, Reweighting, dirichlet_scores
from simkit.ranking.similar_rows import RowGroups, silhouette


def grouped(rows):
    rows = np.array(rows, dtype=float)
    return RowGroups(rows[None], np.ones((1, len(rows)), dtype=bool), np.random.default_rng(0))


@pytest.fixture
def planted():
    """Three kinds of prompt, each solved by its own models; and five that nobody solves."""
    rng = np.random.default_rng(0)
    kinds = np.repeat([0, 1, 2], [30, 20, 10])
    return (
        np.vstack([np.repeat(np.eye(3), 3, axis=1)[kinds] + 0.2 * rng.random((60, 9)), np.zeros((5, 9))])
        / 1.2
    )


def test_the_silhouette_agrees_with_its_definition():
    rng = np.random.default_rng(0)
    units, labels = rng.random((25, 4)), np.r_[rng.integers(0, 3, 24), 3]
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    distances, values = cdist(units, units, "cosine"), []
    for i in range(24):
        inside = distances[i, labels == labels[i]].sum() / ((labels == labels[i]).sum() - 1)
        outside = min(distances[i, labels == other].mean() for other in set(labels) - {labels[i]})
        values.append((outside - inside) / max(inside, outside))
    assert silhouette(units[None], np.ones((1, 25), bool), labels[None], 5)[0] == pytest.approx(
        sum(values) / 25
    )


def test_the_papers_weights_against_their_definitions(planted):
    groups = grouped(planted)
    expected = {name: np.zeros(65) for name in ("medoid", "distance", "inverse_distance")}
    for members in np.split(np.arange(60), [30, 50]):
        assert np.flatnonzero(groups.labels[0] == groups.labels[0, members[0]]).tolist() == members.tolist()
        distances = cdist(planted[members], planted[members], "cosine")
        medoid = distances.sum(axis=1).argmin()
        near = np.maximum(distances[medoid], np.delete(distances[medoid], medoid).min())
        expected["medoid"][members[medoid]] = 1 / 4
        for name, values in (("distance", distances[medoid]), ("inverse_distance", 1 / near)):
            expected[name][members] = values / values.sum() * len(members) / 65
    expected["medoid"][60], expected["distance"][60:], expected["inverse_distance"][60:] = (
        1 / 4,
        1 / 65,
        1 / 65,
    )
    for name, weights in expected.items():
        np.testing.assert_allclose(getattr(groups, f"{name}_weights")()[0], weights, atol=1e-9)


def test_the_subset_grows_by_the_most_distant_prompt(planted):
    groups = grouped(planted)
    chosen = np.flatnonzero(groups.medoid_weights()[0, :60]).tolist()
    while len(chosen) + 1 < 17:  # a quarter of 65, with the medoid of the zero rows
        chosen.append(cdist(planted[:60], planted[chosen], "cosine").min(axis=1).argmax())
    assert np.flatnonzero(groups.distant_weights(0.25)[0]).tolist() == sorted([*chosen, 60])


@pytest.mark.parametrize("rows", [[[0, 0]] * 3, [[1, 1]] * 3, [[1, 0]], [[1, 0], [0, 1], [0, 0]]], ids=str)
def test_degenerate_rows_still_give_weights(rows):
    groups = grouped(rows)
    for weights in (
        groups.medoid_weights(),
        groups.distance_weights(),
        groups.inverse_distance_weights(),
        groups.distant_weights(0.5),
    ):
        assert weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_padding_gets_no_weight(scheme):
    """Models that score the same on every prompt keep that score under any weights."""
    trials = (np.arange(8) < [[[8]], [[5]]]).astype(int)
    outcomes = simkit.Outcomes(trials * np.array([[0.25], [0.75]]), trials, [0, 0, 1, 1, 2, 2, 3, 3])
    rng = np.random.default_rng(0)
    scores = Reweighting(outcomes, "macro", rng).scores(scheme, 10, rng).reshape(-1, 2)
    assert np.isnan(scores[:, 0]).sum() == (scheme == "leave_one_out")
    np.testing.assert_allclose(scores[~np.isnan(scores[:, 0])] - [0.25, 0.75], 0, atol=1e-12)


@pytest.mark.parametrize("alphas", [[2, 6], [1e-4, 3e-4]], ids=str)
def test_dirichlet_weights_have_their_moments(alphas):
    scores = dirichlet_scores(
        np.array([[[1.0], [0.0]]]), np.array([alphas]), 50_000, np.random.default_rng(0)
    )
    np.testing.assert_allclose([scores.mean(), scores.std()], [0.25, stats.beta.std(*alphas)], atol=0.008)


@pytest.mark.parametrize("models", [4, 30])
def test_a_shortlist_changes_no_subset_of_distant_prompts(models, monkeypatch):
    rows, present = (np.random.default_rng(0).random((3, 200, models)) < 0.5) * 1.0, np.ones((3, 200), bool)

    def subsets():
        groups = RowGroups(rows, present, np.random.default_rng(1))
        return [groups.distant_weights(share) for share in (0.1, 0.25, 0.5)]

    expected = subsets()
    monkeypatch.setattr("simkit.ranking.similar_rows._SHORTLIST_CELLS", 15 * (models + 1))
    np.testing.assert_array_equal(subsets(), expected)
