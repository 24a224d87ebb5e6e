"""Hypothesis strategies for campaigns and for histories of extreme values."""

import math
import sys
from dataclasses import dataclass

import numpy as np
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

import bo_planner as bp

SEEDS = st.integers(0, 2**16)
SPACES = {
    "float": {"x": bp.Float(0, 1), "y": bp.Float(0, 1)},
    "integer": {"x": bp.Float(0, 1), "y": bp.Int(0, 10)},
    "step": {"x": bp.Float(0, 1, step=0.02), "y": bp.Float(0, 1, step=0.05)},
    "choice": {"x": bp.Float(0, 1), "y": bp.Choice(["a", "b", "c"])},
}
NOISE_STD = 0.05
LOAD_LIMIT = 1.2


def configure_examples(example_count):
    """Seeded settings. Shrinking is off, because each example fits models."""
    return settings(
        max_examples=example_count,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.explicit, Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


@dataclass(frozen=True)
class Scenario:
    """A campaign and its objective. A loss is a goal's value with the sign that makes lower better."""

    seed: int
    space_kind: str = "float"
    response: str = "smooth"
    direction: str = "minimize"
    goal_count: int = 1
    has_limit: bool = False
    has_partial_outcomes: bool = False
    has_known_noise: bool = False
    screen: bool = True
    batch_size: int = 1
    history_count: int = 16

    @property
    def sign(self):
        return 1 if self.direction == "minimize" else -1

    @property
    def goals(self):
        return ["first", "second"][: self.goal_count]

    @property
    def noise_std(self):
        return NOISE_STD if self.response == "noisy" else 0.0

    def create_planner(self, **options):
        return bp.Planner(
            SPACES[self.space_kind],
            dict.fromkeys(self.goals, self.direction),
            constraints=[bp.Limit("load", high=LOAD_LIMIT)] if self.has_limit else [],
            **{"seed": self.seed, "screen": self.screen} | options,
        )

    def sample_params(self, rng):
        x, y = rng.random(2).tolist()
        match self.space_kind:
            case "integer":
                return {"x": x, "y": round(10 * y)}
            case "step":
                return {"x": round(50 * x) / 50, "y": round(20 * y) / 20}
            case "choice":
                return {"x": x, "y": "abc"[int(3 * y)]}
        return {"x": x, "y": y}

    def measure_outcomes(self, params, run_id):
        rng, x, y = np.random.default_rng([self.seed, run_id]), params["x"], params["y"]
        y = (
            "abc".index(y) / 2
            if self.space_kind == "choice"
            else y / 10
            if self.space_kind == "integer"
            else y
        )
        losses = np.array([1 + (x - 0.3) ** 2 + (y - 0.6) ** 2, 1 + (x - 0.8) ** 2 + (y - 0.2) ** 2])
        if self.response == "rugged":
            losses += 0.1 * math.sin(91 * x + 57 * y + self.seed) * math.cos(73 * y - 40 * x)
        losses += self.noise_std * rng.normal(size=2)
        outcomes = dict(zip(self.goals, (self.sign * losses).tolist(), strict=False))
        if self.has_limit:
            outcomes["load"] = 1.4 - x + 0.3 * y
        if self.has_partial_outcomes and len(outcomes) > 1 and run_id % 5 == 4:
            outcomes.popitem()
        return outcomes

    def get_noise(self, outcomes):
        if self.has_known_noise:
            return {name: self.noise_std or 1e-9 for name in self.goals if name in outcomes}
        return None

    def list_history(self):
        rng = np.random.default_rng(self.seed)
        all_params = [self.sample_params(rng) for _ in range(self.history_count)]
        return [(params, self.measure_outcomes(params, index)) for index, params in enumerate(all_params)]

    def load_planner(self, history=None, **options):
        planner = self.create_planner(**options)
        for params, outcomes in history or self.list_history():
            planner.add(params, outcomes, noise=self.get_noise(outcomes))
        return planner

    def run_batch(self, planner):
        runs = planner.ask_batch(self.batch_size) if self.batch_size > 1 else [planner.ask()]
        for run in runs:
            outcomes = self.measure_outcomes(run.params, run.id)
            planner.tell(run, outcomes, noise=self.get_noise(outcomes))
        return runs


def generate_scenarios(**overrides):
    fields = {
        "seed": SEEDS,
        "space_kind": st.sampled_from(list(SPACES)),
        "response": st.sampled_from(["rugged", "noisy", "smooth"]),
        "direction": st.sampled_from(["minimize", "maximize"]),
        "goal_count": st.sampled_from([1, 1, 2]),
        "has_limit": st.booleans(),
        "has_partial_outcomes": st.booleans(),
        "has_known_noise": st.sampled_from([False, False, True]),
        "screen": st.sampled_from([True, True, False]),
        "batch_size": st.sampled_from([1, 1, 3]),
        "history_count": st.integers(12, 24),
    }
    return st.builds(Scenario, **fields | overrides)


def sample_extreme_values(rng, count):
    """Finite values with magnitudes from 1e-308 to the largest float, in one of several distributions."""
    signs = rng.choice([[1, 1], [-1, -1], [1, -1]])[rng.integers(2, size=count)]
    extremes = [0.0, 1e-308, 1e-300, 1e-160, 1.0, 1e160, 1e300, 1.7e308, sys.float_info.max]
    magnitude = rng.choice(extremes[1:])
    match rng.integers(6):
        case 0:
            return signs * 10 ** rng.uniform(-308, 308, count)
        case 1:
            return signs * rng.choice(rng.choice(extremes, rng.integers(1, 4)), count)
        case 2:
            return signs * magnitude * rng.random(count)
        case 3:
            return signs * magnitude * (1 - 1e-15 * rng.integers(3, size=count))
        case 4:
            return signs * 10 ** rng.uniform(*np.sort(rng.uniform(-308, 308, 2)), count)
    values = magnitude * (
        0.5 + 0.01 * rng.random(count) + 0.4 * (np.arange(count) > count * rng.random() * 2)
    )
    outlier_mask = rng.random(count) < 0.15
    return np.where(outlier_mask, signs * rng.choice(extremes, count), values)


def load_extreme_planner(seed):
    """A planner whose outcomes, diagnostics, limits and noise all come from `sample_extreme_values`."""
    rng = np.random.default_rng(seed)
    count, scenario = int(rng.choice([1, 2, 3, 6, 12, 20, 30])), Scenario(seed, str(rng.choice(list(SPACES))))
    goals = {
        name: str(rng.choice(["minimize", "maximize"]))
        for name in ["first", "second"][: rng.choice([1, 1, 2])]
    }
    has_limit, has_diagnostic, has_valid, has_noise, has_batches, has_gaps = rng.random(6) < 0.35
    columns = {
        name: sample_extreme_values(rng, count).tolist() for name in [*goals, "load", "residual", "noise"]
    }

    def create_limit(name):
        bound = rng.choice([*columns[name], *sample_extreme_values(rng, count)])
        return bp.Limit(name, **{str(rng.choice(["low", "high"])): float(bound)})

    planner = bp.Planner(
        SPACES[scenario.space_kind],
        goals,
        constraints=[create_limit("load")] if has_limit else [],
        valid=[create_limit("residual")] if has_valid else [],
        seed=seed,
        screen=bool(rng.random() < 0.8),
    )
    params = scenario.sample_params(rng)
    for index in range(count):
        params = params if rng.random() < 0.15 else scenario.sample_params(rng)
        outcomes = {name: columns[name][index] for name in planner.campaign.outcomes}
        if has_gaps and len(outcomes) > 1 and rng.random() < 0.3:
            del outcomes[str(rng.choice(list(outcomes)))]
        planner.add(
            params,
            outcomes,
            {"residual": columns["residual"][index]} if has_diagnostic or has_valid else None,
            f"batch {index // 5}" if has_batches else None,
            noise=dict.fromkeys(outcomes, abs(columns["noise"][index])) if has_noise else None,
        )
    return planner
