"""The contract of `InputConstraint`, over all implementations."""

import importlib
import inspect
import pkgutil

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from bo_planner import space
from bo_planner.space import Float, InputConstraint, Linear, Space
from bo_planner.space.constraints import compute_violation_mask


class UnitDisk:
    """A nonlinear implementation, so that the contract does not assume a constant Jacobian."""

    parameter_names = ("a", "b")

    def compute_margins(self, values):
        return 1 - (values**2).sum(axis=1, keepdims=True)

    def compute_jacobian(self, values):
        return -2 * values[:, None, :]


# Each constraint with an independent feasibility predicate
CASES = {
    "lower_bound": (Linear({"a": 2}, low=1), lambda a: 2 * a >= 1),
    "upper_bound": (Linear({"b": 1, "a": -3}, high=0), lambda b, a: b <= 3 * a),
    "interval": (Linear({"a": 1, "b": 0, "c": 0.5}, 0, 1), lambda a, b, c: 0 <= a + c / 2 <= 1),
    "equality": (Linear({"a": 1, "b": 1}, 1, 1), lambda a, b: a + b == 1),
    "nonlinear": (UnitDisk(), lambda a, b: a * a + b * b <= 1),
}
all_constraints = pytest.mark.parametrize("constraint", [case[0] for case in CASES.values()], ids=list(CASES))


def sample_values(constraint, row_count):
    """Draw multiples of 1/4, for which the arithmetic is exact on the boundary."""
    return np.random.default_rng(0).integers(-6, 7, (row_count, len(constraint.parameter_names))) / 4


def test_cases_cover_every_implementation():
    modules = pkgutil.iter_modules(space.__path__, "bo_planner.space.")
    implementations = {
        member
        for module in modules
        for _, member in inspect.getmembers(importlib.import_module(module.name), inspect.isclass)
        if hasattr(member, "compute_margins") and member is not InputConstraint
    }
    assert implementations == {type(constraint) for constraint, _ in CASES.values()} - {UnitDisk}


@all_constraints
@pytest.mark.parametrize("row_count", [0, 1, 5])
def test_shapes_follow_protocol_and_values_are_unmodified(constraint, row_count):
    values = sample_values(constraint, row_count)
    values.flags.writeable = False
    margins = constraint.compute_margins(values)
    assert isinstance(constraint, InputConstraint)
    assert margins.ndim == 2 and len(margins) == row_count
    assert constraint.compute_jacobian(values).shape == (*margins.shape, values.shape[1])


@pytest.mark.parametrize(("constraint", "is_feasible"), CASES.values(), ids=list(CASES))
def test_margins_are_nonnegative_exactly_at_feasible_points(constraint, is_feasible):
    values = sample_values(constraint, 300)
    expected = [is_feasible(*row) for row in values.tolist()]
    assert set(expected) == {True, False}
    assert (constraint.compute_margins(values) >= 0).all(axis=1).tolist() == expected
    assert (~compute_violation_mask(constraint, values, 0.0)).tolist() == expected


@all_constraints
def test_jacobian_matches_finite_differences(constraint):
    values = sample_values(constraint, 5)
    for row, jacobian in zip(values, constraint.compute_jacobian(values), strict=True):
        expected = approx_fprime(row, lambda shifted: constraint.compute_margins(shifted[None])[0])
        np.testing.assert_allclose(jacobian, np.atleast_2d(expected), atol=1e-6)


@all_constraints
def test_nan_value_is_violation(constraint):
    values = np.full((1, len(constraint.parameter_names)), np.nan)
    assert compute_violation_mask(constraint, values, 1.0).all()


def test_region_passes_values_in_order_of_parameter_names():
    parameters = {"a": Float(0, 1), "unconstrained": Float(0, 1), "b": Float(0.1, 10, log=True)}
    region = Space.from_parameters(
        parameters, [Linear({"b": 1, "a": -3}, high=0), Linear({"b": 1}, low=0.5)]
    ).region
    points = np.random.default_rng(0).random((200, 3))
    a, b = points[:, 0], 0.1 * 100 ** points[:, 2]
    np.testing.assert_array_equal(region.find_violations(points, 0.0), np.column_stack([b > 3 * a, b < 0.5]))
