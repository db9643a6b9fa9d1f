from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import simkit
from experiments import reports
from experiments.findings import NAMES, pages
from experiments.findings.intervals import inspect_t
from experiments.findings.real_pairs import PairSums
from tests.helpers import measure


@pytest.mark.parametrize("name", NAMES)
def test_a_reports_text_is_what_its_csv_gives(name):
    assert pages.text(name) == (pages.folder(name) / "README.md").read_text("utf-8")


def test_the_rebuild_measures_anew_and_keeps_the_rows_of_absent_data(tmp_path, monkeypatch, capsys):
    before = pages.stored("clt")
    monkeypatch.setattr(pages, "folder", lambda name: tmp_path)
    before[before["part"] != "few_prompts"].to_csv(tmp_path / "results.csv", index=False)
    monkeypatch.setattr(reports, "ProcessPoolExecutor", ThreadPoolExecutor)  # a test's process has threads
    reports.main(["clt", "--part", "few_prompts", "mmlu_pro", "--data", str(tmp_path / "none")])
    assert "mmlu_pro: skipped" in capsys.readouterr().err
    pd.testing.assert_frame_equal(pages.stored("clt"), before)
    assert (tmp_path / "figure.pdf").exists()


def test_inspects_clustered_interval_is_cr1():
    results = simkit.run_study(
        methods=[inspect_t, "cr1"], settings={"clusters": 8, "mean": 0.5}, replications=10
    )
    theirs, ours = measure(results, "width")["value"]
    assert theirs == pytest.approx(ours, rel=1e-6)


def test_pairs_resampled_from_sums_get_the_limits_of_their_prompts():
    board = simkit.simulate("leaderboard", models=2, clusters=9, size_spread=0.7, rng=0).outcomes
    scores, clusters = board.scores * (1 - 0.5 * (np.arange(board.shape[1]) % 5 == 0)), board.clusters[0]
    drawn = np.random.default_rng(0).integers(9, size=(20, 9))
    found = PairSums.of(simkit.Outcomes(scores, 1, clusters), 0, 1).limits(drawn)
    for at, own in enumerate(drawn):
        labels, columns = np.nonzero(own[:, None] == clusters)
        a, b = (simkit.Outcomes(each[columns], 1, labels) for each in scores)
        for method, (low, high) in found.items():
            expected = simkit.difference(a, b, method)
            assert (low[at], high[at]) == pytest.approx((expected.low, expected.high))
