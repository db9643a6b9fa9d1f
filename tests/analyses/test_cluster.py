import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import simkit
from simkit.clustering.shared import effective_prompts
from simkit.plots.clusters import plot_score_map
from tests.helpers import REAL, needs_onnxruntime, needs_real_data

TOPICS = {
    "What is the capital city of the country called {}?": (60, 0.9),
    "Напиши функцию на языке Python, которая сортирует {}": (10, 0.5),
    "请把下面这个句子翻译成英文 {}": (10, 0.1),
}
SIZES = [size for size, _ in TOPICS.values()]


@pytest.fixture
def files(cli):
    """Ids that a spreadsheet would run, and a table of prompts in another order than the results."""
    rng = np.random.default_rng(0)
    texts = [
        topic.format(f"w{rng.integers(10**6)}") for topic, (size, _) in TOPICS.items() for _ in range(size)
    ]
    thetas, ids = np.repeat([theta for _, theta in TOPICS.values()], SIZES), [f"=p{n}" for n in range(80)]
    rows = [
        pd.DataFrame(
            {"model": model, "prompt_id": ids, "successes": rng.binomial(10, thetas * skill), "trials": 10}
        )
        for model, skill in (("<b>good</b>", 1), ("poor", 0.6))
    ]
    pd.concat(rows).to_csv("results.csv", index=False)
    pd.DataFrame({"prompt_id": ids, "text": texts})[::-1].to_csv("prompts.csv", index=False)
    return ids, np.repeat(np.eye(3), SIZES, axis=0)


def tables(ran):
    assert ran.status == 0, ran.err
    return {name: pd.DataFrame(rows) for name, rows in json.loads(ran.out).items()}


@pytest.mark.parametrize("embedder", ["tfidf", pytest.param("minilm", marks=needs_onnxruntime)])
def test_templates_are_found_and_counted_equally(cli, files, embedder):
    found = tables(
        cli("cluster", "results.csv", "--prompts", "prompts.csv", "--embedder", embedder, "--json")
    )
    labels = found["assignments"].set_index("prompt_id")["cluster"][files[0]]
    assert adjusted_rand_score(labels, files[1].argmax(axis=1)) == 1
    assert list(found["clusters"]["prompts"]) == SIZES and "capital" in found["clusters"]["typical_text"][0]
    naive, corrected = found["scores"].head(2).to_dict("records")
    assert (naive["average"], corrected["average"], corrected["target"]) == ("micro", "macro", "new_prompts")
    assert corrected["low"] < 0.5 < corrected["high"] < naive["low"] < 0.75 < naive["high"]
    assert found["cluster_counts"]["probability"].sum() == pytest.approx(1, abs=1e-3)


def test_the_assignments_serve_the_other_commands_with_a_warning(cli, files, blank_figures):
    ran = cli("cluster", "results.csv", "--prompts", "prompts.csv", "--out", "found")
    assert "every cluster the same" in ran.out and "Report the accuracy" in ran.out
    page = Path("found/report.html").read_text()
    assert page.count("<img") == 3 and "<b>good" not in page
    for command in ("estimate", "compare", "rank"):
        ran = cli(command, "results.csv", "--prompts", "found/assignments.csv", "--json")
        assert ran.status == 0 and "partly from the scores" in ran.err
    assert set(tables(ran)["models"]["clusters"]) == {3}


def test_a_given_count_leaves_the_outcomes_out(cli, files):
    found = tables(
        cli(
            "cluster",
            "results.csv",
            "--prompts",
            "prompts.csv",
            "--count",
            7,
            "--target",
            "new_clusters",
            "--json",
        )
    )
    assert found["assignments"]["cluster"].nunique() == 7 and set(found["assignments"]["chosen_by"]) == {
        "embeddings"
    }
    assert list(found["scores"]["target"][:3]) == ["new_prompts", "new_prompts", "new_clusters"]


