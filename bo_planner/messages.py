"""Messages as a code, a template and fields, so that each interface formats them in its own syntax."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Notation:
    """A template field that passes its format specification, a Python name, to `format_name`."""

    format_name: Callable[[str], str]

    def __format__(self, name: str) -> str:
        return self.format_name(name)


@dataclass(frozen=True)
class Syntax:
    """How an interface writes the template fields `{method:NAME}`, `{flag:NAME}` and `{argument:NAME}`."""

    method: Notation
    flag: Notation
    argument: Notation


PYTHON_SYNTAX = Syntax(Notation("{}()".format), Notation("{}=True".format), Notation("`{}`".format))


@dataclass(frozen=True)
class Message:
    """A `str.format` template and its fields. A field named `location` becomes a prefix.

    A field may be a `Message`, which is formatted in the same syntax.

    >>> str(Message("stale", "Run {run_id} is newer. Add {flag:force}.", {"run_id": 3, "location": "a.csv"}))
    'a.csv: Run 3 is newer. Add force=True.'
    """

    code: str
    template: str
    fields: Mapping[str, Any] = field(default_factory=dict)

    def format_text(self, syntax: Syntax = PYTHON_SYNTAX) -> str:
        fields = {
            name: value.format_text(syntax) if isinstance(value, Message) else value
            for name, value in self.fields.items()
        }
        text = self.template.format(**fields, **vars(syntax))
        return f"{self.fields['location']}: {text}" if "location" in self.fields else text

    def __str__(self) -> str:
        return self.format_text()


def concatenate_messages(messages: Iterable[Message]) -> Message:
    """Return a message that has a space before each of `messages`, for the end of a sentence."""
    fields = {f"message_{index}": message for index, message in enumerate(messages)}
    return Message("concatenation", "".join(f" {{{name}}}" for name in fields), fields)
