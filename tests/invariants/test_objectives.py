"""Whole campaigns on objectives that diverge, saturate, drift, or that the model fits poorly."""

import math

import numpy as np
import optuna
import pytest
from campaigns import (
    compute_sphere,
    convert_to_params,
    convert_to_point,
    create_unit_cube,
    evaluate_suggestions,
    list_excluded_ids,
    load_planner,
    sample_sphere_runs,
)

import bo_planner as bp


def optimize_objective(objective, budget, seed, goal="minimize", **options):
    planner = bp.Planner(create_unit_cube(), goal, seed=seed, **options)
    planner.optimize(objective, budget, progress=False)
    return planner


def get_lowest_value(planner):
    return min(run.value for run in planner.runs)


def compute_rugged_loss(params):
    offsets = 9 * (convert_to_point(params) - 0.4)
    return float(np.sum(offsets**2 / 4 + 3 * (1 - np.cos(11 * offsets))))


@pytest.mark.parametrize("seed", range(2))
def test_diverged_run_is_never_the_best(seed):
    def compute_error(params):
        return compute_sphere(params) + abs(1 - 10 ** (4 * params["x0"] - 1.5)) ** 110

    planner = optimize_objective(compute_error, 25, seed)
    assert max(run.value for run in planner.runs) > 1e20
    assert planner.best().value == get_lowest_value(planner) < 1.05


@pytest.mark.parametrize("seed", range(2))
def test_best_is_the_lowest_of_values_that_span_twenty_decades(seed):
    planner = optimize_objective(
        lambda params: 10 ** (18 * np.abs(convert_to_point(params) - 0.35).sum() - 15), 28, seed
    )
    assert planner.best().value == get_lowest_value(planner) < 1e-13


@pytest.mark.parametrize("seed", range(2))
def test_diverging_study_recommends_its_lowest_loss(seed):
    def compute_loss(trial):
        rate = trial.suggest_float("rate", 1e-3, 10, log=True)
        depth = trial.suggest_int("depth", 1, 8)
        gain = rate * depth * {"sgd": 1, "adam": 0.4}[trial.suggest_categorical("method", ["sgd", "adam"])]
        return 0.3 / depth + 1 / (1 + 30 * gain) if gain < 1 else 10 ** (150 * math.tanh(math.log(gain)))

    study = optuna.create_study(sampler=bp.PlannerSampler(seed=seed))
    study.optimize(compute_loss, 35)
    assert max(trial.value for trial in study.trials) > 1e20
    assert study.sampler.best_trial(study).value == study.best_value


@pytest.mark.parametrize("seed", range(2))
def test_misfit_is_neither_noise_nor_drift(seed):
    planner = optimize_objective(compute_rugged_loss, 40, seed)
    assert planner.best().value == get_lowest_value(planner)
    assert not [run.reason for run in planner.runs if "drift" in run.reason]


def test_misfit_in_many_dimensions_is_not_drift():
    def compute_loss(params):
        offsets = convert_to_point(params) - 0.45
        return 1e5 * offsets.sum() ** 2 * (1 + 0.2 * math.sin(40 * offsets[0])) + float(offsets @ offsets)

    points = np.random.default_rng(0).random((80, 10))
    planner = load_planner(points, [compute_loss(convert_to_params(row)) for row in points])
    evaluate_suggestions(planner, compute_loss, 15)
    assert not [run.reason for run in planner.runs if "drift" in run.reason]
    assert planner.best().value == get_lowest_value(planner)


def load_history_with_noisy_minimum(seed):
    """Noisy sphere values. Run 0 is far from the optimum, and has the lowest value by 0.005."""
    points, values = sample_sphere_runs(seed, count=40, noise=0.08)
    points[0], values[0] = (0.55, 0.5), values[1:].min() - 0.005
    return load_planner(points, values, seed), values[0]


@pytest.mark.parametrize("is_exact", [True, False])
def test_one_exact_replicate_distinguishes_noise_from_misfit(is_exact):
    planner, lowest_value = load_history_with_noisy_minimum(seed=1)
    assert planner.best().id == 0
    repeat = planner.ask()
    assert repeat.repeat_of == 0 and repeat.params == pytest.approx(planner.runs[0].params, abs=1e-12)
    planner.tell(repeat, lowest_value if is_exact else compute_sphere(repeat.params) + 0.05)
    best = planner.best()
    if is_exact:
        assert best.value == lowest_value and "Better" not in best.reason
    else:
        assert best.value > lowest_value and "within the noise: run 0 (" in best.reason
    assert planner.ask().repeat_of is None


def test_best_names_better_runs_that_are_infeasible_or_rejected():
    planner = bp.Planner(
        create_unit_cube(), {"cost": "minimize"}, constraints=[bp.Limit("load", high=1)], seed=0
    )
    for x, cost, load in [(0.1, 1.0, 2.0), (0.3, 2.0, 0.9), (0.5, 3.0, 0.5), (0.7, 4.0, 0.2)]:
        planner.add(convert_to_params([x, x]), {"cost": cost, "load": load})
    planner.reject(1, teach=False)
    best = planner.best()
    assert best.id == 2
    assert "infeasible: run 0 (cost 1)" in best.reason and "set aside: run 1 (cost 2)" in best.reason


