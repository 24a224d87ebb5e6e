"""`bo-planner screen`: list the anomalous rows of a sheet, with reasons."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from bo_planner.cli.printing import JsonFlag, Printer
from bo_planner.cli.sheet_options import SheetOptions, expand_sheet_options
lazy from bo_planner.cli.sheet_notes import format_row_counts, print_layout
lazy from bo_planner.report import validate_report_path


@expand_sheet_options
def screen(
    options: SheetOptions,
    report: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Also write a page with plots, as .html.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Say which rows of a sheet look wrong, and why."""
    if report is not None:
        validate_report_path(report)
    screening = options.screen_table()
    if report is not None:
        report = screening.write_report(report, _format_suggest_command(options))
    printer = Printer(as_json)
    print_layout(printer, screening, bool(options.inputs))
    printer.print_note(format_row_counts(screening))
    if not screening.snapshot.assessment.is_screened:
        printer.print_note("There are too few results to tell a wrong one, unless it is far out.")
    rows = [row for row in screening.rows if as_json or (row.reason and row.status != "pending")]
    if rows and not as_json:
        printer.print_note()
    printer.print_result([vars(row) for row in rows], ["row", "status", "value", "reason"])
    if report is not None:
        printer.print_note(f"Wrote {report}")


def _format_suggest_command(options: SheetOptions) -> str:
    pairs = [
        ("--target", options.target),
        *(("--input", name) for name in options.inputs or ()),
        *(("--diagnostic", name) for name in options.diagnostics or ()),
        ("--batch", options.batch),
        ("--sheet", options.sheet),
        ("--encoding", options.encoding),
    ]
    arguments = [argument for name, value in pairs if value is not None for argument in (name, value)]
    direction = f"--{options.goal}" if options.goal else "--maximize (or --minimize)"
    return f"{shlex.join(['bo-planner', 'suggest', str(options.table), *arguments])} {direction}"
