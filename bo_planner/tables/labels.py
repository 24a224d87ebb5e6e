"""The cell text that identifies each choice of a parameter."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from bo_planner.tables.cells import format_cell, strip_cell_text

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f]")  # not preserved by a workbook


def label_choices(choices: Sequence[Any]) -> list[str]:
    """Return a distinct label per choice. A string that would be ambiguous in a sheet is quoted as JSON.

    >>> label_choices(["a", "a ", 1, "1", "b "])
    ['a', '"a "', '1', '"1"', 'b ']
    """
    return _label_choices(*choices)


@lru_cache(maxsize=128, typed=True)  # called for every cell
def _label_choices(*choices: Any) -> list[str]:
    texts = [str(choice) for choice in choices]
    counts = Counter(map(strip_cell_text, texts))
    non_strings = {str(choice) for choice in choices if not isinstance(choice, str)}
    non_strings |= {
        format_cell(choice) for choice in choices if isinstance(choice, float)
    }  # 2.0 is saved as 2

    def needs_quotes(text: str) -> bool:
        is_merged = text != strip_cell_text(text) and counts[strip_cell_text(text)] > 1
        return (
            is_merged
            or text in non_strings
            or not strip_cell_text(text)
            or bool(_CONTROL_CHARACTERS.search(text))
        )

    return [
        json.dumps(choice) if isinstance(choice, str) and needs_quotes(choice) else text
        for text, choice in zip(texts, choices, strict=True)
    ]
