"""The studies and the designs, by name."""

from simkit.core.errors import InputError
from simkit.engine.designs import Design, GridDesign, RowsDesign, SobolDesign, WorstDesign
from simkit.engine.folder import FolderStore
from simkit.studies.allocation import AllocationStudy
from simkit.studies.base import ReportedStudy
from simkit.studies.clustering import ClusteringStudy
from simkit.studies.comparison import ComparisonStudy
from simkit.studies.coverage import CoverageStudy
from simkit.studies.looks import LooksStudy, PairedLooksStudy
from simkit.studies.ranking import RankingStudy

STUDIES: dict[str, type[ReportedStudy]] = {
    kind.name: kind
    for kind in (
        *(CoverageStudy, ComparisonStudy, RankingStudy, ClusteringStudy, AllocationStudy),
        *(LooksStudy, PairedLooksStudy),
    )
}
DESIGNS: dict[str, type[Design]] = {
    kind.name: kind for kind in (GridDesign, RowsDesign, SobolDesign, WorstDesign)
}


def study_of(store: FolderStore) -> type[ReportedStudy]:
    """Look up the study that a folder holds."""
    if store.study not in STUDIES:
        raise InputError(
            f"{store.folder} holds a {store.study} study, which this simkit lacks: upgrade simkit"
        )
    return STUDIES[store.study]
