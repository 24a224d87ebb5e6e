"""Propose the next runs: a repeat, a space-filling point, or the maximizer of the acquisition."""

from collections.abc import Mapping, Sequence

import numpy as np

from bo_planner.acquisition import Exclusion, maximize_acquisition, select_space_filling_point
from bo_planner.acquisition.refinement import refine_optimum
from bo_planner.arrays import Floats
from bo_planner.blas import limit_blas_threads
from bo_planner.engine.acquisition_builder import AcquisitionFactory
from bo_planner.engine.assessment import Assessment
from bo_planner.engine.inputs import RunState
from bo_planner.engine.proposal import Proposal
from bo_planner.engine.redundancy import build_redundancy_test
from bo_planner.engine.repeats import RepeatScheduler
from bo_planner.engine.state import WarmState
from bo_planner.errors import SpaceExhausted
from bo_planner.screen.config import SCREEN_CONFIG
from bo_planner.space import Domain


@limit_blas_threads()
def propose_runs(
    assessment: Assessment,
    stream: int,
    count: int = 1,
    fixed: Mapping[int, float] = {},
    shared: Sequence[int] = (),
) -> tuple[list[Proposal], WarmState]:
    """Return up to `count` proposals, and the state to save. `stream` must differ from one ask to the next.

    The first proposal sets the `shared` coordinates for the others.
    """
    problem = assessment.problem
    generator = _ProposalGenerator(assessment, np.random.default_rng([problem.strategy.seed, stream]))
    domain, proposals = Domain(problem.space, fixed), list[Proposal]()
    while len(proposals) < count:
        try:
            proposals.append(generator.propose_run(domain))
        except SpaceExhausted:
            if not proposals:
                raise
            break
        if shared and len(proposals) == 1:
            shared_coordinates = {column: float(proposals[0].point[column]) for column in shared}
            domain = Domain(domain.space, {**shared_coordinates, **fixed})
    return proposals, generator.build_warm_state()


