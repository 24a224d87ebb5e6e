"""The demo's terminal output."""

from collections.abc import Iterator

from rich import box
from rich.console import RenderableType
from rich.table import Column, Table

from bo_planner.cli.demo.campaign import BUDGET, ReactorCampaign
from bo_planner.history import Run, Status

INTRODUCTION = (
    "Choose a batch reactor's temperature, reaction time and catalyst loading for the most profit, in $ an "
    "hour. Each run solves the reactor's equations with scipy's solve_ivp. Now and then the solver steps "
    "over the short dose of acid that ends the batch, and reports too much profit with no warning.\n\n"
    f"The planner gets {BUDGET} runs with its screen and {BUDGET} without. True profits come from an "
    "accurate solve afterwards, which it never sees."
)
_PARAMETER_LABELS = {
    "temperature": "temperature, °C",
    "minutes": "reaction time, min",
    "catalyst": "catalyst, mol%",
}


def render_results(screened: ReactorCampaign, unscreened: ReactorCampaign) -> Iterator[RenderableType]:
    runs = screened.planner.runs
    faulty_runs = [run for run in runs if screened.is_solver_fault(run)]
    excluded_runs = [run for run in runs if run.status != Status.KEPT]
    detected_count = sum(map(screened.is_solver_fault, excluded_runs))
    yield (
        f"With the screen on, the solver was wrong in {len(faulty_runs)} of {len(runs)} runs. "
        f"The screen set aside {detected_count} of them, "
        f"and {len(excluded_runs) - detected_count} of the sound runs."
    )
    if listed_runs := [run for run in runs if run in faulty_runs or run in excluded_runs]:
        yield _build_status_table(screened, listed_runs)
    yield _build_design_table({"with the screen": screened, "without": unscreened})


def _build_status_table(campaign: ReactorCampaign, runs: list[Run]) -> Table:
    numeric_columns = (Column(name, justify="right") for name in ("run", "simulated", "true"))
    table = Table(*numeric_columns, "status", "why", box=box.SIMPLE_HEAD, show_edge=False)
    for run in runs:
        reason = run.reason or "The screen missed it."
        table.add_row(
            str(run.id), f"{run.value:.0f}", f"{campaign.true_profits[run.id]:.0f}", run.status, reason
        )
    return table


def _build_design_table(campaigns: dict[str, ReactorCampaign]) -> Table:
    columns = (Column(name, justify="right") for name in campaigns)
    table = Table("the design found", *columns, box=box.SIMPLE_HEAD, show_edge=False)
    best_runs = [(campaign, campaign.planner.best()) for campaign in campaigns.values()]
    for name, label in _PARAMETER_LABELS.items():
        table.add_row(label, *(f"{best.params[name]:.1f}" for _, best in best_runs))
    table.add_row("simulated profit", *(f"{best.value:.1f}" for _, best in best_runs))
    table.add_row("true profit", *(f"{campaign.true_profits[best.id]:.1f}" for campaign, best in best_runs))
    return table
