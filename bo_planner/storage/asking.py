"""Ask for runs with optimistic concurrency, so that no write lock is held while the model is fitted."""

from collections.abc import Sequence

from bo_planner.engine import WarmState, propose_runs
from bo_planner.errors import check_option
from bo_planner.history import CampaignSnapshot, Record
from bo_planner.history.edits import Params, create_batch_label
from bo_planner.storage.journal import Journal

_MAX_OPTIMISTIC_ATTEMPTS = 3  # the next holds the lock, so that fast processes cannot starve a slow one

type Suggestion = tuple[Params, int | None]  # the parameters, and the run that they repeat


def ask_runs(
    journal: Journal, count: int, fixed: Params, shared: Sequence[str], batched: bool
) -> list[Record]:
    """Suggest, and store the runs as pending.

    Results that arrive during the fit count as told just after this ask. Another ask, a correction or an
    override changes the warm state, and then the suggestions are recomputed.
    """
    with journal.lock:
        for _ in range(_MAX_OPTIMISTIC_ATTEMPTS):
            snapshot = journal.review()
            journal.run_table.check_capacity(count)
            suggestions, warm = _compute_suggestions(snapshot, count, fixed, shared)
            with journal.transaction():
                if journal.warm is snapshot.assessment.warm:
                    return _store_pending_runs(journal, suggestions, warm, batched)
        with journal.transaction():
            return _store_pending_runs(
                journal, *_compute_suggestions(journal.review(), count, fixed, shared), batched
            )


def _compute_suggestions(
    snapshot: CampaignSnapshot, count: int, fixed: Params, shared: Sequence[str]
) -> tuple[list[Suggestion], WarmState]:
    space = snapshot.campaign.space
    fixed_values = space.validate_params(fixed, partial=True)
    for name in shared:
        check_option("A shared parameter", name, space.parameters)
    columns = [list(space.parameters).index(name) for name in shared]
    exact_values = fixed_values if space.candidates is None else {}  # a candidate keeps its listed values
    proposals, warm = propose_runs(
        snapshot.assessment, len(snapshot.records), count, space.encode_fixed_params(fixed_values), columns
    )
    return [(space.decode(proposal.point) | exact_values, proposal.repeat_of) for proposal in proposals], warm


def _store_pending_runs(
    journal: Journal, suggestions: list[Suggestion], warm: WarmState, batched: bool
) -> list[Record]:
    records = journal.run_table.records
    first_id, label = len(records), create_batch_label(records) if batched else None
    for row, (params, repeat_of) in enumerate(suggestions, start=first_id):
        journal.put("asked", Record(row, params, batch=label, repeat_of=repeat_of))
    journal.warm = warm
    return records[first_id:]
