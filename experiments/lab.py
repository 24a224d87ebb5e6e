"""A simulated laboratory with diagnostics, and one fault type for each filter."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import bo_planner as bp
from bo_planner.arrays import Floats, Mask
from experiments.conditions import FAULT_RATE, sample_fault_offset
from experiments.optimizers import build_unit_cube, convert_to_point, list_parameter_names
from experiments.problems import Problem

DIAGNOSTIC_NAMES = ("residual", "seconds", "temperature", "inflow", "outflow")
LEAK_RATE = 0.15


@dataclass(frozen=True)
class FaultScenario:
    """A fault type and design. `shift` is in noise stds, and `noise` in the function's robust stds."""

    # One of "none", "value", "diagnostic", "leak", "batch", "drift", "false rejection"
    fault: str = "none"
    shift: float = 0.0
    noise: float = 0.05
    run_count: int = 60
    batch_size: int = 0
    faulty_batch: int | None = None  # sampled from the seed if None
    has_diagnostics: bool = False
    labeled_count: int = 0  # among this many first runs, faults are rejected and five valid runs accepted
    closed_loop: bool = False


def compute_diagnostics(point: Floats, errors: Mapping[str, float]) -> dict[str, float | None]:
    """Return diagnostics of different magnitudes that depend on `point`. `errors` are z-scores."""
    first, last = point[0], point[-1]
    return {
        "residual": 10 ** (-9 + 4 * first * last + 0.2 * errors["residual"]),
        "seconds": 40 * (1 + 3 * point.mean() ** 2) * np.exp(0.05 * errors["seconds"]),
        "temperature": 293 + 2 * np.sin(3 * last) + 0.1 * errors["temperature"],
        "inflow": 1e-6 * (5 + 0.1 * errors["inflow"]),
        "outflow": 1e-6 * (5 + 0.1 * errors["outflow"]),
        "iterations": round(12 + 6 * first + errors["residual"] / 20),
        "version": 3.0,
    }


@dataclass
class SimulatedLab:
    problem: Problem
    scenario: FaultScenario
    fault_flags: list[bool] = field(default_factory=list)
    has_seen_drift: bool = False  # whether drift was detected at any step

    def __post_init__(self) -> None:
        scenario = self.scenario
        self.seed_entropy = [self.problem.seed, zlib.crc32(self.problem.function.__name__.encode())]
        rng = np.random.default_rng(self.seed_entropy)
        sampled_batch = rng.integers(scenario.run_count // (scenario.batch_size or scenario.run_count))
        self.faulty_batch = sampled_batch if scenario.faulty_batch is None else scenario.faulty_batch
        self.shift = scenario.shift * rng.choice([-1, 1])
        self.design = rng.random((scenario.run_count, self.problem.dimension))

    def evaluate_point(self, point: Floats) -> tuple[float, dict[str, Any]]:
        """Return the value and diagnostics of the next run."""
        scenario, row = self.scenario, len(self.fault_flags)
        rng = np.random.default_rng([*self.seed_entropy, row + 1])
        errors = dict(zip(DIAGNOSTIC_NAMES, rng.normal(size=len(DIAGNOSTIC_NAMES)), strict=True))
        errors["outflow"] = 0.95 * errors["inflow"] + 0.31 * errors["outflow"]
        error, uniform_sample, is_missing = rng.normal(), rng.random(), rng.random() < 0.2
        is_faulty = {
            "none": False,
            "leak": uniform_sample < LEAK_RATE,
            "batch": row // (scenario.batch_size or 1) == self.faulty_batch,
            "drift": row >= 0.7 * scenario.run_count,
        }.get(scenario.fault, uniform_sample < FAULT_RATE)
        if is_faulty and scenario.fault == "value":
            error += sample_fault_offset(rng) / scenario.noise
        elif is_faulty and scenario.fault == "diagnostic":
            error += rng.uniform(-3, 3)
            errors[rng.choice(DIAGNOSTIC_NAMES)] += scenario.shift * rng.uniform(1, 2)
            is_missing = False
        elif is_faulty and scenario.fault == "leak":  # each flow is within its marginal range
            error -= 2
            errors["outflow"] -= scenario.shift
        elif is_faulty and scenario.fault != "false rejection":  # a false rejection has a valid value
            error += self.shift
        self.fault_flags.append(bool(is_faulty))
        diagnostics = compute_diagnostics(point, errors) | ({"temperature": None} if is_missing else {})
        value = self.problem(point) + scenario.noise * self.problem.robust_std * error
        return value, diagnostics if scenario.has_diagnostics else {}

    def run_campaign(self, **options: Any) -> tuple[bp.Planner, Mask]:
        """Run the campaign. Return the planner and a mask of excluded or drift-corrected runs."""
        scenario, dimension = self.scenario, self.problem.dimension
        planner = bp.Planner(build_unit_cube(dimension), seed=self.problem.seed, **options)
        batch_size, flagged_mask = scenario.batch_size or 1, np.zeros(scenario.run_count, dtype=bool)
        for first_row in range(0, scenario.run_count, batch_size):
            if scenario.closed_loop:
                for run in planner.ask_batch(batch_size) if scenario.batch_size else [planner.ask()]:
                    planner.tell(run, *self.evaluate_point(convert_to_point(run.params)))
                self.has_seen_drift |= bool(planner.review().assessment.replication.groups)
            else:
                for point in self.design[first_row : first_row + batch_size]:
                    params = dict(zip(list_parameter_names(dimension), point.tolist(), strict=True))
                    planner.add(
                        params,
                        *self.evaluate_point(point),
                        f"plate {first_row // batch_size}" if batch_size > 1 else None,
                    )
            if first_row + batch_size == scenario.labeled_count:
                for row in np.flatnonzero(self.fault_flags).tolist():
                    planner.reject(row)
                for row in np.flatnonzero(~np.array(self.fault_flags))[:5].tolist():
                    planner.accept(row)
        assessment = planner.review().assessment
        for group in assessment.replication.groups:
            flagged_mask |= group.members
            self.has_seen_drift = True
        return planner, flagged_mask | ~assessment.kept_mask
