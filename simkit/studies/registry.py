"""The studies by name."""

from simkit.studies.allocation import Allocation
from simkit.studies.clustering import Clustering
from simkit.studies.comparison import Comparison
from simkit.studies.coverage import Coverage, Study
from simkit.studies.ranking import Ranking

STUDIES: dict[str, type[Study]] = {
    kind.name: kind for kind in (Coverage, Comparison, Ranking, Clustering, Allocation)
}
