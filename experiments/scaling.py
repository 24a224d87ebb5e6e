"""Time each path at its usual size and at ten times that: `python -m experiments.scaling`, when idle.

Campaigns have six parameters and random runs, with noise and one fault in ten. A call from Python is the
median of five, after a first. A command is a whole process, run once.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bo_planner as bp
from experiments.campaign_speed import CAMPAIGN_TOML, PARAMETER_NAMES, evaluate_objective, measure_seconds
from experiments.markdown import print_table

CUBE = {name: bp.Float(0, 1) for name in PARAMETER_NAMES}
BASE_RUN_COUNT = 100
Step = Callable[[], object]


def sample_params(row_count: int, seed: int = 0) -> pd.DataFrame:
    return pd.DataFrame(
        np.random.default_rng(seed).random((row_count, len(PARAMETER_NAMES))), columns=PARAMETER_NAMES
    )


def build_campaign_step(run_count: int, space: Any = CUBE, **options: Any) -> tuple[bp.Planner, Step]:
    """Return a planner with `run_count` runs, and a function that performs one ask and tell."""
    planner, rng = bp.Planner(space, seed=0, **options), np.random.default_rng(0)

    def evaluate_params(params: dict[str, float]) -> float | dict[str, float]:
        value = evaluate_objective(params, rng)
        return {"value": value, "cost": 1 - params["x0"] + params["x1"] ** 2} if options else value

    def run_step() -> None:
        planner.tell(run := planner.ask(), evaluate_params(run.params))

    for params in sample_params(run_count).to_dict("records"):
        planner.add(params, evaluate_params(params))
    return planner, run_step


def generate_api_steps(factor: int) -> Iterator[tuple[str, Step]]:
    run_count = BASE_RUN_COUNT * factor
    limits = [bp.Linear({"x0": 1, "x1": 1}, high=1.2), bp.Limit("cost", high=0.7)]
    candidates = bp.Candidates(sample_params(10_000 * factor))
    planner, _ = build_campaign_step(BASE_RUN_COUNT)
    yield "a suggestion, after 100 runs", build_campaign_step(run_count)[1]
    yield "the same with a `Linear` and a `Limit`", build_campaign_step(run_count, constraints=limits)[1]
    yield (
        "the same with two goals",
        build_campaign_step(run_count, goal={"value": "minimize", "cost": "minimize"})[1],
    )
    yield "a batch of 8", lambda: [planner.cancel(run) for run in planner.ask_batch(8 * factor)]
    yield "a suggestion among 10,000 candidates", build_campaign_step(BASE_RUN_COUNT, space=candidates)[1]
    yield (
        "`predict` at 1,000 settings",
        partial(planner.predict, sample_params(1000 * factor)),
    )


def time_commands(factor: int) -> dict[str, float]:
    table, rng = sample_params(200 * factor), np.random.default_rng(0)
    table["value"] = [evaluate_objective(params, rng) for params in table.to_dict("records")]
    commands = [
        "screen runs.csv --target value",
        "suggest runs.csv --target value --minimize",
        "init draft.toml --from runs.csv --target value --minimize",
        "import campaign.toml runs.csv",
        "ask",
        f"tell campaign.toml {len(table)} 0.5",
        "reject campaign.toml 3",
        "status",
        "history",
        "export --out all.xlsx",
        "report",
    ]
    with tempfile.TemporaryDirectory() as directory:
        table.to_csv(Path(directory, "runs.csv"), index=False)
        Path(directory, "campaign.toml").write_text(CAMPAIGN_TOML)
        run = partial(subprocess.run, cwd=directory, check=True, capture_output=True)
        return {
            f"`{argv[0]}`": measure_seconds(partial(run, [sys.executable, "-m", "bo_planner", *argv]))
            for argv in map(str.split, commands)
        }


def time_api_calls(factor: int) -> dict[str, float]:
    return {
        name: 1e3 * statistics.median([measure_seconds(run_step) for _ in range(6)][1:])
        for name, run_step in generate_api_steps(factor)
    }


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    for title, measure_times in (
        ("ms, from Python", time_api_calls),
        ("seconds, on 200 runs", time_commands),
    ):
        base_times, scaled_times = measure_times(1), measure_times(10)
        rows = ([name, f"{base_times[name]:.3g}", f"{scaled_times[name]:.3g}"] for name in base_times)
        print_table([title, "that size", "ten times"], rows)


if __name__ == "__main__":
    main()
