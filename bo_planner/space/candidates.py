"""A finite list of settings to choose from."""

from collections.abc import Iterable, Mapping
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from bo_planner.arrays import Floats, Mask
from bo_planner.errors import format_name_suggestion
from bo_planner.space.parameters import Choice, Float, Parameter, check_parameter

MAX_CANDIDATES = 1_000_000
_MIN_LOG_SCALE_RATIO = 100.0  # the smallest high / low for which a log scale is inferred


class Candidates:
    """Restrict suggestions to `rows`: a list of dicts, or a DataFrame.

    A numeric column becomes a `Float`, and any other a `Choice`. `parameters` overrides the inferred
    parameter of the named columns, for example to add descriptors or an order.
    """

    def __init__(
        self, rows: Iterable[Mapping[str, Any]] | Any, parameters: Mapping[str, Parameter] | None = None
    ) -> None:
        self.columns = _read_columns(rows)
        if not self.columns:
            raise ValueError("The candidates have no columns.")
        overrides = dict(parameters or {})
        for name, parameter in overrides.items():
            check_parameter(name, parameter)
        for name in overrides.keys() - self.columns.keys():
            raise ValueError(
                f"The candidates have no column {name!r}. {format_name_suggestion(name, self.columns)}"
            )
        self.parameters = {
            name: overrides.get(name) or _infer_parameter(name, values)
            for name, values in self.columns.items()
        }
        self.points: Floats = np.column_stack(
            [_encode_column(name, self.parameters[name], values) for name, values in self.columns.items()]
        )

    def __len__(self) -> int:
        return len(self.points)

    def __repr__(self) -> str:
        return f"Candidates({len(self):,} rows of {list(self.columns)})"

    def compute_match_mask(self, fixed: Mapping[int, float]) -> Mask:
        """Mark the rows that have the coordinates in `fixed`, which is keyed by column index."""
        return np.all(np.abs(self.points[:, list(fixed)] - list(fixed.values())) < 1e-12, axis=1)

    def find_row(self, point: Floats) -> dict[str, Any] | None:
        """Return the original row whose coordinates equal `point`, or None."""
        rows = np.flatnonzero(self.points[:, 0] == point[0])
        for row in rows[(self.points[rows] == point).all(axis=1)]:
            return {name: values[row : row + 1].tolist()[0] for name, values in self.columns.items()}
        return None


def _read_columns(rows: Any) -> dict[str, Any]:
    if isinstance(rows, str | Mapping) or not isinstance(rows, Iterable):
        raise TypeError(f"Candidates needs a list of dicts or a DataFrame, not a {type(rows).__name__}.")
    table: Any = rows if hasattr(rows, "columns") else list(islice(rows, MAX_CANDIDATES + 1))
    if not 0 < len(table) <= MAX_CANDIDATES:
        raise ValueError(
            f"Candidates needs 1 to {MAX_CANDIDATES:,} rows, but got {'more' if len(table) else 'none'}."
        )
    if not isinstance(table, list):
        if len(set(table.columns)) < len(table.columns):
            raise ValueError(f"The candidates repeat a column name: {list(table.columns)}.")
        return {name: _convert_column(name, table[name].to_numpy()) for name in table.columns}
    for row_index, row in enumerate(table):
        if not isinstance(row, Mapping):
            raise TypeError(f"Candidate {row_index} must be a dict of settings, not {row!r}.")
        if row.keys() != table[0].keys():
            unshared_name = sorted(map(repr, row.keys() ^ table[0].keys()))[0]
            raise ValueError(
                f"Candidates 0 and {row_index} must have the same names, but only one has {unshared_name}."
            )
    return {
        name: _convert_column(name, np.fromiter((row[name] for row in table), object)) for name in table[0]
    }


def _convert_column(name: str, values: Any) -> Any:
    """Copy `values`, with a numeric dtype if all are numbers. Raise ValueError for a missing value."""
    if values.dtype == object:
        value_types = set(map(type, values))
        if value_types & {np.bool_, np.str_}:
            values = np.fromiter((v.item() if isinstance(v, np.generic) else v for v in values), object)
        if bool not in value_types and all(issubclass(value_type, Real) for value_type in value_types):
            values = np.array(values.tolist())
    if values.dtype.kind == "f":
        missing_rows = np.flatnonzero(~np.isfinite(values)).tolist()
    else:
        missing_rows = (
            [row for row, value in enumerate(values.tolist()) if _is_missing(value)]
            if values.dtype == object
            else []
        )
    if missing_rows:
        raise ValueError(
            f"Candidate {missing_rows[0]} has a missing or non-finite value for {name!r}: "
            f"{values[missing_rows[0]]}."
        )
    return values.copy()


def _is_missing(value: object) -> bool:
    return value is None or (value != value) is not False  # NaN and pandas.NA


def _infer_parameter(name: str, values: Any) -> Parameter:
    if values.dtype.kind not in "iuf":
        try:
            return Choice(list(dict.fromkeys(values.tolist())))
        except (TypeError, ValueError) as error:
            raise ValueError(f"The candidates' column {name!r} cannot be a choice. {error}") from None
    low, high = float(values.min()), float(values.max())
    if low == high:
        return Float(low, low + (abs(low) or 1.0))
    median = float(np.median(np.unique(values)))
    is_log = low > 0 and high >= _MIN_LOG_SCALE_RATIO * low and median < (low + high) / 8
    return Float(low, high, log=is_log)


def _encode_column(name: str, parameter: Parameter, values: Any) -> Floats:
    if isinstance(parameter, Float) and values.dtype.kind in "iuf":
        if values.min() < parameter.low or values.max() > parameter.high:
            raise ValueError(f"The candidates' column {name!r} has values outside {parameter}.")
        return parameter.encode_values(values.astype(float))
    value_list = values.tolist()
    coordinate_by_value = {
        value: parameter.encode(parameter.validate_value(name, value)) for value in dict.fromkeys(value_list)
    }
    return np.fromiter(map(coordinate_by_value.__getitem__, value_list), float)
