"""The interface of a constraint on parameter values."""

from typing import Protocol, runtime_checkable

from bo_planner.arrays import Floats, Mask


@runtime_checkable
class InputConstraint(Protocol):
    """A constraint on numeric parameters.

    `values` is in the user's units, with one row per point and one column per name in `parameter_names`.
    """

    @property
    def parameter_names(self) -> tuple[str, ...]: ...

    def compute_margins(self, values: Floats) -> Floats:
        """Return shape `(points, margins)`. A point is feasible if all of its margins are >= 0."""
        ...

    def compute_jacobian(self, values: Floats) -> Floats | None:
        """Return ∂margins/∂values, of shape `(points, margins, parameters)`, or None if it is unavailable."""
        ...


def compute_violation_mask(constraint: InputConstraint, values: Floats, tolerance: float) -> Mask:
    """Mark the rows of `values` that have a margin below `-tolerance`, or a NaN margin."""
    return ~(constraint.compute_margins(values) >= -tolerance).all(axis=1)


def format_bounds(expression: str, low: float | None, high: float | None) -> str:
    """Format `low <= expression <= high`, omitting a bound that is None.

    >>> format_bounds("a + b", 0, 1.5), format_bounds("a", None, 2)
    ('0 <= a + b <= 1.5', 'a <= 2')
    """
    prefix = "" if low is None else f"{low:g} <= "
    return prefix + expression + ("" if high is None else f" <= {high:g}")
