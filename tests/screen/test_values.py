"""The filters on outcome values, through `Planner`."""

import numpy as np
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
from pass_rates import require_pass_rate

import bo_planner as bp

SEEDS = range(10)


def load_with_outlying_improvement(seed, **options):
    points, values = sample_sphere_runs(seed)
    points[12], values[12] = 0.8 + np.random.default_rng(seed).uniform(-0.02, 0.02, 2), 0.0
    return load_planner(points, values, seed, **options), points[12]


def add_noise(function, seed):
    rng = np.random.default_rng(seed + 100)
    return lambda params: function(params) + 0.01 * rng.normal()


def test_one_replicate_rejects_false_optimum():
    def check_campaign(seed):
        planner, _ = load_with_outlying_improvement(seed)
        before = planner.runs[12].status, planner.best().id != 12, "run 12" in planner.best().reason
        repeat, *later = evaluate_suggestions(planner, add_noise(compute_sphere, seed), 6)
        has_converged = (
            all(run.repeat_of != 12 for run in later) and compute_sphere(planner.best().params) < 1.02
        )
        return (
            before == ("suspect", True, True)
            and repeat.repeat_of == 12
            and has_converged
            and list_excluded_ids(planner) == [12]
        )

    assert sum(map(check_campaign, SEEDS)) >= 9


def test_one_replicate_confirms_narrow_optimum():
    def check_campaign(seed):
        planner, center = load_with_outlying_improvement(seed)
        depth = compute_sphere(convert_to_params(center))

        def compute_narrow_well(params):
            return compute_sphere(params) - depth * np.exp(
                -np.sum((convert_to_point(params) - center) ** 2) / 0.03**2
            )

        (repeat,) = evaluate_suggestions(planner, add_noise(compute_narrow_well, seed))
        confirmed = (
            repeat.repeat_of == 12
            and planner.best().id in (12, 25)
            and not {12, 25} & set(list_excluded_ids(planner))
        )
        evaluate_suggestions(planner, add_noise(compute_narrow_well, seed), 10)
        return confirmed and compute_narrow_well(planner.best().params) < 0.05

    assert sum(map(check_campaign, SEEDS)) >= 9


def test_suspect_run_gets_one_pending_jittered_replicate():
    planner, center = load_with_outlying_improvement(0)
    first, second = planner.ask(), planner.ask()
    assert (first.repeat_of, second.repeat_of) == (12, None)
    assert np.all(
        (np.abs(convert_to_point(first.params) - center) > 5e-4)
        & (np.abs(convert_to_point(first.params) - center) < 2e-3)
    )
    planner.cancel(first)
    assert planner.ask().repeat_of == 12


def test_outlying_improvement_is_rejected_without_replicate_when_confirm_is_false():
    planner, _ = load_with_outlying_improvement(0, confirm=False)
    assert planner.runs[12].status == "rejected"
    assert all(run.repeat_of is None for run in evaluate_suggestions(planner, compute_sphere, 4))


def test_no_run_is_excluded_when_screen_is_false():
    planner, _ = load_with_outlying_improvement(0, screen=False)
    assert list_excluded_ids(planner) == []
    assert planner.ask().repeat_of is None


def test_reason_states_value_prediction_and_filter():
    planner, center = load_with_outlying_improvement(0, goal="minimize")
    reason = planner.runs[12].reason
    assert "is 0," in reason and "GP anomaly score" in reason
    evaluate_suggestions(planner, lambda params: 1.5)
    assert "Run 25 repeated it and gave 1.5." in planner.runs[12].reason
    assert float(reason.split("predict ")[1].split()[0]) == pytest.approx(
        compute_sphere(convert_to_params(center)), abs=0.05
    )


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("is_incremental", [False, True])
def test_gross_outliers_do_not_affect_predictions(seed, is_incremental):
    points, values = sample_sphere_runs(seed, 30)
    points[4] = points[3] + 0.02
    fault_rows = [3, 4, 10, 20]
    values[fault_rows] = 1e10, 1e10, -999, values[20] * 1000
    planner = bp.Planner(create_unit_cube(), seed=seed)
    for coordinates, value in zip(points, values, strict=True):
        planner.add(convert_to_params(coordinates), value)
        if is_incremental:
            planner.cancel(planner.ask())
    assert list_excluded_ids(planner) == [row * (1 + is_incremental) for row in fault_rows]
    test_params = [
        convert_to_params(coordinates) for coordinates in np.random.default_rng(0).uniform(0.1, 0.9, (20, 2))
    ]
    clean = load_planner(np.delete(points, fault_rows, axis=0), np.delete(values, fault_rows))
    assert planner.predict(test_params).mean == pytest.approx(
        clean.predict(test_params).mean, abs=0.02 if is_incremental else 1e-3
    )


