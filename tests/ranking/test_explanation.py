import numpy as np
import pytest
from scipy import stats

import simkit
from simkit.clustering.tfidf import tfidf
from simkit.clustering.vectors import cosines, unit_rows
from simkit.ranking.explanation import explanation
from tests.helpers import allowance


def run(scores, vectors, rng, shuffles=39):
    return explanation(scores, unit_rows(vectors), shuffles, rng, lambda _: None)


@pytest.mark.parametrize("sparse", [False, True])
def test_each_prompts_regression_is_scipys(sparse):
    rng = np.random.default_rng(0)
    scores = (rng.random((6, 25)) < 0.5).astype(float)
    scores[:, 0] = 0
    vectors = tfidf([" ".join(map(str, rng.integers(20, size=6))) for _ in range(25)])
    vectors = vectors if sparse else vectors.toarray()
    found, similar = run(scores, vectors, rng), cosines(unit_rows(vectors), unit_rows(vectors))
    for prompt in range(25):
        others = np.arange(25) != prompt
        fit = stats.linregress(
            similar[prompt, others], (scores[:, others] == scores[:, [prompt]]).mean(axis=0)
        )
        assert (found.slopes[prompt], found.correlations[prompt]) == pytest.approx((fit.slope, fit.rvalue))


def rejections(runs, **settings):
    rng = np.random.default_rng(0)
    draw = simkit.simulate(
        "leaderboard",
        models=8,
        clusters=8,
        prompts=10,
        interaction_sd=1.5,
        dimensions=16,
        replications=runs,
        rng=rng,
        **settings,
    )
    found = [
        run(scores, vectors, rng)
        for scores, vectors in zip(draw.outcomes.scores, draw.embeddings, strict=True)
    ]
    return np.mean([(each.p_value <= 0.05, (each.p_adjusted <= 0.05).any()) for each in found], axis=0)


def test_it_holds_its_size_when_clustered_embeddings_have_nothing_to_do_with_clustered_results():
    overall, any_prompt = rejections(600, unrelated=1)
    assert abs(overall - 0.05) < allowance(0.05, 600)
    assert any_prompt < 0.05 + allowance(0.05, 600)


def test_it_finds_a_real_link():
    assert (rejections(40) > 0.9).all()


def test_nothing_to_regress_gives_no_p_value():
    rng = np.random.default_rng(0)
    assert np.isnan(run(np.ones((3, 10)), rng.normal(size=(10, 4)), rng).p_value)
    assert np.isnan(run(rng.random((3, 10)), np.ones((10, 4)), rng).p_value)