def test_vectors_find_their_prompts(cli, files, blank_figures):
    ids, vectors = files
    np.save("in_results_order.npy", vectors)
    np.save("in_prompts_order.npy", vectors[::-1])
    np.savez("named.npz", prompt_id=np.roll(ids, 7), embeddings=np.roll(vectors, 7, axis=0))
    board = simkit.read("results.csv")
    expected = simkit.cluster(board, embeddings=dict(zip(ids, vectors, strict=True))).scores["low"]
    np.testing.assert_allclose(simkit.cluster(board, embeddings=vectors).scores["low"], expected)
    for flags in (
        ["in_results_order.npy"],
        ["in_prompts_order.npy", "--prompts", "prompts.csv"],
        ["named.npz"],
    ):
        np.testing.assert_allclose(
            tables(cli("cluster", "results.csv", "--json", "--embeddings", *flags))["scores"]["low"], expected
        )
    cli(
        "cluster",
        "results.csv",
        "--embeddings",
        "in_prompts_order.npy",
        "--prompts",
        "prompts.csv",
        "--out",
        "found",
    )
    again = cli(
        "cluster",
        "results.csv",
        "--embeddings",
        "in_prompts_order.npy",
        "--prompts",
        "found/assignments.csv",
        "--json",
    )
    np.testing.assert_allclose(tables(again)["scores"]["low"], expected)
    with pytest.raises(simkit.InputError, match="orders differ"):
        simkit.cluster(simkit.read("results.csv", prompts="prompts.csv"), embeddings=vectors)


def test_bad_vectors_and_text(cli, files):
    ids, vectors = files
    np.save("three.npy", vectors)
    np.save("short.npy", vectors[1:])
    np.save("nan.npy", np.where(np.arange(80)[:, None] == 5, np.nan, vectors))
    np.save("ragged.npy", np.array([[1.0], [1.0, 2.0]], dtype=object))
    np.savez("other.npz", prompt_id=[f"q{n}" for n in range(80)], embeddings=vectors)
    pd.read_csv("prompts.csv")[2:].to_csv("fewer.csv", index=False)
    for flags, words in (
        (["--embeddings", "short.npy"], ["79 rows", "80 prompts"]),
        (["--embeddings", "nan.npy"], ["NaN", "row 5"]),
        (["--embeddings", "ragged.npy"], ["one length"]),
        (["--embeddings", "results.csv"], ["numpy.save"]),
        (["--embeddings", "other.npz"], ["no vector for 80 prompts", "'q0'"]),
        (["--embeddings", "short.npy", "--embedder", "tfidf"], ["leave one out"]),
        (["--prompts", "fewer.csv"], ["no text for 2 prompts", ids[-1]]),
        (["--prompts", "prompts.csv", "--count", 81], ["count is 81"]),
        (["--embeddings", "three.npy", "--count", 4], ["identical prompts", "3 at most"]),
        ([], ["--prompts", "--embeddings"]),
    ):
        cli("cluster", "results.csv", *flags).refused(*words)


def test_too_many_prompts_are_refused_before_any_is_embedded(cli):
    pd.DataFrame({"prompt_id": range(20_001), "score": 1, "text": "a"}).to_csv("big.csv", index=False)
    cli("cluster", "big.csv", "--embedder", "no-such-model").refused("20,001", "20,000")


@pytest.mark.parametrize("texts", [["a"], ["a", "a"], ["a b", "", "", "a b", "c"], ["same"] * 30])
def test_few_empty_and_duplicate_prompts(cli, texts):
    pd.DataFrame({"prompt_id": range(len(texts)), "text": texts, "score": np.arange(len(texts)) % 2}).to_csv(
        "r.csv"
    )
    found = simkit.cluster(simkit.read("r.csv"))
    labels = found.assignments.set_index("prompt_id")["cluster"][[str(n) for n in range(len(texts))]]
    assert len(set(zip(texts, labels, strict=True))) == len(set(texts))
    assert np.isfinite(found.flat_map()[["x", "y"]].to_numpy()).all()
    assert found.scores["width"].iloc[1] > 0.2