@pytest.mark.parametrize("extreme_value", [1e12, -1e12, 1e300, -1.7e308])
@pytest.mark.parametrize("fault_index", [0, 2, 15])
@require_pass_rate(3, seed_count=3)
def test_single_extreme_value_does_not_prevent_convergence(extreme_value, fault_index, seed):
    planner, counter = bp.Planner(create_unit_cube(), seed=seed), iter(range(100))
    best = planner.optimize(
        lambda params: extreme_value if next(counter) == fault_index else compute_sphere(params),
        25,
        progress=False,
    )
    assert list_excluded_ids(planner) == [fault_index]
    assert best.value < 1.0001


def compute_goldstein_price(points):
    a, b = (4 * points - 2).T
    first = 1 + (a + b + 1) ** 2 * (19 - 14 * a + 3 * a**2 - 14 * b + 6 * a * b + 3 * b**2)
    return first * (30 + (2 * a - 3 * b) ** 2 * (18 - 32 * a + 12 * a**2 + 48 * b - 36 * a * b + 27 * b**2))


def sample_misfit_data(kind, seed):
    rng = np.random.default_rng(seed)
    points = rng.random((60, 2))
    if kind == "clustered":
        points[20:] = 0.3 + rng.normal(size=(40, 2)) * np.logspace(-1, -6, 40)[:, None]
    distance = np.linalg.norm(points - 0.3, axis=1)
    return points, {
        "goldstein-price": compute_goldstein_price(points),
        "step": 1.0 * (points[:, 0] > 0.5),
        "sloped step": distance**2 + 2 * (points[:, 0] > 0.5),
        "heteroscedastic": distance**2 + 0.2 * points[:, 0] ** 2 * rng.normal(size=60),
        "clustered": distance,
        "mostly zero": np.maximum(points.sum(axis=1) - 1.3, 0) * -50,
    }[kind]


@pytest.mark.parametrize(
    "kind", ["goldstein-price", "step", "sloped step", "heteroscedastic", "clustered", "mostly zero"]
)
def test_valid_data_with_model_misfit_meets_false_alarm_rate(kind):
    excluded_count = 0
    for seed in SEEDS:
        points, values = sample_misfit_data(kind, seed)
        rows = list_excluded_ids(load_planner(points, values))
        excluded_count += len(rows)
        assert kind == "heteroscedastic" or values.argmin() not in rows
    assert excluded_count <= 0.01 * 60 * len(SEEDS)


@pytest.mark.parametrize("other_run_count", [0, 12])
def test_only_outlier_among_five_replicates_is_excluded(other_run_count):
    points, values = sample_sphere_runs(0, other_run_count, noise=0.05)
    planner = load_planner([*[(0.3, 0.3)] * 5, *points], [5.0, 5.1, 4.9, 5.05, 50, *(values + 4)])
    assert list_excluded_ids(planner) == [4]


@pytest.mark.parametrize("other_run_count", [0, 2, 12])
@pytest.mark.parametrize("pair", [(5, 50), (50, 5)])
def test_two_inconsistent_replicates_trigger_third(other_run_count, pair):
    points, values = sample_sphere_runs(0, other_run_count, noise=0.05)
    planner = load_planner([(0.3, 0.3), (0.3, 0.3), *points], [*pair, *(values + 4)])
    (third,) = evaluate_suggestions(planner, lambda params: 5.02)
    assert third.repeat_of in (0, 1)
    assert list_excluded_ids(planner) == [pair.index(50)]


@pytest.mark.parametrize("scale, shift", [(1e-6, 1.0), (1e9, 0.0)])
@pytest.mark.parametrize("seed", range(3))
def test_statuses_and_suggestions_are_invariant_to_units(scale, shift, seed):
    points, values = sample_sphere_runs(seed)
    values[5] += 2.0
    reference = load_planner(points, values, seed)
    rescaled = bp.Planner({name: bp.Float(1e-9, 2e-9) for name in create_unit_cube()}, seed=seed)
    for coordinates, value in zip(points, values, strict=True):
        rescaled.add(convert_to_params(1e-9 + 1e-9 * coordinates), shift + scale * value)
    assert list_excluded_ids(reference) == list_excluded_ids(rescaled) == [5]
    assert convert_to_point(rescaled.ask().params) / 1e-9 - 1 == pytest.approx(
        convert_to_point(reference.ask().params), abs=1e-3
    )


