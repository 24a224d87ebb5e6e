"""Model the region where runs fail, and set the margin that suggestions keep from it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from bo_planner.acquisition import SearchConfig
from bo_planner.acquisition.terms import FeasibilityBarrier
from bo_planner.arrays import Floats, Ints, Mask
from bo_planner.engine.assessment import Assessment
from bo_planner.engine.inputs import RunState
from bo_planner.engine.limits import compute_violation_mask
from bo_planner.gp import GaussianProcess
from bo_planner.models import Observations, Surrogate
from bo_planner.models.classifier import Classifier
from bo_planner.models.refit import ChannelState, fit_without_screening


@dataclass(frozen=True, eq=False)
class FailureModel:
    latent_process: GaussianProcess  # positive in the failure region
    region_failure_rows: Ints  # the failures attributed to their parameters; the others are random
    remaining_failure_budget: float
    allows_probe: bool  # the region may be an artifact of random failures, so the next run may enter it
    state: ChannelState

    def predict_failure_probability(self, X: Floats) -> Floats:
        mean, std = self.latent_process.compute_posterior(X)
        return ndtr(mean / std)

    def charge_pending_runs(self, X: Floats) -> FailureModel:
        """Subtract the expected number of failures at `X` from the budget."""
        probabilities = self.predict_failure_probability(X)
        expected_count = float(probabilities.sum())
        # The search selects the points where the classifier is most optimistic, so they fail more often.
        charge = float(np.minimum(2 * probabilities, 1.0).sum())
        return replace(
            self,
            remaining_failure_budget=self.remaining_failure_budget - charge,
            allows_probe=self.allows_probe and expected_count < 0.5,
        )

    def build_barrier(self, config: SearchConfig) -> FeasibilityBarrier:
        """Only failures locate the boundary, so the margin permits them while budget remains."""
        if (budget := self.remaining_failure_budget) >= 1:
            margin = config.exploratory_margin_z
        else:
            margin = min(config.conservative_margin_z - budget / 2, config.max_margin_z)
        return FeasibilityBarrier((self.latent_process,), margin, config.barrier_steepness)


def compute_binary_outcome_mask(assessment: Assessment) -> Mask:
    """The limited outcomes with exactly two observed values: one within the limits and one outside."""
    problem, history = assessment.problem, assessment.history
    binary_mask = np.zeros(len(problem.outcomes), dtype=bool)
    for column in range(problem.goal_count, len(binary_mask)):
        values = history.outcomes[history.kind == RunState.TOLD, column]
        levels = np.unique(values[~np.isnan(values)])
        binary_mask[column] = (
            len(levels) == 2 and compute_violation_mask(levels, problem.limits[column]).sum() == 1
        )
    return binary_mask


def _compute_failure_labels(assessment: Assessment) -> Floats:
    """For each run: 1 for a failure, 0 for a success, and NaN if it is pending or cancelled."""
    history, classification = assessment.history, assessment.classification
    pruned_mask = history.kind == RunState.STOPPED
    # Like a failure, a violated binary outcome or a pruned run without an estimate gives no gradient.
    violation_mask = compute_violation_mask(history.outcomes, assessment.problem.limits)
    failure_mask = (
        classification.failed_mask
        | classification.diverged_mask
        | assessment.replication.replicates_exhausted_mask
        | violation_mask[:, compute_binary_outcome_mask(assessment)].any(axis=1)
        | (pruned_mask & np.isnan(history.outcomes[:, 0]))
    )
    return np.where(failure_mask, 1.0, np.where((history.kind == RunState.TOLD) | pruned_mask, 0.0, np.nan))


def fit_failure_model(assessment: Assessment) -> FailureModel | None:
    """Fit lengthscales by regression on the labels, and then the boundary with a classifier.

    Returns None during the initial design, or if the failures do not depend on the parameters.
    """
    problem, config, run_count = (
        assessment.problem,
        assessment.problem.strategy.search,
        len(assessment.history),
    )
    if assessment.history.finished_mask.sum() < problem.initial_run_count:
        return None
    labels = _compute_failure_labels(assessment)
    if not (labels == 1).any() or not (labels == 0).any():
        return None
    rows, noise = _subsample_labeled_rows(labels, config), np.full(run_count, config.label_noise_std)
    data = Observations(assessment.X, labels, problem.space.groups, problem.strategy.model, noise)
    regression = fit_without_screening(
        data, np.isin(np.arange(run_count), rows), assessment.warm.failure_model
    )
    failure_mask = labels[rows] == 1
    classifier = _select_classifier(assessment.X[rows], failure_mask, regression.model, config)
    same_label_counts = np.where(failure_mask, failure_mask.sum(), (~failure_mask).sum())
    constant_rate_log_score = np.log((same_label_counts - 0.5) / len(rows)).sum()
    # If most runs fail, a constant rate fits well too, but lets the search repeat one failure forever.
    is_minority = 2 * failure_mask.sum() <= len(rows)
    if is_minority and classifier.log_score < constant_rate_log_score + config.min_log_score_gain:
        return None
    region_rows = rows[failure_mask & (classifier.failure_region_probability > 0.5)]
    budget = config.failure_budget_fraction * run_count / 2 - int((region_rows >= run_count // 2).sum())
    budget += max(config.failure_grace_runs - run_count, 0)
    # If some failures are random, the region may be a chance cluster of them. Only a run inside tests that.
    random_count = int(failure_mask.sum()) - len(region_rows)
    allows_probe = random_count > 0 and budget + 2 * random_count > 0.5 and not failure_mask[-2:].any()
    return FailureModel(
        classifier.build_latent_process(), region_rows, budget, allows_probe, regression.state
    )


def _select_classifier(
    X: Floats, failure_mask: Mask, regression: Surrogate, config: SearchConfig
) -> Classifier:
    """The best classifier. Random failures are rare, or are those that `regression` does not explain."""
    options = [(multiplier, config.base_random_failure_rate) for multiplier in config.lengthscale_multipliers]
    if unexplained_rate := float((failure_mask & (regression.map_fitted_means < 0.5)).mean()):
        options.append((config.lengthscale_multipliers[-1], unexplained_rate))
    lengthscales = regression.gp.lengthscales
    return max(
        (Classifier.fit(X, failure_mask, multiplier * lengthscales, rate) for multiplier, rate in options),
        key=lambda classifier: classifier.log_score,
    )


def _subsample_labeled_rows(labels: Floats, config: SearchConfig) -> Ints:
    """The labeled rows, or of too many, the latest, an even spread, and the latest of each label."""
    rows, half = np.flatnonzero(~np.isnan(labels)), config.max_classifier_runs // 2
    if len(rows) <= config.max_classifier_runs:
        return rows
    spread = rows[np.linspace(0, len(rows) - half - 1, half).astype(int)]
    latest_by_label = [np.flatnonzero(labels == label)[-config.min_runs_per_label :] for label in (0, 1)]
    return np.unique(np.concatenate([spread, rows[-half:], *latest_by_label]))
