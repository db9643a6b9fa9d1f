"""The part of a study's results that a figure or table shows, and the words for it."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from simkit.core.errors import InputError, check_choice, listed, unknown
from simkit.core.formatting import percent, printable
from simkit.core.glossary import CHOICES
from simkit.engine.columns import value_text
from simkit.engine.contrasts import RELATIVE_PRECISION
from simkit.engine.measures import Measure
from simkit.engine.results import Findings
from simkit.estimators.limits import wilson, z_quantile
from simkit.simulators.base import Simulator
from simkit.studies.display.wording import StudyWording

Names = str | Sequence[str] | None
Labels = Mapping[Any, str]

LEVEL = "confidence_level"
QUESTION = ("target", "average", LEVEL)
"""The columns that say what an interval was asked for."""

# A setting, with those that follow from it wherever it is given.
_IMPLIED = {"simulator.sizes": ("simulator.clusters",), "simulator.scores": ("simulator.models",)}
# Beside the defaults of the settings that every simulator has.
_SWITCHED_OFF = (
    *((f"simulator.{name}", 0) for name in ("prompt_icc", "size_link", "redundant")),
    *((f"simulator.{name}", 1) for name in ("parts", "overweight")),
)
_Z = z_quantile(0.95)


@dataclass(frozen=True, eq=False)
class Selection:
    """Some current results of a study, or their contrasts with a reference."""

    findings: Findings
    wording: StudyWording
    rows: pd.DataFrame
    """Rows like those of results.csv, with a 95% Monte Carlo interval from `low` to `high`. `record` is the
    position among the study's records. A task that the study added by itself has its key as its `method`."""
    measures: tuple[Measure, ...]
    """Those to show, in order."""
    reference: str | None = None
    """If given, each `value` is the method's less this one's."""
    labels: Labels = field(default_factory=dict)
    """The user's words, by full name or by (full name, value as text)."""
    orders: Mapping[str, list[Any]] = field(default_factory=dict)
    """For some columns, the order in which the user listed their values."""
    is_terse: bool = False
    """Whether names go without their meanings, as in a table that explains them below."""

    @classmethod
    def of(cls, findings: Findings) -> "Selection":
        """Select every current result."""
        rows = findings.results.assign(record=findings.owners)
        rows = rows[np.array(findings.current, bool)[findings.owners]]
        if rows.empty:
            raise InputError("the study has no results yet: run it first")
        proportions = [each.name for each in findings.measures if each.kind == "proportion"]
        rows = _with_intervals(_by_label(rows, findings), proportions)
        return cls(findings, StudyWording.of(findings), rows, findings.measures)

    @classmethod
    def of_contrasts(cls, findings: Findings, contrasts: pd.DataFrame) -> "Selection":
        """Select the rows of a table like contrasts.csv."""
        if contrasts.empty:
            raise InputError("no other method was kept in the reference's scenarios: run one with keep=True")
        rows = _by_label(contrasts.rename(columns={"difference": "value"}), findings)
        measures = (*findings.measures, RELATIVE_PRECISION)
        return cls(
            findings,
            StudyWording.of(findings),
            _with_intervals(rows, []),
            measures,
            rows["reference"].iloc[0],
        )

    def choose(
        self, methods: Names = None, where: Mapping[str, Any] | None = None, labels: Labels | None = None
    ) -> "Selection":
        """Keep these methods and the values of settings in `where`, in the order given, and take labels."""
        given = _mapping("labels", labels)
        chosen = replace(self, labels={self._label_key(key): text for key, text in given.items()})
        held = _mapping("where", where)
        if methods is not None:  # the reference has no contrast with itself
            held["method"] = [name for name in as_list(methods) if name != self.reference]
        for name, wanted in held.items():
            chosen = chosen._held(self.column(name), wanted)
        return chosen

    def showing(self, names: Names, usual: Sequence[str] = ("coverage",)) -> "Selection":
        """Keep these measures. By default they are the `usual` ones, or as many others that have values."""
        given = self.valued()
        known = {each.name: each for each in self.measures if each.name in given}
        if not known:
            raise InputError("no measure has a value in these results: see the result's notes")
        chosen = as_list(names) or sorted(known, key=lambda name: name not in usual)[: len(usual)]
        for name in chosen:
            if name not in known and name in [each.name for each in self.measures]:
                raise InputError(f"these results have no value of {name}: choose from {listed(known)}")
            check_choice("measure", name, list(known))
        rows = self.rows[self.rows["measure"].isin(chosen)]
        # A method to which no measure applies is left out, but not one that failed throughout.
        is_shown = (rows["value"].notna() | (rows["failures"] > 0)).groupby(rows["method"]).transform("any")
        return replace(
            self, rows=rows[is_shown], measures=tuple(map(known.__getitem__, dict.fromkeys(chosen)))
        )

    def valued(self) -> set[str]:
        """Name the measures for which some result has a value."""
        return set(self.rows["measure"][self.rows["value"].notna()])

    def with_rows(self, rows: pd.DataFrame) -> "Selection":
        return replace(self, rows=rows)

    @property
    def settings(self) -> list[str]:
        """The columns that tell one result of a method from another."""
        others = ("study", "seed", "method", *self.findings.study.own_task_keys)
        names = [str(name) for name in self.findings.keys if name not in others]
        return sorted((name for name in names if not name.endswith(".version")), key=QUESTION.__contains__)

    @property
    def is_grid(self) -> bool:
        """Whether every run of the study took all combinations of its values."""
        return all(run.get("design", {}).get("name", "grid") == "grid" for run in self.findings.runs)

    def varying(self) -> list[str]:
        """List the settings that vary, without those that follow from another that does."""
        return list(self._varying)

    @cached_property
    def _varying(self) -> list[str]:
        rows = self.rows
        names = [name for name in self.settings if rows[name].nunique(dropna=False) > 1]
        for name in (name for name in _IMPLIED if name in names and rows[name].notna().all()):
            names = [each for each in names if each not in _IMPLIED[name]]

        def only_some_have(name: str) -> bool:
            """Say whether it has one value, which some simulators or methods have and the others lack."""
            has = rows[name].notna()
            owners = (has.groupby(rows[key]).nunique().max() == 1 for key in ("simulator", "method"))
            return rows[name].nunique() == 1 and any(owners)

        return [name for name in names if not only_some_have(name)]

    def of_methods(self) -> list[str]:
        """List the varying settings that belong to a method, and not to the scenario."""
        return [
            name
            for name in self.varying()
            if not self.rows[name].notna().groupby(self.rows["method"]).any().all()
            or (name.startswith("methods.") and not name.startswith(f"methods.{self.reference}."))
        ]

    def scattered(self) -> list[str]:
        """List the settings of a design that is no grid which are not crossed with all the others."""
        names = [] if self.is_grid else [name for name in self.varying() if name not in QUESTION]
        own = self.of_methods()

        def is_crossed(name: str) -> bool:
            rows = self.rows.dropna(subset=name) if name in own else self.rows
            points = rows[[each for each in names if each == name or each not in own]].drop_duplicates()
            others = max(len(points.drop(columns=name).drop_duplicates()), 1) if points.shape[1] > 1 else 1
            return len(points) == others * points[name].nunique(dropna=False)

        return [name for name in names if not is_crossed(name)]

    def count_scenarios(self) -> int:
        """Count the combinations of the settings that vary, leaving aside those of methods."""
        own = self.of_methods()
        names = [name for name in self.varying() if name not in own]
        return len(self.rows.drop_duplicates(names)) if names else 1

    def column(self, name: Any, also: Sequence[str] = ("method",)) -> str:
        """Find the column of a setting that is named in full, or by its last parts as in "icc"."""
        known = [*self.settings, *also]
        name = "method" if name in self.findings.study.own_task_keys else name
        full = str(name).removeprefix("study.")
        matches = [full] if full in known else [each for each in known if each.endswith(f".{name}")]
        if len(matches) > 1:
            raise InputError(f"{name} could be {' or '.join(matches)}: write it in full")
        if not matches:
            raise unknown("setting", name, [*map(self.short_name, self.varying()), *also])
        return matches[0]

    def short_name(self, column: str) -> str:
        """Drop the group from a setting's name, unless another setting would then have the same."""
        short = column.rpartition(".")[2]
        return short if sum(each.rpartition(".")[2] == short for each in self.settings) < 2 else column

    def values(self, column: str) -> list[Any]:
        """List a column's distinct values: in the user's order, else numbers rising, else as they come."""
        values = self.rows[column].drop_duplicates()
        if column in self.orders:
            order = [value_text(each) for each in self.orders[column]]
            return sorted(values, key=lambda value: (*order, value_text(value)).index(value_text(value)))
        return list(values.sort_values() if pd.api.types.is_numeric_dtype(values) else values)

    def ordered(self, columns: Sequence[str]) -> pd.DataFrame:
        """Sort the rows by these columns, each in the order of its `values`."""
        places = [pd.Index(self.values(name)).get_indexer(pd.Index(self.rows[name])) for name in columns]
        return self.rows.iloc[np.lexsort(places[::-1])] if columns else self.rows

    def label(self, name: str, usual: str | None = None) -> str:
        """Give the user's label for a setting or measure, or else the `usual` one or the glossary's."""
        key = self.short_name(name)
        return printable(
            self.labels.get(name, usual or (key if self.is_terse else self.wording.setting(name, key)))
        )

    def is_difference(self, measure: Measure) -> bool:
        """Say whether a measure's values are differences from the reference's."""
        return self.reference is not None and measure is not RELATIVE_PRECISION

    def measure_label(self, measure: Measure) -> str:
        """Name a measure, or its contrast. The user's label stands for the measure in either."""
        label = self.label(measure.name, measure.label)
        if self.reference is None:
            return label
        reference = self.terse_label("method", self.reference)
        if not self.is_difference(measure):
            return f"{label} over {reference}"
        return f"{label} minus that of {reference}{', in points' if measure.is_share else ''}"

    def value_label(self, column: str, value: Any) -> str:
        """Give the user's label for one value of a column, or else the value with any meaning that it has."""
        text = value_text(value)
        usual = text if self.is_terse else self.wording.value(column, text)
        return printable(self.labels.get((column, text), self.labels.get(text, usual)))

    def terse_label(self, column: str, value: Any) -> str:
        """Give the user's label for a value, or else the value alone, where there is no room for more."""
        return replace(self, is_terse=True).value_label(column, value)

    def key(self, shown: Mapping[str, Iterable[Any]], named: Iterable[str] = ()) -> str:
        """Explain the values `shown` tersely and the settings `named` so, unless the user labelled them."""
        unlabelled = {
            name: [each for each in shown[name] if not self.has_label(name, each)] for name in shown
        }
        return self.wording.key(unlabelled, [name for name in named if name not in self.labels])

    def has_label(self, column: str, value: Any) -> bool:
        """Say whether the user gave a label for this value of a column."""
        return (column, value_text(value)) in self.labels or value_text(value) in self.labels

    def describe(self, values: Mapping[Any, Any]) -> str:
        """Word some settings' values, as in "clusters = 5". A value with a meaning stands alone."""
        return ", ".join(
            self.value_label(column, value)
            if column == "method"
            or (column, value_text(value)) in self.labels
            or (
                self.wording.meaning(column, value_text(value))
                and not (self.is_terse or column in self.labels)
            )
            else f"{self.label(column)} = {self.value_label(column, value)}"
            for column, value in values.items()
        )

    def question(self) -> str:
        """Say what the results speak for, in a title. What varies is left out, as is the usual average."""
        target, average, level = map(self.values, QUESTION)

        def words(column: str, value: str) -> str:
            return (
                self.value_label(column, value) if self.has_label(column, value) else CHOICES[column][value]
            )

        parts = [f"for the true value over {words('target', target[0])}"] if len(target) == 1 else []
        parts += [f"with {words('average', 'macro')}"] if average == ["macro"] else []
        parts += [f"at {percent(level[0])} confidence"] if len(level) == 1 else []
        text = f"Results {', '.join(parts)}" if parts else ""
        if self.reference and not self.has_label("method", self.reference):
            return f"{text or 'Results'}, against {printable(self.wording.method(self.reference))}"
        return text

    def in_score_percent(self, measure: Measure) -> bool:
        """Say whether a measure is in the units of scores that are proportions, and so reads in percent."""
        is_count = "quantity" in self.rows and (self.rows["quantity"] == "count").any()
        return measure.in_score_units and self.wording.in_percent and not is_count

    def as_shown(self, measure: Measure) -> Measure:
        """Make such a measure a share, so that a report writes and draws it in percent."""
        return replace(measure, kind="share") if self.in_score_percent(measure) else measure

    def _held(self, column: str, wanted: Any) -> "Selection":
        """Keep the rows in which a column has one of the wanted values, or does not apply to the method."""
        present = self.values(column)
        order = [_matching(self.short_name(column), each, present) for each in as_list(wanted, [None])]
        if not order:
            raise InputError(f"no {self.short_name(column)} was chosen: list at least one")
        cells = self.rows[column]
        applies = cells.notna().groupby(self.rows["method"]).transform("any")
        rows = self.rows[cells.isin(order) | ~applies]
        return replace(self, rows=rows, orders={**self.orders, column: order})

    def _label_key(self, key: Any) -> Any:
        """Give a label's key in full. One that this study lacks is let be: a paper may share labels."""
        with contextlib.suppress(InputError):
            if isinstance(key, tuple) and len(key) == 2:
                column = self.column(key[0])
                return column, value_text(_matching(key[0], key[1], self.values(column)))
            if key not in (*(each.name for each in self.measures), *self.values("method")):
                return self.column(key)
        return key


