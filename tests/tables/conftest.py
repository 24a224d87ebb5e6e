import openpyxl
import pytest

from bo_planner.tables import read_sheet


@pytest.fixture
def read_text(tmp_path):
    """Return a function that saves text as a file and reads it as a sheet."""

    def read_text(text, file_encoding="utf-8", **options):
        (tmp_path / "runs.csv").write_bytes(text.encode(file_encoding))
        return read_sheet(tmp_path / "runs.csv", **options)

    return read_text


@pytest.fixture
def build_sheet(read_text):
    def build_sheet(columns):
        rows = zip(*columns.values(), strict=True)
        return read_text("\n".join(",".join(map(str, row)) for row in [columns, *rows]))

    return build_sheet


@pytest.fixture
def write_workbook(tmp_path):
    """Save sheets, each a list of rows, and return the path. `edit` may change the book first."""

    def write_workbook(edit=lambda book: None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        edit(book)
        book.save(tmp_path / "runs.xlsx")
        return tmp_path / "runs.xlsx"

    return write_workbook
