"""Candidate lists and conditional parameters."""

import numpy as np
import pandas as pd
import pytest

from bo_planner.space import Candidates, Choice, Float, Int, Linear, Space

ROWS = [
    {"dose": 0.1 + 0.2, "passes": 1, "metal": "Pd", "stirred": True, "bar": 5, "mixed": 2},
    {"dose": 1e-4, "passes": 7, "metal": "Ni", "stirred": False, "bar": 5, "mixed": "none"},
    {"dose": 2e-3, "passes": 3, "metal": "Pd", "stirred": False, "bar": 5, "mixed": 0.5},
]


@pytest.mark.parametrize("table_type", [list, iter, pd.DataFrame])
def test_decode_returns_original_rows(table_type):
    space = Space.from_parameters(Candidates(table_type(ROWS)))
    for row, point in zip(ROWS, space.candidates.points, strict=True):
        assert repr(space.decode(point)) == repr(row)
        assert space.encode(space.validate_params(row)) == point.tolist()


def test_parameters_argument_overrides_inferred_parameter():
    ordered = Choice([1, 3, 7], ordered=True)
    assert Candidates(ROWS, {"passes": ordered}).points[:, 1].tolist() == [0, 1, 0.5]


def test_candidates_copy_their_input():
    frame = pd.DataFrame({"x": [1.0, 2.0]})
    candidates = Candidates(frame)
    frame.loc[0, "x"] = 9.0
    assert candidates.find_row(candidates.points[0]) == {"x": 1.0}


@pytest.mark.parametrize(
    ("construct", "message"),
    [
        (lambda: Candidates([]), "1 to 1,000,000"),
        (lambda: Candidates([{}]), "no columns"),
        (lambda: Candidates({"x": [1, 2]}), "list of dicts"),
        (lambda: Candidates([{"x": 1}, [1]]), "Candidate 1 must be a dict"),
        (lambda: Candidates([{"x": 1}, {"y": 1}]), "0 and 1 .* 'x'"),
        (lambda: Candidates([{"x": 1}, {"x": np.nan}]), "Candidate 1 .* 'x'"),
        (lambda: Candidates([{"x": 1.5}, {"x": None}]), "Candidate 1 .* 'x'"),
        (lambda: Candidates(pd.DataFrame({"x": ["a", None]})), "Candidate 1 .* 'x'"),
        (lambda: Candidates(pd.DataFrame({"x": pd.array([1, None])})), "Candidate 1 .* 'x'"),
        (lambda: Candidates(pd.DataFrame([[1, 2]], columns=["x", "x"])), "repeat a column"),
        (lambda: Candidates([{"id": str(n)} for n in range(1001)]), "'id' cannot be a choice"),
        (lambda: Candidates(ROWS, {"metl": Choice(["Pd"])}), "Did you mean 'metal'"),
        (lambda: Candidates(ROWS, {"metal": Choice(["Pd"])}), "metal cannot be 'Ni'"),
        (lambda: Candidates(ROWS, {"metal": ["Pd", "Ni"]}), "'metal' must be a Float"),
        (lambda: Candidates(ROWS, {"dose": Float(1, 2)}), "'dose' .* outside"),
        (
            lambda: Space.from_parameters(Candidates(ROWS), [Linear({"passes": 1}, 4, 6)]),
            "No candidate meets",
        ),
        (
            lambda: Space.from_parameters(Candidates(ROWS)).encode_fixed_params({"passes": 2}),
            "No candidate has",
        ),
    ],
)
def test_invalid_candidates_error_names_cause(construct, message):
    with pytest.raises((TypeError, ValueError), match=message):
        construct()


def test_nested_conditions_are_inferred_from_points():
    space = Space.from_parameters(
        {"decay": Float(0, 1), "kind": Choice([*"abc"]), "depth": Int(0, 4), "width": Float(0, 1)}
    )
    rng = np.random.default_rng(0)
    points = np.column_stack(
        [rng.random(200), rng.integers(3, size=200), rng.integers(5, size=200) / 4, rng.random(200)]
    )
    masked_points = points.copy()
    masked_points[points[:, 1] == 0, 2] = np.nan
    masked_points[~(masked_points[:, 2] >= 0.5), 3] = np.nan
    masked_points[points[:, 1] != 2, 0] = np.nan
    np.testing.assert_array_equal(
        space.with_inferred_conditions(masked_points[:60]).mask_inactive_parameters(points), masked_points
    )
