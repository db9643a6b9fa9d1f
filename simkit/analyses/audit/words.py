"""`simkit audit` in words and tables, for the terminal and for the report."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from simkit._version import __version__
from simkit.analyses.audit.analysis import Audit
from simkit.analyses.audit.auditor import checked_scenario, least_coverage
from simkit.analyses.audit.fit_checks import simulated_ones, statistic_names
from simkit.analyses.audit.populations import FITTED_EFFECTS
from simkit.analyses.phrases import (
    average_meaning,
    decimals,
    direction_note,
    population,
    scope_note,
    unlabelled_note,
)
from simkit.core.errors import counted, listed
from simkit.core.formatting import number, p_text, percent, share, with_limits
from simkit.core.targets import serves
from simkit.report.blocks import Block, Code, Heading, Table, Text, note_blocks
from simkit.simulators.fitting import SHAPES

_MAX_DETAILED_MODELS = 2  # with more, the terminal gives only a line for each; a judgement
_MAX_MODELS_WITH_FIGURES = 12  # a judgement, to keep the page small and quick to draw
_METHOD_SOURCES = {
    "cr0": "Miller 2024",
    "cr2": "Bell and McCaffrey 2002",
    "korn_graubard": "Korn and Graubard 1998",
    "beta_binomial": "Longjohn et al. 2025",
    "hierarchical": "a Bayesian Beta-binomial model",
    "robust": "simkit's default: Wilson's interval on a cluster-robust variance, widened for unseen clusters",
    "robust_wide": "Wilson's interval on a cluster-robust variance, widened in full for unseen clusters",
}
_IGNORED = {"benchmarks": "the benchmarks", "crossed": "the crossed factor", "gold": "the gold labels"}
_DRAWN_AFRESH = {"new_clusters": "clusters", "new_prompts": "prompts", "these_prompts": "generations"}


class _ModelAudit:
    """One model's rows of each table. `chosen` is the recommended method's row, or else the nearest one's."""

    def __init__(self, audit: Audit, name: str) -> None:
        self.name, self.labelled, self.features = name, audit.labelled, audit.features
        self.units, self.populations = audit.units, _describe_populations(audit)
        place = list(audit.fits["model"]).index(name) + 1
        self.suffix = f"-{place}" if len(audit.fits) > 1 else ""  # of the names of its figures and tables
        self.title = f"{_title(audit)}: {name}"
        self.methods, self.scenarios, checks, self.profile, fits = (
            table[table["model"] == name]
            for table in (audit.audit, audit.scenarios, audit.checks, audit.profiles, audit.fits)
        )
        self.checks = checks[checks["scenario"] == checked_scenario(set(checks["scenario"]))]
        self.shapes = list(self.scenarios["scenario"][self.scenarios["plausible"]].unique())
        self.fit: pd.Series[Any] = fits.iloc[0]
        self.has_best_fit = "best_fit" in self.shapes
        self.qualifies = bool(self.methods["recommended"].any())
        chosen = self.methods["recommended"] | self.methods["method"].isin([self.fit["nearest"]])
        self.chosen: pd.Series[Any] = self.methods[chosen].iloc[0]
        narrower = self.methods["qualifies"] & (self.methods["width"] < self.chosen["width"])
        self.passed_over_narrower = bool(narrower.any())
        self.level = percent(self.chosen["confidence_level"])
        self.bar = percent(least_coverage(self.chosen["confidence_level"]))
        self.worst = f"{share(self.chosen['worst_coverage'], self.chosen['worst_coverage_mcse'])}%"
        self.interval = with_limits(*self.chosen[["estimate", "low", "high"]], audit.units.digits)  # type: ignore[call-arg]


def _describe_populations(audit: Audit) -> dict[str, str]:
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


def _by_model(audit: Audit) -> Iterator[_ModelAudit]:
    """Split an audit's tables by model, best first."""
    return (_ModelAudit(audit, name) for name in audit.fits["model"])


def summary(audit: Audit) -> list[Block]:
    """Build what the terminal shows: each model's verdict and methods, or one line each if there are many."""
    blocks: list[Block] = [Heading(_title(audit)), Text(_explain_coverage(audit))]
    if len(audit.fits) > _MAX_DETAILED_MODELS:
        hint = Text("--model NAME or --out DIR shows every method, and the fit.")
        return [*blocks, _overview_table(audit), hint]
    for model in _by_model(audit):
        blocks += [Heading(model.name), Text(_verdict(model), strong=True)]
        blocks += [*_methods_section(model), *_fit_section(model)]
    return blocks


