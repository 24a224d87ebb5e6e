"""Detection and correction of batch offsets and drift."""

import pickle
import re

import numpy as np
import pytest
from campaigns import compute_sphere, convert_to_params, create_unit_cube, list_excluded_ids
from pass_rates import require_pass_rate
from screen.scenarios import NOISE_STD, compute_prediction_rmse, load_batches, tell_noisy_values

import bo_planner as bp
from bo_planner.gp import Hyperparameters, ModelOptions
from bo_planner.models import Observations, Surrogate
from bo_planner.screen.batches import estimate_log_density_ratio
from bo_planner.screen.offsets import Regression


def list_batch_rows(batch_index):
    return [*range(12 * batch_index, 12 * batch_index + 12)]


def list_drift_ids(planner):
    return [run.id for run in planner.runs if "density ratio" in run.reason]


def parse_reported_shift(run):
    direction, size = re.search(r"reads (high|low) by (\S+)", run.reason).groups()
    return float(size) / NOISE_STD * (1 if direction == "high" else -1)


def test_batch_shifted_by_three_std_is_excluded():
    detected_count = false_alarm_count = 0
    for seed in range(16):
        shifted_index = seed % 8
        excluded_ids = set(
            list_excluded_ids(load_batches(seed, 3 * (-1) ** seed * (np.arange(8) == shifted_index)))
        )
        detected_count, false_alarm_count = (
            detected_count + len(excluded_ids & {*list_batch_rows(shifted_index)}),
            false_alarm_count + len(excluded_ids - {*list_batch_rows(shifted_index)}),
        )
    assert detected_count >= 0.85 * 16 * 12
    assert false_alarm_count <= 0.01 * 16 * 84


@pytest.mark.parametrize("size", [8, -40, 1e3, -1e7])
@pytest.mark.parametrize("pattern", [[0, 1], [1, 0, 0], [0, 1, 0], [0, 0, 0, 0, 0, 1, 0, 0]], ids=str)
@require_pass_rate(3, seed_count=3)
def test_reason_names_shifted_batch_and_its_offset(pattern, size, seed):
    planner, shifted_index = load_batches(seed, size * np.array(pattern)), pattern.index(1)
    run = planner.runs[12 * shifted_index]
    assert list_excluded_ids(planner) == list_batch_rows(shifted_index)
    assert run.status == "suspect"
    assert f"Batch 'plate {shifted_index}'" in run.reason
    assert parse_reported_shift(run) == pytest.approx(size, abs=2, rel=0.01)
    assert run.scores["batch"] > 0.4


@require_pass_rate(4, seed_count=5)
def test_reported_offset_has_user_sign_when_maximizing(seed):
    planner = load_batches(seed, [0, 0, 10, 0], sign=-1, goal="maximize")
    assert parse_reported_shift(planner.runs[24]) == pytest.approx(-10, abs=2)


@require_pass_rate(4, seed_count=5)
def test_two_batches_with_different_offsets_are_detected(seed):
    assert list_excluded_ids(load_batches(seed, [0, 8, 0, 0, -30, 0, 0, 0])) == list_batch_rows(
        1
    ) + list_batch_rows(4)


@pytest.mark.parametrize("size", [-6, 500])
@require_pass_rate(3, seed_count=3)
def test_two_replicates_restore_shifted_batch_with_offset_correction(size, seed):
    planner = load_batches(seed, [0, 0, size, 0])
    asked_runs = planner.ask_batch(6)
    assert sum(run.repeat_of in list_batch_rows(2) for run in asked_runs) == 2
    tell_noisy_values(planner, asked_runs, np.random.default_rng([seed, 1]))
    assert list_excluded_ids(planner) == []
    assert "corrects for it" in planner.runs[24].reason
    assert compute_prediction_rmse(planner) < 1
    assert compute_sphere(planner.best().params) < 1 + 2 * NOISE_STD


@require_pass_rate(4, seed_count=5)
def test_replicates_identify_first_of_two_batches_as_shifted(seed):
    planner, rng = load_batches(seed, [20, 0]), np.random.default_rng([seed, 1])
    assert list_excluded_ids(planner) == list_batch_rows(1)
    for _ in range(2):
        tell_noisy_values(planner, planner.ask_batch(12), rng)
    assert list_drift_ids(planner) == list_batch_rows(0)
    assert list_excluded_ids(planner) == []
    assert compute_prediction_rmse(planner) < 1


@pytest.mark.parametrize("level_shift", [0.0, -1.0])
def test_batch_in_unexplored_region_is_not_drift(level_shift):
    for seed in range(5):
        rng, planner = np.random.default_rng(seed), bp.Planner(create_unit_cube(), seed=0)
        for row in range(60):
            coordinates = rng.uniform(0, 0.5, 2) if row < 48 else rng.uniform(0.75, 1, 2)
            value = (
                compute_sphere(convert_to_params(coordinates))
                + level_shift * (row >= 48)
                + NOISE_STD * rng.normal()
            )
            planner.add(convert_to_params(coordinates), value, batch=f"plate {row // 12}")
        assert list_drift_ids(planner) == []


