"""The overwrite rule: a cell replaces a stored value only if its row has the run's id and it is newer."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from bo_planner.engine import RunState
from bo_planner.history import Campaign
from bo_planner.history.display import format_value
from bo_planner.history.record import Change
from bo_planner.messages import Message
from bo_planner.sheets.fields import Field, extract_fields
from bo_planner.sheets.matching import is_same_field
from bo_planner.sheets.reading import Row

_CLOCK_RESOLUTION = 0.02  # seconds; file timestamps come from a coarser clock than the history's


@dataclass(frozen=True)
class SheetVersion:
    source: str  # the sheet's path in the history: relative to `campaign_directory` if inside it
    modification_time: float
    campaign_directory: Path

    @classmethod
    def from_path(cls, path: Path, database_path: Path | None) -> SheetVersion:
        """Without a `database_path`, the source is the absolute path."""
        source, directory = path.resolve(), database_path.parent.resolve() if database_path else Path()
        if source.is_relative_to(directory):
            source = source.relative_to(directory)
        return cls(source.as_posix(), path.stat().st_mtime, directory)

    def is_older_than(self, change: Change) -> bool:
        entry_time = change.time.timestamp() - _CLOCK_RESOLUTION
        if change.source not in ("", self.source):
            # An imported value is as old as its sheet, which may have been imported long after it was saved.
            with suppress(OSError, ValueError):
                entry_time = min(entry_time, (self.campaign_directory / change.source).stat().st_mtime)
        return self.modification_time < entry_time


def select_edits(
    row: Row, changes: Sequence[Change], campaign: Campaign, version: SheetVersion, force: bool
) -> tuple[dict[Field, Any], dict[Field, Message]]:
    """Return the cells to store, and a conflict message for each other cell that differs from the run."""
    states = [extract_fields(change.record, campaign) for change in changes]
    is_finished = changes[-1].record.kind != RunState.PENDING

    def find_conflict(field: Field, cell: Any) -> Message | None:
        values = [state.get(field) for state in states]
        fields = {
            "name": field[1] or field[0],
            "cell": format_value(cell),
            "stored": format_value(values[-1]) or "none",
        }
        if any(is_same_field(field, cell, value) for value in values):
            template = "Its {name} was changed from {cell} to {stored}. To revert it, add {flag:force}."
            return Message("superseded_value", template, fields)
        if values[-1] is None or not is_finished:
            return None
        if row.run is None:
            template = (
                "Its {name} stays {stored}, since the row has no id. To store {cell}, add {flag:force}."
            )
            return Message("missing_id", template, fields)
        transitions = zip(changes, pairwise([None, *values]), strict=True)
        writes = [change for change, (before, after) in transitions if repr(before) != repr(after)]
        if version.is_older_than(writes[-1]):
            template = "Its {name} of {stored} is newer than this file. To store {cell}, add {flag:force}."
            return Message("stale_file", template, fields)
        return None

    differing = {
        field: cell
        for field, cell in row.fields.items()
        if not is_same_field(field, cell, states[-1].get(field))
    }
    conflicts = {
        field: conflict
        for field, cell in differing.items()
        if not force and (conflict := find_conflict(field, cell))
    }
    return {field: cell for field, cell in differing.items() if field not in conflicts}, conflicts
