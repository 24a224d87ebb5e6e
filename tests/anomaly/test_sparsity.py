import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from sklearn.neighbors import KernelDensity, NearestNeighbors

from bo_planner.anomaly import KNN, EpsilonNeighbors


@pytest.mark.parametrize(("columns", "unit_ball"), [(1, 2), (2, np.pi), (4, np.pi**2 / 2)])
@pytest.mark.parametrize("k", [1, 5])
def test_knn_score_matches_density_formula(columns, unit_ball, k):
    rows, new = np.random.default_rng(0).normal(size=(2, 300, columns))
    radii = NearestNeighbors(n_neighbors=k).fit(rows).kneighbors(new)[0][:, -1]
    density = k / (300 * unit_ball * radii**columns)
    np.testing.assert_allclose(KNN.fit(rows, k).score(new), -np.log(density))


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    rows=arrays(float, st.tuples(st.integers(2, 90), st.integers(1, 3)), elements=st.integers(0, 3)),
    k=st.integers(1, 8),
)
def test_distances_exclude_self_but_not_duplicates(rows, k):
    k_used = min(k, len(rows) - 1)
    expected = [np.sort(np.delete(row, i))[k_used - 1] for i, row in enumerate(cdist(rows, rows))]
    detector = KNN.fit(rows, k)
    assert detector.k == k_used
    np.testing.assert_allclose(detector.distances, expected)


@pytest.mark.parametrize(("false_alarms", "threshold_distance"), [(0.001, 17), (0.2, 15), (0.35, 13)])
def test_threshold_is_order_statistic_of_n_plus_one_ranks(false_alarms, threshold_distance):
    squares = np.arange(10.0) ** 2  # nearest-neighbor distances 1, 1, 3, ..., 17
    detector = KNN.fit(squares, k=1, false_alarms=false_alarms)
    assert detector.flag([-threshold_distance, -threshold_distance - 0.01]).tolist() == [False, True]


@pytest.mark.parametrize("columns", [1, 2, 5])
def test_epsilon_neighbors_is_a_top_hat_density(columns):
    rows, new = np.random.default_rng(1).random((2, 300, columns))
    reference = KernelDensity(kernel="tophat", bandwidth=0.7).fit(rows)
    np.testing.assert_allclose(EpsilonNeighbors.fit(rows, 0.7).score(new), -reference.score_samples(new))


def test_empty_balls_are_ranked_by_distance():
    detector = EpsilonNeighbors.fit([0.0, 0.1, 0.2, 5.0], radius=1)
    assert (np.diff(detector.score([0.1, 5.5, 7, 70])) > 0).all()


def test_default_radius_is_median_fifth_neighbor_distance():
    rows = np.random.default_rng(2).normal(size=(200, 4))
    neighbor_counts = (cdist(rows, rows) <= EpsilonNeighbors.fit(rows).radius).sum(axis=1) - 1
    assert (neighbor_counts >= 5).mean() == pytest.approx(0.5, abs=0.01)
