"""The result of a sheet import."""

from collections import Counter
from dataclasses import dataclass

from bo_planner.messages import PYTHON_SYNTAX, Message, Syntax


@dataclass(frozen=True)
class ImportedRow:
    row: int  # the 1-based row number in the sheet
    id: int | None  # the run's id, or None if the row was skipped
    action: str
    notes: tuple[str, ...] = ()
    conflicts: tuple[Message, ...] = ()  # one for each cell that differs from the run but was not stored

    @property
    def detail(self) -> str:
        return self.format_detail(PYTHON_SYNTAX)

    def format_detail(self, syntax: Syntax) -> str:
        return " ".join([*self.notes, *(conflict.format_text(syntax) for conflict in self.conflicts)])


@dataclass(frozen=True)
class ImportResult:
    source: str
    rows: tuple[ImportedRow, ...]
    unread_columns: tuple[str, ...]
    notes: tuple[str, ...]  # from the parser, such as the detected encoding

    @property
    def counts(self) -> dict[str, int]:
        """The row count of each action, in descending order."""
        return dict(Counter(row.action for row in self.rows).most_common())

    def __repr__(self) -> str:
        return f"ImportResult(source={self.source!r}, counts={self.counts})"
