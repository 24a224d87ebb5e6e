"""The two phases of an import: validate every cell, then apply all rows in one transaction."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from bo_planner.sheets.merging import merge_rows
from bo_planner.sheets.precedence import SheetVersion
from bo_planner.sheets.reading import Row, find_columns, read_rows
from bo_planner.sheets.results import ImportResult
from bo_planner.sheets.store import RunStore, discard_changes
from bo_planner.tables import Sheet, read_sheet


@dataclass(frozen=True, eq=False)
class ParsedSheet:
    path: Path
    sheet: Sheet
    rows: list[Row]
    unread_columns: tuple[str, ...]


def parse_sheet(
    store: RunStore,
    path: str | PathLike[str],
    *,
    sheet_name: str | None,
    encoding: str | None,
    target: str | None,
    diagnostics: Sequence[str],
    batch: str | None,
    ignore_ids: bool,
) -> ParsedSheet:
    path = Path(path).expanduser()
    sheet = read_sheet(path, sheet_name, ["id", target or store.campaign.first_goal], encoding)
    columns = find_columns(sheet, store, target, diagnostics, batch, ignore_ids)
    unread_columns = tuple(column.name for column in sheet.columns if column not in columns.values())
    return ParsedSheet(path, sheet, read_rows(sheet, columns, store.campaign), unread_columns)


def apply_sheet(store: RunStore, parsed: ParsedSheet, *, force: bool, dry_run: bool) -> ImportResult:
    version = SheetVersion.from_path(parsed.path, store.path)
    with discard_changes(store) if dry_run else nullcontext(), store.transaction(version.source):
        rows = merge_rows(store, parsed.rows, version, force)
    return ImportResult(
        parsed.sheet.source, tuple(rows), parsed.unread_columns, tuple(map(str, parsed.sheet.notes))
    )
