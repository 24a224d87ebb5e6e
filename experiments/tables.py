"""Replay tables of real experiments against BoTorch and BayBE: `python -m experiments.tables DATA_FOLDER`.

Replicates are averaged. The count includes the initial design and repeats, and a search that finds
no target row counts as 80 runs. The baselines' counts are read from `results/tables.csv`, for every recorded
seed. An overall ratio is the geometric mean over tables of the ratio of mean counts, with a 95% bootstrap
interval over seeds and tables.
"""

import argparse
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice, product
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy.stats import hypergeom

import bo_planner as bp
from experiments.bootstrap import format_interval, resample_problem_means, resample_seed_means
from experiments.coverage import report_coverage
from experiments.markdown import print_table
from experiments.pools import CLEAN_TABLES, POOLS, Pool, find_neal_faults, load_arylation_with_descriptors
from experiments.replay import (
    MAX_RUNS,
    TARGET_FRACTION,
    count_runs_to_target,
    generate_planner_rows,
    replay_pool,
)
from experiments.results_file import ResultsFile

SEED_COUNT, ARYLATION_SEED_COUNT = 30, 50
BATCH_SIZE, ARYLATION_MAX_RUNS = 5, 100
BARREL_RUN_COUNTS = (50, 100)
BASELINES = ("BoTorch", "BayBE")
CountsByTable = dict[str, Sequence[float]]


def format_counts(counts: Sequence[float], max_runs: int = MAX_RUNS) -> str:
    if len(counts) < 2:
        return f"{counts[0]:g}, one seed" if counts else "not recorded"
    standard_error, capped_count = np.std(counts, ddof=1) / len(counts) ** 0.5, counts.count(max_runs)
    return (
        f"{np.mean(counts):.1f} ± {standard_error:.1f}, median {np.median(counts):g}, "
        f"{capped_count}/{len(counts)} at {max_runs}"
    )


def load_baseline_results() -> ResultsFile:
    return ResultsFile("tables.csv", ["optimizer", "table", "seed", "runs"])


def run_baselines(pools: dict[str, Pool], baselines: Sequence[str], seed_count: int, recompute: bool) -> None:
    results = load_baseline_results()
    for seed, baseline, name in product(range(seed_count), baselines, pools):
        if recompute or results.get_value((baseline, name, seed)) is None:
            results.put_value((baseline, name, seed), replay_pool(baseline, pools[name], seed))


def format_replay_row(
    name: str, pool: Pool, planner_counts: Sequence[float], results: ResultsFile
) -> list[str]:
    target_count, row_count = len(pool.find_best_rows(TARGET_FRACTION)), len(pool.values)
    # The expected count is the sum over k of the probability that the first k draws all miss.
    random_search_mean = hypergeom.pmf(0, row_count, target_count, np.arange(min(MAX_RUNS, row_count))).sum()
    return [
        name,
        f"{target_count} of {row_count:,}",
        format_counts(planner_counts),
        *(format_counts(results.list_values((baseline, name))) for baseline in BASELINES),
        f"{random_search_mean:.1f}",
    ]


def compare_overall(
    planner_counts: CountsByTable, baselines: Sequence[str], results: ResultsFile
) -> list[str]:
    """Compare with the lowest mean count among `baselines` on each table that one of them has recorded."""
    rng, log_ratios, resampled_log_ratios = np.random.default_rng(0), [], []
    for name, counts in planner_counts.items():
        recorded_counts = [
            values for baseline in baselines if (values := results.list_values((baseline, name)))
        ]
        if recorded_counts:
            log_ratios.append(np.log(np.mean(counts) / min(map(fmean, recorded_counts))))
            resampled_means = resample_seed_means([counts, *recorded_counts], rng)
            resampled_log_ratios.append(np.log(resampled_means[0] / resampled_means[1:].min(axis=0)))
    if not log_ratios:
        return ["0", "not recorded"]
    resampled = resample_problem_means(np.array(resampled_log_ratios), rng)
    return [str(len(log_ratios)), format_interval(np.exp(np.mean(log_ratios)), np.exp(resampled), ".2f")]


def report_replay(pools: dict[str, Pool], seed_count: int, executor: ProcessPoolExecutor) -> None:
    results, planner_counts = load_baseline_results(), CountsByTable()

    def generate_rows() -> Iterator[list[str]]:
        for name, pool in pools.items():
            planner_counts[name] = list(
                executor.map(partial(replay_pool, "planner", pool), range(seed_count))
            )
            yield format_replay_row(name, pool, planner_counts[name], results)

    print_table(
        ["runs to the best 1%, mean ± s.e.", "best rows", "planner", *BASELINES, "random"], generate_rows()
    )
    comparisons = {baseline: [baseline] for baseline in BASELINES} | {
        "the better on each table": list(BASELINES)
    }
    print_table(
        ["baseline", "tables", "planner / baseline"],
        ([label, *compare_overall(planner_counts, group, results)] for label, group in comparisons.items()),
    )


def count_arylation_runs(pool: Pool, seed: int) -> int:
    """Return the runs until the yield exceeds 99%, rounded up to whole batches."""
    target_rows = set(np.flatnonzero(pool.values > 99).tolist())
    count = count_runs_to_target(
        generate_planner_rows(pool, seed, BATCH_SIZE), target_rows, ARYLATION_MAX_RUNS
    )
    return BATCH_SIZE * math.ceil(count / BATCH_SIZE)


