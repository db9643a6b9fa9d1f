"""`simkit estimate` in words and tables, for the terminal and for the report."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import pandas as pd
from scipy import special

from simkit.analyses.estimate import card, component_words, judge_words
from simkit.analyses.estimate.analysis import Estimates, off_target
from simkit.analyses.estimate.generations import worst_theta
from simkit.analyses.estimate.shared_words import (
    biased_label_sentences,
    decimal_places,
    ignored_sentences,
    in_words,
    intervals_name,
    level_and_noun,
    range_text,
    span_noun,
)
from simkit.analyses.interval_tables import alternative_of, spans
from simkit.analyses.pass_k import passes_meaning
from simkit.analyses.phrases import (
    ANYTIME_ASSUMPTION,
    UNBOUNDED_ASSUMPTION,
    average_meaning,
    average_name,
    built_for_note,
    decimals,
    intervals,
    population,
    scope_note,
    with_warning_mark,
)
from simkit.core.errors import counted, listed
from simkit.core.formatting import interval_noun, limits_text, number, percent
from simkit.core.targets import LIMIT_COLUMNS
from simkit.estimators.passes import PASSES
from simkit.report.blocks import Block, Heading, Table, Text, note_blocks

# These are judgements of when a remark is worth making.
_NOTABLE_DESIGN_EFFECT = 1.2  # above this, say how much larger the clustered SE is
_HARMLESS_DESIGN_EFFECT = 1.5  # clustering is said to cost little only if an upper limit is below this,
_MIN_CLUSTERS_TO_REASSURE = 30  # and there are this many clusters
_FEW_CLUSTERS, _MANY_CLUSTERS = 5, 300  # few may miss a common kind of cluster; many, only one under 1%
_NOTABLE_SHARE, _NOTABLE_MULTIPLE = 0.05, 5  # of the total, and of an even share, for one unbounded score

# These are judgements of what reads well.
_PROMPTS_IN_TERMINAL, _PROMPTS_IN_PAGE = 5, 10  # the least reliable, for each model
_MAX_MODELS_IN_DETAIL = 3  # with more, the terminal leaves the details to the page
_MAX_UNFOLDED_ROWS = 30

_CLAIM_FOR_TARGET = {
    "new_clusters": "about the skill in general",
    "new_prompts": "about these subjects or sources",
    "these_prompts": "about this very benchmark",
}
_LIMIT_HEADERS = {"two-sided": ("low", "high"), "less": ("at most",), "greater": ("at least",)}
_DESIGNS = {"benchmarks", "crossed", "gold"}
"""The features that bring tables of their own. With any of them, the rest is said more briefly."""


def summary(estimates: Estimates) -> list[Block]:
    """Write what the terminal shows: the scores, what they mean, and the width under each target."""
    suite, is_brief = estimates.benchmarks, bool(estimates.features & _DESIGNS)
    return [
        Heading(_title(estimates)),
        _scores_table(estimates) if suite is None else card.card(estimates, suite),
        *_interpretation(estimates, with_design_effect=suite is None),
        *(_targets_paragraph if is_brief else _targets_section)(estimates),
        *judge_words.section(estimates, page=False),
        *component_words.section(estimates, page=False),
        *_generation_sections(estimates, page=False),
    ]


def page(estimates: Estimates) -> list[Block]:
    """Write the HTML report, which adds the notes and figures."""
    from simkit.analyses.estimate.figures import benchmark_picture
    from simkit.analyses.forest_figure import forest_picture

    title, scores = _title(estimates), _with_series(estimates, estimates.scores)
    beside = ("design_effect", 1) if _has_groups(estimates) else ("prompts", 0)
    unmarked = scores.drop(columns="among_best", errors="ignore")  # only the card's figure explains marks
    suite: list[Block] = []
    if estimates.benchmarks is not None:
        columns = card.with_average(_with_series(estimates, estimates.benchmarks), scores)
        suite = [card.card(estimates, estimates.benchmarks), benchmark_picture(columns, title)]
    return [
        Heading(title),
        *suite[:1],
        *_interpretation(estimates, with_design_effect=True),
        *note_blocks(estimates.notes),
        *suite[1:],
        forest_picture(unmarked, title, *beside, estimates.units.lower_is_better, estimates.features),
        _scores_table(estimates),
        *judge_words.section(estimates, page=True),
        *component_words.section(estimates, page=True),
        *_targets_section(estimates),
        *_generation_sections(estimates, page=True),
    ]


def _title(estimates: Estimates) -> str:
    """State the question that the intervals answer."""
    first = estimates.scores.iloc[0]
    average = average_name(first["average"], estimates.features)
    title = f"{intervals_name(estimates.scores)} for {first['target']}, {average}"
    title = title[0].upper() + title[1:]
    if "gold" in estimates.features:
        title += ", with gold labels"
    return f"{title} (lower is better)" if estimates.units.lower_is_better else title


def _has_groups(estimates: Estimates) -> bool:
    """Tell whether clusters or a crossed factor group the results, so that there is a design effect."""
    return estimates.labelled or "crossed" in estimates.features


def _with_series(estimates: Estimates, table: pd.DataFrame) -> pd.DataFrame:
    """Add the name that each row's method has in a figure, which says if it answers another question."""
    names = {method: f"{method} (built for {target})" for method, target in off_target(estimates)}
    series = table["method"].replace(names)
    if "ignores" in table:
        series = series + table["ignores"].map(", ignoring {}".format, na_action="ignore").fillna("")
    return table.assign(series=series)


