"""The interfaces of a model's parts. `MarginalLikelihood` optimizes any combination of them.

A `differentiate_*` method returns a value and a function that contracts the value's Jacobian with weights (a
vector-Jacobian product). The two share intermediate results, and memory stays O(N²).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

from bo_planner.arrays import Floats, Ints

type Contraction = Callable[[Floats], Floats]
type TransformContraction = Callable[[Floats, Floats], Floats]
type NoiseContraction = Callable[[Floats, float], tuple[Floats, Floats | float]]


class Prior(Protocol):
    def compute_log_density(self, theta: Floats) -> tuple[float, Floats | float]:
        """The log density of one spec's entries of θ, up to a constant, and its gradient."""


@dataclass(frozen=True)
class HyperparameterSpec:
    """Describes `size` consecutive entries of θ. `bounds` and `prior` apply to the entries as they are."""

    name: str
    bounds: tuple[float, float]
    prior: Prior | None = None  # None is uniform within the bounds
    size: int = 1

    def __post_init__(self) -> None:
        low, high = self.bounds
        if not low <= high:
            raise ValueError(f"Hyperparameter {self.name!r} needs low <= high, but bounds={self.bounds!r}.")


class Parameterized(Protocol):
    """An immutable part of a model, with a vector θ of hyperparameters."""

    @property
    def specs(self) -> Sequence[HyperparameterSpec]:
        """The entries of `theta`, in order."""

    @property
    def theta(self) -> Floats: ...

    def replace_theta(self, theta: Floats) -> Self: ...


class Kernel(Parameterized, Protocol):
    """A covariance function, whose θ holds the logarithms of its hyperparameters.

    The model multiplies it by a fitted signal variance, so it needs no amplitude of its own.
    """

    @property
    def variance(self) -> float:
        """k(x, x), which must be the same for all x."""

    @property
    def lengthscales(self) -> Floats:
        """For each column, the distance over which k decays. Sets step sizes and the neighbor metric."""

    def adapt_to_inputs(self, X: Floats, groups: Ints) -> Self:
        """The kernel, at its initial θ, for training inputs `X`. Column j encodes parameter `groups[j]`."""

    def compute_covariance(self, left: Floats, right: Floats) -> Floats:
        """k(left[i], right[j]), as a new array."""

    def differentiate_theta(self, X: Floats) -> tuple[Floats, Contraction]:
        """K = k(X, X), and W ↦ Σᵢⱼ Wᵢⱼ ∂Kᵢⱼ/∂θ. W is not symmetric, and may be overwritten."""

    def differentiate_inputs(self, left: Floats, right: Floats) -> tuple[Floats, Contraction]:
        """K = k(left, right), and W ↦ Σⱼ Wₛᵢⱼ ∂Kᵢⱼ/∂left[i], from (S, M, N) to (S, M, D).

        W may be overwritten.
        """


class NoiseModel(Parameterized, Protocol):
    """The noise of the transformed values. `slopes` is the outcome transform's derivative at each run."""

    @property
    def variance(self) -> float | None:
        """σ², or None to profile it out of the likelihood."""

    def compute_relative_variances(self, slopes: Floats) -> Floats | float:
        """Each run's noise variance over σ²."""

    def differentiate_variances(self, slopes: Floats) -> tuple[Floats | float, NoiseContraction]:
        """The relative variances v, and (∂L/∂v, ∂L/∂ln σ²) ↦ (∂L/∂θ, ∂L/∂ln slopes) for any function L."""


class OutcomeTransform(Parameterized, Protocol):
    """An increasing map from values y to the targets z of the Gaussian process."""

    @property
    def max_slope(self) -> float:
        """The largest dz/dy."""

    def __call__(self, y: Floats) -> Floats: ...

    def invert_values(self, z: Floats) -> Floats: ...

    def compute_slopes(self, y: Floats) -> Floats:
        """dz/dy."""

    def differentiate_values(self, y: Floats, points: Floats) -> tuple[Floats, Floats, TransformContraction]:
        """z at `y`, the slopes at `points`, and (∂L/∂z, ∂L/∂ln slopes) ↦ ∂L/∂θ for any function L.

        Both arrays lie within the fitted range.
        """