def page(audit: Audit) -> list[Block]:
    """Build the full report, with figures and a methods paragraph for each model."""
    from simkit.analyses.audit import figures

    blocks: list[Block] = [Heading(_title(audit)), Text(_explain_coverage(audit)), *note_blocks(audit.notes)]
    if len(audit.fits) > 1:
        blocks.append(_overview_table(audit))
    for place, model in enumerate(_by_model(audit), 1):
        blocks += [Heading(model.name), Text(_verdict(model), strong=True), *_methods_section(model)]
        pictures = (
            figures.coverage_picture(model.scenarios, model.suffix),
            figures.likeness_picture(model.checks, model.profile, audit.units.bounds, model.suffix),
        )
        blocks += [replace(each, in_page=place <= _MAX_MODELS_WITH_FIGURES) for each in pictures]
        paragraph = Text(f"For a paper's methods: {_methods_paragraph(model)}", strong=True)
        blocks += [_checks_table(model), *_fit_section(model), paragraph]
    shapes = Table(["scenario", "population"], list(_describe_populations(audit).items()), (0, 1))
    return [*blocks, Heading("The shapes of population"), shapes]


def cautions(audit: Audit) -> list[str]:
    """Give the verdict of each model for which no method qualifies."""
    return [f"{model.name}: {_verdict(model)}" for model in _by_model(audit) if not model.qualifies]


def _title(audit: Audit) -> str:
    """Name the confidence level, the target and the average."""
    first = audit.audit.iloc[0]
    level = percent(first["confidence_level"])
    return f"Audit of {level} intervals for {first['target']}, {first['average']} average"


def _explain_coverage(audit: Audit) -> str:
    """Say what coverage means here, and what a method needs to qualify."""
    first = audit.audit.iloc[0]
    speaks_for = population(first["target"], audit.labelled, audit.features)
    shapes = "shape of population" if audit.scenarios["scenario"].eq("best_fit").any() else "population tried"
    return (
        "Coverage is how often an interval held the true score in simulated benchmarks like yours. That "
        f"is the score on {speaks_for}, where {average_meaning(first['average'], audit.features)}."
        f"{scope_note(audit.features)} The worst is over every {shapes} that your data do not rule out, "
        "and a method qualifies if that is at least "
        f"{percent(least_coverage(first['confidence_level']))}.{unlabelled_note(audit.labelled)}"
    )


def _overview_table(audit: Audit) -> Table:
    """Tabulate each model's recommended method, with its worst coverage and its real interval."""
    rows = [
        [model.name, model.chosen["method"], model.worst.removesuffix("%"), model.interval]
        if model.qualifies
        else [model.name, "none", "–", "–"]
        for model in _by_model(audit)
    ]
    return Table(["model", "recommended", "worst\n% ± SE", "its interval"], rows, (0, 1), name="overview")


def _verdict(model: _ModelAudit) -> str:
    """Say which method to use; or, if none qualifies, which is nearest and what would help."""
    method, worst = model.chosen["method"], model.chosen["worst_scenario"]
    if model.qualifies:
        why = "Of the methods that qualify it is the narrowest in simulation"
        if model.passed_over_narrower:
            why = "Unlike the narrower methods that qualify, it allows for what your data may have missed"
        text = f"Use {method}: {model.interval}. {why}, and it covers {model.worst} at worst."
    else:
        text = (
            f"No method qualifies. The nearest is {method}, {model.interval}, which covers {model.worst} "
            f"with {model.populations[worst]}. {_suggest_remedy(model)}"
        )
    if _is_close_call(model.chosen):
        text += " That is within Monte Carlo error of the bar: more --replications would settle it."
    return text


def _is_close_call(row: Any) -> bool:
    """Tell whether a method's worst coverage is within two Monte Carlo SEs of the bar."""
    gap = abs(row["worst_coverage"] - least_coverage(row["confidence_level"]))
    return bool(gap < 2 * row["worst_coverage_mcse"])


def _one_word_verdict(row: Any) -> str:
    """Sum up a method's row as use, covers, nearly, no or ignores."""
    if pd.notna(row.get("ignores")):
        return "ignores"
    if row["qualifies"]:
        return "use" if row["recommended"] else "covers"
    return "nearly" if _is_close_call(row) and pd.isna(row["warning"]) else "no"


def _suggest_remedy(model: _ModelAudit) -> str:
    """Say what is wrong with the nearest method's real interval, or how much more data it needs."""
    target, growth = model.chosen["target"], model.fit["growth"]
    more = _DRAWN_AFRESH[target] if model.labelled or target == "these_prompts" else "prompts"
    if pd.notna(model.chosen.get("ignores")):
        return f"It ignores {_name_ignored([model.chosen['ignores']], 'and')}: audit robust too."
    for fault in model.chosen[["reason", "warning"]].dropna():
        return f"On your data it has a fault: {fault}."
    if not model.has_best_fit:
        return (
            "Its interval may be too narrow. Whether more data would mend that is not tried for this design."
        )
    if pd.isna(growth):
        remedy = "make a narrower claim, with another --target"
        return f"No larger number of {more} was found to mend that: {remedy}."
    return f"With {growth:g} times the {more} it would qualify."


