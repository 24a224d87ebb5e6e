"""The fields of a run, and their column headers."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bo_planner.engine import RunState
from bo_planner.history import Campaign, Record
from bo_planner.history.column_names import assign_column_names
from bo_planner.history.display import format_value
from bo_planner.tables.cells import fold_text

type Field = tuple[str, str]  # (kind, name); the name is empty for built-in columns
ID, BATCH, VERDICT, NOTE, STATUS = ((kind, "") for kind in ("id", "batch", "verdict", "note", "status"))
TEACH: Field = ("teach", "")  # "no" for a run that was rejected with teach=False
COMPUTED_COLUMNS = ("estimate", "repeat_of", "reason")  # exported, and never imported


def build_headers(
    campaign: Campaign, records: Sequence[Record], extra_diagnostics: Iterable[str] = ()
) -> dict[Field, str]:
    """Return each field's header, in column order. A name that collides is prefixed with its kind."""
    diagnostics = (name for record in records for name in record.diagnostics)
    names_by_kind: dict[str, Iterable[str]] = {
        "parameter": campaign.space.parameters,
        "outcome": campaign.outcomes,
        "diagnostic": dict.fromkeys(
            [*(limit.name for limit in campaign.valid), *diagnostics, *extra_diagnostics]
        ),
    }
    built_in = {
        field: field[0]
        for field in (BATCH, VERDICT, TEACH, NOTE, STATUS, *((kind, "") for kind in COMPUTED_COLUMNS))
    }
    reserved = {"id", *built_in.values()}
    headers = {ID: "id"} | assign_column_names(names_by_kind, lambda name: fold_text(name) in reserved)
    return headers | {("noise", name): f"noise of {name}" for name in campaign.outcomes} | built_in


def extract_fields(record: Record, campaign: Campaign | None = None) -> dict[Field, Any]:
    """Return a record's stored values. With `campaign`, the missing outcomes of a failed run are NaN."""
    outcomes = campaign.outcomes if campaign and has_failed(record, campaign) else ()
    names_by_kind = {
        "parameter": record.params,
        "outcome": {**dict.fromkeys(outcomes, math.nan), **record.outcomes},
        "diagnostic": record.diagnostics,
        "noise": record.noise,
    }
    built_in = {
        BATCH: record.batch,
        VERDICT: record.ruling and ("accepted" if record.ruling.accepted else "rejected"),
    }
    fields = {(kind, name): value for kind, values in names_by_kind.items() for name, value in values.items()}
    return fields | {field: value for field, value in built_in.items() if value}


def has_failed(record: Record, campaign: Campaign) -> bool:
    return record.kind == RunState.FAILED or (
        record.kind == RunState.TOLD and bool(campaign.describe_failure(record))
    )


def select_fields(kind: str, fields: Mapping[Field, Any]) -> dict[str, Any]:
    return {name: value for (field_kind, name), value in fields.items() if field_kind == kind}


def describe_edits(old: Mapping[Field, Any], edits: Mapping[Field, Any]) -> str:
    def describe_edit(field: Field, value: Any) -> str:
        kind, name = field
        before, after = format_value(old.get(field)), format_value(value)
        change = (
            f"{old[field]!r} -> {value!r}" if before == after else f"{before} -> {after}" if before else after
        )
        return f"{f'noise of {name}' if kind == 'noise' else name or kind} {change}"

    return ", ".join(describe_edit(*edit) for edit in edits.items())
