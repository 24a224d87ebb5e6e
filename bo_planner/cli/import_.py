"""`bo-planner import`: import a sheet into a campaign."""

from pathlib import Path
from typing import Annotated

import typer

from bo_planner.cli.campaign_options import (
    CampaignPath,
    open_campaign,
)
from bo_planner.cli.printing import JsonFlag, Printer
from bo_planner.cli.sheet_options import Encoding
from bo_planner.cli.syntax import COMMAND_SYNTAX, format_message
lazy from bo_planner.history.display import format_counts
lazy from bo_planner.sheets.importing import apply_sheet, parse_sheet


def import_(
    campaign: CampaignPath,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV, TSV or xlsx file.")],
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The workbook's sheet.")] = None,
    encoding: Encoding = None,
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="The first goal's column, if it has another name.")
    ] = None,
    diagnostics: Annotated[
        list[str] | None, typer.Option("--diagnostic", metavar="COL", help="A column of diagnostics.")
    ] = None,
    batch: Annotated[str | None, typer.Option(metavar="COL", help="The plate, day or machine.")] = None,
    ignore_ids: Annotated[
        bool, typer.Option("--ignore-ids", help="The id column is not this campaign's.")
    ] = False,
    force: Annotated[
        bool,
        typer.Option("--force", help="Take cells that look out of date, or far from the run's settings."),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Read results, corrections and runs made elsewhere from a sheet: all of it, or nothing."""
    printer, (file, planner) = Printer(as_json), open_campaign(campaign)
    parsed = parse_sheet(
        planner,
        table,
        sheet_name=sheet,
        encoding=encoding,
        target=target,
        diagnostics=diagnostics or [],
        batch=batch,
        ignore_ids=ignore_ids,
    )
    if planner.path is None and not dry_run:  # a new campaign is stored only once the sheet is valid
        planner = file.open_planner()
    result = apply_sheet(planner, parsed, force=force, dry_run=dry_run)
    for note in parsed.sheet.notes:
        printer.print_note(format_message(note))
    if unread := ", ".join(map(repr, result.unread_columns)):
        printer.print_note(f"Columns not read: {unread}. To read one, see --diagnostic and --batch.")
    rows = [
        {"row": row.row, "id": row.id, "action": row.action, "detail": row.format_detail(COMMAND_SYNTAX)}
        for row in result.rows
    ]
    printer.print_result([row for row in rows if as_json or row["detail"]])
    counts = format_counts(result.counts)
    printer.print_note(f"{result.source}: {counts or 'no rows'}." + " Nothing was stored." * dry_run)
