"""`simkit rank` in words and tables, for the terminal and for the report."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from simkit.analyses.phrases import average_meaning, decimals
from simkit.analyses.rank import part_words
from simkit.analyses.rank.analysis import Ranking
from simkit.analyses.rank.rank_words import (
    answer,
    describe_reach,
    explain_columns,
    format_shift,
    ranks_table,
    weighted_unit,
)
from simkit.core.errors import counted, listed
from simkit.core.formatting import amount, number, p_text, percent, share
from simkit.core.targets import AVERAGES, significance
from simkit.ranking import schemes as weighting
from simkit.ranking.dependence import NULLS
from simkit.report.blocks import Block, Heading, Table, Text, note_blocks

_MAX_LISTED = 100  # prompts, clusters or crossed values on the page; a judgement, as the CSV files have all
_MAX_TERMINAL_VALUES = 8  # of a crossed factor; a judgement, to keep the ranks on the screen
_MAX_UNFOLDED_ROWS = 20  # a judgement of what fits on a screen
_MIN_CLEAR_CORRELATION = 0.1  # below this a significant link is called slight; a judgement


def summary(ranking: Ranking) -> list[Block]:
    """Build what the terminal shows: the answer, the ranks, how they move, and what embeddings explain."""
    return [
        Heading(_title(ranking)),
        *answer(ranking),
        ranks_table(ranking, _title(ranking)),
        *explain_columns(ranking),
        *_findings(ranking),
        *part_words.crossed_section(ranking, _MAX_TERMINAL_VALUES),
        *_embeddings_section(ranking),
    ]


def cautions(_: Ranking) -> list[str]:
    """Return no cautions: those of a ranking are in its text and notes."""
    return []


def page(ranking: Ranking) -> list[Block]:
    """Build the full report, with figures."""
    from simkit.analyses.rank import figures

    title = _title(ranking)
    ranks = [
        Heading(title),
        *answer(ranking),
        *_findings(ranking),
        *note_blocks(ranking.notes),
        figures.intervals_picture(ranking, title),
        *explain_columns(ranking),
        ranks_table(ranking, title),
    ]
    if not ranking.complete.models:
        return ranks
    mixed = "prompts" if ranking.benchmarks is None else "benchmarks and prompts"
    return [
        *ranks,
        *part_words.benchmarks_section(ranking),
        *part_words.crossed_section(ranking, _MAX_LISTED),
        *figures.crossed_pictures(ranking),
        Heading(f"Other mixes of {mixed}{ranking.complete.scope}"),
        figures.bumps_picture(ranking),
        figures.chances_picture(ranking),
        *_schemes_section(ranking),
        *_neighbours_section(ranking),
        *_dependence_section(ranking),
        *_embeddings_section(ranking),
        *_failures_section(ranking),
    ]


def _title(ranking: Ranking) -> str:
    """Name the average, the confidence level and the target."""
    first = ranking.models.iloc[0]
    level = percent(first["confidence_level"])
    score = (
        f"{first['average']} average"
        if "benchmarks" not in ranking.features
        else f"suite's average ({first['average']})"
    )
    if "gold" in ranking.features:
        score += " corrected by gold labels"
    if ranking.units.lower_is_better:
        score += ", lowest first"
    return f"Ranks by the {score}, with {level} intervals for {first['target']}"


def _findings(ranking: Ranking) -> list[Block]:
    """Say how the ranks differ by the judge alone, and how they move when they are reweighted."""
    findings = (
        *_describe_judge(ranking.models),
        *describe_reach(ranking),
        *part_words.describe_leaving_out(ranking),
        *_describe_fragility(ranking),
    )
    return list(map(Text, findings))


def _describe_judge(models: pd.DataFrame) -> list[str]:
    """Say how the judge's own ranking differs from the corrected one, if there are gold labels."""
    if "judge_rank" not in models:
        return []
    if not (moved := int((models["judge_rank"] != models["rank"]).sum())):
        return ["The judge alone gives every model the same rank as the corrected scores do."]
    text = f"The judge alone gives another rank to {moved:,} of the {len(models):,} models"
    if ((judged_first := models["judge_rank"] == 1) != (models["rank"] == 1)).any():
        text += f", and puts {listed(models['model'][judged_first], 3)} first"
    return [f"{text}."]


