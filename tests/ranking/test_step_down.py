import itertools

import numpy as np
import pytest

import simkit
from simkit.ranking.families import PairFamily
from simkit.ranking.pairs import all_pairs
from simkit.ranking.sign_flips import SignFlips
from tests.helpers import allowance, board_of


def family(outcomes, adjustment="step_down", target="new_clusters", average="micro"):
    tests = all_pairs(outcomes, lambda a, b: simkit.difference(a, b, target=target, average=average))
    return PairFamily(outcomes, tests, target, average, adjustment)


def leaderboard(replications=None, **settings):
    return simkit.simulate("leaderboard", replications=replications, rng=0, **settings).outcomes


@pytest.mark.parametrize("in_first_benchmark", [8, 3])
@pytest.mark.parametrize("average", ["micro", "macro"])
def test_the_step_down_equals_a_closed_test_by_brute_force(average, in_first_benchmark):
    """A pair's adjusted p-value is the largest, over all sets of pairs that hold it, of that set's own."""
    rng, clusters = np.random.default_rng(0), np.repeat(np.arange(8), [3, 9, 4, 6, 12, 5, 7, 4])
    scores, present = rng.random((4, 50)) * [[1], [0.9], [0.7], [0.4]], np.ones((4, 50), dtype=bool)
    present[1, clusters == 2] = present[2, 4:11] = present[3, 24:33] = False
    benchmarks = (clusters >= in_first_benchmark).astype(int)
    first, second = np.triu_indices(4, 1)
    shared = present[first] & present[second]
    in_own_cluster = shared.astype(float) @ (clusters[:, None] == clusters)
    weights = shared / (1 if average == "micro" else np.maximum(in_own_cluster, 1))
    parts = (scores[first] - scores[second]) * weights / (weights @ (benchmarks[:, None] == benchmarks))
    sums = parts @ np.eye(8)[clusters]
    scale = np.sqrt((sums**2).sum(axis=1) + 3 * (parts**2).sum(axis=1))
    flipped = np.abs(np.array(list(itertools.product([1, -1], repeat=8))) @ sums.T) / scale
    expected = np.zeros(6)
    for size in range(1, 7):
        for chosen in map(list, itertools.combinations(range(6), size)):
            largest = flipped[:, chosen].max(axis=1)
            expected[chosen] = np.maximum(expected[chosen], np.mean(largest >= largest[0] - 1e-4))
    board = simkit.Outcomes(scores * present, present.astype(int), clusters, benchmarks=benchmarks)
    estimates = family(board, average=average).tests.estimate
    np.testing.assert_allclose(sums.sum(axis=1) / len(set(benchmarks)), estimates)
    flips = SignFlips.of(board, first, second, np.ones(6, dtype=bool), "new_clusters", average)
    np.testing.assert_allclose(flips.contributions, sums / scale[:, None], atol=1e-6)
    np.testing.assert_allclose(flips.step_down(np.arange(6)), expected)
    assert len(set(expected)) > 3


@pytest.mark.parametrize(
    "target, settings",
    [
        ("new_clusters", {"clusters": 6, "interaction_sd": 1.5}),
        ("new_clusters", {"clusters": 14, "interaction_sd": 1, "size_spread": 1}),
        ("new_clusters", {"clusters": 200, "prompts": 1}),
        ("new_prompts", {"clusters": 10, "interaction_sd": 0}),
    ],
)
def test_two_tiers_of_tied_models_keep_their_ranks(target, settings):
    found = family(
        leaderboard(200, **{"scores": [0.7] * 4 + [0.4] * 4, "prompts": 15} | settings), target=target
    )
    best, worst = np.repeat([1, 5], 4), np.repeat([4, 8], 4)
    low, high = found.rank_limits(0.95)
    assert ((low <= best) & (high >= worst)).all(axis=1).mean() > 0.95 - allowance(0.95, 200)
    low, high = found.own_rank_limits(0.95)
    assert ((low <= best) & (high >= worst)).mean(axis=0).min() > 0.95 - allowance(0.95, 200)


