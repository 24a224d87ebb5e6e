"""Measure each filter on its own faults: `python -m experiments.filters detection|ablation|clean|cost`.

The problems and seeds are not those that the filters were developed on.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.stats import gmean

from bo_planner.screen import FILTERS
from experiments.lab import FaultScenario, SimulatedLab
from experiments.optimizers import convert_to_point, list_parameter_names
from experiments.problems import HELD_OUT, Problem

FIRST_SEED = 100
SEED_COUNT = 6  # half as many in the closed loop
BATCHED = FaultScenario(run_count=96, batch_size=12)
SHIFTED = replace(BATCHED, fault="batch", shift=3)
ABNORMAL_DIAGNOSTICS = FaultScenario("diagnostic", 8, has_diagnostics=True)
LEAK = FaultScenario("leak", 2, run_count=100, has_diagnostics=True, labeled_count=50)
DETECTION_SCENARIOS = {
    "clean, with diagnostics and batches": replace(BATCHED, has_diagnostics=True),
    "clean and exact": FaultScenario(noise=1e-9),
    "clean, valid runs rejected at random": replace(LEAK, fault="false rejection"),
    "wrong values": FaultScenario("value", noise=0.02),
    "abnormal diagnostics": ABNORMAL_DIAGNOSTICS,
    "1 batch of 8 by 3, noise 5%": SHIFTED,
    "1 batch of 8 by 3, noise 20%": replace(SHIFTED, noise=0.2),
    "1 batch of 8 by 10": replace(SHIFTED, shift=10),
    "1 batch of 8 by 10,000": replace(SHIFTED, shift=1e4),
    "2nd batch of 2 by 30": replace(SHIFTED, run_count=24, shift=30, faulty_batch=1),
    "1st batch of 3 by 30": replace(SHIFTED, run_count=36, shift=30, faulty_batch=0),
    "latest 30% by 10": FaultScenario("drift", 10),
    "latest 30% by 100": FaultScenario("drift", 100),
    "leaks, after manual overrides": LEAK,
}
ABLATION_SCENARIOS = {
    "values": FaultScenario("value", noise=0.02),
    "diagnostics": ABNORMAL_DIAGNOSTICS,
    "batches": replace(SHIFTED, shift=10),
    "taught": LEAK,
}


@cache
def is_resolved(problem_name: str, noise: float) -> bool:
    """Whether the prediction error after 96 clean runs is below `noise`, so that small shifts show."""
    problem = Problem.from_name(problem_name, FIRST_SEED)
    planner, _ = SimulatedLab(problem, replace(BATCHED, noise=noise)).run_campaign()
    points = np.random.default_rng(0).random((200, problem.dimension))
    predicted = planner.predict(pd.DataFrame(points, columns=list_parameter_names(problem.dimension))).mean
    errors = np.abs(predicted - [problem(point) for point in points])
    return bool(np.median(errors) / 0.6745 < noise * problem.robust_std)


@cache
def run_campaigns(
    scenario: FaultScenario, filters: Sequence[str] = FILTERS, seed_count: int = SEED_COUNT
) -> pd.DataFrame:
    rows = []
    for name in HELD_OUT:
        for seed in range(FIRST_SEED, FIRST_SEED + seed_count // (1 + scenario.closed_loop)):
            lab = SimulatedLab(Problem.from_name(name, seed), scenario)
            planner, flagged_mask = lab.run_campaign(screen=filters)
            flagged_mask, faulty_mask = (
                flagged_mask[scenario.labeled_count :],
                np.array(lab.fault_flags[scenario.labeled_count :]) & (scenario.fault != "false rejection"),
            )
            regret = (
                lab.problem.compute_regret(convert_to_point(planner.best().params))
                if scenario.closed_loop
                else np.nan
            )
            counts = (
                (flagged_mask & faulty_mask).sum(),
                faulty_mask.sum(),
                (flagged_mask & ~faulty_mask).sum(),
                (~faulty_mask).sum(),
            )
            rows.append((name, *counts, lab.has_seen_drift, regret))
    return pd.DataFrame(rows, columns=["problem", "detected", "faulty", "alarms", "valid", "drift", "regret"])


def compute_percentage(results: pd.DataFrame, numerator: str, denominator: str) -> float:
    return 100 * results[numerator].sum() / (results[denominator].sum() or np.nan)


def measure_detection() -> Iterator[dict[str, object]]:
    for label, scenario in DETECTION_SCENARIOS.items():
        for closed_loop in (False, True):
            results = run_campaigns(replace(scenario, closed_loop=closed_loop))
            resolved = results[
                [
                    scenario == replace(SHIFTED, noise=scenario.noise) and is_resolved(name, scenario.noise)
                    for name in results["problem"]
                ]
            ]
            yield {
                "fault": label,
                "runs": "asked" if closed_loop else "loaded",
                "caught %": compute_percentage(results, "detected", "faulty"),
                "false alarms %": compute_percentage(results, "alarms", "valid"),
                "ever drift %": 100 * results["drift"].mean(),
                "resolved problems": resolved["problem"].nunique() or np.nan,
                "caught there %": compute_percentage(resolved, "detected", "faulty"),
            }


def exclude_filter(name: str) -> tuple[str, ...]:
    return tuple(other for other in FILTERS if other != name)


def measure_ablation() -> Iterator[dict[str, object]]:
    for name, scenario in ABLATION_SCENARIOS.items():
        for filters in (FILTERS, exclude_filter(name)):
            results = run_campaigns(replace(scenario, closed_loop=True), filters)
            yield {
                "filter": name,
                "on": name in filters,
                "caught %": compute_percentage(results, "detected", "faulty"),
                "regret": gmean(results["regret"]),
            }


def measure_clean_regret() -> Iterator[dict[str, object]]:
    """Yield the ratio of regret with and without each filter on clean campaigns, with a 95% interval."""
    scenario = replace(BATCHED, run_count=60, has_diagnostics=True, closed_loop=True)
    for name in FILTERS:
        regret_with_filter, regret_without_filter = (
            run_campaigns(scenario, filters, 2 * SEED_COUNT)["regret"]
            for filters in (FILTERS, exclude_filter(name))
        )
        log_ratios = np.log(regret_with_filter / regret_without_filter)
        ratio, low, high = np.exp(log_ratios.mean() + 1.96 * log_ratios.sem() * np.array([0, -1, 1]))
        yield {
            "filter": name,
            "ratio": ratio,
            "low": low,
            "high": high,
            "changed %": 100 * (regret_with_filter != regret_without_filter).mean(),
        }


def measure_cost() -> Iterator[dict[str, object]]:
    """Yield the CPU time of one ask and tell at 50 to 70 runs of 6 parameters."""
    for label, filters, has_diagnostics in [
        ("value filter alone", ("values",), False),
        ("all filters", FILTERS, False),
        ("all filters, 7 diagnostics", FILTERS, True),
    ]:
        times = []
        for seed in range(FIRST_SEED, FIRST_SEED + SEED_COUNT):
            lab = SimulatedLab(
                Problem.from_name("hartmann-6", seed),
                FaultScenario(run_count=50, has_diagnostics=has_diagnostics, closed_loop=True),
            )
            planner, _ = lab.run_campaign(screen=filters)
            start = time.process_time()
            for _ in range(20):
                run = planner.ask()
                planner.tell(run, *lab.evaluate_point(convert_to_point(run.params)))
            times.append((time.process_time() - start) / 20)
        yield {"screen": label, "ms": 1e3 * np.mean(times)}


def main() -> None:
    tables = {
        "detection": measure_detection,
        "ablation": measure_ablation,
        "clean": measure_clean_regret,
        "cost": measure_cost,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    results = pd.DataFrame(tables[parser.parse_args().table]())
    print(results.to_string(index=False, float_format="%.3g", na_rep=""))


if __name__ == "__main__":
    main()
