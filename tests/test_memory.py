"""Large inputs under a cap of 4 GB give a result or a one-line refusal, and never a traceback."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

import simkit
from simkit.clustering import linkage
from simkit.core import memory
from simkit.core.sparse_outcomes import SparseOutcomes

LIMIT = "this process's limit of 4.0 GB"
# The arguments are the bytes to leave free, or 0 for all that the cap allows, and then the command's own.
CAPPED_COMMAND = """
import mmap, re, resource, sys
from pathlib import Path

resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, 4 * 10**9))
from simkit.cli.main import main

def bytes_of(field):
    return 1024 * int(re.search(field + r":\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

if free := int(sys.argv[1]):
    ballast = mmap.mmap(-1, 4 * 10**9 - bytes_of("VmSize") - free, prot=mmap.PROT_READ)
status = main(sys.argv[2:])
Path("peak").write_text(str(bytes_of("VmHWM")))
sys.exit(status)
"""


@pytest.fixture
def capped(tmp_path, monkeypatch):
    """Run the command in a process of its own, whose address space is limited to 4 GB."""
    if sys.platform != "linux":
        pytest.skip("only Linux enforces a limit on the address space")
    monkeypatch.chdir(tmp_path)
    # Every thread takes address space, so the room that is left would otherwise depend on the cores.
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MALLOC_ARENA_MAX"):
        monkeypatch.setenv(name, "1")

    def run(*words, free=0):
        command = [sys.executable, "-c", CAPPED_COMMAND, str(free), *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    return run


def tables_of(done):
    assert done.returncode == 0, done.stderr
    return {name: pd.DataFrame(rows) for name, rows in json.loads(done.stdout).items()}


def assert_refused(done, *words):
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1), done.stderr
    for word in words:
        assert word in done.stderr


def peak_bytes():
    return int(Path("peak").read_text())


def random_rows(models, prompts):
    scores = np.random.default_rng(0).integers(0, 2, len(models))
    names = np.array([f"m{number}" for number in range(models.max() + 1)], dtype=object)
    return pd.DataFrame({"model": names[models], "prompt_id": prompts, "score": scores})


def full_table(models, prompts):
    return random_rows(*np.divmod(np.arange(models * prompts), prompts))


def write_prompts_on_four_topics(prompts):
    """Two models pass every prompt on two of the topics, and fail all the others."""
    rows = full_table(2, prompts)
    topics = rows["prompt_id"] % 4
    texts = np.array(["add fractions", "name rivers", "sort lists", "cite statutes"])[topics]
    rows.assign(text=texts, score=topics % 2).to_csv("results.csv", index=False)


def test_models_that_each_have_a_prompt_of_their_own_take_no_table_of_models_by_prompts(capped):
    peaks = []
    for models in (10, 1600):
        rows = random_rows(np.arange(models), np.arange(models))
        rows.to_csv("results.csv", index=False)
        scores = tables_of(capped("estimate", "results.csv", "--json"))["scores"]
        assert dict(scores[["model", "score"]].to_numpy()) == dict(rows[["model", "score"]].to_numpy())
        peaks.append(peak_bytes())
    assert peaks[1] - peaks[0] < 8 * 1600**2


def test_an_id_for_every_row_takes_memory_in_proportion_to_the_rows(capped):
    rows = random_rows(np.arange(500_000) % 100, np.arange(500_000))
    rows.to_csv("results.csv", index=False)
    done = capped("estimate", "results.csv", "--json")
    scores = tables_of(done)["scores"].set_index("model")["score"]
    assert scores.to_dict() == pytest.approx(rows.groupby("model")["score"].mean().to_dict())
    assert "--id-column" in done.stderr
    assert peak_bytes() < 400e6  # one table of models × prompts would take that much
    for command in ("compare", "rank"):
        assert_refused(capped(command, "results.csv"), "--id-column")
        assert peak_bytes() < 400e6


@pytest.mark.parametrize(
    ("models", "prompts", "words", "work", "mend"),
    [
        (5000, 20, ["compare"], "comparing 12,497,500 pairs of 5,000 models", "--model"),
        (2, 20, ["rank", "--draws", 25_000_000], "with 25,000,000 draws", "--draws"),
        (100, 5000, ["rank"], "ranking 100 models on 5,000 prompts", "clusters"),
    ],
)
def test_work_that_cannot_fit_is_refused_before_it_starts(capped, models, prompts, words, work, mend):
    rows = full_table(models, prompts)
    rows.assign(cluster=rows["prompt_id"] // 2).to_parquet("results.parquet", index=False)
    assert_refused(capped(*words, "results.parquet", free=10**9), work, "needs at least", LIMIT, mend)
    assert peak_bytes() < 400e6


def test_cluster_finds_the_topics_of_20_000_prompts(capped):
    write_prompts_on_four_topics(20_000)
    clusters = tables_of(capped("cluster", "results.csv", "--count", 4, "--json"))["clusters"]
    assert clusters["prompts"].tolist() == [5000] * 4
    assert sorted(clusters["score"]) == [0, 0, 1, 1]


def test_rank_uses_the_text_of_prompts_without_room_for_a_square_table_of_them(capped):
    """The libraries take about 0.4 GB of what is free, and a square table would take 0.8 GB."""
    write_prompts_on_four_topics(10_000)
    words = ["results.csv", "--draws", 10, "--shuffles", 3, "--json"]
    tables = tables_of(capped("rank", *words, free=1_150_000_000))
    assert tables["models"]["score"].tolist() == [0.5, 0.5]
    assert tables["explanation"]["prompts"].tolist() == [10_000]


def test_without_room_for_the_tree_rank_leaves_out_the_text_and_cluster_refuses(capped):
    write_prompts_on_four_topics(20_000)
    words, free = ["results.csv", "--draws", 10, "--shuffles", 3, "--json"], 1_800_000_000
    done = capped("rank", *words, free=free)
    assert tables_of(done)["models"]["score"].tolist() == [0.5, 0.5]
    assert "text was not used: clustering 20,000 prompts needs at least 1.6 GB" in done.stderr
    assert_refused(capped("rank", *words, "--embedder", "tfidf", free=free), "20,000 prompts", LIMIT)
    assert_refused(capped("cluster", "results.csv", free=free), "20,000 prompts", LIMIT, "sample")


def test_a_table_of_nearly_the_most_columns_is_parsed(capped):
    """The complaint about --score shows that it was, without the time that analysing it would take."""
    names = ",".join(f"m{number}" for number in range(199_999))
    rows = "".join(f"q{row}{',1' * 199_999}\n" for row in range(5))
    Path("results.csv").write_text(f"prompt_id,{names}\n{rows}")
    assert_refused(capped("estimate", "results.csv", "--score", "no_such_column"), "'no_such_column'")


def test_a_file_that_cannot_be_held_is_refused_unread(capped):
    with Path("results.csv").open("wb") as file:
        file.truncate(1_990_000_000)
    assert_refused(capped("estimate", "results.csv"), "reading results.csv needs at least", LIMIT)
    assert peak_bytes() < 400e6


def test_a_library_that_has_no_room_to_load_gives_one_line(capped):
    full_table(2, 20).to_csv("results.csv", index=False)
    assert_refused(capped("estimate", "results.csv", free=10_000_000), "the memory ran out", LIMIT)


def test_an_allocation_that_fails_gives_one_line_but_other_errors_are_not_hidden(cli, monkeypatch):
    monkeypatch.setattr("simkit.cli.analysis.run_analysis", lambda *_: np.empty(2**59))
    cli("estimate", "results.csv").refused("the memory ran out", "allow more memory")
    monkeypatch.setattr("simkit.cli.analysis.run_analysis", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        cli("estimate", "results.csv")


@pytest.mark.parametrize(
    ("membership", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_the_limit_of_a_container_or_job_is_respected(tmp_path, monkeypatch, membership, file):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("50000000\n")
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / "memberships").write_text(f"{membership}\n")
    monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(memory, "_CONTROL_GROUPS", tmp_path)
    with pytest.raises(simkit.InputError, match="container's or job's limit of 50 MB: do less"):
        memory.check_memory(10**8, "the work", "do less")


@pytest.mark.parametrize("method", ["average", "ward"])
@pytest.mark.parametrize("tied", [False, True])
def test_the_tree_grown_in_place_is_scipys(monkeypatch, method, tied):
    points = np.random.default_rng(0).normal(size=(300, 3))
    distances = pdist(points.round() if tied else points)
    expected = hierarchy.linkage(distances, method)
    monkeypatch.setattr(linkage, "has_room", lambda _: False)
    children, heights = linkage.merges(distances, len(points), method)
    np.testing.assert_array_equal(children, expected[:, :2])
    np.testing.assert_allclose(heights, expected[:, 2], rtol=1e-12)


@pytest.mark.parametrize(
    "analyse",
    [
        lambda board: simkit.estimate(board, average="macro"),
        lambda board: simkit.estimate(board, threshold=0.5, prior=(1, 1)),
        lambda board: simkit.allocate(board, 30),
        simkit.compare,
    ],
)
def test_results_held_as_rows_give_the_numbers_of_the_whole_table(monkeypatch, analyse):
    rng = np.random.default_rng(1)
    rows = random_rows(rng.integers(3, size=150), rng.integers(60, size=150))
    rows = rows.assign(cluster=rows["prompt_id"] % 7, score=rows["score"].mask(rows.index % 11 == 0))
    whole = simkit.read(rows)
    monkeypatch.setattr("simkit.io.cells._FEW_CELLS", 0)
    monkeypatch.setattr("simkit.io.cells._CELLS_FOR_A_ROW", 0)
    sparse = simkit.read(rows)
    assert (type(whole.outcomes), type(sparse.outcomes)) == (simkit.Outcomes, SparseOutcomes)
    found = analyse(sparse).tables()
    for name, table in analyse(whole).tables().items():
        pd.testing.assert_frame_equal(found[name], table, check_exact=True)


def write_with_an_unscored_model(models):
    rows = full_table(models, 20)
    rows.assign(score=rows["score"].mask(rows["model"] == "m1")).to_csv("results.csv", index=False)


@pytest.mark.parametrize(
    "words", [["compare"], ["rank"], ["plan", "--delta", 0.1], ["estimate", "--model", "m1"]], ids=str
)
def test_work_that_needs_a_model_without_scores_says_that_it_has_none(cli, words):
    write_with_an_unscored_model(2)
    cli(words[0], "results.csv", *words[1:]).refused("m1 has no scores")


@pytest.mark.parametrize("words", [["estimate"], ["compare"], ["rank", "--incomplete", "models"]], ids=str)
def test_the_other_models_are_analysed_beside_one_without_scores(cli, words):
    write_with_an_unscored_model(3)
    ran = cli(*words, "results.csv")
    assert ran.status == 0
    assert "m1 has no scores" in ran.err
