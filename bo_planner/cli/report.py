"""`bo-planner report`: write a campaign as one HTML page."""

from pathlib import Path
from typing import Annotated

import typer

from bo_planner.cli.campaign_options import (
    DEFAULT_CAMPAIGN_PATH,
    CampaignPath,
    open_campaign,
)
lazy from bo_planner.report import Origin, write_report


def report(
    campaign: CampaignPath = DEFAULT_CAMPAIGN_PATH,
    out: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The page. By default, NAME.html beside NAME.toml.")
    ] = None,
) -> None:
    """Write one HTML page: the best setting, the runs set aside, and what to run next."""
    _, planner = open_campaign(campaign)
    page = write_report(
        planner.review(), out or campaign.with_suffix(".html"), Origin.from_campaign_file(campaign)
    )
    typer.echo(f"Wrote {page}")