def test_effective_prompts():
    rng = np.random.default_rng(0)
    clusters = np.repeat(np.arange(400), 5)
    assert effective_prompts(simkit.Outcomes(rng.random(400)[clusters], 1, clusters)) == pytest.approx(400)
    assert effective_prompts(simkit.Outcomes(rng.random(2000), 1, clusters)) > 1600
    drawn = simkit.simulate(clusters=4000, prompts=11, icc=0.1, rng=rng).outcomes
    assert effective_prompts(drawn) == pytest.approx(44_000 / 2, rel=0.1)


def board_of(successes, trials):
    outcomes = simkit.Outcomes(successes, trials)
    models, prompts = (
        tuple(f"{letter}{n}" for n in range(size)) for letter, size in zip("mp", outcomes.shape, strict=True)
    )
    return simkit.Leaderboard(outcomes, models, prompts, None, (0,) * len(models))


def test_many_models_and_useless_embeddings_leave_the_naive_width():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(4):
        board = board_of(rng.random((15, 100)) < 0.5, 1)
        widths = (
            simkit.cluster(board, embeddings=rng.normal(size=(100, 32)), average="micro")
            .scores.groupby("method")["width"]
            .mean()
        )
        ratios.append(widths["bhm_esc"] / widths["clt"])
    assert min(ratios) > 0.92
    lone = (
        simkit.cluster(board, embeddings=rng.normal(size=(100, 32)), count=100)
        .scores.groupby("method")["width"]
        .mean()
    )
    assert lone["bhm_esc"] == pytest.approx(lone["clt"], rel=0.03)


def test_models_that_fail_everything_change_no_score_and_incomplete_ones_are_noted():
    draw = simkit.simulate("fixed", generations=10, dimensions=32, rng=0)
    successes, trials = np.zeros((11, 100)), np.full((11, 100), 10)
    successes[0], trials[1, :60] = draw.outcomes.successes, 0
    alone, among = (
        simkit.cluster(board_of(successes[:n], trials[:n]), embeddings=draw.embeddings) for n in (1, 11)
    )
    np.testing.assert_allclose(alone.scores[["low", "high"]], among.scores[["low", "high"]][:2], rtol=1e-3)
    assert "m1: 2 clusters, 40 prompts" in " ".join(among.notes)


def test_a_posterior_over_thousands_of_counts_gives_an_interval():
    draw = simkit.simulate(
        "leaderboard", models=2, clusters=60, prompts=40, dimensions=16, separation=1, rng=0
    )
    scores = simkit.cluster(
        board_of(draw.outcomes.successes, 1), embeddings=draw.embeddings, average="micro"
    ).scores
    np.testing.assert_allclose(scores["estimate"], scores["score"], atol=0.005)
    own = scores.query("method == 'bhm_esc'")
    assert len(own) == 2 and ((own["low"] < own["score"]) & (own["score"] < own["high"])).all()
    binomial = 2 * 1.96 * np.sqrt(own["score"] * (1 - own["score"]) / 2400)
    np.testing.assert_allclose(own["width"], binomial, rtol=0.15)  # clusters explain a tenth of the variance


def test_rank_tests_meaning_and_weights_the_clusters_found(cli, files):
    found = tables(cli("rank", "results.csv", "--prompts", "prompts.csv", "--json"))
    assert found["explanation"].loc[0, ["clusters", "p_value"]].tolist() == [3, 0.001]
    scores = pd.read_csv("results.csv").query("model == 'poor'")["successes"] / 10
    shifted = found["shifts"].set_index(["scheme", "model"])["score"]["embedding_clusters", "poor"]
    assert shifted == pytest.approx(scores.groupby(files[1].argmax(axis=1)).mean().mean())
    without = tables(cli("rank", "results.csv", "--prompts", "prompts.csv", "--embedder", "none", "--json"))
    assert without["explanation"].empty
    pd.testing.assert_frame_equal(without["pairs"], found["pairs"])
    assert "of similar meaning" in cli("rank", "results.csv", "--prompts", "prompts.csv").out


