"""Time a stored campaign: storage per run, reopening, and commands as whole processes.

`python -m experiments.campaign_speed [DIRECTORY]` writes to DIRECTORY, whose disk determines the storage
time. The default is the system's temporary directory.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

import bo_planner as bp
from bo_planner.config.campaign_file import CampaignFile
from bo_planner.history import Record

PARAMETER_NAMES = [f"x{axis}" for axis in range(6)]
CAMPAIGN_TOML = 'seed = 0\ngoal = "minimize"\n[parameters]\n' + "".join(
    f"{name} = {{ low = 0, high = 1 }}\n" for name in PARAMETER_NAMES
)
TIMED_RUN_COUNT = 100
TIMED_COMMAND_COUNT = 10


def evaluate_objective(params: dict[str, float], rng: np.random.Generator) -> float:
    """Evaluate a noisy quadratic with a 10% fault rate."""
    fault = rng.uniform(1, 3) * (rng.random() < 0.1)
    return sum((value - 0.3) ** 2 for value in params.values()) + 0.01 * rng.normal() + fault


def measure_seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def build_campaign(file: CampaignFile, run_count: int) -> bp.Planner:
    """Build a campaign of random runs with a fitted model, so that it has a warm state to save."""
    planner, rng = file.open_planner(), np.random.default_rng(0)
    with planner.transaction():
        for point in rng.random((run_count - 1, len(PARAMETER_NAMES))).tolist():
            params = dict(zip(PARAMETER_NAMES, point, strict=True))
            planner.add(params, evaluate_objective(params, rng))
        run = planner.ask()
        planner.tell(run, evaluate_objective(run.params, rng))
    return planner


def run_storage_cycle(planner: bp.Planner, template: Record) -> None:
    """Perform the reads and commits of one ask and tell, without the fit, whose variance exceeds them."""
    journal = planner._journal
    with journal.open_for_reading():
        row = len(journal.run_table.records)
    with planner.transaction():
        journal.put("asked", Record(row, template.params))
        journal.warm = replace(journal.warm)
    planner.tell(row, template.outcomes)


def measure_storage(file: CampaignFile, run_count: int) -> str:
    planner = build_campaign(file, run_count)
    reopen_seconds, byte_count = measure_seconds(file.open_planner), file.database.stat().st_size
    template = planner.record(0)
    times = [
        1e3 * measure_seconds(lambda: run_storage_cycle(planner, template)) for _ in range(TIMED_RUN_COUNT)
    ]
    mean, slowest = statistics.mean(times), max(times)
    return f"| {run_count:,} | {mean:.1f} | {slowest:.1f} | {reopen_seconds:.2f} | {byte_count / 1e6:.1f} |"


def measure_commands(file: CampaignFile) -> list[str]:
    planner, rng = file.open_planner(), np.random.default_rng(0)
    planner.optimize(lambda params: evaluate_objective(params, rng), 200, progress=False)
    times: dict[str, list[float]] = {}

    def time_command(command: str, *arguments: object) -> None:
        argv = [sys.executable, "-m", "bo_planner", command, *map(str, arguments)]
        elapsed_seconds = measure_seconds(lambda: subprocess.run(argv, check=True, capture_output=True))
        times.setdefault(command, []).append(elapsed_seconds)

    for _ in range(TIMED_COMMAND_COUNT):
        time_command("--help")
        time_command("ask", file.path)
        pending_record = planner.records[-1]
        time_command(
            "tell", file.path, pending_record.id, evaluate_objective(dict(pending_record.params), rng)
        )
        time_command("status", file.path)
    return [
        f"| `{name}` | {statistics.median(durations):.2f} | {max(durations):.2f} |"
        for name, durations in times.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?")
    with tempfile.TemporaryDirectory(dir=parser.parse_args().directory) as directory:

        def create_campaign_file(name: object) -> CampaignFile:
            (path := Path(directory, f"{name}.toml")).write_text(CAMPAIGN_TOML)
            return CampaignFile.load(path)

        print("| runs | ms a run, mean | slowest | s to reopen | MB |\n| --- | --- | --- | --- | --- |")
        for run_count in (100, 1000, 10_000):
            print(measure_storage(create_campaign_file(run_count), run_count), flush=True)
        print("\n| command, at 200 runs | s, median | slowest |\n| --- | --- | --- |")
        print(*measure_commands(create_campaign_file("commands")), sep="\n")


if __name__ == "__main__":
    main()
