"""The command `simkit plan`: its help, its own flags and what it runs."""

from argparse import Namespace

from simkit.analyses.command import AnalysisCommand, Flag, FlagHeading, list_of, proportion, reading_keywords
from simkit.core.errors import InputError


def _check_reading_flags(args: Namespace) -> None:
    """Refuse a count given as --prompts, and any flag for reading a pilot if there is no pilot."""
    if args.prompts and args.prompts.isdigit():
        raise InputError("--prompts names a file: for a count, give --total-prompts or --prompts-per-cluster")
    given = [key for key, value in reading_keywords(args).items() if value and key != "missing"]
    if given and not args.files:
        raise InputError(
            f"--{given[0].replace('_', '-')} is for reading a pilot: give its file, or see --help"
        )


COMMAND = AnalysisCommand(
    summary="what a benchmark needs to detect a difference, or to reach a width",
    examples=(
        "simkit plan pilot.csv --model new --model old --delta 0.03 --cluster-cost 200",
        "simkit plan pilot.csv --model new --width 0.05",
        "simkit plan judged.csv --model new --gold human --width 0.1    # how many labels?",
        "simkit plan --baseline 0.7 --correlation 0.5 --delta 0.03",
        "simkit plan --baseline 0.7 --total-prompts 500    # what can 500 prompts detect?",
    ),
    flags=[
        FlagHeading("the goal; with neither of the first two, the least detectable difference"),
        Flag("--delta D", "a difference to detect, in the scores' units, such as 0.03", type=float),
        Flag("--width W", "of the interval from low to high, such as 0.05", type=float),
        Flag("--power X", "the chance of detecting the difference (default 0.8)", type=proportion),
        FlagHeading("the design; a count that is not given is chosen"),
        Flag("--clusters N", "groups of related prompts, such as subjects", type=int),
        Flag("--max-clusters N", "or at most so many", type=int),
        Flag("--prompts-per-cluster N", "prompts in each cluster", type=int),
        Flag("--max-prompts-per-cluster N", "or at most so many", type=int),
        Flag("--generations N", "answers from each model to each prompt", type=int),
        Flag("--max-generations N", "or at most so many", type=int),
        Flag("--total-prompts N", "in place of those, where prompts have no clusters", type=int),
        Flag("--crossed-values N", "templates or the like, for a pilot read with --crossed", type=int),
        Flag("--gold-labels N", "labelled prompts in all, for a pilot read with --gold", type=int),
        FlagHeading("prices, in any one unit; by default a cost counts generations"),
        Flag("--cluster-cost X", "of finding a subject or source (default 0: not known)", type=float),
        Flag("--prompt-cost X", "of writing a prompt (default 0)", type=float),
        Flag("--generation-cost X", "of one model's scored answer (default 1)", type=float),
        Flag("--crossed-cost X", "of writing a template or the like (default 0)", type=float),
        Flag("--gold-cost X", "of a gold label on one model's answer (default 10)", type=float),
        Flag("--cost-unit NAME", "what your prices are in, such as dollars"),
        FlagHeading("without a pilot file: a baseline, or variances"),
        Flag("--baseline X", "one model's score", type=proportion),
        Flag("--correlation X", "of the two models' 0/1 outcomes (default 0)", type=proportion),
        Flag(
            "--cluster-variance X",
            "of the true difference between clusters: 0.0025 if it swings by an SD of 5 points",
            type=float,
        ),
        Flag("--prompt-variance X", "the same, between the prompts of a cluster", type=float),
        Flag(
            "--generation-variance X[,Y]",
            "between generations, of each model",
            type=list_of(float, "numbers, such as 0.1,0.05"),
        ),
        Flag("--one-model", "plan the width of one model's score, not of a difference", action="store_true"),
    ],
    title="How large a benchmark?",
    figures="cost",
    needs_files=False,
    prepare=_check_reading_flags,
    progress_label="Planning",
)
