"""The answer that `compare` opens with, and the cautions that must go with it."""

from collections.abc import Iterator

import pandas as pd

from simkit.analyses.compare.analysis import Comparison
from simkit.analyses.compare.gate import is_for_narrower_target
from simkit.analyses.compare.gate_rule import default_target_note
from simkit.analyses.compare.pair_words import PairWords, Row
from simkit.analyses.phrases import ANYTIME_ASSUMPTION, HIGHER_IS_BETTER, UNBOUNDED_ASSUMPTION, direction_note
from simkit.core.errors import counted, listed
from simkit.core.glossary import as_subject, explained
from simkit.report.blocks import Text

_SIDES = {"greater": "higher", "less": "lower"}


def words_for(comparison: Comparison) -> PairWords:
    """Prepare the phrases for a comparison's rows."""
    tables = [table for name, table in comparison.tables().items() if name != "gate"]
    return PairWords(tables, comparison.units, comparison.labelled, comparison.features, comparison.nouns)


def answer(comparison: Comparison, words: PairWords) -> list[Text]:
    """State the main finding. A gate's decision has a line to itself, so that a script can take it whole."""
    table = comparison.differences
    if comparison.gate is not None:
        decision, (reason, *evidence) = comparison.gate["decision"].iloc[0], comparison.grounds
        advice = [Text(comparison.gate["advice"].iloc[0])] if decision == "unclear" else []
        opening = Text(f"{decision.upper()}: {reason}", strong=True, one_line=True)
        return [opening, *(Text(each, strong=True) for each in evidence), *advice]
    if len(table) == 1:
        text = _one_pair(comparison, words)
    elif (table["verdict"] == "no test").all():
        text = "No pair of models could be tested."
    else:
        text = _candidates(table, words) if comparison.has_baseline else _many_pairs(comparison, words)
        if doubted := int((table["warning"] != "").sum()):
            text = f"{text[:-1]}, but {counted(doubted, 'test')} (marked !) cannot be trusted."
    return [Text(text, strong=True)]


def _one_pair(comparison: Comparison, words: PairWords) -> str:
    """Give the observed difference of two models, then its interval and which model is better."""
    row = words.first
    if pd.isna(row["difference"]):
        return f"{row['a']} and {row['b']} cannot be compared: {row['reason']}."
    corrected = "After correction by the gold labels, " if "gold" in words.used else ""
    observed = f"{corrected}{row['a']} scores {words.observed(row)} {_sample(comparison, words)}."
    if row["verdict"] == "no test":
        return f"{observed} That difference could not be tested."
    if row["warning"]:
        return f"{observed} Its interval is not to be trusted, for the reason under the table."
    direction = " (lower is better)" if words.units.lower_is_better else ""
    return f"{observed} On {words.population}, {words.expected(row)}, {_conclusion(row, words)}{direction}."


def _sample(comparison: Comparison, words: PairWords) -> str:
    """Name what the difference of two models was measured on, as in "on these 14 subjects"."""
    row = words.first
    if comparison.benchmarks is not None and len(comparison.benchmarks) > 1:
        return f"on average over these {len(comparison.benchmarks):,} benchmarks"
    if words.labelled and row["target"] == "new_clusters" and comparison.shared_clusters > 1:
        return f"on these {counted(comparison.shared_clusters, words.nouns.cluster)}"
    return f"on these {row['prompts']:,} prompts" if row["prompts"] > 1 else "on this one prompt"


def _conclusion(row: Row, words: PairWords) -> str:
    """Give the verdict as a clause, which says so if the method's test disagrees with its interval."""
    is_shown = row["verdict"] != "unclear"
    link = "so" if is_shown == (row["low"] > 0 or row["high"] < 0) else "but by the test's p-value"
    if is_shown:
        winner = "it" if row["verdict"] == "a better" else row["b"]
        return f"{link} {winner} is the better model"
    if row["alternative"] == "two-sided":
        return f"{link} these data do not show which model is better"
    return f"{link} these data do not show that it scores {_SIDES[row['alternative']]}"


def _candidates(table: pd.DataFrame, words: PairWords) -> str:
    """Say how many candidates are shown to be better than the baseline, and how many worse."""
    first, verdicts = words.first, table["verdict"][table["verdict"] != "no test"]
    if first["alternative"] == "two-sided":
        ahead, behind = (_number((verdicts == f"{side} better").sum()) for side in "ab")
        found = f"{ahead} to be better than {first['b']} and {behind} to be worse"
    else:
        side = _SIDES[first["alternative"]]
        found = f"{_number((verdicts != 'unclear').sum())} to score {side} than {first['b']}"
    tested = counted(len(verdicts), "candidate" if len(verdicts) == len(table) else "tested candidate")
    return f"Of {tested}, these data show {found}. The verdicts hold {_confidence(words)}."


