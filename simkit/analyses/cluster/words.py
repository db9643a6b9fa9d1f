"""`simkit cluster` in words and tables, for the terminal and for the report."""

from typing import Any

import numpy as np
import pandas as pd

from simkit.analyses.cluster.analysis import Clustering
from simkit.analyses.phrases import direction_note, intervals
from simkit.core.errors import counted
from simkit.core.formatting import number, percent
from simkit.core.targets import MEANINGS
from simkit.report.blocks import Block, Heading, Table, Text, note_blocks

# These five limits are all judgements.
_TERMINAL_CLUSTERS, _PAGE_CLUSTERS = 8, 200  # the most that are listed
_MAX_UNFOLDED_ROWS = 20
_NOTABLE_CORRECTION = 0.02  # of the range; a corrected score this far from the naive one is explained
_UNSETTLED_RATIO = 3  # the count is called unsettled if its upper limit is over this many times its lower
_HOPKINS_READINGS = {0.6: "clearly clustered", 0.52: "weakly clustered", -np.inf: "not clustered"}
"""The words for a Hopkins statistic above each value. The values are judgements; 0.5 is no structure."""
_AVERAGE_MEANINGS = {
    "macro": "every cluster found counts the same, so it is not the {} that a harness prints",
    "micro": "every prompt counts the same, as in the {} that a harness prints",
}


def summary(clustering: Clustering) -> list[Block]:
    """Build what the terminal shows: the scores, what they mean, and the largest clusters."""
    return [
        Heading(_title(clustering)),
        _scores_table(clustering),
        *_explain_scores(clustering),
        *_clusters_section(clustering, _TERMINAL_CLUSTERS, 50),
    ]


def cautions(clustering: Clustering) -> list[str]:
    """Warn that a macro score is not the accuracy, and that it depends on how the prompts were grouped."""
    if _corrected_rows(clustering)["average"].iloc[0] == "micro":
        return []
    scores = clustering.scores.pivot(index="model", columns="method", values="estimate")
    gap = (scores["bhm_esc"] - scores["clt"]).abs().max()
    units, naive = clustering.units, _naive_name(clustering)
    size = f"{100 * gap:.0f} points" if units.is_proportion else number(gap, units.digits)
    far = (
        f"The corrected score lies up to {size} from the {naive} because it answers another question, not "
        f"because the {naive} is wrong."
    )
    grouping = (
        "The macro score depends on how the prompts were grouped, and its interval takes the embedder and "
        "the linkage as given. Try another of each before you quote it."
    )
    return [far, grouping] if gap > _NOTABLE_CORRECTION * np.ptp(units.bounds) else [grouping]


def _naive_name(clustering: Clustering) -> str:
    """Name the plain mean over prompts, which is an accuracy only from 0 to 1 with higher better."""
    units = clustering.units
    return "accuracy" if units.is_proportion and not units.lower_is_better else "mean score"


def page(clustering: Clustering) -> list[Block]:
    """Build the full report, with figures."""
    from simkit.analyses.cluster import figures
    from simkit.analyses.forest_figure import forest_picture

    scores = clustering.scores
    series = scores["method"] + ": " + scores["target"] + ", " + scores["average"]
    return [
        Heading(_title(clustering)),
        *_explain_scores(clustering),
        *note_blocks(clustering.notes),
        forest_picture(
            scores.assign(series=series),
            _title(clustering),
            "effective_prompts",
            0,
            clustering.units.lower_is_better,
        ),
        _scores_table(clustering),
        *_clusters_section(clustering, _PAGE_CLUSTERS, 300),
        figures.counts_picture(clustering),
        figures.map_picture(clustering),
    ]


def _corrected_rows(clustering: Clustering) -> pd.DataFrame:
    """Select each model's bhm_esc row."""
    return clustering.scores[clustering.scores["method"] == "bhm_esc"]


def _title(clustering: Clustering) -> str:
    """Name the confidence level, the target and the two averages."""
    first = _corrected_rows(clustering).iloc[0]
    level = percent(first["confidence_level"])
    return f"{level} intervals for new_prompts: naive micro, corrected {first['average']}"


def _scores_table(clustering: Clustering) -> Table:
    """Tabulate each model's intervals side by side, with its effective number of prompts."""
    digits = clustering.units.digits
    methods = clustering.scores.drop_duplicates("method").to_dict("records")
    names = {"clt": "naive (clt)", "bhm_esc": "corrected (bhm_esc)"}
    header = [f"{names.get(m['method'], 'robust for ' + m['target'])}\n{m['average']}" for m in methods]
    rows = [
        [str(model), *intervals(scores, digits=digits), number(scores["effective_prompts"].iloc[0], 0)]
        for model, scores in clustering.scores.groupby("model", sort=False)
    ]
    return Table(["model", *header, "effective\nprompts"], rows, name="scores")