def _name_ignored(cells: Iterable[str], conjunction: str) -> str:
    """Name the parts of the design that are listed in some cells of the column `ignores`."""
    ignored = {name for cell in cells for name in cell.split(", ")}
    return f" {conjunction} ".join(text for name, text in _IGNORED.items() if name in ignored)


def _methods_section(model: _ModelAudit) -> list[Block]:
    """Tabulate each method's coverage, width and real interval, with a key to any marks."""
    methods, target = model.methods, model.chosen["target"]
    digits, differ = model.units.digits, model.labelled or "crossed" in model.features
    marks = ["" if serves(built_for, target, differ) else "*" for built_for in methods["built_for"]]
    verdicts = [_one_word_verdict(row) for row in methods.to_dict("records")]
    limits = zip(methods["low"], methods["high"], strict=True)
    columns: dict[str, Iterable[str]] = {
        "method": methods["method"] + marks,
        "verdict": verdicts,
        "coverage\n% ± SE": map(share, methods["coverage"], methods["coverage_mcse"]),
        "worst\n% ± SE": map(share, methods["worst_coverage"], methods["worst_coverage_mcse"]),
        "mean\nwidth": decimals(methods["width"], digits),
        "on your\ndata": (
            "–" if pd.isna(low) else f"{number(low, digits)} to {number(high, digits)}"
            for low, high in limits
        ),
    }
    key = ["* Built for another target."] if any(marks) else []
    if "nearly" in verdicts:
        key.append("Nearly is within two Monte Carlo SEs of qualifying.")
    if "ignores" in verdicts:
        what = _name_ignored(methods["ignores"].dropna(), "or")
        key.append(f"A method that ignores {what} shows the cost of that, and is never recommended.")
    table = replace(Table.of(columns, ["verdict"], name=f"audit{model.suffix}"), caption=model.title)
    return [table, Text(" ".join(key))] if key else [table]


def _describe_design(model: _ModelAudit) -> str:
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


def _fit_section(model: _ModelAudit) -> list[Block]:
    """Describe the best fit, and give the command that repeats its coverage."""
    fit = model.fit
    text = f"There are {_describe_design(model)}."
    if not model.has_best_fit:
        shapes = "; and ".join(f"{name}, {model.populations[name]}" for name in model.shapes)
        return [
            Text(f"{text} The coverage column is that of {fit['simulator']}. The worst is over {shapes}.")
        ]
    text += f" The best fit has mean {number(fit['mean'], model.units.digits)}"
    if fit["total_prompts"] * fit["most_generations"] > fit["clusters"]:
        text += (
            f" and icc {fit['icc']:.3f} (90% limits {fit['icc_low']:.3f} to {fit['icc_high']:.3f}), the "
            f"share of variance that lies between {'clusters' if model.labelled else 'prompts'}"
        )
    text += f". The worst case is over {listed(model.shapes)}."
    scale = "" if model.units.is_proportion else ", on scores that are rescaled to run from 0 to 1"
    return [Text(f"{text} This repeats the coverage column{scale}:"), Code(fit["command"])]


def _checks_table(model: _ModelAudit) -> Table:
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


def _methods_paragraph(model: _ModelAudit) -> str:
    """Write a paragraph for a paper's methods section, on how the interval was chosen and how it covers."""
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
    estimate, low, high = decimals(chosen[["estimate", "low", "high"]], model.units.digits)
    which = "that allows for unseen extremes" if model.passed_over_narrower else "on average"
    outcome = (
        f"Of the methods that reached {model.bar} in every population, we report the narrowest {which}, "
        if model.qualifies
        else (
            f"No method reached {model.bar} in every population, so our interval may be too narrow. We "
            "report the nearest, "
        )
    )
    return (
        f"We evaluated {model.name} on {_describe_design(model)}. Our {model.level} interval is for the "
        f"{chosen['average']} average ({average_meaning(chosen['average'], model.features)}) on "
        f"{population(chosen['target'], model.labelled, model.features)}.{scope_note(model.features)} "
        "To choose it, we measured the "
        "coverage of "
        f"{counted(len(model.methods), 'method')} with simkit {__version__}, on "
        f"{chosen['replications']:,} benchmarks of this design simulated from each of these populations: "
        f"{populations} {outcome}{chosen['method']}{about}. Its coverage was "
        f"{share(chosen['coverage'], chosen['coverage_mcse'])}% under {first} and {model.worst} at "
        f"worst (± one Monte Carlo SE). The score is {estimate}, with limits {low} and {high}."
        f"{direction_note(model.units, model.features)}"
    )
