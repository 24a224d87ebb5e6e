"""Anomaly detectors on arrays, with `fit`, `score`, `threshold` and `flag`. Anomalies score higher."""

from bo_planner.anomaly.detector import Detector
from bo_planner.anomaly.kliep import KLIEP
from bo_planner.anomaly.labeled import LMNN, LabeledKNN
from bo_planner.anomaly.sparsity import KNN, EpsilonNeighbors
from bo_planner.anomaly.ulsif import ULSIF

__all__ = ["KLIEP", "KNN", "LMNN", "ULSIF", "Detector", "EpsilonNeighbors", "LabeledKNN"]
