"""The filter on diagnostics."""

import re

import numpy as np
import pytest
from campaigns import (
    compute_sphere,
    convert_to_params,
    convert_to_point,
    create_unit_cube,
    list_excluded_ids,
    sample_sphere_runs,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from pass_rates import require_pass_rate
from screen.scenarios import NOISE_STD, load_with_diagnostics, sample_diagnostics

import bo_planner as bp
from bo_planner.screen.diagnostics import compute_isolation_scores


def load_single_diagnostic(values, seed=0, batch_size=None):
    planner = bp.Planner(create_unit_cube(), seed=0)
    for row, (coordinates, y) in enumerate(zip(*sample_sphere_runs(seed, len(values)), strict=True)):
        value = values[row](coordinates) if callable(values[row]) else values[row]
        planner.add(
            convert_to_params(coordinates), y, {"d": value}, batch_size and f"plate {row // batch_size}"
        )
    return planner


@pytest.mark.parametrize("name", ["residual", "seconds", "kelvin", "threads"])
@require_pass_rate(4, seed_count=5)
def test_diagnostic_outlier_is_rejected_and_reason_names_diagnostic(name, seed):
    planner = load_with_diagnostics(seed, 40, {17: {name: 12}})
    run = planner.runs[17]
    assert list_excluded_ids(planner) == [17]
    assert run.status == "rejected"
    assert run.reason.startswith(f"Its {name} is {run.diagnostics[name]:.6g}, but")
    assert run.scores["diagnostics"] == max(other.scores["diagnostics"] for other in planner.runs)
    assert (
        list_excluded_ids(
            load_with_diagnostics(seed, 40, {17: {name: 12}}, screen=["values", "batches", "taught"])
        )
        == []
    )


def test_diagnostic_outlier_recall_is_90_percent_within_false_alarm_rate():
    detected_count = false_alarm_count = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        fault_rows = rng.choice(60, 6, replace=False).tolist()
        faults = {
            row: {rng.choice(["residual", "seconds", "kelvin"]): rng.uniform(8, 16)} for row in fault_rows
        }
        excluded_ids = set(list_excluded_ids(load_with_diagnostics(seed, 60, faults)))
        detected_count, false_alarm_count = (
            detected_count + len(excluded_ids & set(fault_rows)),
            false_alarm_count + len(excluded_ids - set(fault_rows)),
        )
    assert detected_count >= 0.9 * 60
    assert false_alarm_count <= 0.01 * 540


@require_pass_rate(3, seed_count=4)
def test_diagnostic_outliers_are_detected_in_closed_loop_and_never_best(seed):
    rng, planner, fault_rows = (
        np.random.default_rng(seed),
        bp.Planner(create_unit_cube(), seed=seed),
        [5, 19, 26, 33],
    )
    for row in range(40):
        run = planner.ask()
        value = compute_sphere(run.params) + NOISE_STD * (rng.normal() - 2.5 * (row in fault_rows))
        planner.tell(
            run,
            value,
            sample_diagnostics(convert_to_point(run.params), rng, residual=12 * (row in fault_rows)),
        )
    assert list_excluded_ids(planner) == fault_rows
    assert planner.best().id not in fault_rows


def test_accept_overrides_diagnostic_rejection():
    planner = load_with_diagnostics(1, 40, {17: {"seconds": 12}})
    planner.accept(17)
    assert list_excluded_ids(planner) == []


def test_valid_limits_apply_from_first_run():
    planner = bp.Planner(create_unit_cube(), valid=[bp.Limit("residual", high=1e-4)], seed=0)
    run = planner.tell(planner.ask(), 1.0, {"residual": 0.5})
    assert run.status == "failed"
    assert "residual" in run.reason
    assert planner.tell(planner.ask(), 1.0, {"residual": 1e-5}).status == "kept"


@pytest.mark.parametrize(
    "values",
    [
        [3.0] * 40,
        [None] * 35 + [1.0, 2.0, 3.0, 4.0, 500.0],
        [12] * 20 + [13] + [12] * 19,
        [0.3] * 20 + [0.1 + 0.2] + [0.3] * 19,
        [1.7e9 + 60.0 * row for row in range(40)],
        [lambda coordinates: 50.0 * (coordinates[0] > 0.8)] * 60,
        [1.0, 100.0] * 20,
    ],
    ids=["constant", "sparse", "off by one", "rounding", "timestamp", "regional", "bimodal"],
)
@require_pass_rate(3, seed_count=3)
def test_benign_diagnostics_flag_no_runs(values, seed):
    assert list_excluded_ids(load_single_diagnostic(values, seed)) == []


@pytest.mark.parametrize("extreme_value", [np.inf, -np.inf, 1e300, -1.0])
def test_extreme_value_in_log_scale_diagnostic_is_detected(extreme_value):
    values = [*10 ** np.random.default_rng(0).uniform(-9, -6, 30)]
    values[11] = extreme_value
    assert list_excluded_ids(load_single_diagnostic(values)) == [11]


@require_pass_rate(9, seed_count=10)
def test_between_batch_variation_of_diagnostic_is_not_flagged(seed):
    rng = np.random.default_rng(seed)
    temperatures = np.repeat(rng.normal(21, 1, 8), 12) + rng.normal(0, 0.1, 96)
    assert list_excluded_ids(load_single_diagnostic(temperatures, seed, batch_size=12)) == []


@require_pass_rate(9, seed_count=10)
def test_batch_with_shifted_diagnostic_is_excluded(seed):
    seconds = np.random.default_rng(seed).normal(40, 1, 60) + 3.5 * (np.arange(60) // 12 == 2)
    planner = load_single_diagnostic(seconds, seed, batch_size=12)
    assert list_excluded_ids(planner) == [*range(24, 36)]
    offset, error = map(float, re.search(r"d reads high by (\S+) ± (\S+)", planner.runs[24].reason).groups())
    assert offset == pytest.approx(3.5, abs=3 * error)
    assert error < 0.4  # 1 / √12 and 1 / √48 in quadrature give 0.32


@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.integers(-12, 12), st.sampled_from([-1, 1]))
def test_statuses_are_invariant_to_diagnostic_units(exponent, sign):
    values = np.random.default_rng(2).normal(50, 1, 30)
    values[7] += 15
    assert list_excluded_ids(load_single_diagnostic(sign * values * 10.0**exponent)) == [7]


def test_isolation_equals_lower_quartile_of_distances():
    residuals = np.random.default_rng(0).normal(size=64)
    expected = np.sort(np.abs(residuals[:, None] - residuals), axis=1)[:, 15]
    np.testing.assert_allclose(compute_isolation_scores(residuals, np.ones(64, dtype=bool)), expected)
