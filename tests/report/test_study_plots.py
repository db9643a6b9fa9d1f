"""`StudyResult.plot`: what is drawn is what the tables hold, and nothing that varies is hidden."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import simkit

ICCS, CLUSTERS, METHODS = [0, 0.1, 0.2], [5, 20], ["clt", "cr2"]
CLT, CR2 = "usual error bar (clt)", "bias-reduced clustered error bar (cr2)"
ICC = "correlation within a cluster (icc)"
ODD = r"_$a_b\oops$"


@pytest.fixture(scope="module")
def grid():
    sweep = {"icc": ICCS[::-1], "clusters": CLUSTERS}
    return simkit.study(sweep=sweep, methods=METHODS, replications=60, reference="cr2")


@pytest.fixture(scope="module")
def levels():
    return simkit.study(sweep={"icc": [0, 0.5]}, methods="clt", confidence_level=[0.8, 0.95], replications=60)


@pytest.fixture(scope="module")
def sobol():
    design, sweep = {"name": "sobol", "scenarios": 32}, {"icc": (0.01, 0.3), "clusters": (4, 12)}
    return simkit.study(design=design, sweep=sweep, methods=METHODS, replications=10)


def values(table, measure="coverage", column="value"):
    """One measure by method, clusters and icc."""
    rows = table[table["measure"] == measure]
    return rows.set_index(["method", "simulator.clusters", "simulator.icc"])[column].sort_index()


def points(ax):
    """The x and y of each series."""
    return np.array([bars.lines[0].get_data() for bars in ax.containers], float)


def titles(figure):
    return [ax.get_title("left") for ax in figure.axes]


def legend(owner):
    return [text.get_text().replace("\n", " ") for text in owner.get_texts()]


def test_a_setting_that_was_not_placed_gets_panels(grid):
    figure = grid.plot("width", methods=["cr2", "clt"], labels={"clt": "CLT", ("clusters", 5): "few"})
    assert (titles(figure), legend(figure.legends[0])) == (["few", "clusters = 20"], [CR2, "CLT"])
    for ax, clusters in zip(figure.axes, CLUSTERS, strict=True):
        expected = [[ICCS, values(grid.table, "width")[method, clusters]] for method in ("cr2", "clt")]
        np.testing.assert_allclose(points(ax), expected)


def test_levels_are_never_mixed_in_a_panel(levels):
    figure = levels.plot()
    assert titles(figure) == ["confidence level = 0.8", "confidence level = 0.95"]
    assert [ax.lines[-1].get_ydata()[0] for ax in figure.axes] == [0.8, 0.95]


def test_calibration_on_shared_axes_keeps_every_point_in_view(levels):
    figure = Figure()
    axes = figure.subplots(1, 2, sharey=True)
    for ax, icc in zip(axes, [0.5, 0], strict=True):
        assert levels.plot("calibration", where={"icc": icc}, ax=ax) is figure
    expected = values(levels.table).xs(0.5, level="simulator.icc")
    np.testing.assert_allclose(points(axes[0]), [[[0.8, 0.95], expected]])
    assert axes[0].get_ylim()[0] < expected.min() < points(axes[1])[0, 1].min() - 0.1
    assert any(np.array_equal(line.get_xydata(), [[0.8, 0.8], [0.95, 0.95]]) for line in axes[0].lines)


def test_a_shared_axis_that_would_mislabel_points_is_refused(grid):
    left, right = Figure().subplots(1, 2, sharex=True)
    grid.plot(x="clusters", where={"icc": 0, "clusters": 5}, ax=left)
    with pytest.raises(simkit.InputError, match="an axis of its own"):
        grid.plot(x="clusters", where={"icc": 0, "clusters": 20}, ax=right)


def test_contrasts_have_the_paired_interval(grid):
    (ax,) = grid.plot("contrasts", methods=METHODS, where={"clusters": 5}).axes
    difference, error = (values(grid.contrasts(), column=name)["clt", 5] for name in ("difference", "mcse"))
    np.testing.assert_allclose(points(ax), [[ICCS, difference]])
    ends = np.array(ax.containers[0].lines[2][0].get_segments())[:, :, 1]
    np.testing.assert_allclose(ends.T, [difference - 1.96 * error, difference + 1.96 * error], atol=1e-4)


def test_coverage_is_paired_with_the_same_scenarios_width(grid):
    (ax,) = grid.plot("coverage_width", where={"clusters": 20}).axes
    expected = [[values(grid.table, name)[each, 20] for name in ("width", "coverage")] for each in METHODS]
    np.testing.assert_allclose(points(ax), expected)


def test_the_heat_map_has_each_scenario_in_its_cell(grid):
    figure = grid.plot("heatmap", x="icc", y="clusters")
    for ax, method in zip(figure.axes, METHODS, strict=False):
        assert ax.get_title("left").endswith(f"({method})")
        assert [label.get_text() for label in ax.get_xticklabels()] == ["0", "0.1", "0.2"]
        np.testing.assert_allclose(ax.collections[0].get_array(), values(grid.table)[method].unstack())


def test_the_nested_loop_orders_scenarios_as_asked(grid):
    (ax,) = grid.plot("nested_loop", x=["icc", "clusters"], methods="clt").axes
    expected = values(grid.table)["clt"].swaplevel().sort_index()
    np.testing.assert_allclose(ax.lines[0].get_ydata()[1::3], expected)
    assert [text.get_text() for text in ax.texts] == [f"{ICC}: 0, 0.1, 0.2", "clusters: 5, 20"]


def test_the_zip_plot_draws_the_kept_intervals(grid):
    (ax,) = grid.plot("zip", methods="clt", where={"icc": 0.2, "clusters": 5}).axes
    kept = grid.replications.query("method == 'clt' and `simulator.icc` == 0.2 and `simulator.clusters` == 5")
    missed = kept[(kept["low"] > kept["truth"]) | (kept["high"] < kept["truth"])]
    drawn = np.array(ax.collections[1].get_segments())[:, 0, 0]
    np.testing.assert_allclose(np.sort(drawn), np.sort(missed["low"] - missed["truth"]))


def test_a_methods_own_setting_makes_a_line_for_each_value():
    sweep = {"icc": [0, 0.1], "methods.cluster_bootstrap.resamples": [50, 99]}
    figure = simkit.study(sweep=sweep, methods=["clt", "cluster_bootstrap"], replications=5).plot()
    variants = [f"bootstrap of whole clusters (cluster_bootstrap), resamples = {count}" for count in (50, 99)]
    assert (len(figure.axes), legend(figure.legends[0])) == (1, [CLT, *variants])


def test_failures_are_ringed_and_explained():
    figure = simkit.study(settings={"clusters": 1}, methods=METHODS, replications=5).plot()
    assert legend(figure.legends[0]) == ["some gave no interval"]
    rings = [line for line in figure.axes[0].lines if line.get_markersize() > 7]
    assert [line.get_xydata().tolist() for line in rings] == [[[0, 1]]]


def test_sobol_points_are_not_joined_and_the_figure_says_what_else_varies(sobol):
    figure = sobol.plot(x="icc")
    assert (
        figure.get_suptitle().replace("\n", " ")
        == "Results for the true value over all possible clusters, at 95% confidence "
        "Whiskers show simulation error (95% "
        "intervals). Points also differ in clusters."
    )
    assert sobol.plot(x="icc", title=False).get_suptitle() == "Points also differ in clusters."
    assert {bars.lines[0].get_linestyle() for bars in figure.axes[0].containers} == {"None"}
    expected = values(sobol.table)["clt"].droplevel(0).sort_index()
    np.testing.assert_allclose(points(figure.axes[0])[0], [expected.index, expected])
    with pytest.raises(simkit.InputError, match="needs a grid"):
        sobol.plot("nested_loop")


def test_a_few_rows_are_named_in_the_figure_and_reported_with_contrasts(tmp_path, blank_figures):
    design = pd.DataFrame({"simulator.clusters": [5, 9, 9], "simulator.icc": [0.1, 0.3, 0.2]})
    result = simkit.study(design=design, methods=METHODS, replications=20, reference="cr2", out=tmp_path)
    (ax,) = result.plot().axes
    names = [f"clusters = {clusters}, {ICC} = {icc}" for clusters, icc in [(5, 0.1), (9, 0.2), (9, 0.3)]]
    assert [label.get_text().replace("\n", " ") for label in ax.get_yticklabels()] == names
    np.testing.assert_allclose(points(ax)[:, 0], [values(result.table)[method] for method in METHODS])
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "not a grid" in page
    assert "Every contrast with the bias-reduced" in page
    assert (tmp_path / "figures/contrasts-new_clusters-micro-95.pdf").exists()


def test_the_summary_of_a_sobol_design_gives_ranges(sobol):
    icc = sobol.table["simulator.icc"]
    assert f"a correlation of {icc.min():g} to {icc.max():g} within a cluster (icc)" in sobol._repr_html_()


def test_schemes_stand_for_methods_in_the_ranking_study():
    result = simkit.study(
        "ranking",
        sweep={"gap": [0, 0.05]},
        methods="paired",
        study_settings={"schemes": ["micro", "macro"], "dependence": "none"},
        replications=3,
    )
    (ax,) = result.plot("mean_rank_shift", methods=["macro"]).axes
    expected = result.table.query("scheme == 'macro' and measure == 'mean_rank_shift'")["value"]
    np.testing.assert_allclose(points(ax), [[[0, 0.05], expected]])


def test_labels_stay_text_on_the_users_axes(grid):
    axes = Figure().subplots(1, 2)
    labels = dict.fromkeys(["clt", "icc", "clusters", "coverage", ("icc", 0)], ODD)
    grid.plot(labels=labels, ax=axes).draw_without_rendering()  # raises if one is taken for TeX
    assert legend(axes[1].get_legend()) == [ODD, CR2]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"kind": "zipp"}, "did you mean 'zip'"),
        ({"x": "ic"}, "did you mean 'icc'"),
        ({"x": "icc", "facet": "icc"}, "not on an axis"),
        ({"methods": "cr1"}, "unknown method"),
        ({"where": {"clusters": 7}}, "choose from 5, 20"),
        ({"labels": ["CLT"]}, "give a mapping"),
        ({"kind": "calibration"}, "one nominal level"),
        ({"kind": "zip", "x": "icc"}, "no use for x"),
        ({"ax": "left"}, "not a matplotlib Axes"),
        ({"ax": Figure().subplots()}, r"2 panels \(clusters = 5; clusters = 20\) and ax has 1"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_request_says_what_to_mend(grid, options, words):
    with pytest.raises(simkit.InputError, match=words):
        grid.plot(**options)


def test_a_study_and_its_tables_do_not_load_matplotlib():
    code = (
        "import sys, simkit; simkit.study(methods='clt', replications=2).to_latex(); simkit.estimate;"
        "print('matplotlib' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
