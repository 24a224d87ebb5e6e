"""The planner and the baselines on a pool: each yields the indices of the rows that it suggests."""

import warnings
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
lazy import baybe
lazy import torch
lazy from baybe.searchspace import SearchSpace, SubspaceDiscrete
lazy from baybe.targets import NumericalTarget

from experiments.optimizers import build_botorch_log_ei
from experiments.pools import Pool

MAX_RUNS = 80
TARGET_FRACTION = 0.01
BOTORCH_INITIAL_RUNS = 5


def generate_planner_rows(pool: Pool, seed: int, batch_size: int = 1) -> Iterator[int]:
    """Yield the pool rows that the planner suggests, in order."""
    planner = pool.build_planner(seed)
    while True:
        for run in planner.ask_batch(batch_size) if batch_size > 1 else [planner.ask()]:
            row = pool.get_row_index(run.params)
            planner.tell(run, pool.values[row])
            yield row


def generate_botorch_rows(pool: Pool, seed: int) -> Iterator[int]:
    warnings.simplefilter("ignore")
    torch.manual_seed(seed)
    points = pool.encode_one_hot()
    rows = np.random.default_rng(seed).choice(len(points), BOTORCH_INITIAL_RUNS, replace=False).tolist()
    yield from rows
    while len(remaining_rows := np.delete(np.arange(len(points)), rows)):
        acquisition = build_botorch_log_ei(points[rows], pool.losses[rows])
        with torch.no_grad():
            rows.append(
                int(remaining_rows[int(acquisition(torch.tensor(points[remaining_rows])[:, None]).argmax())])
            )
        yield rows[-1]


def generate_baybe_rows(pool: Pool, seed: int) -> Iterator[int]:
    warnings.simplefilter("ignore")
    baybe.active_settings.random_seed = seed
    search_space = SearchSpace(SubspaceDiscrete.from_dataframe(pool.inputs))
    campaign = baybe.Campaign(search_space, NumericalTarget("loss", minimize=True).to_objective())
    while True:
        recommendation = campaign.recommend(batch_size=1)
        row = pool.get_row_index(recommendation.to_dict("records")[0])
        yield row
        campaign.add_measurements(recommendation.assign(loss=pool.losses[row]))


ROW_GENERATORS: dict[str, Callable[[Pool, int], Iterator[int]]] = {
    "planner": generate_planner_rows,
    "BoTorch": generate_botorch_rows,
    "BayBE": generate_baybe_rows,
}


def count_runs_to_target(rows: Iterator[int], target_rows: set[int], max_runs: int = MAX_RUNS) -> int:
    return next(
        (count for count, row in enumerate(islice(rows, max_runs), 1) if row in target_rows), max_runs
    )


def replay_pool(optimizer: str, pool: Pool, seed: int) -> int:
    """Return the number of runs until `optimizer` suggests a row in the best `TARGET_FRACTION`."""
    return count_runs_to_target(ROW_GENERATORS[optimizer](pool, seed), pool.find_best_rows(TARGET_FRACTION))
