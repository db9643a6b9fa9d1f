"""The script that redraws Bowyer et al.'s figure."""

import runpy
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib import pyplot

import simkit

SCRIPT = Path(__file__).parents[2] / "experiments" / "bowyer_coverage.py"


def test_posteriors_cover_at_their_level_on_data_from_their_own_priors(tmp_path, monkeypatch):
    """That holds by Bayes' theorem, so it checks the script's simulators and the posteriors together."""
    tables, study = [], simkit.study

    def smaller(name, **keywords):
        posterior = keywords["methods"][2:3]
        small = {"sweep": {"prompts": [10]}, "methods": posterior, "replications": 1000, "n_jobs": 1}
        result = study(name, **keywords | small)
        tables.append(result.table.query("measure == 'coverage'"))
        return study(name, **keywords | {"replications": 3, "n_jobs": 1})

    monkeypatch.setattr(simkit, "study", smaller)
    monkeypatch.chdir(tmp_path)
    with matplotlib.rc_context({"backend": "agg"}):
        pyplot.close(runpy.run_path(str(SCRIPT))["figure"])
    assert (tmp_path / "bowyer_coverage.pdf").read_bytes().startswith(b"%PDF")
    for table, method in zip(tables, ["beta_pooled", "hierarchical", "bayes_paired"], strict=True):
        rows = table[table["method"] == method]
        assert len(rows) == 5
        np.testing.assert_array_less(abs(rows["value"] - rows["confidence_level"]), 4 * rows["mcse"])
    assert len(SCRIPT.read_text("utf-8").splitlines()) < 40
