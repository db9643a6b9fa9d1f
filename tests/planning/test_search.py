import itertools

import numpy as np
import pytest

from simkit.planning.search import cheapest


def width(clusters, prompts, generations):
    return np.sqrt((0.02 + (0.1 + 0.15 / generations) / prompts) / clusters)


def cost(clusters, prompts, generations):
    return clusters * (3.1 + prompts * (1.3 + 0.17 * generations))


@pytest.mark.parametrize("ranges", [((2, 60), (1, 40), (1, 8)), ((30, 30), (1, 40), (2, 2))])
@pytest.mark.parametrize("goal", [1, 0.1, 0.04, width(30, 7, 2), 0.001])
def test_the_cheapest_design_costs_what_an_exhaustive_search_finds(goal, ranges):
    designs = itertools.product(*(range(least, most + 1) for least, most in ranges))
    least = min((cost(*design) for design in designs if width(*design) <= goal), default=None)
    found = cheapest(width, goal, ranges, cost)
    if least is None:
        assert found is None
    else:
        assert width(*found) <= goal and cost(*found) <= 1.01 * least
