"""Conventional error codes, and ordinary values that resemble them."""

import numpy as np
import pytest

from bo_planner.screen.error_codes import count_error_codes

WIDE_VALUES = np.random.default_rng(0).uniform(0, 1e7, 20).tolist()


@pytest.mark.parametrize(
    ("other_values", "value", "expected_count"),
    [
        (WIDE_VALUES, -999.0, 2),
        ([*WIDE_VALUES, -5e12], -999.0, 2),
        ([0.2, 0.5, 0.7], -1.0, 2),
        ([0.2, 0.5, 0.7], 100.0, 0),
        ([400.0, 800.0, 990.0], 999.0, 0),
        ([-1200.0, -900.0, -400.0], -999.0, 0),
    ],
)
def test_only_a_conventional_and_isolated_value_is_an_error_code(other_values, value, expected_count):
    counts = count_error_codes(np.array([value, value, *other_values]))
    assert counts.tolist() == [expected_count] * 2 + [0] * len(other_values)