def measure_arylation(directory: Path, seed_count: int, executor: ProcessPoolExecutor) -> list[str]:
    pool = load_arylation_with_descriptors(directory)
    counts = list(executor.map(partial(count_arylation_runs, pool), range(seed_count)))
    return [
        f"direct_arylation with descriptors: runs to pass 99%, in whole batches of {BATCH_SIZE}",
        format_counts(counts, ARYLATION_MAX_RUNS),
    ]


def measure_barrel_recall(pool: Pool, seed: int) -> list[float]:
    """Return the fraction of the best 5% of the rows found within each of `BARREL_RUN_COUNTS`."""
    target_rows = pool.find_best_rows(0.05)
    rows = list(islice(generate_planner_rows(pool, seed), max(BARREL_RUN_COUNTS)))
    return [
        len(target_rows.intersection(rows[:run_count])) / len(target_rows) for run_count in BARREL_RUN_COUNTS
    ]


def measure_published_metrics(
    directory: Path, pools: dict[str, Pool], seed_count: int | None, executor: ProcessPoolExecutor
) -> Iterator[list[str]]:
    """Yield the metrics that the authors of the data sets in `pools` published."""
    if "direct_arylation" in pools:
        yield measure_arylation(directory, seed_count or ARYLATION_SEED_COUNT, executor)
    if pool := pools.get("crossed_barrel"):
        recalls = list(executor.map(partial(measure_barrel_recall, pool), range(seed_count or SEED_COUNT)))
        for run_count, recall in zip(BARREL_RUN_COUNTS, np.mean(recalls, axis=0), strict=True):
            yield [f"crossed_barrel: share of the best 5% found in {run_count} runs", f"{recall:.0%}"]


def find_excluded_rows(pool: Pool, rows: list[int]) -> list[int]:
    """Return those of `rows` that the screen excludes, 1-based."""
    planner, params_by_row = pool.build_planner(seed=0), pool.inputs.to_dict("records")
    for row in rows:
        planner.add(params_by_row[row], pool.values[row])
    return [row + 1 for row, run in zip(rows, planner.runs, strict=True) if run.status != bp.Status.KEPT]


def measure_exclusion_rates(directory: Path, names: list[str], max_rows: int | None) -> Iterator[list[str]]:
    fractions = []
    for name in names:
        pool = Pool.from_csv(directory, name)
        rows = sorted(np.random.default_rng(0).permutation(len(pool.values))[:max_rows].tolist())
        excluded_rows = find_excluded_rows(pool, rows)
        fractions.append(len(excluded_rows) / len(rows))
        yield [name, f"{len(rows):,}", str(len(excluded_rows)), f"{fractions[-1]:.1%}"]
    yield ["mean", "", "", f"{np.mean(fractions):.1%}"]


def report_screen(directory: Path, names: list[str], max_rows: int | None) -> None:
    neal = Pool.from_csv(directory, "neal")
    excluded_rows = find_excluded_rows(neal, list(range(len(neal.values))))
    print_table(
        ["neal, first 100", "rows"],
        [["known faults", str(find_neal_faults(neal))], ["out", str(excluded_rows)]],
    )
    print_table(
        ["unspoiled table", "rows", "out", "share"], measure_exclusion_rates(directory, names, max_rows)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="holds pools/ and outliers/")
    parser.add_argument("--tables", nargs="+", choices=CLEAN_TABLES, default=CLEAN_TABLES)
    parser.add_argument(
        "--seeds", type=int, help=f"default: {SEED_COUNT}, and {ARYLATION_SEED_COUNT} with descriptors"
    )
    parser.add_argument("--rows", type=int, help="with --screen, a random sample of so many rows a table")
    parser.add_argument("--peers", nargs="+", choices=BASELINES, default=BASELINES, help="with --run-peers")
    parser.add_argument("--workers", type=int, default=2, help="processes that run the planner")
    mode_group = parser.add_mutually_exclusive_group()
    mode_group.add_argument("--only", choices=("replay", "published"), help="measure just this part")
    mode_group.add_argument(
        "--screen", action="store_true", help="report the rows that the screen leaves out"
    )
    mode_group.add_argument(
        "--coverage", action="store_true", help="report the coverage of 95%% prediction intervals"
    )
    mode_group.add_argument(
        "--run-peers", choices=("missing", "all"), help="only update the baselines' counts"
    )
    arguments = parser.parse_args()
    directory, seed_count = arguments.directory, arguments.seeds or SEED_COUNT
    if not (directory / "pools").is_dir():
        parser.error(f"{directory} has no subdirectory named pools")
    if arguments.screen:
        return report_screen(directory, arguments.tables, arguments.rows)
    raw_pools = {name: Pool.from_csv(directory, name) for name in arguments.tables if name in POOLS}
    if not raw_pools:
        parser.error(f"without --screen, --tables must include one of {', '.join(POOLS)}")
    pools = {name: pool.average_replicates() for name, pool in raw_pools.items()}
    if arguments.run_peers:
        return run_baselines(pools, arguments.peers, seed_count, recompute=arguments.run_peers == "all")
    with ProcessPoolExecutor(arguments.workers) as executor:
        if arguments.coverage:
            return report_coverage(raw_pools, seed_count, executor)
        if arguments.only != "published":
            report_replay(pools, seed_count, executor)
        if arguments.only != "replay":
            metrics = measure_published_metrics(directory, pools, arguments.seeds, executor)
            print_table(["published measure", "planner"], metrics)


if __name__ == "__main__":
    main()
