"""The options that `screen` and `suggest` share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

lazy from bo_planner.sheet_screening.screening import SheetScreening, screen_sheet

Table = Annotated[
    Path, typer.Argument(metavar="TABLE", help="A CSV, TSV or xlsx file with a row for each run.")
]
Target = Annotated[list[str], typer.Option("--target", metavar="COL", help="The column of results.")]
Inputs = Annotated[
    list[str] | None,
    typer.Option(
        "--input", metavar="COL", help="A setting; repeat for each. By default, all that look like one."
    ),
]
Diagnostics = Annotated[
    list[str] | None,
    typer.Option(
        "--diagnostic", metavar="COL", help="A column of diagnostics, such as a residual; may be repeated."
    ),
]
Batch = Annotated[
    str | None, typer.Option("--batch", metavar="COL", help="Each run's plate, day or machine.")
]
SheetName = Annotated[str | None, typer.Option("--sheet", metavar="NAME", help="Which sheet of a workbook.")]
Encoding = Annotated[
    str | None,
    typer.Option(
        "--encoding", metavar="NAME", help="The encoding of a CSV file, such as cp1251. Default: detect."
    ),
]
Maximize = Annotated[bool, typer.Option("--maximize", help="Higher results are better.")]
Minimize = Annotated[bool, typer.Option("--minimize", help="Lower results are better.")]


@dataclass(frozen=True)
class SheetOptions:
    table: Table
    targets: Target
    inputs: Inputs = None
    diagnostics: Diagnostics = None
    batch: Batch = None
    sheet: SheetName = None
    encoding: Encoding = None
    maximize: Maximize = False
    minimize: Minimize = False

    def __post_init__(self) -> None:
        if len(self.targets) > 1:
            raise ValueError(
                "Give --target once. For several goals, draft a campaign file with `bo-planner init`."
            )
        if self.maximize and self.minimize:
            raise ValueError("Give --maximize or --minimize, not both.")

    @property
    def target(self) -> str:
        return self.targets[0]

    @property
    def goal(self) -> str | None:
        return "maximize" if self.maximize else "minimize" if self.minimize else None

    def screen_table(self, **arguments: Any) -> SheetScreening:
        """Call `screen_sheet` with these options and `arguments`."""
        return screen_sheet(
            self.table,
            self.target,
            goal=self.goal,
            inputs=self.inputs or (),
            diagnostics=self.diagnostics or (),
            batch=self.batch,
            sheet=self.sheet,
            encoding=self.encoding,
            **arguments,
        )


def expand_sheet_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the first parameter of `command` with the fields of `SheetOptions`, for Typer to parse."""
    shared_parameters = inspect.signature(SheetOptions).parameters
    _, *own_parameters = inspect.signature(command).parameters.values()

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        options = SheetOptions(**{name: arguments.pop(name) for name in shared_parameters})
        command(options, **arguments)

    vars(run_command)["__signature__"] = inspect.Signature([*shared_parameters.values(), *own_parameters])
    return run_command
