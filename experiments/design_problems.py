"""Crashes, constraints, batches, mixed spaces, two goals, high dimensions and pruning, against GPSampler.

python -m experiments.design_problems [--seeds 6] [--only PATTERN] [--retime]
"""

import argparse
import logging
import re
import warnings
from collections import defaultdict
from unittest.mock import patch

import numpy as np
import optuna
from scipy.stats import gmean

import bo_planner as bp
from bo_planner.engine import RunState
from bo_planner.sampler import study_cache
from experiments.design_studies import StudyResult, run_study
from experiments.design_tasks import CrashTask, PruningTask, Task, build_tasks
from experiments.results_file import ResultsFile


def load_or_run_baseline(name: str, task: Task, results: ResultsFile, should_rerun: bool) -> StudyResult:
    keys = [(name, task.problem.seed, metric) for metric in StudyResult._fields]
    if should_rerun or results.get_value(keys[-1]) is None:
        result = run_study(task, optuna.samplers.GPSampler(seed=task.problem.seed), is_faulty=False)
        for key, value in zip(keys, result, strict=True):
            results.put_value(key, value)
    return StudyResult(*(results.get_value(key) or 0.0 for key in keys))


def run_degraded_study(task: Task) -> StudyResult:
    """Run the planner with faults or, for a pruning task, with pruned trials ignored."""
    sampler = bp.PlannerSampler(seed=task.problem.seed)
    with patch.dict(study_cache._RUN_STATES, {optuna.trial.TrialState.PRUNED: RunState.CANCELLED}):
        return run_study(task, sampler, is_faulty=not isinstance(task, PruningTask))


def format_row(label: str, rows: list[list[StudyResult]], has_crashes: bool) -> str:
    regrets, times, crashes = np.array(rows).T  # each has shape (samplers, studies)
    cells = [label, *(f"{value:.1e}" for value in gmean(regrets, axis=1))]
    cells += [f"{times[sampler_index].mean():.1f}" for sampler_index in (0, 2)]
    if has_crashes:
        cells += [f"{crashes[0].mean():.0%} (worst {crashes[0].max():.0%})", f"{crashes[2].mean():.0%}"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--only", default="", help="a pattern for the problems' names")
    parser.add_argument("--retime", action="store_true", help="run GPSampler's first seed again")
    options = parser.parse_args()
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    logging.getLogger("bo_planner").setLevel(logging.ERROR)
    results = ResultsFile("design_problems.csv", ["problem", "seed", "measure", "GPSampler"])
    print(
        "| problem | clean | faulty or pruned ignored | GPSampler | ms | GPSampler ms | crashes | GPSampler |"
    )
    families = defaultdict[str, list[list[StudyResult]]](list)
    for name in filter(re.compile(options.only).search, build_tasks(0)):
        rows = []
        for seed in range(options.seeds):
            task = build_tasks(seed)[name]
            planner_result = run_study(task, bp.PlannerSampler(seed=seed), is_faulty=False)
            rows.append(
                [
                    planner_result,
                    run_degraded_study(task),
                    load_or_run_baseline(name, task, results, options.retime and seed == 0),
                ]
            )
        print(format_row(name, rows, isinstance(task, CrashTask)), flush=True)
        families[name.split("/")[0]] += rows
    print()
    for family, rows in families.items():
        print(format_row(family, rows, family.startswith("crash")))


if __name__ == "__main__":
    main()
