"""The command `simkit audit`: its help, its own flags and what it runs."""

from argparse import Namespace
from collections.abc import Sequence

from simkit.analyses.command import METHOD_SETTING, AnalysisCommand, Flag, build_methods


def _prepare(args: Namespace) -> None:
    """Build the methods that were named, and read the model of --against even if --model leaves it out."""
    build_methods(args, for_differences_too=True)
    if args.model and args.against is not None:
        args.model.append(args.against)


def _announce_many_models(models: Sequence[str]) -> str | None:
    """Say how to pick models if there are more than two, since each is slow to audit."""
    picking = "--model NAME picks one, and given twice picks a pair"
    return f"Auditing {len(models)} models in turn; {picking}." if len(models) > 2 else None


COMMAND = AnalysisCommand(
    summary="which interval covers on benchmarks like yours",
    examples=(
        "simkit audit results.csv --model mine --out audit",
        "simkit audit results.csv --model new --against old",
    ),
    flags=[
        Flag(
            "--method M,...",
            "for scores or differences; default all but anytime and the slow; see `simkit list methods`",
            action="append",
        ),
        METHOD_SETTING,
        Flag("--replications N", "benchmarks to simulate for each scenario (default 2000)", type=int),
        Flag("--against MODEL", "audit each other model's score less this one's (default: up to 6 pairs)"),
    ],
    title="Which interval covers?",
    figures=r"(coverage|likeness|differences)(-\d+)?",
    prepare=_prepare,
    announce=_announce_many_models,
    progress_label="Auditing",
    hint_without_out="--out DIR adds figures, checks of the fit, and a methods paragraph for a paper.",
)
