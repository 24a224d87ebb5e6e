"""Select the best candidate that does not duplicate a finished or pending run."""

from dataclasses import dataclass, replace

import numpy as np

from bo_planner.acquisition.config import SearchConfig
from bo_planner.arrays import Floats
from bo_planner.errors import SpaceExhausted
from bo_planner.space import Domain, Space


@dataclass(frozen=True, eq=False)
class Exclusion:
    """Points not to suggest again, each with an exclusion radius in the continuous coordinates."""

    space: Space
    points: Floats
    radii: Floats
    config: SearchConfig

    def should_enumerate(self, domain: Domain) -> bool:
        """Whether to score every point. Sampling would miss the last points of a nearly exhausted grid."""
        max_size = max(self.config.max_enumerated_size, 2 * len(self.points))
        return domain.space.candidates is not None or domain.size <= max_size

    def select_point(self, domain: Domain, candidates: Floats, values: Floats) -> Floats:
        """The best candidate that is not excluded, ignoring `radii` if they exclude every candidate."""
        point = self.find_best_allowed(candidates, values)
        if point is None and self.radii.any():
            point = replace(self, radii=0 * self.radii).find_best_allowed(candidates, values)
        if point is None and self.should_enumerate(domain):
            all_points = domain.enumerate_points()
            point = self.find_best_allowed(all_points, np.zeros(len(all_points)))
        if point is None:
            scope = "with the fixed settings " if domain.fixed else ""
            raise SpaceExhausted(f"Every allowed setting {scope}has been run or is pending.")
        return point

    def find_best_allowed(self, candidates: Floats, values: Floats) -> Floats | None:
        ranked = (candidates[row] for row in np.argsort(-values))
        return next((point for point in ranked if not self._is_excluded(point)), None)

    def _is_excluded(self, point: Floats) -> bool:
        offsets = self.points - point
        if np.isnan(offsets).any():  # a parameter that is inactive in either point adds no distance
            offsets = np.nan_to_num(self.points - self.space.mask_inactive_parameters(point[None]))
        continuous_mask, radii = (
            self.space.continuous_mask,
            np.maximum(self.radii, self.config.duplicate_radius),
        )
        near_mask = np.vecdot(offsets * continuous_mask, offsets) <= radii**2
        return bool((np.abs(offsets[near_mask][:, ~continuous_mask]) < 1e-12).all(axis=1).any())
