"""Store the results of evaluations that outlive an interrupted loop, since a thread cannot be terminated."""

import sys
import threading
from collections.abc import Callable, Collection, Hashable
from concurrent.futures import BrokenExecutor, Future
from contextlib import ExitStack
from typing import Any

_POLL_SECONDS = 0.2
_campaign_keys: dict[DetachedRuns, Hashable] = {}  # of the active instances


class DetachedRuns:
    """Calls `collect_result` as each future ends, and closes `resources` after the last.

    The callbacks run in the executor's threads, which the interpreter joins before it exits.
    """

    def __init__(
        self,
        campaign_key: Hashable,
        futures: Collection[Future[Any]],
        collect_result: Callable[[Future[Any]], None],
        check_executor: Callable[[], None],
        resources: ExitStack,
    ) -> None:
        self._remaining, self._collect_result, self._resources = set(futures), collect_result, resources
        self._check_executor = check_executor
        self._lock, self._finished = threading.RLock(), threading.Event()
        _campaign_keys[self] = campaign_key
        for future in futures:
            future.add_done_callback(self._handle_completion)

    def _handle_completion(self, future: Future[Any]) -> None:
        with self._lock:
            try:
                self._collect_result(future)
            finally:
                self._remaining.discard(future)
                if not self._remaining:
                    self._release_resources()

    def _release_resources(self) -> None:
        with self._lock:
            try:
                self._resources.close()
            finally:
                _campaign_keys.pop(self, None)
                self._finished.set()

    def wait_until_finished(self) -> None:
        while not self._finished.wait(_POLL_SECONDS):
            try:
                self._check_executor()
            except BrokenExecutor:  # a closed Dask client may never complete its futures
                self._release_resources()


def wait_for_detached_runs(campaign_key: Hashable, is_verbose: bool) -> None:
    for runs, key in list(_campaign_keys.items()):
        if key == campaign_key:
            if is_verbose:
                print("Waiting for the evaluations that the interrupted call left running.", file=sys.stderr)
            runs.wait_until_finished()
