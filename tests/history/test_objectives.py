"""The contract that every `Objective` meets."""

import numpy as np
import pytest

from bo_planner.acquisition.objectives import OBJECTIVES

VALUES = np.random.default_rng(0).normal(size=50) * np.logspace(-200, 200, 50)
each_objective = pytest.mark.parametrize("objective", OBJECTIVES.values(), ids=OBJECTIVES.keys())


@each_objective
def test_loss_is_invertible_for_arrays_and_scalars(objective):
    np.testing.assert_array_equal(objective.invert_loss(objective.compute_loss(VALUES)), VALUES)
    assert [objective.compute_loss(value) for value in VALUES.tolist()] == [*objective.compute_loss(VALUES)]


@each_objective
def test_loss_has_unit_slope(objective):
    np.testing.assert_array_equal(np.abs(np.diff(objective.compute_loss(VALUES))), np.abs(np.diff(VALUES)))


@each_objective
@pytest.mark.parametrize(("low", "high"), [(-1.0, 3.0), (-np.inf, 2.0), (1e-9, np.inf)])
def test_loss_bounds_select_the_same_values(objective, low, high):
    (low_loss, high_loss), losses = objective.compute_loss_bounds(low, high), objective.compute_loss(VALUES)
    expected_mask = (low <= VALUES) & (high >= VALUES)
    np.testing.assert_array_equal((low_loss <= losses) & (losses <= high_loss), expected_mask)


@pytest.mark.parametrize(("direction", "select"), [("minimize", np.argmin), ("maximize", np.argmax)])
def test_lowest_loss_is_the_best_value(direction, select):
    assert OBJECTIVES[direction].compute_loss(VALUES).argmin() == select(VALUES)
