"""`simkit list`."""

import dataclasses
import json
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from simkit.cli.compose import checked_config_dir
from simkit.cli.schema import CONF, Config
from simkit.core.targets import AVERAGES, MEANINGS, TARGETS
from simkit.engine.priors import FAMILIES
from simkit.estimators.differences import DIFFERENCES
from simkit.estimators.registry import METHODS
from simkit.ranking import schemes
from simkit.report import terminal
from simkit.report.blocks import Block, Heading, Table, Text
from simkit.simulators.base import Simulator
from simkit.simulators.registry import SIMULATORS
from simkit.studies.baselines import BASELINES
from simkit.studies.display.wording import joined
from simkit.studies.registry import DESIGNS, STUDIES

_Section = tuple[str, Sequence[str], Sequence[Sequence[str]]]
"""A table's title, header and rows. One without rows is left out."""

_METHOD_HEADER, _KEY_HEADER = ("method", "its target", "what it is"), ("key", "default", "meaning")
_MEASURE_HEADER = ("measure", "what it is")
_RANGES = (
    ("interval(0.01,0.3)", "any number from 0.01 to 0.3"),
    ("int(interval(5,100))", "the whole numbers from 5 to 100"),
    ("tag(log,interval(0.001,0.3))", "numbers that are spread evenly over their logarithms"),
    ("beta,two_point", "one of the listed values"),
)
_BASELINES_TITLE = "Baselines of the clustering study, which take the keys preset, rate_prior and prompt_icc"
_WORDS: dict[str, str] = {
    "cluster": "A group of related prompts, such as a subject or a passage.",
    "generation": "One sampled and scored answer to a prompt.",
    "scenario": "One choice of all the simulator's settings.",
    "replication": "One benchmark that is simulated in a scenario.",
    "crossed factor": "A second sampled factor, such as the template or attack used with a prompt.",
    "suite": "A fixed set of benchmarks, each of which counts the same.",
    "gold label": "A trusted label on a prompt that a judge also scored.",
    "target": "What an interval speaks for. It is one of the next three.",
    **{str(name): f"The interval speaks for {MEANINGS[name]}." for name in TARGETS},
    **{str(name): f"The average in which {MEANINGS[name]}." for name in AVERAGES},
}
_FEATURES = {
    "benchmarks": "suites",
    "crossed": "crossed factors",
    "embeddings": "embeddings",
    "gold": "gold labels",
    "unbounded": "unbounded scores",
}


def list_command(args: Namespace) -> int:
    """Print a glossary, and then the tables of one topic or of all."""
    opening = (
        "These are all the methods, simulators and settings that a study can use. To see only one part, name "
        "it, as in simkit list methods (or simulators, studies, designs, measures, experiments or keys)."
    )
    blocks = catalogue(args.topic, checked_config_dir(args.config_dir))
    terminal.show(blocks if args.topic else [Text(opening, strong=True), *blocks], wrap=True)
    return 0


