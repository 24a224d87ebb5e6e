"""Measure regret against the baselines: `python -m experiments.regret [--quick]`.

The planner is always run; the baselines' regrets are read from `results/regret.csv`. Results are geometric
means with 95% bootstrap intervals, over seeds for a regret and also over problems for a ratio. A ratio pairs
the same problems and seeds, and is below 1 if the planner's regret is lower. The suite `bbob-held-out`
runs only if `--suites` names it: it is reserved for published figures, and must not select a change.
"""

import argparse
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from bo_planner.arrays import Floats
from experiments.bbob import BBOB, BBOB_HELD_OUT, BBOB_TUNING, BbobProblem
from experiments.bootstrap import format_interval, resample_problem_means, resample_seed_means
from experiments.conditions import NoisyObjective
from experiments.markdown import print_table
from experiments.mixed import MIXED, REACTOR, SAMPLERS, build_mixed_problem, build_reactor_problem
from experiments.optimizers import OPTIMIZERS
from experiments.problems import HELD_OUT, TUNING, Problem
from experiments.results_file import ResultsFile

SEED_COUNT, QUICK_SEED_COUNT = 8, 2
QUICK_CONDITIONS = ("clean", "faulty")
# Ax takes seconds per suggestion, so it runs only if `--peers` names it.
DEFAULT_PEERS = ("GPSampler", "TPESampler", "BoTorch")

# For each planner condition, the (optimizer, condition) baselines, starting with the primary one.
_ORACLE_BASELINE = ("GPSampler", "told")
# egobox has no Python 3.15 build, so only its recorded results are available.
_RECORDED_ONLY = ("egobox",)
BASELINES = {
    "clean": [(optimizer, "clean") for optimizer in ("GPSampler", "TPESampler", "egobox", "BoTorch")],
    "noisy": [("GPSampler", "noisy"), ("TPESampler", "noisy"), ("Ax", "noisy")],
    "faulty": [_ORACLE_BASELINE, ("GPSampler", "faulty"), ("TPESampler", "faulty")],
    "slips": [_ORACLE_BASELINE, ("GPSampler", "slips")],
    "sticky": [_ORACLE_BASELINE],
    "noisy-faulty": [("GPSampler", "noisy-told")],
}


class Case(NamedTuple):
    optimizer: str
    condition: str
    problem: str
    seed: int


@dataclass(frozen=True)
class Suite:
    problems: Sequence[str]
    conditions: Sequence[str] = tuple(BASELINES)
    optimizers: Sequence[str] = (*OPTIMIZERS, *_RECORDED_ONLY)

    def select_conditions(self, requested: Sequence[str]) -> list[str]:
        return [condition for condition in self.conditions if condition in requested]

    def list_baselines(self, condition: str) -> list[tuple[str, str]]:
        return [baseline for baseline in BASELINES[condition] if baseline[0] in self.optimizers]

    def list_cases(self, optimizer: str, condition: str, seed_count: int) -> list[Case]:
        return [
            Case(optimizer, condition, name, seed) for name in self.problems for seed in range(seed_count)
        ]


SUITES = {
    "tuning": Suite(list(TUNING)),
    "validation": Suite(list(HELD_OUT)),
    "bbob-tuning": Suite(list(BBOB_TUNING)),
    "bbob-held-out": Suite(list(BBOB_HELD_OUT)),
    "mixed": Suite(list(MIXED), ("clean", "faulty"), SAMPLERS),
    "reactor": Suite([REACTOR], ("faulty",), SAMPLERS),
}
DEFAULT_SUITES = [name for name in SUITES if name != "bbob-held-out"]


def run_case(case: Case) -> float:
    optimizer, condition, name, seed = case
    if name == REACTOR:
        return build_reactor_problem(condition).run_optimizer(optimizer, seed)
    if name in MIXED:
        return build_mixed_problem(name, condition, seed).run_optimizer(optimizer, seed)
    problem = (BbobProblem if name in BBOB else Problem).from_name(name, seed)
    objective = NoisyObjective(problem, condition)
    return problem.compute_regret(OPTIMIZERS[optimizer](objective, problem.dimension, problem.budget, seed))


def format_geometric_mean(log_values: Floats, format_spec: str, over_problems: bool = False) -> str:
    """Format the geometric mean and its interval from `log_values` of shape `(problems, seeds)`."""
    rng = np.random.default_rng(0)
    means = resample_seed_means(log_values, rng)
    resampled = resample_problem_means(means, rng) if over_problems else means.mean(axis=0)
    return format_interval(np.exp(log_values.mean()), np.exp(resampled), format_spec)


