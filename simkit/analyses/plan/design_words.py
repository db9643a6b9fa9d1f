"""Phrases for a plan's goal and designs, in the user's own units and nouns."""

from typing import Any

import pandas as pd

from simkit.analyses.phrases import population
from simkit.analyses.plan.analysis import Plan
from simkit.core.errors import counted
from simkit.core.formatting import amount, number, percent, share
from simkit.core.nouns import plural
from simkit.core.score_format import ScoreFormat
from simkit.planning.designs import Counts

Row = dict[Any, Any]

_FEATURE_COLUMNS = {"crossed": "crossed_cost", "gold": "gold_cost", "benchmarks": "benchmarks"}
"""The column that `Plan.assumptions` has only if the pilot has each feature."""


class PlanWording:
    """Describes the rows of one plan's tables of designs."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.facts = plan, plan.assumptions.iloc[0]
        self.rows = by_kind(plan.designs)
        self.answer = self.rows[plan.designs["kind"][0]]
        self.features = [name for name, column in _FEATURE_COLUMNS.items() if column in plan.assumptions]
        self.clustered, self.is_suite = bool(self.facts["clustered"]), "benchmarks" in self.features
        self.seeks_width, self.seeks_least = (self.facts["goal"] == kind for kind in ("width", "least"))
        self.goal_size = self.answer["wanted_width" if self.seeks_width else "delta"]
        self.form = ScoreFormat.of(plan.units, [self.goal_size])
        self.subject = "the suite" if self.is_suite else "the benchmark"
        self.nouns = {
            "clusters": plan.nouns.cluster if self.clustered else "prompt",
            "prompts": "prompt",
            "crossed_values": plan.nouns.crossed,
            "generations": "generation",
            "gold_labels": "gold label",
        }
        """What each count counts. Without clusters, each prompt is a cluster of its own."""

    def speaks_for(self, target: str | None = None) -> str:
        """Name the population of a target, which is by default the plan's."""
        target = target or self.facts["target"]
        labelled = self.clustered and not (target == "new_prompts" and self._has_one_cluster)
        return population(target, labelled, self.features, self.plan.nouns)

    @property
    def _has_one_cluster(self) -> bool:
        """Whether all the pilot's prompts have the same label, so that a reader sees no clusters in them."""
        return not self.is_suite and "pilot" in self.rows and self.rows["pilot"]["clusters"] == 1

    def goal(self, target: str | None = None) -> str:
        """State the goal as a phrase that follows "to", such as "detect a difference of 3 points ..."."""
        level, in_percent = percent(self.facts["confidence_level"]), self.form.in_percent
        size = f"{self.goal_size * (100 if in_percent else 1):,.10g}"
        if self.seeks_least:
            size = f"about {self.form.bare(self.goal_size)}"
        if in_percent:
            size += " percentage point" if size == "1" else " percentage points"
        score = "the suite's average" if self.is_suite else "the"
        score += " gold score" if "gold" in self.features else " score"
        where = f"on {self.speaks_for(target)}"
        if self.facts["average"] == "macro" and self.clustered:
            where += f" (counting every {self.nouns['clusters']} the same)"
        if self.seeks_width:
            what = score if self.facts["quantity"] == "score" else f"two models' difference in {score}"
            return f"give a {level} interval {size} wide for {what} {where}"
        what = f" in {score}" if self.is_suite or "gold" in self.features else ""
        power = percent(self.facts["wanted_power"])
        return f"detect a difference of {size}{what} {where}, with {power} power at {level} confidence"

    def figure(self, row: Row) -> str:
        """Write a design's width or power for a table, with the Monte Carlo SE if it was simulated."""
        if not self.seeks_width:
            power = row["power"]
            return share(power, row["power_mcse"]) if row["replications"] else number(100 * power, 1)
        scale, decimals = 100 if self.form.in_percent else 1, self.form.decimals + 1
        width, error = scale * row["width"], scale * row["width_mcse"]
        return amount(width, error, decimals) if row["replications"] else number(width, decimals)

    def achieved(self, row: Row) -> str:
        """Name a design's power or mean width for a sentence, as in "a power of 81.2% (±0.4)"."""
        value, _, error = self.figure(row).partition(" ± ")
        points = " points" if self.form.in_percent else ""
        text = f"an average width of {value}{points}" if self.seeks_width else f"a power of {value}%"
        return f"{text} (±{error})" if error else text

    def state(self, row: Row) -> str:
        """Say what the pilot's own design detects or how wide it is, as a phrase that follows its subject."""
        if self.seeks_width:
            return f"gives {self.achieved(row)}"
        if pd.isna(row["detectable"]):
            return "is too small to detect any difference that often"
        return f"detects a difference of about {self.form.gap(row['detectable'])}"

    def count(self, name: str, count: int) -> str:
        """Write one count with its noun, as in "12 subjects" or "20 prompts in each subject"."""
        text = counted(count, self.nouns[name])
        if name == "prompts":
            return f"{text} in each {self.nouns['clusters']}"
        if name == "generations":
            return f"{text} for each prompt"
        return f"{text} in the average benchmark" if self.is_suite and name != "gold_labels" else text

    def unlimited(self, row: Row) -> str:
        """Name the counts that nothing limits in a design that cannot meet the goal, if there are any."""
        return " and ".join(plural(noun) for name, noun in self.nouns.items() if pd.isna(row.get(name, 0)))

    def design(self, row: Row) -> str:
        """Give a design's numbers of clusters, prompts, crossed values, generations and gold labels."""
        text = counted(row["clusters"], self.nouns["clusters"])
        if self.clustered:
            uneven = not self.is_suite and row["clusters"] * row["prompts"] != row["total_prompts"]
            text += f" of {'about ' if uneven else ''}{counted(row['prompts'], 'prompt')}"
        if "crossed_values" in row:
            text += f" under {counted(row['crossed_values'], self.nouns['crossed_values'])}"
        if self.is_suite:
            text += f" in the average benchmark ({counted(row['total_prompts'], 'prompt')} in all)"
        extras = [self.count("generations", row["generations"])]
        if "gold_labels" in row:
            extras.append(counted(row["gold_labels"], "gold label"))
        if row["equalised"]:
            extras.append(self.equality(row))
        return f"{text}, with {' and '.join(extras)}"

    def equality(self, row: Row) -> str:
        """Say which counts a design has the same everywhere, though the pilot does not."""
        return " and ".join(
            f"equally many {plural(self.nouns[name])} in every "
            + (self.nouns["clusters"] if name == "prompts" else "benchmark")
            for name in row["equalised"].split(", ")
        )

    def action(self, row: Row) -> str:
        """Say what to do to get a design: "add ..." if it extends the pilot, and else "run ..."."""
        adds = any(row.get(f"added_{name}", 0) > 0 for name in Counts._fields)
        if "pilot" not in self.rows or row["equalised"] or not adds:
            return f"run {self.design(row)}"
        alike = "" if row["added_prompts"] < 0 else " like the present ones"
        places = {
            "clusters": alike,
            "prompts": "" if row["clusters"] == 1 else f" to each {self.nouns['clusters']} on average",
            "crossed_values": "",
            "generations": " to each prompt",
            "gold_labels": " at random" + (" for each model" if self.facts["quantity"] != "score" else ""),
        }
        steps, more, fewer = [], [], []
        if self.is_suite:
            steps = self._enlargement(row)
            places = {name: places[name] for name in ("generations", "gold_labels")}
        for name, where in places.items():
            if (added := row.get(f"added_{name}", 0)) > 0:
                span = f"from {row[name] - added:,} to {row[name]:,}"
                more.append(f"{counted(added, self.nouns[name])}{where} ({span})")
            elif added < 0:
                fewer.append(f"{self.count(name, row[name])} in place of {row[name] - added:,}")
        steps += [f"add {' and '.join(more)}"] if more else []
        return ", and ".join(steps) + (f", with only {' and '.join(fewer)}" if fewer else "")

    def _enlargement(self, row: Row) -> list[str]:
        """Say by what factor every benchmark of a suite must grow, unless they all stay as they are."""

        def times(name: str, noun: str) -> str:
            factor = row[name] / (row[name] - row[f"added_{name}"])
            return f"{factor:,.{2 if factor < 10 else 1}f} times as many {plural(noun)}"

        parts, total, cluster = [], row["total_prompts"], self.nouns["clusters"]
        if row["added_clusters"] or row["added_prompts"]:
            span = f"from {total - row['added_total_prompts']:,} to {total:,} in all"
            groups = times("clusters", cluster) if row["added_clusters"] else f"the same {plural(cluster)}"
            parts.append(f"{times('total_prompts', 'prompt')} ({span})" + f" in {groups}" * self.clustered)
        if row.get("added_crossed_values"):
            parts.append(times("crossed_values", self.nouns["crossed_values"]))
        return [f"give every benchmark {' and '.join(parts)}"] if parts else []

    def result_and_cost(self, row: Row) -> str:
        """Say what a design achieves, what must still be bought, and what it costs in all."""
        cost = f"{format_cost(row['cost'])} {row['cost_unit']}"
        if row["added_cost"] < row["cost"]:
            added = f"{format_cost(row['added_cost'])} {row['cost_unit']}"
            cost = f"{added} beyond the pilot, or {format_cost(row['cost'])} in all"
        return f"That gives {self.achieved(row)}, and costs {cost}."

    def label(self, kind: str) -> str:
        """Name a kind of design in a few words, for a table's row or a figure's legend."""
        clusters, crossed = (plural(self.nouns[name]) for name in ("clusters", "crossed_values"))
        if kind == "pilot_size":
            added = self.rows[kind]["added_clusters"]
            if "pilot_crossed" in self.rows:  # which already chooses the clusters
                added, clusters = self.rows[kind]["added_crossed_values"], crossed
            change = "more" if pd.isna(added) or added > 0 else "fewer" if added else "as many"
            return f"{change} {clusters}"
        if kind == "pilot_clusters":
            added = self.rows[kind]["added_prompts"]
            grown = "more prompts" if self._has_one_cluster else f"larger {clusters}"
            return grown if pd.isna(added) or added > 0 else f"same {clusters}"
        if kind == "cheapest":
            if pd.isna(self.rows[kind]["cost"]):
                return "largest allowed"
            return "redesigned" if "pilot" in self.rows else "the plan"
        return {
            "pilot": "as it is",
            "pilot_prompts": "same prompts",
            "pilot_crossed": f"same {crossed}",
            "given": "as you set it",
            "formula": "textbook formula",
            "gold_alone": "without the judge",
            "cautious": "cautious",
        }[kind]


def by_kind(designs: pd.DataFrame) -> dict[str, Row]:
    """List a table's designs by their kind."""
    return {row["kind"]: row for row in designs.to_dict("records")}


def is_same_design(first: Row, second: Row) -> bool:
    """Say whether two rows have the same design and cost. Unreachable ones have no cost, and never do."""
    return bool(first["cost"] == second["cost"]) and all(
        first.get(name) == second.get(name) for name in (*Counts._fields, "equalised")
    )


def format_cost(cost: float) -> str:
    """Write a cost in whole units, or to three digits if it is small. An unreachable design has none."""
    return "–" if pd.isna(cost) else f"{cost:,.0f}" if cost >= 100 else f"{cost:.3g}"
