"""What the user calls their clusters and crossed values, so that a report can say "these 14 subjects"."""

import re
from typing import NamedTuple

_ID_SUFFIX = re.compile(r" (id|name|idx|index|key|label)$")
_ENGLISH_WORDS = re.compile(r"[a-z]{3,}( [a-z]{3,})?")
_TAKEN = {"prompt", "model", "score", "generation", "crossed", "id", "name", "label", "value", "key", "file"}
"""Names of columns that would mislead as a noun, since reports use these words for something else."""


class Nouns(NamedTuple):
    """The singular nouns for a cluster and for a value of the crossed factor."""

    cluster: str = "cluster"
    crossed: str = "crossed value"
    second_factor: str | None = None
    """In a crossed design, the column that makes up a prompt's id with the cluster, such as an injection."""

    @classmethod
    def of(cls, cluster_column: str | None, crossed_column: str | None) -> "Nouns":
        """Take each noun from its column's name, or keep the usual one if that would not read well."""
        usual = cls()
        nouns = [_noun(name) for name in (crossed_column or "").split(",")]
        crossed = nouns[0] if len(nouns) == 1 else "combination"
        if len(nouns) > 1 and all(nouns):
            crossed = f"combination of {' and '.join(map(str, nouns))}"
        return cls(_noun(cluster_column) or usual.cluster, crossed or usual.crossed)

    @property
    def clusters(self) -> str:
        """The plural of `cluster`."""
        return plural(self.cluster)

    @property
    def crossed_values(self) -> str:
        """The plural of `crossed`."""
        return plural(self.crossed)


def plural(noun: str) -> str:
    """Form a regular English plural."""
    if noun.startswith("combination of "):
        return noun.replace("combination", "combinations", 1)
    if re.search("[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return f"{noun}es" if noun.endswith(("s", "x", "ch", "sh")) and not noun.endswith("epoch") else f"{noun}s"


def _noun(column: str | None) -> str | None:
    """Turn a name such as metadata.passage_id into "passage", if it is one or two words in the singular."""
    words = re.sub("(?<=[a-z])(?=[A-Z])|[_-]", " ", (column or "").rpartition(".")[2]).lower()
    noun = _ID_SUFFIX.sub("", words)
    is_irregular = noun.endswith(("s", "z")) and not noun.endswith("ss")
    is_usable = "," not in (column or "") and _ENGLISH_WORDS.fullmatch(noun) and noun not in _TAKEN
    return noun if is_usable and not is_irregular else None
