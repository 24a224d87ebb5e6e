"""Assemble the acquisition from the models, accounting for pending, pruned and failed runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bo_planner.acquisition import (
    Acquisition,
    ExpectedHypervolume,
    ExpectedImprovement,
    IntervalProbability,
    SearchConfig,
    Term,
    compute_dominated_mask,
    compute_nondominated_mask,
)
from bo_planner.acquisition.terms import CompressedTerm
from bo_planner.arrays import Floats
from bo_planner.blas import limit_blas_threads
from bo_planner.engine.assessment import Assessment
from bo_planner.engine.failures import FailureModel, compute_binary_outcome_mask, fit_failure_model
from bo_planner.engine.fantasies import condition_on_posterior_mean, condition_on_pruned_runs
from bo_planner.engine.inputs import RunState
from bo_planner.engine.limits import compute_violation_mask
from bo_planner.gp import Posterior
from bo_planner.space import Domain

_MAX_LOG_GAIN = 700.0  # exp overflows a little above this
_MAX_WARPED_BOUND = 1e6  # ln P is quadratic in a bound's distance, so a remote bound overflows the gradient


@limit_blas_threads()
def build_acquisition(assessment: Assessment) -> Acquisition:
    """The log acquisition that the next suggestion maximizes, if no suspect is taken as genuine."""
    history = assessment.history
    domain, pending_points = (
        Domain(assessment.problem.space, {}),
        history.points[history.kind == RunState.PENDING],
    )
    return AcquisitionFactory(assessment).create_builder(domain, pending_points).acquisition()


def _compute_plateau_margin(warped: Floats) -> float:
    """The improvement to require if runs tie for the best value. A smooth model expects dips between them."""
    tie_mask = warped == warped.min()
    step = warped[~tie_mask].min(initial=warped.max()) - warped.min()
    return float(min(step * max(int(tie_mask.sum()) - 2, 0) / 2, np.ptp(warped)))


class AcquisitionFactory:
    """Shares the failure model and the conditioned processes among the suggestions of one ask."""

    def __init__(self, assessment: Assessment) -> None:
        self.assessment, self.failure_model = assessment, fit_failure_model(assessment)
        self._builders: dict[tuple[int, ...], AcquisitionBuilder] = {}

    def create_builder(
        self, domain: Domain, pending_points: Floats, genuine_rows: tuple[int, ...] = ()
    ) -> AcquisitionBuilder:
        """The builder for one suggestion, with the suspects in `genuine_rows` taken as genuine."""
        if genuine_rows not in self._builders:
            assessment = self.assessment.assume_genuine(genuine_rows)
            self._builders[genuine_rows] = AcquisitionBuilder.build_from_assessment(
                assessment, self.failure_model
            )
        builder, space = self._builders[genuine_rows].restrict_to_domain(domain), domain.space
        if not len(pending_points):
            return builder
        return builder.condition_on_pending_runs(
            space.compute_features(space.mask_inactive_parameters(pending_points))
        )


@dataclass(frozen=True, eq=False)
class AcquisitionBuilder:
    assessment: Assessment
    processes: list[Posterior]  # for each outcome, conditioned on the fantasy observations
    failure_model: FailureModel | None
    front: Floats  # the goal values to improve on, on the scale of `OutcomeModels.values`

    @classmethod
    def build_from_assessment(
        cls, assessment: Assessment, failure_model: FailureModel | None
    ) -> AcquisitionBuilder:
        history, config = assessment.history, assessment.problem.strategy.search
        processes = [model.posterior for model in assessment.models]
        if len(rows := np.flatnonzero(history.kind == RunState.STOPPED)[-config.max_fantasy_count :]):
            processes[0] = condition_on_pruned_runs(
                assessment.models[0],
                assessment.X[rows],
                history.outcomes[rows, 0],
                history.noise[rows, 0],
                config,
            )
        if failure_model is not None and len(failure_model.region_failure_rows):
            # No run can reduce the variance in a failure region, so it would attract the search indefinitely.
            X = assessment.X[failure_model.region_failure_rows[-config.max_fantasy_count :]]
            processes = [condition_on_posterior_mean(gp, X)[0] for gp in processes]
        return cls(assessment, processes, failure_model, assessment.incumbents.estimates)

    @property
    def config(self) -> SearchConfig:
        return self.assessment.problem.strategy.search

    def condition_on_pending_runs(self, X: Floats) -> AcquisitionBuilder:
        """Assume that the pending runs at `X` match their predictions, so that the next run differs."""
        if not len(X):
            return self
        latest = X[-self.config.max_fantasy_count :]
        processes, means = zip(
            *(condition_on_posterior_mean(gp, latest) for gp in self.processes), strict=True
        )
        front = np.vstack([self.front, self._compute_feasible_goals(latest, means)])
        failure_model = self.failure_model and self.failure_model.charge_pending_runs(X)
        return AcquisitionBuilder(
            self.assessment, list(processes), failure_model, front[compute_nondominated_mask(front)]
        )

    def restrict_to_domain(self, domain: Domain) -> AcquisitionBuilder:
        """Use the front predicted at `domain.fixed`, where only high variance could beat the global front."""
        if not domain.fixed or not len(self.front):
            return self
        space, points = domain.space, self.assessment.history.points[self.assessment.models[0].rows]
        points[:, list(domain.fixed)] = list(domain.fixed.values())
        X = space.compute_features(
            space.mask_inactive_parameters(points[space.compute_feasible_mask(points)])
        )
        front = self._compute_feasible_goals(X, [gp.compute_posterior(X).mean for gp in self.processes])
        # A prediction that beats the incumbents is still an improvement to be made.
        if not len(front) or not compute_dominated_mask(front, self.front).all():
            return self
        return replace(self, front=front[compute_nondominated_mask(front)])

    def _compute_feasible_goals(self, X: Floats, means: Sequence[Floats]) -> Floats:
        """The unwarped goals in `means`, at the rows of `X` that meet the limits and are unlikely to fail."""
        models = self.assessment.outcome_models
        values = np.column_stack(
            [model.unwarp_values(mean) for model, mean in zip(models.surrogates, means, strict=True)]
        )
        feasible_mask = ~compute_violation_mask(values, models.suggestion_limits).any(axis=1)
        if self.failure_model is not None:
            probabilities = self.failure_model.predict_failure_probability(X)
            feasible_mask &= probabilities < self.config.max_fantasy_failure_probability
        return values[feasible_mask, : models.problem.goal_count]

    def acquisition(self) -> Acquisition:
        """Until a run is feasible there is nothing to improve on, and only the limits have terms."""
        terms = [self._build_improvement_term()] if len(self.front) else []
        terms += self._build_limit_terms()
        if not terms:  # every run lies outside the parameter ranges
            terms.append(ExpectedImprovement((self.processes[0],), float(self.processes[0].y.min())))
        if self.failure_model is not None and not self.failure_model.allows_probe:
            terms = [CompressedTerm(term, self.config.compression_scale) for term in terms]
            terms.append(self.failure_model.build_barrier(self.config))
        return Acquisition(terms)

    def _build_limit_terms(self) -> list[Term]:
        limits, terms = self.assessment.outcome_models.suggestion_limits, list[Term]()
        if self.failure_model is not None and len(self.front):  # it already covers the binary outcomes
            limits = np.where(
                compute_binary_outcome_mask(self.assessment)[:, None], [-np.inf, np.inf], limits
            )
        for model, gp, bounds in zip(self.assessment.models, self.processes, limits, strict=True):
            if np.isfinite(bounds).any():
                low, high = (
                    float(model.warp_values(bound)) if np.isfinite(bound) else bound for bound in bounds
                )
                low = min(max(low, -2 * _MAX_WARPED_BOUND), _MAX_WARPED_BOUND) if math.isfinite(low) else low
                high = (
                    min(max(high, -_MAX_WARPED_BOUND), 2 * _MAX_WARPED_BOUND) if math.isfinite(high) else high
                )
                terms.append(IntervalProbability((gp,), low, high))
        return terms

    def _build_improvement_term(self) -> Term:
        problem, models = self.assessment.problem, self.assessment.models
        if (goal_count := problem.goal_count) > 1:
            return ExpectedHypervolume.build_from_front(
                self.processes[:goal_count],
                models[:goal_count],
                self.front,
                self._compute_reference_point(),
                self.config,
            )
        gp, incumbent = self.processes[0], float(models[0].warp_values(self.front[0])[0])
        if problem.strategy.acquisition == "pi":  # without a margin, PI takes infinitesimal steps
            margin = self.config.pi_margin_fraction * (float(np.median(models[0].gp.y)) - incumbent)
            return IntervalProbability((gp,), high=incumbent - max(gp.noise_variance**0.5, margin))
        return ExpectedImprovement((gp,), incumbent - _compute_plateau_margin(models[0].gp.y))

    def _compute_reference_point(self) -> Floats:
        config, models = self.config, self.assessment.models[: self.assessment.problem.goal_count]
        # A run that trades much of one goal for very little of another would inflate the reference point.
        scaled = (self.front - self.front.min(axis=0)) / (np.ptp(self.front, axis=0) + 1e-300)
        front = self.front[
            compute_nondominated_mask(scaled + config.min_trade_off * scaled.sum(axis=1, keepdims=True))
        ]
        nadir, ideal = front.max(axis=0), front.min(axis=0)
        medians = np.array([np.median(model.data.y[model.rows]) for model in models])
        min_ranges = config.min_front_range * np.array([model.value_span for model in models])
        margins = config.reference_margin * (len(models) - 1) * np.maximum(nadir - ideal, min_ranges)
        return np.maximum(nadir + margins, medians)

    def compute_expected_gain(self, X: Floats) -> float:
        """The expected improvement at the one row of `X`, in the goal's units. Infinite if undefined."""
        if len(self.front) != 1 or self.assessment.problem.goal_count > 1:
            return np.inf
        model, best = self.assessment.models[0], self.front[0]
        improvement = ExpectedImprovement((self.processes[0],), float(model.warp_values(best)[0]))
        log_gain = Acquisition([improvement, *self._build_limit_terms()])(X)
        scale = model.data.scale
        log_slope = np.log(model.compute_slopes(best)) + scale.compute_log_slopes(scale.unscale_values(best))
        return math.exp(min(float((log_gain - log_slope)[0]), _MAX_LOG_GAIN))
