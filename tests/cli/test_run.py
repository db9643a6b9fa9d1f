import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import simkit
from tests.helpers import METHODS, ROOT, measure, snapshot, stored

pytestmark = pytest.mark.usefixtures("no_figures")
QUICK = "methods=[clt]", "replications=20"


def test_a_sweep_equals_the_same_study_from_python(cli, blank_figures):
    words = "simulator=two_point,beta", "simulator.icc=0.3,0.01", "-m", "average=[micro,macro]", "seed=4"
    ran = cli("run", *words, "simulator.clusters=5", "methods=[robust,clt]", "replications=2e2", "out=out")
    assert ran.status == 0
    expected = simkit.run_study(
        simulator=["beta", "two_point"],
        settings={"clusters": 5},
        sweep={"icc": [0.01, 0.3]},
        methods=["clt", "robust"],
        average=["micro", "macro"],
        replications=200,
        seed=4,
    )
    pd.testing.assert_frame_equal(stored(), expected, check_exact=True)
    assert list(expected)[:5] == ["study", "simulator", "seed", "confidence_level", "simulator.clusters"]
    assert list(expected)[-8:] == "method target average measure value mcse replications failures".split()  # noqa: SIM905
    manifest = json.loads(Path("out/manifest.json").read_text())
    assert (manifest["format"], manifest["seed"], manifest["config"]["simulator"]["prompts"]) == (1, 4, 20)
    assert manifest["config"]["sweep"]["simulator.icc"] == [0.3, 0.01]
    assert "with every cluster counting the same" in ran.out.lower()


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("conf/experiment/*.yaml")))
def test_every_experiment_is_valid(cli, name):
    assert "scenarios" in cli("run", f"experiment={name}", "--cfg", "job").out


def test_every_method_runs_and_is_listed(cli, no_figures):
    assert cli("run", f"methods=[{','.join(METHODS)}]", "replications=10", "out=out").status == 0
    assert measure(stored()).index.tolist() == METHODS
    listing, experiments = cli("list").out, [path.stem for path in ROOT.glob("conf/experiment/*.yaml")]
    assert all(word in listing for word in [*METHODS, *experiments, "size_link", "icc_prior", "replications"])


def test_an_override_replaces_an_experiments_sweep(cli, no_figures):
    assert (
        cli("run", "experiment=quickstart", "simulator=beta", "simulator.icc=0.07", *QUICK, "out=out").status
        == 0
    )
    assert measure(stored())["simulator.icc"].tolist() == [0.07, 0.07]


def test_swept_method_settings_get_a_column(cli, blank_figures):
    words = "methods=[clt,beta_pooled]", "methods.beta_pooled.prior=[1,1],[2,3]", "replications=10", "out=out"
    assert "with the prior [2.0,3.0]" in cli("run", "-m", *words).out
    assert measure(stored())["methods.beta_pooled.prior"].fillna("").tolist() == [
        "",
        "[1.0,1.0]",
        "[2.0,3.0]",
    ]


