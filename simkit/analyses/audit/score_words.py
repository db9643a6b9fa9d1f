"""The audit of scores in words and tables."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from simkit._version import __version__
from simkit.analyses.audit.analysis import Audit
from simkit.analyses.audit.auditor import checked_scenario
from simkit.analyses.audit.fit_checks import simulated_ones, statistic_names
from simkit.analyses.audit.populations import FITTED_EFFECTS
from simkit.analyses.audit.verdict_words import (
    Audited,
    explain_columns,
    overview_columns,
    rate,
    verdict_on_many,
)
from simkit.analyses.phrases import average_meaning, decimals, direction_note, population, scope_note
from simkit.core.errors import counted, listed
from simkit.core.formatting import p_text
from simkit.report.blocks import Block, Code, Table, Text
from simkit.simulators.fitting import SHAPES

_METHOD_SOURCES = {
    "cr0": "Miller 2024",
    "cr2": "Bell and McCaffrey 2002",
    "korn_graubard": "Korn and Graubard 1998",
    "beta_binomial": "Longjohn et al. 2025",
    "hierarchical": "a Bayesian Beta-binomial model",
    "robust": "simkit's default: Wilson's interval on a cluster-robust variance, widened for unseen clusters",
    "robust_wide": "Wilson's interval on a cluster-robust variance, widened in full for unseen clusters",
}


class ModelAudit(Audited):
    """One model's rows of each table. `chosen` is the recommended method's row, or else the nearest one's."""

    observed, table_name, command = "estimate", "audit", "estimate"

    def __init__(self, audit: Audit, name: str, suffix: str) -> None:
        methods, scenarios, checks, self.profile, fits = (
            table[table["model"] == name]
            for table in (audit.audit, audit.scenarios, audit.checks, audit.profiles, audit.fits)
        )
        self.checks = checks[checks["scenario"] == checked_scenario(set(checks["scenario"]))]
        self.shapes = list(scenarios["scenario"][scenarios["plausible"]].unique())
        self.fit: pd.Series[Any] = fits.iloc[0]
        self.has_best_fit = "best_fit" in self.shapes
        chosen = methods[methods["recommended"] | methods["method"].isin([self.fit["nearest"]])].iloc[0]
        super().__init__(audit, name, suffix, methods, scenarios, chosen, describe_populations(audit))

    def more_data(self) -> str:
        if pd.isna(growth := self.fit["growth"]):
            return ""
        return f" With {growth:g} times the {self.drawn_afresh} it would qualify as it is."


def by_model(audit: Audit) -> list[ModelAudit]:
    """Split an audit's tables of scores by model, best first."""
    names = audit.fits["model"]
    return [ModelAudit(audit, name, f"-{at}" if len(names) > 1 else "") for at, name in enumerate(names, 1)]


def describe_populations(audit: Audit) -> dict[str, str]:
    """Describe each scenario that an audit of this kind can have, in the scores' own terms."""
    if not audit.scenarios["scenario"].eq("best_fit").any():
        effects = "the benchmark's own scores, arranged by normal effects that have their fitted variances"
        hidden = ", with any lacking gold labels imputed and then hidden" if "gold" in audit.features else ""
        described = {"resample": SHAPES["resample"] + hidden, FITTED_EFFECTS: effects}
        return {name: text for name, text in described.items() if audit.scenarios["scenario"].eq(name).any()}
    if audit.units.is_proportion and not audit.units.lower_is_better:
        return dict(SHAPES)
    extremes = zip(("rare_failures", "rare_successes"), audit.units.bounds, strict=True)
    return SHAPES | {
        name: f"a few clusters that always score {bound:g}, seen or not" for name, bound in extremes
    }


def overall_verdict(models: list[ModelAudit]) -> str:
    """Say for how many models the default holds, or one of the methods that were named in its place."""
    if models[0].chosen["is_default"]:
        return verdict_on_many(models, "interval for a score", f"{len(models):,} models")
    return (
        f"A method that you named holds for {sum(model.chosen['qualifies'] for model in models):,} of the "
        f"{len(models):,} models' scores. The default, robust, was not audited: add it to --method before "
        "you prefer another."
    )


def overview_table(models: list[ModelAudit]) -> Table:
    """Tabulate whether each model's interval holds, with its worst coverage and its real limits."""
    columns = {"model": [model.name for model in models]}
    if not models[0].chosen["is_default"]:
        columns["method"] = [model.chosen["method"] for model in models]
    return Table.of(columns | overview_columns(models), ["method", "holds"], name="overview")


