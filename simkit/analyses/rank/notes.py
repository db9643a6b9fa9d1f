"""The notes of a ranking: what could not be proved, and what each part rests on."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from simkit.analyses.phrases import UNBOUNDED_ASSUMPTION
from simkit.analyses.rank.ranked_board import RankedBoard
from simkit.core.errors import counted
from simkit.core.formatting import number
from simkit.core.leaderboard import Leaderboard
from simkit.core.targets import Average
from simkit.estimators.judge import corrected
from simkit.ranking.bounds import MODELS_PER_SECOND, models_searched


def ranking_notes(board: Leaderboard) -> Iterator[str]:
    """Say what the ranks of corrected or unbounded scores assume."""
    if "gold" in board.outcomes.features:
        yield (
            "The corrected scores hold only if the labelled prompts are a random sample. A reweighted one "
            "leans on the few labels where the weight goes, so it is noisier, and may pass the ends of the "
            "range."
        )
    if "unbounded" in board.outcomes.features:
        yield UNBOUNDED_ASSUMPTION


def stability_notes(
    ranked: RankedBoard, limits: pd.DataFrame, time_limit: float, dependence_tested: bool
) -> Iterator[str]:
    """Note the best and worst ranks that were not proved, and how the other parts treated the scores."""
    if len(ranked.groups) == 1:
        yield "There is one cluster, so no weight can move between clusters."
    if unproved := int((~limits[["best_proved", "worst_proved"]]).to_numpy().sum()):
        mend = "Give a higher --time-limit."
        if (searched := models_searched(len(limits), time_limit)) < len(limits):
            mend = (
                f"Among so many models only the first {searched} get time: for all, give a --time-limit of "
                f"at least {math.ceil(len(limits) / MODELS_PER_SECOND)}."
            )
        yield (
            f"Not proved in the time limit: {counted(unproved, 'best or worst rank')}. Each is a limit that "
            f"cannot be passed, but may not be reached. {mend}"
        )
    if not ranked.has_range:
        yield (
            "Left out, since they need a best and a worst possible score: the dependence test, the common "
            "failures, the test of the prompts' meaning and the schemes from medoids on. A finite --range "
            "brings them back."
        )
        return
    if ranked.judged.gold is not None:
        yield (
            "The dependence test, the common failures and the test of the prompts' meaning use the judge's "
            "scores alone. The schemes from medoids on are left out, since they pick single prompts, which "
            "may have no label: leave out --gold to see them for the judge."
        )
    yield from _failure_notes(ranked, dependence_tested)


def moved_score_note(as_read: Leaderboard, board: Leaderboard, average: Average) -> Iterator[str]:
    """Name the score that moves most, if prompts were dropped from a suite, a crossed or a judged design."""
    if not as_read.outcomes.features or board.outcomes.shape[-1] == as_read.outcomes.present.sum():
        return
    own, digits = (
        as_read.outcomes[[as_read.models.index(model) for model in board.models]],
        as_read.units.digits,
    )
    here, there = (corrected(each, average).mean(average) for each in (board.outcomes, own))
    if (gaps := np.abs(here - there)).max() >= 10.0 ** -(digits + 1):
        most = int(gaps.argmax())
        yield (
            "Every model is scored on the same prompts here, while simkit estimate uses all that a model "
            f"has, so the scores differ. They differ most for {board.models[most]}: "
            f"{number(here[most], digits + 1)} here, and {number(there[most], digits + 1)} there."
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
