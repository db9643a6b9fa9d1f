"""The command `simkit estimate`: its help, its own flags and what it runs."""

from simkit.analyses.command import (
    METHOD_SETTING,
    PASS_K,
    AnalysisCommand,
    Flag,
    FlagHeading,
    build_methods,
    proportion,
)
from simkit.core.targets import ALTERNATIVES

COMMAND = AnalysisCommand(
    summary="an interval for each model's score that allows for clusters",
    examples=(
        "simkit estimate results.csv    # columns: model,prompt_id,cluster,score",
        "simkit estimate results.csv --method clt,robust --cluster subject --out report",
        "simkit estimate attacks.csv --alternative less    # the rate is at most ...",
        "simkit estimate refusals.csv --threshold 0.95",
        "simkit estimate suite.csv --benchmark task --crossed template --gold human",
        "simkit estimate usage.csv --score tokens --range 0,inf --lower-is-better",
    ),
    flags=[
        Flag("--method M,...", "default robust; `simkit list methods` shows them all", action="append"),
        Flag("--alternative", "less gives upper limits alone, and greater lower ones", choices=ALTERNATIVES),
        METHOD_SETTING,
        FlagHeading("repeated generations"),
        Flag("--threshold X", "how many prompts succeed more often than this, such as 0.95", type=proportion),
        Flag("--prior A,B|learned", "the Beta prior on each prompt's chance of success (default learned)"),
        PASS_K,
    ],
    title="Scores and their intervals",
    figures=r"(forest|posteriors|benchmarks|components|judge)(-\d+)?",
    prepare=build_methods,
)
