"""Compare the screen with BoTorch's relevance pursuit: `python -m experiments.spoiled_tables DATA_FOLDER`.

Each table has 60 runs, six of them shifted by 2 to 8 robust standard deviations. The baseline takes many
seconds per table, so its results are cached in `results/spoiled_tables.csv`; delete that file to recompute
them. Times are CPU times on one thread.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean, iqr
lazy import torch
lazy from botorch.fit import fit_gpytorch_mll
lazy from botorch.models.robust_relevance_pursuit_model import RobustRelevancePursuitSingleTaskGP
lazy from gpytorch.mlls import ExactMarginalLogLikelihood  # type: ignore[import-untyped]

import bo_planner as bp
from bo_planner.arrays import Floats, Mask
from bo_planner.blas import limit_blas_threads
from experiments.conditions import FAULT_RATE, NOISE, sample_fault_offset
from experiments.problems import HELD_OUT, TUNING, Problem

RUN_COUNT = 60
TEST_RUN_COUNT = 500
SEED = 100
SAMPLE_COUNT = 3  # from each real table
BASELINE_RESULTS = Path(__file__).parent / "results" / "spoiled_tables.csv"
# file: the header's line, and the first column that is an input. The last column is the value.
REAL_TABLES = {
    "outliers/concrete.csv": (0, 1),
    "pools/crossed_barrel.csv": (0, 0),
    "pools/p3ht.csv": (0, 0),
    "pools/snar.csv": (None, 0),
}


@dataclass(frozen=True)
class CorruptedTable:
    name: str
    X: Floats  # in the unit cube
    y: Floats  # in robust standard deviations
    fault_mask: Mask
    test_X: Floats
    test_y: Floats

    @classmethod
    def inject_faults(
        cls, name: str, X: Floats, y: Floats, noise: float, rng: np.random.Generator
    ) -> CorruptedTable:
        y = y / (iqr(y) / 1.349)
        fault_mask = rng.permutation(RUN_COUNT) < FAULT_RATE * RUN_COUNT
        observed = (
            y[:RUN_COUNT]
            + rng.normal(0, noise, RUN_COUNT)
            + fault_mask * [sample_fault_offset(rng) for _ in range(RUN_COUNT)]
        )
        return cls(name, X[:RUN_COUNT], observed, fault_mask, X[RUN_COUNT:], y[RUN_COUNT:])


def generate_tables(directory: Path) -> Iterator[CorruptedTable]:
    for index, name in enumerate(TUNING | HELD_OUT):
        problem, rng = Problem.from_name(name, SEED), np.random.default_rng([SEED, index])
        X = rng.random((RUN_COUNT + TEST_RUN_COUNT, problem.dimension))
        yield CorruptedTable.inject_faults(name, X, np.array([problem(point) for point in X]), NOISE, rng)
    for index, (file, (header, first_column)) in enumerate(REAL_TABLES.items()):
        data = pd.read_csv(directory / file, header=header).to_numpy(float)[:, first_column:]
        data[:, :-1] = (data[:, :-1] - data[:, :-1].min(axis=0)) / np.ptp(data[:, :-1], axis=0)
        for sample_index in range(SAMPLE_COUNT):
            rng = np.random.default_rng([SEED, index, sample_index + 1])
            rows = rng.permutation(data)[: RUN_COUNT + TEST_RUN_COUNT]
            yield CorruptedTable.inject_faults(
                f"{Path(file).stem} {sample_index}", rows[:, :-1], rows[:, -1], 0.0, rng
            )


ScreenResult = tuple[
    Mask, Callable[[], Floats]
]  # the flagged runs, and a function that predicts the test set


def run_planner_screen(table: CorruptedTable) -> ScreenResult:
    names = [f"x{column}" for column in range(table.X.shape[1])]
    planner = bp.Planner({name: bp.Float(0, 1) for name in names}, seed=0)
    for point, value in zip(table.X.tolist(), table.y.tolist(), strict=True):
        planner.add(dict(zip(names, point, strict=True)), value)
    snapshot = planner.review()
    flagged_mask = np.array([snapshot.get_status(row) != "kept" for row in range(RUN_COUNT)])
    return flagged_mask, lambda: planner.predict(pd.DataFrame(table.test_X, columns=names)).mean


def run_relevance_pursuit(table: CorruptedTable) -> ScreenResult:
    torch.manual_seed(0)
    model = RobustRelevancePursuitSingleTaskGP(torch.tensor(table.X), torch.tensor(table.y)[:, None])
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    # A run in the support whose extra noise was fitted to zero does not count as flagged.
    flagged_mask = model.likelihood.noise_covar.rho.detach().numpy().ravel() > 0
    return (
        flagged_mask,
        lambda: model.posterior(torch.tensor(table.test_X)).mean.detach().numpy().ravel(),
    )


@limit_blas_threads()
def measure_method(
    method: Callable[[CorruptedTable], ScreenResult], all_tables: list[CorruptedTable]
) -> pd.DataFrame:
    method(all_tables[0])  # so that imports are not timed
    rows = []
    for table in all_tables:
        start = time.process_time()
        flagged_mask, predict = method(table)
        seconds = time.process_time() - start
        error = np.sqrt(np.mean((predict() - table.test_y) ** 2))
        misses, alarms = (table.fault_mask & ~flagged_mask).sum(), (flagged_mask & ~table.fault_mask).sum()
        rows.append((table.name, misses, alarms, error, seconds))
    return pd.DataFrame(rows, columns=["table", "misses", "false alarms", "error", "seconds"]).set_index(
        "table"
    )


def summarize_results(results: pd.DataFrame) -> pd.Series:
    counts = results[["misses", "false alarms"]].sum()
    errors = {"error, geometric mean": gmean(results["error"]), "error, mean": results["error"].mean()}
    return pd.Series({**counts, "wrong": counts.sum(), **errors, "seconds": results["seconds"].mean()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    all_tables = list(generate_tables(parser.parse_args().directory))
    if not BASELINE_RESULTS.exists():
        measure_method(run_relevance_pursuit, all_tables).to_csv(BASELINE_RESULTS, float_format="%.4g")
    results_by_method = {
        "planner": measure_method(run_planner_screen, all_tables),
        "baseline": pd.read_csv(BASELINE_RESULTS, index_col="table"),
    }
    print(pd.concat(results_by_method, axis=1).to_string(float_format="%.3g"))
    synthetic_mask = results_by_method["baseline"].index.isin(TUNING | HELD_OUT)
    for label, rows in {"synthetic": synthetic_mask, "real": ~synthetic_mask, "all": slice(None)}.items():
        totals = pd.DataFrame(
            {name: summarize_results(results[rows]) for name, results in results_by_method.items()}
        )
        totals["ratio"] = totals["planner"] / totals["baseline"]
        print(f"\n{label}\n{totals.to_string(float_format='%.3g')}")


if __name__ == "__main__":
    main()
