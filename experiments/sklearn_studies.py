"""Compare PlannerSampler with TPESampler on scikit-learn studies: `python -m experiments.sklearn_studies`.

A study's result is the loss of its recommended trial. The win rate is over all pairs of a planner seed and a
TPE seed, with a tie as half a win. Its 95% bootstrap interval is over seeds, and overall also over studies.
TPE's losses are read from `results/sklearn_studies.csv`.
"""

import argparse
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import optuna
from threadpoolctl import threadpool_limits

import bo_planner as bp
from bo_planner.arrays import Floats
from experiments.bootstrap import format_interval, resample_problem_means, resample_values
from experiments.markdown import print_table
from experiments.results_file import ResultsFile, round_result
from experiments.sklearn_objectives import OBJECTIVES

TRIAL_COUNT = 50
SEED_COUNT = 8
BASELINE = "TPESampler"
SAMPLERS = {"planner": bp.PlannerSampler, BASELINE: optuna.samplers.TPESampler}


def run_study(optimizer: str, name: str, seed: int) -> float:
    """Return the recommended trial's loss, rounded like the recorded losses so that ties remain ties."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = SAMPLERS[optimizer](seed=seed)
    study = optuna.create_study(sampler=sampler, pruner=optuna.pruners.MedianPruner())
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        study.optimize(OBJECTIVES[name], n_trials=TRIAL_COUNT)
    best_trial = sampler.best_trial(study) if isinstance(sampler, bp.PlannerSampler) else study.best_trial
    return round_result(best_trial.values[0])


def load_baseline_results() -> ResultsFile:
    return ResultsFile("sklearn_studies.csv", ["optimizer", "study", "seed", "loss"])


def run_baseline(names: Sequence[str], seed_count: int, recompute: bool) -> None:
    results = load_baseline_results()
    for seed in range(seed_count):
        for name in names:
            if recompute or results.get_value((BASELINE, name, seed)) is None:
                results.put_value((BASELINE, name, seed), run_study(BASELINE, name, seed))


def compute_win_rate(losses: Floats, baseline_losses: Floats) -> Floats:
    """Compare all pairs along the last axis."""
    signs = np.sign(baseline_losses[..., None, :] - losses[..., :, None])
    return (1 + signs.mean(axis=(-2, -1))) / 2


def compare_samplers(
    names: Sequence[str], seed_count: int, executor: ProcessPoolExecutor
) -> Iterator[list[str]]:
    results, rng = load_baseline_results(), np.random.default_rng(0)
    win_rates, resampled_rates = [], []
    for name in names:
        baseline_losses = np.array(results.list_values((BASELINE, name)))
        if not len(baseline_losses):
            yield [name, "", "use --run-peers missing", "", ""]
            continue
        losses = np.array(list(executor.map(partial(run_study, "planner", name), range(seed_count))))
        win_rates.append(float(compute_win_rate(losses, baseline_losses)))
        resampled_rates.append(
            compute_win_rate(resample_values(losses, rng), resample_values(baseline_losses, rng))
        )
        yield [
            name,
            f"{np.median(losses):.4g}",
            f"{np.median(baseline_losses):.4g}",
            f"{len(losses)} × {len(baseline_losses)}",
            format_interval(win_rates[-1], resampled_rates[-1], ".0%"),
        ]
    if win_rates:
        resampled = resample_problem_means(np.array(resampled_rates), rng)
        yield ["**overall**", "", "", "", format_interval(float(np.mean(win_rates)), resampled, ".0%")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", nargs="+", choices=OBJECTIVES, default=list(OBJECTIVES))
    parser.add_argument("--seeds", type=int, default=SEED_COUNT)
    parser.add_argument("--run-peers", choices=("missing", "all"), help="only update TPE's losses")
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    if arguments.run_peers:
        return run_baseline(arguments.studies, arguments.seeds, recompute=arguments.run_peers == "all")
    with ProcessPoolExecutor(arguments.workers) as executor:
        header = ["study", "planner's median loss", "TPE's median loss", "seed pairs", "planner's win rate"]
        print_table(header, compare_samplers(arguments.studies, arguments.seeds, executor))


if __name__ == "__main__":
    main()
