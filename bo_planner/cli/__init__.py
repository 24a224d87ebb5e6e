"""The `bo-planner` command.

Each command is a function listed in `COMMANDS`. It parses arguments, calls the library and prints, and it
raises on invalid input. Numerical libraries are imported lazily, so that `--help` does not load them.
"""

from collections.abc import Callable, Sequence

import typer
from typer.core import TyperArgument

from bo_planner.cli.ask import ask
from bo_planner.cli.demo import demo
from bo_planner.cli.import_ import import_
from bo_planner.cli.init import init
from bo_planner.cli.report import report
from bo_planner.cli.results import correct, tell
from bo_planner.cli.run import run
from bo_planner.cli.screen import screen
from bo_planner.cli.status import export, history, status
from bo_planner.cli.suggest import suggest
from bo_planner.cli.syntax import PROGRAM_NAME, format_message
from bo_planner.cli.verdicts import accept, cancel, fail, reconsider, reject
from bo_planner.errors import InputError, replace_control_characters

COMMANDS: tuple[Callable[..., None], ...] = (
    demo,
    screen,
    suggest,
    run,
    init,
    ask,
    tell,
    fail,
    cancel,
    correct,
    accept,
    reject,
    reconsider,
    import_,
    export,
    status,
    history,
    report,
)

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})
for _command in COMMANDS:
    # A negative result would be parsed as an option.
    _settings = {"ignore_unknown_options": _command in (tell, correct)}
    app.command(_command.__name__.rstrip("_"), context_settings=_settings)(_command)


@app.callback(invoke_without_command=True)
def _print_overview(context: typer.Context) -> None:
    """Choose the next expensive run, and set aside the runs that look wrong."""
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. An error is one line on standard error."""
    try:
        return app(arguments, prog_name=PROGRAM_NAME, standalone_mode=False) or 0
    except typer.TyperException as error:
        return _print_error(error.format_message() + _format_usage(error), error.exit_code)
    except InputError as error:
        return _print_error(format_message(error.message))
    except (OSError, ValueError, RuntimeError) as error:
        return _print_error(str(error) or type(error).__name__)
    except Exception as error:
        return _print_error(f"{type(error).__name__}: {error}")


def _format_usage(error: typer.TyperException) -> str:
    """Show the usage for an error in a positional argument, since omitting one shifts all that follow."""
    if isinstance(error, typer.BadParameter) and error.ctx and isinstance(error.param, TyperArgument):
        return f" {' '.join(error.ctx.get_usage().split())}"
    return ""


def _print_error(message: str, status: int = 1) -> int:
    typer.echo(
        f"{PROGRAM_NAME}: error: {replace_control_characters(' '.join(message.splitlines()))}", err=True
    )
    return status