@pytest.mark.parametrize("out", ["résultats", "run(1)", "1.10", "a,b", "two words", "${x}", "~/x"])
def test_out_is_taken_as_typed(cli, out, tmp_path, monkeypatch, blank_figures):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cli("run", *QUICK, f"out={out}").status == 0
    assert (tmp_path / out.removeprefix("~/") / "report.html").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("simulator.clustres=3", "did you mean 'clusters'"),
        ("+simulator.clustres=3", "did you mean 'clusters'"),
        ("+sead=3", "did you mean 'seed'"),
        ("simulator.icc=1.5", "simulator.icc is 1.5"),
        ("simulator.clusters=0", "simulator.clusters is 0"),
        ("simulator.clusters=many", "give a whole number"),
        ("-m simulator.icc=0.1,0.2,1.5", "simulator.icc is 1.5"),
        ("simulator.icc=0.1,0.2", "add -m"),
        ("simulator=betta", "did you mean 'beta'"),
        ("methods=[clt,wilsn]", "did you mean 'wilson'"),
        ("methods=[]", "methods is empty"),
        ("methods.cr0.x=1", "methods.cr0 names no method"),
        ("methods.hierarchical.prior=[1,1]", "unknown setting of hierarchical"),
        ("experiment=nothing", "unknown experiment"),
        ("study=other", "unknown study"),
        ("target=everything", "unknown target"),
        ("replications=0", "replications is 0"),
        ("seed=-1", "seed is -1"),
        ("-m seed=0,1", "seed is swept"),
        ("-m experiment=quickstart,stress", "cannot be swept"),
        ("-m simulator.clusters=range(1,1000) simulator.prompts=range(1,1000)", "limit is 20,000"),
        ("simulator.clusters=1000000 simulator.prompts=1000", "limit is 10,000,000"),
        ("hydra/launcher=nothing", "unknown hydra/launcher"),
        ("hydra.launcher.n_jobs=2", "add hydra/launcher=joblib"),
        ("hydra/launcher=joblib hydra.launcher.n_jobs=0", "n_jobs is 0"),
        ("icc=0.1", "did you mean 'simulator.icc'"),
        ("simulator.clusters=1e9", "limit is 10,000,000"),
        ("simulator.icc", "KEY=VALUE"),
        ("simulator.icc=${nothing}", "nothing"),
        ("--config-dir nowhere", "no folder nowhere"),
        ("+methods.mine._target_=nowhere.f", "cannot be loaded"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(cli, words, cause, blank_figures):
    cli("run", *words.split(), "out=out").refused(cause)
    assert not Path("out").exists()


def test_a_config_takes_the_place_of_a_built_in_that_has_its_name(cli, no_figures):
    """A later release may add a method under any name that a user has chosen."""
    Path("mine/methods").mkdir(parents=True)
    Path("mine/methods/clt.yaml").write_text("clt: {name: wilson}")
    words = "run", "methods=[clt,wilson]", "replications=50"
    assert "takes the place of the built-in clt" in cli(*words, "--config-dir", "mine", "out=own").err
    assert cli(*words, "out=plain").status == 0
    own, plain = (measure(stored(folder), "width")["value"] for folder in ("own", "plain"))
    assert own["clt"] == plain["wilson"] != plain["clt"]


def test_dry_run_counts_what_is_stored_and_writes_nothing(cli, blank_figures):
    cli("run", *QUICK, "out=out")
    before = snapshot(".")
    ran = cli("run", "simulator.icc=0.1,0.2,0.3", "--dry-run", "-m", *QUICK, "out=out")
    assert "3 scenarios: 1 already computed, 2 to run. It should take" in ran.out
    assert snapshot(".") == before


def test_report_rebuilds_everything_from_the_store(cli):
    cli("run", *QUICK, "out=out")
    before = snapshot("out")
    for name in ("results.csv", "report.html", "manifest.json"):
        Path("out", name).unlink()
    assert cli("report", "out").status == 0
    assert snapshot("out") == before
    cli("report", ".").refused("holds no study")


def test_replay_writes_a_file_that_estimate_reads(cli, no_figures):
    words = "simulator.icc=0.1,0.2", "simulator.size_spread=1", "simulator.generations=3", "replications=2"
    cli("run", "-m", *words, "methods=[cr2]", "seed=3", "out=out")
    widths = []
    for number in (0, 1):
        assert (
            cli("replay", "out", "simulator.icc=0.2", "--replication", number, "--out", "one.csv.gz").status
            == 0
        )
        widths.append(
            json.loads(cli("estimate", "one.csv.gz", "--method", "cr2", "--json").out)["scores"][0]["width"]
        )
    assert sum(widths) / 2 == pytest.approx(measure(stored(), "width")["value"].iloc[1], abs=1e-12)
    assert json.loads(Path("one.csv.truth.json").read_text())["truth"]["new_clusters"]["micro"] == 0.8
    cli("replay", "out", "--replication", 0, "--out", "x.csv").refused("2 scenarios", "simulator.icc=0.1")
    cli("replay", "out", "simulator.icc=0.2", "--replication", 2, "--out", "x.csv").refused("from 0 to 1")


def test_dry_run_names_a_scenario_that_will_fail(cli):
    Path("mine/simulator").mkdir(parents=True)
    Path("mine/simulator/broken.yaml").write_text("_target_: broken_code.broken")
    Path("mine/broken_code.py").write_text("def broken(*, rng): return 1 / 0")
    assert (
        "Will fail: simulator=broken: Zero" in cli("run", "-cd", "mine", "simulator=broken", "--dry-run").out
    )


def test_no_interval_is_not_reported_as_a_wrong_interval(cli, no_figures):
    out = cli("run", "simulator.clusters=1", "methods=[cr2]", "replications=10").out
    answer = out.partition("─")[0]
    assert "gave no interval at all" in answer
    assert "of the time" not in answer


def test_help_groups_the_commands_and_loads_nothing_heavy():
    words = [sys.executable, "-X", "importtime", "-m", "simkit", "--help"]
    ran = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "to run simulations:" in ran.stdout
    assert "your own results:" in ran.stdout
    assert not any(name in ran.stderr for name in ("numpy", "hydra", "pandas", "rich"))
