"""Rates of missed faults and false alarms, on data that one stationary Gaussian process fits poorly."""

import numpy as np
from campaigns import convert_to_point, create_unit_cube, list_excluded_ids, load_planner

import bo_planner as bp


def sample_yields(rng, run_count, center):
    """Sample values between 0 and 1 with noisy logits. They accumulate near 0 if `center` is high."""
    points = rng.random((run_count, 3))
    logits = 8 * (points[:, :2].mean(axis=1) - center) + rng.normal(0, 1, run_count)
    return points, 1 / (1 + np.exp(-logits))


def test_faults_toward_the_long_tail_of_bounded_values_are_detected():
    detected_count = false_alarm_count = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        points, values = sample_yields(rng, 60, center=0.6)
        values[:6] += np.resize([1, -1], 6) * rng.uniform(3, 8, 6) * values.std()
        excluded_ids = np.array(list_excluded_ids(load_planner(points, values, seed)))
        detected_count += np.isin([0, 2, 4], excluded_ids).sum()
        false_alarm_count += (excluded_ids >= 6).sum()
    assert detected_count >= 0.85 * 3 * 20
    assert false_alarm_count <= 0.01 * 54 * 20


def test_best_yields_of_a_small_campaign_meet_false_alarm_rate():
    excluded_count = 0
    for seed in range(60):
        points, values = sample_yields(np.random.default_rng(seed), 12, center=0.75)
        excluded_count += len(list_excluded_ids(load_planner(points, -values, seed)))
    assert excluded_count <= 0.01 * 12 * 60


def test_noise_that_grows_with_an_irrelevant_parameter_meets_false_alarm_rate():
    excluded_count = 0
    for seed in range(15):
        rng = np.random.default_rng(seed)
        points = rng.random((60, 2))
        values = np.sin(3 * points[:, 0]) + rng.normal(0, 0.02 * 40 ** points[:, 1])
        excluded_count += len(list_excluded_ids(load_planner(points, values, seed)))
    assert excluded_count <= 0.01 * 60 * 15


def test_confirmed_cliff_is_not_repeated_at_other_points():
    def compute_loss(params):
        x, y, z = convert_to_point(params)
        return (y - 0.3) ** 2 + (z - 0.5) ** 2 - x + 6 * (x > 0.6 + 0.1 * z)

    repeat_count = 0
    for seed in range(6):
        planner = bp.Planner(create_unit_cube(3), seed=seed)
        planner.optimize(compute_loss, 45, progress=False)
        repeat_count += sum(run.repeat_of is not None and run.value > 3 for run in planner.runs)
    assert repeat_count <= 2 * 6
