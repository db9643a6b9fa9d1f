"""Defaults that can be told apart from the same choice made by the user."""

from typing import TypeVar, cast

Choice = TypeVar("Choice", bound=str)


class _Unstated(str):
    """A default. It equals the plain text, so code that does not ask sees no difference."""


def unstated(choice: Choice) -> Choice:
    """Mark a choice as the default of a keyword or a flag."""
    return cast(Choice, _Unstated(choice))


def is_stated(choice: object) -> bool:
    """Say whether the user gave this choice, and did not leave it to a default made by `unstated`."""
    return not isinstance(choice, _Unstated)
