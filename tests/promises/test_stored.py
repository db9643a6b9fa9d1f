"""Results stored by a release open, whole, in every later one. record.py made the folders."""

import csv
import hashlib
import json
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import simkit
from tests.helpers import snapshot
from tests.promises.record import PYTHON, fingerprints, naming, releases, replay_words, study_words, unpack

STORED = releases("stored")
FINGERPRINTS = releases("fingerprints")
NUMBERS = ("value", "mcse", "replications", "failures")
MARK = 1e18  # added to a sum of squares, it gives an mcse that no run could
MARKED = 1e3


def each(part):
    return pytest.mark.parametrize(
        ("release", "name", "recipe"),
        [
            pytest.param(release, name, recipe, id=f"{release.name}-{name}")
            for release, stored in STORED.items()
            for name, recipe in stored[part].items()
        ],
    )


def unpack_to_go_on(release, name):
    """Under another version of Python an unpinned function has another fingerprint, as the manual says."""
    unpack(release, name)
    python = json.loads(Path("kept/manifest.json").read_bytes())["versions"]["python"]
    if name == "unpinned" and not python.startswith(f"{PYTHON}."):
        pytest.skip(f"it was stored under Python {python}")


@pytest.fixture(autouse=True)
def forget_users_code():
    yield
    sys.modules.pop("promised_code", None)


def rows_of(folder):
    def cell(text):
        try:
            return float(text)
        except ValueError:
            return text or None

    with open(Path(folder, "results.csv"), encoding="utf-8", newline="") as file:
        return [{column: cell(text) for column, text in row.items()} for row in csv.DictReader(file)]


def indexed(rows, like):
    """Rows by what they measure, as told by the columns that `like` has."""
    keys = [column for column in like if column not in NUMBERS]
    found = {tuple(row[key] for key in keys): row for row in rows}
    assert len(found) == len(rows), "a result is listed twice"
    return found


def assert_holds(rows, wanted, numbers=NUMBERS, tolerance=1e-12):
    if not wanted:
        return
    found = indexed(rows, wanted[0])
    for key, row in indexed(wanted, wanted[0]).items():
        assert key in found, f"results.csv lacks {row}"
        then, now = (np.array([each[name] for name in numbers], dtype=float) for each in (row, found[key]))
        np.testing.assert_allclose(now, then, rtol=tolerance, atol=tolerance, err_msg=str(row))


def by_version(rows, recipe):
    """The rows of today's versions, and the superseded ones. A version has a column once it varies."""

    def superseded(row):
        own = ("simulator.version", f"methods.{row['method']}.version")
        return any(
            str(row[key]).removesuffix(".0") == str(recipe["versions"][key])
            for key in own
            if key in row and key in recipe["versions"]
        )

    return [row for row in rows if not superseded(row)], [row for row in rows if superseded(row)]


def was_raised(row, extended):
    """Whether the method or simulator of this stored row has another version in the extended table."""
    return bool({"simulator.version", f"methods.{row['method']}.version"} & extended[0].keys())


def mark(folder):
    """Inflate the stored sums of squares. That leaves each value as it is, and shows in the mcse of
    whatever is reused, under any version of numpy."""
    for path in list(Path(folder).glob("store/results/*/*.json")):
        content = json.loads(path.read_bytes())
        assert content["format"] == 1
        for result in content["results"].values():
            for sums in (result["total"]["sums"], result["whole"]["sums"]):
                sums.update({key: value + MARK for key, value in sums.items() if key.endswith("^2")})
        text = json.dumps(content).encode()
        path.unlink()
        path.with_stem(hashlib.sha256(text).hexdigest()[:20]).write_bytes(text)


def is_marked(row):
    return (row["mcse"] or 0) > MARKED


def has_same_numpy(folder):
    return json.loads(Path(folder, "manifest.json").read_bytes())["versions"]["numpy"] == np.__version__


