"""The figure of `simkit plan`: its layout and caption."""

from typing import Any

from matplotlib.figure import Figure

from simkit.analyses.plan.analysis import Plan
from simkit.analyses.plan.words import shown_rows
from simkit.plots import plans, style
from simkit.report.blocks import Picture


def cost_picture(plan: Plan) -> Picture:
    """Show the power or the width that each kind of design reaches for its cost."""
    facts = plan.assumptions.iloc[0]
    measure = "width" if facts["goal"] == "width" else "power"
    goal = plan.designs["wanted_width"].iloc[0] if measure == "width" else facts["wanted_power"]
    shown = [row["kind"] for row in shown_rows(plan.designs)]
    curve = plan.curve[plan.curve["kind"].isin([*shown, plan.designs["kind"][0]])]
    curve = curve[curve["kind"].duplicated(keep=False)]  # one point is no curve
    curve = curve if len(curve) else plan.curve

    def draw(ax: Any = None) -> Figure:
        with style.canvas(ax, 3.6, f"{facts['target']}, {facts['average']} average") as canvas:
            plans.plot_cost_curve(curve, plan.designs, measure, goal, facts["cost_unit"], ax=canvas.axes[0])
            simulated = {"color": "#555555", "marker": "D", "linestyle": "none", **plans.SIMULATED_MARK}
            pilot = {"the pilot as it is": plans.PILOT_LOOK} if "pilot" in shown else {}
            canvas.legend(pilot | plans.design_looks(curve) | {"as simulated": simulated})
            return canvas.figure

    caption = (
        f"The cheapest design of each kind for each {measure}, by the formula scaled to agree with "
        "simulation. The large open marks are the designs of the table, with 95% Monte Carlo bars."
    )
    if "pilot" in shown:
        caption += " Costs include the pilot's, which the dotted line marks."
    return Picture("cost", caption, draw)
