"""Reading delimited text files, such as CSV and TSV."""

import csv
import io
import re
from collections.abc import Iterator

lazy from chardet import detect

from bo_planner.errors import InputValueError
from bo_planner.messages import Message
from bo_planner.tables.cells import Row, strip_cell_text, unescape_formula
from bo_planner.tables.grid import MAX_BYTES, Grid, collect_nonblank_rows
from bo_planner.tables.numbers import is_number

# The encodings that spreadsheets write. With all code pages, a single "°" is detected as Chinese.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp932"]
_DELIMITERS = "\t;,|"  # a tie goes to the earlier, since a comma may be a decimal mark
_SAMPLE_LINE_COUNT = 100


def read_delimited(source: str, content: bytes, encoding: str | None = None) -> Grid:
    detected = (
        encoding or detect(content, include_encodings=_ENCODINGS, max_bytes=MAX_BYTES)["encoding"] or "utf-8"
    )
    try:
        text = content.decode(detected)
    except LookupError:
        raise InputValueError(
            "unknown_encoding",
            "{argument:encoding} {encoding!r} is not a text encoding, such as cp1252.",
            encoding=encoding,
        ) from None
    except UnicodeDecodeError as error:
        line_number = content.count(b"\n", 0, error.start) + 1
        raise InputValueError(
            "invalid_encoding",
            "{source}, line {line} is not valid {encoding}. Save the file "
            "as CSV UTF-8 or .xlsx, or name its encoding with {argument:encoding}.",
            source=source,
            line=line_number,
            encoding=detected,
        ) from None
    # A spreadsheet hides this line, and excludes it from the row numbers.
    if declared := re.match(r'"?sep=(.)"?[\r\n]\n?', text):
        text = text[declared.end() :]
    delimiter = declared[1] if declared else _detect_delimiter(text)
    is_encoding_guessed = not encoding and not detected.lower().startswith(("ascii", "utf"))
    template = (
        "Read as {encoding}. If names look garbled, use {argument:encoding} or save the sheet as CSV UTF-8."
    )
    notes = (Message("guessed_encoding", template, {"encoding": detected}),) * is_encoding_guessed
    return Grid(
        source, collect_nonblank_rows(source, _read_rows(source, text, delimiter)), delimiter, notes=notes
    )


def _detect_delimiter(text: str) -> str:
    """Among the delimiters that split most lines, return the one that yields the most numeric cells."""
    lines = [line[:10_000] for line in text[:1_000_000].splitlines() if line.strip()][:_SAMPLE_LINE_COUNT]

    def score_delimiter(delimiter: str) -> tuple[bool, int]:
        rows = [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines]
        split_rows = [row for row in rows if len(row) > 1]
        return 2 * len(split_rows) > len(rows), sum(is_number(cell) for row in split_rows for cell in row)

    best_delimiter = max(_DELIMITERS, key=score_delimiter)
    if any(score_delimiter(best_delimiter)):
        return best_delimiter
    return " " if score_delimiter(" ") > (True, len(lines)) else ","


def _read_rows(source: str, text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    row_number = 0
    try:
        for row_number, cells in enumerate(reader, start=1):
            yield row_number, [strip_cell_text(unescape_formula(cell)) for cell in cells]
    except csv.Error as error:
        raise InputValueError(
            "invalid_csv",
            '{source}, row {row}: {problem}. Look there for a " that is not closed or not doubled.',
            source=source,
            row=row_number + 1,
            problem=str(error),
        ) from None
