"""Limit BLAS to one thread: at this package's matrix sizes, multithreading is several times slower."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  (loads scipy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

# OpenBLAS has one limit per process, which threadpoolctl lets only the thread that set it restore. MKL has
# one per thread. Admitting one thread at a time is correct for both.
_lock = threading.RLock()
_thread_state = threading.local()


def _reset_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):  # the thread that holds the lock does not exist in a forked child
    os.register_at_fork(after_in_child=_reset_lock)


@cache
def _get_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread inside a block or a decorated function. Other threads wait to enter."""
    if getattr(_thread_state, "is_limited", False):
        yield
        return
    with _lock, _get_controller().limit(limits=1):
        try:
            _thread_state.is_limited = True
            yield
        finally:
            _thread_state.is_limited = False
