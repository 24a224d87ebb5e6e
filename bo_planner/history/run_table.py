"""The list of runs, and the same runs as the engine's arrays."""

import math
from dataclasses import replace

import numpy as np

from bo_planner.engine import History, RunState
from bo_planner.history.campaign import MAX_DIAGNOSTICS, Campaign
from bo_planner.history.record import Record

MAX_RUNS = 20_000
_FLAG_COLUMN_COUNT = 5  # kind, repeat_of, accepted, rejected, teaches


class RunTable:
    """Each record is encoded once, when it is put. The arrays depend only on the current records."""

    def __init__(self, campaign: Campaign) -> None:
        self.campaign = campaign
        self.records: list[Record] = []
        self._column_ends = np.cumsum(
            [len(campaign.space.parameters), *[len(campaign.outcomes)] * 2]
        ).tolist()
        self._table = np.empty((0, self._column_ends[-1] + _FLAG_COLUMN_COUNT))
        self._diagnostics: dict[str, dict[int, float]] = {}

    def check_capacity(self, count: int = 1) -> None:
        if len(self.records) + count > MAX_RUNS:
            raise ValueError(
                f"A campaign holds at most {MAX_RUNS:,} runs. Start a new one from the best of these."
            )

    def put(self, record: Record) -> None:
        """Add a run, or replace the one with this id."""
        row, campaign, ruling = record.id, self.campaign, record.ruling
        record = replace(record, first_goal=campaign.first_goal)
        encoded = [
            *campaign.space.encode(record.params),
            *(
                objective.compute_loss(record.outcomes.get(name, math.nan))
                for name, objective in campaign.objectives.items()
            ),
            *(record.noise.get(name, 0.0) for name in campaign.outcomes),
            RunState.FAILED
            if record.kind == RunState.TOLD and campaign.describe_failure(record)
            else record.kind,
            -1 if record.repeat_of is None else record.repeat_of,
            *((ruling.accepted, not ruling.accepted, ruling.teaches) if ruling else (False,) * 3),
        ]
        if row == len(self.records):
            self.check_capacity()
            self.records.append(record)
            if row == len(self._table):
                self._table = np.resize(self._table, (2 * row + 64, len(encoded)))
        for name in self.records[row].diagnostics:
            self._diagnostics.get(name, {}).pop(row, None)
        for name, value in record.diagnostics.items():
            self._diagnostics.setdefault(name, {})[row] = value
        self.records[row], self._table[row] = record, encoded

    def truncate(self, count: int) -> None:
        """Remove all runs after the first `count`."""
        for record in self.records[count:]:
            for name in record.diagnostics:
                self._diagnostics.get(name, {}).pop(record.id, None)
        del self.records[count:]

    def history(self) -> History:
        """A copy of the arrays, which later changes do not affect."""
        count, (a, b, c) = len(self.records), self._column_ends
        table = self._table[:count]
        kind, repeat_of, accepted, rejected, teaches = table[:, c:].T.astype(np.intp)
        diagnostics = {}
        # Records keep every diagnostic. The engine gets those that the most runs have.
        by_frequency = sorted(self._diagnostics, key=lambda name: (-len(self._diagnostics[name]), name))
        for name in sorted(by_frequency[:MAX_DIAGNOSTICS]):
            if values := self._diagnostics[name]:
                diagnostics[name] = np.full(count, np.nan)
                diagnostics[name][list(values)] = list(values.values())
        # A batch is labeled by the row of its first run, which does not depend on the order of the tells.
        first_rows: dict[str | None, int] = {None: -1}
        batches = np.array(
            [first_rows.setdefault(record.batch, record.id) for record in self.records], dtype=np.intp
        )
        points, outcomes, noise = table[:, :a].copy(), table[:, a:b].copy(), table[:, b:c].copy()
        override_masks = accepted > 0, rejected > 0, teaches > 0
        return History(points, kind, outcomes, noise, diagnostics, batches, repeat_of, *override_masks)
