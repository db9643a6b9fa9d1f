"""What becomes of the rows that have no score."""

import numpy as np

from simkit.core.arrays import Array
from simkit.core.errors import InputError
from simkit.core.units import Units
from simkit.io.results import Results


def worst_score(units: Units) -> tuple[float, str | None]:
    """Return the worst possible score, and the choice for --missing that gives it, unless it is infinite."""
    worst = units.bounds[1 if units.lower_is_better else 0]
    return worst, None if np.isinf(worst) else "worst" if worst else "zero"


def fill_unscored(results: Results, unscored: Array, rows: str, units: Units, missing: str) -> str:
    """Leave out the rows that have no score, or give them the worst. Return a note on those `rows`."""
    worst, choice = worst_score(units)
    if missing == "drop":
        results.successes[unscored] = results.trials[unscored] = 0
        hint = f" Give --missing {choice} to count them as failures." if choice else ""
        return f"Left out: {rows}.{hint}"
    if choice is None:
        mend = (
            f"fill them in, give --range a finite limit and --missing worst, or leave out --missing {missing}"
        )
        raise InputError(f"the range has no worst score to give the {rows}: {mend}")
    if missing == "zero" and worst:
        mend = f"give --missing worst to score them {worst:g}, or fill them in"
        raise InputError(
            f"0 is not the worst score here, so it would not count the {rows} as failures: {mend}"
        )
    results.successes[unscored] = worst * results.trials[unscored]
    return f"Scored as {worst:g}: {rows}."
