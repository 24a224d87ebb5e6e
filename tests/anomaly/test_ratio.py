import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel

from bo_planner.anomaly import KLIEP, ULSIF
from bo_planner.anomaly.kliep import compute_cross_validation_loss, fit_weights, minimize_objective
from bo_planner.anomaly.ulsif import compute_leave_one_out_losses

TRUSTED = np.random.default_rng(0).normal(size=(30, 2))
NEW = np.random.default_rng(1).normal(0.5, size=(21, 2))
both_estimators = pytest.mark.parametrize("estimator_class", [KLIEP, ULSIF])


def compute_bases(centers, bandwidth):
    return [rbf_kernel(rows, centers, gamma=0.5 / bandwidth**2) for rows in (TRUSTED, NEW)]


def solve_least_squares(trusted_bases, new_bases, ridge):
    system = new_bases.T @ new_bases / len(new_bases) + ridge * np.eye(new_bases.shape[1])
    return np.linalg.solve(system, trusted_bases.mean(axis=0)).clip(0)


def compute_loss_by_refitting(trusted_bases, new_bases, ridge):
    new_ratios = [
        row @ solve_least_squares(trusted_bases, np.delete(new_bases, j, 0), ridge)
        for j, row in enumerate(new_bases)
    ]
    trusted_ratios = []
    for i, row in enumerate(trusted_bases):
        keep_mask = np.arange(len(row)) != i
        trusted_ratios.append(
            row[keep_mask]
            @ solve_least_squares(
                np.delete(trusted_bases, i, 0)[:, keep_mask], new_bases[:, keep_mask], ridge
            )
        )
    return np.mean(np.square(new_ratios)) / 2 - np.mean(trusted_ratios)


@pytest.mark.parametrize("centers", [10, 30])
@pytest.mark.parametrize("bandwidth", [0.2, 1.5])
def test_closed_form_leave_one_out_equals_refitting(centers, bandwidth):
    bases, ridges = compute_bases(TRUSTED[:centers], bandwidth), np.array([1e-3, 0.1, 10])
    expected = [compute_loss_by_refitting(*bases, ridge) for ridge in ridges]
    np.testing.assert_allclose(compute_leave_one_out_losses(*bases, ridges), expected, rtol=1e-7)


def test_ulsif_selects_best_hyperparameters_and_clips_weights():
    bandwidths, ridges = [0.1, 1.0, 0.3], [30.0, 0.3, 1e-4]
    _, best_bandwidth, ridge = min(
        (compute_loss_by_refitting(*compute_bases(TRUSTED, h), r), h, r) for h in bandwidths for r in ridges
    )
    detector = ULSIF.fit(TRUSTED, NEW, bandwidth=bandwidths, regularization=ridges)
    assert (detector.bandwidth, detector.regularization) == (best_bandwidth, ridge)
    trusted_bases, new_bases = compute_bases(TRUSTED, best_bandwidth)
    np.testing.assert_allclose(
        detector.ratio(NEW), new_bases @ solve_least_squares(trusted_bases, new_bases, ridge)
    )


@pytest.mark.parametrize("ridge", [0.0, 2.0])
def test_kliep_iterations_match_numerical_minimum(ridge):
    trusted_bases, new_bases = compute_bases(TRUSTED[:8], 0.7)

    def compute_objective(weights):
        return (
            (new_bases @ weights).mean()
            - np.log(trusted_bases @ weights).mean()
            + ridge / 2 * weights @ weights
        )

    expected = minimize(compute_objective, np.ones(8), bounds=[(1e-12, None)] * 8, tol=1e-13)
    row_weights, new_basis_means = np.full((30, 1), 1 / 30), new_bases.mean(axis=0)[:, None]
    weights = minimize_objective(
        trusted_bases, row_weights, new_basis_means, np.array([ridge]), np.ones((8, 1)), 1e-9
    )[:, 0]
    assert compute_objective(weights) == pytest.approx(expected.fun, abs=1e-5)
    assert weights.min() >= 0


def test_kliep_cross_validation_matches_separate_fold_fits():
    trusted_bases, new_bases = compute_bases(TRUSTED, 0.8)
    trusted_ratios, new_ratios = [], []
    for fold in range(5):
        trusted_mask, new_mask = np.arange(30) % 5 != fold, np.arange(21) % 5 != fold
        parts = trusted_bases[trusted_mask][:, trusted_mask], new_bases[new_mask][:, trusted_mask]
        weights = fit_weights(*parts, *(np.ones((len(part), 1), dtype=bool) for part in parts))[:, 0]
        trusted_ratios.extend(trusted_bases[~trusted_mask][:, trusted_mask] @ weights)
        new_ratios.extend(new_bases[~new_mask][:, trusted_mask] @ weights)
    expected = np.mean(new_ratios) - np.log(trusted_ratios).mean()
    assert compute_cross_validation_loss(trusted_bases, new_bases) == pytest.approx(expected, abs=0.01)


def test_kliep_selects_best_bandwidth_and_normalizes_ratio():
    detector = KLIEP.fit(TRUSTED, NEW, bandwidth=[0.01, 2.0, 0.1])
    assert detector.bandwidth == 2.0
    assert detector.ratio(NEW).mean() == pytest.approx(1)


@both_estimators
def test_ratio_of_two_normals_matches_closed_form(estimator_class):
    trusted, new = np.sort(np.random.default_rng(2).normal(size=(2, 3000)))  # sorting must not bias subsets
    points = np.linspace(-0.5, 1.5, 9)
    ratio = estimator_class.fit(trusted, new + 0.5).ratio(points)
    np.testing.assert_allclose(ratio, np.exp(0.125 - 0.5 * points), rtol=0.25)


@both_estimators
def test_distant_points_stay_ordered_after_ratio_underflows(estimator_class):
    detector, distant_points = (
        estimator_class.fit(TRUSTED, NEW, bandwidth=0.5),
        [[1e2, 0], [1e3, 0], [1e9, 0]],
    )
    assert detector.bandwidth == 0.5
    assert (detector.ratio(distant_points) == 0).all()
    assert (np.diff(detector.score(distant_points)) > 0).all()


@both_estimators
def test_anomalies_in_gap_between_trusted_rows_are_ranked_first_across_seeds(estimator_class):
    aucs = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        angles = rng.uniform(0, 2 * np.pi, 300)
        ring = np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, 0.05, (300, 2))
        new = np.r_[ring[150:], rng.uniform(-0.4, 0.4, (3, 2))]
        aucs.append(roc_auc_score(np.arange(153) >= 150, estimator_class.fit(ring[:150], new).score(new)))
    # Over 100 seeds the rate is 0.90 for KLIEP and 0.86 for ULSIF, and the mean AUC is 0.99 for both.
    assert np.mean(np.array(aucs) > 0.99) >= 0.75
    assert np.mean(aucs) > 0.98
