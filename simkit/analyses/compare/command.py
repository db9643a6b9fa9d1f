"""The command `simkit compare`: its help, its own flags and what it runs."""

from simkit.analyses.command import METHOD_SETTING, AnalysisCommand, Flag, build_difference

COMMAND = AnalysisCommand(
    summary="which models differ: paired, clustered tests of one pair or all",
    examples=("simkit compare results.csv", "simkit compare results.csv --model new --model old"),
    flags=[Flag("--method M", "default robust; see `simkit list methods`", default="robust"), METHOD_SETTING],
    title="Which models differ?",
    figures=r"(differences|benchmarks)(-\d+)?|verdicts",
    prepare=build_difference,
)
