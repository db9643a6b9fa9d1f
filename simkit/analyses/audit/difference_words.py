"""The audit of differences in words and tables."""

from typing import Any

from simkit._version import __version__
from simkit.analyses.audit.analysis import Audit
from simkit.analyses.audit.overview_words import overview_table
from simkit.analyses.audit.populations import FITTED_EFFECTS
from simkit.analyses.audit.verdict_words import Audited, rate
from simkit.analyses.phrases import direction_note, scope_note
from simkit.core.errors import counted
from simkit.report.blocks import Block, Heading, Text


class PairAudit(Audited):
    """One pair's rows of the two tables of differences."""

    observed, noun, table_name, command = "difference", "difference", "differences", "compare"

    def __init__(self, audit: Audit, methods: Any, scenarios: Any, suffix: str) -> None:
        chosen = methods[methods["is_default"]].iloc[0]
        name = f"{chosen['a']} minus {chosen['b']}"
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
    unit = audit.nouns.cluster if audit.labelled else "prompt"
    kind = f"{unit} or {audit.nouns.crossed}" if "crossed" in audit.features else unit
    missed = f"a kind of {kind} that the benchmark may have missed"
    hidden = ", with any missing gold labels filled in and hidden again" if "gold" in audit.features else ""
    described = {
        "resample": f"the two models' own results, drawn with replacement{hidden}",
        "equal_models": "the two models' results, swapped on enough random prompts to make them equal",
        "missed_gap": f"{missed}, in which the models differ up to twice as much as in any seen",
        "missed_gap_equal": f"a false positive check, with models made equal overall but different in "
        f"{missed}",
        FITTED_EFFECTS: "fresh generations on prompts like the real ones, with the fitted variances",
    }
    present = set(audit.difference_scenarios["scenario"])
    return {name: text for name, text in described.items() if name in present}


def pairs_section(pairs: list[PairAudit], models: int) -> list[Block]:
    """Tabulate the default difference for each audited pair, and say how the pairs were chosen."""
    if not pairs:
        return []
    blocks: list[Block] = [Heading("The pairs"), overview_table(pairs, "pairs", with_false_positives=True)]
    reasons = [pair.chosen["chosen_as"] for pair in pairs]
    if not {"neighbours", "lopsided"} & set(reasons):
        return blocks
    text = (
        f"Of the {models * (models - 1) // 2:,} pairs, the audit took {reasons.count('neighbours')} of "
        f"neighbours at the top of the ranking, and the {reasons.count('lopsided')} whose gap is most "
        f"concentrated in a few {pairs[0].nouns.clusters if pairs[0].labelled else 'prompts'}, where "
        "textbook intervals cover least. They do not vouch for the other pairs. To audit another pair, give "
        "--model A --against B."
    )
    return [*blocks, Text(text)]


def methods_paragraph(pair: PairAudit) -> str:
    """Write a paragraph for a paper's methods section, on how the interval for a difference covers."""
    row, tests = pair.chosen, ""
    if row.notna()["false_positive_rate"]:
        tests = (
            f" Its highest rate of false positives for equal models was {rate(row, 'false_positive_rate')}."
        )
    return (
        f"We compared {row['a']} with {row['b']} on the {counted(row['prompts'], 'prompt')} that both have. "
        f"Our {pair.level} interval is for the first model's score minus the second's on {pair.speaks_for}, "
        f"where {pair.average}.{scope_note(pair.features)} It is the "
        f"default paired interval of simkit {__version__}, and is not adjusted for other comparisons. We "
        f"measured its coverage on {row['replications']:,} benchmarks of this design simulated in each of "
        f"these scenarios: {'; '.join(pair.populations.values())}. It was {rate(row, 'coverage')} under "
        f"the first and {pair.worst} at worst, where ± gives the Monte Carlo standard error.{tests} "
        f"{pair.outcome_for_a_paper()}{direction_note(pair.units, pair.features)}"
    )
