"""Gaussian-process regression.

Symbols, for N runs of D columns:

    X  (N, D)  inputs                      γ   signal variance over noise variance
    y  (N,)    values                      σ²  noise variance
    ℓ  (D,)    lengthscales                K̃   γ times the kernel; the covariance of f is σ²K̃
    r² (N, N)  Σ((x − x′)/ℓ)²              A   I + K̃ = LLᵀ; the covariance of y is σ²A
    θ        a vector of hyperparameters
"""

from bo_planner.gp.config import MODEL_CONFIG, ModelConfig
from bo_planner.gp.hyperparameters import Hyperparameters
from bo_planner.gp.options import ModelOptions
from bo_planner.gp.priors import NormalPrior
from bo_planner.gp.process import GaussianProcess, Posterior, Prediction
from bo_planner.gp.protocols import HyperparameterSpec, Kernel, NoiseModel, OutcomeTransform
from bo_planner.gp.scale import ValueScale

__all__ = [
    "MODEL_CONFIG",
    "GaussianProcess",
    "HyperparameterSpec",
    "Hyperparameters",
    "Kernel",
    "ModelConfig",
    "ModelOptions",
    "NoiseModel",
    "NormalPrior",
    "OutcomeTransform",
    "Posterior",
    "Prediction",
    "ValueScale",
]
