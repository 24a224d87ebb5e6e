"""Write a campaign's runs as a sheet that an import reads back without loss."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bo_planner.history import Campaign, CampaignSnapshot, Record, Run
from bo_planner.sheets.fields import (
    COMPUTED_COLUMNS,
    ID,
    NOTE,
    STATUS,
    TEACH,
    Field,
    build_headers,
    extract_fields,
)
from bo_planner.space import Choice
from bo_planner.tables import write_sheet
from bo_planner.tables.labels import label_choices


def write_blank_sheet(path: Path, campaign: Campaign, records: Sequence[Record], runs: Sequence[Run]) -> None:
    """Write the parameters of `runs`, with empty cells for outcomes and diagnostics."""
    kinds = ("id", "parameter", "outcome", "diagnostic", "batch", "note")
    columns = {field: name for field, name in build_headers(campaign, records).items() if field[0] in kinds}
    rows = [{ID: run.id} | _format_cells(records[run.id], campaign) for run in runs]
    write_sheet(path, *_build_table(columns, rows), overwrite=True)


def build_export_table(snapshot: CampaignSnapshot) -> tuple[list[str], list[list[Any]]]:
    columns = build_headers(snapshot.campaign, snapshot.records)
    # The prefix identifies the column to a campaign that does not have this diagnostic yet.
    columns |= {field: " ".join(field) for field in columns if field[0] == "diagnostic"}
    if not any(record.noise for record in snapshot.records):
        columns = {field: name for field, name in columns.items() if field[0] != "noise"}
    rows = [
        {ID: run.id, NOTE: record.effective_note, STATUS: run.status}
        | _format_cells(record, snapshot.campaign)
        | {(name, ""): getattr(run, name) for name in COMPUTED_COLUMNS}
        for run, record in zip(snapshot.runs, snapshot.records, strict=True)
    ]
    if not any(TEACH in row for row in rows):
        del columns[TEACH]
    return _build_table(columns, rows)


def _format_cells(record: Record, campaign: Campaign) -> dict[Field, Any]:
    """Return the record's fields in a form that survives a round trip through a sheet."""
    cells = extract_fields(record)
    for name, value in record.params.items():
        if isinstance(parameter := campaign.space.parameters[name], Choice) and isinstance(value, str):
            cells["parameter", name] = label_choices(parameter.choices)[parameter.choices.index(value)]
    cells |= {("diagnostic", name): "nan" for name, value in record.diagnostics.items() if math.isnan(value)}
    if record.ruling and not record.ruling.teaches:
        cells[TEACH] = "no"
    return cells


def _build_table(
    columns: dict[Field, str], rows: list[dict[Field, Any]]
) -> tuple[list[str], list[list[Any]]]:
    return list(columns.values()), [[row.get(field) for field in columns] for row in rows]
