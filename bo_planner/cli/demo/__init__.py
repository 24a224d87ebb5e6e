"""`bo-planner demo`: design a reactor whose simulation is sometimes wrong."""

from pathlib import Path
from typing import Annotated

import typer
lazy from rich.console import Console

lazy from bo_planner.cli.demo import output
lazy from bo_planner.cli.demo.campaign import ReactorCampaign
lazy from bo_planner.report import Origin, write_report


def demo(
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", file_okay=False, writable=True, help="Write the report and the runs here."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Another seed plans other runs.")] = 0,
) -> None:
    """Design a reactor on a simulation that is sometimes wrong, with and without the screen."""

    if out is not None:
        out.mkdir(parents=True, exist_ok=True)  # fail on an invalid directory before optimizing
    console = Console(highlight=False, markup=False)
    console.print(output.INTRODUCTION, end="\n\n")
    screened, unscreened = (
        ReactorCampaign.run(seed, screen, console.is_terminal) for screen in (True, False)
    )
    for renderable in output.render_results(screened, unscreened):
        console.print(renderable)
        console.line()
    if out is not None:
        # File names include the seed, so that demos with different seeds do not overwrite each other.
        for name, campaign in (("screened", screened), ("unscreened", unscreened)):
            path = out / f"demo-{seed}-{name}.csv"
            campaign.to_dataframe().to_csv(path, index=False)
            console.print(f"Wrote {path}", soft_wrap=True)

        path = out / f"demo-{seed}-report.html"
        write_report(screened.planner.review(), path, Origin.from_planner("Batch reactor"))
        console.print(f"Wrote {path}", soft_wrap=True)
