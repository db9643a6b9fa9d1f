"""What `estimate` and `compare` both need to know before they give pass@k and pass^k."""

from typing import Any

import numpy as np

from simkit.core.errors import InputError, check_whole, counted
from simkit.estimators.passes import PASSES


def check_ks(ks: Any) -> list[int]:
    """Check one k or several for pass@k, and return the distinct ones in order."""
    if not np.size(ks):
        raise InputError("pass_k is empty: give one k or more, such as 1,5")
    return sorted({check_whole("a k of pass_k", k, 1) for k in np.ravel(ks).tolist()})


def too_few_generations(fewest: int) -> str:
    """Give the reason why a model has no pass@k for a k above the generations of its least sampled prompt."""
    return f"some prompts have only {counted(fewest, 'generation')}"


def passes_meaning(crossed: bool, lower_is_better: bool) -> str:
    """Explain pass@k and pass^k to a reader."""
    sentences = [f"{name} is the chance that {meaning}." for name, meaning in PASSES.items()]
    if crossed:
        sentences.append("The k generations are under one crossed value.")
    if lower_is_better:
        sentences.append("A success is a score of 1, which is the outcome to avoid.")
    return " ".join(sentences)
