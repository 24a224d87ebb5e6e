import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize_scalar
from scipy.spatial.distance import cdist
from sklearn.metrics import f1_score, recall_score
from sklearn.neighbors import KNeighborsClassifier

from bo_planner.anomaly import LMNN, LabeledKNN, sampling
from bo_planner.anomaly.metric import MarginLoss


def generate_labeled_rows(seed, row_count=60, column_count=3, shift=1.5):
    """Only the first column separates the classes."""
    points = np.random.default_rng(seed).normal(size=(row_count, column_count))
    anomaly_mask = np.arange(row_count) % 5 == 0
    points[anomaly_mask, 0] += shift
    return points, anomaly_mask


def compute_balanced_f_score(anomaly_mask, flagged_mask):
    specificity, sensitivity = recall_score(anomaly_mask, flagged_mask, average=None)
    return 2 * specificity * sensitivity / (specificity + sensitivity)


def compute_reference_loss(components, points, anomaly_mask, targets=3):
    baseline, learned = cdist(points, points), cdist(points @ components.T, points @ components.T) ** 2
    terms = {False: [], True: []}
    for n, label in enumerate(anomaly_mask):
        for j in [j for j in np.argsort(baseline[n]) if j != n and anomaly_mask[j] == label][:targets]:
            push = np.maximum(0, 1 + learned[n, j] - learned[n, anomaly_mask != label]).sum()
            terms[label].append(0.5 * learned[n, j] + 0.5 * push)
    return (np.mean(terms[False]) + np.mean(terms[True])) / 2


@pytest.mark.parametrize("seed", range(3))
def test_rule_maximizes_leave_one_out_balanced_f_score(seed):
    points, anomaly_mask = generate_labeled_rows(seed)
    votes = anomaly_mask[np.argsort(cdist(points, points))[:, 1:]].cumsum(axis=1)
    best = max(
        compute_balanced_f_score(anomaly_mask, votes[:, k - 1] > max_votes)
        for k in range(1, 16)
        for max_votes in range(k)
    )
    detector = LabeledKNN.fit(points, anomaly_mask)
    anomaly_fraction, count = anomaly_mask.mean(), votes[:, detector.k - 1]
    odds = (
        (1 - anomaly_fraction)
        * (count + anomaly_fraction)
        / (anomaly_fraction * (detector.k - count + 1 - anomaly_fraction))
    )
    flagged_mask = np.log(odds) > detector.threshold
    assert detector.f_score == pytest.approx(best)
    assert compute_balanced_f_score(anomaly_mask, flagged_mask) == pytest.approx(best)
    assert abs(f1_score(anomaly_mask, flagged_mask) - best) > 0.05


def test_score_is_smoothed_log_odds_of_k_nearest_labels():
    (points, anomaly_mask), (new, _) = generate_labeled_rows(0), generate_labeled_rows(1)
    normal_votes, anomaly_votes = 4 * KNeighborsClassifier(4).fit(points, anomaly_mask).predict_proba(new).T
    expected = np.log(0.8 * (anomaly_votes + 0.2) / (0.2 * (normal_votes + 0.8)))
    np.testing.assert_allclose(LabeledKNN.fit(points, anomaly_mask, k=4).score(new), expected)


@pytest.mark.parametrize("block_cells", [100, sampling.BLOCK_CELLS])
def test_margin_loss_and_gradient_match_reference(block_cells, monkeypatch):
    monkeypatch.setattr(sampling, "BLOCK_CELLS", block_cells)
    points, anomaly_mask = generate_labeled_rows(2, row_count=40)
    components = np.random.default_rng(3).normal(size=(3, 3))
    value, gradient = MarginLoss(points, anomaly_mask, targets=3)(components)
    assert value == pytest.approx(compute_reference_loss(components, points, anomaly_mask))
    numeric = approx_fprime(
        components.ravel(), lambda L: compute_reference_loss(L.reshape(3, 3), points, anomaly_mask)
    )
    np.testing.assert_allclose(gradient.ravel(), numeric, atol=1e-4)


def test_learned_metric_matches_line_search_minimum():
    points, anomaly_mask = generate_labeled_rows(4, column_count=1, shift=3)
    search = minimize_scalar(
        lambda L: compute_reference_loss(np.array([[L]]), points, anomaly_mask), bounds=(0, 30)
    )
    learned = LMNN.fit(points, anomaly_mask).components
    assert compute_reference_loss(learned, points, anomaly_mask) == pytest.approx(search.fun, rel=0.01)


def test_metric_is_learned_despite_constant_column():
    points, anomaly_mask = generate_labeled_rows(5, row_count=100, column_count=4, shift=5)
    points[:, 3] = 0.1
    column_scales = np.linalg.norm(LMNN.fit(points, anomaly_mask).components, axis=0) * points.std(axis=0)
    assert column_scales[3] == 0
    assert column_scales[0] > 3 * column_scales[1:].max()


def test_learned_metric_ignores_high_variance_irrelevant_columns():
    units = np.array([1, 100, 100, 100, 100, 100])
    (points, anomaly_mask), (new, test_mask) = (
        generate_labeled_rows(seed, 150, 6, shift=5) for seed in (6, 7)
    )
    baseline = LabeledKNN.fit(points * units, anomaly_mask)
    learned = LabeledKNN.fit(points * units, anomaly_mask, metric="lmnn")
    assert compute_balanced_f_score(test_mask, baseline.flag(new * units)) < 0.7
    assert compute_balanced_f_score(test_mask, learned.flag(new * units)) > 0.95


def test_metric_is_invariant_to_column_scales():
    points, anomaly_mask = generate_labeled_rows(8)
    units = 2.0 ** np.array([-20, 0, 30])
    baseline, scaled = LMNN.fit(points, anomaly_mask), LMNN.fit(points * units, anomaly_mask)
    np.testing.assert_allclose(scaled.transform(points * units), points @ baseline.components.T)


def test_f_score_is_not_inflated_by_overfitting_random_labels():
    fits = [
        (LMNN.fit(*data), *data)
        for data in (generate_labeled_rows(seed, 20, 10, shift=0) for seed in range(8))
    ]
    in_sample_scores = [
        LabeledKNN.fit(lmnn.transform(points), labels).f_score for lmnn, points, labels in fits
    ]
    assert np.mean(in_sample_scores) > 0.9
    assert np.mean([lmnn.f_score for lmnn, _, _ in fits]) < 0.7
