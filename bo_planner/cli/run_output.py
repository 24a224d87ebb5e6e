"""Print runs as JSON or as a table."""

from collections.abc import Sequence
from typing import Any

from bo_planner.cli.printing import Printer
lazy from bo_planner.history import Campaign, Run

_JSON_KEYS = "id status params value outcomes diagnostics estimate interval batch repeat_of reason"


def serialize_run(run: Run) -> dict[str, Any]:
    return {name: getattr(run, name) for name in _JSON_KEYS.split()}


def print_runs(printer: Printer, campaign: Campaign, runs: Sequence[Run]) -> None:
    if printer.as_json:
        printer.print_result([serialize_run(run) for run in runs])
    else:
        print_run_table(printer, campaign, runs)


def print_run_table(printer: Printer, campaign: Campaign, runs: Sequence[Run]) -> None:
    """Print a table of `runs`, omitting empty columns."""
    columns = [
        ("id", [run.id for run in runs]),
        *((name, [run.params[name] for run in runs]) for name in campaign.space.parameters),
        *((name, [run.outcomes.get(name) for run in runs]) for name in campaign.outcomes),
        ("status", [run.status for run in runs]),
        ("reason", [run.reason or None for run in runs]),
    ]
    columns = [(name, cells) for name, cells in columns if any(cell is not None for cell in cells)]
    if runs:
        printer.print_table([name for name, _ in columns], zip(*(cells for _, cells in columns), strict=True))
