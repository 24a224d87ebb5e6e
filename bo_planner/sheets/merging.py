"""Apply a sheet's rows to a campaign. The operation is idempotent."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bo_planner.engine import RunState
from bo_planner.errors import prefix_error_location
from bo_planner.history import Record
from bo_planner.history.record import Change
from bo_planner.sheets.fields import (
    BATCH,
    VERDICT,
    Field,
    describe_edits,
    extract_fields,
    has_failed,
    select_fields,
)
from bo_planner.sheets.matching import (
    check_edits_without_ids,
    check_id_matches,
    match_rows_by_content,
    match_rows_by_id,
)
from bo_planner.sheets.precedence import SheetVersion, select_edits
from bo_planner.sheets.reading import Row
from bo_planner.sheets.results import ImportedRow
from bo_planner.sheets.scaling import match_stored_scale
from bo_planner.sheets.store import RunStore


def merge_rows(store: RunStore, rows: Sequence[Row], version: SheetVersion, force: bool) -> list[ImportedRow]:
    """Apply `rows` to `store`. The caller holds a transaction."""
    campaign, histories = store.campaign, dict[int, list[Change]]()
    for change in store.history():
        histories.setdefault(change.record.id, []).append(change)
    rows = match_stored_scale(rows, histories, campaign, force)
    runs = match_rows_by_id(rows, histories)
    if not force:
        check_id_matches(runs, histories, campaign)
    matched_ids = set(runs.values())
    unmatched_histories = {run: changes for run, changes in histories.items() if run not in matched_ids}
    runs |= match_rows_by_content([row for row in rows if row not in runs], unmatched_histories, campaign)
    if not force:
        check_edits_without_ids(rows, runs, histories, campaign, version.source)
    imported_rows = []
    for row in rows:
        if row not in runs:
            _check_complete(store, row)
        with prefix_error_location(row.location, source=row.source, row=row.number):
            imported_rows.append(
                _update_run(store, row, histories[runs[row]], version, force)
                if row in runs
                else _add_run(store, row)
            )
    return imported_rows


def _check_complete(store: RunStore, row: Row) -> None:
    for name in store.campaign.space.parameters if select_fields("outcome", row.fields) else ():
        if (field := ("parameter", name)) not in row.fields:
            template = "a row without an id is a new run, and needs {name!r}. Fill in that or the id."
            raise row.build_error(
                "missing_parameter", template, field if field in row.columns else None, name=name
            )


def _get_details(row: Row, fields: dict[Field, Any]) -> dict[str, Any]:
    diagnostics = row.text_diagnostics | select_fields("diagnostic", fields)
    return {"diagnostics": diagnostics, "noise": select_fields("noise", fields), "batch": fields.get(BATCH)}


def _reject_if_marked_failed(row: Row) -> Row:
    """Reject a row with a failed status and a finite result, so that the result is stored but not modeled."""
    if not row.is_marked_failed or row.has_failed_outcome or VERDICT in row.fields:
        return row
    note = row.note or f"its status is {row.status!r}"
    return replace(row, fields=row.fields | {VERDICT: "rejected"}, note=note, teaches=False)


def _add_run(store: RunStore, row: Row) -> ImportedRow:
    if not (outcomes := select_fields("outcome", row.fields)):
        return ImportedRow(row.number, None, "skipped", (f"It has no {store.campaign.first_goal}.",))
    row = _reject_if_marked_failed(row)
    run = store.add(select_fields("parameter", row.fields), outcomes, **_get_details(row, row.fields))
    if not _apply_verdict(store, run.id, row.fields.get(VERDICT), row):
        _store_note(store, run.id, row.note if row.is_exported or row.has_failed_outcome else "")
    action = "added as failed" if row.has_failed_outcome else "added"
    return ImportedRow(row.number, run.id, action, _describe_row(store, row))


def _update_run(
    store: RunStore, row: Row, changes: Sequence[Change], version: SheetVersion, force: bool
) -> ImportedRow:
    record, campaign = changes[-1].record, store.campaign
    if not any(has_failed(change.record, campaign) for change in changes):
        row = _reject_if_marked_failed(row)
    old = extract_fields(record, campaign)
    edits, conflicts = select_edits(row, changes, campaign, version, force)
    new, is_pending = old | edits, record.kind == RunState.PENDING
    if is_pending and row.is_cancelled:
        store.cancel(record.id, row.note)
        return ImportedRow(row.number, record.id, "cancelled", (row.note,) if row.note else ())
    if not select_fields("outcome", new):
        notes = (f"Nothing is stored until it has a {campaign.first_goal}.",) if edits else ()
        return ImportedRow(row.number, record.id, "still pending" if is_pending else "unchanged", notes)
    action = _store_result(store, row, record, edits) if edits.keys() - {VERDICT} else "unchanged"
    verdict = None if VERDICT in conflicts else row.fields.get(VERDICT)
    if _apply_verdict(store, record.id, verdict, row) and action == "unchanged":
        action = str(verdict)
    changed = describe_edits(old, {field: cell for field, cell in edits.items() if field in old})
    is_verdict_dropped = record.ruling is not None and store.record(record.id).ruling is None
    details = [
        changed and f"{changed}.",
        "Your verdict was on the old result, and is dropped." * is_verdict_dropped,
        *(_describe_row(store, row) if edits else ()),
    ]
    return ImportedRow(row.number, record.id, action, tuple(filter(None, details)), tuple(conflicts.values()))


def _store_result(store: RunStore, row: Row, record: Record, edits: dict[Field, Any]) -> str:
    fields = extract_fields(record) | edits
    params, details = select_fields("parameter", fields), _get_details(row, fields)
    outcomes = select_fields("outcome", edits)
    if record.kind != RunState.PENDING:
        if record.kind == RunState.FAILED and not outcomes:
            outcomes = dict.fromkeys(store.campaign.outcomes, math.nan)
        store.correct(record.id, outcomes, params=params, **details)
        if _has_only_nan(store.record(record.id).outcomes):
            _store_note(store, record.id, row.note or record.note)
        return "corrected"
    if not _has_only_nan(outcomes):
        store.tell(record.id, outcomes, params=params, **details)
        return "failed" if row.has_failed_outcome else "told"
    store.fail(record.id, row.note, params=params, diagnostics=details["diagnostics"], batch=details["batch"])
    return "failed"


def _has_only_nan(outcomes: Mapping[str, float]) -> bool:
    return all(map(math.isnan, outcomes.values()))


def _store_note(store: RunStore, run: int, note: str) -> None:
    """`add` and `correct` take no note. For a run with no outcome, the note is the reason for its failure."""
    if note and (record := store.record(run)).ruling is None:
        if _has_only_nan(record.outcomes):
            record = replace(record, kind=RunState.FAILED, outcomes={})
        store.put(replace(record, note=note))


def _apply_verdict(store: RunStore, run: int, verdict: str | None, row: Row) -> bool:
    """Set the run's verdict, and return whether its record changed."""
    if verdict is None or extract_fields(store.record(run)).get(VERDICT) == verdict:
        return False
    if verdict == "accepted":
        store.accept(run, row.note)
    else:
        store.reject(run, row.note, teach=row.teaches)
    return True


def _describe_row(store: RunStore, row: Row) -> tuple[str, ...]:
    notes = [
        f"Its {name} is the text {text!r}, which is not screened."
        for name, text in row.text_diagnostics.items()
    ]
    if row.is_marked_failed and row.fields.get(VERDICT) == "rejected":
        notes.append(f"Its status is {row.status!r}, so its result is stored as rejected.")
    space = store.campaign.space
    point = np.array([space.encode(select_fields("parameter", row.fields))])
    if not np.isnan(point).any() and (violation := space.describe_violation(point[0])):
        notes.append(f"It informs the model, but {violation}, so it is never recommended.")
    return tuple(notes)
