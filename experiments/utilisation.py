"""Measure the utilization of eight workers on one-second jobs: `python -m experiments.utilisation`.

Utilization is the total job time divided by the worker count and the wall time. For `run`, the wall time
covers the whole process, and a program's startup counts as idle. Both campaigns are stored. Run this on an
idle machine.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bo_planner as bp
from experiments.markdown import print_table

WORKER_COUNT = 8
PARAMETER_NAMES = "abcdef"


def time_command(directory: Path, run_count: int) -> float:
    quadratic = " + ".join(f"({{{name}}} - 0.3)^2" for name in PARAMETER_NAMES)
    ranges = "".join(f"{name} = {{ low = 0, high = 1 }}\n" for name in PARAMETER_NAMES)
    (directory / "campaign.toml").write_text(
        f"""command = ["awk", 'BEGIN {{ system("sleep 1"); printf "%.17g", {quadratic} }}']\n"""
        f'budget = {run_count}\nworkers = {WORKER_COUNT}\nseed = 0\ngoal = "minimize"\n[parameters]\n{ranges}'
    )
    start_time = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "bo_planner", "run"], cwd=directory, check=True, capture_output=True
    )
    return time.perf_counter() - start_time


def time_optimize(directory: Path, run_count: int) -> float:
    def run_job(params: dict[str, float]) -> float:
        time.sleep(1)
        return sum((x - 0.3) ** 2 for x in params.values())

    planner = bp.Planner(
        {name: bp.Float(0, 1) for name in PARAMETER_NAMES}, seed=0, path=directory / "function.db"
    )
    start_time = time.perf_counter()
    planner.optimize(run_job, run_count, WORKER_COUNT, progress=False)
    return time.perf_counter() - start_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    run_count = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as directory:
        interfaces = (("`bo-planner run`", time_command), ("`optimize`", time_optimize))
        wall_times = (
            (name, measure_seconds(Path(directory), run_count)) for name, measure_seconds in interfaces
        )
        rows = (
            [name, f"{wall_seconds:.1f}", f"{run_count / WORKER_COUNT / wall_seconds:.1%}"]
            for name, wall_seconds in wall_times
        )
        print_table([f"{run_count} runs", "seconds", "busy"], rows)


if __name__ == "__main__":
    main()
