"""Optuna objectives that tune scikit-learn models on its bundled data sets.

Each returns a validation loss that is deterministic in the trial's parameters. The data are subsampled, so
that a trial takes tens of milliseconds.
"""

# mypy: disable-error-code="import-untyped"

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import optuna
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, SGDRegressor
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler, scale
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import shuffle

from bo_planner.arrays import Floats

MAX_ROW_COUNT = 500
EPOCH_COUNT = 8
Fold = tuple[Floats, Floats, Floats, Floats]  # training X and y, then validation X and y


@cache
def load_folds(name: str) -> list[Fold]:
    X, y = shuffle(*getattr(datasets, f"load_{name}")(return_X_y=True), random_state=0)
    X, y = X[:MAX_ROW_COUNT], y[:MAX_ROW_COUNT]
    if name == "diabetes":
        X, y = scale(X), scale(y)
    elif name == "digits":
        X = X / X.max()
    return [(X[train], y[train], X[test], y[test]) for train, test in KFold(2).split(X)]


def compute_squared_error(model: Any, X: Floats, y: Floats) -> float:
    return np.mean((model.predict(X) - y) ** 2)


def compute_error_rate(model: Any, X: Floats, y: Floats) -> float:
    return np.mean(model.predict(X) != y)


def compute_log_loss(model: Any, X: Floats, y: Floats) -> float:
    return -np.log(model.predict_proba(X)[np.arange(len(y)), y].clip(1e-15)).mean()


def cross_validate(model: Any, name: str, compute_loss: Callable[[Any, Floats, Floats], float]) -> float:
    return float(
        np.mean([compute_loss(model.fit(X, y), *validation) for X, y, *validation in load_folds(name)])
    )


def evaluate_svc(trial: optuna.Trial) -> float:
    """Conditional parameters, and an error rate with plateaus."""
    model = SVC(
        C=trial.suggest_float("C", 1e-3, 1e3, log=True),
        kernel=trial.suggest_categorical("kernel", ["linear", "rbf", "poly", "sigmoid"]),
        max_iter=2000,
    )
    if model.kernel != "linear":
        model.set_params(gamma=trial.suggest_float("gamma", 1e-5, 10, log=True))
    if model.kernel == "poly":
        model.set_params(degree=trial.suggest_int("degree", 2, 5))
    return cross_validate(model, "digits", compute_error_rate)


def evaluate_svr(trial: optuna.Trial) -> float:
    """Three continuous parameters."""
    model = SVR(
        C=trial.suggest_float("C", 1e-2, 1e3, log=True),
        gamma=trial.suggest_float("gamma", 1e-4, 10, log=True),
        epsilon=trial.suggest_float("epsilon", 1e-3, 2, log=True),
        max_iter=3000,
    )
    return cross_validate(model, "diabetes", compute_squared_error)


def evaluate_sgd(trial: optuna.Trial) -> float:
    """Conditional parameters, and fits that diverge at a large learning rate."""
    model = SGDRegressor(
        eta0=trial.suggest_float("eta0", 1e-5, 10, log=True),
        alpha=trial.suggest_float("alpha", 1e-6, 1, log=True),
        learning_rate=trial.suggest_categorical("learning_rate", ["constant", "invscaling"]),
        penalty=trial.suggest_categorical("penalty", ["l1", "l2", "elasticnet"]),
        max_iter=20,
        tol=None,
        random_state=0,
    )
    if model.learning_rate == "invscaling":
        model.set_params(power_t=trial.suggest_float("power_t", 0.05, 0.9))
    if model.penalty == "elasticnet":
        model.set_params(l1_ratio=trial.suggest_float("l1_ratio", 0, 1))
    return cross_validate(model, "diabetes", compute_squared_error)


def evaluate_mlp(trial: optuna.Trial) -> float:
    """Reports each epoch to the pruner. Training diverges at a large learning rate."""
    model = MLPClassifier(
        hidden_layer_sizes=[trial.suggest_int("width", 8, 64, log=True)],
        activation=trial.suggest_categorical("activation", ["relu", "tanh", "logistic"]),
        solver=trial.suggest_categorical("solver", ["adam", "sgd"]),
        learning_rate_init=trial.suggest_float("learning_rate", 1e-4, 3, log=True),
        alpha=trial.suggest_float("alpha", 1e-6, 1, log=True),
        batch_size=64,
        random_state=0,
    )
    if model.solver == "sgd":
        model.set_params(momentum=trial.suggest_float("momentum", 0, 0.99))
    X, y, *validation = load_folds("digits")[0]
    for epoch in range(EPOCH_COUNT):
        loss = compute_log_loss(model.partial_fit(X, y, classes=np.arange(10)), *validation)
        trial.report(loss, epoch)
        if trial.should_prune():
            raise optuna.TrialPruned
    return loss


def evaluate_boosting(trial: optuna.Trial) -> float:
    """Integer parameters, and a loss that is rough because rows and features are subsampled."""
    model = GradientBoostingRegressor(
        n_estimators=trial.suggest_int("n_estimators", 2, 12),
        learning_rate=trial.suggest_float("learning_rate", 0.01, 1, log=True),
        max_depth=trial.suggest_int("max_depth", 1, 6),
        min_samples_leaf=trial.suggest_int("min_samples_leaf", 1, 60, log=True),
        subsample=trial.suggest_float("subsample", 0.3, 1),
        max_features=trial.suggest_float("max_features", 0.1, 1),
        random_state=0,
    )
    return cross_validate(model, "diabetes", compute_squared_error)


def evaluate_model_selection(trial: optuna.Trial) -> float:
    """Three model families with disjoint parameters."""
    scalers = {"none": None, "standard": StandardScaler(), "min-max": MinMaxScaler()}
    scaler = scalers[trial.suggest_categorical("scaler", list(scalers))]
    match trial.suggest_categorical("family", ["logistic", "neighbors", "tree"]):
        case "logistic":
            model = LogisticRegression(C=trial.suggest_float("C", 1e-4, 1e4, log=True), max_iter=30)
        case "neighbors":
            model = KNeighborsClassifier(
                trial.suggest_int("n_neighbors", 1, 100, log=True),
                weights=trial.suggest_categorical("weights", ["uniform", "distance"]),
            )
        case _:
            model = DecisionTreeClassifier(
                max_depth=trial.suggest_int("max_depth", 1, 10),
                min_samples_leaf=trial.suggest_int("min_samples_leaf", 1, 60, log=True),
                random_state=0,
            )
    return cross_validate(make_pipeline(scaler, model), "breast_cancer", compute_log_loss)


def evaluate_pca_pipeline(trial: optuna.Trial) -> float:
    """Parameters of two pipeline steps that interact."""
    reduction = PCA(
        trial.suggest_int("n_components", 2, 50),
        whiten=trial.suggest_categorical("whiten", [False, True]),
        svd_solver="covariance_eigh",
    )
    model = LogisticRegression(C=trial.suggest_float("C", 1e-3, 1e4, log=True), max_iter=30)
    return cross_validate(make_pipeline(reduction, model), "digits", compute_log_loss)


OBJECTIVES: dict[str, Callable[[optuna.Trial], float]] = {
    "svc-digits": evaluate_svc,
    "svr-diabetes": evaluate_svr,
    "sgd-diabetes": evaluate_sgd,
    "pruned-mlp-digits": evaluate_mlp,
    "boosting-diabetes": evaluate_boosting,
    "model-selection-cancer": evaluate_model_selection,
    "pca-logistic-digits": evaluate_pca_pipeline,
}
