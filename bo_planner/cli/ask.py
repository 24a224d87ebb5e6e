"""`bo-planner ask`: suggest runs, and optionally write them to a sheet."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from bo_planner.cli.campaign_options import (
    DEFAULT_CAMPAIGN_PATH,
    CampaignPath,
    open_campaign,
    parse_params,
)
from bo_planner.cli.printing import JsonFlag, Printer
from bo_planner.cli.run_output import print_runs
from bo_planner.errors import prefix_error_location
lazy from bo_planner.config.budget import ask_within_budget
lazy from bo_planner.history.snapshot import build_pending_run
lazy from bo_planner.sheets.exporting import write_blank_sheet
lazy from bo_planner.tables import write_sheet


def ask(
    campaign: CampaignPath = DEFAULT_CAMPAIGN_PATH,
    count: Annotated[int, typer.Option("-n", metavar="N", min=1, help="Runs to make together.")] = 1,
    out: Annotated[Path | None, typer.Option(metavar="SHEET", help="A new .csv, .tsv or .xlsx file.")] = None,
    fixed: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Hold a setting.")] = None,
    shared: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A setting that all the runs have in common.")
    ] = None,
    pending: Annotated[
        bool, typer.Option("--pending", help="List the runs that wait for a result, and plan no more.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Plan a campaign's next runs, and write a sheet for their results."""
    if pending and (count > 1 or fixed or shared):
        raise ValueError("--pending plans nothing new, so leave out -n, --fixed and --shared.")
    printer = Printer(as_json)
    with _reserve_sheet(out):
        file, planner = open_campaign(campaign, create=not pending)
        with prefix_error_location(campaign):
            if pending:
                runs = [build_pending_run(record) for record in planner.records if record.is_manually_pending]
            else:
                fixed_params = parse_params("--fixed", fixed or [], planner.campaign)
                runs = ask_within_budget(planner, file.budget, count, fixed_params, shared or [])
        try:
            if out is not None:
                write_blank_sheet(out, planner.campaign, planner.records, runs)
        except OSError as error:
            raise OSError(f"{error} The runs are stored, and `ask --pending` lists them.") from None
    print_runs(printer, planner.campaign, runs)
    if not runs:
        printer.print_note("No run is waiting for a result.")
    elif len(runs) < count:
        printer.print_note(
            f"There is room for only {len(runs)} of {count} runs, in the budget or the settings."
        )
    if out is not None:
        next_command = shlex.join(["bo-planner", "import", str(campaign), str(out)])
        printer.print_note(f"Wrote {out}. Fill in the results, then: {next_command}")


@contextmanager
def _reserve_sheet(sheet: Path | None) -> Iterator[None]:
    """Create the file first, so that an invalid or existing path fails before any run is stored."""
    if sheet is not None:
        write_sheet(sheet, ["id"], [])
    try:
        yield
    except BaseException:
        if sheet is not None:
            sheet.unlink()
        raise