def _scores_table(estimates: Estimates) -> Table:
    """Tabulate the intervals, leaving out any column that would say nothing."""
    scores, units = estimates.scores, estimates.units
    digits, several_methods = decimal_places(scores, units), scores["method"].nunique() > 1
    first = ~scores["model"].duplicated()
    columns = {"model": scores["model"].where(first, "")}
    if several_methods:
        columns["method"] = scores["method"]
    side = alternative_of(scores)
    shown = {"estimate": "estimate", **dict(zip(_LIMIT_HEADERS[side], LIMIT_COLUMNS[side], strict=True))}
    columns |= {header: scores[name].map(lambda v: number(v, digits)) for header, name in shown.items()}
    if scores["se"].notna().any() and "labels" not in scores:  # the judge's columns need the room
        columns["SE"] = scores["se"].map(lambda v: number(v, digits + (2 if units.is_proportion else 1)))
    size = "cells" if "cells" in scores else "prompts"
    if not several_methods and scores[size].nunique() > 1:
        columns[size] = scores[size].map("{:,}".format)
    if "labels" in scores:
        columns["judge\nalone"] = scores["score"].map(lambda v: number(v, digits)).where(first, "")
        columns["labels"] = scores["labels"].map("{:,}".format).where(first, "")
    if _has_groups(estimates):
        columns["design\neffect"] = scores["design_effect"].map(lambda v: number(v, 1)).where(first, "")
    legend = " ".join([*biased_label_sentences(estimates), *ignored_sentences(scores)]) or None
    return replace(Table.of(columns, ["method"], name="scores"), legend=legend)


def cautions(estimates: Estimates) -> list[str]:
    """Warn of methods built for another target, and of unbounded scores. With --json these become notes."""
    return [*_off_target_sentences(estimates), *_unbounded_sentences(estimates)]


def _off_target_sentences(estimates: Estimates) -> list[str]:
    """Warn of each method that was built for another target."""
    target = estimates.scores["target"].iloc[0]
    return [built_for_note(name, own, "an interval", target) for name, own in off_target(estimates)]


