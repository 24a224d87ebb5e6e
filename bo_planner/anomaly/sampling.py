"""Reproducible subsets of rows, and blocks that bound memory."""

from collections.abc import Iterator

import numpy as np

from bo_planner.arrays import Ints

BLOCK_CELLS = 2**17  # a megabyte of floats stays in the cache


def sample_row_indices(row_count: int, max_count: int | None = None) -> Ints:
    """Return row indices in a fixed pseudo-random order, so that a sorted table gives an unbiased subset."""
    return np.random.default_rng(0).permutation(row_count)[:max_count]


def iterate_blocks(row_count: int, column_count: int) -> Iterator[slice]:
    """Split `row_count` rows into slices of about `BLOCK_CELLS` cells."""
    rows_per_block = max(1, BLOCK_CELLS // max(1, column_count))
    return (slice(start, start + rows_per_block) for start in range(0, row_count, rows_per_block))
