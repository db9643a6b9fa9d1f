"""The list of prompts, with their text."""

from simkit.data.leaderboard import PromptList
from simkit.readers.table import KEY, Column, Table

CHOSEN_BY = "chosen_by"
WITH_OUTCOMES = "embeddings and outcomes"
"""What `simkit cluster` writes in that column, unless it was given the count."""
_FOUND_LABELS = (
    "The cluster labels in {} were found by simkit cluster, with the outcomes' help. Where embeddings show "
    "the true clusters poorly, intervals and tests on such labels are too narrow: prefer real labels."
)


def prompt_list(results: list[Table], result_ids: Column, prompts: Table | None) -> PromptList:
    """A prompt's text is its first that is not empty, in the table of prompts if that has the column."""
    sources = [prompts] if prompts is not None and prompts.column("text") is not None else results
    texts: dict[str, str] = {}
    for table in sources:
        ids, column = table.column(KEY), table.column("text")
        if ids is not None and column is not None:
            for row in ids.first_rows(preferring=~column.equals("")):
                texts[ids.at(row)] = texts.get(ids.at(row)) or column.at(row)
    listed = result_ids if prompts is None else prompts.labels(KEY)
    assert listed is not None  # it is how the header was found
    return PromptList(tuple(listed.labels), texts, "the results" if prompts is None else str(prompts.path))


def label_notes(table: Table) -> list[str]:
    column = table.column(CHOSEN_BY)
    return [_FOUND_LABELS.format(table.path)] if column and WITH_OUTCOMES in column.labels else []
