"""The planner's model of one quantity: a warp, and a Gaussian process on the warped values of chosen runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from bo_planner.arrays import Floats, Ints, Mask
from bo_planner.gp.config import MODEL_CONFIG
from bo_planner.gp.ensemble import build_ensemble
from bo_planner.gp.factor import InverseCholeskyFactor
from bo_planner.gp.fitting import HyperparameterFitter
from bo_planner.gp.hyperparameters import Hyperparameters
from bo_planner.gp.noise import KnownNoise
from bo_planner.gp.options import ModelOptions
from bo_planner.gp.process import GaussianProcess, Posterior, Prediction
from bo_planner.gp.scale import ValueScale
from bo_planner.gp.transforms import Warp, compute_jacobian_points

_IDENTITY_SCALE = ValueScale()


def subsample_fitting_rows(rows: Ints) -> Ints:
    """Of many runs: the latest, which cluster at the optimum and reveal the noise, and an even sample."""
    max_count = MODEL_CONFIG.max_fitting_rows
    if len(rows) <= max_count:
        return rows
    recent_count = int(max_count * MODEL_CONFIG.recent_fitting_fraction)
    earlier = np.linspace(0, len(rows) - recent_count - 1, max_count - recent_count).astype(int)
    return np.concatenate([rows[earlier], rows[-recent_count:]])


@dataclass(frozen=True, eq=False)
class Observations:
    """One quantity at every run, and how to model it."""

    X: Floats  # in the unit cube
    y: Floats  # on `scale`; NaN where there is none
    groups: Ints  # the lengthscale index of each column
    options: ModelOptions
    known_noise: Floats | None = None  # standard deviations, in the units of y
    scale: ValueScale = _IDENTITY_SCALE  # from the quantity's own units to those of y

    def build_fitter(self, rows: Ints) -> HyperparameterFitter:
        noise = None if self.known_noise is None else self.known_noise[rows]
        return HyperparameterFitter(self.X[rows], self.y[rows], self.groups, self.options, noise)

    def build_starts(self, warm: Hyperparameters | None = None) -> list[Hyperparameters]:
        """One start for each candidate kernel. `warm` replaces that of its kernel, and sets their warps."""
        starts = self.options.build_cold_starts(self.X, self.groups)
        if warm is None:
            return starts
        # A custom kernel has no competitor, so its cold start is the only way out of a local maximum.
        others = [start for start in starts if start.kernel != warm.kernel] or starts
        warped = [warm, *(replace(start, warp_curvature=warm.warp_curvature) for start in others)]
        # Runs that cluster at an optimum favor a strong warp, a local maximum that hides a smooth bowl.
        return warped + [start for start in starts if start.kernel == "rbf"]

    def fit(self, rows: Ints, starts: Sequence[Hyperparameters]) -> Hyperparameters:
        fitter = self.build_fitter(subsample_fitting_rows(rows))
        return fitter.fit_hyperparameters(starts, MODEL_CONFIG.planner_tolerance)

    def compute_relative_noise(self, rows: Ints, model_rows: Ints, hyper: Hyperparameters) -> Floats | float:
        """The noise variance of each of `rows` in units of σ², under the warp over `model_rows`."""
        if self.known_noise is None or not hyper.noise_std:
            return 1.0
        warp, points = (
            Warp.build_from_values(self.y[model_rows], hyper.warp_curvature),
            compute_jacobian_points(self.y[model_rows]),
        )
        slopes = warp.compute_slopes(np.clip(self.y[rows], points.min(), points.max())) / warp.max_slope
        return KnownNoise(self.known_noise[rows], hyper.noise_std**2).compute_relative_variances(slopes)


@dataclass(frozen=True, eq=False)
class Surrogate:
    """The `SurrogateModel` with a single set of hyperparameters, the MAP estimate."""

    data: Observations
    hyper: Hyperparameters
    rows: Ints  # the runs in the model, in the order of the factor
    warp: Warp
    gp: GaussianProcess

    @classmethod
    def build_from_hyperparameters(cls, data: Observations, rows: Ints, hyper: Hyperparameters) -> Surrogate:
        X, noise = data.X[rows], data.compute_relative_noise(rows, rows, hyper)
        kernel = data.options.build_kernel(hyper, X, data.groups)
        return cls._build_from_factor(
            data, rows, hyper, InverseCholeskyFactor.build_from_kernel(X, kernel, hyper.gamma, noise)
        )

    @classmethod
    def _build_from_factor(
        cls, data: Observations, rows: Ints, hyper: Hyperparameters, factor: InverseCholeskyFactor
    ) -> Surrogate:
        y = data.y[rows]
        warp = Warp.build_from_values(y, hyper.warp_curvature)
        gp = GaussianProcess.build_from_factor(factor, warp(y))
        if hyper.noise_std:
            gp = replace(gp, noise_variance=(hyper.noise_std * warp.max_slope) ** 2)
        elif not gp.y.any():
            # Equal values do not identify the signal variance, so use their magnitude.
            gp = replace(gp, noise_variance=1.0 / hyper.gamma)
        return cls(data, hyper, rows, warp, gp)

    def _append_rows(self, rows: Ints) -> Surrogate:
        all_rows = np.concatenate([self.rows, rows])
        if self.data.known_noise is not None:  # the warp moves, and with it every run's noise
            return Surrogate.build_from_hyperparameters(self.data, all_rows, self.hyper)
        return self._build_from_factor(
            self.data, all_rows, self.hyper, self.gp.factor.append_rows(self.data.X[rows], 1.0)
        )

    def restrict_to_rows(self, mask: Mask) -> Surrogate:
        """The same hyperparameters on other runs, at the least cost."""
        if not mask[self.rows].all():
            return Surrogate.build_from_hyperparameters(self.data, np.flatnonzero(mask), self.hyper)
        added = np.flatnonzero(mask & ~self.training_mask)
        return self._append_rows(added) if len(added) else self

    @cached_property
    def training_mask(self) -> Mask:
        mask = np.zeros(len(self.data.y), dtype=bool)
        mask[self.rows] = True
        return mask

    @cached_property
    def posterior(self) -> Posterior:
        """What the search and the predictions use: `gp`, averaged with other hyperparameters by evidence."""
        if not self.data.options.is_averaged:
            return self.gp
        noise = self.data.compute_relative_noise(self.rows, self.rows, self.hyper)
        return build_ensemble(self.gp, self.data.groups, (noise - 1.0) * self.gp.noise_variance)

    @cached_property
    def fitted_means(self) -> Floats:
        """The warped mean of `posterior` at the model's own runs."""
        if self.posterior is self.gp:
            return self.map_fitted_means
        return self.posterior.compute_posterior(self.gp.factor.X).mean

    @property
    def map_fitted_means(self) -> Floats:
        """The mean of `gp` at the model's own runs: K̃A⁻¹y, which is y less the noise's share."""
        return self.gp.y - self.gp.alpha * self.data.compute_relative_noise(self.rows, self.rows, self.hyper)

    def compute_log_posterior(self) -> float:
        """ln p(y) in the units of y, plus the log prior."""
        likelihood = self.data.build_fitter(self.rows).build_likelihood(self.hyper)
        return likelihood.compute_log_posterior(self.gp.log_evidence, self.warp)

    def predict_warped_held_out(self, others: Ints, posterior: Posterior | None = None) -> Prediction:
        """Held-out predictions by `posterior` or `gp`, at `self.rows` and `others`, and NaN elsewhere."""
        posterior = posterior or self.gp
        mean, std = np.full((2, len(self.data.y)), np.nan)
        mean[self.rows], std[self.rows] = posterior.leave_one_out()
        if len(others):
            mean[others], latent_std = posterior.compute_posterior(self.data.X[others])
            relative_noise = self.data.compute_relative_noise(others, self.rows, self.hyper)
            noise = posterior.noise_variance + self.gp.noise_variance * (relative_noise - 1.0)
            std[others] = np.sqrt(latent_std**2 + noise)
        return Prediction(mean, std)

    @property
    def value_span(self) -> float:
        """The range of the modeled values, on the scale of `data.y`."""
        return self.warp.span

    def warp_values(self, values: Floats) -> Floats:
        """From the scale of `data.y` to the units of the process."""
        return self.warp(values)

    def unwarp_values(self, warped: Floats) -> Floats:
        return self.warp.invert_values(warped)

    def compute_slopes(self, values: Floats) -> Floats:
        """The derivative of `warp_values`."""
        return self.warp.compute_slopes(values)

    def transform_values(self, values: Floats) -> Floats:
        """From the quantity's own units to those of the process."""
        return self.warp(self.data.scale.scale_values(values))

    def invert_values(self, warped: Floats) -> Floats:
        """From the units of the process to the quantity's own."""
        return self.data.scale.unscale_values(self.warp.invert_values(warped))

    def _compute_quantiles(self, mean: Floats, std: Floats, levels: Floats) -> Floats:
        # The mean, the variance and the warp are estimated from the runs, so this is Student's t.
        return self.invert_values(mean + stdtrit(max(len(self.rows) - 3, 3), levels)[:, None] * std)

    def predict_quantiles(self, X: Floats, levels: Floats, include_noise: bool = False) -> Floats:
        mean, std = self.posterior.compute_posterior(X)
        if include_noise:
            noise_variance = self.posterior.noise_variance
            if self.data.known_noise is not None:  # a new run is as noisy as the typical run so far
                declared_std = np.median(self.data.known_noise[self.rows])
                std = np.hypot(std, declared_std * self.compute_slopes(self.unwarp_values(mean)))
            std = np.sqrt(std**2 + noise_variance)
        return self._compute_quantiles(mean, std, levels)

    def predict_held_out(self, rows: Ints, levels: Floats) -> Floats:
        mean, std = self.predict_warped_held_out(np.setdiff1d(rows, self.rows), self.posterior)
        return self._compute_quantiles(mean[rows], std[rows], levels)
