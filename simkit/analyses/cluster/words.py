"""`simkit cluster` in words and tables, for the terminal and for the report."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from simkit.analyses.cluster.analysis import Clustering
from simkit.analyses.phrases import direction_note, population, with_warning_mark
from simkit.core.errors import counted
from simkit.core.formatting import SIMULATION_ERROR, percent
from simkit.core.glossary import explained
from simkit.core.score_format import ScoreFormat
from simkit.report.blocks import Block, Heading, Table, Text, note_blocks

# These limits are all judgements.
_TERMINAL_MODELS, _PAGE_CLUSTERS, _PROMPT_LETTERS = 20, 200, 300  # the most that are shown
_MAX_UNFOLDED_ROWS = 20
_NOTABLE_CORRECTION = 0.02  # of the range; a corrected score this far from the plain one is explained
_UNSETTLED_RATIO = 3  # the count is called unsettled if its upper limit is over this many times its lower
_WEAKLY_CLUSTERED = 0.52
_HOPKINS_READINGS = {
    0.6: "clearly clustered",
    _WEAKLY_CLUSTERED: "weakly clustered",
    -np.inf: "not clustered",
}
"""The words for a Hopkins statistic above each value. The values are judgements; 0.5 is no structure."""
_PAPER_CAUTION = (
    "--preset paper follows Llewellyn et al. (arXiv 2510.05709), but simkit knows that paper only from a "
    "summary. Some details are guesses, so do not cite these numbers as that paper's method."
)


def summary(clustering: Clustering) -> list[Block]:
    """Build what the terminal shows: the answer, each model's scores, and the cautions."""
    return _opening(clustering, _TERMINAL_MODELS)


def page(clustering: Clustering) -> list[Block]:
    """Build the full report, which goes on to explain the scores and to show the clusters."""
    from simkit.analyses.cluster import figures
    from simkit.analyses.forest_figure import forest_picture

    scores, names = clustering.scores, _score_names(clustering)
    forest = forest_picture(
        scores.assign(series=scores["method"].map(names)),
        _caption(clustering),
        "effective_prompts",
        0,
        clustering.units.lower_is_better,
        in_percent=clustering.units.is_proportion,
    )
    return [
        *_opening(clustering, len(scores)),
        *note_blocks(clustering.notes),
        Heading("What the scores mean"),
        *map(Text, _explain_scores(clustering)),
        forest,
        Heading("The clusters"),
        *map(Text, _describe_clusters(clustering)),
        _clusters_table(clustering),
        figures.counts_picture(clustering),
        figures.map_picture(clustering),
    ]


def cautions(clustering: Clustering) -> list[str]:
    """List what limits the use of the cluster-weighted score."""
    found = [_PAPER_CAUTION] if clustering.partition["preset"][0] == "paper" else []
    if clustering.partition["hopkins"][0] <= _WEAKLY_CLUSTERED:
        found.append("The prompts form no clearly separate groups, so these clusters are somewhat arbitrary.")
    low, high = _count_limits(clustering)
    if high > _UNSETTLED_RATIO * low:
        found.append(
            f"The data do not settle the number of clusters: anything from {low:,} to {high:,} is plausible, "
            "so this grouping is one of many."
        )
    if _corrected_rows(clustering)["average"].iloc[0] == "micro":
        return found
    scores, plain = (
        clustering.scores.pivot(index="model", columns="method", values="estimate"),
        _plain(clustering),
    )
    gap = (scores["bhm_esc"] - scores["clt"]).abs().max()
    is_sound = _corrected_rows(clustering)["warning"].isna().all()
    if is_sound and gap > _NOTABLE_CORRECTION * np.ptp(clustering.units.bounds):
        found.append(
            f"The two scores differ by {'up to ' * (len(scores) > 1)}{_form(clustering).gap(gap)} because "
            f"they answer different questions, and not because the {plain} is wrong."
        )
    found.append(
        f"Report the {plain}, unless a large group of similar prompts should count no more than a small one. "
        f"The {plain}'s interval above ignores clusters. For one that allows for them, run simkit estimate "
        "with your own labels, or with these clusters saved by --out. "
        "The cluster-weighted score is a Bayesian estimate, which pulls each cluster's score towards the "
        "others. It depends on how the prompts were grouped, and its interval does not allow for other "
        "ways to group them."
    )
    return found


def _opening(clustering: Clustering, most: int) -> list[Block]:
    """Give the answer, a table of up to `most` models, and the cautions."""
    models = clustering.scores["model"].nunique()
    cut = [f"The table has the best {most} of {models:,} models, and --explain shows all."][: models > most]
    is_fitted = clustering.partition["chosen_by"][0] != "embeddings"
    how = ["simkit chose the number of clusters that best fits the scores, and --count sets another."]
    own = ["Your own cluster labels were used only for a comparison with this grouping, in --explain."]
    has_own = pd.notna(clustering.partition["adjusted_rand"][0])
    further = " ".join([*cut, *(how if is_fitted else []), *cautions(clustering), *(own if has_own else [])])
    blocks: list[Block] = [Text(_answer(clustering), strong=True), _scores_table(clustering, most)]
    return [*blocks, Text(further)] if further else blocks