def _describe_fragility(ranking: Ranking) -> list[str]:
    """Say how many pairs random weights reverse, and whether that is more than sampling noise explains."""
    if ranking.noise.empty:
        return []
    row, level, unit = (
        ranking.noise.iloc[0],
        ranking.models["confidence_level"].iloc[0],
        weighted_unit(ranking),
    )
    if np.isnan(row["flip_rate"]):
        return []
    observed = f"{share(row['flip_rate'], row['flip_rate_mcse'])}% of pairs"
    if not ranking.complete.is_whole:
        observed += " in the complete table"
    if row["scheme"] != "dirichlet_prompts" and np.isnan(row["noise_flip_rate"]):
        why = f"Too many {unit}s have one prompt to tell that from noise."
        if "gold" in ranking.features:
            why = "That includes the gold labels' own noise, and these data cannot tell how much of it is."
        return [f"Random {unit} weights flip {observed}. {why}"]
    if np.isnan(row["noise_flip_rate"]):
        return [
            f"Random prompt weights flip {observed}. That measures sampling noise, not a weakness by subject."
        ]
    reading = (
        f"so the models' different strengths by {unit} make the ranking more fragile than noise alone would"
        if row["p_value"] <= significance(level)
        else "so these data do not show more fragility than noise gives"
    )
    return [
        f"Random {unit} weights flip {observed}. Noise alone would flip "
        f"{share(row['noise_flip_rate'], row['noise_flip_rate_mcse'])}% (p {p_text(row['p_value'])}), "
        f"{reading}. Each ± is a Monte Carlo SE."
    ]


def _schemes_section(ranking: Ranking) -> list[Block]:
    """Tabulate how far each weighting scheme moves the leaderboard, and say what each scheme is."""
    schemes = ranking.schemes

    def cells(name: str, percentage: bool = False, digits: int = 4) -> Iterator[str]:
        for value, error in zip(schemes[name], schemes[f"{name}_mcse"], strict=True):
            if percentage:
                yield share(value, error) if error > 0 else number(100 * value, 1)
            else:
                yield amount(value, error, digits) if error > 0 else number(value, digits)

    columns: dict[str, Iterable[str]] = {
        "scheme": schemes["scheme"],
        "largest score\nshift ± SE": cells("max_score_shift", digits=ranking.units.digits + 1),
        "largest rank\nshift ± SE": cells("max_rank_shift"),
        "Kendall's\ntau ± SE": cells("kendall_tau"),
        "pairs flipped\n% ± SE": cells("flip_rate", percentage=True),
        "pairs tied\n% ± SE": cells("tie_rate", percentage=True),
        "new leader\n% ± SE": cells("top_changes", percentage=True),
    }
    text = (
        "For a scheme with many weightings, each figure is their mean, ± its Monte Carlo SE where they "
        "are random."
    )
    if schemes["scheme"].eq("medoids").any():
        text += (
            " The schemes from medoids on choose their weights from the scores themselves (Siska et al. "
            "2024): they show what a very different mix can do, and estimate nothing. One that keeps few "
            "prompts ties many models, which inflates its rank shift."
        )
    if "crossed" in ranking.features:
        text += " A prompt's cells are always weighted together."
    meanings = [[name, _scheme_meaning(name, ranking)] for name in schemes["scheme"]]
    return [Text(text), Table.of(columns, name="schemes"), Table(["scheme", "weights"], meanings, (0, 1))]


def _scheme_meaning(scheme: str, ranking: Ranking) -> str:
    """Say how a scheme weights this leaderboard."""
    if scheme == "weights":
        return "your own"
    if scheme in AVERAGES:
        return average_meaning(scheme, ranking.features)
    if ranking.benchmarks is None:
        return weighting.MEANINGS[scheme]
    return weighting.BETWEEN_BENCHMARKS.get(scheme) or f"in each benchmark: {weighting.MEANINGS[scheme]}"


def _neighbours_section(ranking: Ranking) -> list[Block]:
    """Tabulate what would reverse each model and the one ranked next."""
    pairs, names = ranking.pairs, part_words.reweighted_models(ranking)["model"].tolist()
    either = pd.concat([pairs, pairs.assign(a=pairs["b"], b=pairs["a"])])
    pairs = pd.DataFrame({"a": names[:-1], "b": names[1:]}).merge(either)
    columns: dict[str, Iterable[str]] = {
        "a": pairs["a"],
        "b": pairs["b"],
        "shift": map(format_shift, pairs["flip_shift"]),
        "from": pairs["flip_from"].fillna(""),
        "to": pairs["flip_to"].fillna(""),
        "flips %": decimals(100 * pairs["flip_probability"], 1),
        "by noise %": decimals(100 * pairs["noise_flip_probability"], 1),
    }
    first = ranking.noise.iloc[0]
    text = (
        f"Moving the stated share of all weight from the first {weighted_unit(ranking)}s to the last "
        f"ties the pair. The chance of a flip is under {first['scheme']}, with a Monte Carlo SE of at "
        f"most {50 / first['weightings'] ** 0.5:.1f} points. Beside it is the chance if no model had "
        f"strengths by {'cluster' if ranking.benchmarks is None else 'benchmark'}. pairs.csv has every pair."
    )
    table = Table.of(columns, ["b", "from", "to"], name="neighbours")
    return [Heading(f"What would flip neighbours{ranking.complete.scope}"), Text(text), table]


def _whose_scores(ranking: Ranking) -> str:
    """Give words to end the heading of a part that can use only a complete table's or a judge's scores."""
    limits = [] if ranking.complete.is_whole else [f"on {ranking.complete.description}"]
    limits += ["by the judge's scores"] if "gold" in ranking.features else []
    return f" ({', '.join(limits)})" if limits else ""


