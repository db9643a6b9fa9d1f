"""The figure of `simkit plan`: its layout and caption."""

from typing import Any

from matplotlib.figure import Figure

from simkit.analyses.plan.analysis import Plan
from simkit.plots import plans, style
from simkit.report.blocks import Picture


def cost_picture(plan: Plan) -> Picture:
    """Show the power or the width that each kind of design reaches for its cost."""
    facts = plan.assumptions.iloc[0]
    measure = "width" if facts["goal"] == "width" else "power"
    goal = plan.designs["wanted_width"].iloc[0] if measure == "width" else facts["wanted_power"]

    def draw(ax: Any = None) -> Figure:
        with style.canvas(ax, 3.6, f"{facts['target']}, {facts['average']} average") as canvas:
            plans.plot_cost_curve(plan.curve, plan.designs, measure, goal, ax=canvas.axes[0])
            simulated = {"color": "#555555", "marker": "D", "linestyle": "none", **plans.SIMULATED_MARK}
            canvas.legend(plans.design_looks(plan.curve) | {"as simulated": simulated})
            return canvas.figure

    scaled = "" if plan.purchases is None else ", scaled to agree with simulation"
    caption = (
        f"The cheapest design for each {measure}, by formula{scaled}. The large open marks are the designs "
        "of the table, as simulated, with 95% Monte Carlo bars."
    )
    return Picture("cost", caption, draw)
