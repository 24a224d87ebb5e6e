"""Generalized least squares for the offsets of groups, under the surrogate's covariance.

The covariance accounts for a group that only explores: far from the other runs, its level is unconstrained.
After whitening and projecting out the mean, the offsets are the coefficients of an ordinary regression.
A group's *gain* is the reduction in the residual sum of squares when its offset is fitted.
"""

from dataclasses import dataclass, replace

import numpy as np

from bo_planner.arrays import Floats, Mask
from bo_planner.models import Surrogate

_MIN_DENOMINATOR = 1e-300


@dataclass(frozen=True, eq=False)
class Regression:
    model: Surrogate
    regressors: Floats  # for each group, the effect of a unit offset on the whitened values
    whitened_residuals: Floats
    degrees_of_freedom: int

    @classmethod
    def build_from_model(
        cls, model: Surrogate, member_mask: Mask, applied_offsets: Floats | None
    ) -> Regression:
        """`member_mask` has shape (groups, training runs). The values are corrected by `applied_offsets`."""
        gp, slopes = model.gp, model.compute_slopes(model.data.y[model.rows])
        # A shift of all values only shifts the warp, so that component of an offset is removed.
        weights = (slopes / slopes.max()) ** 2
        effects = (member_mask - (member_mask @ weights / weights.sum())[:, None]) * slopes
        regressors, ones = gp.factor.whiten(effects), gp.factor.inverse.sum(axis=1)
        regressors -= (regressors @ ones)[:, None] * (ones / (ones @ ones))
        residuals = gp.whitened if applied_offsets is None else gp.whitened + applied_offsets @ regressors
        return cls(model, regressors, residuals, len(residuals) - 2)

    def compute_gains(self) -> Floats:
        squared_norms = np.vecdot(self.regressors, self.regressors) + _MIN_DENOMINATOR
        return (self.regressors @ self.whitened_residuals) ** 2 / squared_norms

    def estimate_variance(self, gain: float = 0.0) -> float:
        """Return the residual variance, after `gain` is subtracted from the sum of squares."""
        total = float(self.whitened_residuals @ self.whitened_residuals)
        return max(total - gain, 1e-14 * total, _MIN_DENOMINATOR) / max(self.degrees_of_freedom, 1)

    def estimate_offset(self, group: int) -> float:
        regressor = self.regressors[group]
        return float(regressor @ self.whitened_residuals / (regressor @ regressor))

    def project_out_group(self, group: int) -> Regression:
        """Return the regression that remains after the offset of `group` is fitted."""
        regressor, previous = self.regressors[group], self.regressors
        regressors = previous - np.outer(previous @ regressor, regressor / (regressor @ regressor))
        regressors[np.vecdot(regressors, regressors) < 1e-9 * np.vecdot(previous, previous)] = 0.0
        return replace(
            self,
            regressors=regressors,
            whitened_residuals=self.whitened_residuals - self.estimate_offset(group) * regressor,
            degrees_of_freedom=self.degrees_of_freedom - 1,
        )

    def estimate_joint_offsets(self, groups: list[int], variance: float) -> tuple[Floats, Floats]:
        """Return the offsets of `groups`, fitted jointly, and their standard errors."""
        inverse = np.linalg.pinv(self.regressors[groups])
        return self.whitened_residuals @ inverse, np.sqrt(np.vecdot(inverse.T, inverse.T) * variance)

    def compute_min_leave_one_out_gain(self, group: int) -> float:
        """Return the gain of `group` when its most influential run is left out."""
        gp, regressor = self.model.gp, self.regressors[group]
        influences, alpha = gp.factor.unwhiten(np.array([regressor, self.whitened_residuals]))
        weights, squared_norm = influences / gp.precision_diagonal, regressor @ regressor
        squared_norms = np.maximum(squared_norm - weights * influences, 1e-9 * squared_norm)
        return float(((regressor @ self.whitened_residuals - weights * alpha) ** 2 / squared_norms).min())

    def compute_group_residuals(self, member_mask: Mask) -> tuple[Floats, float]:
        """Return a held-out group's residuals in units of σ, and their squared Mahalanobis distance."""
        gp, indices = self.model.gp, np.flatnonzero(member_mask)
        alpha = (self.whitened_residuals @ gp.factor.inverse)[indices]
        covariance = np.linalg.pinv(gp.compute_precision_rows(indices)[:, indices], hermitian=True)
        residuals = covariance @ alpha
        stds = np.sqrt(np.maximum(covariance.diagonal(), _MIN_DENOMINATOR))
        return residuals / stds, float(alpha @ residuals)

    def compute_leave_one_out_residuals(self) -> Floats:
        """Return each training run's leave-one-out residual, in units of σ."""
        gp = self.model.gp
        return self.whitened_residuals @ gp.factor.inverse / np.sqrt(gp.precision_diagonal)
