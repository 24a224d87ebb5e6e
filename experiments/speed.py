"""Time a suggestion against GPSampler: `python -m experiments.speed`. Run it on an idle machine.

Each figure is the mean of 20 asks with their tells, after a first, in a process of its own.
The planner uses the default thread count; GPSampler uses the faster of the default and one thread.
"""

# Lazy imports load only in the workers, because a child's peak memory starts from its parent's.
import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable

lazy import numpy as np
lazy import optuna

from experiments.markdown import print_table
lazy import bo_planner as bp
lazy from bo_planner.arrays import Floats
lazy from experiments.conditions import NoisyObjective
lazy from experiments.optimizers import (
    Objective,
    build_unit_cube,
    convert_to_point,
    list_parameter_names,
    suggest_point,
)
lazy from experiments.problems import HELD_OUT, TUNING, Problem

SIZES = ("50x6", "200x6", "200x20", "1000x10")
BASELINE = "GPSampler"
PLANNER_INTERFACES = ("PlannerSampler", "Planner")
TIMED_STEP_COUNT = 20
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

# Eleven runs, so that each optimizer completes its initial design and makes one model-based suggestion.
_STUDY_SCRIPT = """
study = optuna.create_study(sampler={}(seed=0, n_startup_trials=10))
study.optimize(lambda trial: sum(trial.suggest_float(name, -1, 1) ** 2 for name in "abc"), n_trials=11)
"""
STARTUP_SCRIPTS = {
    BASELINE: "import optuna" + _STUDY_SCRIPT.format("optuna.samplers.GPSampler"),
    "PlannerSampler": "import optuna, bo_planner as bp" + _STUDY_SCRIPT.format("bp.PlannerSampler"),
    "Planner": """import bo_planner as bp
planner = bp.Planner({name: bp.Float(-1, 1) for name in "abc"}, seed=0, start_runs=10)
planner.optimize(lambda params: sum(x**2 for x in params.values()), 11, progress=False)
""",
}
_PRINT_PEAK_MEMORY = "import resource; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"


def build_study_step(optimizer: str, points: Floats, objective: Objective) -> Callable[[], object]:
    dimension = points.shape[1]
    sampler = optuna.samplers.GPSampler(seed=0) if optimizer == BASELINE else bp.PlannerSampler(seed=0)
    study = optuna.create_study(sampler=sampler)
    cube: dict[str, optuna.distributions.BaseDistribution] = dict.fromkeys(
        list_parameter_names(dimension), optuna.distributions.FloatDistribution(0, 1)
    )
    for point in points:
        params = dict(zip(cube, point.tolist(), strict=True))
        study.add_trial(optuna.trial.create_trial(params=params, distributions=cube, value=objective(point)))
    return lambda: study.tell(trial := study.ask(), objective(suggest_point(trial, dimension)))


def build_planner_step(points: Floats, objective: Objective) -> Callable[[], object]:
    cube = build_unit_cube(points.shape[1])
    planner = bp.Planner(cube, seed=0)
    for point in points:
        planner.add(dict(zip(cube, point.tolist(), strict=True)), objective(point))
    return lambda: planner.tell(run := planner.ask(), objective(convert_to_point(run.params)))


def measure_step(optimizer: str, size: str, function: str, condition: str, clock: str) -> float:
    """Return the milliseconds per step in this process, starting from a history of random runs."""
    run_count, dimension = map(int, size.split("x"))
    formula, width, minimizer = (TUNING | HELD_OUT)[function]
    objective = NoisyObjective(Problem(formula, width, minimizer[:1] * dimension, seed=0), condition)
    points = np.random.default_rng(1).random((run_count, dimension))
    step = (
        build_planner_step(points, objective)
        if optimizer == "Planner"
        else build_study_step(optimizer, points, objective)
    )
    step()
    read_clock = time.process_time if clock == "cpu" else time.perf_counter
    start = read_clock()
    for _ in range(TIMED_STEP_COUNT):
        step()
    return 1e3 * (read_clock() - start) / TIMED_STEP_COUNT


def run_subprocess(arguments: list[str], one_thread: bool = False) -> float:
    """Run a new interpreter with `arguments` and return the number that it prints."""
    environment = {name: value for name, value in os.environ.items() if name not in THREAD_VARIABLES}
    environment |= dict.fromkeys(THREAD_VARIABLES if one_thread else (), "1")
    process = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
    if process.returncode:
        sys.exit(process.stderr)
    return float(process.stdout)


def measure_step_row(size: str, optimizers: list[str], options: list[str]) -> list[str]:
    times = {
        optimizer: min(
            run_subprocess(
                ["-m", __spec__.name, "--worker", json.dumps([optimizer, size, *options])], one_thread
            )
            for one_thread in ((False, True) if optimizer == BASELINE else (False,))
        )
        for optimizer in optimizers
    }
    return [size] + [
        f"{ms:.1f}"
        + (
            f" ({times[BASELINE] / ms:.1f} times faster)"
            if optimizer != BASELINE and BASELINE in times
            else ""
        )
        for optimizer, ms in times.items()
    ]


def measure_startup_row(optimizer: str) -> list[str]:
    """Time the import and first suggestion. The minimum of three excludes a cold disk cache."""
    measurements = []
    for _ in range(3):
        start = time.perf_counter()
        peak_memory = run_subprocess(["-c", STARTUP_SCRIPTS[optimizer] + _PRINT_PEAK_MEMORY])
        measurements.append((time.perf_counter() - start, peak_memory))
    seconds, peak_memory = min(measurements)
    return [
        optimizer,
        f"{seconds:.2f}",
        f"{peak_memory / (2**20 if sys.platform == 'darwin' else 2**10):.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", default=SIZES, metavar="RUNSxPARAMETERS")
    parser.add_argument(
        "--sides", nargs="+", default=[BASELINE, *PLANNER_INTERFACES], choices=[BASELINE, *PLANNER_INTERFACES]
    )
    scalable_functions = ("levy-8", "ackley-5", "ellipsoid-6", "rosenbrock-4", "styblinski-tang-4")
    parser.add_argument(
        "--function", default="levy-8", choices=scalable_functions, help="stretched to each size"
    )
    parser.add_argument("--condition", default="clean", choices=("clean", "noisy", "faulty", "slips"))
    parser.add_argument("--clock", default="wall", choices=("wall", "cpu"), help="for the steps")
    parser.add_argument("--only", choices=("steps", "start"), help="measure just this part")
    parser.add_argument("--worker", type=json.loads, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker:
        print(measure_step(*arguments.worker))
        return
    if arguments.only != "start":
        options = [arguments.function, arguments.condition, arguments.clock]
        rows = (measure_step_row(size, arguments.sides, options) for size in arguments.sizes)
        print_table(["ms a suggestion, runs × parameters", *arguments.sides], rows)
    if arguments.only != "steps":
        print_table(
            ["import and first suggestion", "seconds", "peak MiB"], map(measure_startup_row, arguments.sides)
        )


if __name__ == "__main__":
    main()
