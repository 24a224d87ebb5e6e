"""Fitted hyperparameters as plain data, which can be stored and can warm-start a fit on other runs."""

from dataclasses import dataclass, replace

from bo_planner.gp.ard import compute_typical_lengthscale
from bo_planner.gp.config import MODEL_CONFIG
from bo_planner.gp.kernels import TWO_SCALE_NAMES


@dataclass(frozen=True)
class Hyperparameters:
    kernel: str  # the name that `ModelOptions.build_kernel` resolves
    gamma: float
    kernel_parameters: tuple[float, ...]  # exp(θ) of the kernel
    warp_curvature: float = 0.0  # see `Warp.build_from_values`
    noise_std: float = 0.0  # σ in the units of y where the warp is steepest; 0 unless some noise is known

    @classmethod
    def build_typical(
        cls, kernel: str, group_count: int, gamma: float = MODEL_CONFIG.initial_gamma, divisor: float = 1.0
    ) -> Hyperparameters:
        """A cold start for a built-in single-scale kernel, with the typical lengthscale over `divisor`."""
        return cls(kernel, gamma, (compute_typical_lengthscale(group_count) / divisor,) * group_count)

    @property
    def has_short_scale(self) -> bool:
        """Whether the kernel has a short-scale term."""
        return self.kernel in TWO_SCALE_NAMES.values()

    def add_short_scale(self, variance_ratio: float, frequency_ratio: float) -> Hyperparameters:
        """The sum of this built-in single-scale kernel and a rescaled copy of it."""
        parameters = (variance_ratio, frequency_ratio, *self.kernel_parameters)
        return replace(self, kernel=TWO_SCALE_NAMES[self.kernel], kernel_parameters=parameters)

    def build_two_scale_start(self) -> Hyperparameters:
        """A start whose short-scale term has the signal variance that this kernel has."""
        ratio = MODEL_CONFIG.typical_variance_ratio
        start = self.add_short_scale(ratio, MODEL_CONFIG.typical_frequency_ratio)
        return replace(start, gamma=self.gamma / ratio)

    def build_narrow_scale_start(self) -> Hyperparameters:
        """A start that fits an isolated narrow minimum as signal, if the kernel can take a second scale."""
        if self.kernel not in TWO_SCALE_NAMES:
            return self
        gamma = max(self.gamma, MODEL_CONFIG.initial_gamma)
        start = self.build_typical(self.kernel, len(self.kernel_parameters), gamma)
        return start.add_short_scale(MODEL_CONFIG.narrow_variance_ratio, MODEL_CONFIG.narrow_frequency_ratio)