def _has_usable_model(assessment: Assessment) -> bool:
    """Whether enough runs are kept, and show enough signal, for the acquisition to be informative."""
    problem, config = assessment.problem, assessment.problem.strategy.search
    kept_count = assessment.classification.kept_mask.sum()
    # If most runs fail, use the model as soon as one can be fitted.
    is_overdue = assessment.history.finished_mask.sum() >= 2 * problem.initial_run_count
    if kept_count < (2 if is_overdue else max(problem.initial_run_count // 2, 2)):
        return False
    processes = [model.gp for model in assessment.models]
    if not any(np.ptp(gp.y) for gp in processes):
        return False
    if np.isfinite(problem.limits).any() or kept_count < config.flat_min_runs_per_parameter * len(
        problem.space.parameters
    ):
        return True
    return not all(
        gp.factor.prior_variance < config.flat_max_signal_to_noise
        and gp.log_signal_odds < config.flat_max_log_signal_odds
        for gp in processes
    )


def _is_optimum_noisy(assessment: Assessment) -> bool:
    """Whether a single goal has established noise. Under misfit, runs near the best resolve its structure."""
    if assessment.problem.goal_count > 1 or not len(rows := assessment.incumbents.ranked_rows):
        return False
    fraction = assessment.outcome_models.established_noises[0].noise_fractions[rows[0]]
    return bool(fraction > assessment.problem.strategy.search.min_refinement_noise_fraction)


class _ProposalGenerator:
    """Proposes runs sequentially, treating the earlier proposals as pending."""

    def __init__(self, assessment: Assessment, rng: np.random.Generator) -> None:
        history = assessment.history
        self.assessment, self.config, self.rng = assessment, assessment.problem.strategy.search, rng
        self.repeats, self.factory = RepeatScheduler(assessment, rng), AcquisitionFactory(assessment)
        self.pending_points = history.points[history.kind == RunState.PENDING]
        self.has_model = _has_usable_model(assessment)
        self.expected_gain: float | None = None  # of the first maximizer; infinite if undefined

    def propose_run(self, domain: Domain) -> Proposal:
        proposal = self.repeats.propose_priority_repeat(domain) or self._propose_new_point(domain)
        self.pending_points = np.vstack([self.pending_points, proposal.point])
        return proposal

    def build_warm_state(self) -> WarmState:
        failure_model, gains = self.factory.failure_model, tuple[float, ...]()
        if self.expected_gain is not None and np.isfinite(self.expected_gain):
            gains = (*self.assessment.warm.gains, self.expected_gain)[-self.config.gain_history_length :]
        return WarmState(
            self.assessment.screening.state, failure_model.state if failure_model else None, gains
        )

    def _propose_new_point(self, domain: Domain) -> Proposal:
        space, exclusion = domain.space, self._build_exclusion()
        if not self.has_model or len(exclusion.points) < self.assessment.problem.initial_run_count:
            # While nearly every run fails, fill the space outside the failure region.
            failure_model = self.factory.failure_model
            compute_penalty = failure_model.predict_failure_probability if failure_model else None
            return Proposal(
                select_space_filling_point(domain, exclusion, self.rng, self.config, compute_penalty)
            )
        builder = self.factory.create_builder(domain, self.pending_points, self._sample_genuine_rows())
        anchors, redundancy_test = (
            self._select_anchors(builder.assessment),
            build_redundancy_test(builder.assessment),
        )
        acquisition = builder.acquisition()
        point = maximize_acquisition(
            acquisition, domain, exclusion, anchors, self.rng, self.config, redundancy_test
        )
        if self.expected_gain is None:
            X = space.compute_features(space.mask_inactive_parameters(point[None]))
            self.expected_gain = np.inf if domain.fixed else builder.compute_expected_gain(X)
        if repeat := self.repeats.propose_replacement(point, domain):
            return repeat
        if _is_optimum_noisy(builder.assessment):
            ranked_points = self.assessment.history.points[builder.assessment.incumbents.ranked_rows]
            point = refine_optimum(
                point, acquisition, domain, exclusion, ranked_points, self.rng, self.config
            )
        return Proposal(point)

    def _sample_genuine_rows(self) -> tuple[int, ...]:
        """Take each improving suspect as genuine with its posterior probability."""
        assessment = self.assessment
        rows = np.flatnonzero(assessment.unresolved_improving_mask & assessment.classification.suspect_mask)
        return tuple(
            row
            for row in rows.tolist()
            if self.rng.random() < assessment.screening.get_genuine_probability(row)
        )

    def _build_exclusion(self) -> Exclusion:
        history = self.assessment.history
        # A false best is absent from the model, and a deterministic objective would repeat it nearby.
        false_best_mask = self.assessment.compute_improving_mask(self.assessment.classification.excluded_mask)
        finished_radii = SCREEN_CONFIG.replicate_step * false_best_mask[history.finished_mask]
        radii = np.concatenate(
            [finished_radii, np.full(len(self.pending_points), self.config.pending_radius)]
        )
        points = np.concatenate([history.points[history.finished_mask], self.pending_points])
        return Exclusion(self.assessment.problem.space, points, radii, self.config)

    def _select_anchors(self, assessment: Assessment) -> Floats:
        """The points to search around. With one goal, the best run makes up half of them."""
        incumbents = assessment.incumbents
        if assessment.problem.goal_count > 1 and len(incumbents.rows):
            rows = self.rng.permutation(incumbents.rows)
        elif len(incumbents.eligible_rows):
            rows = incumbents.ranked_rows[: self.config.anchor_count]
            rows = np.concatenate([rows, rows[:1].repeat(len(rows) - 1)])
        else:
            rows = self.rng.permutation(np.flatnonzero(assessment.classification.kept_mask))
        return assessment.history.points[rows]