def _answer(clustering: Clustering) -> str:
    """Say how many clusters were found, and give the best model's two scores."""
    found, rows, form = clustering.partition.iloc[0], _corrected_rows(clustering), _form(clustering)
    row, plain = rows.iloc[0], _plain(clustering)
    verb = "were grouped, as you asked," if found["chosen_by"] == "embeddings" else "were grouped"
    unit = "cluster" if row["average"] == "macro" else "prompt"
    text = (
        f"The {counted(found['prompts'], 'prompt')} {verb} into {counted(found['clusters'], 'cluster')} "
        f"of similar prompts. The {plain} of {row['model']} is {form.score(row['score'])}"
    )
    if isinstance(row["warning"], str):  # these sentences are pasted without their notes
        return f"{text}, but its {_score_names(clustering)['bhm_esc']} is unreliable, as a note explains."
    return (
        f"{text}, and with every {unit} counting the same its estimated score is "
        f"{form.score(row['estimate'])} ({percent(row['confidence_level'])} interval "
        f"{form.limits(row['low'], row['high'])}, for new prompts from these clusters)."
    )


def _plain(clustering: Clustering) -> str:
    """Name the plain mean over prompts, which is an accuracy only from 0 to 1 with higher better."""
    units = clustering.units
    return "accuracy" if units.is_proportion and not units.lower_is_better else "mean score"


def _form(clustering: Clustering) -> ScoreFormat:
    """Choose the decimals for all the scores."""
    return ScoreFormat.of(clustering.units, clustering.scores["width"])


def _corrected_rows(clustering: Clustering) -> pd.DataFrame:
    """Select each model's row with its cluster-weighted score."""
    return clustering.scores[clustering.scores["method"] == "bhm_esc"]


def _score_names(clustering: Clustering) -> dict[str, str]:
    """Name each of a model's scores for a header or a legend, by its method."""
    other = "other clusters" if clustering.scores["target"].iloc[-1] == "new_clusters" else "these prompts"
    kind = "weighted" if _corrected_rows(clustering)["average"].iloc[0] == "macro" else "based"
    return {"clt": _plain(clustering), "bhm_esc": f"cluster-{kind} score", "robust": f"score on {other}"}


def _caption(clustering: Clustering) -> str:
    """Say what the scores' intervals speak for."""
    level, last = percent(clustering.scores["confidence_level"].iloc[0]), clustering.scores.iloc[-1]
    other = f", and for {population(last['target'], True)}" if last["method"] == "robust" else ""
    return f"Scores with {level} intervals for new prompts from the clusters found{other}"


def _scores_table(clustering: Clustering, most: int) -> Table:
    """Tabulate the scores of up to `most` models side by side, each with its interval."""
    form, names, scores = _form(clustering), _score_names(clustering), clustering.scores
    level, unit = percent(scores["confidence_level"].iloc[0]), ", %" if form.in_percent else ""
    columns = {"model": list(scores["model"].unique()[:most])}
    for method, rows in scores.groupby("method", sort=False):
        name = names[str(method)].removeprefix("score ")
        name = name.removesuffix(" score") if method == "bhm_esc" else name
        columns[f"{name}{unit}\n({level} interval)"] = [
            _score_cell(form, row) for row in rows.head(most).to_dict("records")
        ]
    legend = f"The {names['clt']} counts every prompt the same, and its interval ignores the clusters. "
    if _corrected_rows(clustering)["average"].iloc[0] == "macro":
        legend += f"The cluster-weighted score, from {explained('bhm_esc')}, counts every cluster the same."
    else:
        legend += f"The cluster-based score estimates the same {names['clt']} from the clusters."
    widths = scores.pivot(index="model", columns="method", values="width")
    if (widths["bhm_esc"] < widths["clt"]).any():
        legend += (
            " Its interval can be the narrower of the two, because it takes the clusters as fixed and "
            "leaves out the variation between them."
        )
    if (last := scores.iloc[-1])["method"] == "robust":
        legend += f" The last column speaks for {population(last['target'], True)}."
    if scores["warning"].notna().any():
        legend += " A ! marks a result that you should not trust."
    legend += direction_note(clustering.units)
    return replace(Table.of(columns, name="scores"), caption=_caption(clustering), legend=legend)


def _score_cell(form: ScoreFormat, row: dict[Any, Any]) -> str:
    """Write an estimate with its limits in brackets, and mark it if it has a warning."""
    limits = form.gap_limits(row["low"], row["high"], unit="")
    return with_warning_mark(f"{form.bare(row['estimate'])} ({limits})", row["warning"])


