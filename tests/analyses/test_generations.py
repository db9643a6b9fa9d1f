"""`estimate --threshold`, `allocate` and the Sampler."""

import json
import threading
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simkit
from tests.helpers import REAL, needs_real_data


@pytest.fixture
def results(cli):
    rows = {
        "prompt_id": ["sure", "close", "never", "=odd"],
        "successes": [50, 18, 0, 9],
        "trials": [50, 19, 10, 10],
    }
    pd.DataFrame(rows).to_csv("results.csv", index=False)
    return pd.DataFrame(rows)


def test_the_threshold_tables(cli, results):
    found = json.loads(
        cli(
            "estimate", "results.csv", "--threshold", 0.95, "--prior", "0.5,0.5", "--json", "--out", "out"
        ).out
    )
    posterior = stats.beta(results["successes"] + 0.5, results["trials"] - results["successes"] + 0.5)
    (row,) = found["threshold"]
    assert (row["prior"], row["target"], row["observed"]) == ("Beta(0.5,0.5)", "these_prompts", 1)
    assert row["mean"] == pytest.approx(posterior.sf(0.95).sum())
    assert (row["mode"], row["low"], row["high"]) == (1, 1, 3)
    assert found["posteriors"][0]["estimate"] == pytest.approx(posterior.mean().mean())
    assert 1 - posterior.sf(found["posteriors"][1]["high"]).prod() == pytest.approx(0.975, abs=1e-3)
    assert found["prompts"][0]["prompt_id"] == "never" and found["prompts"][0]["high"] == pytest.approx(
        posterior.ppf(0.975)[2]
    )
    assert sorted({row["k"] for row in found["passes"]}) == [1, 2, 3, 4, 5, 10]
    assert (
        Path("out/figures/posteriors.pdf").exists()
        and "least reliable" in Path("out/report.html").read_text()
    )


def test_a_prior_that_does_not_fit_is_warned_of(cli, blank_figures):
    cli(
        "simulate",
        "--out",
        "r.csv",
        "simulator=two_point",
        "simulator.clusters=1000",
        "simulator.prompts=1",
        "simulator.generations=5",
        "simulator.mean=0.9",
        "simulator.icc=0.3",
    )
    ran = cli("estimate", "r.csv", "--threshold", 0.95)
    assert ") !" in ran.out and "prior that it assumes (a Beta distribution)" in ran.err
    ran = cli("estimate", "r.csv", "--threshold", 0.95, "--prior", "1,1")
    assert "it assumes (Beta(1,1))" in ran.err and "Do not trust the mean chance" in ran.err


def test_the_prior_serves_a_beta_method(cli, results):
    board = simkit.read("results.csv")
    found = simkit.estimate(board, "beta_binomial", prior=(2, 3), threshold=0.5)
    assert found.scores["estimate"][0] == pytest.approx(
        np.mean((results["successes"] + 2) / (results["trials"] + 5))
    )
    assert found.scores["low"][0] == pytest.approx(found.posteriors["low"][0])
    assert simkit.estimate(board).threshold is None and set(simkit.estimate(board, pass_k=2).tables()) == {
        "scores",
        "targets",
        "passes",
    }
    assert "only 10 generations" in cli("estimate", "results.csv", "--pass-k", "11").err


