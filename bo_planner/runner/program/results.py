"""Read and parse a program's result."""

import json
import os
import re
from pathlib import Path

RESULT_FILE = "result.json"
MAX_RESULT_BYTES = 1_000_000
_NUMBER = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)([ed][+-]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
_CONTROL_SEQUENCES = re.compile(r"\x1b\[[\d;?]*[a-zA-Z]|[\x00-\x08\x0e-\x1f]")  # includes ANSI colors
_STRING_OR_NON_FINITE = re.compile(r'"(?:[^"\\]|\\.)*"|([+-]?\b(?:nan|inf|infinity)\b)', re.IGNORECASE)
_MAX_EXCERPT_LENGTH = 200
_WIDE_ENCODINGS = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_BYTE_ORDER_MARK = "\ufeff"


def read_last_line(path: Path, start: int) -> str:
    """The last non-blank line after the byte offset `start`."""
    with path.open("rb") as file:
        file.seek(max(start, path.stat().st_size - MAX_RESULT_BYTES))
        text = _CONTROL_SEQUENCES.sub("", file.read().decode("utf-8-sig", "replace")).strip()
    return text.splitlines()[-1].strip() if text else ""


def read_result_file(directory: Path) -> str | None:
    # Listing the directory refreshes the NFS cache, which can hide a file that another machine wrote.
    if RESULT_FILE not in os.listdir(directory):
        return None
    with (directory / RESULT_FILE).open("rb") as file:
        raw = file.read(MAX_RESULT_BYTES + 1)
    return raw.decode(_detect_encoding(raw), "replace").removeprefix(_BYTE_ORDER_MARK)


def _detect_encoding(raw: bytes) -> str:
    """A result starts with a byte order mark or an ASCII character, which identifies UTF-16 and UTF-32."""
    for encoding in _WIDE_ENCODINGS:
        first_character = raw[:4].decode(encoding, "replace")[:1]
        if first_character == _BYTE_ORDER_MARK or "\0" < first_character < "\x80":
            return encoding
    return "utf-8"


def parse_output(text: str) -> object:
    """A number, as C, Fortran or Python prints it, or a JSON object.

    >>> parse_output("1.5D+02"), parse_output('{"value": 1}')
    (150.0, {'value': 1})
    """
    if len(text) > MAX_RESULT_BYTES:
        raise ValueError("is larger than 1 MB. Write other output to a separate file.")
    if isinstance(number := _parse_numeric_text(text), float):
        return number
    try:
        # C prints nan and inf, which are not JSON.
        quoted = _STRING_OR_NON_FINITE.sub(lambda match: f'"{match[1]}"' if match[1] else match[0], text)
        return _parse_numeric_text(json.loads(quoted, object_pairs_hook=_build_object, strict=False))
    except (json.JSONDecodeError, RecursionError) as error:
        detail = f" ({error})" if text.lstrip().startswith("{") else ""
        raise ValueError(f"is {truncate_text(text)!r}, not a number or a JSON object{detail}.") from None


def _parse_numeric_text(value: object) -> object:
    """Shell tools write numbers as text."""
    if isinstance(value, str) and _NUMBER.fullmatch(value.strip()):
        return float(value.lower().replace("d", "e"))
    return value


def _build_object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """A key with conflicting values gets the list of them, so that none is used as its number."""
    values: dict[str, list[object]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append(value if name == "batch" else _parse_numeric_text(value))
    return {
        name: items[0] if items.count(items[0]) == len(items) else items for name, items in values.items()
    }


def truncate_text(text: str) -> str:
    return text if len(text) <= _MAX_EXCERPT_LENGTH else text[:_MAX_EXCERPT_LENGTH] + "..."
