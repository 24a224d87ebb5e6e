"""The command-line notation for the methods and arguments that library messages refer to."""

from bo_planner.messages import Message, Notation, Syntax

PROGRAM_NAME = "bo-planner"
# A list argument is a repeatable option with a singular name.
_REPEATABLE_OPTIONS = {"diagnostics": "diagnostic", "inputs": "input", "ranges": "range", "steps": "step"}


def _format_option(name: str) -> str:
    return "--" + _REPEATABLE_OPTIONS.get(name, name).replace("_", "-")


COMMAND_SYNTAX = Syntax(
    method=Notation(lambda name: f"`{PROGRAM_NAME} {name}`"),
    flag=Notation(_format_option),
    argument=Notation(_format_option),
)


def format_message(message: Message) -> str:
    return message.format_text(COMMAND_SYNTAX)