def _unbounded_sentences(estimates: Estimates) -> Iterator[str]:
    """Say what the default assumes of unbounded scores, and name the models whose score one prompt sways."""
    if "unbounded" not in estimates.features:
        return
    yield UNBOUNDED_ASSUMPTION
    models = estimates.scores.drop_duplicates("model").sort_values("extreme_share", ascending=False)
    shares, sizes = models["extreme_share"], models["cells" if "cells" in models else "prompts"]
    swayed = models[(shares >= _NOTABLE_SHARE) & (shares * sizes >= _NOTABLE_MULTIPLE)]
    if len(swayed):
        digits = estimates.units.digits
        figures = (
            f"{row['extreme_share']:.0%} for {row['model']} ({row['extreme_score']:.{digits}f})"
            for row in swayed.to_dict("records")
        )
        yield f"The tail looks heavy. One extreme score's share of the total is {listed(figures, 3)}."


def _interpretation(estimates: Estimates, with_design_effect: bool) -> Iterator[Block]:
    """Put the first interval in words. Then say what the others are for, and how the design affects them."""
    scores = estimates.scores
    first, others = scores.iloc[0], set(dict(off_target(estimates)))
    if "ignores" in scores:
        others |= set(scores["method"][scores["ignores"].notna()])
    target, on_target = first["target"], [name for name in scores["method"].unique() if name not in others]
    sentences, noun = [], interval_noun(alternative_of(scores))
    if on_target:
        meant = population(target, estimates.labelled, estimates.features)
        computed = scores[scores["method"].isin(on_target) & scores["low"].notna()]
        if estimates.features & _DESIGNS:
            sentences += [_first_score_in_words(estimates, computed)] if len(computed) else []
            scope = scope_note(estimates.features)
            sentences.append(
                f"{noun.capitalize()}s of {listed(on_target)} are for the score on {meant}.{scope}"
            )
        else:
            if len(computed):
                sentences.append(_first_interval_in_words(estimates, computed, meant))
                meant = "that same population"
            if len(computed) != 1:
                sentences.append(f"Every {noun} of {listed(on_target)} is for the score on {meant}.")
    sentences += _off_target_sentences(estimates)
    if estimates.benchmarks is None:  # a card's legend says it
        meaning = average_meaning(first["average"], estimates.features)
        sentences.append(f"In the {first['average']} average {meaning}.")
    yield Text(" ".join(sentences), strong=True)
    yield Text(_design_paragraph(estimates, with_design_effect))
    if unbounded := " ".join(_unbounded_sentences(estimates)):
        yield Text(unbounded)
    if "anytime" in on_target:
        yield Text(ANYTIME_ASSUMPTION)
    if "hierarchical" in on_target:
        yield Text(
            "hierarchical estimates the mean of a Beta fitted to the clusters' rates, not the observed "
            "score. It can miss when the rates have another shape, or cluster size goes with difficulty."
        )


def _first_interval_in_words(estimates: Estimates, computed: pd.DataFrame, meant: str) -> str:
    """State the first row's score, and what its interval says of the population that is `meant`."""
    row, digits = computed.iloc[0], decimal_places(computed, estimates.units)
    score, low, high = (number(row[name], digits) for name in ("score", "low", "high"))
    return (
        f"{row['model']} scores {score} on its {counted(row['prompts'], 'prompt')}. On {meant}, expect "
        f"{limits_text(low, high, row['alternative'])} (the {level_and_noun(computed)} of {row['method']})."
    )


def _first_score_in_words(estimates: Estimates, computed: pd.DataFrame) -> str:
    """State the first row's score and interval for a suite, a crossed factor or a judge."""
    row, digits = computed.iloc[0], decimal_places(computed, estimates.units)
    centre = "estimate" if "labels" in row else "score"
    score, judged = (in_words(estimates, row[name], digits) for name in (centre, "score"))
    result = f"scores {score}"
    if estimates.benchmarks is not None:
        result = f"averages {score} over {counted(estimates.benchmarks['benchmark'].nunique(), 'benchmark')}"
    limits = " to ".join(in_words(estimates, row[end], digits) for end in LIMIT_COLUMNS[row["alternative"]])
    method = f" by {row['method']}" if estimates.scores["method"].nunique() > 1 else ""
    text = f"{row['model']} {result}, with a {level_and_noun(computed)} of {limits}{method}."
    if "labels" in row:
        text += f" The judge alone gives {judged}, which {counted(row['labels'], 'gold label')} correct."
    return text


