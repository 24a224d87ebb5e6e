"""Measure the CPU time and memory of a screened suggestion after many runs, 10% of them faulty.

Run `python -m experiments.design_size`.
"""

import argparse
import resource
import time

import numpy as np

import bo_planner as bp
from experiments.conditions import NoisyObjective
from experiments.optimizers import build_unit_cube, convert_to_point, list_parameter_names
from experiments.problems import Problem

ASK_COUNT = 20


def measure_suggestions(run_count: int) -> str:
    problem = Problem.from_name("griewank-10", 0)
    objective, planner = (
        NoisyObjective(problem, "noisy-faulty"),
        bp.Planner(build_unit_cube(problem.dimension), seed=0),
    )
    for point in np.random.default_rng(0).random((run_count, problem.dimension)):
        planner.add(dict(zip(list_parameter_names(len(point)), point, strict=True)), objective(point))
    seconds = []
    for _ in range(1 + ASK_COUNT):
        start_time = time.process_time()
        run = planner.ask()
        planner.tell(run, objective(convert_to_point(run.params)))
        seconds.append(time.process_time() - start_time)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    excluded_fraction = planner.review().assessment.excluded_mask.mean()
    first_ms, later_ms = 1000 * seconds[0], 1000 * np.mean(seconds[1:])
    return f"| {run_count:,} | {first_ms:.0f} | {later_ms:.0f} | {megabytes:.0f} | {excluded_fraction:.1%} |"


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("| runs | first ask, ms | later asks, ms | peak memory, MB | set aside |")
    for run_count in (1000, 10_000, 19_900):
        print(measure_suggestions(run_count), flush=True)


if __name__ == "__main__":
    main()
