"""Groups of runs that may share an offset: a batch, such as a plate or a node, or a trailing segment."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bo_planner.arrays import Floats, Ints, Mask
from bo_planner.screen.config import SCREEN_CONFIG


@dataclass(frozen=True)
class Drift:
    key: int
    offset: float  # in the channel's units
    error: float  # the standard error of `offset`


@dataclass(frozen=True, eq=False)
class Groups:
    """A group's key is the row of its first run.

    A group is a batch, or a *segment*: all runs from that row on, except those in batches.
    """

    labels: Ints  # the row of the first run with the same label, or −1

    @cached_property
    def batch_keys(self) -> Ints:
        """`labels`, with −1 for the labels that fewer than `min_batch_size` runs have."""
        sizes = np.bincount(self.labels + 1)[self.labels + 1]
        return np.where(sizes >= SCREEN_CONFIG.min_batch_size, self.labels, -1)

    @cached_property
    def has_batches(self) -> bool:
        return bool(self.labels.max(initial=-1) >= 0 and self.batch_keys.max() >= 0)

    def is_batch(self, keys: Ints | int) -> Mask:
        return self.batch_keys[keys] >= 0

    def compute_member_mask(self, keys: Iterable[int] | Ints) -> Mask:
        """Return the membership mask, of shape (keys, runs)."""
        key_column = (keys if isinstance(keys, np.ndarray) else np.fromiter(keys, np.intp))[:, None]
        later_mask = np.arange(len(self.labels)) >= key_column
        if not self.has_batches:
            return later_mask
        return (self.batch_keys == self.batch_keys[key_column]) & (later_mask | self.is_batch(key_column))

    def compute_run_offsets(self, offsets: Mapping[int, float]) -> Floats:
        """Return each run's total offset, given the offset of each group."""
        return np.fromiter(offsets.values(), float) @ self.compute_member_mask(offsets)

    def select_testable_keys(self, screened_mask: Mask, lookback: int) -> Ints:
        """Return the batches with enough runs, then the segments of at most `lookback` runs."""
        rows = np.flatnonzero(screened_mask)
        start_rows = rows[2 * SCREEN_CONFIG.min_reference_count :]
        window = slice(-lookback, 1 - SCREEN_CONFIG.min_segment_length)
        if not self.has_batches:
            return start_rows[window]
        sizes = np.bincount(self.batch_keys[rows] + 1, minlength=1)[1:]
        testable_mask = (sizes >= SCREEN_CONFIG.min_batch_size) & (
            len(rows) - sizes >= SCREEN_CONFIG.min_reference_count
        )
        segment_keys = start_rows[self.batch_keys[start_rows] < 0][window]
        return np.concatenate([np.flatnonzero(testable_mask), segment_keys])
