"""`tell` and `correct`: enter a result."""

import math
from pathlib import Path
from typing import Annotated

import typer

from bo_planner.cli.campaign_options import (
    CampaignPath,
    open_campaign,
    parse_assignments,
    parse_number,
    parse_params,
)
from bo_planner.cli.printing import JsonFlag, Printer
from bo_planner.cli.run_output import print_runs
from bo_planner.errors import check_option, format_name_suggestion, prefix_error_location
lazy from bo_planner.tables.numbers import is_number

RunId = Annotated[int, typer.Argument(metavar="ID", help="The run's id.")]
_RESULT_ARGUMENT = typer.Argument(metavar="RESULT...", help="A number, or NAME=NUMBER for each outcome.")
Diagnostics = Annotated[
    list[str] | None, typer.Option("--diagnostic", metavar="NAME=VALUE", help="A diagnostic of the run.")
]
ActualParams = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A parameter's actual value.")
]
Batch = Annotated[str | None, typer.Option(metavar="LABEL", help="The plate, day or machine.")]
Noise = Annotated[
    list[str] | None, typer.Option(metavar="[NAME=]NUMBER", help="The result's standard deviation, if known.")
]
_OPTIONS = ("--diagnostic", "--set", "--batch", "--noise", "--json", "--help")


def tell(
    campaign: CampaignPath,
    run: RunId,
    result: Annotated[list[str], _RESULT_ARGUMENT],
    diagnostics: Diagnostics = None,
    actual_params: ActualParams = None,
    batch: Batch = None,
    noise: Noise = None,
    as_json: JsonFlag = False,
) -> None:
    """Enter the result of a pending run."""
    _record_result(
        campaign, run, result, diagnostics, actual_params, batch, noise, Printer(as_json), is_new=True
    )


def correct(
    campaign: CampaignPath,
    run: RunId,
    result: Annotated[list[str] | None, _RESULT_ARGUMENT] = None,
    diagnostics: Diagnostics = None,
    actual_params: ActualParams = None,
    batch: Batch = None,
    noise: Noise = None,
    as_json: JsonFlag = False,
) -> None:
    """Change what was entered for a run. The old entry stays in its history."""
    if not (result or diagnostics or actual_params or noise) and batch is None:
        raise ValueError(f"Say what to correct in run {run}: a result, or one of {', '.join(_OPTIONS[:4])}.")
    _record_result(
        campaign, run, result or [], diagnostics, actual_params, batch, noise, Printer(as_json), is_new=False
    )


def _record_result(
    path: Path,
    run: int,
    result: list[str],
    diagnostics: list[str] | None,
    actual_params: list[str] | None,
    batch: str | None,
    noise: list[str] | None,
    printer: Printer,
    is_new: bool,
) -> None:
    # Typer passes unknown options through, since a negative result looks like one.
    for argument in result:
        if argument.startswith("--"):
            raise typer.BadParameter(
                f"There is no option {argument}. {format_name_suggestion(argument, _OPTIONS)}"
            )
    _, planner = open_campaign(path)
    with prefix_error_location(path), planner.transaction():
        before, goal = planner.record(run), planner.campaign.first_goal
        noise_stds = _parse_numbers("--noise", noise or [], goal)
        for name, std in noise_stds.items():
            check_option("The outcome in --noise", name, planner.campaign.outcomes)
            if not 0 <= std < math.inf:
                raise ValueError(f"--noise is a standard deviation, so it cannot be {std}.")
        updated_run = (planner.tell if is_new else planner.correct)(
            run,
            _parse_numbers("The result", result, goal),
            {**before.diagnostics, **_parse_diagnostics(diagnostics or [])},
            batch=batch,
            params=parse_params("--set", actual_params or [], planner.campaign),
            noise={**before.noise, **noise_stds},
        )
        is_verdict_dropped = before.ruling is not None and planner.record(run).ruling is None
    print_runs(printer, planner.campaign, [updated_run])
    if is_verdict_dropped:
        printer.print_note("Your verdict was on the old result, so the screen judges this run again.")


def _parse_diagnostics(arguments: list[str]) -> dict[str, float | str]:
    """Text is stored as a note. A number such as "1,5" is an error, since as text it would bypass `valid`."""
    return {
        name: parse_number(f"--diagnostic {name!r}", text) if is_number(text) else text
        for name, text in parse_assignments("--diagnostic", arguments).items()
    }


def _parse_numbers(option: str, arguments: list[str], default_name: str) -> dict[str, float]:
    """Parse NAME=NUMBER arguments. A number without a name is assigned to `default_name`."""
    texts = [argument if "=" in argument else f"{default_name}={argument}" for argument in arguments]
    return {
        name: parse_number(f"{option} {name!r}", text)
        for name, text in parse_assignments(option, texts).items()
    }
