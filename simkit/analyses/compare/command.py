"""The command `simkit compare`: its help, its own flags and what it runs."""

from argparse import ArgumentTypeError, Namespace
from contextlib import suppress
from operator import attrgetter

from simkit.analyses.command import (
    METHOD_SETTING,
    PASS_K,
    AnalysisCommand,
    Flag,
    FlagHeading,
    build_difference,
)
from simkit.core.errors import InputError
from simkit.core.targets import ALTERNATIVES


def _margin(text: str) -> float:
    """Parse a margin, and explain the scale to someone who gave a percentage."""
    with suppress(ValueError):
        return float(text)
    raise ArgumentTypeError(f"{text!r} is not a number in the scores' units (for 3% of prompts, give 0.03)")


def _prepare(args: Namespace) -> None:
    """Build the method, and have the baseline read too if --model names only the candidates."""
    build_difference(args)
    if args.model and args.against is not None:
        if set(args.model) == {args.against}:
            raise InputError(
                f"--model chooses the candidates, and {args.against} is the baseline: name another model, or "
                "leave --model out"
            )
        args.model.append(args.against)


COMMAND = AnalysisCommand(
    summary="which models differ: paired, clustered tests of one pair or all; or a release gate",
    examples=(
        "simkit compare results.csv",
        "simkit compare results.csv --model new --model old",
        "simkit compare results.csv --against old --margin 0.01    # exits with 0, 3 or 4",
    ),
    flags=[
        Flag("--method M", "default robust; see `simkit list methods`", default="robust"),
        METHOD_SETTING,
        Flag(
            "--adjustment",
            "for testing several pairs; default step_down for the two-sided tests of robust, else holm",
            choices=["step_down", "holm"],
        ),
        PASS_K,
        FlagHeading("against a baseline"),
        Flag(
            "--against MODEL",
            "the baseline, by its name in the results: gives each other model's score less this one's. "
            "--model then chooses the candidates",
        ),
        Flag(
            "--margin D",
            "exit with 0 if no model is worse by more than D (0.01 is one point), 3 if one is, and 4 if that "
            "is unclear. A model that lacks some of the baseline's rows cannot pass without --missing",
            type=_margin,
        ),
        Flag("--alternative", "greater gives lower limits alone, and less upper ones", choices=ALTERNATIVES),
    ],
    title="Which models differ?",
    figures=r"(differences|benchmarks|passes)(-\d+)?|verdicts",
    other_target=", or with --margin new_prompts",
    prepare=_prepare,
    exit_status=attrgetter("exit_status"),
)
