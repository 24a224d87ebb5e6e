"""`fail`, `cancel`, `accept`, `reject` and `reconsider`: change the status of runs."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from bo_planner.cli.campaign_options import (
    CampaignPath,
    Reason,
    RunIds,
    open_campaign,
)
from bo_planner.cli.printing import JsonFlag, Printer
from bo_planner.cli.run_output import print_runs
from bo_planner.errors import prefix_error_location
lazy from bo_planner.history import Run
lazy from bo_planner.planner import Planner


def fail(campaign: CampaignPath, runs: RunIds, reason: Reason = "", as_json: JsonFlag = False) -> None:
    """Say that their settings broke pending runs. The planner learns to avoid them."""
    _update_runs(campaign, runs, as_json, lambda planner, run: planner.fail(run, reason))


def cancel(campaign: CampaignPath, runs: RunIds, reason: Reason = "", as_json: JsonFlag = False) -> None:
    """Withdraw pending runs. This says nothing about their settings."""
    _update_runs(campaign, runs, as_json, lambda planner, run: planner.cancel(run, reason))


def accept(campaign: CampaignPath, runs: RunIds, reason: Reason = "", as_json: JsonFlag = False) -> None:
    """Keep runs, whatever the screen says."""
    _update_runs(campaign, runs, as_json, lambda planner, run: planner.accept(run, reason))


def reject(
    campaign: CampaignPath,
    runs: RunIds,
    reason: Reason = "",
    teach: Annotated[bool, typer.Option(help="Let the screen look for others like them.")] = True,
    as_json: JsonFlag = False,
) -> None:
    """Set runs aside, whatever the screen says."""
    _update_runs(campaign, runs, as_json, lambda planner, run: planner.reject(run, reason, teach=teach))


def reconsider(campaign: CampaignPath, runs: RunIds, as_json: JsonFlag = False) -> None:
    """Take back accept or reject, and leave the runs to the screen."""
    _update_runs(campaign, runs, as_json, lambda planner, run: planner.reconsider(run))


def _update_runs(path: Path, runs: list[int], as_json: bool, update: Callable[[Planner, int], Run]) -> None:
    _, planner = open_campaign(path)
    with prefix_error_location(path), planner.transaction():
        changed = [update(planner, run) for run in dict.fromkeys(runs)]
    print_runs(Printer(as_json), planner.campaign, changed)