@needs_real_data
def test_cruxevals_two_prompts_of_a_function_are_found_together():
    folder = REAL / "cruxeval"
    board = simkit.read(
        folder / "results_temp0.8.csv.gz", prompts=folder / "prompts.csv.gz", model="codellama-13b+cot"
    )
    assert simkit.cluster(board, count=800).partition["adjusted_rand"][0] > 0.6


def graded_results():
    rng = np.random.default_rng(0)
    chances = np.array([[0.9], [0.5]]) * np.repeat([1, 0.5, 0.2], 10)
    columns = {"model": np.repeat(["a", "b"], 30), "prompt_id": np.tile(np.arange(30), 2)}
    table = pd.DataFrame(columns).assign(score=rng.binomial(4, chances).ravel() / 4)
    return table, np.repeat(np.eye(3), 10, axis=0) + rng.normal(0, 0.05, (30, 3))


def test_penalties_in_their_own_units_give_the_same_clusters_and_scores():
    table, vectors = graded_results()
    penalties = simkit.read(table.assign(score=25 - 20 * table["score"]), range=(5, 25), lower_is_better=True)
    expected, found = (
        simkit.cluster(board, embeddings=vectors, target="new_clusters")
        for board in (simkit.read(table), penalties)
    )
    pd.testing.assert_frame_equal(found.assignments, expected.assignments)
    assert found.scores["model"].tolist() == expected.scores["model"].tolist() == [*"aaabbb"]
    mirrored = 25 - 20 * expected.scores[["estimate", "high", "low"]]
    np.testing.assert_allclose(found.scores[["estimate", "low", "high"]], mirrored, atol=0.01)
    np.testing.assert_allclose(found.clusters["score"], 25 - 20 * expected.clusters["score"])
    assert "Lower scores are better" in found._repr_html_() and "accuracy" not in found._repr_html_()
    points = found.clusters.assign(x=0, y=0)
    assert plot_score_map(points, found.units).collections[0].get_clim() == (5, 25)


@pytest.mark.parametrize(
    ("design", "flag"),
    [
        ({"benchmark": "part"}, "--benchmark"),
        ({"crossed": "part"}, "--crossed"),
        ({"gold": "human"}, "--gold"),
        ({"range": (0, np.inf)}, "--range"),
    ],
)
def test_cluster_and_allocate_refuse_what_they_cannot_use(design, flag):
    table, vectors = graded_results()
    table = table.assign(score=table["score"].round(), part=table["prompt_id"] % 2, human=1)
    board = simkit.read(table, score="score", **design)
    with pytest.raises(simkit.InputError, match=f"^cluster .*: .*{flag}"):
        simkit.cluster(board, embeddings=vectors)
    with pytest.raises(simkit.InputError, match=f"^allocate .*: .*{flag}"):
        simkit.allocate(board, 10)


@pytest.mark.parametrize(("rates", "is_biased"), [([0.2, 0.2, 1], True), ([0.2, 0.3, 0.3], False)])
def test_an_estimate_that_a_wrong_shape_has_biased_gets_a_warning_and_is_not_quoted(rates, is_biased):
    """A Beta distribution fits the second set of rates, but not the first."""
    labels = np.arange(1200) // 2
    successes = np.random.default_rng(0).binomial(20, np.take(rates, labels % 3))
    board = simkit.read(pd.DataFrame({"prompt_id": range(1200), "successes": successes, "trials": 20}))
    found = simkit.cluster(board, embeddings=np.eye(600)[labels], count=600)
    row, observed = found.scores.iloc[1], found.cluster_scores["score"].mean()
    assert (abs(row["estimate"] - observed) > row["width"] / 3.92) == is_biased
    assert isinstance(row["warning"], str) == is_biased
    assert ("is unreliable" in found._words.summary(found)[0].text) == is_biased
