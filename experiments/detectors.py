"""Measure the detectors against their baselines: `python -m experiments.detectors DATA_FOLDER`.

The directory contains `.npz` files with rows `X` and labels `y`, where 1 marks an anomaly.
Times are CPU times on one thread.
"""

# mypy: disable-error-code="import-untyped, import-not-found"

import argparse
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
lazy from densratio import uLSIF

from bo_planner.anomaly import KLIEP, KNN, LMNN, ULSIF, EpsilonNeighbors, LabeledKNN
from bo_planner.blas import limit_blas_threads
from experiments.markdown import print_table

SPLIT_COUNT = 10
BASELINE_GRID = np.geomspace(1e-3, 10, 9)  # densratio's default, for both h and λ
UNLABELED_DETECTORS: dict[str, Callable[..., Any]] = {
    "KNN": lambda reference_rows, query_rows: KNN.fit(reference_rows),
    "EpsilonNeighbors": lambda reference_rows, query_rows: EpsilonNeighbors.fit(reference_rows),
    "KLIEP": KLIEP.fit,
    "ULSIF": ULSIF.fit,
}


def generate_splits(file: Path, standardize: bool) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield half of the normal rows as reference, the remaining rows as queries, and the query labels."""
    with np.load(file) as data:
        rows, anomaly_mask = data["X"].astype(float), data["y"] == 1
    for seed in range(SPLIT_COUNT):
        normal_indices = np.random.default_rng(seed).permutation(np.flatnonzero(~anomaly_mask))
        reference_indices = normal_indices[: len(normal_indices) // 2]
        reference_rows, query_rows = rows[reference_indices], np.delete(rows, reference_indices, axis=0)
        if standardize:
            center, std = reference_rows.mean(axis=0), reference_rows.std(axis=0)
            reference_rows, query_rows = (
                (part - center) / np.where(std > 0, std, 1) for part in (reference_rows, query_rows)
            )
        yield reference_rows, query_rows, np.delete(anomaly_mask, reference_indices)


def fit_baseline_ulsif(reference_rows: np.ndarray, query_rows: np.ndarray) -> Any:
    np.random.seed(0)  # noqa: NPY002  (densratio draws its centers from the global state)
    with np.errstate(divide="ignore"):
        return uLSIF(reference_rows, query_rows, sigma=BASELINE_GRID, lambda_=BASELINE_GRID, verbose=False)


def measure_cpu_seconds(action: Callable[[], object], repeats: int = 1) -> float:
    start = time.process_time()
    for _ in range(repeats):
        action()
    return (time.process_time() - start) / repeats


def report_accuracy(files: list[Path]) -> None:
    auc_rows, alarm_rows = [], []
    for file in files:
        for units in ("raw", "standardised"):
            aucs, alarms = [], []
            for reference_rows, query_rows, anomaly_mask in generate_splits(file, standardize=units != "raw"):
                detectors = [fit(reference_rows, query_rows) for fit in UNLABELED_DETECTORS.values()]
                scores = [
                    NearestNeighbors(n_neighbors=5).fit(reference_rows).kneighbors(query_rows)[0][:, -1],
                    -fit_baseline_ulsif(reference_rows, query_rows).compute_density_ratio(query_rows),
                    *(detector.score(query_rows) for detector in detectors),
                ]
                aucs.append([roc_auc_score(anomaly_mask, score) for score in scores])
                alarms.append([detector.flag(query_rows[~anomaly_mask]).mean() for detector in detectors])
            label = f"{file.stem}, {units}"
            auc_rows.append([label, *(f"{auc:.3f}" for auc in np.mean(aucs, axis=0))])
            alarm_rows.append(
                [label, str(len(reference_rows)), *(f"{rate:.1%}" for rate in np.mean(alarms, 0))]
            )
    print_table(["AUC", "scikit-learn k-NN", "densratio uLSIF", *UNLABELED_DETECTORS], auc_rows)
    print_table(["false alarms", "trusted rows", *UNLABELED_DETECTORS], alarm_rows)


def report_tuning_time(files: list[Path]) -> None:
    rows = []
    for file in files:
        reference_rows, query_rows, _ = next(generate_splits(file, standardize=True))
        ulsif_seconds = measure_cpu_seconds(
            partial(
                ULSIF.fit, reference_rows, query_rows, bandwidth=BASELINE_GRID, regularization=BASELINE_GRID
            ),
            3,
        )
        fit_baseline_ulsif(reference_rows, query_rows)  # keeps the lazy import out of the timing
        baseline_seconds = measure_cpu_seconds(partial(fit_baseline_ulsif, reference_rows, query_rows), 3)
        rows.append(
            [
                file.stem,
                f"{1e3 * baseline_seconds:.0f}",
                f"{1e3 * ulsif_seconds:.0f}",
                f"{baseline_seconds / ulsif_seconds:.1f}",
            ]
        )
    print_table(["9 × 9 grid", "densratio, ms", "ULSIF, ms", "times faster"], rows)


def build_synthetic_case(name: str, row_count: int) -> tuple[Callable[[], Any], np.ndarray]:
    """Return a fit function and query rows: ten normal columns, with 10% of rows shifted in the first."""
    reference_rows, query_rows = np.random.default_rng(0).normal(size=(2, row_count, 10))
    anomaly_mask = np.arange(row_count) % 10 == 0
    query_rows[anomaly_mask, 0] += 3
    if name in UNLABELED_DETECTORS:
        return partial(UNLABELED_DETECTORS[name], reference_rows, query_rows), query_rows
    fit = LMNN.fit if name == "LMNN" else LabeledKNN.fit
    return partial(fit, query_rows, anomaly_mask), reference_rows


def report_scaling(_: list[Path]) -> None:
    table = []
    for name in (*UNLABELED_DETECTORS, "LabeledKNN", "LMNN"):
        small_fit_ms = [
            1e3 * measure_cpu_seconds(build_synthetic_case(name, row_count)[0], repeats=5)
            for row_count in (30, 100, 1000)
        ]
        fit, queries = build_synthetic_case(name, 5_000 if name == "LMNN" else 100_000)
        tracemalloc.start()
        start = time.process_time()
        detector = fit()
        seconds = time.process_time() - start, measure_cpu_seconds(partial(detector.score, queries))
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        table.append(
            [name, *(f"{value:.1f}" for value in (*small_fit_ms, *seconds)), f"{peak_bytes / 1e6:.0f}"]
        )
    small_fits = [f"fit {row_count} rows, ms" for row_count in ("30", "100", "1,000")]
    print_table(["detector", *small_fits, "large fit, s", "large score, s", "peak arrays, MB"], table)


def main() -> None:
    benchmarks = {"accuracy": report_accuracy, "tuning": report_tuning_time, "scale": report_scaling}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--only", choices=benchmarks, help="measure just this part")
    arguments = parser.parse_args()
    files = sorted(arguments.directory.glob("*.npz"))
    if not files:
        parser.error(f"{arguments.directory} contains no .npz files")
    with limit_blas_threads():
        for name in [arguments.only] if arguments.only else benchmarks:
            benchmarks[name](files)


if __name__ == "__main__":
    main()
