"""Real processes: launchers, kills and Ctrl-C."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.helpers import heed_ctrl_c

CODE = """
import os
import simkit
from threadpoolctl import threadpool_info

@simkit.batched
def coins(*, replications, rng, chance=0.5):
    assert chance <= 1, "not a chance"
    assert all(pool["num_threads"] == 1 for pool in threadpool_info())
    if chance == 0.6 and "STOP_WITH" in os.environ:
        os.kill(os.getpid(), int(os.environ["STOP_WITH"]))
    successes = rng.random((replications, 20)) < chance
    return simkit.Draw(simkit.Outcomes(successes, clusters=[0, 1, 2, 3] * 5), simkit.Truth(chance))
"""
SWEEP = (
    "-m",
    "--config-dir",
    "mine",
    "simulator=coins",
    "methods=[cluster_bootstrap,robust]",
    "methods.cluster_bootstrap.resamples=99",
    "replications=1500",
)
WITHOUT_FIGURES = """
import sys, simkit.cli.main, simkit.studies.summary.coverage as coverage
coverage.IntervalPresentation.pictures = lambda *_: []
sys.exit(simkit.cli.main.main())
"""
JOBLIB = "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"


@pytest.fixture
def run(cli, no_figures):
    """Return a function that runs the sweep in a new process."""
    Path("mine/simulator").mkdir(parents=True)
    Path("mine/launched_code.py").write_text(CODE)
    Path("mine/simulator/coins.yaml").write_text("_target_: launched_code.coins\n")

    def start(*words, **environment):
        is_whole = JOBLIB[0] in words and "STOP_WITH" not in environment  # one run is just as a user's
        program = ("-m", "simkit") if is_whole else ("-c", WITHOUT_FIGURES)
        command = [sys.executable, *program, "run", *SWEEP, "out=out (é)", *words]
        environment = os.environ | (environment or {"OPENBLAS_NUM_THREADS": "2"})  # which simkit must limit
        return subprocess.run(
            command, capture_output=True, text=True, env=environment, timeout=200, preexec_fn=heed_ctrl_c
        )

    yield start
    sys.modules.pop("launched_code", None)


def assert_same_as_straight(cli):
    assert cli("run", *SWEEP, "simulator.chance=0.7,0.6,0.5", "out=straight").status == 0
    assert Path("out (é)/results.csv").read_bytes() == Path("straight/results.csv").read_bytes()


@pytest.mark.parametrize("launcher", [(), JOBLIB, ("hydra/launcher=submitit_local", "jobs=2")], ids=str)
def test_any_launcher_gives_the_same_numbers_and_names_a_failed_scenario(run, cli, launcher):
    ran = run("simulator.chance=0.5,2,0.6,0.7", *launcher)
    assert ran.returncode == 1
    assert "Failed: simulator=coins simulator.chance=2: AssertionError: not a chance" in ran.stderr
    assert "Traceback" not in ran.stderr
    assert "not a chance" in Path("out (é)/report.html").read_text("utf-8")
    assert len(list(Path("out (é)").glob("logs/*/*/done.txt"))) == (2 if launcher else 0)
    assert_same_as_straight(cli)


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 130)]
)
def test_stopped_and_run_again(run, cli, stop, status):
    ran = run("simulator.chance=0.5,0.6,0.7", STOP_WITH=str(int(stop)))
    assert ran.returncode == status
    assert "Traceback" not in ran.stderr
    assert "missing in 2 scenarios" in cli("report", "out (é)").out
    assert set(pd.read_csv("out (é)/results.csv")["simulator.chance"]) == {0.5}
    assert (
        "1 already computed, 2 to run"
        in cli("run", *SWEEP, "simulator.chance=0.5,0.6,0.7", "out=out (é)").err
    )
    assert_same_as_straight(cli)


def test_only_the_scenario_whose_joblib_worker_died_has_failed(run):
    ran = run("simulator.chance=0.6,0.5,0.7", *JOBLIB, STOP_WITH=str(int(signal.SIGKILL)))
    assert ran.returncode == 1
    (line,) = [line for line in ran.stderr.splitlines() if line.startswith(("Failed", "Unfinished"))]
    assert "simulator.chance=0.6: its worker crashed or was killed" in line
    assert set(pd.read_csv("out (é)/results.csv")["simulator.chance"]) == {0.5, 0.7}
    assert "its worker crashed" in Path("out (é)/report.html").read_text("utf-8")


def test_a_dead_submitit_worker_fails_one_scenario_and_leaves_those_it_never_reached_unfinished(run):
    """Each of two jobs has three scenarios, so the one that dies has done one and has one left."""
    launcher = "hydra/launcher=submitit_local", "jobs=2"
    chances = [0.3, 0.4, 0.6, 0.5, 0.7, 0.8]
    ran = run(
        f"simulator.chance={','.join(map(str, chances))}", *launcher, STOP_WITH=str(int(signal.SIGKILL))
    )
    assert ran.returncode == 1
    jobs = [json.loads(file.read_bytes()) for file in Path("out (é)").glob("logs/*/*/scenarios.json")]
    (dead,) = [[chances[int(position)] for position in job] for job in jobs if "2" in job]
    _, died_in, after = dead
    assert died_in == 0.6
    failed, unfinished = sorted(re.findall("^(?:Failed|Unfinished).*", ran.stderr, re.M))
    assert "Failed: simulator=coins simulator.chance=0.6: its worker crashed or was killed" in failed
    assert f"Unfinished: simulator=coins simulator.chance={after}: its worker died in another" in unfinished
    assert set(pd.read_csv("out (é)/results.csv")["simulator.chance"]) == set(chances) - {0.6, after}
    assert "its worker crashed" in Path("out (é)/report.html").read_text("utf-8")


def test_submitits_warning_of_a_time_limit_leaves_the_scenario_unfinished(run):
    """Under a limit of over ten minutes, submitit would take so early a warning for a pre-emption."""
    launcher = "hydra/launcher=submitit_local", "hydra.launcher.timeout_min=5", "jobs=1"
    requeues = "+hydra.launcher.max_num_timeout=1"
    ran = run("simulator.chance=0.5,0.6,0.7", *launcher, requeues, STOP_WITH=str(int(signal.SIGUSR2)))
    assert ran.returncode == 1
    assert "Unfinished: simulator=coins simulator.chance=0.6: its job was stopped by a time" in ran.stderr
    assert "Failed" not in ran.stderr