@require_pass_rate(5, seed_count=5)
def test_deterministic_solver_faults_are_detected(seed):
    def run_solver(params):
        is_faulty = np.random.default_rng(convert_to_point(params).view(np.uint32)).random() < 0.12
        return compute_sphere(params) - 1.5 * is_faulty

    best = bp.Planner(create_unit_cube(), seed=seed).optimize(run_solver, 45, progress=False)
    assert best.value == compute_sphere(best.params) < 1.001


@pytest.mark.parametrize("code", [-999.0, 1e10, -1e6])
def test_error_code_is_not_confirmed_by_replicates(code):
    points, values = sample_sphere_runs(0)
    planner = load_planner([*points, (0.9, 0.9), (0.901, 0.9), (0.9, 0.901)], [*values, code, code, code])
    assert [run.status for run in planner.runs[25:]] == ["failed"] * 3


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("code, scale", [(-999.0, 1.0), (-999.0, 500.0), (-1e6, 1.0), (1e10, 1.0)])
def test_region_returning_error_code_is_avoided(seed, code, scale):
    planner = bp.Planner(create_unit_cube(), seed=seed)
    best = planner.optimize(
        lambda p: code if p["x0"] > 0.6 else scale * compute_sphere(p), 40, progress=False
    )
    assert scale <= best.value < scale * 1.001
    assert sum(run.value == code for run in planner.runs[20:]) <= 3
    assert all(run.status != "kept" for run in planner.runs if run.value == code)


@pytest.mark.parametrize("seed", range(3))
def test_reproducible_poor_value_is_eventually_kept(seed):
    def compute_penalized_loss(params):
        return compute_sphere(params) + 3.0 * (np.abs(convert_to_point(params) - 0.3).max() < 0.08)

    planner = bp.Planner(create_unit_cube(), seed=seed)
    best = planner.optimize(compute_penalized_loss, 60, progress=False)
    assert best.value < 1.02
    assert sum(run.value > 3 and run.status == "kept" for run in planner.runs) >= 2


def test_rejected_run_is_readmitted_when_neighbors_corroborate_it():
    points, values = sample_sphere_runs(0)
    planner = load_planner([*points, (0.8, 0.2)], [*values, 4.0])
    planner.cancel(planner.ask())
    assert list_excluded_ids(planner) == [25]
    planner.add(convert_to_params((0.81, 0.2)), 3.9)
    planner.add(convert_to_params((0.8, 0.21)), 4.05)
    assert list_excluded_ids(planner) == []


def test_value_filter_excludes_at_most_one_third():
    points, values = sample_sphere_runs(0, 30, noise=0.001)
    values[:14] += np.random.default_rng(0).uniform(1, 3, 14) * np.resize([1, -1], 14)
    assert len(list_excluded_ids(load_planner(points, values))) <= 10


def check_long_history(run_count, seed):
    points, values = sample_sphere_runs(seed, run_count, dimension=6)
    rng = np.random.default_rng(seed)
    fault_rows = np.flatnonzero(rng.random(run_count) < 0.1)
    values[fault_rows] += rng.choice([-1, 1], len(fault_rows)) * rng.uniform(1, 4, len(fault_rows))
    planner = load_planner(points, values, seed)
    evaluate_suggestions(planner, add_noise(compute_sphere, seed), 3)
    assert list_excluded_ids(planner) == fault_rows.tolist()


@require_pass_rate(3, seed_count=3)
def test_all_faults_in_1100_runs_are_detected(seed):
    check_long_history(1100, seed)


def test_all_faults_in_4000_runs_are_detected():
    check_long_history(4000, seed=0)


def test_frequent_one_sided_faults_are_not_modeled_as_noise():
    def check_campaign(seed):
        rng, planner = np.random.default_rng(seed), bp.Planner(create_unit_cube(3), seed=seed)
        best = planner.optimize(
            lambda params: compute_sphere(params) - 1.5 * rng.uniform(1, 2) * (rng.random() < 0.2),
            60,
            progress=False,
        )
        return best.value == compute_sphere(best.params) < 1.01

    assert sum(map(check_campaign, range(6))) >= 5


@pytest.mark.parametrize("seed", range(3))
def test_minus_one_from_region_is_treated_as_error_code(seed):
    planner = bp.Planner(create_unit_cube(), seed=seed)
    best = planner.optimize(lambda p: -1 if p["x0"] > 0.6 else 2000 * compute_sphere(p), 30, progress=False)
    assert 2000 <= best.value < 2010


def test_valid_values_spanning_many_decades_meet_false_alarm_rate():
    excluded_count = 0
    for seed in range(5):
        planner = bp.Planner(create_unit_cube(), seed=seed)
        planner.optimize(lambda params: np.exp(25 * (compute_sphere(params) - 1)), 35, progress=False)
        excluded_count += len(list_excluded_ids(planner))
    assert excluded_count <= 0.01 * 5 * 35
