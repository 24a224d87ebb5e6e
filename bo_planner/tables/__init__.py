"""Reading and writing spreadsheets.

Importing this package loads no numerical library. `layout`, which infers the column roles, does.
"""

from bo_planner.tables.column import Column
from bo_planner.tables.sheet import Sheet, read_sheet
from bo_planner.tables.writing import format_csv, write_sheet

__all__ = ["Column", "Sheet", "format_csv", "read_sheet", "write_sheet"]
