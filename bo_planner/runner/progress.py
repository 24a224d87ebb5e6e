"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from bo_planner.engine import RunState
from bo_planner.errors import replace_control_characters
from bo_planner.history import CampaignSnapshot


def _format_summary(snapshot: CampaignSnapshot) -> str:
    """The best value or the size of the Pareto front, and the counts of excluded and failed runs."""
    assessment, goal = snapshot.assessment, snapshot.campaign.first_goal
    if len(snapshot.campaign.goals) > 1:
        parts = [f"{len(assessment.front)} on the front"]
    else:
        parts = [f"best {snapshot.records[row].outcomes[goal]:.6g} (run {row})" for row in assessment.front]
    parts += [f"run {run.id} better but unconfirmed" for run in snapshot.unconfirmed()[:1]]
    counts = (("set aside", assessment.excluded_mask.sum()), ("failed", assessment.failed_mask.sum()))
    return ", ".join(parts + [f"{count} {name}" for name, count in counts if count])


def _format_run_result(snapshot: CampaignSnapshot, row: int) -> str:
    record = snapshot.records[row]
    outcomes = ", ".join(f"{name} {value:.6g}" for name, value in record.outcomes.items())
    details = "; ".join(filter(None, [outcomes, record.note]))
    return replace_control_characters(f"run {row} {snapshot.get_status(row)}: {details}")


def _format_last_failure(snapshot: CampaignSnapshot) -> str:
    """While no run is kept, the latest error tells the user whether to interrupt."""
    if snapshot.assessment.kept_mask.any():
        return ""
    rows = snapshot.assessment.failed_mask.nonzero()[0].tolist()
    return f"; {_format_run_result(snapshot, rows[-1])}" if rows else ""


@contextmanager
def open_progress_bar(
    budget: int, is_shown: bool, logs_runs: bool = False
) -> Iterator[Callable[[CampaignSnapshot], None]]:
    """Yield a function that updates a progress bar on standard error.

    With `logs_runs`, each finished run also prints a line, since a log file does not show the bar.
    """
    if not is_shown:
        yield lambda snapshot: None
        return

    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    printed_ids: set[int] | None = None

    def update_progress(snapshot: CampaignSnapshot) -> None:
        nonlocal printed_ids
        summary = replace_control_characters(_format_summary(snapshot))
        description = summary if logs_runs else summary + _format_last_failure(snapshot)
        bar.update(bar_task, completed=snapshot.finished_run_count, description=description)
        if logs_runs:
            finished_ids = {record.id for record in snapshot.records if record.kind != RunState.PENDING}
            for row in () if printed_ids is None else sorted(finished_ids - printed_ids):
                line = f"[{snapshot.finished_run_count}/{budget}] {_format_run_result(snapshot, row)}"
                console.print(
                    line if console.is_terminal or not summary else f"{line} | {summary}", soft_wrap=True
                )
            printed_ids = finished_ids

    columns = (
        BarColumn(20),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    is_hidden = logs_runs and not console.is_terminal
    with Progress(*columns, console=console, redirect_stdout=False, disable=is_hidden) as bar:
        bar_task = bar.add_task("", total=budget)
        yield update_progress
