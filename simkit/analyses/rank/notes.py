"""The notes of a ranking: what could not be tested or proved, and what each part rests on."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from simkit.analyses.phrases import UNBOUNDED_ASSUMPTION
from simkit.analyses.rank.ranked_board import RankedBoard
from simkit.core.errors import counted
from simkit.core.formatting import number
from simkit.core.interval import Interval
from simkit.core.leaderboard import Leaderboard
from simkit.estimators.judge import corrected


def ranking_notes(
    ranked: RankedBoard, models: pd.DataFrame, pairs: Interval, dependence_tested: bool
) -> Iterator[str]:
    """Note pairs that were not tested, rank limits that were not proved, and how the scores were treated."""
    features = ranked.board.outcomes.features
    if len(ranked.groups) == 1:
        yield "There is one cluster, so no weight can move between clusters."
    if len(ranked.groups) == 1 and models["target"].iloc[0] == "new_clusters":
        yield "Rank intervals for new_clusters need at least 2 clusters: try --target new_prompts."
    elif features:
        yield from _pair_notes(pairs)
    if unproved := int((~models[["best_proved", "worst_proved"]]).to_numpy().sum()):
        yield (
            f"Not proved in the time limit: {counted(unproved, 'best or worst rank')}. Each is a limit that "
            "cannot be passed, but may not be reached. Give a higher --time-limit."
        )
    if "gold" in features:
        yield from _gold_notes(ranked)
    if ranked.has_range:
        yield from _failure_notes(ranked, dependence_tested)
    else:
        yield UNBOUNDED_ASSUMPTION
        yield (
            "Left out, since they need a best and a worst possible score: the dependence test, the common "
            "failures, the test of the prompts' meaning and the schemes from medoids on. A finite --range "
            "brings them back."
        )


def _pair_notes(pairs: Interval) -> Iterator[str]:
    """Pass on each distinct reason why pairs have no test, and each distinct warning on their tests."""
    for texts, opening in (
        (pairs.reason, "The rank intervals are wider for want of a test of {}"),
        (pairs.warning, "The rank intervals rest on a doubtful test of {}"),
    ):
        for text, count in pd.Series(np.ravel(texts)).value_counts(sort=False).items():
            if text:
                yield f"{opening.format(counted(count, 'pair'))}: {text}."


def moved_score_note(as_read: Leaderboard, ranked: RankedBoard) -> Iterator[str]:
    """Name the score that moves most, if prompts were dropped from a suite, a crossed or a judged design."""
    board, average, digits = ranked.board, ranked.average, as_read.units.digits
    if not as_read.outcomes.features or board.outcomes.shape[-1] == as_read.outcomes.present.sum():
        return
    own = as_read.outcomes[[as_read.models.index(model) for model in board.models]]
    here, there = ranked.in_own_units(ranked.scores), corrected(own, average).mean(average)
    if (gaps := np.abs(here - there)).max() >= 10.0 ** -(digits + 1):
        most = int(gaps.argmax())
        yield (
            "Every model is scored on the same prompts here, while simkit estimate uses all that a model "
            f"has, so the scores differ. They differ most for {board.models[most]}: "
            f"{number(here[most], digits + 1)} here, and {number(there[most], digits + 1)} there."
        )


def _gold_notes(ranked: RankedBoard) -> Iterator[str]:
    """Say what the corrected ranking assumes, and which parts can use only the judge's scores."""
    yield (
        "The corrected scores hold only if the labelled prompts are a random sample. A reweighted one leans "
        "on the few labels where the weight goes, so it is noisier, and may pass the ends of the range."
    )
    if ranked.has_range:
        yield (
            "The dependence test, the common failures and the test of the prompts' meaning use the judge's "
            "scores alone. The schemes from medoids on are left out, since they pick single prompts, which "
            "may have no label: leave out --gold to see them for the judge."
        )


def _failure_notes(ranked: RankedBoard, dependence_tested: bool) -> Iterator[str]:
    """Say what counts as a failure, unless every score is a 1 for a success or a 0 for a failure."""
    units, is_graded = ranked.board.units, bool((ranked.by_prompt.outcomes.scores % 1).any())
    if not is_graded and units.is_proportion and not units.lower_is_better:
        return
    score = "a prompt's mean over its cells" if ranked.board.crossed else "a score"
    side = "above" if units.lower_is_better else "below"
    text = f"In the report's common failures, {score} {side} {np.mean(units.bounds):g} is a failure."
    if is_graded and dependence_tested:
        by_place = "" if units.is_proportion else ", whose chance of success is its place in the range"
        text += f" Its dependence test draws one outcome for each score{by_place}."
    yield text
