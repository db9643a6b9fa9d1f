"""A table of any layout as results."""

from simkit.readers import names as usual
from simkit.readers import roles
from simkit.readers.long import long_rows, score_candidates
from simkit.readers.options import Options
from simkit.readers.rows import Rows
from simkit.readers.table import Table
from simkit.readers.wide import is_their_mean, score_columns, wide_rows


def table_rows(table: Table, options: Options) -> Rows:
    """It is long if a column is named as a score, unless that only sums up the others."""
    model = roles.model_position(table, options)
    ids = roles.id_positions(table, options.id_column, model, options.cluster)
    if options.layout not in (None, "long"):
        return wide_rows(
            table, options, *((None, ids) if options.layout == "models_in_columns" else (model, []))
        )
    candidates = score_candidates(table, options, ids)
    if options.layout or options.score or (candidates and ids and model is not None):
        return long_rows(table, options, model, ids, candidates)
    if candidates and (
        usual.among(table.names[candidates[0]], usual.SUCCESSES)
        or not is_their_mean(table, candidates[0], score_columns(table, options, [*ids, model]))
    ):
        return long_rows(table, options, model, ids, candidates)
    return wide_rows(table, options, model, ids)
