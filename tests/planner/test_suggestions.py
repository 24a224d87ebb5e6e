"""Suggestions on ordinary and degenerate histories."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from campaigns import (
    compute_sphere,
    convert_to_params,
    convert_to_point,
    create_unit_cube,
    evaluate_suggestions,
    load_planner,
    sample_sphere_runs,
)
from pass_rates import require_pass_rate
from scipy.spatial.distance import pdist
from threadpoolctl import threadpool_info, threadpool_limits

import bo_planner as bp


def load_degenerate_history(kind):
    rng = np.random.default_rng(0)
    if kind == "coincident":
        return load_planner(0.5 + 1e-12 * rng.random((60, 2)), rng.normal(size=60))
    if kind == "coincident and exact":
        return load_planner(0.5 + 1e-12 * rng.random((60, 2)), 1 + 1e-13 * rng.random(60))
    if kind in ("constant", "zero"):
        return load_planner(rng.random((20, 2)), [3.0 * (kind == "constant")] * 20)
    if kind == "single":
        return load_planner([(0.5, 0.5)], [1.0], start_runs=1)
    planner = bp.Planner(create_unit_cube(), seed=0)
    for _ in range(12):
        planner.fail(planner.ask(), "mesh collapsed")
    return planner


@pytest.mark.parametrize(
    "kind", ["coincident", "coincident and exact", "constant", "zero", "single", "failures"]
)
def test_degenerate_history_yields_distinct_valid_points(kind):
    planner = load_degenerate_history(kind)
    for _ in range(4):
        earlier_points = np.array([convert_to_point(run.params) for run in planner.runs])
        new_point = convert_to_point(planner.ask().params)
        assert np.all((new_point >= 0) & (new_point <= 1))
        assert np.linalg.norm(earlier_points - new_point, axis=1).min() > 1e-6


def test_best_raises_without_usable_run():
    with pytest.raises(bp.NoUsableRun, match=r"no usable run.*12 failed. Run 11: Failed"):
        load_degenerate_history("failures").best()


@pytest.mark.parametrize("acquisition", ["ei", "pi"])
@pytest.mark.parametrize("kernel, prior", [("matern", True), ("rbf", False)])
@pytest.mark.parametrize("sign, goal", [(1, "minimize"), (-1, "maximize")])
@require_pass_rate(3, seed_count=3)
def test_every_model_option_converges(acquisition, kernel, prior, sign, goal, seed):
    planner = bp.Planner(
        create_unit_cube(), goal, acquisition=acquisition, kernel=kernel, prior=prior, seed=seed
    )
    best = planner.optimize(lambda params: sign * compute_sphere(params), 30, progress=False)
    assert compute_sphere(best.params) < 1.001


@require_pass_rate(3, seed_count=3)
def test_six_dimensional_search_rarely_samples_corners(seed):
    planner = bp.Planner(create_unit_cube(6), seed=seed)
    best = planner.optimize(compute_sphere, 60, progress=False)
    at_bound_mask = np.array([np.abs(convert_to_point(run.params) - 0.5) > 0.499 for run in planner.runs])
    assert (at_bound_mask.sum(axis=1) >= 5).sum() <= 3
    assert best.value < 1.001


@pytest.mark.parametrize("optimum", [(1.2, 0.4), (1.2, -0.2)])
@require_pass_rate(3, seed_count=3)
def test_boundary_optimum_is_reached_without_duplicate_suggestions(optimum, seed):
    planner = bp.Planner(create_unit_cube(), seed=seed)
    best = planner.optimize(
        lambda params: np.sum((convert_to_point(params) - optimum) ** 2), 40, progress=False
    )
    points = np.array([convert_to_point(run.params) for run in planner.runs])
    assert best.params["x0"] == 1.0
    assert convert_to_point(best.params) == pytest.approx(np.clip(optimum, 0, 1), abs=0.01)
    assert pdist(points).min() > 1e-6
    assert (np.linalg.norm(points - convert_to_point(best.params), axis=1) < 1e-3).sum() <= 5


@pytest.mark.parametrize("seed", range(5))
def test_finite_space_is_enumerated_once(seed):
    planner = bp.Planner({"n": bp.Int(1, 3), "kind": bp.Choice(list("abcd"))}, seed=seed)
    best = planner.optimize(lambda p: (p["n"] - 2) ** 2 + "cadb".index(p["kind"]), 50, progress=False)
    assert len(planner.runs) == len({tuple(run.params.values()) for run in planner.runs}) == 12
    assert (best.params, planner.stop_reason) == ({"n": 2, "kind": "c"}, "space exhausted")
    with pytest.raises(bp.SpaceExhausted):
        planner.ask()


@pytest.mark.parametrize("parameter", [bp.Int(0, 19), bp.Choice(range(20)), bp.Float(0, 19, step=1)])
def test_large_grid_is_searched_without_enumeration(parameter):
    planner = bp.Planner({f"x{axis}": parameter for axis in range(10)}, seed=0)
    runs = evaluate_suggestions(planner, lambda params: np.sum((convert_to_point(params) - 7) ** 2), 25)
    assert all(value in range(20) for run in runs for value in run.params.values())
    assert len({tuple(run.params.values()) for run in runs if run.repeat_of is None}) >= 23


@require_pass_rate(3, seed_count=3)
def test_mixed_space_converges_in_every_parameter_type(seed):
    space = {
        "rate": bp.Float(1e-5, 1, log=True),
        "layers": bp.Int(1, 40),
        "dose": bp.Float(0, 1, step=0.05),
        "solvent": bp.Choice(["water", "ethanol", "toluene"]),
        "grade": bp.Choice(["low", "medium", "high"], ordered=True),
    }

    def compute_loss(p):
        numeric = (np.log10(p["rate"]) + 3) ** 2 + ((p["layers"] - 13) / 8) ** 2 + 9 * (p["dose"] - 0.35) ** 2
        return numeric + (p["solvent"] != "ethanol") + (p["grade"] != "medium")

    best = bp.Planner(space, seed=seed).optimize(compute_loss, 70, progress=False).params
    assert best == {
        "rate": pytest.approx(1e-3, rel=0.2),
        "layers": 13,
        "dose": 0.35,
        "solvent": "ethanol",
        "grade": "medium",
    }
    assert [type(value) for value in best.values()] == [float, int, float, str, str]


@require_pass_rate(3, seed_count=3)
def test_initial_design_is_space_filling_and_counts_added_runs(seed):
    planner = bp.Planner(create_unit_cube(), seed=seed, start_runs=10)
    assert pdist([convert_to_point(planner.ask().params) for _ in range(10)]).min() > 0.12
    preloaded = load_planner(*sample_sphere_runs(seed, 20, noise=0), seed=seed, start_runs=10)
    assert compute_sphere(preloaded.ask().params) < 1.005


def test_best_run_with_replicates_has_lower_regret_than_lowest_observation():
    observed_regrets, modeled_regrets = [], []
    for seed in range(10):
        points, values = sample_sphere_runs(seed, 80, noise=0.1)
        observed_regrets.append(np.sum((points[values.argmin()] - 0.3) ** 2))
        planner, rng = load_planner(points, values), np.random.default_rng(seed)
        for coordinates in points[:4]:
            planner.add(
                convert_to_params(coordinates),
                compute_sphere(convert_to_params(coordinates)) + 0.1 * rng.normal(),
            )
        modeled_regrets.append(compute_sphere(planner.best().params) - 1)
    assert np.mean(modeled_regrets) < 0.7 * np.mean(observed_regrets)


def test_concurrent_asks_preserve_thread_limits_and_global_random_state():
    planner, barrier = load_planner(*sample_sphere_runs(0)), threading.Barrier(4)

    def run_worker(seed):
        thread_planner = load_planner(*sample_sphere_runs(seed))
        barrier.wait()
        return [
            run.id
            for _ in range(3)
            for run in evaluate_suggestions(planner, compute_sphere)
            + evaluate_suggestions(thread_planner, compute_sphere)[:0]
        ]

    with threadpool_limits(2):
        before = threadpool_info(), random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
        planner.ask()
        with ThreadPoolExecutor(4) as pool:
            ids = [run for runs in pool.map(run_worker, range(4)) for run in runs]
        assert (threadpool_info(), random.getstate(), np.random.get_state()[1].tolist()) == before  # noqa: NPY002
    assert sorted(ids) == list(range(26, 38))


@require_pass_rate(4, seed_count=5)
def test_search_leaves_a_plateau_for_a_narrow_well(seed):
    def compute_loss(params):
        distance = np.hypot(params["x"] - 0.8, params["y"] - 0.75)
        return 0.5 if params["x"] < 0.45 else round(min(5 * distance, 1.0), 1)

    planner = bp.Planner({"x": bp.Float(0, 1), "y": bp.Float(0, 1)}, seed=seed)
    assert planner.optimize(compute_loss, 40, progress=False).value < 0.5
