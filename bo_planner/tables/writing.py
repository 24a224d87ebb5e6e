"""Writing a sheet. Text never becomes a formula."""

import csv
import io
import math
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

lazy from openpyxl import Workbook

from bo_planner.errors import InputValueError
from bo_planner.tables.cells import escape_formula

Rows = Iterable[Sequence[object]]
_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
_XML_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")  # forbidden by XML 1.0
_MAX_CELL_LENGTH = 32_767  # the xlsx limit


def write_sheet(path: str | Path, names: Sequence[str], rows: Rows, *, overwrite: bool = False) -> None:
    """Write CSV, TSV or xlsx according to the suffix. None and NaN are blank. A failure leaves no file."""
    path = Path(path)
    if (suffix := path.suffix.lower()) == ".xlsx":
        content = _serialize_workbook(names, rows)
    elif suffix in _DELIMITERS:
        text = format_csv(names, rows, _DELIMITERS[suffix])
        content = text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel needs the BOM
    else:
        raise InputValueError(
            "unsupported_suffix",
            "{path} has the unsupported suffix {suffix!r}. End it with .csv, .tsv or .xlsx.",
            path=path,
            suffix=suffix,
        )
    staging_path = path.with_name(f".{path.name}.{os.getpid()}") if overwrite else path
    try:
        file = staging_path.open("xb")
        try:
            with file:
                file.write(content)
            staging_path.replace(path)
        except BaseException:
            staging_path.unlink()
            raise
    except FileExistsError:
        raise FileExistsError(
            f"{staging_path} exists already. Choose another name, or move it away."
        ) from None
    except OSError as error:
        raise type(error)(f"{path} cannot be written: {error.strerror}. Choose another path.") from None


def format_csv(names: Sequence[str], rows: Rows, delimiter: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [escape_formula(cell) if isinstance(cell, str) else cell for cell in map(_convert_cell, row)]
        for row in (names, *rows)
    )
    return text.getvalue()


def _convert_cell(value: object) -> str | float | None:
    if value is None or type(value) is int:
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None if math.isnan(value) else str(value)
    return str(value)


def _serialize_workbook(names: Sequence[str], rows: Rows) -> bytes:
    book, content = Workbook(), io.BytesIO()
    sheet = book.worksheets[0]
    for row_number, row in enumerate((names, *rows), start=1):
        for index, value in enumerate(map(_convert_cell, row), start=1):
            cell = sheet.cell(row_number, index)
            if isinstance(value, str):
                cell.value = _XML_CONTROL_CHARACTERS.sub("\ufffd", value[:_MAX_CELL_LENGTH])
                cell.data_type, cell.quotePrefix = "s", escape_formula(value) != value  # also after editing
            elif value is not None:
                cell.value, cell.data_type = repr(value), "n"  # openpyxl would drop the 17th digit
            if row_number == 1:
                sheet.column_dimensions[cell.column_letter].width = max(len(str(value)) + 2, 12)
    sheet.freeze_panes = "A2"
    book.save(content)
    return content.getvalue()