def test_allocate_lists_unseen_prompts_first_and_spends_the_budget(cli, results, blank_figures):
    pd.DataFrame({"prompt_id": [*results["prompt_id"], "new"]}).to_csv("all.csv", index=False)

    def allocation(*flags):
        found = json.loads(
            cli("allocate", "results.csv", "--prompts", "all.csv", "--threshold", 0.95, "--json", *flags).out
        )
        return {row["prompt_id"]: row["generations"] for row in found["allocation"]}

    assert allocation("--budget", 1) == {"new": 1}
    chosen = allocation("--budget", 60)
    assert sum(chosen.values()) == 60 and max(chosen, key=chosen.get) == "close" and "never" not in chosen
    assert allocation("--budget", 0) == {} and allocation("--budget", 9, "--precision", 5) != {}
    assert allocation("--budget", 99, "--max-generations", 12) == {"new": 12, "never": 2, "=odd": 2}
    ran = cli("allocate", "results.csv", "--budget", 9, "--precision", 0.2, "--out", "next")
    assert "nothing to run" in ran.out and Path("next/allocation.csv").read_text().startswith(
        "model,prompt_id,generations"
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["estimate", "--threshold", 1], "above 0 and below 1"),
        (["estimate", "--threshold", "nan"], "above 0 and below 1"),
        (["estimate", "--threshold", 0.5, "--prior", "0,1"], "above 0"),
        (["estimate", "--threshold", 0.5, "--prior", "flat"], "0.5,0.5"),
        (["estimate", "--prior", "1,1"], "no effect"),
        (["estimate", "--pass-k", "0"], "at least 1"),
        (["allocate", "--budget", -1], "budget is -1"),
        (["allocate", "--budget", 5, "--threshold", 95], "below 1"),
        (["allocate", "--budget", 5, "--rule", "gredy"], "greedy"),
        (["allocate"], "--budget"),
    ],
)
def test_bad_flags(cli, results, words, message):
    cli(*words, "results.csv").refused(message)


@pytest.mark.parametrize(
    "words", [["estimate", "--threshold", 0.5], ["estimate", "--pass-k", 2], ["allocate", "--budget", 5]]
)
def test_fractional_scores_are_refused_even_if_they_sum_to_whole_numbers(cli, words):
    Path("halves.csv").write_text("prompt_id,score\na,0.5\na,0.5\nb,1\nb,0\n")
    cli(*words, "halves.csv").refused("fractional")


THETAS = {f"p{n}": theta for n, theta in enumerate([0.05, 0.3, 0.7, 0.8, 0.99, 0.99] * 8)}


def coin(seed=0):
    rng = np.random.default_rng(seed)
    return lambda prompt: rng.random() < THETAS[prompt]


def test_the_sampler_spends_its_budget_near_the_threshold_and_estimate_says_so():
    sampler = simkit.Sampler(THETAS, threshold=0.75)
    standing = sampler.run(coin(), 2000, batch=50)
    assert standing["generations"] == 2000 and standing["low"] <= 24 <= standing["high"]
    trials = sampler.board.outcomes.trials.reshape(8, 6).sum(axis=0)
    assert trials[2:4].sum() > 1400
    assert "very uneven" in " ".join(simkit.estimate(sampler.board).notes)
    stopped = simkit.Sampler(THETAS, threshold=0.75).run(coin(), 10**5, precision=2, batch=10)
    assert stopped["sd"] <= 2 and 48 <= stopped["generations"] < 1000


def test_what_was_asked_for_is_allowed_for():
    sampler = simkit.Sampler([1, 2, 3, 4])
    assert sorted(sampler.ask(2) + sampler.ask(2)) == [1, 2, 3, 4]
    for prompt, result, message in (
        (5, True, "unknown prompt"),
        (1, 0.5, "whole number"),
        (1, None, "whole number"),
    ):
        with pytest.raises(simkit.InputError, match=message):
            sampler.tell(prompt, result)
    with pytest.raises(simkit.InputError, match="twice"):
        simkit.Sampler(["a", "a "])


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
@pytest.mark.parametrize("workers", [1, 4])
def test_every_result_is_kept_when_the_function_raises(tmp_path, workers, error):
    prompts, done, lock, calls = (
        ["=a", 'two\nlines, "quoted"', "é", "007"],
        [],
        threading.Lock(),
        iter(range(999)),
    )

    def generate(prompt):
        with lock:
            if next(calls) == 13:
                raise error
            done.append(prompt)
        return prompt == "é"

    sampler = simkit.Sampler(prompts, file=tmp_path / "kept.csv")
    with pytest.raises(error):
        sampler.run(generate, 40, batch=8, workers=workers)
    resumed = simkit.Sampler(prompts, file=tmp_path / "kept.csv")
    for board in (sampler.board, resumed.board, simkit.read(tmp_path / "kept.csv")):
        assert dict(zip(board.prompt_ids, board.outcomes.trials[0], strict=True)) == Counter(done)
    assert resumed.run(generate, 40)["generations"] == len(done) == 40


