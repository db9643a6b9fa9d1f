"""How the ranking study is reported: rank intervals, weighting schemes and dependence tests."""

from typing import ClassVar

from simkit.core.errors import listed
from simkit.core.formatting import percent
from simkit.engine.results import pooled
from simkit.report.blocks import Block, Table, Text
from simkit.studies.summary.coverage import IntervalPresentation
from simkit.studies.summary.sections import Section
from simkit.studies.summary.tables import cells, means

_MOST_TESTS = 24  # rows of scenario and null that the table of rejections shows


class RankingPresentation(IntervalPresentation):
    intervals = "rank intervals"
    estimand = "the ranking"
    figures: ClassVar = {
        **IntervalPresentation.figures,
        "moves": ("leader_changes", "mean_rank_move"),
        "schemes": ("top_wrong", "mean_rank_shift"),
        "dependence": ("rejects_mean_cosine", "rejects_mean_squared_cosine"),
    }
    glossary = (
        *IntervalPresentation.glossary,
        (
            "adjustment",
            "How the tests of all pairs are adjusted together. Unless it is stated, robust uses step_down on "
            "the designs that allow it. Every other method uses holm.",
        ),
        (
            "own interval",
            "Limits for one model's rank, adjusted only for the pairs that it is in. Their coverage is the "
            "share of models whose interval holds.",
        ),
        ("could be best", "The set of models whose simultaneous interval starts at rank 1."),
        (
            "rank move",
            "The distance between a model's rank under a scheme and its observed rank, which comes from the "
            "benchmark's own scores: the mean or largest over models. Ties are broken at random.",
        ),
        (
            "leader changes",
            "How often the model that comes first under a scheme is not first in the observed ranking.",
        ),
        (
            "concentration",
            "The sum of the Dirichlet parameters of dirichlet_clusters; unless it is stated, the number of "
            "clusters. A higher value keeps the weights nearer to the benchmark's own.",
        ),
        ("top wrong", "How often the model that comes first is not truly first; a tie is broken at random."),
        (
            "rank shift",
            "The distance between a model's rank and its true rank: the mean or largest over models.",
        ),
    )

    def title(self, section: Section) -> str:
        if section.kind == "null":
            return f"Dependence tests at the {percent(1 - section.level)} level"
        if section.kind == "scheme":
            return f"Weighting schemes for {section.target}, {section.average} average"
        return super().title(section)

    def figure_title(self, section: Section, figure: str) -> str:
        if figure == "moves":
            return f"Weighting schemes against the observed ranking, {section.average} average"
        if figure == "schemes":
            return f"Weighting schemes against the true ranks for {section.target}, {section.average} average"
        return super().figure_title(section, figure)

    def truth(self, section: Section) -> str:
        return "" if section.kind == "null" else super().truth(section)

    def findings(self, section: Section) -> list[Block]:
        if section.kind == "null":
            return _rejections(section)
        if section.kind == "scheme":
            return _schemes(section)
        text = "Coverage is the share of replications in which every interval holds its model's true rank."
        return [Text(text), *super().findings(section)]

    def further_findings(self, section: Section) -> list[Block]:
        shown = section.measures_named("own_coverage", "own_width", "best_set_coverage", "best_set_size")
        text = "Each model's own interval, and the set of models that could be best:"
        return [Text(text), means(section, "method", shown)] if shown else []


def _schemes(section: Section) -> list[Block]:
    """Tabulate how far each scheme's ranks are from the observed and the true ones, and warn of many ties."""
    blocks: list[Block] = []
    if section.has_setting("benchmarks", "benchmark"):
        blocks.append(Text("In a suite, leave_one_out leaves out a benchmark. The others act within each."))
    if moves := section.measures_named("leader_changes", "mean_rank_move", "max_rank_move"):
        text = (
            f"How far each scheme moves the observed ranking, which is that of the {section.average} average:"
        )
        blocks += [Text(text), means(section, "scheme", moves)]
    shifts = section.measures_named("top_wrong", "mean_rank_shift", "kendall_tau", "tie_rate")
    blocks += [Text("How far each scheme's ranking is from the true one:"), means(section, "scheme", shifts)]
    tying = [name for name, own in section.by_series() if pooled(own, "tie_rate")[0] > 0.5]
    text = (
        f"Most pairs are tied under {listed(tying)}, so read nothing else into that. With few models, a "
        "subset of unusual prompts soon holds every pattern of results once."
    )
    return [*blocks, Text(text)] if tying else blocks


def _rejections(section: Section) -> list[Block]:
    """Tabulate each test's rejections in each scenario, since size and power are not to be averaged."""
    rows = [
        [row["scenario"], row["series"], measure.name.removeprefix("rejects_"), *cells([measure], row)]
        for row in section.rows.head(_MOST_TESTS).to_dict("records")
        for measure in section.measures
    ]
    skip = int(not section.swept)
    header = ["scenario", "null", "statistic", "rejects\n% ± SE"][skip:]
    text = (
        "Under margins, the rate is about a test's size where models have no cluster effects of their "
        "own, and its power elsewhere. The columns null is false whenever prompts differ in difficulty. "
        "But each test is one-sided, for rows more alike than the null, and that can make them less so."
    )
    if len(section.rows) > _MOST_TESTS:
        text += " results.csv has the other scenarios."
    return [Table(header, [row[skip:] for row in rows], range(3 - skip)), Text(text)]
