import gc
import os
import pickle
import sys
import uuid
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the tests already run on two workers
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command that a test starts compiles simkit anew

import pytest
from hypothesis import settings

from simkit.cli.compose import Composer
from simkit.cli.main import main
from tests.analyses import quick_plans

gc.set_threshold(50_000, 20)  # at Python's usual 700, collecting garbage takes a twentieth of the tests' time
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_sessionfinish():
    gc.freeze()  # or every process searches all its objects for garbage several times as it exits


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    def refused(self, *words):
        """Exit status 2, and one line that holds these words."""
        assert self.status == 2
        assert self.out == ""
        assert len(self.err.splitlines()) == 1
        for word in words:
            assert word in self.err


@pytest.fixture(autouse=True)
def own_cache(request, tmp_path_factory, monkeypatch):
    """Give each test an empty cache, in its folder if it has one. Most need none, so none is made."""
    if "tmp_path" in request.fixturenames:
        cache = request.getfixturevalue("tmp_path") / ".cache"
    else:
        cache = tmp_path_factory.getbasetemp() / uuid.uuid4().hex
    monkeypatch.setenv("SIMKIT_CACHE", str(cache))


@pytest.fixture(autouse=True, scope="session")
def composed_once():
    """Have Hydra compose each choice of configs once, and give later commands a copy."""
    compose, kept = Composer.compose, {}

    def remembered(composer, words):
        if any("searchpath" in word for word in words):  # it changes the loader
            return compose(composer, words)
        paths = composer.loader.get_search_path().get_path()
        folders = [
            Path(each.path.removeprefix("file://")) for each in paths if each.provider == "command-line"
        ]
        users_configs = [(file, file.read_bytes()) for folder in folders for file in folder.rglob("*.yaml")]
        if (key := (*words, *folders, *users_configs)) not in kept:
            kept[key] = pickle.dumps(compose(composer, words))
        config = pickle.loads(kept[key])
        config.hydra.runtime.cwd = os.getcwd()
        return config

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Composer, "compose", remembered)
        yield


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("COLUMNS", "1000")

    def run(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return Ran(status, *capsys.readouterr())

    return run


@pytest.fixture
def no_figures(monkeypatch):
    """Figures take most of a small study's time."""
    monkeypatch.setattr("simkit.studies.summary.presentation.sweep_pictures", lambda *_, **__: [])
    monkeypatch.setattr("simkit.studies.summary.coverage.IntervalPresentation.pictures", lambda *_: [])
    monkeypatch.setattr("simkit.studies.summary.worst.pictures", lambda *_: [])


@pytest.fixture
def blank_figures(monkeypatch):
    """Figures are put together, but not laid out or rendered, which takes most of their time."""
    monkeypatch.setattr("matplotlib.layout_engine.ConstrainedLayoutEngine.execute", lambda *_: None)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


@pytest.fixture
def rough_plans(monkeypatch):
    """Simulating its designs takes most of a plan's time. This is for tests that read no power or width."""
    quick_plans.replicate(monkeypatch, power=400, width=50)


@pytest.fixture
def few_null_leaderboards(monkeypatch):
    """Simulating them takes much of a small ranking's time."""
    monkeypatch.setattr("simkit.ranking.noise.LEADERBOARDS", 3)
