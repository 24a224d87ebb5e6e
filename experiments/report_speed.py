"""Measure the time to write a report, and its file size.

    python -m experiments.report_speed [--out DIR]

Each case has a fresh process, and its time includes loading matplotlib and screening every run from cold.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import bo_planner as bp

CASES = [(run_count, parameter_count) for run_count in (200, 5000) for parameter_count in (1, 6, 30)]
_FAULT_RATE = 0.05


def build_campaign(run_count: int, parameter_count: int) -> bp.Planner:
    """Build a noisy quadratic campaign with a diagnostic, batches, shifted values and one value of 1e12."""
    rng, names = np.random.default_rng(0), [f"setting {index}" for index in range(parameter_count)]
    points = rng.random((run_count, parameter_count))
    values = (points - 0.3) ** 2 @ 0.7 ** np.arange(parameter_count)
    faults = (
        (rng.random(run_count) < _FAULT_RATE) * rng.choice([-1, 1], run_count) * rng.uniform(2, 8, run_count)
    )
    values += values.std() * (0.05 * rng.normal(size=run_count) + faults)
    values[run_count // 2] = 1e12
    planner = bp.Planner({name: bp.Float(0, 1) for name in names}, {"loss": "minimize"}, seed=0)
    for run, (point, value) in enumerate(zip(points, values, strict=True)):
        seconds = 40 + 10 * point[0] + rng.normal()
        planner.add(dict(zip(names, point, strict=True)), value, {"seconds": seconds}, f"plate {run // 96}")
    return planner


def measure_report(run_count: int, parameter_count: int, directory: Path) -> str:
    planner = build_campaign(run_count, parameter_count)
    wall_seconds, cpu_seconds = time.perf_counter(), time.process_time()
    path = planner.report(directory / f"report-{run_count}-{parameter_count}.html")
    wall_seconds, cpu_seconds = time.perf_counter() - wall_seconds, time.process_time() - cpu_seconds
    megabytes = path.stat().st_size / 1e6
    return f"| {run_count:,} | {parameter_count} | {wall_seconds:.1f} | {cpu_seconds:.1f} | {megabytes:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="keep the reports in this directory")
    output_directory = parser.parse_args().out
    print("| runs | parameters | seconds | CPU seconds | MB |\n| --- | --- | --- | --- | --- |")
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        for case in CASES:
            print(
                pool.submit(measure_report, *case, output_directory or Path(temporary_directory)).result(),
                flush=True,
            )


if __name__ == "__main__":
    main()