def catalogue(only_topic: str | None = None, own: Path | None = None) -> list[Block]:
    """Build what `simkit list` prints, with the configs in the folder `own`. The docs site shows it too."""
    methods = _methods(METHODS) + [[name, "", about] for name, about in _files(own, "methods")]
    methods.append(
        [
            "bhm_esc_paper",
            "new_prompts",
            "bhm_esc (a Bayesian hierarchical model with embedding-space clustering) with the priors of the "
            "paper that proposed it: Llewellyn et al., arXiv 2510.05709. simkit knows that paper only from a "
            "summary. This name works only in a study.",
        ]
    )
    method_keys = [row for name, kind in (DIFFERENCES | METHODS).items() for row in _keys(kind, f"{name}.")]
    simulators = _described(SIMULATORS) + _files(own, "simulator")
    studies = [
        [
            name,
            f"{kind.__doc__} By default it uses simulator={kind.simulator} and "
            f"methods=[{', '.join(kind.methods)}].",
        ]
        for name, kind in STUDIES.items()
    ]
    experiments = _files(CONF, "experiment") + _files(own, "experiment")
    priors = [[usage] for _, _, usage in FAMILIES.values()]
    groups = {"study": "coverage", "simulator": "the study's", "methods": "the study's", "design": "grid"}
    topics: dict[str, list[_Section]] = {
        "methods": [
            ("Methods: 'methods=[NAME,...]', or --method", _METHOD_HEADER, methods),
            ("Method keys: methods.KEY=VALUE", _KEY_HEADER, method_keys),
            ("Methods for differences and ranks", _METHOD_HEADER, _methods(DIFFERENCES)),
        ],
        "simulators": [
            ("Simulators: simulator=NAME", ("simulator", "what it draws"), simulators),
            ("Simulator keys: simulator.KEY=VALUE", _KEY_HEADER, _keys(Simulator)),
            *_more_simulator_keys(),
        ],
        "studies": [
            ("Studies: study=NAME", ("study", "what it measures"), studies),
            *((f"Keys of {name}: study.KEY=VALUE", _KEY_HEADER, _keys(STUDIES[name])) for name in STUDIES),
            ("Methods of allocation", ("method", "what it is"), _described(STUDIES["allocation"].known)),
            ("Weighting schemes", ("scheme", "weights"), list(schemes.MEANINGS.items())),
            (_BASELINES_TITLE, ("method", "what it is"), _described(BASELINES)),
        ],
        "designs": [
            ("Designs: design=NAME", ("design", "the scenarios that it runs"), _described(DESIGNS)),
            *((f"Keys of {name}: design.KEY=VALUE", _KEY_HEADER, _keys(DESIGNS[name])) for name in DESIGNS),
            (
                "Ranges for a design to explore: 'KEY=RANGE'",
                ("range", "its values"),
                _RANGES,
            ),
            (
                "Random settings, drawn anew in each replication: 'simulator.KEY=PRIOR'",
                ("prior",),
                priors,
            ),
        ],
        "measures": list(_measure_sections()),
        "experiments": [("Experiments: experiment=NAME", ("experiment", "what it sweeps"), experiments)],
        "keys": [("Keys of a run: KEY=VALUE", _KEY_HEADER, _keys(Config, defaults=groups))],
    }
    blocks: list[Block] = [Heading("Words"), Table(["word", "meaning"], list(_WORDS.items()), (0, 1))]
    for topic in [only_topic] if only_topic else topics:
        for title, header, rows in topics[topic]:
            blocks += [Heading(title), Table(header, rows, range(len(header)))] if rows else []
    return blocks


def _more_simulator_keys() -> Iterator[_Section]:
    """Yield the keys that only some simulators have."""
    common = _keys(Simulator)
    keys = {name: [row for row in _keys(kind) if row not in common] for name, kind in SIMULATORS.items()}
    return ((f"More keys of {owners}", _KEY_HEADER, rows) for owners, rows in _by_owners(keys))


def _measure_sections() -> Iterator[_Section]:
    measures = {name: [[each.name, each.meaning] for each in kind.measures] for name, kind in STUDIES.items()}
    return ((f"Measures of study={owners}", _MEASURE_HEADER, rows) for owners, rows in _by_owners(measures))


def _by_owners(owned: Mapping[str, list[list[str]]]) -> Iterable[tuple[str, list[list[str]]]]:
    """Group rows so that each stands once, under the names of all that have it."""
    groups: dict[str, list[list[str]]] = {}
    for row in (row for own in owned.values() for row in own):
        rows = groups.setdefault(joined([name for name in owned if row in owned[name]]), [])
        if row not in rows:
            rows.append(row)
    return groups.items()


def _methods(kinds: Mapping[str, type[Any]]) -> list[list[str]]:
    """Describe each method, ending with what it uses beyond bounded scores in clusters."""
    uses = {
        name: f" It can use {joined([_FEATURES[each] for each in sorted(kind.uses)])}."
        for name, kind in kinds.items()
        if kind.uses
    }
    return [
        [name, kind.built_for or "any", f"{kind.__doc__}{uses.get(name, '')}"] for name, kind in kinds.items()
    ]


def _described(kinds: Mapping[str, type[Any]]) -> list[list[str]]:
    return [[name, kind.__doc__ or ""] for name, kind in kinds.items()]


def _keys(kind: Any, prefix: str = "", defaults: Mapping[str, str] | None = None) -> list[list[str]]:
    """List a dataclass's settings, each with its default and meaning. `defaults` words some of the former."""
    worded = defaults or {}
    return [
        [prefix + field.name, worded.get(field.name) or _typed(field.default), field.metadata["meaning"]]
        for field in dataclasses.fields(kind)
    ]


def _typed(value: Any) -> str:
    return "unset" if value is None else json.dumps(value, separators=(",", ":")).strip('"')


def _files(folder: Path | None, group: str) -> list[list[str]]:
    """Each config of a group, described by its first comment."""
    rows = []
    for path in sorted(folder.glob(f"{group}/*.yaml")) if folder else []:
        lines = path.read_text("utf-8-sig", "replace").splitlines()
        comments = [line.lstrip("# ") for line in lines if line.startswith("#") and "@package" not in line]
        rows.append([path.stem, comments[0] if comments else ""])
    return rows
