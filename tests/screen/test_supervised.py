"""The supervised filter, which learns from manual rejections."""

import numpy as np
import pytest
from campaigns import list_excluded_ids
from pass_rates import require_pass_rate
from screen.scenarios import load_with_diagnostics

LEAK_FAULT = {"outflow": -2}  # neither inflow nor outflow is a marginal outlier
LABELED_ROWS, UNLABELED_ROWS = [3, 9, 14, 22, 31], [44, 52, 57, 63, 70, 77]


def load_with_labels(seed, faults, rejected_rows=LABELED_ROWS, teach=True, **options):
    planner = load_with_diagnostics(seed, 80, faults, **options)
    for row in rejected_rows:
        planner.reject(row, teach=teach)
    for row in (0, 1, 2, 4):
        planner.accept(row)
    return planner


def get_supervised_flag_ids(planner):
    return {run.id for run in planner.runs if "labelled k-NN" in run.reason}


def test_faults_similar_to_manual_rejections_are_detected():
    flagged_ids = [
        get_supervised_flag_ids(
            load_with_labels(seed, dict.fromkeys(LABELED_ROWS + UNLABELED_ROWS, LEAK_FAULT))
        )
        for seed in range(6)
    ]
    assert sum(len(rows & {*UNLABELED_ROWS}) for rows in flagged_ids) >= 0.85 * 6 * len(UNLABELED_ROWS)
    assert sum(len(rows - {*UNLABELED_ROWS}) for rows in flagged_ids) <= 0.01 * 6 * 65


def test_reason_names_feature_and_labeled_runs():
    planner = load_with_labels(0, dict.fromkeys(LABELED_ROWS + UNLABELED_ROWS, LEAK_FAULT))
    run = planner.runs[min(get_supervised_flag_ids(planner))]
    assert run.status == "rejected"
    assert "outflow is low" in run.reason
    assert sum(f" {row}" in run.reason for row in LABELED_ROWS) >= 3
    assert run.scores["taught"] > 0 > planner.runs[5].scores["taught"]


@pytest.mark.parametrize(
    "options", [{"teach": False}, {"rejected_rows": LABELED_ROWS[:2]}, {"screen": ["values", "diagnostics"]}]
)
def test_nothing_is_learned_without_teach_enough_labels_or_filter(options):
    assert not {
        *list_excluded_ids(
            load_with_labels(0, dict.fromkeys(LABELED_ROWS + UNLABELED_ROWS, LEAK_FAULT), **options)
        )
    } & {*UNLABELED_ROWS}


def test_reconsidering_rejections_clears_learned_flags():
    planner = load_with_labels(0, dict.fromkeys(LABELED_ROWS + UNLABELED_ROWS, LEAK_FAULT))
    assert get_supervised_flag_ids(planner)
    for row in LABELED_ROWS:
        planner.reconsider(row)
    assert not get_supervised_flag_ids(planner)


@require_pass_rate(4, seed_count=5)
def test_two_opposite_fault_types_are_learned(seed):
    opposite_labeled_rows, opposite_unlabeled_rows = [6, 12, 18, 26, 35], [48, 60, 74]
    faults = dict.fromkeys(LABELED_ROWS + UNLABELED_ROWS[:3], LEAK_FAULT) | {
        row: {"outflow": 2} for row in opposite_labeled_rows + opposite_unlabeled_rows
    }
    flagged_ids = get_supervised_flag_ids(
        load_with_labels(seed, faults, LABELED_ROWS + opposite_labeled_rows)
    )
    assert len(flagged_ids & {*opposite_unlabeled_rows}) >= 2
    assert len(flagged_ids & {*UNLABELED_ROWS[:3]}) >= 2


def test_random_rejections_meet_false_alarm_rate():
    rows = [np.random.default_rng(seed).choice(range(5, 80), 8, replace=False).tolist() for seed in range(6)]
    assert sum(len(get_supervised_flag_ids(load_with_labels(seed, {}, rows[seed]))) for seed in range(6)) <= 1