@pytest.mark.parametrize(
    ("objective", "maximum"),
    [
        (lambda params: 100.0 if params["x1"] > 0.7 else 2 * compute_sphere(params), 100),
        (lambda params: min(999, round(2600 - 1500 * compute_sphere(params))), 999),
    ],
    ids=["plateau", "cap"],
)
def test_saturated_optimum_is_recommended(objective, maximum):
    planner = optimize_objective(objective, 25, 0, "maximize")
    assert planner.best().value == maximum
    assert {run.status for run in planner.runs if run.value == maximum} == {"kept"}


def test_plateau_confirmed_for_one_choice_is_kept_for_the_others():
    rng = np.random.default_rng(0)
    planner = bp.Planner({"x": bp.Float(0, 1), "base": bp.Choice(["a", "b", "c"])}, "maximize", seed=0)
    for index, x in enumerate(np.linspace(0, 0.7, 24).tolist()):
        planner.add({"x": x, "base": "abc"[index % 3]}, 3 + 0.2 * x + rng.normal(0, 0.01))
    for x, base in [(0.8, "a"), (0.86, "b"), (0.85, "c"), (0.851, "c"), (0.852, "c"), (0.9, "c")]:
        planner.add({"x": x, "base": base}, 100)
    assert not list_excluded_ids(planner)


@pytest.mark.parametrize("sign", [-1, 1])
def test_one_sided_faults_are_detected(sign):
    detected_count = false_alarm_count = 0
    for seed in range(12):
        (points, values), rng = sample_sphere_runs(seed, count=40), np.random.default_rng([seed, 1])
        fault_rows = rng.choice(40, 6, replace=False)
        values[fault_rows] += sign * rng.uniform(0.3, 0.6, 6)
        is_fault = np.isin(list_excluded_ids(load_planner(points, values, seed)), fault_rows)
        detected_count += is_fault.sum()
        false_alarm_count += (~is_fault).sum()
    assert detected_count >= 0.95 * 72 and false_alarm_count <= 3


def test_best_meets_its_limit_as_measured_after_drift():
    limit = bp.Limit("temperature", high=60)
    planner = bp.Planner(create_unit_cube(), {"power": "minimize"}, constraints=[limit], seed=0)
    for heat, budget in ((100, 28), (130, 48)):

        def run_simulation(params, heat=heat):
            fan, fins = convert_to_point(params)
            return {"power": 1 + fan**2 + 0.6 * fins, "temperature": heat / (1 + fan + fan * fins)}

        best = planner.optimize(run_simulation, budget, progress=False)
        assert 50 < best.outcomes["temperature"] <= 60


def test_peak_on_a_noisy_plateau_is_found():
    found_count = 0
    for seed in range(12):
        rng, planner = np.random.default_rng(seed), bp.Planner(create_unit_cube(), "maximize", seed=seed)
        center = rng.uniform(0.2, 0.8, 2)

        def measure_value(params, rng=rng, center=center):
            return (
                5
                + 20 * max(0, 1 - np.abs(convert_to_point(params) - center).max() / 0.19)
                + rng.normal(0, 0.2)
            )

        found_count += planner.optimize(measure_value, 40, target=8, progress=False).value > 7
    assert found_count >= 11


def test_tiny_known_noise_does_not_raise_regret():
    def compute_log_regret(seed, noise):
        planner = bp.Planner(create_unit_cube(), seed=seed)
        for _ in range(22):
            run = planner.ask()
            planner.tell(run, compute_sphere(run.params) ** 16 - 1, noise=noise)
        return math.log10(planner.best().value + 1e-12)

    baseline_regret, known_noise_regret = (
        np.median([compute_log_regret(seed, noise) for seed in range(3)]) for noise in (None, 1e-9)
    )
    assert known_noise_regret < max(baseline_regret + 1, -5)


def test_converged_residual_does_not_reject_a_run():
    def solve_kepler(params):
        eccentricity, anomaly = 0.8 * params["x0"], 0.2 + 2.5 * params["x1"]
        angle = anomaly
        while abs(residual := angle - eccentricity * math.sin(angle) - anomaly) > 1e-9:
            angle -= residual / (1 - eccentricity * math.cos(angle))
        return {"value": (angle - 1.4) ** 2 + (eccentricity - 0.3) ** 2, "residual": abs(residual)}

    for seed in range(2):
        planner = optimize_objective(solve_kepler, 30, seed, valid=[bp.Limit("residual", high=1e-4)])
        assert not [run.reason for run in planner.runs if run.status != "kept"]


@pytest.mark.parametrize("unit", [1e-300, 1e-170, 1e300])
def test_result_is_invariant_to_outcome_units(unit, tmp_path):
    planner = optimize_objective(
        lambda params: unit * compute_sphere(params), 18, 0, path=tmp_path / "campaign.db"
    )
    assert planner.best().value / unit == pytest.approx(1, abs=1e-3) and not list_excluded_ids(planner)
    assert bp.Planner(create_unit_cube(), path=planner.path).best().id == planner.best().id