def test_the_first_release_has_a_folder_of_every_study():
    studies = next(stored["studies"] for release, stored in STORED.items() if release.name == "842eb15")
    assert {"coverage", "comparison", "ranking", "clustering", "allocation"} <= studies.keys()


@each("studies")
def test_a_stored_study_is_rebuilt_whole(release, name, recipe, run, blank_figures):
    unpack(release, name)
    before, manifest = rows_of("kept"), json.loads(Path("kept/manifest.json").read_bytes())
    for output in ("results.csv", "report.html"):
        Path("kept", output).unlink()
    run(["report", "kept"])
    after = rows_of("kept")
    assert_holds(after, before)
    assert all(label in Path("kept/report.html").read_text("utf-8") for label in recipe["methods"])
    rebuilt = json.loads(Path("kept/manifest.json").read_bytes())
    assert manifest["runs"][0].items() <= rebuilt["runs"][0].items()
    assert (rebuilt["study"], rebuilt["seed"]) == (manifest["study"], manifest["seed"])


@each("studies")
def test_a_stored_replication_is_replayed(release, name, recipe, run):
    unpack_to_go_on(release, name)
    run(replay_words(recipe, "again.csv"))
    then, now = pd.read_csv("replayed.csv"), pd.read_csv("again.csv")
    assert set(then) <= set(now)
    assert now["cluster"].nunique() == 4
    assert set(now["model"]) == set(then["model"])
    assert (
        simkit.replay("kept", recipe["replications"] - 1).outcomes.successes.sum() == now["successes"].sum()
    )
    if has_same_numpy("kept"):
        pd.testing.assert_frame_equal(now[list(then)], then)


@each("studies")
def test_another_scenario_and_method_join_the_stored_results(
    release, name, recipe, run, no_figures, blank_figures
):
    unpack_to_go_on(release, name)
    mark("kept")
    run(["report", "kept"])
    before = rows_of("kept")
    assert {row["method"] for row in before if is_marked(row)} >= set(recipe["methods"])
    run([*study_words(recipe, clusters=(4, 5), methods=[recipe["another"]]), "out=kept"])
    after = rows_of("kept")
    current, superseded = by_version(after, recipe)
    assert_holds(current, [row for row in before if not was_raised(row, after)])
    assert_holds(superseded, [row for row in before if was_raised(row, after)])
    labels = {recipe["another"], *(row["method"] for row in before)}
    asked = {(clusters, label, recipe["replications"]) for clusters in (4, 5) for label in labels}
    assert {(row["simulator.clusters"], row["method"], row["replications"]) for row in current} == asked
    assert not any(is_marked(row) for row in current if was_raised(row, after))
    if "--config-dir" in recipe["words"]:
        assert not was_raised({"method": recipe["methods"][0]}, after)


