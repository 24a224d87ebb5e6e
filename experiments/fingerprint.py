"""Print a digest of seeded suggestions and statuses: `python -m experiments.fingerprint`.

Run it on two commits on one machine. A refactoring that keeps the arithmetic prints the same lines.
"""

import argparse
import hashlib
from typing import Any

import numpy as np

import bo_planner as bp
from bo_planner.space import Parameter

SPACE: dict[str, Parameter] = {
    "x": bp.Float(0, 1),
    "y": bp.Float(0, 1),
    "count": bp.Int(1, 6),
    "kind": bp.Choice(["a", "b"]),
}
RUN_COUNT = 36
SCENARIOS: dict[str, dict[str, Any]] = {
    "clean": {},
    "faults": {"goal": "maximize"},
    "known noise": {},
    "failures": {"acquisition": "pi"},
    "diagnostics": {},
    "drift": {},
    "limit": {"constraints": [bp.Limit("load", high=1), bp.Linear({"x": 1, "y": 1}, high=1.5)]},
    "two goals": {"goal": {"value": "minimize", "load": "maximize"}},
    "unscreened": {"screen": False},
}


def compute_digest(name: str) -> str:
    planner, rng = bp.Planner(SPACE, seed=1, **SCENARIOS[name]), np.random.default_rng(1)
    while len(planner.records) < RUN_COUNT:
        for run in planner.ask_batch(9) if name == "drift" else [planner.ask()]:
            x, y, count, kind = run.params.values()
            value = (x - 0.3) ** 2 + (y - 0.6) ** 2 + abs(count - 2) / 20 + (kind == "b") / 10
            value += (name != "clean") * rng.normal(0, 0.01) + (name == "drift" and 18 <= run.id < 27)
            value += (name == "faults" and run.id % 7 == 6) * rng.uniform(2, 4)
            outcomes = {"value": np.nan if name == "failures" and x > 0.6 else value}
            outcomes |= {"load": x + y} if name in ("limit", "two goals") else {}
            diagnostics = {"seconds": rng.normal(40 + 30 * (run.id == 20))} if name == "diagnostics" else None
            planner.tell(run, outcomes, diagnostics, noise=0.01 if name == "known noise" else None)
    results = [(run.params, str(run.status)) for run in planner.runs], [run.id for run in planner.pareto()]
    return hashlib.sha256(repr(results).encode()).hexdigest()[:12]


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    for scenario_name in SCENARIOS:
        print(compute_digest(scenario_name), scenario_name)
