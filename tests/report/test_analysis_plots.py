"""The plots of rank, cluster, audit and plan, drawn from plain tables."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from simkit.plots import audits, clusters, plans, ranks

ODD_NAME = r"$a_b\oops$"


@pytest.fixture
def ax():
    return Figure().subplots()


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def points(line):
    return np.asarray(line.get_xydata()).tolist()


def test_a_ranks_band_spans_its_limits_and_an_unproved_one_is_marked(ax):
    columns = {"model": [ODD_NAME, "b"], "rank": [1, 2], "rank_low": [1, 1], "rank_high": [2, 2]}
    limits = {"best_rank": [1, 2], "worst_rank": 2, "best_proved": True, "worst_proved": [False, True]}
    models = pd.DataFrame(columns | limits).assign(max_ratio=2, confidence_level=0.95)
    assert ranks.plot_rank_intervals(models.assign(own_rank_low=[1, 2], own_rank_high=2), ax=ax) is ax
    spans = [[segment[:, 0].tolist() for segment in lines.get_segments()] for lines in ax.collections]
    assert spans == [[[1, 2], [1, 2]], [[1, 2], [2, 2]]]
    np.testing.assert_allclose([bar.get_bbox().intervalx for bar in ax.patches], [[0.6, 2.4], [1.6, 2.4]])
    marks = {line.get_label(): points(line) for line in ax.lines}
    assert marks == {"rank": [[1, 0], [2, 1]], "worst rank not proved": [[2.4, 0]]}
    assert row_names(ax) == [ODD_NAME, "b"]
    ax.figure.draw_without_rendering()  # raises if the name is taken for TeX


def test_a_bump_line_starts_at_its_models_row_and_follows_its_ranks():
    ax = ranks.plot_rank_bumps(pd.DataFrame({"micro": [1, 2], "macro": [2, 1]}, index=["a", "b"]))
    assert [points(line) for line in ax.lines] == [[[0, 0], [1, 1]], [[0, 1], [1, 0]]]
    assert row_names(ax) == ["a", "b"]


def test_the_chances_of_ranks_have_a_row_for_each_model(ax):
    chances = pd.DataFrame([[0.9, 0.1, 0], [0.1, 0.6, 0.3], [0, 0.3, 0.7]], ["a", "b", "c"], [1, 2, 3])
    (image,) = ranks.plot_rank_chances(chances, ax=ax).images
    assert image.get_array().tolist() == chances.to_numpy().tolist()
    assert (list(image.get_extent()), row_names(ax)) == ([0.5, 3.5, 2.5, -0.5], ["a", "b", "c"])


def test_the_posterior_of_the_count_is_drawn_as_spikes_and_as_a_running_total(ax):
    counts = pd.DataFrame({"clusters": [4, 6], "probability": [0.25, 0.75]})
    spikes = clusters.plot_count_posterior(counts, ax=ax).collections[0].get_segments()
    assert [list(spike[1]) for spike in spikes] == [[4, 0.25], [6, 0.75]]
    (total,) = clusters.plot_count_cdf(counts, counts.assign(model="only"), prompts=50).lines
    assert points(total)[1:-1] == [[4, 0.25], [6, 1]]


def test_a_map_colours_the_ten_largest_clusters_and_shades_by_score(ax):
    names = [f"c{n}" for n in range(12)]
    prompts = pd.DataFrame({"cluster": names, "x": range(12), "y": 0, "score": np.linspace(0, 1, 12)})
    groups = clusters.plot_cluster_map(prompts, names, ax=ax).collections
    drawn = {group.get_label(): group.get_offsets()[:, 0].tolist() for group in groups}
    assert drawn == {"smaller ones": [10, 11], **{f"c{n}": [n] for n in range(10)}}
    (dots,) = clusters.plot_score_map(prompts).collections
    assert (dots.get_array().tolist(), dots.get_clim()) == (prompts["score"].tolist(), (0, 1))


def test_a_coverage_below_the_scale_becomes_an_arrowhead(ax):
    scenarios = pd.DataFrame({"method": ["clt", "cr2"], "coverage": [0.5, 0.94], "coverage_mcse": 0.01})
    scenarios = scenarios.assign(scenario="beta", confidence_level=0.95)
    assert audits.plot_coverage_by_shape(scenarios, 0.93, left=0.8, ax=ax) is ax
    assert points(ax.containers[0].lines[0]) == [[0.5, 0], [0.94, 1]]
    ((x, row),) = next(points(line) for line in ax.lines if line.get_marker() == "3")
    assert ax.get_xlim()[0] < x < 0.8 and row_names(ax)[int(row)] == "clt"


def test_a_check_is_placed_within_its_band_unless_it_cannot_vary(ax):
    rows = [("score", 0.7, 0.6, 1, 0.5), ("at_0", 0, 0, 0, 1), ("at_1", 0.2, 0, 0, 0.001)]
    checks = pd.DataFrame(rows, columns=["statistic", "observed", "low", "high", "p_value"])
    (marks,) = audits.plot_predictive_checks(checks, ax=ax).lines
    assert (row_names(ax), list(marks.get_xdata())) == (["score", "at_1"], pytest.approx([0.25, 1.5]))


def test_the_real_quantiles_are_drawn_over_the_simulated_median(ax):
    profile = pd.DataFrame({"quantile": [0, 1], "observed": [0.2, 0.9], "median": 0.5, "low": 0, "high": 1})
    lines = {line.get_label(): points(line) for line in audits.plot_score_quantiles(profile, ax=ax).lines}
    assert lines == {"their median": [[0, 0.5], [1, 0.5]], "real": [[0, 0.2], [1, 0.9]]}


def test_a_simulated_design_is_marked_beside_the_formulas_curve(ax):
    curve = pd.DataFrame({"kind": "cheapest", "cost": [100, 400], "width": [0.2, 0.1]})
    designs = pd.DataFrame([{"kind": "cheapest", "cost": 300, "width": 0.12, "width_mcse": 0.001}])
    assert plans.plot_cost_curve(curve, designs, "width", 0.125, ax=ax) is ax
    assert points(ax.lines[0]) == [[100, 0.2], [400, 0.1]]
    assert points(ax.containers[0].lines[0]) == [[300, 0.12]]
    assert list(ax.lines[-1].get_ydata()) == [0.125, 0.125]
