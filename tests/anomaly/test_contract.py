"""The contract of all six detectors."""

import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bo_planner.anomaly import KLIEP, KNN, LMNN, ULSIF, EpsilonNeighbors, LabeledKNN

DETECTORS = [KNN, EpsilonNeighbors, LabeledKNN, LMNN, KLIEP, ULSIF]
UNLABELED = [KNN, EpsilonNeighbors, KLIEP, ULSIF]
NORMAL, TEST_NORMAL = np.random.default_rng(0).normal(size=(2, 150, 3))
ANOMALIES, TEST_ANOMALIES = np.random.default_rng(1).normal(loc=7, size=(2, 12, 3))
LABELS = np.arange(150) % 2
all_detectors = pytest.mark.parametrize("detector_class", DETECTORS)


def fit_detector(detector_class, normal=NORMAL, anomalies=ANOMALIES, **options):
    all_rows = np.concatenate([normal, anomalies])
    if detector_class in (LabeledKNN, LMNN):
        return detector_class.fit(all_rows, np.arange(len(all_rows)) >= len(normal), **options)
    return (
        detector_class.fit(normal, all_rows, **options)
        if detector_class in (KLIEP, ULSIF)
        else detector_class.fit(normal, **options)
    )


@all_detectors
def test_anomalies_score_higher_and_are_flagged(detector_class):
    detector = fit_detector(detector_class)
    assert detector.score(TEST_ANOMALIES).min() > detector.score(TEST_NORMAL).max()
    assert detector.flag(TEST_ANOMALIES).all()
    assert detector.flag(TEST_NORMAL).mean() < 0.05
    assert isinstance(detector.threshold, float)
    assert detector.score(np.empty((0, 3))).shape == (0,)


@all_detectors
def test_score_is_independent_of_other_query_rows(detector_class):
    detector, rows = fit_detector(detector_class), np.tile(np.r_[TEST_NORMAL, TEST_ANOMALIES], (10, 1))
    single_row_scores = [detector.score(row[None])[0] for row in rows[-20:]]
    np.testing.assert_allclose(detector.score(rows)[-20:], single_row_scores)


@all_detectors
def test_detector_is_frozen_and_copies_its_input(detector_class):
    normal = NORMAL.copy()
    detector = fit_detector(detector_class, normal)
    before = detector.score(TEST_NORMAL)
    normal[:] = 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        detector.threshold = 0.0
    assert not any(value.flags.writeable for value in vars(detector).values() if hasattr(value, "flags"))
    np.testing.assert_array_equal(detector.score(TEST_NORMAL), before)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(detector)).score(TEST_NORMAL), before)


@all_detectors
def test_fit_is_deterministic_and_preserves_global_random_state(detector_class):
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    first, second = fit_detector(detector_class), fit_detector(detector_class)
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002
    assert first.threshold == second.threshold
    np.testing.assert_array_equal(first.score(TEST_NORMAL), second.score(TEST_NORMAL))


@all_detectors
@pytest.mark.parametrize("scale", [2.0**-60, 2.0**60])
def test_flags_are_scale_invariant(detector_class, scale):
    rows = np.linspace(0, 7, 50)[:, None] * np.ones(3)
    np.testing.assert_array_equal(
        fit_detector(detector_class, NORMAL * scale, ANOMALIES * scale).flag(rows * scale),
        fit_detector(detector_class).flag(rows),
    )


@all_detectors
def test_identical_training_rows_flag_only_different_rows(detector_class):
    detector = fit_detector(detector_class, np.full((20, 2), 0.1), np.tile([0.1, 5.0], (4, 1)))
    assert detector.flag([[0.1, 0.1], [0.1, 5.0]]).tolist() == [False, True]