def format_worse_problems(problems: Sequence[str], log_ratios: Floats) -> str:
    ratios = sorted(zip(np.exp(log_ratios.mean(axis=1)).round(1), problems, strict=True), reverse=True)
    return ", ".join(f"{name} ×{ratio:g}" for ratio, name in ratios if ratio > 1) or "none"


def compare_baselines(
    suite: Suite, condition: str, planner_logs: Floats, results: ResultsFile
) -> Iterator[list[str]]:
    """Yield a row per baseline, using its recorded problems and the seeds that cover all of them."""
    for baseline in suite.list_baselines(condition):
        recorded_regrets = [
            results.get_value(case) for case in suite.list_cases(*baseline, planner_logs.shape[1])
        ]
        baseline_logs = np.log(np.array(recorded_regrets, dtype=float)).reshape(planner_logs.shape)
        problem_mask = ~np.isnan(baseline_logs).all(axis=1)
        seed_mask = ~np.isnan(baseline_logs[problem_mask]).any(axis=0)
        recorded_indices = np.ix_(problem_mask, seed_mask)
        log_ratios = (planner_logs - baseline_logs)[recorded_indices]
        label = baseline[0] + ", told" * ("told" in baseline[1])
        if not log_ratios.size:
            yield [condition, label, "0", "not recorded", "", ""]
            continue
        subset_note = (
            "" if problem_mask.all() else f", on {problem_mask.sum()} of {len(problem_mask)} problems"
        )
        yield [
            condition,
            label,
            f"{seed_mask.sum()}{subset_note}",
            format_geometric_mean(baseline_logs[recorded_indices], ".1e"),
            format_geometric_mean(log_ratios, ".2g", over_problems=True),
            format_worse_problems(list(compress(suite.problems, problem_mask)), log_ratios),
        ]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help=f"{QUICK_SEED_COUNT} seeds, clean and faulty")
    parser.add_argument("--seeds", type=int, help=f"default: {SEED_COUNT}")
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=DEFAULT_SUITES)
    parser.add_argument("--conditions", nargs="+", choices=BASELINES)
    parser.add_argument("--planner", choices=("planner", "planner-unscreened"), default="planner")
    parser.add_argument("--run-peers", choices=("missing", "all"), help="only update the baselines' regrets")
    parser.add_argument(
        "--peers", nargs="+", choices=(*DEFAULT_PEERS, "Ax"), default=DEFAULT_PEERS, help="with --run-peers"
    )
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    arguments.seeds = arguments.seeds or (QUICK_SEED_COUNT if arguments.quick else SEED_COUNT)
    arguments.conditions = arguments.conditions or (QUICK_CONDITIONS if arguments.quick else list(BASELINES))
    return arguments


def load_baseline_results() -> ResultsFile:
    return ResultsFile("regret.csv", [*Case._fields, "regret"])


def run_baselines(suite: Suite, arguments: argparse.Namespace, pool: ProcessPoolExecutor) -> None:
    results = load_baseline_results()
    baselines = dict.fromkeys(
        baseline
        for condition in suite.select_conditions(arguments.conditions)
        for baseline in suite.list_baselines(condition)
        if baseline[0] in arguments.peers
    )
    cases = [
        case
        for baseline in baselines
        for case in suite.list_cases(*baseline, arguments.seeds)
        if arguments.run_peers == "all" or results.get_value(case) is None
    ]
    # An interrupted benchmark then leaves complete seeds.
    cases.sort(key=lambda case: case.seed)
    for case, value in zip(cases, pool.map(run_case, cases), strict=True):
        results.put_value(case, value)


def run_suite(suite: Suite, arguments: argparse.Namespace, pool: ProcessPoolExecutor) -> Iterator[list[str]]:
    results, seed_count = load_baseline_results(), arguments.seeds
    for condition in suite.select_conditions(arguments.conditions):
        regrets = pool.map(run_case, suite.list_cases(arguments.planner, condition, seed_count))
        planner_logs = np.log(list(regrets)).reshape(-1, seed_count)
        yield [
            condition,
            f"**{arguments.planner}**",
            str(seed_count),
            format_geometric_mean(planner_logs, ".1e"),
            "",
            "",
        ]
        yield from compare_baselines(suite, condition, planner_logs, results)


def main() -> None:
    arguments = parse_arguments()
    with ProcessPoolExecutor(arguments.workers) as pool:
        for name in arguments.suites:
            if arguments.run_peers:
                run_baselines(SUITES[name], arguments, pool)
                continue
            header = [name, "optimizer", "seeds", "regret", "planner / baseline", "problems with ratio > 1"]
            print_table(header, run_suite(SUITES[name], arguments, pool))


if __name__ == "__main__":
    main()