def _dependence_section(ranking: Ranking) -> list[Block]:
    """Tabulate and explain the dependence tests, if they were run."""
    if (tests := ranking.dependence).empty:
        return []
    rows = [
        [null, statistic, number(observed, 5), number(expected, 5), p_text(p_above), p_text(p_below)]
        for null, statistic, observed, expected, p_above, p_below, _ in tests.to_numpy()
    ]
    shuffles = int(tests["shuffles"].iloc[0])
    text = (
        f"The similarity of prompts' rows of successes, against {counted(shuffles, 'shuffle')}, so p is "
        f"at least {1 / (1 + shuffles):.3g}. "
        + " ".join(f"The {name} null {meaning}." for name, meaning in NULLS.items())
        + " A small p above, the paper's test, means that prompts are more alike than the null allows; "
        "a small p below, less alike. Groups of similar prompts can move mean_cosine either way. "
        "With both margins kept, they raise mean_squared_cosine."
    )
    header = ["null", "statistic", "observed", "expected", "p above", "p below"]
    heading = Heading(f"Do prompts fail together?{_whose_scores(ranking)}")
    return [heading, Text(text), Table(header, rows, (0, 1), name="dependence")]


def _embeddings_section(ranking: Ranking) -> list[Block]:
    """Say whether similar prompts have similar results, if there were embeddings."""
    if ranking.explanation.empty:
        return []
    row, scheme = ranking.explanation.iloc[0], ranking.schemes.set_index("scheme").loc[weighting.EMBEDDED]
    test = "That cannot be tested, as the prompts' results or embeddings are all alike."
    if row["prompts"]:
        verdict = "Yes" if row["mean_correlation"] >= _MIN_CLEAR_CORRELATION else "Slightly"
        verdict = verdict if row["p_value"] <= row["false_discovery_rate"] else "These data do not show it"
        test = (
            f"{verdict}: a prompt's agreement in results with the others has a mean correlation of "
            f"{row['mean_correlation']:.3f} with their similarity by {row['embedder']} (p "
            f"{p_text(row['p_value'])}, from {counted(row['shuffles'], 'shuffle')}; 1 would explain it "
            f"all). The link shows for {row['explained']:,} of {row['prompts']:,} prompts, at a false "
            f"discovery rate of {percent(row['false_discovery_rate'])}."
        )
    ranks = f"ranks by up to {scheme['max_rank_shift']:.0f}" if scheme["max_rank_shift"] else "no rank moves"
    weighted = (
        f"With the {counted(row['clusters'], 'cluster')} found in the embeddings counting equally"
        f"{'' if ranking.benchmarks is None else ' within each benchmark'}, "
        f"{'the corrected ' if 'gold' in ranking.features else ''}scores move by up to "
        f"{scheme['max_score_shift']:.{ranking.units.digits}f}, and {ranks}."
    )
    heading = Heading(f"Do prompts of like meaning have like results?{_whose_scores(ranking)}")
    return [heading, Text(test), Text(weighted)]


def _failures_section(ranking: Ranking) -> Iterator[Block]:
    """List the clusters and prompts that most models fail, unless the scores have no range."""
    clusters, prompts = ranking.failed_clusters, ranking.failed_prompts
    if clusters.empty:
        return
    text = (
        f"Over half of the models fail {clusters['failed_by_most'].sum():,} of "
        f"{clusters['prompts'].sum():,} prompts, and all fail {clusters['failed_by_all'].sum():,}. Those "
        "are worth reading for wrong answer keys. failed_prompts.csv lists them."
    )
    yield Heading(f"Common failures{_whose_scores(ranking)}")
    yield Text(text)
    labels = [] if ranking.benchmarks is None else ["benchmark"]
    if ranking.labelled or labels:
        shown, groups = clusters.head(_MAX_LISTED), [*labels, "cluster"] if ranking.labelled else labels
        columns: dict[str, Iterable[str]] = {name: shown[name] for name in groups}
        for name in ("prompts", "failed_by_most", "failed_by_all"):
            columns[name.replace("_", " ")] = map("{:,}".format, shown[name])
        columns["failed by most %"] = decimals(100 * shown["share"], 1)
        folded = f"The {len(shown)} {groups[-1]}s with the most" if len(shown) > _MAX_UNFOLDED_ROWS else None
        yield Table.of(columns, groups, folded, name="failed_clusters")
    if len(hardest := prompts.head(_MAX_LISTED)):
        columns = {"prompt": hardest["prompt_id"]}
        columns |= {name: hardest[name].fillna("") for name in (*labels, "cluster")}
        columns["models that fail %"] = decimals(100 * hardest["failure_rate"], 0)
        yield Table.of(
            columns, [*labels, "cluster"], f"The {len(hardest)} hardest prompts", name="failed_prompts"
        )
