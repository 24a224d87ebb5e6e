"""Benchmark conditions: the noise and faults added to a problem's values."""

import zlib

import numpy as np

from experiments.problems import Problem

CONDITIONS = ("clean", "noisy", "faulty", "slips", "sticky", "noisy-faulty", "told", "noisy-told")
FAULT_RATE = 0.1
NOISE = 0.02


def sample_fault_offset(rng: np.random.Generator) -> float:
    """Sample a signed fault offset, in robust standard deviations of the function."""
    return rng.choice([-1, 1]) * rng.uniform(2, 8)


class NoisyObjective:
    """Evaluates a problem under one condition. Under `told`, a faulty run returns NaN."""

    def __init__(self, problem: Problem, condition: str) -> None:
        self.problem = problem
        self.condition_flags = set(condition.split("-"))
        self.evaluation_count = 0

    def __call__(self, point: np.ndarray) -> float:
        self.evaluation_count += 1
        # Seeded by the evaluation count, so that every optimizer gets faults at the same runs.
        key = zlib.crc32(point.tobytes()) if "sticky" in self.condition_flags else self.evaluation_count
        rng = np.random.default_rng([self.problem.seed, self.problem.dimension, key])
        is_faulty, noise, robust_std = rng.random() < FAULT_RATE, rng.normal(), self.problem.robust_std
        value = self.problem(point) + ("noisy" in self.condition_flags) * NOISE * robust_std * noise
        if not is_faulty or self.condition_flags <= {"clean", "noisy"}:
            return value
        if "told" in self.condition_flags:
            return np.nan
        if "slips" in self.condition_flags:
            diverged = rng.choice([-1, 1]) * robust_std * 10 ** rng.uniform(3, 12)
            return rng.choice([-999.0, 1e10, value * 1000, value / 1000, diverged])
        return value + robust_std * sample_fault_offset(rng)