def _design_paragraph(estimates: Estimates, with_design_effect: bool) -> str:
    """Describe the design's sizes and design effect, and what few clusters or crossed values can miss."""
    models, is_crossed = estimates.scores.drop_duplicates("model"), "crossed" in estimates.features
    text = f"Prompts for each model: {range_text(models['prompts'], ',')}"
    if estimates.labelled and estimates.benchmarks is None:
        text += f"; clusters: {range_text(models['clusters'], ',')}"
    if is_crossed:
        text += (
            f"; crossed values: {range_text(models['crossed_values'], ',')}"
            f"; cells: {range_text(models['cells'], ',')}"
        )
    text += "."
    if not estimates.labelled:
        text += (
            " There are no cluster labels, so each prompt is its own cluster. If prompts come in "
            "related groups, name them with --cluster: the intervals may then be much wider."
        )
    elif estimates.benchmarks is not None:
        text += card.cluster_sentence(estimates.benchmarks)
    if not _has_groups(estimates):
        return text
    draws, noun, where = _fewest_draws(estimates)
    if with_design_effect and models["design_effect"].notna().any():
        effect = models["design_effect"].median()
        given, cells = (
            ("clusters and crossed values give", "cells")
            if is_crossed
            else ("clusters give (cr2)", "prompts")
        )
        text += (
            f" The design effect is the variance that {given} over the variance that independent "
            f"{cells} would (clt). It is {'typically ' if len(models) > 1 else ''}{effect:.1f} here"
        )
        text += _design_effect_clause(effect, draws, noun)
    if 1 < draws < _MANY_CLUSTERS and models["target"].iloc[0] == "new_clusters":
        # The rule of three: G draws miss a kind whose share is 3/G about 5% of the time.
        kind = f"a kind of {noun} that makes up less than about {3 / draws:.0%} of the population"
        if draws <= _FEW_CLUSTERS:
            kind = f"even a common kind of {noun}"
        text += f" With {draws} {noun}s{where}, {kind} may well be absent, and no interval can see it."
    return text


def _fewest_draws(estimates: Estimates) -> tuple[int, str, str]:
    """Find the drawn factor with the fewest levels for a typical model: their number, its noun, and where."""
    places = {"": estimates.scores.drop_duplicates("model")}
    if estimates.benchmarks is not None:
        places = {f" in {name}": rows for name, rows in estimates.benchmarks.groupby("benchmark", sort=False)}
    nouns = {"clusters": "cluster" if estimates.labelled else "prompt", "crossed_values": "crossed value"}
    return min(
        (int(rows[column].median()), noun, where)
        for where, rows in places.items()
        for column, noun in nouns.items()
        if column in rows
    )


def _design_effect_clause(effect: float, draws: int, noun: str) -> str:
    """Finish a sentence on what the design effect means for the SE, given the `draws` of the scarcest factor.

    A small effect reassures only if its rough 95% upper limit, from a chi-squared on draws - 1 degrees
    of freedom, is small too.
    """
    if effect > _NOTABLE_DESIGN_EFFECT:
        return f", so the clustered SE is {effect**0.5:.1f} times the usual one."
    if draws >= _MIN_CLUSTERS_TO_REASSURE:
        upper_limit = effect * (draws - 1) / special.chdtri(draws - 1, 0.95)
        if upper_limit < _HARMLESS_DESIGN_EFFECT:
            return ", so clustering costs little."
    return f", but with so few {noun}s the true one may be much larger."


