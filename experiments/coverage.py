"""Coverage of the planner's 95% prediction intervals on the unseen rows of a pool."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product

import numpy as np

from bo_planner.arrays import Floats
from experiments.bootstrap import format_interval, resample_problem_means, resample_seed_means
from experiments.markdown import print_table
from experiments.pools import Pool

RUN_COUNTS = (10, 30)
DESIGNS = ("random", "suggested")


def measure_coverage(pool: Pool, design: str, seed: int) -> list[float]:
    """Return the coverage after each of `RUN_COUNTS` runs, whose settings `design` selects.

    Replicates are not averaged: a run reads one of them at random. A row is unseen if no run has its
    settings, since some tables list the same reading twice.
    """
    candidates, rng = pool.average_replicates(), np.random.default_rng(seed)
    planner, params_by_row = candidates.build_planner(seed), pool.inputs.to_dict("records")
    candidate_indices = np.array([candidates.get_row_index(params) for params in params_by_row])
    unseen_mask, coverages = np.ones(len(pool.values), bool), []
    for run_count in range(1, max(RUN_COUNTS) + 1):
        if design == "random":
            row = rng.choice(np.flatnonzero(unseen_mask))
            planner.add(params_by_row[row], pool.values[row])
        else:
            run = planner.ask()
            row = rng.choice(np.flatnonzero(candidate_indices == candidates.get_row_index(run.params)))
            planner.tell(run, pool.values[row])
        unseen_mask &= candidate_indices != candidate_indices[row]
        if run_count in RUN_COUNTS:
            prediction = planner.predict(pool.inputs[unseen_mask], include_noise=True)
            values = pool.values[unseen_mask]
            coverages.append(float(np.mean((prediction.low <= values) & (values <= prediction.high))))
    return coverages


def format_mean_coverage(coverages: Floats) -> str:
    """Format the mean of `coverages` of shape `(tables, seeds)`, with an interval over both axes."""
    rng = np.random.default_rng(0)
    means = resample_seed_means(coverages, rng)
    return format_interval(coverages.mean(), resample_problem_means(means, rng), ".1%")


def measure_pools(
    pools: dict[str, Pool], seed_count: int, executor: ProcessPoolExecutor
) -> Iterator[list[str]]:
    coverages = []  # (tables, seeds, columns)
    for name, pool in pools.items():
        by_design = [
            executor.map(partial(measure_coverage, pool, design), range(seed_count)) for design in DESIGNS
        ]
        coverages.append(np.hstack([list(results) for results in by_design]))
        yield [name, *(f"{coverage:.1%}" for coverage in coverages[-1].mean(axis=0))]
    yield ["**mean**", *map(format_mean_coverage, np.moveaxis(np.array(coverages), -1, 0))]


def report_coverage(pools: dict[str, Pool], seed_count: int, executor: ProcessPoolExecutor) -> None:
    columns = [f"{run_count} {design} runs" for design, run_count in product(DESIGNS, RUN_COUNTS)]
    print_table(["unseen rows in the 95% interval", *columns], measure_pools(pools, seed_count, executor))
