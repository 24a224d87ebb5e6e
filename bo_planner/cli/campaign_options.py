"""The arguments shared by the commands that operate on a stored campaign."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from bo_planner.errors import check_option
lazy from bo_planner.config.campaign_file import CampaignFile
lazy from bo_planner.config.choices import parse_choice
lazy from bo_planner.history import Campaign
lazy from bo_planner.planner import Planner
lazy from bo_planner.space import Choice

DEFAULT_CAMPAIGN_PATH = Path("campaign.toml")
CampaignPath = Annotated[Path, typer.Argument(metavar="CAMPAIGN", help="The campaign's .toml file.")]
RunIds = Annotated[list[int], typer.Argument(metavar="ID...", help="The runs' ids.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="The reason to store in the history.")]


def open_campaign(path: Path, *, create: bool = False) -> tuple[CampaignFile, Planner]:
    """Only `create` stores a new campaign, since a stored definition can no longer be edited freely."""
    file = CampaignFile.load(path)
    return file, file.open_planner(create=create)


def parse_assignments(option: str, arguments: Iterable[str]) -> dict[str, str]:
    """Parse NAME=VALUE arguments."""
    assignments: dict[str, str] = {}
    for argument in arguments:
        name, separator, value = (part.strip() for part in argument.partition("="))
        if not (name and separator):
            raise ValueError(f"{option} takes NAME=VALUE, not {argument!r}.")
        if name in assignments:
            raise ValueError(f"{option} gives {name!r} twice. Give it once.")
        assignments[name] = value
    return assignments


def parse_number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{name} must be a number, such as 0.83 or 1e-4, not {text!r}.") from None


def parse_params(option: str, arguments: Iterable[str], campaign: Campaign) -> dict[str, Any]:
    params: dict[str, Any] = {}
    for name, text in parse_assignments(option, arguments).items():
        check_option(f"The parameter in {option}", name, campaign.space.parameters)
        if isinstance(parameter := campaign.space.parameters[name], Choice):
            params[name] = parse_choice(text, parameter.choices)
        else:
            params[name] = parse_number(f"{option} {name}", text)
    return params