@all_detectors
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    rows=arrays(
        float,
        st.tuples(st.integers(3, 12), st.integers(1, 3)),
        elements=st.sampled_from([0.0, 1.0, 1e-99, 1e-160, 1e12, -1e100]) | st.floats(-10, 10),
    )
)
def test_scores_are_finite_on_tiny_degenerate_samples(detector_class, rows):
    detector = fit_detector(detector_class, rows[1:], rows[:1])
    queries = np.r_[rows, rows + 1, np.full_like(rows, 1e100)]
    scores = detector.score(queries)
    assert np.isfinite([*scores, detector.threshold]).all()
    np.testing.assert_array_equal(detector.flag(queries), scores > detector.threshold)


@pytest.mark.parametrize("detector_class", UNLABELED)
@pytest.mark.parametrize("column_count", [2, 10])
def test_threshold_attains_false_alarm_rate(detector_class, column_count):
    rates = []
    for trusted, new, test_rows in np.random.default_rng(2).normal(size=(8, 3, 150, column_count)):
        samples = (trusted, new) if detector_class in (KLIEP, ULSIF) else (trusted,)
        rates.append(detector_class.fit(*samples, false_alarms=0.1).flag(test_rows).mean())
    assert 0.06 < np.mean(rates) < 0.14


@all_detectors
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[0, 0, 0], [0, np.nan, 0]], "NaN or an infinity in row 1"),
        ([[0, 0, 0], [0, 1e200, 0]], "beyond ±1e\\+100 in row 1"),
        ([["a", "b", "c"]], "only numbers"),
    ],
)
def test_invalid_row_error_names_row(detector_class, rows, message):
    with pytest.raises(ValueError, match=message):
        fit_detector(detector_class, np.array(rows))
    with pytest.raises(ValueError, match=message):
        fit_detector(detector_class).score(rows)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: KNN.fit([[1.0]]), "at least 2 rows, but has 1"),
        (lambda: KNN.fit(NORMAL, k=0), "k must be at least 1"),
        (lambda: KNN.fit(NORMAL, k=2.5), "k must be a whole number"),
        (lambda: KNN.fit(NORMAL, false_alarms=1), "false_alarms must be"),
        (lambda: KNN.fit(NORMAL).score([[1, 2]]), "2 columns"),
        (lambda: EpsilonNeighbors.fit(NORMAL, radius=-1), "radius must be positive"),
        (lambda: EpsilonNeighbors.fit(NORMAL, radius=[1, 2]), "radius must be one number"),
        (lambda: LabeledKNN.fit(NORMAL, LABELS * 0), "both 0"),
        (lambda: LabeledKNN.fit(NORMAL, LABELS * 2), "one is 2"),
        (lambda: LabeledKNN.fit(NORMAL, LABELS[1:]), "each of 150 rows"),
        (lambda: LabeledKNN.fit(NORMAL, LABELS, metric="cosine"), "not 'cosine'"),
        (lambda: LMNN.fit(NORMAL, LABELS, targets=0), "targets must be"),
        (lambda: LMNN.fit(np.zeros(10_001), np.arange(10_001) % 2), "at most 10,000 rows"),
        (lambda: LMNN.fit(np.zeros((150, 101)), LABELS), "100 columns"),
        (lambda: KLIEP.fit(NORMAL, ANOMALIES[:, :2]), "new has 2 columns, but trusted has 3"),
        (lambda: KLIEP.fit(NORMAL, ANOMALIES[:0]), "new needs at least"),
        (lambda: KLIEP.fit(NORMAL, ANOMALIES, bandwidth=0), "bandwidth must be positive"),
        (lambda: ULSIF.fit(NORMAL, ANOMALIES, bandwidth=[]), "bandwidth must be positive"),
        (lambda: ULSIF.fit(NORMAL, ANOMALIES, regularization=1e-20), "regularization must be at least"),
    ],
)
def test_invalid_option_error_names_option(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_import_loads_no_heavy_module():
    code = "import sys, bo_planner.anomaly; print({'scipy.stats', 'sklearn', 'optuna'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
