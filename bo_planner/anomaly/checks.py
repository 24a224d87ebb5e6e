"""Validation of detector arguments. The other modules assume validated input."""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from bo_planner.arrays import Floats, Mask, validate_matrix, validate_vector

MAX_ABS_VALUE = 1e100  # sums of squares cannot overflow


def validate_points(
    values: ArrayLike, name: str, column_count: int | None = None, min_row_count: int = 0
) -> Floats:
    """Return a matrix of at least `min_row_count` rows whose squared distances cannot overflow."""
    points = validate_matrix(values, name, column_count)
    if len(points) < min_row_count:
        raise ValueError(f"{name} needs at least {min_row_count} rows, but has {len(points)}.")
    overflow_indices = np.argwhere(np.abs(points) > MAX_ABS_VALUE)
    if len(overflow_indices):
        raise ValueError(
            f"{name} has a value beyond ±{MAX_ABS_VALUE:g} in row {overflow_indices[0][0]}; "
            "rescale that column."
        )
    return points


def validate_labels(labels: ArrayLike, row_count: int) -> Mask:
    """Convert 0/1 `labels` to a mask of the anomalous rows."""
    column = validate_vector(labels, "labels", row_count)
    invalid_labels = column[(column != 0) & (column != 1)]
    if len(invalid_labels):
        raise ValueError(f"labels must be 0 (normal) or 1 (anomalous), but one is {invalid_labels[0]:g}.")
    if column.min() == column.max():
        raise ValueError(
            f"labels must include both 0 (normal) and 1 (anomalous), but all are {column[0]:g}; "
            "KNN needs no labels."
        )
    return column == 1


def validate_fraction(value: object, name: str) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must be a number above 0 and below 1, not {value!r}.")
    return float(value)


def validate_positive_values(values: ArrayLike, name: str) -> Floats:
    """Convert a positive number, or a sequence of them, to a vector."""
    grid = validate_matrix(np.ravel(values), name).ravel()
    if len(grid) == 0 or grid.min() < 1 / MAX_ABS_VALUE or grid.max() > MAX_ABS_VALUE:
        raise ValueError(
            f"{name} must be positive, from {1 / MAX_ABS_VALUE:g} to {MAX_ABS_VALUE:g}, not {values!r}."
        )
    return grid
