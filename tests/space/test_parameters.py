"""Parameters: round trips, grids, descriptors and validation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from bo_planner.space import Choice, Domain, Float, Int, Space

hypothesis_settings = settings(derandomize=True, deadline=None, max_examples=80)
magnitudes = st.floats(1e-9, 1e9)


@hypothesis_settings
@given(magnitudes, st.floats(1e-3, 1e6), st.booleans(), st.floats(0, 1))
def test_float_stays_in_range_and_round_trips(low, width, log, coordinate):
    parameter = Float(low, low * (1 + width), log)
    value = parameter.decode(coordinate)
    assert type(value) is float and parameter.low <= value <= parameter.high
    assert parameter.encode(value) == pytest.approx(coordinate, abs=1e-9)
    assert (parameter.decode(0.0), parameter.decode(1.0)) == (parameter.low, parameter.high)


@hypothesis_settings
@given(st.integers(1, 10**9), st.integers(1, 10**6), st.integers(1, 50), st.booleans(), st.data())
def test_int_round_trips_exactly(low, levels, step, log, data):
    parameter = Int(low, low + levels * step + step // 2, log, step)
    value = low + step * data.draw(st.integers(0, levels))
    decoded = parameter.decode(parameter.encode(value))
    assert type(decoded) is int and decoded == value and parameter.levels == levels + 1


@hypothesis_settings
@given(
    st.integers(-(10**7), 10**7), st.integers(1, 500), st.integers(1, 30), st.sampled_from([10, 100, 1000])
)
def test_decimal_grid_includes_bounds_without_rounding_error(low, levels, step, denominator):
    parameter = Float(low / denominator, (low + levels * step) / denominator, step=step / denominator)
    assert parameter.levels == levels + 1
    for level in (0, levels // 3, levels):
        value = (low + level * step) / denominator
        assert parameter.decode(parameter.encode(value)) == value


@hypothesis_settings
@given(st.lists(st.integers() | st.text() | st.none(), min_size=1, max_size=8, unique=True), st.booleans())
def test_choices_round_trip(values, ordered):
    parameter = Choice(values, ordered)
    assert [parameter.decode(parameter.encode(value)) for value in values] == values


@pytest.mark.parametrize("parameter", [Int(1, 4), Float(0, 0.3, step=0.1), Choice([*"abcd"], ordered=True)])
def test_levels_are_sampled_uniformly(parameter):
    points = Domain(Space.from_parameters({"x": parameter})).sample(4000, np.random.default_rng(0))
    np.testing.assert_allclose(np.unique(points, return_counts=True)[1], [1000] * 4, rtol=0.1)


def test_embedding_preserves_standardized_descriptor_distances():
    table = np.random.default_rng(0).random((5, 40)) * np.logspace(-6, 6, 40)
    embedded = Choice(range(5), descriptors=dict(enumerate(table))).embeddings[-1]
    ratios = pdist(embedded) / pdist(table, "seuclidean")
    np.testing.assert_allclose(ratios, ratios[0])


def test_choices_with_equal_descriptors_stay_distinct():
    space = Space.from_parameters(
        {"c": Choice([*"abc"], descriptors={"a": [1, 5], "b": [1, 5], "c": [2, 5]})}
    )
    ab, ac, bc = pdist(space.compute_features(np.arange(3.0)[:, None]))
    assert 0 < ab < ac == pytest.approx(bc)


@pytest.mark.parametrize(
    ("construct", "message"),
    [
        (lambda: Float(2, 1), "low=2.0 and high=1.0"),
        (lambda: Int(3, 3), "low below high"),
        (lambda: Float(-1e308, 1e308), "too wide"),
        (lambda: Float(1e-300, 1e300, log=True), "too wide"),
        (lambda: Float(0, 1, log=True), "log range must be positive"),
        (lambda: Float(-1, 1, log=True), "low=-1"),
        (lambda: Float(0, 1, 0.1), "log must be True or False.*step="),
        (lambda: Float(0, np.inf), "high must be a finite"),
        (lambda: Float("0", 1), "low must be a number"),
        (lambda: Float(0, 1, step=2), "step=2"),
        (lambda: Float(0, 1, step=0), "step=0"),
        (lambda: Float(0, 1, step=1e-320), "too fine"),
        (lambda: Int(0, 2**62), "too fine"),
        (lambda: Int(0.5, 3), "whole number"),
        (lambda: Choice("abc"), "list of values"),
        (lambda: Choice({"a", "b"}), "list of values"),
        (lambda: Choice([]), "1 to 1,000"),
        (lambda: Choice(range(10**12)), "1 to 1,000"),
        (lambda: Choice(["a", "a"]), "'a' twice"),
        (lambda: Choice(["a", np.nan]), "nan"),
        (lambda: Choice(["a", "b"], descriptors=[[1], [2]]), "descriptors must be a dict"),
        (lambda: Choice(["a", "b"], descriptors={"a": [1]}), "no entry for 'b'"),
        (lambda: Choice(["a", "b"], descriptors={"a": [1], "b": [1, 2]}), "descriptors"),
        (lambda: Choice(["a", "b"], descriptors={"a": [1], "b": [np.nan]}), "descriptors"),
        (lambda: Choice(["a"], descriptors={"a": [1], "z": [2]}), "'z'"),
        (lambda: Space.from_parameters({}), "1 to 100"),
        (lambda: Space.from_parameters({"x": (0, 1)}), "'x' must be a Float"),
        (lambda: Space.from_parameters({1: Float(0, 1)}), "name must be a string"),
        (
            lambda: Space.from_parameters({"depth": Int(1, 2)}).validate_params({"dept": 1}),
            "Did you mean 'depth'",
        ),
        (lambda: Space.from_parameters({"depth": Int(1, 2)}).validate_params({}), "lack 'depth'"),
        (
            lambda: Space.from_parameters({"c": Choice(["water"])}).validate_params({"c": "watr"}),
            "Did you mean 'water'",
        ),
        (
            lambda: Space.from_parameters({"x": Float(1, 2, log=True)}).validate_params({"x": 0}),
            "'x' is on a log scale",
        ),
        (lambda: Space.from_parameters({"x": Float(1, 2)}).encode_fixed_params({"x": 3}), "x=3 is outside"),
    ],
)
def test_invalid_parameter_error_names_cause(construct, message):
    with pytest.raises((TypeError, ValueError), match=message):
        construct()
