"""The command `simkit rank`: its help, its own flags and what it runs."""

from argparse import Namespace

from simkit.analyses.command import EMBEDDERS, EMBEDDINGS, AnalysisCommand, Flag


def _skip_what_is_not_shown(args: Namespace) -> None:
    """Without --out or --json, leave out the slow parts that the terminal does not show."""
    if not (args.out or args.json):
        args.schemes, args.dependence = "quick", "none"


COMMAND = AnalysisCommand(
    summary="rank intervals, and whether the ranks survive another mix of prompts",
    examples=(
        "simkit rank results.csv --out report",
        "simkit rank results.csv --top 5 --weights mine.csv",
        "simkit rank suite.csv --benchmark benchmark --score tokens --range 0,inf --lower-is-better",
    ),
    flags=[
        Flag(
            "--top K", "also list the models that could be in the top K, and those that surely are", type=int
        ),
        Flag(
            "--adjustment",
            "for testing all pairs: step_down uses their correlation, and is the default where the design "
            "allows it; holm does not",
            choices=["step_down", "holm"],
        ),
        Flag(
            "--incomplete",
            "what to drop where results are missing (default nothing: each pair is on the prompts it shares)",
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
        Flag(
            "--schemes",
            "full (default), or quick to skip the slow weighting schemes, which weight single prompts",
            choices=["quick", "full"],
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
    prepare=_skip_what_is_not_shown,
    figures=r"rank-[\w-]+",
    progress_label="Ranking",
    input_flags=("weights",),
    solver_prints=True,  # the HiGHS inside scipy 1.17 may print a debugging line, whatever it is told
    hint_without_out=(
        "--out DIR adds the weighting schemes, the dependence test, common failures and figures."
    ),
)
