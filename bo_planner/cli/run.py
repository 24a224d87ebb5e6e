"""`bo-planner run`: evaluate a campaign's runs with an external program."""

from pathlib import Path
from typing import Annotated

import typer

lazy from bo_planner.cli.running import run_campaign
lazy from bo_planner.config.campaign_file import CampaignFile


def run(
    campaign: Annotated[Path, typer.Argument(help="The campaign file.")] = Path("campaign.toml"),
    budget: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="The campaign's total runs, overriding the file's."),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="The number of concurrent runs, overriding the file's."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, overriding the file's.")
    ] = None,
) -> None:
    """Run the campaign's command until its budget is spent. Resumes after an interruption."""
    run_campaign(CampaignFile.load(campaign), budget, workers, scheduler)