@each("studies")
def test_more_replications_go_on_from_the_stored_ones(release, name, recipe, run, no_figures, blank_figures):
    unpack_to_go_on(release, name)
    same_numpy, more = has_same_numpy("kept"), max(1, recipe["replications"] // 20)
    mark("kept")
    run(["report", "kept"])
    before = rows_of("kept")
    run([*study_words(recipe, more=more), "out=kept"])
    after = rows_of("kept")
    current, superseded = by_version(after, recipe)
    assert_holds(superseded, [row for row in before if was_raised(row, after)])
    assert {row["replications"] for row in current} == {recipe["replications"] + more}
    now = indexed(current, before[0])
    for key, row in indexed(before, before[0]).items():
        goes_on = recipe["whole"] > 0 and not was_raised(row, after)
        assert key in now
        if goes_on:
            assert is_marked(now[key]) == is_marked(row), key
        if goes_on and row["measure"] == "coverage":
            added = now[key]["value"] * now[key]["replications"] - row["value"] * row["replications"]
            redrawn = recipe["replications"] - recipe["whole"]
            assert -redrawn <= round(added) <= redrawn + more, key
    if same_numpy:
        run([*study_words(recipe, more=more), "out=straight"])
        measured = {row["measure"] for row in before}  # a later measure needs all replications again
        straight = [row for row in rows_of("straight") if row["measure"] in measured]
        assert_holds(current, straight, ("value", "replications", "failures"), 1e-6)


@each("written")
def test_a_command_writes_again_where_the_release_wrote(
    release, name, recipe, run, blank_figures, few_null_leaderboards
):
    unpack(release, name)
    written = snapshot("kept")
    folders = {path.parent for path in written}
    own = {
        folder / file: b"my own work"
        for folder in folders
        for file in ("notes.txt", "mine.csv", "mine.png", "mine.pdf", "mine.npz")
    }
    for path, content in own.items():
        path.write_bytes(content)
    other = {"simulate": "seed=1", "allocate": "--prior 3,1"}.get(name, "--confidence-level 0.8")
    run(shlex.split(f"{recipe} {other}"))
    after = snapshot("kept")
    assert own.items() <= after.items()
    assert written.keys() <= after.keys()
    changed = {path.suffix for path in written if after[path] != written[path]}
    assert changed >= {path.suffix for path in written}
    Path("kept").rename("rewritten")
    run(shlex.split(f"{recipe} {other}"))
    for path in written:
        if path.suffix in (".csv", ".json"):
            assert after[path] == path.read_bytes(), f"{path} is not what an empty folder gets"


@pytest.fixture(scope="module")
def todays_fingerprints():
    return {}


@pytest.mark.parametrize(
    ("release", "label"),
    [
        pytest.param(release, label, id=f"{release.name}-{label}")
        for release, record in FINGERPRINTS.items()
        for label in record["named"]
    ],
)
@pytest.mark.usefixtures("run", "no_figures")
def test_an_unpinned_function_that_names_simkits_keeps_its_version(release, label, todays_fingerprints):
    """A failure here orphans users' stored results. If a function has moved or a class has been renamed,
    make the fingerprint use the name that it had in the release."""
    record = FINGERPRINTS[release]
    if PYTHON not in record["by_python"]:
        pytest.skip(f"record.py has not been run under Python {PYTHON}")
    if release not in todays_fingerprints:
        todays_fingerprints[release] = fingerprints(naming(record))
    assert todays_fingerprints[release][label] == record["by_python"][PYTHON][label]


@pytest.mark.parametrize("release", STORED, ids=lambda release: release.name)
def test_a_sampler_goes_on_from_the_file_that_the_release_kept(release, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unpack(release, "inputs")
    simkit.Sampler(["a", "b"], file="sampled.csv").tell("b", 1)
    outcomes = simkit.Sampler(["a", "b"], file="sampled.csv").board.outcomes
    assert outcomes.successes.tolist() == [[2, 1]]
    assert outcomes.trials.tolist() == [[3, 2]]


def test_a_report_warns_of_results_that_a_later_version_corrected(cli, no_figures):
    release = next(release for release in STORED if release.name == "842eb15")
    unpack(release, "comparison")
    warning = "paired, cr0, cr1, cr2, robust are from an earlier version"
    assert warning in cli("report", "kept").err
    assert warning in Path("kept/report.html").read_text("utf-8")
    assert warning not in cli(*study_words(STORED[release]["studies"]["comparison"]), "out=kept").err


def test_no_edit_to_a_releases_folder_is_lost(run, no_figures):
    unpack(next(release for release in STORED if release.name == "842eb15"), "coverage")
    table, manifest = Path("kept/results.csv"), Path("kept/manifest.json")
    table.write_bytes(edited := table.read_bytes().replace(b",0.95,", b",0.9500,", 1))
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | {"my_note": "keep"}))
    run(["report", "kept"])
    assert table.read_bytes() != edited
    assert Path("kept/before-upgrade/results.csv").read_bytes() == edited
    assert json.loads(manifest.read_bytes())["my_note"] == "keep"
