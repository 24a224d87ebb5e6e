"""Decide when a suggestion repeats an earlier run, and at which point."""

import numpy as np

from bo_planner.arrays import Floats, Ints
from bo_planner.engine.assessment import Assessment
from bo_planner.engine.inputs import RunState
from bo_planner.engine.proposal import Proposal
from bo_planner.engine.verification import find_audit_rows, find_unverified_best
from bo_planner.gp.kernels import compute_squared_distances
from bo_planner.screen import draw_repeat_points
from bo_planner.screen.config import SCREEN_CONFIG
from bo_planner.space import Domain

_ROUNDING_TOLERANCE = 1e-11


class RepeatScheduler:
    """Proposes the repeats of one ask. An original run has at most one pending repeat."""

    def __init__(self, assessment: Assessment, rng: np.random.Generator) -> None:
        history, strategy = assessment.history, assessment.problem.strategy
        self.assessment, self.history, self.config, self.rng = assessment, history, strategy.search, rng
        repeat_mask = history.repeat_of >= 0
        self.pending_originals = history.repeat_of[repeat_mask & (history.kind == RunState.PENDING)].tolist()
        repeat_count = int((repeat_mask & (history.kind != RunState.CANCELLED)).sum())
        budget = self.config.base_repeat_budget + self.config.repeat_budget_fraction * len(history)
        self.remaining_budget = budget - repeat_count if strategy.screen.confirm else 0

    def propose_priority_repeat(self, domain: Domain) -> Proposal | None:
        """A repeat that precedes any new point: of a suspect, a drifted group or an unverified best run."""
        assessment, replication = self.assessment, self.assessment.replication
        if not assessment.classification.suspect_mask.any():
            repeat = self._propose_first_feasible(find_unverified_best(assessment), domain)
            return repeat or self._propose_noise_replicate(domain)
        rows = np.flatnonzero(assessment.unresolved_improving_mask | replication.conflict_mask)
        for group in replication.groups:
            pending_count = group.repeat_source_mask[self.pending_originals].sum()
            if group.cross_group_replicate_count + pending_count < self.config.max_repeats:
                rows = np.union1d(
                    rows, np.setdiff1d(np.flatnonzero(group.repeat_source_mask), self.history.repeat_of)
                )
        return self._propose_first_feasible(
            rows[np.argsort(assessment.outcome_models.values[rows, 0])], domain
        )

    def propose_replacement(self, point: Floats, domain: Domain) -> Proposal | None:
        """A repeat that is more informative than a new run at `point`."""
        return self._propose_nearby_repeat(point, domain) or self._propose_audit(point, domain)

    def _propose_noise_replicate(self, domain: Domain) -> Proposal | None:
        """An exact repeat that distinguishes noise from misfit, if the recommendation depends on that."""
        assessment, history = self.assessment, self.history
        if self.pending_originals or self.remaining_budget < 1 or not assessment.is_screened:
            return None
        # The runs that follow a new best usually resolve it without a replicate.
        told_rows = np.flatnonzero(history.kind == RunState.TOLD)
        rows = assessment.recommendation.contested_rows
        rows = rows[len(told_rows) - np.searchsorted(told_rows, rows) > self.config.noise_replicate_delay]
        for row in rows.tolist():
            original_row, point = int(history.original_rows[row]), np.nan_to_num(history.points[row])
            if np.count_nonzero(history.repeat_of == original_row) <= self.config.max_repeats:
                feasible = self._project_candidates(point, point[None], domain)
                if len(feasible) and np.abs(feasible[0] - point).max() < _ROUNDING_TOLERANCE:
                    return self._reserve_repeat(feasible[0], original_row)
        return None

    def _propose_nearby_repeat(self, point: Floats, domain: Domain) -> Proposal | None:
        """A repeat of an excluded run that is at most half as far from `point` as any modeled run.

        It costs no extra run. If the excluded value is genuine, the two agree and both enter the model.
        """
        assessment = self.assessment
        rows = np.flatnonzero(
            assessment.replication.repeatable_mask & ~assessment.classification.diverged_mask
        )
        if not len(rows) or not assessment.models:
            return None
        factor, space = assessment.models[0].gp.factor, domain.space
        scaled = factor.scale_inputs(space.compute_features(space.mask_inactive_parameters(point[None])))
        squared_distances = compute_squared_distances(scaled, factor.scale_inputs(assessment.X[rows]))[0]
        near_mask = squared_distances <= compute_squared_distances(scaled, factor.scaled_inputs).min() / 4
        return self._propose_first_feasible(rows[near_mask][np.argsort(squared_distances[near_mask])], domain)

    def _propose_audit(self, point: Floats, domain: Domain) -> Proposal | None:
        """A repeat of an unverified run, if a new run at `point` would be uninformative."""
        if self.remaining_budget < self.config.suspect_budget_fraction * len(self.history):
            return None
        return self._propose_first_feasible(find_audit_rows(self.assessment, point), domain)

    def _propose_first_feasible(self, rows: Ints, domain: Domain) -> Proposal | None:
        """A perturbed repeat of the first of `rows` that `domain` allows."""
        if not len(rows) or self.remaining_budget < 1:
            return None
        history, space = self.history, domain.space
        rows = rows[space.compute_dispensed_feasible_mask(history.points[rows])]
        for original_row in history.original_rows[rows].tolist():
            if original_row in self.pending_originals:
                continue
            points = np.nan_to_num(history.points[history.original_rows == original_row])
            candidates = draw_repeat_points(
                points, space.continuous_mask, self.rng, self.config.repeat_candidate_count
            )
            if len(candidates := self._project_candidates(points[0], candidates, domain)):
                # Projection may undo a perturbation, so take the candidate farthest from earlier replicates.
                distances = np.linalg.norm(candidates[:, None] - points, axis=2).min(axis=1)
                return self._reserve_repeat(candidates[distances.argmax()], original_row)
        return None

    def _project_candidates(self, point: Floats, candidates: Floats, domain: Domain) -> Floats:
        """The feasible projections of `candidates` that are near enough to `point` to count as repeats."""
        if domain.space.candidates is not None:
            all_points = domain.enumerate_points()
            return all_points[(all_points == point).all(axis=1)]
        projected = domain.project_to_feasible_set(candidates)
        # A value that was dispensed off its grid or its range is repeated at the nearest feasible value.
        tolerances = np.where(
            domain.free_mask & ~domain.space.continuous_mask, np.inf, self.config.max_dispensing_error
        )
        tolerances[list(domain.fixed)] = SCREEN_CONFIG.near_duplicate_radius
        return projected[(np.abs(projected - point) <= tolerances).all(axis=1)]

    def _reserve_repeat(self, point: Floats, original_row: int) -> Proposal:
        self.pending_originals.append(original_row)
        self.remaining_budget -= 1
        return Proposal(point, original_row)
