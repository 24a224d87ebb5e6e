"""Distinct column names for parameters, outcomes and diagnostics, whose own names may collide."""

from collections.abc import Callable, Iterable, Mapping


def assign_column_names(
    names_by_kind: Mapping[str, Iterable[str]], is_reserved: Callable[[str], bool]
) -> dict[tuple[str, str], str]:
    """Map each (kind, name) to a column name. A name that collides is prefixed with its kind.

    >>> names_by_kind = {"parameter": ["id", "x", "outcome x"], "outcome": ["x"]}
    >>> list(assign_column_names(names_by_kind, {"id"}.__contains__).values())
    ['parameter id', 'x', 'outcome x', 'outcome outcome x']
    """
    column_names: dict[tuple[str, str], str] = {}
    for kind, names in names_by_kind.items():
        for name in names:
            column_name = name
            while is_reserved(column_name) or column_name in column_names.values():
                column_name = f"{kind} {column_name}"
            column_names[kind, name] = column_name
    return column_names