@require_pass_rate(4, seed_count=5)
def test_independent_outliers_do_not_exclude_their_batch(seed):
    planner = load_batches(seed, [0] * 5)
    for row, shift in zip(range(24, 28), [1.0, 1.1, 1.2, 1.3], strict=True):
        planner.correct(row, planner.runs[row].value + shift)
    assert list_excluded_ids(planner) == [24, 25, 26, 27]


@pytest.mark.parametrize("size", [6, -50, 1e5])
@require_pass_rate(4, seed_count=5)
def test_recent_drift_is_detected_and_corrected_by_replicates(size, seed):
    planner, rng = load_batches(seed, [0, 0, 0, size], is_labeled=False), np.random.default_rng([seed, 1])
    assert list_excluded_ids(planner) == list_batch_rows(3)
    assert "from run 36 on" in planner.runs[40].reason
    for _ in range(2):
        (repeat,) = tell_noisy_values(planner, [planner.ask()], rng, size)
        assert repeat.repeat_of < 36
    assert list_excluded_ids(planner) == []
    assert compute_prediction_rmse(planner) < 1


@require_pass_rate(4, seed_count=5)
def test_drift_is_detected_in_unlabeled_runs_after_batches(seed):
    planner, rng = load_batches(seed, [0, 0, 0]), np.random.default_rng([seed, 1])
    for row, coordinates in enumerate(rng.random((24, 2))):
        planner.add(
            convert_to_params(coordinates),
            compute_sphere(convert_to_params(coordinates)) + NOISE_STD * (rng.normal() + 10 * (row >= 12)),
        )
    assert list_excluded_ids(planner) == list_batch_rows(4)


@require_pass_rate(3, seed_count=3)
def test_shifted_batch_is_detected_in_closed_loop_and_survives_pickling(seed):
    planner, rng = bp.Planner(create_unit_cube(), seed=seed), np.random.default_rng(seed)
    for batch_index in range(4):
        tell_noisy_values(planner, planner.ask_batch(12), rng, -8 * (batch_index == 3))
    assert list_drift_ids(planner) == list_batch_rows(3)
    copy = pickle.loads(pickle.dumps(planner))
    assert [run.params for run in copy.ask_batch(4)] == [run.params for run in planner.ask_batch(4)]


def test_correcting_values_and_batch_labels_clears_drift():
    planner = load_batches(0, [0, 0, 10, 0])
    planner.cancel(planner.ask())
    for row in list_batch_rows(2):
        planner.correct(row, planner.runs[row].value - 10 * NOISE_STD, batch="plate 1")
    assert list_excluded_ids(planner) == list_drift_ids(planner) == []


def test_offsets_match_dense_generalized_least_squares():
    rng = np.random.default_rng(0)
    X, y, membership_mask = rng.random((20, 2)), rng.normal(size=20), rng.random((1, 20)) < 0.4
    data = Observations(X, y, np.arange(2), ModelOptions("rbf"))
    regression = Regression.build_from_model(
        Surrogate.build_from_hyperparameters(data, np.arange(20), Hyperparameters("rbf", 5.0, (0.5, 0.5))),
        membership_mask,
        None,
    )
    covariance = 5 * np.exp(-(((X[:, None] - X) / 0.5) ** 2).sum(axis=2)) + np.eye(20)

    def fit_least_squares(*columns):
        whitening_matrix = np.linalg.inv(np.linalg.cholesky(covariance))
        return np.linalg.lstsq(
            whitening_matrix @ np.column_stack([*columns, np.ones(20)]), whitening_matrix @ y / np.ptp(y)
        )[:2]

    assert regression.estimate_offset(0) == pytest.approx(
        fit_least_squares(membership_mask[0])[0][0] * np.ptp(y), rel=1e-3
    )
    gains = [fit_least_squares(run)[1] - fit_least_squares(membership_mask[0], run)[1] for run in np.eye(20)]
    assert regression.compute_min_leave_one_out_gain(0) == pytest.approx(np.min(gains), rel=1e-2, abs=1e-6)


def test_log_density_ratio_is_near_zero_unless_samples_are_shifted():
    rng = np.random.default_rng(0)
    reference_sample, batch_sample = rng.normal(size=84), rng.normal(size=12)
    assert abs(estimate_log_density_ratio(reference_sample, batch_sample)) < 0.4
    assert (
        min(
            estimate_log_density_ratio(reference_sample, batch_sample + 3),
            estimate_log_density_ratio(reference_sample, 1e3 * (batch_sample + 10)),
        )
        > 1
    )
