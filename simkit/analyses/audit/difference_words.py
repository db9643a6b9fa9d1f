"""The audit of differences in words and tables."""

from typing import Any

from simkit._version import __version__
from simkit.analyses.audit.analysis import Audit
from simkit.analyses.audit.populations import FITTED_EFFECTS
from simkit.analyses.audit.verdict_words import (
    Audited,
    explain_columns,
    overview_columns,
    rate,
    verdict_on_many,
)
from simkit.analyses.phrases import average_meaning, direction_note, population, scope_note
from simkit.core.errors import counted
from simkit.core.formatting import share
from simkit.report.blocks import Block, Table, Text


class PairAudit(Audited):
    """One pair's rows of the two tables of differences."""

    observed, table_name, command = "difference", "differences", "compare"

    def __init__(self, audit: Audit, methods: Any, scenarios: Any, suffix: str) -> None:
        chosen = methods[methods["is_default"]].iloc[0]
        name = f"{chosen['a']} less {chosen['b']}"
        super().__init__(audit, name, suffix, methods, scenarios, chosen, describe_populations(audit))


def by_pair(audit: Audit) -> list[PairAudit]:
    """Split an audit's tables of differences by pair."""
    if audit.differences is None or audit.difference_scenarios is None:
        return []
    methods, scenarios = (
        [rows for _, rows in table.groupby(["a", "b"], sort=False)]
        for table in (audit.differences, audit.difference_scenarios)
    )
    suffixes = [f"-{place}" if len(methods) > 1 else "" for place in range(1, len(methods) + 1)]
    return [PairAudit(audit, *each) for each in zip(methods, scenarios, suffixes, strict=True)]


def describe_populations(audit: Audit) -> dict[str, str]:
    """Describe each scenario that the audit of differences has."""
    if audit.difference_scenarios is None:
        return {}
    unit = "cluster" if audit.labelled else "prompt"
    kind = f"{unit} or crossed value" if "crossed" in audit.features else unit
    missed = f"a kind of {kind} that the benchmark may have missed"
    hidden = ", with any lacking gold labels imputed and then hidden" if "gold" in audit.features else ""
    described = {
        "resample": f"the two models' own results, drawn with replacement{hidden}",
        "equal_models": "those results, swapped on enough random prompts that the models are equal",
        "missed_gap": f"{missed}, where the gap is up to twice as far out as any seen",
        "missed_gap_equal": f"equal models whose gap sits in {missed}",
        FITTED_EFFECTS: "fresh generations on prompts like the real ones, with the fitted variances",
    }
    present = set(audit.difference_scenarios["scenario"])
    return {name: text for name, text in described.items() if name in present}


def overall_verdict(pairs: list[PairAudit]) -> str:
    """Say for how many of the audited pairs the default holds."""
    if len(pairs) == 1:
        return f"{pairs[0].name}: {pairs[0].verdict()}"
    return verdict_on_many(pairs, "difference", f"{len(pairs):,} audited pairs")


def overview(audit: Audit) -> list[Block]:
    """Tabulate the default difference for each audited pair, and say how the pairs were chosen."""
    if not (pairs := by_pair(audit)):
        return []
    columns = {"pair": [pair.name for pair in pairs], **overview_columns(pairs)}
    rates = [share(*pair.chosen[["false_positive_rate", "false_positive_rate_mcse"]]) for pair in pairs]
    columns["false pos.\n% ± SE"] = rates
    table, reasons = Table.of(columns, ["holds"], name="pairs"), [pair.chosen["chosen_as"] for pair in pairs]
    if not {"neighbours", "lopsided"} & set(reasons):
        return [table]
    models = len(audit.fits)
    text = (
        f"Of the {models * (models - 1) // 2:,} pairs, these are the leading "
        f"{counted(reasons.count('neighbours'), 'pair')} of neighbours, and then the "
        f"{reasons.count('lopsided')} whose gap is most lopsided, where textbook intervals cover least. "
        "They do not vouch for the others. For another pair give --model A --against B; --against alone "
        "sets every model against one."
    )
    return [table, Text(text)]


def describe_scenarios(pair: PairAudit) -> str:
    """Say what one pair's coverage and its worst coverage were measured on."""
    scenarios = explain_columns(pair.populations)
    return f"The models share {counted(pair.chosen['prompts'], 'prompt')}. {scenarios}"


def methods_paragraph(pair: PairAudit) -> str:
    """Write a paragraph for a paper's methods section, on how the interval for a difference covers."""
    row, tests = pair.chosen, ""
    if row.notna()["false_positive_rate"]:
        tests = f" For equal models its test had at most {rate(row, 'false_positive_rate')} false positives."
    return (
        f"We compared {row['a']} with {row['b']} on the {counted(row['prompts'], 'prompt')} that both have. "
        f"Our {pair.level} interval is for the first model's {row['average']} average less the second's "
        f"({average_meaning(row['average'], pair.features)}) on "
        f"{population(row['target'], pair.labelled, pair.features)}.{scope_note(pair.features)} It is the "
        f"default paired interval of simkit {__version__}, and is not adjusted for other comparisons. We "
        f"measured its coverage on {row['replications']:,} benchmarks of this design simulated from each of "
        f"these populations: {'; '.join(pair.populations.values())}. It was {rate(row, 'coverage')} under "
        f"the first and {pair.worst} at worst (± one Monte Carlo SE).{tests} "
        f"{pair.outcome_for_a_paper()}{direction_note(pair.units, pair.features)}"
    )