def as_list(given: Any, none: Sequence[Any] = ()) -> list[Any]:
    """Make a list of one value or of several. None gives `none`."""
    if given is None:
        return list(none)
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def worth_stating(fixed: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out a file's digest, and the settings that are switched off."""
    off = {f"simulator.{each.name}": each.default for each in fields(Simulator) if each.name != "generations"}
    return {
        name: value
        for name, value in fixed.items()
        if name != "simulator.digest" and (name, value) not in (*off.items(), *_SWITCHED_OFF)
    }


def _mapping(name: str, given: Any) -> dict[Any, Any]:
    if not isinstance(given, Mapping | None):
        example = {"where": "{'clusters': 10}", "labels": "{'icc': 'ICC'}"}[name]
        raise InputError(f"{name} is {given!r}: give a mapping, such as {example}")
    return dict(given or {})


def _matching(name: str, wanted: Any, present: Sequence[Any]) -> Any:
    """Find the value that the user means. Numbers agree to 12 digits, and a list is stored as text."""
    text = str(list(wanted)).replace(" ", "") if isinstance(wanted, list | tuple) else value_text(wanted)
    for value in present:
        if value_text(value) == text:
            return value
    if isinstance(wanted, Real) or not all(isinstance(value, str) for value in present):
        raise InputError(f"no result has {name} {text}: choose from {listed(map(value_text, present))}")
    raise unknown(name, text, present)


def _by_label(rows: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """Give each task that the study added by itself, such as a weighting scheme, its key as its method."""
    for key in (key for key in findings.study.own_task_keys if key in rows):
        rows = rows.assign(method=rows[key].where(rows[key].notna(), rows["method"]))
    return rows


def _with_intervals(rows: pd.DataFrame, proportions: Sequence[str]) -> pd.DataFrame:
    """Add 95% Monte Carlo intervals: Wilson's for a proportion, and otherwise the value ± 1.96 SEs."""
    value, error = rows["value"].to_numpy(float), rows["mcse"].to_numpy(float)
    with np.errstate(all="ignore"):
        # A proportion such as power may be over only some of the replications, and its SE says how many.
        count = np.where(error > 0, value * (1 - value) / error**2, rows["replications"])
        limits = np.where(
            rows["measure"].isin(proportions),
            wilson(value, count, _Z),
            [value - _Z * error, value + _Z * error],
        )
    return rows.assign(low=limits[0], high=limits[1]).reset_index(drop=True)
