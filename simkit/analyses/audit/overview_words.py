"""The answer and the table of an audit of several scores and differences."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from simkit.analyses.audit.verdict_words import (
    CLOSE_CALL,
    CLOSE_VERDICTS,
    DEFAULT_NOT_AUDITED,
    Audited,
    is_close_call,
)
from simkit.core.errors import counted, listed
from simkit.core.formatting import SIMULATION_ERROR, percent, share
from simkit.core.glossary import as_label, explained
from simkit.report.blocks import Table

_VERDICTS = {(True, False): "yes", (True, True): "yes?", (False, True): "no?", (False, False): "no"}
"""By whether the interval qualifies, and whether that is a close call."""
_USUAL = {"score": "clt", "difference": "paired"}
"""The method that most reports use for each, with which the overview compares the default."""


def overall_answer(audited: Sequence[Audited]) -> str:
    """Say in two sentences for how many scores and differences the interval holds."""
    first, hardest = audited[0], min(audited, key=lambda each: each.chosen["worst_coverage"])
    subject = f"simkit's default {first.level} interval"
    if not first.chosen["is_default"]:
        subject = f"The best {first.level} interval among those audited"
    verdicts = [
        ("probably " if any(is_close_call(each.chosen) for each in own) else "")
        + _holds_for(sum(each.chosen["qualifies"] for each in own), len(own), noun)
        for noun, own in _by_noun(audited).items()
    ]
    if all(each.chosen["qualifies"] for each in audited):
        verdicts[1:] = [each.removeprefix("holds ") for each in verdicts[1:]]
    where = "In the hardest simulation"
    if not hardest.chosen["qualifies"]:
        probably = "probably " if is_close_call(hardest.chosen) else ""
        where = f"It {probably}falls short for {hardest.name}: in the hardest simulation"
    return (
        f"{subject} {' and '.join(verdicts)}. {where} it contained the true value{first.scope} "
        f"{hardest.worst} of the time, and simkit accepts {first.bar} or more."
    )


def overall_advice(audited: Sequence[Audited]) -> str:
    """Say what to do where the interval falls short or only just holds, or else nothing."""
    sentences = []
    for own in _by_noun(audited).values():
        if short := [each for each in own if each.chosen["is_default"] and not each.chosen["qualifies"]]:
            names = listed([each.name for each in short], 3)
            hardest = min(short, key=lambda each: each.chosen["worst_coverage"])
            sentences.append(f"The interval may be too narrow for {names}. {_remedy(short)}")
            sentences.append(hardest.hardest_case(hardest.name, with_false_positives=False))
    if any(each.chosen.get("chosen_as") in ("neighbours", "lopsided") for each in audited):
        sentences.append("Not every pair of models was audited. For another, give --model A --against B.")
    if close := sum(is_close_call(each.chosen) for each in audited):
        bar = CLOSE_CALL.format(audited[0].bar)
        sentences.append(f"For {close:,} of the {len(audited):,}, the worst coverage is {bar}")
    return " ".join([*sentences, *([] if audited[0].chosen["is_default"] else [DEFAULT_NOT_AUDITED])])


def usual_methods(audited: Sequence[Audited]) -> str:
    """Say for how many scores and differences the usual methods hold, if those were audited."""
    clauses = []
    for noun, own in _by_noun(audited).items():
        rows = pd.concat([each.methods for each in own])
        if len(usual := rows[rows["method"] == _USUAL[noun]]):
            count = _holds_for(int(usual["qualifies"].sum()), len(usual), noun)
            clauses.append(f"{explained(_USUAL[noun])} {count}")
    return f"By comparison, {', and '.join(clauses)}." if clauses else ""


def overview_table(audited: Sequence[Audited], name: str, with_false_positives: bool = False) -> Table:
    """Tabulate whether the chosen interval holds for each score and difference."""
    first, rows = audited[0], [each.chosen for each in audited]
    columns = {"model": [row["a" if "a" in row else "model"] for row in rows]}
    if has_pairs := any("b" in row for row in rows):
        columns["compared with"] = [row.get("b", "") for row in rows]
    if not first.chosen["is_default"]:
        columns["method"] = [as_label(row["method"]) for row in rows]
    columns["holds"] = [_VERDICTS[bool(row["qualifies"]), is_close_call(row)] for row in rows]
    rates = {"worst\ncoverage": "worst_coverage"}
    if with_false_positives:
        rates["false\npositives"] = "false_positive_rate"
    for header, rate in rates.items():
        columns[f"{header}\n% ± SE"] = [share(row[rate], row[f"{rate}_mcse"]) for row in rows]
    columns[f"{first.level} interval"] = [each.interval() for each in audited]
    levels = [row["raised_level"] for row in rows]
    if is_raised := pd.notna(levels).any():
        columns["level\nneeded"] = ["–" if pd.isna(level) else percent(level) for level in levels]
    close = [CLOSE_VERDICTS.format(first.bar)] if any(map(is_close_call, rows)) else []
    return replace(
        Table.of(columns, ["compared with", "method", "holds"], name=name),
        caption=f"How often simulated {first.level} intervals contained the true value{first.scope}",
        legend=" ".join([*_legend(has_pairs, bool(is_raised)), *close]),
    )


def _legend(has_pairs: bool, is_raised: bool) -> Iterator[str]:
    """Yield a sentence on each column of an overview that does not explain itself."""
    if has_pairs:
        yield "A row with two models is for their difference."
    yield (
        "Coverage is how often the interval contained the true value. The table gives the worst of several "
        "simulated scenarios that are consistent with your data."
    )
    yield SIMULATION_ERROR
    if is_raised:
        yield "The level needed is the confidence level at which the interval covered often enough."


def _by_noun(audited: Sequence[Audited]) -> dict[str, list[Audited]]:
    """Part the scores from the differences."""
    return {each.noun: [other for other in audited if other.noun == each.noun] for each in audited}


def _holds_for(part: int, whole: int, noun: str) -> str:
    """Say for how many scores or differences a method holds, as in "holds for 2 of the 3 scores"."""
    if part not in (0, whole):
        return f"holds for {part:,} of the {counted(whole, noun)}"
    every = {1: f"the {noun}", 2: f"both {noun}s"}.get(whole, f"all {counted(whole, noun)}")
    return f"{'holds' if part else 'falls short'} for {every}"


def _remedy(short: list[Audited]) -> str:
    """Say what to do about the scores, or the differences, for which the default falls short."""
    levels, more = [each.chosen["raised_level"] for each in short], f"run more {short[0].drawn_afresh}"
    if pd.isna(levels).all():
        return f"No higher --confidence-level was found that would be enough, so {more}."
    if pd.isna(levels).any():
        return f"Use the level needed, where the table has one, or {more}."
    return f"To be safe there, run simkit {short[0].command} with --confidence-level {max(levels):g}."