def _explain_scores(clustering: Clustering) -> Iterator[str]:
    """Say which method gives each score, and how many independent prompts the benchmark is worth."""
    scores, plain, name = clustering.scores, _plain(clustering), _score_names(clustering)["bhm_esc"]
    other = "To get an interval for those too, give --target new_clusters."
    if (last := scores.iloc[-1])["method"] == "robust":
        other = (
            f"The last column comes from {explained('robust')}, which takes the clusters below as if they "
            f"were your own labels, and speaks for {population(last['target'], True)}."
        )
    yield (
        f"The {plain} is the number that a harness prints, with {explained('clt')}, which assumes that the "
        f"prompts are independent. The {name} comes from {explained('bhm_esc')}. Its interval "
        f"speaks for new prompts from the clusters found, and not for other clusters. {other}"
    )
    yield (
        f"Before you quote the {name}, see whether it survives another grouping. --embedder (tfidf or "
        "minilm) chooses how the prompts' similarity is measured. --linkage (average or ward) chooses how "
        "similar prompts are joined, and ward gives more even clusters."
    )
    ends = dict.fromkeys(f"{end:,.0f}" for end in scores["effective_prompts"].agg(["min", "max"]))
    yield (
        "Prompts in one cluster partly repeat one another. These prompts say as much about other clusters as "
        f"{' to '.join(ends)} independent prompts would{', depending on the model' if len(ends) > 1 else ''}"
        ". That number is called the effective prompts."
    )


def _describe_clusters(clustering: Clustering) -> Iterator[str]:
    """Say how the clusters were found, how sure their number is, and how they match the user's labels."""
    found = clustering.partition.iloc[0]
    sources = {"tfidf": "word counts (tfidf)", "minilm": "the sentence model MiniLM"}
    yield (
        "The prompts were grouped by the similarity of their embeddings, which come from "
        f"{sources.get(found['embedder'], found['embedder'])}. {_describe_count(clustering)}"
    )
    if not np.isnan(hopkins := found["hopkins"]):
        reading = next(words for above, words in _HOPKINS_READINGS.items() if hopkins > above)
        yield (
            f"The embeddings are {reading}. Hopkins' statistic, which is about 0.5 without clusters and "
            f"nears 1 with them, is {hopkins:.3f} ± {found['hopkins_mcse']:.3f}. {SIMULATION_ERROR}"
        )
    if not np.isnan(found["adjusted_rand"]):
        yield (
            f"The agreement with your own cluster labels is {found['adjusted_rand']:.2f}, on a scale where 0 "
            "is chance and 1 is the same grouping (the adjusted Rand index)."
        )


def _count_limits(clustering: Clustering) -> tuple[int, int]:
    """Find the central posterior interval of the number of clusters, at the scores' confidence level."""
    counts, level = clustering.cluster_counts, clustering.scores["confidence_level"].iloc[0]
    tails = [(1 - level) / 2, (1 + level) / 2]
    low, high = np.quantile(counts["clusters"], tails, weights=counts["probability"], method="inverted_cdf")
    return int(low), int(high)


def _describe_count(clustering: Clustering) -> str:
    """Say how sure the number of clusters is, and whether the models would choose other numbers alone."""
    found, alone = clustering.partition.iloc[0], clustering.model_cluster_counts
    if found["chosen_by"] == "embeddings":
        return "You gave the number of clusters."
    (low, high), level = _count_limits(clustering), percent(clustering.scores["confidence_level"].iloc[0])
    text = f"Given the scores, the most probable number of clusters is {found['clusters']:,}, with a "
    text += f"probability of {found['probability']:.0%}"
    text += "." if low == high else f" and a {level} interval of {low:,} to {high:,}."
    choices = alone["clusters"][alone.groupby("model")["probability"].idxmax()]
    if (fewest := choices.min()) < (most := choices.max()):
        text += (
            f" Taken one at a time, the models would give {fewest:,} to {most:,} clusters. All are scored on "
            "the same clusters."
        )
    return text


def _clusters_table(clustering: Clustering) -> Table:
    """List the largest clusters, each with its observed score and the start of its most typical prompt."""
    form, several = _form(clustering), clustering.scores["model"].nunique() > 1
    rows = [
        [row["cluster"], f"{row['prompts']:,}", form.score(row["score"]), _typical_prompt(row)]
        for row in clustering.clusters.head(_PAGE_CLUSTERS).to_dict("records")
    ]
    header = ["cluster", "prompts", "mean score\nof all models" if several else "score", "typical prompt"]
    is_cut = len(clustering.clusters) > _PAGE_CLUSTERS
    title = f"The {_PAGE_CLUSTERS} largest clusters (clusters.csv has all)" if is_cut else "Every cluster"
    folded = title if len(rows) > _MAX_UNFOLDED_ROWS else None
    return Table(header, rows, (0, 3), folded, "clusters", "The clusters found, with their observed scores")


def _typical_prompt(row: dict[Any, Any]) -> str:
    """Quote the start of a cluster's most typical prompt, or give its id if there is no text."""
    if pd.isna(row["typical_text"]):
        return str(row["typical_prompt_id"])
    text = " ".join(row["typical_text"].split()) or "(empty)"
    return text if len(text) <= _PROMPT_LETTERS else f"{text[: _PROMPT_LETTERS - 1]}…"
