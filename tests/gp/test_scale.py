"""`ValueScale` is finite, monotonic and invertible, and the selected scale suits the values."""

import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bo_planner.gp.scale import MAX_LINEAR, ValueScale, select_linear_scale, select_outcome_scale

SCALES = [ValueScale(), ValueScale(2.0**-896), ValueScale(2.0**1023), ValueScale(1e-300, 1), ValueScale(5, 1)]


def sample_points(count):
    return np.random.default_rng(0).random((count, 3))


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=20))
def test_selected_scale_is_finite_and_monotonic(values):
    y = np.sort(values)
    scale = select_outcome_scale(sample_points(len(y)), y)
    scaled = scale.scale_values(y)
    assert np.isfinite(scaled**2).all() and (np.diff(scaled) >= 0).all()
    assert np.isfinite(scale.unscale_values(scaled)).all()
    assert np.isfinite(scale.scale_stds(np.abs(y[::-1]), y)).all()


@pytest.mark.parametrize("scale", SCALES)
def test_unscale_inverts_scale(scale):
    magnitudes = np.append(np.logspace(-300, 308, 200), sys.float_info.max)
    magnitudes = magnitudes[magnitudes >= scale.unit / MAX_LINEAR]
    y = np.concatenate([-magnitudes, [0], magnitudes])
    np.testing.assert_allclose(scale.unscale_values(scale.scale_values(y)), y, rtol=1e-11)


@pytest.mark.parametrize("scale", SCALES)
def test_infinities_saturate_and_nan_propagates(scale):
    scaled = scale.scale_values(np.array([-np.inf, np.nan, np.inf]))
    assert -np.inf < scaled[0] < 0 < scaled[2] < np.inf and np.isnan(scaled[1])
    assert scale.unscale_values(np.array([1e300])) == sys.float_info.max


@pytest.mark.parametrize("y", [-1e200, -7.0, 0.5, 40.0, 1e80])
@pytest.mark.parametrize("scale", [ValueScale(), ValueScale(2, 1)])
def test_scaled_std_matches_a_finite_difference(scale, y):
    std = abs(y) * 1e-6
    low, high = scale.scale_values(np.array([y - std / 2, y + std / 2]))
    assert scale.scale_stds(np.array([std, 0]), np.array([y, y])) == pytest.approx([high - low, 0], rel=1e-4)


def test_ordinary_values_are_unchanged():
    y = np.array([-3e6, 0, 1e-9, 2.5, 1e15])
    assert (select_linear_scale(y).scale_values(y) == y).all()


@pytest.mark.parametrize("unit", [1e-300, 1e-170, 1e170, 1e300])
def test_linear_scale_preserves_ratios_at_any_magnitude(unit):
    y = np.arange(1.0, 9.0)
    scaled = select_linear_scale(unit * y).scale_values(unit * y)
    assert 1e-20 < scaled[0] < 1e20 and scaled / scaled[0] == pytest.approx(y)


def test_only_values_spread_over_many_decades_get_a_logarithm():
    X = sample_points(30)
    assert select_outcome_scale(X, np.logspace(-12, 8, 30)).is_logarithmic
    assert not select_outcome_scale(X, np.append(np.linspace(1, 2, 29), 1e200)).is_logarithmic
    converging = np.vstack([X, X[:, ::-1] * np.logspace(-2, -9, 30)[:, None]])
    assert not select_outcome_scale(converging, (converging**2).sum(axis=1)).is_logarithmic
