"""Recognize the conventional numbers that programs return instead of a result."""

import sys

import numpy as np

from bo_planner.arrays import Floats, Ints
from bo_planner.screen.config import SCREEN_CONFIG

_LARGE_CODES = frozenset(
    sign * magnitude
    for sign in (-1, 1)
    for magnitude in (
        *(10.0**digits - 1 for digits in range(3, 10)),
        *(float(f"1e{digits}") for digits in range(6, 309)),
        float(np.finfo(np.float32).max),
        sys.float_info.max,
    )
)
_SMALL_CODES = frozenset((-1.0, -9.0, -99.0))


def count_error_codes(values: Floats) -> Ints:
    """For each run whose value is a conventional error code far from all other values, how many runs have it.

    `values` are in the user's units and sign, with NaN where there is none.
    """
    value_list = values.tolist()
    codes = (_LARGE_CODES & set(value_list)) | (_SMALL_CODES & set(value_list))
    counts = np.zeros(len(values), dtype=np.intp)
    if codes:
        other_values = np.unique(values[~np.isnan(values) & ~np.isin(values, list(codes & _LARGE_CODES))])
        for code in codes:
            if _is_isolated_code(code, other_values[other_values != code]):
                counts[values == code] = value_list.count(code)
    return counts


def _is_isolated_code(code: float, other_values: Floats) -> bool:
    if len(other_values) < 2:
        return False
    if code in _SMALL_CODES:  # an ordinary value among integers, or among other negative values
        return bool(other_values[0] > 0 and (other_values % 1).any())
    ratios = np.clip(other_values / code, -1e100, 1e100)
    if code < 0 and (ratios > 0).mean() <= SCREEN_CONFIG.error_code_max_negative_share:
        return bool(np.abs(ratios - 1).min() > SCREEN_CONFIG.error_code_relative_gap)
    interquartile_range = np.ptp(np.quantile(ratios, [0.25, 0.75]))
    min_gap = max(
        SCREEN_CONFIG.error_code_relative_gap, SCREEN_CONFIG.error_code_gap_in_iqr * interquartile_range
    )
    return bool(np.abs(ratios - 1).min() > min_gap)
