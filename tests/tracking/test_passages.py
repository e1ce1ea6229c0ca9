import numpy as np
import pytest
from scipy import ndimage

import gpfp
from gpfp.core.floor_plan import FloorPlan
from gpfp.datasets.simulation import true_map
from gpfp.tracking.lattice import Lattice
from gpfp.tracking.passages import passable


def ways_across(middle, angle, door):
    """The moves through a wall 0.3 m thick, between cells of 2 m. The wall's door is at `middle`."""

    def across_and_along(xy):
        turned = (xy[..., 0] - middle[0] + 1j * (xy[..., 1] - middle[1])) * np.exp(-1j * angle)
        return turned.real, turned.imag

    across, along = across_and_along(np.mgrid[:120, :120].T / 10 - 0.95)
    plan = FloorPlan((abs(across) > 0.15) | (abs(along) < door / 2), (-1, -1), 0.1)
    cells = np.mgrid[:12:2, :12:2].reshape(2, -1).T.astype(float)
    cells = cells[plan.is_free(cells)]
    radio_map = true_map(["a", "b"], cells, 2.0, -50 - cells.T, np.full(cells.T.shape, 9.0), plan)
    neighbours, side = Lattice(gpfp.Positioner(radio_map)).neighbours, across_and_along(cells)[0] > 0
    return np.count_nonzero((neighbours >= 0) & (side[neighbours] != side[:, None]))


@pytest.mark.parametrize("angle", [0, np.pi / 2, np.pi / 4, 0.4])
def test_a_door_is_open_and_a_wall_shut_wherever_they_lie_in_the_cell(angle):
    for middle in 4 + np.mgrid[:2:0.25, :2:0.25].reshape(2, -1).T:
        assert ways_across(middle, angle, door=0.9) > 0, middle
        assert ways_across(middle, angle, door=0) == 0, middle


def test_cells_are_joined_if_scipy_finds_their_centres_in_one_region():
    free = np.random.default_rng(0).random((200, 7, 14)) < 0.7
    regions = [ndimage.label(pair)[0][3, [3, 10]] for pair in free]
    expected = [west == east > 0 for west, east in regions]
    plan, starts = FloorPlan(np.vstack(free), (0, 0), 1.0), np.column_stack([np.zeros(200), 7 * np.arange(200)]) + 3.5
    assert passable(plan, starts, np.add(starts, (7, 0)), np.array([7, 7])).tolist() == expected
    assert 50 < sum(expected) < 150
