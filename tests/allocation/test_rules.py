import numpy as np
import pytest
from scipy import special, stats

from simkit.allocation.gains import CountGain, MeanGain
from simkit.allocation.rules import RULES, Allocator
from simkit.allocation.runs import Policy, Source, run, saved

A, B = np.array([0.5, 10.5, 3.5, 40.5, 1.0]), np.array([0.5, 0.5, 2.5, 1.5, 7.0])


def variance(a, b, threshold):
    if threshold is None:
        return a * b / ((a + b) ** 2 * (a + b + 1))
    return special.betainc(a, b, threshold) * special.betainc(b, a, 1 - threshold)


def gain_at(chance, a, b, threshold):
    return (
        variance(a, b, threshold)
        - chance * variance(a + 1, b, threshold)
        - (1 - chance) * variance(a, b + 1, threshold)
    )


def expected_variance(a, b, threshold, more):
    k = np.arange(more + 1)
    return stats.betabinom.pmf(k, more, a, b) @ variance(a + k, b + more - k, threshold)


def allocator(rule, successes, trials, threshold=0.9, most=10**6, prior=(0.5, 0.5)):
    return Allocator(
        rule, threshold, prior, *map(np.atleast_2d, np.broadcast_arrays(successes, trials, most))
    )


@pytest.mark.parametrize(
    ("a", "b", "threshold", "gain"),
    [(1, 1, 0.5, 0.0625), (0.5, 0.5, 0.95, 0.019251), (10.5, 0.5, 0.95, 0.010585)],
)
def test_known_gains(a, b, threshold, gain):
    assert np.exp(CountGain(threshold).log_expected(a, b)) == pytest.approx(gain, abs=1e-6)


@pytest.mark.parametrize("threshold", [0.9, None])
def test_gains_are_their_definition(threshold):
    gain = MeanGain() if threshold is None else CountGain(threshold)
    expected = np.exp(gain.log_expected(A, B))
    for chance, end in enumerate(gain.gain_range(A, B)):
        np.testing.assert_allclose(end * expected, gain_at(chance, A, B, threshold), rtol=1e-6)
    pending = np.array([3, 0, 12, 1, 30])
    drops = [
        expected_variance(a, b, threshold, m) - expected_variance(a, b, threshold, m + 1)
        for a, b, m in zip(A, B, pending, strict=True)
    ]
    np.testing.assert_allclose(np.exp(gain.log_expected_after(A, B, pending)), drops, rtol=1e-6)


def test_thompson_picks_as_its_definition_does():
    successes, trials, runs, rng = (
        np.array([9, 4, 18, 2]),
        np.array([10, 4, 20, 3]),
        20_000,
        np.random.default_rng(0),
    )
    a, b = successes + 0.5, trials - successes + 0.5
    expected = gain_at(rng.beta(a, b, (runs, 4)), a, b, 0.9).argmax(axis=1)
    many = allocator("thompson", np.tile(successes, (runs, 1)), trials)
    for picked in (many.next_one(rng)[1], many.next_batch(1, rng).argmax(axis=1)):
        np.testing.assert_allclose(np.bincount(picked) / runs, np.bincount(expected) / runs, atol=0.025)


@pytest.mark.parametrize("threshold", [0.9, None])
@pytest.mark.parametrize("size", [3, 25, 400])
def test_a_batch_is_all_but_the_best_one(threshold, size):
    """Against dynamic programming over every way to split it."""
    successes, trials = np.array([9, 4, 18, 2, 0]), np.array([10, 4, 20, 3, 5])
    left = [
        [expected_variance(k + 0.5, n - k + 0.5, threshold, m) for m in range(size + 1)]
        for k, n in zip(successes, trials, strict=True)
    ]
    best = np.array(left[0])
    for own in np.array(left[1:]):
        best = np.array([(best[: total + 1] + own[total::-1]).min() for total in range(size + 1)])
    chosen = allocator("greedy", successes, trials, threshold).next_batch(size, np.random.default_rng(0))[0]
    assert chosen.sum() == size
    assert sum(own[m] for own, m in zip(left, chosen, strict=True)) < 1.005 * best[size]


@pytest.mark.parametrize("prior", [(0.5, 0.5), "learned"])
@pytest.mark.parametrize("rule", RULES)
def test_unseen_prompts_come_first_and_caps_hold(rule, prior):
    rng, one = (
        np.random.default_rng(0),
        allocator(rule, [2, 0, 3, 0], [2, 0, 3, 0], most=[40, 40, 40, 0], prior=prior),
    )
    assert one.next_batch(1, rng).tolist() == [[0, 1, 0, 0]]
    assert one.next_batch(500, rng, np.array([[1, 0, 0, 0]])).tolist() == [[37, 40, 37, 0]]
    assert not one.next_batch(0, rng).any()


@pytest.mark.parametrize("size", [1, 7, 1000, 100_003])
def test_round_robin_levels_the_generations(size):
    trials = np.array([1, 1, 2, 1, 1, 1, 2])
    chosen = allocator("round_robin", 0, trials).next_batch(size, np.random.default_rng(0))[0]
    assert chosen.sum() == size and np.ptp(trials + chosen) <= 1


@pytest.mark.parametrize("batch", [1, 5])
def test_real_generations_run_out_at_their_own_counts(batch):
    source = Source(np.tile([0.2, 0.9, 1], (20, 1)), np.full((20, 3), 10), replace=False)
    successes, trials = run("greedy", Policy(0.75, (1, 1), batch), source, [40], np.random.default_rng(0))[40]
    assert (successes == [2, 9, 10]).all() and (trials == 10).all()


def test_savings_and_their_standard_error():
    """Losses of 1/n and 2/n: the first needs half the generations."""
    rng, spent = np.random.default_rng(0), 1000 / 1.1 ** np.arange(15)[::-1]
    values = np.array(
        [
            saved(spent, rng.gamma(4, 1 / 4, 200) / spent[:, None], rng.gamma(4, 2 / 4, 200) / spent[:, None])
            for _ in range(400)
        ]
    )
    assert values.mean() == pytest.approx(500, abs=6)
    assert values.mean(axis=1).std() == pytest.approx(values.std(axis=1).mean() / 200**0.5, rel=0.15)
    assert saved(spent, 2 / spent[:, None], 1 / spent[:, None]) == pytest.approx(-500, abs=2)