def _many_pairs(comparison: Comparison, words: PairWords) -> str:
    """Say how the model with the best score fares against the rest, and how many pairs differ."""
    table = comparison.differences
    compared = set(table.loc[table["difference"].notna(), ["a", "b"]].to_numpy().ravel())
    scores = dict(zip(comparison.models, comparison.own_scores, strict=True))
    best, second, *_ = (model for model in scores if model in compared)
    opening = ""
    if left_out := [model for model in scores if model not in compared]:
        opening = f"Leaving out {listed(left_out, 3)}, which could not be compared, "
    own = table["verdict"][(table["a"] == best) & table["b"].isin(compared)]
    behind = f" and worse than {losses:,}" if (losses := (own == "b better").sum()) else ""
    wins = (own == "a better").sum()
    beaten = f"{'all' if wins == len(own) else f'{wins:,} of the'} {len(own):,} other models"
    if wins == len(own) == 2:
        beaten = "both other models"
    standing = f"is shown to be better than {beaten}{behind}"
    if not wins:
        standing = f"is not shown to be better than any of the {len(own):,} other models"
        standing += f", and is shown to be worse than {losses:,}" if losses else ""
    if len(own) == 1:
        standing = f"is {'' if wins or losses else 'not '}shown to be {'worse' if losses else 'better'}"
        standing += f" than {second}"
    has = "has" if round(scores[best] - scores[second], 12) else "shares"
    score = "corrected score" if "gold" in words.features else "score"
    verdicts = table["verdict"][table["verdict"] != "no test"]
    found = _differences_in(verdicts, "pair" if len(verdicts) == len(table) else "tested pair")
    return (
        f"{opening}{best} {has} the best {score}, and {standing}. These data show {found}, "
        f"{_confidence(words)}."
    )


def _differences_in(verdicts: "pd.Series[str]", noun: str) -> str:
    """Count the verdicts that show a difference, as in "a difference in 2 of the 3 pairs"."""
    found = verdicts.str.endswith("better").sum()
    if len(verdicts) == 1:
        return f"{'a' if found else 'no'} difference in the one {noun}"
    return f"a difference in {_number(found)} of the {counted(len(verdicts), noun)}"


def _number(count: int) -> str:
    return f"{count:,}" if count else "none"


def _confidence(words: PairWords) -> str:
    return f"with {words.level} confidence, for the average on {words.population}"


def off_target(comparison: Comparison, words: PairWords) -> Iterator[str]:
    """Warn if the method was built for another target. A gate may rest on one that draws more again."""
    if words.is_on_target:
        return
    first = words.first
    opening, asked = f"{as_subject(first['method'])} speaks for {words.population}", first["target"]
    if comparison.gate is None or is_for_narrower_target(first["built_for"], asked, words.has_groups):
        yield f"{opening}. Do not read it as a test for {words.population_of(asked)}."
    else:
        yield f"{opening}, which is a harder test than the gate needs."


def cautions_on_answer(comparison: Comparison, words: PairWords) -> Iterator[str]:
    """Give the sentences that change how the answer may be used, and name any choice but the usual ones."""
    first, method = words.first, words.first["method"]
    is_said = words.units.lower_is_better and len(comparison.differences) == 1 and comparison.gate is None
    if not is_said and (direction := direction_note(words.units, words.features)):
        yield direction.strip()
    elif comparison.gate is not None:
        yield HIGHER_IS_BETTER
    yield from default_target_note(comparison, words)
    if first["average"] == "macro" and words.labelled:
        within = "Within a benchmark, every" if "benchmarks" in words.features else "Every"
        yield f"{within} {words.nouns.cluster} counts the same, whatever its size."
    if method == "anytime" and not words.ignored:
        yield ANYTIME_ASSUMPTION
    elif method != "robust" and words.is_on_target and not words.ignored:
        yield f"The method is {explained(method)}."
    yield from off_target(comparison, words)
    if "crossed" in words.ignored:
        yield (
            f"{as_subject(method)} does not allow for the differences between {words.nouns.crossed_values}, "
            "so its intervals may be much too narrow."
        )
    if "gold" in words.ignored:
        yield f"{as_subject(method)} does not use the gold labels, so these are the judge's differences."
    if "gold" in words.used:
        yield "The correction by gold labels holds only if the labelled prompts are a random sample."
    if "unbounded" in words.features and method == "robust":
        yield UNBOUNDED_ASSUMPTION
    if comparison.gate is not None:
        table = comparison.differences
        if len(worse := table["a"][(table["decision"] == "pass") & (table["verdict"] == "b better")]):
            yield (
                f"These data show {listed(worse, 5)} to be worse than {first['b']} overall, but by less than "
                "the margin."
            )


def benchmarks_finding(comparison: Comparison) -> Iterator[str]:
    """Say in how many tests on single benchmarks the models differ, and how many go against the order."""
    if comparison.benchmarks is None or comparison.gate is not None:
        return
    tested = comparison.benchmarks[comparison.benchmarks["verdict"] != "no test"]
    if tested.empty:
        return
    text = f"Within single benchmarks, these data show {_differences_in(tested['verdict'], 'test')}."
    if not comparison.has_baseline:  # only a pair with an average has a model with the worse one
        tested = tested.merge(comparison.differences.dropna(subset="difference")[["a", "b"]])
    if behind := int((tested["verdict"] == "b better").sum()):
        winner = "the baseline" if comparison.has_baseline else "the model with the worse average"
        text += f" In {behind:,} of those, {winner} is the better one."
    yield text
