"""Expected hypervolume improvement for independent goals, all minimized."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bo_planner.acquisition.config import SearchConfig
from bo_planner.acquisition.front import coarsen_front, partition_nondominated_region
from bo_planner.acquisition.normal import compute_log_difference
from bo_planner.acquisition.terms import TermScores, compute_log_expected_improvement
from bo_planner.anomaly.sampling import iterate_blocks
from bo_planner.arrays import Floats, Ints
from bo_planner.gp import Posterior

_NOMINAL_BOX_COUNT = 512  # sets the block size; smaller blocks would repeat the loop over knots more often


class ValueWarp(Protocol):
    """The increasing map from a goal's values to the units of its process. `Surrogate` implements it."""

    def warp_values(self, values: Floats) -> Floats: ...

    def unwarp_values(self, warped: Floats) -> Floats: ...

    def compute_slopes(self, values: Floats) -> Floats: ...


def _subtract_log_tables(high: Floats, low: Floats) -> Floats:
    """Subtract tables whose first entry is a logarithm, and whose others are its derivatives."""
    difference = low.copy()
    difference[0], weight = compute_log_difference(high[0], low[0])
    difference[1:] += weight * (high[1:] - low[1:])
    return difference


@dataclass(frozen=True, eq=False)
class _Axis:
    """One goal. Its model predicts warped values, but volume is measured in unwarped units.

    EI is therefore summed over segments, with the warp linearized between knots.
    """

    knots: Floats
    warped: Floats
    log_inverse_slopes: Floats  # ln dy/dz below each knot

    @classmethod
    def build_from_edges(cls, edges: Floats, warp: ValueWarp, knot_count: int) -> _Axis:
        uniform_knots = warp.unwarp_values(np.linspace(0.0, 1.0, knot_count))
        knots = np.union1d(edges, uniform_knots[uniform_knots < edges.max()])
        warped = warp.warp_values(knots)
        midpoints = warp.unwarp_values(np.concatenate([warped[:1], (warped[:-1] + warped[1:]) / 2]))
        return cls(knots, warped, -np.log(warp.compute_slopes(midpoints)))

    def compute_improvement_table(self, mean: Floats, std: Floats) -> Floats:
        """ln EI and its derivatives in μ and s, at thresholds −∞ and each knot: (3, 1 + knots, points)."""
        table = np.zeros((3, len(self.knots) + 1, len(mean)))
        table[0, 0], table[:, 1:] = -np.inf, compute_log_expected_improvement(self.warped[:, None], mean, std)
        segments = _subtract_log_tables(table[:, 1:], table[:, :-1])
        segments[0] += self.log_inverse_slopes[:, None]
        table[0, 1:] = np.logaddexp.accumulate(segments[0])
        for knot, weight in enumerate(np.exp(segments[0] - table[0, 1:])):
            table[1:, knot + 1] = table[1:, knot] * (1 - weight) + segments[1:, knot] * weight
        return table


@dataclass(frozen=True, eq=False)
class ExpectedHypervolume:
    """EHVI = Σ over boxes of Π over goals of EI(upper) − EI(lower).

    Boxes share their edges, so EI is computed once for each distinct edge.
    """

    models: Sequence[Posterior]
    axes: list[_Axis]
    lower: Ints  # (goals, boxes) indices into the knots, counted from 1; 0 stands for −∞
    upper: Ints

    @classmethod
    def build_from_front(
        cls,
        models: Sequence[Posterior],
        warps: Sequence[ValueWarp],
        front: Floats,
        reference: Floats,
        config: SearchConfig,
    ) -> ExpectedHypervolume:
        lower, upper = partition_nondominated_region(front, reference)
        while len(lower) > config.max_box_count:
            front = coarsen_front(front)
            lower, upper = partition_nondominated_region(front, reference)
        corners = np.vstack([lower, upper]).T
        axes = [
            _Axis.build_from_edges(edges[np.isfinite(edges)], warp, config.warp_knot_count)
            for edges, warp in zip(corners, warps, strict=True)
        ]
        indices = np.array(
            [
                np.searchsorted(axis.knots, edges, side="right")
                for axis, edges in zip(axes, corners, strict=True)
            ]
        )
        return cls(models, axes, *np.split(indices, 2, axis=1))

    def compute_scores(self, means: Sequence[Floats], stds: Sequence[Floats]) -> TermScores:
        mean, std = np.array(means), np.array(stds)
        scores = [
            self._compute_block_scores(mean[:, block], std[:, block])
            for block in iterate_blocks(mean.shape[1], _NOMINAL_BOX_COUNT)
        ]
        value, mean_derivative, std_derivative = (
            np.concatenate(part, axis=-1) for part in zip(*scores, strict=True)
        )
        return value, mean_derivative, std_derivative

    def _compute_block_scores(self, means: Floats, stds: Floats) -> TermScores:
        log_volumes, slopes = np.zeros((self.lower.shape[1], 1)), []
        for goal, axis in enumerate(self.axes):
            table = axis.compute_improvement_table(means[goal], stds[goal])
            side_table = _subtract_log_tables(table[:, self.upper[goal]], table[:, self.lower[goal]])
            log_volumes = log_volumes + side_table[0]
            slopes.append(side_table[1:])
        max_log = log_volumes.max(axis=0)
        weights = np.exp(log_volumes - max_log)
        total = weights.sum(axis=0)
        derivatives = np.array([(weights * slope).sum(axis=1) for slope in slopes]) / total
        return max_log + np.log(total), derivatives[:, 0], derivatives[:, 1]
