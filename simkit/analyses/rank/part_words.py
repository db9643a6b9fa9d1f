"""The ranking in each benchmark and under each crossed value, in words and tables."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from simkit.analyses.phrases import decimals
from simkit.analyses.rank.analysis import Ranking
from simkit.core.errors import counted, listed
from simkit.core.formatting import amount, number, p_text, share
from simkit.core.targets import significance
from simkit.report.blocks import Block, Heading, Table, Text

_PROPORTION_DIGITS = 4  # one more than elsewhere, so that close neighbours seldom look tied; a judgement


def score_digits(ranking: Ranking) -> int:
    """Choose the decimals of a ranked score."""
    return _PROPORTION_DIGITS if ranking.units.is_proportion else ranking.units.digits


def reweighted_models(ranking: Ranking) -> pd.DataFrame:
    """Keep the models of the complete table, in their order there, and with their `rank` there."""
    if ranking.complete.is_whole:
        return ranking.models
    models = ranking.models.dropna(subset="complete_rank")
    in_order = ranking.shifts[["model"]].drop_duplicates()
    return in_order.merge(models.assign(rank=models["complete_rank"].astype(int)))


def describe_leaving_out(ranking: Ranking) -> list[str]:
    """Say whether leaving one benchmark out of a suite puts another model first."""
    if (table := ranking.benchmarks) is None:
        return []
    models = reweighted_models(ranking)
    leaders, where = (
        set(models["model"][models["rank"] == 1]),
        "" if ranking.complete.is_whole else " in the complete table",
    )
    firsts = table[table["rank_without"] == 1].groupby("benchmark")["model"]
    changes = [f"without {name}, {listed(own, 2)}" for name, own in firsts if leaders.isdisjoint(own)]
    if not changes:
        return [f"First place{where} holds when any one benchmark is left out."]
    more = f"; and so for {counted(len(changes) - 3, 'more benchmark')}" if len(changes) > 3 else ""
    return [f"Leaving out one benchmark can put another model first{where}: {'; '.join(changes[:3])}{more}."]


def benchmarks_section(ranking: Ranking) -> list[Block]:
    """Tabulate each model's rank in each benchmark of a suite, and its rank without that benchmark."""
    if (table := ranking.benchmarks) is None:
        return []
    header = ["model", "rank in\nthe suite", *table["benchmark"].unique()]
    rows = [
        [str(model), str(rank), *map("{} ({})".format, own["rank"], own["rank_without"])]
        for rank, (model, own) in zip(
            reweighted_models(ranking)["rank"], table.groupby("model", sort=False), strict=True
        )
    ]
    text = (
        "Each model's rank in each benchmark alone, and in brackets its rank in the average of the other "
        "benchmarks. benchmarks.csv has the scores, with their intervals."
    )
    return [
        Heading(f"Ranks by benchmark{ranking.complete.scope}"),
        Text(text),
        Table(header, rows, name="benchmarks"),
    ]


def describe_crossed(ranking: Ranking) -> str:
    """Say how far one crossed value alone moves the ranking, and whether noise explains it."""
    assert ranking.crossed_noise is not None and ranking.crossed_flips is not None
    row, flips = ranking.crossed_noise.iloc[0], ranking.crossed_flips
    if np.isnan(row["flip_rate"]):
        return "The models are all tied over the crossed values together, so there is no order to reverse."
    text = (
        f"Under one crossed value alone, {number(100 * row['flip_rate'], 1)}% of pairs are reversed on "
        f"average, and another model comes first under {flips['new_leader'].sum():,} of the "
        f"{len(flips):,} values."
    )
    if flips["benchmark"].notna().any():
        text = f"The benchmarks differ in their crossed values, so each is ranked on its own. {text}"
    if np.isnan(row["p_value"]):
        return f"{text} That cannot be told from noise, since the values share no cluster or prompt."
    text += (
        f" If the values were interchangeable, noise alone would reverse "
        f"{share(row['noise_flip_rate'], row['noise_flip_rate_mcse'])}% (Monte Carlo SE) and change the "
        f"leader under {row['noise_leader_changes'] * len(flips):.1f}."
    )
    p_value = p_text(row["p_value"])
    if row["p_value"] <= significance(ranking.models["confidence_level"].iloc[0]):
        return (
            f"{text} The reversed gaps are larger than noise gives (p {p_value}), so the order of the models "
            "depends on the value."
        )
    return (
        f"{text} The reversed gaps are not clearly larger than noise gives (p {p_value}), so these data do "
        "not show that the order depends on the value."
    )


def most_reversed(flips: pd.DataFrame, most: int) -> pd.DataFrame:
    """Keep the rows of the `most` crossed values that reverse the most pairs, in their own order."""
    return flips.sort_values("flip_rate", ascending=False, kind="stable").head(most).sort_index()


def value_names(flips: pd.DataFrame) -> list[str]:
    """Name each row's crossed value, after its benchmark unless the name alone already says which that is."""
    rows = list(zip(flips["benchmark"], flips["crossed"], strict=True))
    is_clear = flips["crossed"].is_unique and all(
        pd.isna(own) or value.startswith(own) for own, value in rows
    )
    return [value if is_clear else f"{own}: {value}" for own, value in rows]


def crossed_section(ranking: Ranking, most: int) -> list[Block]:
    """Tabulate who is first and how many pairs are reversed, under up to `most` crossed values."""
    if ranking.crossed is None or ranking.crossed_flips is None:
        return []
    flips, firsts = most_reversed(ranking.crossed_flips, most), ranking.crossed[ranking.crossed["rank"] == 1]
    leaders = firsts.groupby(["benchmark", "crossed"], dropna=False, sort=False)["model"].agg(
        lambda own: own.iloc[0] if len(own) == 1 else f"{len(own):,} tied"
    )
    by_noise = flips[["noise_flip_rate", "noise_flip_rate_mcse"]].to_numpy()
    columns: dict[str, Iterable[str]] = {
        "value": value_names(flips),
        "first": leaders.iloc[flips.index],
        "pairs\nreversed %": decimals(100 * flips["flip_rate"], 1),
        "by noise\n% ± SE": (amount(100 * rate, 100 * error, 2) for rate, error in by_noise),
    }
    blocks: list[Block] = [
        Heading(f"Does the ranking depend on the crossed value{ranking.complete.scope}?"),
        Text(describe_crossed(ranking)),
    ]
    blocks.append(Table.of(columns, ["first"], name="crossed"))
    if len(flips) < len(ranking.crossed_flips):
        blocks.append(Text(f"These {most} values reverse most; crossed_flips.csv, from --out, has all."))
    return blocks
