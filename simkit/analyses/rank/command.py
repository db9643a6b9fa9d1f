"""The command `simkit rank`: its help, its own flags and what it runs."""

from simkit.analyses.command import EMBEDDERS, EMBEDDINGS, AnalysisCommand, Flag

COMMAND = AnalysisCommand(
    summary="rank intervals, and whether the ranks survive another mix of prompts",
    examples=(
        "simkit rank results.csv --out report",
        "simkit rank results.csv --incomplete models --weights mine.csv",
        "simkit rank suite.csv --benchmark benchmark --score tokens --range 0,inf --lower-is-better",
    ),
    flags=[
        Flag(
            "--incomplete",
            "what to drop where results are missing (default prompts; choose if over a fifth would go)",
            choices=["prompts", "models"],
        ),
        Flag(
            "--max-ratio X",
            "for best and worst rank, the factor by which a weight may change (default 2)",
            type=float,
        ),
        Flag("--weights FILE", "your own: cluster,weight or prompt_id,weight; for a suite, benchmark,weight"),
        Flag(
            "--concentration X",
            "of random cluster or benchmark weights; higher stays nearer today's (default: their number)",
            type=float,
        ),
        Flag("--draws N", "weightings for each random scheme (default 10000)", type=int),
        Flag(
            "--dependence",
            "the test of whether prompts fail together: quick (default), or full with more statistics",
            choices=["none", "quick", "full"],
        ),
        Flag("--shuffles N", "for each test (default 999, fewer for a large table)", type=int),
        Flag("--time-limit S", "seconds for proving best and worst ranks (default 20)", type=float),
        Flag(
            "--embedder NAME",
            f"{EMBEDDERS}; none skips the test of meaning, which runs where prompts have text",
        ),
        EMBEDDINGS,
    ],
    title="Would this leaderboard survive another mix of prompts?",
    figures=r"rank-[\w-]+",
    progress_label="Ranking",
    input_flags=("weights",),
    solver_prints=True,  # the HiGHS inside scipy 1.17 may print a debugging line, whatever it is told
    hint_without_out=(
        "--out DIR adds the weighting schemes, the dependence test, common failures and figures."
    ),
)
