"""Detection of columns that are the components of a mixture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from bo_planner.arrays import Floats

_SUM_TOLERANCE = 0.011  # relative to the total, so that 33 + 33 + 33 matches 100
_MAX_SAMPLE_ROWS = 300
_MAX_SUBSETS = 20_000
_MIN_ROWS = 4


@dataclass(frozen=True)
class Mixture:
    names: tuple[str, ...]
    total: float

    def __str__(self) -> str:
        return f"{' + '.join(self.names)} = {self.total:g}"

    def matches_total(self, total: float) -> bool:
        return abs(total - self.total) <= _SUM_TOLERANCE * self.total


def find_mixtures(columns: Mapping[str, Sequence[float]]) -> list[Mixture]:
    """Find disjoint groups of columns whose sum is constant in nearly every row, up to rounding."""
    components = {
        name: np.array(values)
        for name, values in columns.items()
        if values and 0 <= min(values) < max(values)
    }
    if len(components) < 2 or (row_count := len(next(iter(components.values())))) < _MIN_ROWS:
        return []
    names, table = (
        list(components),
        np.column_stack(list(components.values()))[:: -(-row_count // _MAX_SAMPLE_ROWS)],
    )
    mixtures: list[Mixture] = []
    # With many columns, test only the smallest subsets and the contiguous ranges.
    contiguous_groups = (tuple(range(a, b)) for a in range(len(names)) for b in range(a + 2, len(names) + 1))
    small_groups = (group for size in range(2, len(names)) for group in combinations(range(len(names)), size))
    groups = sorted(
        {*contiguous_groups, *islice(small_groups, _MAX_SUBSETS)}, key=lambda group: (len(group), group)
    )
    fits = [(fit, group) for group in groups if (fit := _fit_constant_sum(table[:, group]))]
    for (_, total), group in sorted(fits, key=lambda pair: pair[0][0]):
        members = tuple(names[index] for index in group)
        if not any(set(members) & set(mixture.names) for mixture in mixtures):
            mixtures.append(Mixture(members, total))
    return mixtures


def _fit_constant_sum(components: Floats) -> tuple[float, float] | None:
    """Return the row sums' mean relative deviation and their total, or None if they are not constant."""
    sums = components.sum(axis=1)
    total = float(np.median(sums))
    deviations = np.sort(np.abs(sums - total))[
        : len(sums) - len(sums) // 10
    ]  # one row in ten may be mistyped
    if total <= 0 or deviations[-1] > _SUM_TOLERANCE * total:
        return None
    # A large, nearly constant column plus a small column is not a mixture.
    stds = np.sort(components.std(axis=0))
    if deviations.mean() > 0.05 * stds[-2] or deviations.mean() > 0.5 * stds[0]:
        return None
    if (np.abs(components - np.median(components, axis=0)).sum(axis=1) > 0).sum() <= max(2, len(sums) // 10):
        return None
    round_total = float(f"{total:.2g}")
    return float(deviations.mean() / total), round_total if abs(round_total - total) <= deviations[
        -1
    ] else float(f"{total:.12g}")
