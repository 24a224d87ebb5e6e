"""The user's `kernel` and `prior` options, and the kernels that they select."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import get_protocol_members

import numpy as np

from bo_planner.arrays import Floats, Ints
from bo_planner.errors import check_option, format_object
from bo_planner.gp.ard import ARDKernel
from bo_planner.gp.config import MODEL_CONFIG
from bo_planner.gp.hyperparameters import Hyperparameters
from bo_planner.gp.kernels import BASE_KERNELS, RADIAL_KERNELS
from bo_planner.gp.protocols import Kernel

_GRADIENT_CHECK_ROW_COUNT = 6


@dataclass(frozen=True, init=False)
class ModelOptions:
    kernel: str  # "auto", a built-in name, or the signature of `custom_kernel`; stored with a campaign
    prior: bool
    custom_kernel: Kernel | None = field(compare=False)

    def __init__(self, kernel: str | Kernel = "auto", prior: bool = True) -> None:
        if isinstance(kernel, str):
            check_option("kernel", kernel, ["auto", *BASE_KERNELS])
            name, custom_kernel = kernel, None
        else:
            _validate_kernel(kernel)
            name, custom_kernel = _format_signature(kernel), kernel
        check_option("prior", prior, (True, False))
        object.__setattr__(self, "kernel", name)
        object.__setattr__(self, "prior", prior)
        object.__setattr__(self, "custom_kernel", custom_kernel)

    @property
    def is_averaged(self) -> bool:
        """Whether the ensemble applies. A named kernel, or no prior, asks for a single process."""
        return self.kernel == "auto" and self.prior

    @property
    def base_kernel_names(self) -> list[str]:
        """The single-scale kernels that the evidence selects among, if `custom_kernel` is None."""
        return list(BASE_KERNELS) if self.kernel == "auto" else [self.kernel]

    def build_cold_starts(self, X: Floats, groups: Ints) -> list[Hyperparameters]:
        """Initial hyperparameters for each candidate kernel."""
        if self.custom_kernel is None:
            group_count = int(groups.max()) + 1
            starts = [Hyperparameters.build_typical(name, group_count) for name in self.base_kernel_names]
            return [*starts, starts[0].build_two_scale_start()]
        kernel = self.custom_kernel.adapt_to_inputs(X, groups)
        if np.shape(kernel.lengthscales) != X.shape[1:]:
            raise ValueError(
                f"kernel.lengthscales has shape {np.shape(kernel.lengthscales)}, "
                f"but the inputs have {X.shape[1]} columns. Return one lengthscale for each column."
            )
        _check_gradients(kernel, X[:_GRADIENT_CHECK_ROW_COUNT])
        parameters = tuple(np.exp(kernel.theta).tolist())
        return [Hyperparameters(self.kernel, MODEL_CONFIG.initial_gamma, parameters)]

    def build_kernel(self, hyper: Hyperparameters, X: Floats, groups: Ints) -> Kernel:
        """The kernel that `hyper` describes, for the training inputs `X`."""
        kernel: Kernel = (
            ARDKernel.build_for_inputs(RADIAL_KERNELS[hyper.kernel], X, groups)
            if self.custom_kernel is None
            else self.custom_kernel.adapt_to_inputs(X, groups)
        )
        return kernel.replace_theta(np.log(hyper.kernel_parameters))


def _validate_kernel(kernel: Kernel) -> None:
    if isinstance(kernel, type):
        raise TypeError(f"kernel must be an instance, not the class {kernel.__name__}.")
    # `dir` does not evaluate properties, which may depend on `adapt_to_inputs`.
    if missing := sorted(get_protocol_members(Kernel).difference(dir(kernel))):
        raise TypeError(
            f"kernel must be one of {['auto', *BASE_KERNELS]} or a bo_planner.gp.Kernel, "
            f"but {format_object(kernel)} lacks {', '.join(missing)}."
        )
    size = sum(spec.size for spec in kernel.specs)
    if np.shape(kernel.theta) != (size,):
        raise ValueError(
            f"kernel.theta has shape {np.shape(kernel.theta)}, but kernel.specs describes {size} entries."
        )
    specs = [spec for spec in kernel.specs for _ in range(spec.size)]
    for spec, value in zip(specs, kernel.theta.tolist(), strict=True):
        if not spec.bounds[0] <= value <= spec.bounds[1]:
            raise ValueError(
                f"kernel.theta has {spec.name}={value:.4g}, outside its bounds {spec.bounds[0]:.4g} to "
                f"{spec.bounds[1]:.4g}. Both are logarithms, and a planner's inputs lie in the unit cube."
            )


def _check_gradients(kernel: Kernel, X: Floats) -> None:
    """Compare both gradients with central differences, since a wrong one only makes the fit silently poor."""
    rng, step = np.random.default_rng(0), 1e-6
    weights, left = rng.normal(size=(len(X), len(X))), X + 0.01 * np.ptp(X, axis=0) * rng.normal(size=X.shape)
    checks: dict[str, tuple[Floats, Floats, Callable[[Floats], Floats]]] = {
        "differentiate_theta": (
            kernel.differentiate_theta(X)[1](weights.copy()),
            kernel.theta,
            lambda theta: kernel.replace_theta(theta).compute_covariance(X, X),
        ),
        "differentiate_inputs": (
            kernel.differentiate_inputs(left, X)[1](weights[None].copy())[0],
            left,
            lambda inputs: kernel.compute_covariance(inputs, X),
        ),
    }
    for name, (gradient, origin, compute_covariance) in checks.items():
        direction = rng.normal(size=origin.shape)
        after, before = (compute_covariance(origin + sign * step * direction) for sign in (1, -1))
        expected, actual = np.vdot(weights, after - before) / (2 * step), np.vdot(gradient, direction)
        if not np.isclose(actual, expected, rtol=1e-2, atol=1e-4 * kernel.variance):
            raise ValueError(
                f"kernel.{name} gives a directional derivative of {actual:.4g}, "
                f"but finite differences of compute_covariance give {expected:.4g}."
            )


def _format_signature(kernel: Kernel) -> str:
    """The class name and the layout of θ, so that stored values are never loaded into another kernel."""
    entries = [spec.name if spec.size == 1 else f"{spec.name}[{spec.size}]" for spec in kernel.specs]
    return f"{type(kernel).__name__}({', '.join(entries)})"
