"""What an interval speaks for: the three targets, the two averages, and its sides."""

from typing import Any, Literal, get_args

from simkit.core.errors import check_choice, check_number

Target = Literal["new_clusters", "new_prompts", "these_prompts"]
Average = Literal["micro", "macro"]
Alternative = Literal["two-sided", "less", "greater"]

TARGETS: tuple[Target, ...] = get_args(Target)
AVERAGES: tuple[Average, ...] = get_args(Average)
ALTERNATIVES: tuple[Alternative, ...] = get_args(Alternative)

LIMIT_COLUMNS = {"two-sided": ("low", "high"), "less": ("high",), "greater": ("low",)}
"""The ends of an interval that are confidence limits, under each alternative."""

MEANINGS: dict[str, str] = {
    "new_clusters": "the whole population that the clusters were drawn from",
    "new_prompts": "fresh prompts from these same clusters",
    "these_prompts": "fresh generations on these same prompts",
    "micro": "every prompt counts the same",
    "macro": "every cluster counts the same",
}


def check_target(target: object) -> Target:
    """Return the target if it is one of `TARGETS`, and refuse it otherwise."""
    return check_choice("target", target, TARGETS)


def check_average(average: object) -> Average:
    """Return the average if it is one of `AVERAGES`, and refuse it otherwise."""
    return check_choice("average", average, AVERAGES)


def check_alternative(alternative: object) -> Alternative:
    """Return the alternative if it is one of `ALTERNATIVES`, and refuse it otherwise."""
    return check_choice("alternative", alternative, ALTERNATIVES)


def check_level(confidence_level: object) -> float:
    """Return the confidence level if it lies strictly between 0 and 1, and refuse it otherwise."""
    return check_number("confidence_level", confidence_level, 0, 1, "()")


def check_question(target: object, average: object, confidence_level: object) -> dict[str, Any]:
    """Check a target, an average and a confidence level, and return them as a method's keyword arguments."""
    return {
        "target": check_target(target),
        "average": check_average(average),
        "confidence_level": check_level(confidence_level),
    }


def serves(own: str, asked: str, labelled: bool) -> bool:
    """Say whether an interval for the target `own` also answers the target `asked`.

    If the data are not `labelled` with clusters, each prompt is a cluster, so new prompts are new clusters.
    """
    return own == asked or not (labelled or "these_prompts" in (own, asked))


def significance(level: float) -> float:
    """Return the greatest p-value that rejects at this level. Unrounded, 1 - 0.9 would be less than 0.1."""
    return round(1 - level, 12)
