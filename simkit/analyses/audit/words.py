"""`simkit audit` for the terminal and for the report: the answers first, and then the evidence for them."""

from dataclasses import replace

from simkit.analyses.audit import difference_words, score_words
from simkit.analyses.audit.analysis import Audit
from simkit.analyses.audit.verdict_words import title
from simkit.analyses.audit.verdicts import least_coverage
from simkit.analyses.phrases import average_meaning, population, scope_note, unlabelled_note
from simkit.core.formatting import percent
from simkit.report.blocks import Block, Heading, Table, Text, note_blocks

_MAX_DETAILED_MODELS = 2  # with more, the terminal gives only a line for each; a judgement
_MAX_WITH_FIGURES = 12  # models, and pairs; a judgement, to keep the page small and quick to draw


def summary(audit: Audit) -> list[Block]:
    """Build what the terminal shows: every method for one or two models, or else a line for each model."""
    models, pairs = score_words.by_model(audit), difference_words.by_pair(audit)
    blocks = _opening(audit)
    if len(models) > _MAX_DETAILED_MODELS:
        hint = Text("--model NAME or --out DIR shows every method, and the fit.")
        return [*blocks, score_words.overview_table(models), *difference_words.overview(audit), hint]
    for model in models:
        blocks += [Heading(model.name), *model.methods_section(), *score_words.fit_section(model)]
    for pair in pairs:
        blocks += [
            Heading(pair.name),
            *pair.methods_section(),
            Text(difference_words.describe_scenarios(pair)),
        ]
    return blocks


def page(audit: Audit) -> list[Block]:
    """Build the full report, with figures and a methods paragraph for each model and each pair."""
    from simkit.analyses.audit import figures

    models, pairs = score_words.by_model(audit), difference_words.by_pair(audit)
    blocks, verdict_given = [*_opening(audit), *note_blocks(audit.notes)], len(models) <= _MAX_DETAILED_MODELS
    if len(models) > 1:
        blocks += [score_words.overview_table(models), *difference_words.overview(audit)]
    for place, model in enumerate(models):
        verdict = [] if verdict_given else [Text(model.verdict(), strong=True)]
        blocks += [Heading(model.name), *verdict, *model.methods_section()]
        pictures = (
            figures.coverage_picture(model.scenarios, model.suffix),
            figures.likeness_picture(model.checks, model.profile, audit.units.bounds, model.suffix),
        )
        blocks += [replace(each, in_page=place < _MAX_WITH_FIGURES) for each in pictures]
        paragraph = Text(f"For a paper's methods: {score_words.methods_paragraph(model)}", strong=True)
        blocks += [score_words.checks_table(model), *score_words.fit_section(model), paragraph]
    for place, pair in enumerate(pairs):
        verdict = [] if verdict_given else [Text(pair.verdict(), strong=True)]
        picture = figures.difference_picture(pair.scenarios, pair.suffix)
        blocks += [Heading(pair.name), *verdict, *pair.methods_section()]
        blocks.append(replace(picture, in_page=place < _MAX_WITH_FIGURES))
        blocks.append(Text(f"For a paper's methods: {difference_words.methods_paragraph(pair)}", strong=True))
    shapes = [["score", *each] for each in score_words.describe_populations(audit).items()]
    shapes += [["difference", *each] for each in difference_words.describe_populations(audit).items()]
    return [
        *blocks,
        Heading("The shapes of population"),
        Table(["for a", "scenario", "population"], shapes, (0, 1, 2)),
    ]


def cautions(audit: Audit) -> list[str]:
    """Give the verdict of each model and each pair for which no method is recommended."""
    every = [*score_words.by_model(audit), *difference_words.by_pair(audit)]
    return [f"{each.name}: {each.verdict()}" for each in every if not each.chosen["recommended"]]


def _opening(audit: Audit) -> list[Block]:
    """Give the title, the answers for scores and for differences, and what those rest on."""
    models, pairs = score_words.by_model(audit), difference_words.by_pair(audit)
    if len(models) > _MAX_DETAILED_MODELS:
        answers = [
            score_words.overall_verdict(models),
            *([difference_words.overall_verdict(pairs)] if pairs else []),
        ]
    else:
        answers = [f"{each.name}: {each.verdict()}" for each in (*models, *pairs)]
    return [
        Heading(title(audit)),
        *(Text(each, strong=True) for each in answers),
        Text(_explain_coverage(audit)),
    ]


def _explain_coverage(audit: Audit) -> str:
    """Say what coverage means here, and what a method needs to qualify."""
    first = audit.audit.iloc[0]
    speaks_for = population(first["target"], audit.labelled, audit.features)
    bar, tests = least_coverage(first["confidence_level"]), ""
    if audit.differences is not None and audit.differences["false_positive_rate"].notna().any():
        tests = f" A test must also have at most {percent(1 - bar)} false positives for equal models."
    return (
        "Coverage is how often an interval held the true score in simulated benchmarks like yours. That "
        f"is the score on {speaks_for}, where {average_meaning(first['average'], audit.features)}."
        f"{scope_note(audit.features)} The worst is over every population tried that your data do not rule "
        "out, and a method qualifies if that is at least "
        f"{percent(bar)}.{tests}{unlabelled_note(audit.labelled)}"
    )