def _describe_design(model: ModelAudit) -> str:
    """Give the real benchmark's numbers of prompts, clusters and generations."""
    fit = model.fit
    clusters = f" in {counted(fit['clusters'], 'cluster')}" if model.labelled else ""
    generations = counted(fit["most_generations"], "generation")
    if fit["fewest_generations"] < fit["most_generations"]:
        generations = f"{fit['fewest_generations']:,} to {generations}"
    text = f"{counted(fit['total_prompts'], 'prompt')}{clusters}"
    if "crossed_values" in fit:
        text += f" under {counted(fit['crossed_values'], 'crossed value')}"
    if "benchmarks" in fit:
        text += f" across {counted(fit['benchmarks'], 'benchmark')}"
    text += f", with {generations} each"
    return f"{text} and {counted(fit['gold_labels'], 'gold label')}" if "gold_labels" in fit else text


def fit_section(model: ModelAudit) -> list[Block]:
    """Describe the best fit, and give the command that repeats its coverage."""
    fit = model.fit
    text = f"There are {_describe_design(model)}."
    if not model.has_best_fit:
        return [Text(f"{text} {explain_columns({name: model.populations[name] for name in model.shapes})}")]
    if fit["total_prompts"] * fit["most_generations"] > fit["clusters"]:
        text += (
            f" The best fit has an icc of {fit['icc']:.3f} (90% limits {fit['icc_low']:.3f} to "
            f"{fit['icc_high']:.3f}), the share of variance that lies between "
            f"{'clusters' if model.labelled else 'prompts'}."
        )
    text += f" The worst case is over {listed(model.shapes)}."
    scale = "" if model.units.is_proportion else ", on scores that are rescaled to run from 0 to 1"
    return [Text(f"{text} This repeats the coverage column{scale}:"), Code(fit["command"])]


def checks_table(model: ModelAudit) -> Table:
    """Tabulate the real benchmark's statistics beside those simulated from the best fit."""
    checks = model.checks
    columns: dict[str, Iterable[str]] = {
        "statistic": checks["statistic"].map(statistic_names(model.units.bounds)),
        "real": decimals(checks["observed"]),
        "simulated\n2.5%": decimals(checks["low"]),
        "simulated\n97.5%": decimals(checks["high"]),
        "p": map(p_text, checks["p_value"]),
    }
    return Table.of(
        columns, folded=f"The real benchmark beside {simulated_ones(checks)}", name=f"checks{model.suffix}"
    )


def methods_paragraph(model: ModelAudit) -> str:
    """Write a paragraph for a paper's methods section, on the interval and how it covers."""
    chosen, shapes = model.chosen, [model.populations[name] for name in model.shapes if name != "best_fit"]
    about = f" ({_METHOD_SOURCES[chosen['method']]})" if chosen["method"] in _METHOD_SOURCES else ""
    if chosen["method"].startswith("robust") and chosen["target"] != "new_clusters":
        about = " (simkit's default: Wilson's interval on the variance that this target leaves)"
    if chosen["method"].startswith("robust") and model.features:
        about = " (simkit's default)" if chosen["method"] == "robust" else ""
    populations, first = f"{'; '.join(shapes)}.", "the first of those"
    if model.has_best_fit:
        first = "the best fit"
        populations = (
            f"the best fit to our results{''.join(f'; {shape}' for shape in shapes)}. The parameters of each "
            "fitted alternative were drawn from their posterior (for extreme clusters, from its less "
            "favourable half)."
        )
    choice = f"It is {chosen['method']}{about}. We measured its coverage"
    if not chosen["is_default"] and len(model.methods) > 1:
        which = f"one that reached {model.bar} in every population" if chosen["qualifies"] else "the nearest"
        choice = f"Of {len(model.methods):,} methods that we tried we report {which}. {choice}"
    return (
        f"We evaluated {model.name} on {_describe_design(model)}. Our {model.level} interval is for the "
        f"{chosen['average']} average ({average_meaning(chosen['average'], model.features)}) on "
        f"{population(chosen['target'], model.labelled, model.features)}.{scope_note(model.features)} "
        f"{choice} with simkit {__version__}, on {chosen['replications']:,} benchmarks of this design "
        f"simulated from each of these populations: {populations} It was {rate(chosen, 'coverage')} under "
        f"{first} and {model.worst} at worst (± one Monte Carlo SE). "
        f"{model.outcome_for_a_paper()}{direction_note(model.units, model.features)}"
    )