def _explain_scores(clustering: Clustering) -> list[Block]:
    """Say what each score is an estimate of, and which population its interval speaks for."""
    average, last = _corrected_rows(clustering)["average"].iloc[0], clustering.scores.iloc[-1]
    meaning = _AVERAGE_MEANINGS[average].format(_naive_name(clustering))
    text = (
        f"The corrected score is the {average} average: {meaning}."
        f"{direction_note(clustering.units)} Its interval speaks for fresh prompts "
        "from the clusters found, and not for other clusters."
    )
    other = "--target new_clusters adds an interval for those."
    if last["method"] == "robust":
        other = f"robust takes the clusters below as labels, and speaks for {MEANINGS[last['target']]}."
    effective = (
        "The naive interval takes prompts as independent. The effective prompts are how many independent "
        "ones would tell as much about new clusters."
    )
    return [Text(f"{text} {other}", strong=True), Text(" ".join([*cautions(clustering), effective]))]


def _clusters_section(clustering: Clustering, most: int, letters: int) -> list[Block]:
    """Describe the partition and list its `most` largest clusters, each with up to `letters` of a prompt."""
    several, first = clustering.scores["model"].nunique() > 1, clustering.partition.iloc[0]
    digits = clustering.units.digits
    rows = [
        [row["cluster"], f"{row['prompts']:,}", number(row["score"], digits), _typical_prompt(row, letters)]
        for row in clustering.clusters.head(most).to_dict("records")
    ]
    header = ["cluster", "prompts", "mean score\nof all models" if several else "score", "typical prompt"]
    cut = f"The {most} largest clusters" if len(clustering.clusters) > most else "Every cluster"
    sentences = [_describe_count(clustering), _describe_hopkins(first["hopkins"], first["hopkins_mcse"])]
    if not np.isnan(first["adjusted_rand"]):
        sentences.append(
            f"Against your own cluster labels the adjusted Rand index is {first['adjusted_rand']:.2f}, "
            "where 0 is chance and 1 is the same partition."
        )
    if len(clustering.clusters) > most:
        sentences.append(f"{cut} are listed; clusters.csv, from --out, has all.")
    found = f"{counted(first['clusters'], 'cluster')} in {counted(first['prompts'], 'prompt')}"
    return [
        Heading(f"{found}, by {first['embedder']}"),
        Text(" ".join(filter(None, sentences))),
        Table(header, rows, (0, 3), cut if len(rows) > _MAX_UNFOLDED_ROWS else None, name="clusters"),
    ]


def _typical_prompt(row: dict[Any, Any], letters: int) -> str:
    """Quote the start of a cluster's most typical prompt, or give its id if there is no text."""
    if pd.isna(row["typical_text"]):
        return str(row["typical_prompt_id"])
    text = " ".join(row["typical_text"].split()) or "(empty)"
    return text if len(text) <= letters else f"{text[: letters - 1]}…"


def _describe_count(clustering: Clustering) -> str:
    """Say how sure the number of clusters is, and whether the models would choose other numbers alone."""
    first, counts = clustering.partition.iloc[0], clustering.cluster_counts
    if first["chosen_by"] == "embeddings":
        return "That count was given."
    level, alone = clustering.scores["confidence_level"].iloc[0], clustering.model_cluster_counts
    choices = alone["clusters"][alone.groupby("model")["probability"].idxmax()]
    tails = [(1 - level) / 2, (1 + level) / 2]
    low, high = np.quantile(counts["clusters"], tails, weights=counts["probability"], method="inverted_cdf")
    text = f"That is the most probable count, at {first['probability']:.0%}"
    text += "." if low == high else f"; {percent(level)} of the posterior lies on {low:,} to {high:,}."
    if high > _UNSETTLED_RATIO * low:
        text += " The data do not settle it, so this partition is one of many."
    if (fewest := choices.min()) < (most := choices.max()):
        text += f" Alone, the models would choose {fewest:,} to {most:,}; their scores share this one."
    return text


def _describe_hopkins(hopkins: float, error: float) -> str:
    """Say how clearly the embeddings are clustered, by Hopkins' statistic; nothing if it is undefined."""
    if np.isnan(hopkins):
        return ""
    reading = next(words for above, words in _HOPKINS_READINGS.items() if hopkins > above)
    return (
        f"By Hopkins' statistic, {hopkins:.3f} ± {error:.3f} (Monte Carlo SE; 0.5 is no structure), "
        f"the embeddings are {reading}."
    )