def test_a_prompt_that_always_raises_is_named_and_can_be_skipped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prompts = ["- say 'hi'", "total", "blocked"]
    sampler = simkit.Sampler(prompts, file="kept.csv")
    with pytest.raises(ZeroDivisionError, match="blocked"):
        sampler.run(lambda prompt: 1 // (prompt != "blocked"), 20)
    monkeypatch.chdir(tmp_path.parent)
    sampler.skip("blocked")
    assert sampler.run(lambda prompt: 1 // (prompt != "blocked"), 20)["generations"] == 20
    assert simkit.Sampler(prompts, file=tmp_path / "kept.csv").standing()["generations"] == 20
    assert "leaves out 1 prompt" in " ".join(simkit.estimate(sampler.board, threshold=0.5).notes)


def test_a_posterior_that_the_prior_decides_is_not_precise(cli):
    pd.DataFrame({"prompt_id": range(300), "successes": 5, "trials": 5}).to_csv("ok.csv", index=False)
    ran = cli("allocate", "ok.csv", "--budget", 100, "--precision", 0.01)
    assert "Run 100 more generations" in ran.out and "Do not trust it for ok" in ran.err


def test_the_mean_theta_is_doubted_after_adaptive_sampling_or_one_generation():
    for budget, words in ((48, "one generation"), (1000, "adaptive sampling")):
        sampler = simkit.Sampler(THETAS, threshold=0.95)
        sampler.run(coin(), budget, batch=48)
        assert words in simkit.estimate(sampler.board, threshold=0.95).posteriors["warning"][0]


def test_the_sampler_leaves_another_file_alone(cli):
    Path("mine.csv").write_text("model,prompt_id,score\nm,a,1\n")
    with pytest.raises(simkit.InputError, match="choose another file"):
        simkit.Sampler(["a"], file="mine.csv")


@needs_real_data
def test_published_passes():
    passes = simkit.estimate(simkit.read(REAL / "tau_bench_airline/results.csv.gz"), threshold=0.5).passes
    np.testing.assert_allclose(
        passes.query("measure == 'pass^k'")["estimate"], [0.420, 0.273, 0.220, 0.200], atol=5e-4
    )
    passes = simkit.estimate(simkit.read(REAL / "cruxeval/results_temp0.8.csv.gz"), pass_k=5).passes
    expected = (
        pd.read_csv(REAL / "cruxeval/expected.csv")
        .query("temperature == 0.8")
        .groupby("model")["pass5"]
        .mean()
    )
    np.testing.assert_allclose(
        100 * passes.query("measure == 'pass@k'").set_index("model")["estimate"][expected.index],
        expected,
        atol=1e-3,
    )


def test_thousands_of_distinct_results():
    rng = np.random.default_rng(0)
    trials, thetas = rng.integers(1, 200, 5000), rng.beta(4, 1, 5000)
    outcomes = simkit.Outcomes([rng.binomial(trials, thetas)], trials)
    found = simkit.estimate(
        simkit.Leaderboard(outcomes, ("m",), tuple(map(str, range(5000))), None, (0,)), threshold=0.9
    )
    row, each = found.threshold.iloc[0], found.prompts.set_index("prompt_id").loc[list(map(str, range(5000)))]
    assert (each["low"] > 0.9).sum() < row["any_shape_low"] < row["low"]
    assert row["high"] < row["any_shape_high"] < (each["high"] > 0.9).sum()
    assert abs(row["mean"] - (thetas > 0.9).sum()) < 4 * row["sd"]
    assert ((each["low"] < thetas) & (thetas < each["high"])).mean() == pytest.approx(0.95, abs=0.013)


def test_allocate_says_what_the_direction_and_a_suite_mean_for_a_count():
    counts = {
        "prompt_id": ["safe", "close", "unsafe"],
        "successes": [0, 6, 20],
        "trials": 20,
        "part": [*"aab"],
    }
    board = simkit.read(pd.DataFrame(counts), benchmark="part", lower_is_better=True)
    allocation = simkit.allocate(board, 10, threshold=0.3)
    assert allocation.allocation["prompt_id"].tolist() == ["close"]
    notes = " ".join(allocation.notes)
    assert "above 30% are the worse ones" in notes and "all the benchmarks together" in notes
