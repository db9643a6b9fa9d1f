"""Do audits and plans keep their word?"""

import zlib
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import simkit
from experiments.findings import audit_pilots
from experiments.findings.audit_pilots import board_of as _board
from experiments.findings.parts import Part, Row
from simkit.plots import style

# The leaderboard simulator's settings, and what the plan holds fixed.
PLANS = {
    "10 clusters": ({"interaction_sd": 0.2, "gap": 0.08}, {"clusters": 10}),
    "10 clusters, near the ceiling": ({"interaction_sd": 0.2, "gap": 0.04, "mean": 0.92}, {"clusters": 10}),
    "30 clusters, 3 generations": ({"interaction_sd": 0.4, "gap": 0.07, "generations": 3}, {"clusters": 30}),
    "200 clusters": ({"interaction_sd": 0.4, "gap": 0.03}, {"clusters": 200}),
    "clusters cost 50 generations": (
        {"interaction_sd": 0.3, "gap": 0.05, "generations": 2},
        {"cluster_cost": 50},
    ),
}


def planned(name: str) -> Iterator[Row]:
    """The pilot is large, so that what is measured is the plan and not the pilot's luck."""
    (world, limits), seed = PLANS[name], zlib.crc32(name.encode())
    pilot = simkit.simulate("leaderboard", models=2, clusters=3000, prompts=200, rng=seed, **world).outcomes
    design = simkit.plan(_board(pilot), delta=world["gap"], **limits).designs.iloc[0]
    counts = {key: int(design[key]) for key in ("clusters", "prompts", "generations")}
    results = simkit.run_study("comparison", settings=world | counts, methods="robust", replications=10_000)
    yield from ((name, "design", key, count, np.nan) for key, count in counts.items())
    yield name, "promised", "power", design["power"], design["power_mcse"]
    yield name, "afresh", "power", *results.query("measure == 'power'").iloc[0][["value", "mcse"]]


PARTS = [
    *(
        Part("audits", partial(audit_pilots.policies, name), file.folder)
        for name, file in audit_pilots.FILES.items()
    ),
    Part("differences", audit_pilots.differences, "livebench"),
    *(Part("hard", partial(audit_pilots.hard_population, name)) for name in audit_pilots.HARD_POPULATIONS),
    *(Part("plans", partial(planned, name)) for name in PLANS),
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
        panels[0].set(ylabel="coverage")
        panels[len(panels) // 2].set(xlabel="width, against robust's")
        style.add_legend(drawn, looks)
        return drawn
