"""One run of a study, from its swept keys to its checked jobs. Hydra and Python both come through here."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, get_type_hints

from simkit.core.errors import InputError, check_choice, check_whole
from simkit.core.progress import Progress
from simkit.core.settings import build
from simkit.engine.box import Box
from simkit.engine.designs import Design, Point, WorstDesign, point_at
from simkit.engine.evaluate import Launcher
from simkit.engine.jobs import Job, check_one_folder, distinct
from simkit.engine.ranges import Axis, Range, varies
from simkit.engine.store import Store
from simkit.engine.study import Study
from simkit.engine.user_measures import check_measures
from simkit.engine.worst import WorstCaseSearch
from simkit.simulators.registry import SIMULATORS

_WHOLE_RUN = ("design", "reference", "out", "jobs")


class Run:
    """A design with the settings that it varies. Building one checks every scenario, and writes nothing.

    `config_at` gives the whole config at a point, of which it gets a value for every key of `axes`.
    """

    def __init__(
        self,
        axes: Mapping[str, Axis],
        config_at: Callable[[Point], Mapping[str, Any]],
        studies: Mapping[str, type[Study]],
        designs: Mapping[str, type[Design]],
    ) -> None:
        self._config_at, self._studies = config_at, studies
        self._methods: tuple[str, ...] = ()
        """If set, these take the place of the study's default methods."""
        for key in (key for key in axes if key.partition(".")[0] in _WHOLE_RUN and varies(axes[key])):
            raise _differs(key)
        if isinstance(axes.get("confidence_level"), Range):  # each level would get a report of its own
            raise InputError("confidence_level takes no range: give a list, such as [0.8,0.9,0.95]")
        first = config_at(point_at(axes, {}))
        axes = {
            key: axis.for_type(_setting_type(key, first, studies)) if isinstance(axis, Range) else axis
            for key, axis in axes.items()
        }
        self.options = {key: first.get(key) for key in _WHOLE_RUN}
        """The keys that belong to the whole run."""
        settings = dict(self.options["design"] or {"name": "grid"})
        self.design = build("design", designs, settings.pop("name", None), settings)
        self.seed = check_whole("seed", first.get("seed"), 0)
        self.search: WorstCaseSearch | None = None
        """If set, it chooses the jobs to run, and `jobs` only stand for those that it will try."""
        every = self._checked_jobs(axes)
        if methods := _suited_methods(every):
            self._methods = methods
            every = self._checked_jobs(axes)
        check_one_folder(every)
        self.jobs = distinct(every)
        if self.options["reference"] is not None:
            labels = (job.study.label_of(task.description) for job in self.jobs for task in job.tasks)
            check_choice("reference", self.options["reference"], list(dict.fromkeys(labels)))
        self.jobs[0].study.try_users_code(self.jobs[0])
        check_measures(self.jobs[0])

    def _checked_jobs(self, axes: Mapping[str, Axis]) -> list[Job]:
        """Build the job at each of the design's points, or set up a search and return its typical jobs."""
        if isinstance(self.design, WorstDesign):
            self.search = WorstCaseSearch.checked(self.design, Box(axes, self.job_at))
            return self.search.typical_jobs
        return [self.job_at(point, place) for point, place in self.design.points(axes, self.seed)]

    def job_at(self, point: Point, place: str = "") -> Job:
        """Build the job at a point. An error begins with `place`."""
        try:
            config = dict(self._config_at(point))
            for key in _WHOLE_RUN:  # an interpolation may make one differ
                if (value := config.pop(key, None)) is not self.options[key] and value != self.options[key]:
                    raise _differs(key)
            if self.options["reference"] is not None:
                config["keep"] = True
            if self._methods:
                given = config["methods"]
                config["methods"] = {name: given.get(name, {"name": name}) for name in self._methods}
            return Job.from_config(config, self._studies)
        except InputError as error:
            raise InputError(f"{place}: {error}" if place else str(error)) from None

    def begin(
        self,
        store: Store,
        command: str,
        launcher: Launcher | None = None,
        progress: Progress | None = None,
        config_dir: Path | None = None,
    ) -> list[Job]:
        """Write down in the store what the run is to compute, and return those jobs.

        A search must run first to find them, and it alone uses the other arguments.
        """
        if self.search is None:
            store.begin(self.jobs, command, self.description)
            return self.jobs
        jobs, record = self.search.run(store, launcher, progress, config_dir)
        store.begin(jobs, command, self.description, search=record)
        return jobs

    @property
    def description(self) -> dict[str, Any]:
        """What the store keeps of the keys that belong to the whole run."""
        settings = {
            key: value for key, value in vars(self.design).items() if isinstance(value, str | int | float)
        }
        return {"design": {"name": self.design.name, **settings}, "reference": self.options["reference"]}


def _suited_methods(jobs: list[Job]) -> tuple[str, ...]:
    """Return the methods that suit the jobs' features, if the jobs have the default ones and these differ."""
    features = [job.features for job in jobs]
    if not any(features) or any(tuple((job.source or {})["methods"]) != job.study.methods for job in jobs):
        return ()
    suited = jobs[0].study.usual_methods(features)
    return () if suited == jobs[0].study.methods else suited


def _differs(key: str) -> InputError:
    return InputError(f"{key} cannot differ between scenarios: give one value")


def _setting_type(key: str, config: Mapping[str, Any], studies: Mapping[str, type[Study]]) -> Any:
    """Find the annotation of a built-in simulator's, study's or method's setting, or None for any other."""
    group, _, rest = key.partition(".")
    label, _, name = rest.rpartition(".")
    methods = {known: kind for study in studies.values() for known, kind in study.known.items()}
    kinds: Mapping[Any, Any] = {"simulator": SIMULATORS, "study": studies, "methods": methods}.get(group, {})
    entry = config.get(group, {}).get(label) if label and kinds else config.get(group)
    if not isinstance(entry, Mapping) or "_target_" in entry or entry.get("name") not in kinds:
        return None
    return get_type_hints(kinds[entry["name"]]).get(name)
