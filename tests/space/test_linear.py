"""Linear constraints: feasibility of generated points, checked in the user's units."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from bo_planner.space import Choice, Domain, Float, Int, Linear, Space

PARAMETER_EXAMPLES = [
    Float(0, 1),
    Float(-5, 40),
    Float(1e-3, 10, log=True),
    Int(0, 9),
    Float(0, 2, step=0.25),
    Int(1, 64, log=True),
]
PARAMETERS = {"a": Float(0, 1), "b": Float(0, 1), "n": Int(0, 5), "c": Choice(["x", "y"])}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.sampled_from(PARAMETER_EXAMPLES), min_size=2, max_size=6),
    st.lists(st.booleans(), min_size=1, max_size=3),
    st.integers(0, 999),
)
def test_generated_points_satisfy_feasible_constraints(examples, equalities, seed):
    rng, parameters = (
        np.random.default_rng(seed),
        {f"p{i}": parameter for i, parameter in enumerate(examples)},
    )
    feasible_params = {name: parameter.decode(rng.random()) for name, parameter in parameters.items()}
    constraints = []
    for is_equality in equalities:
        weights = {name: float(rng.choice([-2, -1, 0.5, 1, 3])) for name in parameters}
        total = sum(weights[name] * feasible_params[name] for name in parameters)
        constraints.append(Linear(weights, total if is_equality else None, total))
    space = Space.from_parameters(parameters, constraints)
    domain = Domain(space, space.encode_fixed_params({"p0": feasible_params["p0"]} if seed % 2 else {}))
    points = domain.sample(20, rng)
    assert len(points)
    for point in [
        *points,
        *domain.sample_near(points, np.array(0.2), rng),
        *domain.list_neighbors(points[0]),
    ]:
        params = space.decode(point)
        assert seed % 2 == 0 or params["p0"] == pytest.approx(feasible_params["p0"])
        for constraint in constraints:
            total = sum(weight * params[name] for name, weight in constraint.weights.items())
            assert (
                (-np.inf if constraint.low is None else constraint.low) - 1e-9
                <= total
                <= constraint.high + 1e-9
            )


def test_mixture_is_sampled_uniformly():
    names = [*"abcde"]
    space = Space.from_parameters(dict.fromkeys(names, Float(0, 1)), [Linear(dict.fromkeys(names, 1), 1, 1)])
    for column in Domain(space).sample(2000, np.random.default_rng(0)).T:
        assert stats.kstest(column, stats.beta(1, 4).cdf).statistic < 0.06


def test_constrained_log_parameter_is_sampled_on_log_scale():
    space = Space.from_parameters(
        {"a": Float(1e-6, 1, log=True), "b": Float(0, 1)}, [Linear({"a": 1, "b": 1}, high=1.5)]
    )
    points = Domain(space).sample(500, np.random.default_rng(0))
    assert (points[:, 0] < 0.5).mean() > 0.2


def test_constrained_grid_is_fully_enumerated():
    space = Space.from_parameters(dict.fromkeys("abc", Int(0, 6)), [Linear({"a": 2, "b": 3, "c": 1}, 12, 12)])
    enumerated = [tuple(space.decode(point).values()) for point in Domain(space).enumerate_points()]
    assert enumerated == [
        (a, b, c) for a, b, c in itertools.product(range(7), repeat=3) if 2 * a + 3 * b + c == 12
    ]


@pytest.mark.parametrize(
    ("construct", "message"),
    [
        (lambda: Linear({"a": 1}), "low=, high= or both"),
        (lambda: Linear({"a": 1}, 2, 1), "low=2 and high=1"),
        (lambda: Linear({"a": 0}, high=1), "names and weights"),
        (lambda: Linear(["a"], high=1), "names and weights"),
        (lambda: Linear({"a": np.nan}, high=1), "weight of 'a'"),
        (lambda: Space.from_parameters(PARAMETERS, [Linear({"A": 1}, high=1)]), "Did you mean 'a'"),
        (lambda: Space.from_parameters(PARAMETERS, [Linear({1: 1}, high=1)]), "1 is not a numeric"),
        (lambda: Space.from_parameters(PARAMETERS, [Linear({"c": 1}, high=1)]), "'c' is not a numeric"),
        (
            lambda: Space.from_parameters(PARAMETERS, [Linear({"a": 1, "b": 1}, low=3)]),
            r"meets 3 <= a \+ b\.",
        ),
        (lambda: Space.from_parameters(PARAMETERS, [Linear({"a": 1, "b": 1}, low=2 + 1e-8)]), "No setting"),
        (lambda: Space.from_parameters(PARAMETERS, [Linear({"n": 2}, 3, 3)]), r"meets 2\*n = 3"),
        (
            lambda: Space.from_parameters(
                PARAMETERS, [Linear({"a": 1}, 0.6), Linear({"a": 1, "b": 1}, high=0.5)]
            ),
            "with 0.6 <= a",
        ),
        (
            lambda: Space.from_parameters(
                PARAMETERS, [Linear({"a": 1, "b": 1}, high=0.5)]
            ).encode_fixed_params({"a": 0.9}),
            "0.9} fixed",
        ),
    ],
)
def test_invalid_constraint_error_names_cause(construct, message):
    with pytest.raises((TypeError, ValueError), match=message):
        construct()
