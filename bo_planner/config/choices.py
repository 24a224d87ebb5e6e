"""Convert the text of a TOML key or a command-line argument to a choice."""

from collections.abc import Sequence
from typing import Any


def parse_choice(text: str, choices: Sequence[Any]) -> Any:
    """Return the choice that `text` denotes, or `text` itself if there is none.

    >>> parse_choice("true", [True, False]), parse_choice("2", [2.0, 2.5]), parse_choice("2", ["2", 2])
    (True, 2.0, '2')
    """
    non_strings = {_normalize_text(str(choice)): choice for choice in choices if not isinstance(choice, str)}
    return text if text in choices else non_strings.get(_normalize_text(text), text)


def _normalize_text(text: str) -> str:
    return text.lower().removesuffix(".0")