def _targets_paragraph(estimates: Estimates) -> Iterator[Block]:
    """Give the width of `robust` under each target in one sentence, with what each target keeps fixed."""
    scores, targets, is_crossed = estimates.scores, estimates.targets, "crossed" in estimates.features
    widths = spans(targets).dropna().groupby(targets["target"], sort=False).median()
    if widths.empty:
        return
    groups = " and ".join(["clusters"] * estimates.labelled + ["crossed values"] * is_crossed)
    kept = {"new_prompts": groups and f" (these same {groups})", "these_prompts": " (this very benchmark)"}
    digits, parts = decimal_places(targets, estimates.units), []
    for target, width in widths.items():
        bound = "at most " if target == "these_prompts" and _has_one_generation(estimates) else ""
        figure = in_words(estimates, width, digits, " points")
        parts.append(f"{bound}{figure} for {target}{kept.get(str(target), '')}")
    which = f"{'median ' if scores['model'].nunique() > 1 else ''}{span_noun(scores)}"
    yield Text(f"By --target, robust's {which} is {'; '.join(parts)}.")


def _has_one_generation(estimates: Estimates) -> bool:
    """Tell whether every prompt, or with a crossed factor every cell, has a single generation."""
    scores = estimates.scores
    return bool((scores["generations"] == scores["cells" if "cells" in scores else "prompts"]).all())


def _targets_section(estimates: Estimates) -> Iterator[Block]:
    """Tabulate the width of `robust` under each target, with the claim that each supports."""
    scores, crossed = estimates.scores, estimates.features & {"crossed"}
    asked, digits = scores["target"].iloc[0], decimal_places(estimates.targets, estimates.units)
    rows = []
    for target, own in estimates.targets.groupby("target", sort=False):
        widths = spans(own).dropna()
        width = number(widths.median(), digits) if len(widths) else "none"
        name = f"{target}{' (asked)' if target == asked else ''}"
        rows.append([name, width, _CLAIM_FOR_TARGET[str(target)]])
    is_two_sided = alternative_of(scores) == "two-sided"
    span, of_what = ("width", "of robust") if is_two_sided else ("distance", "to robust's limit")
    header = f"{'median ' if scores['model'].nunique() > 1 else ''}{span}\n{of_what}"
    labelled = estimates.labelled or not crossed
    meanings = " ".join(
        f"{each} speaks for {population(each, labelled, crossed)}." for each in _CLAIM_FOR_TARGET
    )
    if not _has_groups(estimates):
        meanings += " Without cluster labels the first two are the same."
    if "gold" in estimates.features:
        meanings += " Under each, the prompts to label are drawn again."
    yield Heading("How wide under each target")
    yield Table(["--target", header, "choose it for a claim"], rows, (0, 2), name="targets")
    yield Text(meanings)
    if _has_one_generation(estimates):
        yield Text(
            f"One generation for each {'cell' if crossed else 'prompt'} cannot show how generations vary, "
            f"so the {span} for these_prompts is an upper bound."
        )


def _generation_sections(estimates: Estimates, page: bool) -> Iterator[Block]:
    """Write the sections on the threshold and on pass@k, for the page or else for the terminal."""
    many_models = estimates.scores["model"].nunique() > _MAX_MODELS_IN_DETAIL
    worst = worst_theta(estimates.units.lower_is_better)
    if estimates.threshold is not None and estimates.posteriors is not None and estimates.prompts is not None:
        yield from _threshold_section(estimates.threshold, estimates.posteriors, worst)
        if page:
            from simkit.analyses.estimate.figures import posterior_picture

            yield posterior_picture(estimates.tables(), worst[0])
        if page or not many_models:
            limit = _PROMPTS_IN_PAGE if page else _PROMPTS_IN_TERMINAL
            yield from _least_reliable_section(estimates.prompts, limit, many_models, worst[1])
    if estimates.passes is not None:
        yield from _passes_section(estimates, estimates.passes, many_models and not page)
        if many_models and not page:
            yield Text("Each k, the posteriors and the least reliable prompts are in the report of --out.")


