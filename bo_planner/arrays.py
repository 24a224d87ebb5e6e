"""Array types, and validation of the arrays that public functions receive."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.intp]
type Mask = NDArray[np.bool_]


def validate_matrix(values: ArrayLike, name: str, column_count: int | None = None) -> Floats:
    """Convert `values` to a finite matrix with one point per row. A flat sequence is one column."""
    rows = _convert_to_finite_array(values, name)
    if rows.ndim == 1:
        rows = rows[:, None]
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise ValueError(f"{name} must be a 2-D array with one point per row, but its shape is {rows.shape}.")
    if column_count is not None and rows.shape[1] != column_count:
        raise ValueError(f"{name} has {rows.shape[1]} columns, but the model was fitted to {column_count}.")
    return rows


def validate_vector(values: ArrayLike, name: str, row_count: int) -> Floats:
    """Convert `values` to a finite vector of length `row_count`."""
    column = np.atleast_1d(_convert_to_finite_array(values, name))
    if column.shape not in ((row_count,), (row_count, 1)):
        raise ValueError(
            f"{name} must hold one number for each of {row_count} rows; its shape is {column.shape}."
        )
    return column.ravel()


def _convert_to_finite_array(values: Any, name: str) -> Floats:
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold only numbers, in rows of equal length: {error}") from None
    nonfinite_indices = np.argwhere(~np.isfinite(np.atleast_1d(array)))
    if len(nonfinite_indices):
        raise ValueError(
            f"{name} has a NaN or an infinity in row {nonfinite_indices[0][0]}; remove or replace it."
        )
    return array