def tied_models(design):
    """Draw 200 leaderboards of 8 equal models on 240 prompts."""
    scores, prompt = np.random.default_rng(0).random((200, 8, 240)) < 0.5, np.arange(240)
    if design == "translations":
        return simkit.Outcomes(np.tile(scores[..., :60], 4), clusters=prompt % 60, benchmarks=prompt // 60)
    trials = np.ones(scores.shape, dtype=int)
    trials[:, 1:, (prompt < 120) & (prompt % 24 >= 4)] = 0  # only the first model ran these
    labels = {"benchmarks": prompt // 120} if design == "ragged suite" else {"clusters": prompt // 24}
    return simkit.Outcomes(scores * trials, trials, **labels)


@pytest.mark.parametrize(
    "design, target, average",
    [
        ("ragged suite", "new_prompts", "micro"),
        ("ragged clusters", "new_prompts", "macro"),
        ("translations", "new_prompts", "micro"),
    ],
)
def test_tied_models_are_rarely_told_apart_where_prompts_are_unequal_or_repeated(design, target, average):
    adjusted = family(tied_models(design), target=target, average=average).adjusted
    assert (adjusted <= 0.05).any(axis=1).mean() < 0.05 + allowance(0.95, 200)


def test_it_lies_between_each_pairs_own_p_value_and_holms_and_is_sharper():
    board = leaderboard(10, models=20, mean=0.3, clusters=16, size_spread=0.7)
    sharp, by_holm = family(board), family(board, "holm")
    assert (sharp.tests.p_value <= sharp.adjusted).all() and (sharp.adjusted <= by_holm.adjusted).all()
    own, joint, holm = (
        np.diff(limits, axis=0).mean()
        for limits in (sharp.own_rank_limits(0.95), sharp.rank_limits(0.95), by_holm.rank_limits(0.95))
    )
    assert own < joint < 0.9 * holm


def test_copies_of_a_model_cost_nothing():
    board = leaderboard(models=2, clusters=12, prompts=5, gap=0.25)
    alone, many = (family(board[[0, 1, *[1] * copies]]).adjusted[0] for copies in (1, 30))
    assert many < 0.05 and many <= max(alone, 2 / 2048 / 0.9) * 1.5


def test_the_verdicts_depend_on_neither_the_models_order_nor_their_units():
    board = leaderboard(models=6, clusters=30, prompts=10, gap=0.04)
    shifted = simkit.Outcomes(1e6 + 9 * board.scores[::-1], 1, board.clusters[0], bounds=(1e6, 1e6 + 9))
    forward, backward = (np.zeros((6, 6)) for _ in range(2))
    forward[np.triu_indices(6, 1)], backward[np.triu_indices(6, 1)] = (
        family(x).adjusted for x in (board, shifted)
    )
    np.testing.assert_allclose(forward, backward[::-1, ::-1].T, atol=1e-6)


def test_pairs_without_a_test_stay_out_of_the_family():
    board = leaderboard(models=5, clusters=14, prompts=10, gap=0.06)
    trials = np.ones(board.shape, dtype=int)
    trials[4, 10:] = 0  # one cluster allows no test
    found = family(simkit.Outcomes(board.scores * trials, trials, board.clusters[0]))
    untested = np.triu_indices(5, 1)[1] == 4
    assert np.isnan(found.adjusted[untested]).all()
    np.testing.assert_allclose(found.adjusted[~untested], family(board[:4]).adjusted)


@pytest.mark.parametrize(
    "settings, obstacle", [({"crossed_values": 4}, "crossed factor"), ({"gold_labels": 60}, "gold labels")]
)
def test_holms_method_stands_in_where_signs_cannot_be_flipped(settings, obstacle):
    board = leaderboard(models=4, clusters=20, prompts=5, gap=0.08, **settings)
    found = family(board)
    assert simkit.compare(board_of(board)).differences["adjustment"].eq("holm").all()
    for analysis in simkit.compare, simkit.rank:
        with pytest.raises(simkit.InputError, match=f"step_down cannot allow for .*{obstacle}"):
            analysis(board_of(board), adjustment="step_down")
    np.testing.assert_array_equal(found.adjusted, family(board, "holm").adjusted)