def _threshold_section(counts: pd.DataFrame, posteriors: pd.DataFrame, worst: tuple[str, str]) -> list[Block]:
    """Tabulate and explain each model's count above the threshold, its mean theta and its `worst_theta`."""
    first, level = counts.iloc[0], percent(counts["confidence_level"].iloc[0])

    def count_limits(low: int, high: int) -> str:
        return limits_text(f"{low:,}", f"{high:,}", first["alternative"])

    columns = {
        "model": map(with_warning_mark, counts["model"], counts["warning"]),
        "prompts": map("{:,}".format, counts["prompts"]),
        "observed": map("{:,}".format, counts["observed"]),
        "posterior\nmean": map("{:,.1f}".format, counts["mean"]),
        f"{level}\n{interval_noun(first['alternative'])}": map(count_limits, counts["low"], counts["high"]),
        "for any\nshape": map(count_limits, counts["any_shape_low"], counts["any_shape_high"]),
    }
    learned = first["prior"] == "learned"
    prior = "a Beta prior learned from all prompts" if learned else f"the prior {first['prior']}"
    text = (
        "Theta is a prompt's true chance of success. These posteriors are for these_prompts, micro, under "
        f"{prior}. Observed counts the prompts whose share of successes is above the threshold, which a few "
        "generations cannot settle: the posterior count rests on the prior's shape. The limits for any "
        "shape assume nothing of how the thetas are spread, so quote those in a safety case."
    )
    if worst[0] == "maximum":
        text += " Lower is better: a success is the outcome to avoid, so this counts the unreliable prompts."
    if counts["warning"].notna().any() or posteriors["warning"].notna().any():
        text += " Do not trust a posterior marked !; a note says why."
    thetas: dict[str, Iterable[str]] = {"model": counts["model"]}
    headers = {"mean": f"mean theta\n[{level_and_noun(counts)}]", worst[0]: f"{worst[1]} theta\n(median)"}
    for quantity, header in headers.items():
        rows = posteriors[posteriors["quantity"] == quantity]
        thetas[header] = map(with_warning_mark, intervals(rows), rows["warning"])
    heading = Heading(f"Prompts whose theta is above {first['threshold']:g}")
    table = Table.of(columns, name="threshold")
    return [heading, table, Text(text, strong=True), Table.of(thetas, name="posteriors")]


def _least_reliable_section(prompts: pd.DataFrame, limit: int, folded: bool, worst: str) -> list[Block]:
    """Tabulate up to `limit` prompts of each model: those with the `worst` (lowest or highest) mean."""
    shown = prompts.groupby("model", sort=False).head(limit)
    columns = {
        **({"model": shown["model"]} if prompts["model"].nunique() > 1 else {}),
        "prompt": shown["prompt_id"],
        "successes": map("{:,}/{:,}".format, shown["successes"], shown["trials"]),
        "theta": intervals(shown, "mean"),
        "chance that it is\nabove the threshold": decimals(shown["probability_above"]),
    }
    title = f"The {limit} of each model with the {worst} theta" if folded else None
    return [Heading("The least reliable prompts"), Table.of(columns, ["prompt"], title, name="prompts")]


def _passes_section(estimates: Estimates, passes: pd.DataFrame, largest_only: bool) -> list[Block]:
    """Tabulate pass@k and pass^k, for every k or only for each model's largest."""
    first = passes.iloc[0]
    if largest_only:
        passes = passes[passes["k"] == passes.groupby("model")["k"].transform("max")]
    groups = passes.groupby(["model", "k"], sort=False)
    rows = [[str(model), str(k), *intervals(own)] for (model, k), own in groups]
    text = passes_meaning("crossed" in estimates.features, estimates.units.lower_is_better)
    meant = population(first["target"], estimates.labelled, estimates.features)
    noun = interval_noun(first["alternative"])
    text += f" The {noun}s are robust's, for {meant}.{scope_note(estimates.features)}"
    title = f"pass@k and pass^k, with {intervals_name(passes)} for {first['target']}, {first['average']}"
    folded = "Every model and k" if len(rows) > _MAX_UNFOLDED_ROWS else None
    return [Heading(title), Table(["model", "k", *PASSES], rows, folded=folded, name="passes"), Text(text)]
