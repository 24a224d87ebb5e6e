"""`status`, `history` and `export`: the read-only commands."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bo_planner.cli.campaign_options import (
    DEFAULT_CAMPAIGN_PATH,
    CampaignPath,
    open_campaign,
)
from bo_planner.cli.printing import JsonFlag, Printer, print_csv
from bo_planner.cli.run_output import print_run_table, serialize_run
from bo_planner.errors import prefix_error_location
lazy from bo_planner.history import CampaignSnapshot, Record, Run
lazy from bo_planner.history.display import format_value
lazy from bo_planner.sheets.exporting import build_export_table
lazy from bo_planner.sheets.fields import describe_edits, extract_fields
lazy from bo_planner.tables import format_csv, write_sheet

_MAX_LISTED_RUNS = 10


def status(
    campaign: CampaignPath = DEFAULT_CAMPAIGN_PATH,
    list_all: Annotated[bool, typer.Option("--all", help="List every run.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show the best run so far, the runs that wait, and those set aside."""
    file, planner = open_campaign(campaign)
    printer, snapshot = Printer(as_json), planner.review()
    spent = f"{snapshot.budget_run_count} of {file.budget}" if file.budget else snapshot.budget_run_count
    printer.print_note(f"{campaign}: {spent} runs ({snapshot.format_status_counts() or 'none yet'}).")
    front = snapshot.pareto()
    if as_json:
        best = {run.id for run in front}
        printer.print_result([serialize_run(run) | {"best": run.id in best} for run in snapshot.runs])
        return
    groups = {
        "Best" if len(snapshot.campaign.goals) == 1 else "On the front": front,
        "Better, but unconfirmed": snapshot.unconfirmed(),
    }
    for title, runs in groups.items():
        _print_section(printer, snapshot, title, runs)
        if title == "Best" and runs and (interval := runs[0].interval):
            low, high = map(format_value, interval)
            printer.print_note(
                f"The model estimates {format_value(runs[0].estimate)} there (95%: {low} to {high})."
            )
    if list_all:
        _print_section(printer, snapshot, "All runs", list(snapshot.runs))
        return
    statuses_by_title = {"Pending": ["pending"], "Set aside": ["suspect", "rejected"], "Failed": ["failed"]}
    for title, statuses in statuses_by_title.items():
        runs = [run for run in snapshot.runs if run.status in statuses]
        suffix = f" (the last {_MAX_LISTED_RUNS} of {len(runs)}; see --all)" * (len(runs) > _MAX_LISTED_RUNS)
        _print_section(printer, snapshot, title + suffix, runs[-_MAX_LISTED_RUNS:])
        if title == "Pending" and (held_count := sum(bool(snapshot.records[run.id].claim) for run in runs)):
            printer.print_note(
                f"A runner has {held_count} of them. If it has stopped, start it again to carry on."
            )


def _print_section(printer: Printer, snapshot: CampaignSnapshot, title: str, runs: list[Run]) -> None:
    if runs:
        printer.print_note(f"\n{title}:")
        print_run_table(printer, snapshot.campaign, runs)


def history(
    campaign: CampaignPath = DEFAULT_CAMPAIGN_PATH,
    run: Annotated[int | None, typer.Argument(metavar="[ID]", help="Only this run.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List every ask, result, correction and verdict, oldest first."""
    _, planner = open_campaign(campaign)
    with prefix_error_location(campaign):
        changes = planner.history(run)
    latest: dict[int, Record] = {}
    entries = []
    for change in changes:
        record = change.record
        entries.append(
            {
                "id": record.id,
                "time": change.time.astimezone().isoformat(" ", "seconds"),
                "action": change.action,
                "source": change.source,
                "change": _describe_change(latest.get(record.id), record),
                **{name: getattr(record, name) for name in ("params", "outcomes", "diagnostics", "batch")},
                "note": record.effective_note,
            }
        )
        latest[record.id] = record
    Printer(as_json).print_result(entries, ["id", "time", "action", "source", "change"])


def _describe_change(before: Record | None, after: Record) -> str:
    old: dict[Any, Any] = extract_fields(before) if before else {}
    edits = {key: value for key, value in extract_fields(after).items() if repr(value) != repr(old.get(key))}
    edits.pop(("verdict", ""), None)  # already shown as the action
    return "; ".join(filter(None, [describe_edits(old, edits), after.effective_note]))


def export(
    campaign: CampaignPath = DEFAULT_CAMPAIGN_PATH,
    out: Annotated[
        Path | None,
        typer.Option(metavar="SHEET", help="A new .csv, .tsv or .xlsx file; else CSV is printed."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write every run with its status, on a sheet that import can read."""
    _, planner = open_campaign(campaign)
    printer, snapshot = Printer(as_json), planner.review()
    if out is not None:
        write_sheet(out, *build_export_table(snapshot))
        printer.print_note(f"Wrote {len(snapshot.runs)} runs to {out}.")
    if as_json:
        printer.print_result([serialize_run(run) for run in snapshot.runs])
    elif out is None:
        print_csv(format_csv(*build_export_table(snapshot)))
