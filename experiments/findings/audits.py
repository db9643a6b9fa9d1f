"""Should an audit ever leave the default?"""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from experiments.findings import audit_pilots
from experiments.findings.parts import Part
from simkit.plots import style

PARTS = [
    *(
        Part("audits", partial(audit_pilots.policies, name), file.folder)
        for name, file in audit_pilots.FILES.items()
    ),
    Part("differences", audit_pilots.differences, "livebench"),
    *(Part("hard", partial(audit_pilots.hard_population, name)) for name in audit_pilots.HARD_POPULATIONS),
]


def figure(table: pd.DataFrame) -> Figure:
    """Plot each rule's coverage against its width, on each file."""
    rows = table.set_index(["scenario", "method", "measure"]).sort_index()
    # Each rule borrows the look of a method.
    rules = {"always robust": "robust", "narrowest": "hierarchical", "wider": "robust_wide", "raised": "cr2"}
    looks = {
        name: look | {"linestyle": "none", "markersize": 5}
        for name, look in style.looks(rules.items()).items()
    }
    with style.drawing(2.7) as drawn:
        panels = drawn.subplots(1, len(audit_pilots.FILES), sharex=True, sharey=True)
        for axes, name in zip(panels, audit_pilots.FILES, strict=True):
            for rule in audit_pilots.RULES:
                width, coverage = (rows.loc[name, rule, measure] for measure in ("width", "coverage"))
                errors = 1.96 * coverage["mcse"], 1.96 * width["mcse"]
                axes.errorbar(width["value"], coverage["value"], *errors, **looks[rule])
            default = rows.loc[name, "robust", "true"]
            axes.errorbar(1, default["value"], 1.96 * default["mcse"], **looks["always robust"])
            axes.axhline(0.95, color="#555555", linestyle="--", linewidth=0.8)
            axes.set(title=name)
            axes.grid()
        panels[0].set(ylabel="coverage", ylim=(0.84, 1))
        panels[len(panels) // 2].set(xlabel="width, against robust's")
        style.add_legend(drawn, looks)
        return drawn
