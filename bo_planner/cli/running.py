"""Run a campaign file's command in the loop that `optimize` uses, and print a summary."""

import re
from contextlib import AbstractContextManager, closing, nullcontext
from typing import Any

import typer
lazy from distributed import Client

from bo_planner.cli.printing import Printer
from bo_planner.config.campaign_file import CampaignFile
from bo_planner.errors import NoUsableRun, prefix_error_location
from bo_planner.history import CampaignSnapshot, Run
from bo_planner.runner.jobs import JobStartError
from bo_planner.runner.loop import run_campaign_loop
from bo_planner.runner.program.arguments import RESERVED_PLACEHOLDERS, find_formats
from bo_planner.runner.program.job import ProgramJob
from bo_planner.runner.program.launcher import Launcher
from bo_planner.runner.stopping import StopReason, StopRules
from bo_planner.runner.workers import validate_worker_count
from bo_planner.space import Float, Space
lazy from bo_planner.history.display import format_value

_CONNECT_TIMEOUT_SECONDS = 10
_MAX_LISTED_RUNS = 10
_DECIMAL_FORMAT = re.compile(r"[+ ]?z?#?\d*(\.\d+[efgEFG]?|[efgEFG])")  # whose output float() reads


def run_campaign(file: CampaignFile, budget: int | None, workers: int | None, scheduler: str | None) -> None:
    keys, budget, path = file.keys, budget or file.budget, file.path.absolute()
    with prefix_error_location(file.path):
        if keys.command is None:
            raise ValueError(
                'To run, add a line such as command = ["python", "simulate.py", "{x}"] at the top.'
            )
        if budget is None:
            raise ValueError("To run, add a line such as budget = 60 at the top, or give --budget.")
        validate_worker_count(workers or keys.workers)
        rules = StopRules(budget, keys.time_limit, keys.target, keys.min_improvement)
    planner = file.open_planner()
    with prefix_error_location(file.path):
        rules.find_stop_reason(planner.review())  # raises if a target is combined with several goals
    with prefix_error_location(f"{file.path}: command"):
        formats = _check_command(keys.command, planner.campaign.space)
    launcher = Launcher(prestarts_supervisors=True)
    job = ProgramJob(
        tuple(keys.command), path.parent, path.with_suffix(".runs"), keys.timeout, launcher, formats
    )
    try:
        with closing(launcher), _connect_to_scheduler(scheduler or keys.scheduler, file) as client:
            reason = run_campaign_loop(
                planner, job, rules, workers or keys.workers, client, progress=True, logs_runs=True
            )
    except JobStartError as error:
        raise JobStartError(f"{file.path}: {error}") from None
    except KeyboardInterrupt:
        typer.echo("Interrupted. Run the same command to resume.", err=True)
        raise
    _print_summary(planner.review(), reason)


def _check_command(command: list[str], space: Space) -> dict[str, str]:
    """Return the format of each continuous parameter that the command passes only in rounded form."""
    example_params = {name: parameter.decode(0.0) for name, parameter in space.parameters.items()}
    if space.candidates is not None:
        example_params = space.decode(space.candidates.points[0])
    format_specs = find_formats(command, {"id": 0, "dir": "", **example_params})
    for name in sorted(format_specs.keys() & space.parameters.keys() & set(RESERVED_PLACEHOLDERS)):
        raise ValueError(f"{{{name}}} could mean the run's {name} or the parameter. Rename the parameter.")
    unused = [name for name in space.parameters if name not in format_specs]
    if unused and format_specs.keys().isdisjoint(RESERVED_PLACEHOLDERS):
        raise ValueError(
            f"The program never receives the parameter {unused[0]!r}. "
            f"Pass {{{unused[0]}}}, or pass {{dir}} and read params.json there."
        )
    formats = {}
    for name, parameter in space.parameters.items():
        spec, *other_specs = format_specs.get(name, [""])
        if not isinstance(parameter, Float) or parameter.step is not None or space.candidates is not None:
            continue
        if not other_specs and _DECIMAL_FORMAT.fullmatch(spec):
            if parameter.log and not float(format(parameter.low, spec)):
                raise ValueError(
                    f"{{{name}:{spec}}} rounds {parameter.low} to 0, but {name!r} is on a log scale. "
                    f"Use {{{name}}} or {{{name}:.3e}}."
                )
            formats[name] = spec
    return formats


def _connect_to_scheduler(address: str | None, file: CampaignFile) -> AbstractContextManager[Any]:
    if address is None:
        return nullcontext()
    try:
        client: Any = Client(  # type: ignore[no-untyped-call]
            address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False
        )
    except ImportError:
        raise RuntimeError(f"{file.path}: scheduler needs Dask. Install the `dask` extra.") from None
    except (OSError, ValueError) as error:
        raise OSError(
            f"{file.path}: scheduler: {error}. Start `dask scheduler`, or correct the address."
        ) from None
    if not client.nthreads():
        typer.echo(f"Waiting for a worker. Start one with `dask worker {address}`.", err=True)
    return client


def _print_summary(snapshot: CampaignSnapshot, reason: StopReason) -> None:
    print_note = Printer().print_note
    pending_count = snapshot.budget_run_count - snapshot.finished_run_count
    pending_text = (
        f" {pending_count} more are pending, manually or in another runner." if pending_count else ""
    )
    print_note(f"Stopped ({reason}) after {snapshot.finished_run_count} runs.{pending_text}")
    excluded_ids = snapshot.assessment.excluded_mask.nonzero()[0].tolist()
    for row in excluded_ids[:_MAX_LISTED_RUNS]:
        print_note(f"Set aside: run {row}. {snapshot.get_run(row).reason}")
    if len(excluded_ids) > _MAX_LISTED_RUNS:
        print_note(
            f"Set aside: {len(excluded_ids) - _MAX_LISTED_RUNS} more, which `bo-planner status` lists."
        )
    try:
        best_runs = [snapshot.best()] if len(snapshot.campaign.goals) == 1 else snapshot.pareto()
    except NoUsableRun as error:
        best_runs = []
        print_note(str(error))
    for run in best_runs:
        print_note(f"{'Best' if len(snapshot.campaign.goals) == 1 else 'On the front'}: {_format_run(run)}")
    for run in snapshot.unconfirmed()[:_MAX_LISTED_RUNS]:
        print_note(f"Better but unconfirmed: {_format_run(run)}")


def _format_run(run: Run) -> str:
    outcomes, params = (
        ", ".join(f"{name} = {format_value(value)}" for name, value in part.items())
        for part in (run.outcomes, run.params)
    )
    return f"run {run.id}, {outcomes} at {params}"
