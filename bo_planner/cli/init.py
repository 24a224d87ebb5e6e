"""`bo-planner init`: write a campaign file, from an example or from a table of runs."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from bo_planner.cli.campaign_options import (
    DEFAULT_CAMPAIGN_PATH,
    CampaignPath,
)
from bo_planner.cli.printing import Printer
from bo_planner.cli.sheet_options import Encoding, Maximize, Minimize
from bo_planner.cli.syntax import format_message
lazy from bo_planner.config.drafting import draft_example, draft_from_sheet
lazy from bo_planner.tables import read_sheet
lazy from bo_planner.tables.layout import describe_exclusions, infer_layout


def init(
    campaign: CampaignPath = DEFAULT_CAMPAIGN_PATH,
    table: Annotated[
        Path | None, typer.Option("--from", metavar="TABLE", help="Draft the file from a sheet of runs.")
    ] = None,
    targets: Annotated[
        list[str] | None, typer.Option("--target", metavar="COL", help="The result to improve.")
    ] = None,
    maximize: Maximize = False,
    minimize: Minimize = False,
    inputs: Annotated[
        list[str] | None, typer.Option("--input", metavar="COL", help="Take only these as parameters.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The workbook's sheet.")] = None,
    encoding: Encoding = None,
) -> None:
    """Write a commented campaign file to edit."""
    if campaign.suffix != ".toml":
        raise ValueError(f"{campaign} must end in .toml. To draft it from a table, add --from TABLE.")
    if (maximize and minimize) or ((table or targets) and not (targets and (maximize or minimize))):
        raise ValueError("Name the result with --target, and give either --maximize or --minimize.")
    if table is None and (inputs or sheet or encoding):
        raise ValueError("--input, --sheet and --encoding are about a table. Name it with --from.")
    printer, direction = Printer(), "minimize" if minimize else "maximize"
    if table is None:
        text = draft_example(targets or ["yield"], direction)
        notes, next_arguments = list[str](), ["ask", str(campaign)]
    else:
        text, notes, options = _draft_from_table(
            table, sheet, encoding, targets or [], direction, inputs or []
        )
        next_arguments = ["import", str(campaign), str(table), *options]
    try:
        with campaign.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise FileExistsError(f"{campaign} exists already. Choose another name, or move it away.") from None
    except OSError as error:
        raise OSError(f"{campaign} cannot be written: {error.strerror}. Choose another path.") from None
    for note in notes:
        printer.print_note(note)
    printer.print_note(
        f"Wrote {campaign}. Check its goal and ranges, then: bo-planner {shlex.join(next_arguments)}"
    )


def _draft_from_table(
    table: Path,
    sheet: str | None,
    encoding: str | None,
    targets: list[str],
    direction: str,
    inputs: list[str],
) -> tuple[str, list[str], list[str]]:
    """Return the file's text, notes on the inferred layout, and the options needed to import the table."""
    parsed_sheet = read_sheet(table, sheet, targets, encoding)
    layout = infer_layout(parsed_sheet, targets, inputs)
    text = draft_from_sheet(parsed_sheet, layout, targets, direction)
    notes = [
        *map(format_message, parsed_sheet.notes),
        f"Parameters, over the ranges in {parsed_sheet.source}: {', '.join(layout.parameters)}.",
        *(f"A mixture: {mixture}." for mixture in layout.mixtures),
        *map(format_message, describe_exclusions(layout.exclusion_reasons)),
        *map(format_message, layout.warnings),
    ]
    options = ["--sheet", sheet] if sheet else []
    options += ["--encoding", encoding] if encoding else []
    return text, notes, options + ["--ignore-ids"] * (parsed_sheet.find_column("id") is not None)
