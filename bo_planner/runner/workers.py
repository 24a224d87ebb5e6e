"""Executors for runs: the calling thread, an internal thread pool, the user's executor or a Dask cluster."""

from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from multiprocessing.reduction import ForkingPickler
from typing import Any, Protocol, runtime_checkable
from uuid import uuid4

lazy from distributed import KilledWorker, LocalCluster

from bo_planner.errors import validate_integer
from bo_planner.runner.jobs import JobStartError, call_pickled, format_error

MAX_WORKERS = 1000
_RECOUNT_SECONDS = 2.0
_SCHEDULER_LOST_MESSAGE = "The Dask scheduler was lost. Start it and its workers again, and then run again."


@runtime_checkable
class DaskClient(Protocol):
    def get_executor(self, **options: Any) -> Any: ...
    def nthreads(self) -> Any: ...


class InlineExecutor(Executor):
    """One worker needs no thread, and debuggers and signal handlers work best without one."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class RestartingPool(Executor):
    """Submits to the user's process pool, and to a copy of it once a worker's death has broken it."""

    def __init__(self, pool: ProcessPoolExecutor) -> None:
        self._original = self._current = pool

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        try:
            payload = bytes(ForkingPickler.dumps(partial(fn, *args, **kwargs)))
        except Exception as error:
            raise JobStartError(
                f"The objective cannot be pickled for the process pool ({format_error(error)}). "
                "Define it at the top level of a module."
            ) from error
        try:
            return self._current.submit(call_pickled, payload)
        except BrokenProcessPool:
            self.shutdown()
            pool: Any = self._original  # its configuration has no public accessors
            self._current = ProcessPoolExecutor(
                pool._max_workers,
                pool._mp_context,
                pool._initializer,
                pool._initargs,
                max_tasks_per_child=pool._max_tasks_per_child,
            )
            return self._current.submit(call_pickled, payload)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        if self._current is not self._original:
            self._current.shutdown(wait, cancel_futures=cancel_futures)


@dataclass(frozen=True)
class WorkerDeaths:
    """The workers that died while a run was assigned to them."""

    count: int
    is_exclusive: bool = False  # whether they were known to evaluate no other run


@dataclass(frozen=True)
class Workers:
    executor: Executor
    get_count: Callable[[], int]
    recount_seconds: float | None = None  # a cluster's worker count varies
    check_connection: Callable[[], None] = lambda: None  # raises BrokenExecutor if no run can reach a worker
    get_deaths: Callable[[BaseException], WorkerDeaths | None] = lambda error: None
    cancel_future: Callable[[Future[Any]], bool] = Future.cancel  # False if the evaluation continues
    restart_lost_workers: Callable[[], None] = lambda: None


def validate_worker_count(count: int | None) -> int:
    worker_count = 1 if count is None else validate_integer("workers", count, minimum=1)
    if worker_count > MAX_WORKERS:
        raise ValueError(f"workers can be at most {MAX_WORKERS:,}, not {worker_count:,}.")
    return worker_count


@contextmanager
def open_workers(
    count: int | None, executor: Executor | DaskClient | None, is_external: bool
) -> Iterator[Workers]:
    """The user's executor or client is left open."""
    worker_count = validate_worker_count(count)
    if isinstance(executor, DaskClient):
        client = executor
        # By default Dask treats calls as pure, and would return a cached result for a retry.
        cluster_executor = client.get_executor(pure=False)
        yield Workers(
            cluster_executor,
            (lambda: _count_threads(client)) if count is None else lambda: worker_count,
            _RECOUNT_SECONDS,
            lambda: _check_scheduler(client),
            lambda error: _get_dask_deaths(error, is_one_run_per_thread=count is None),
            # Dask reports a running task as cancelled and discards its result, but cannot stop its thread.
            cancel_future=Future.cancel if is_external else lambda future: False,
            restart_lost_workers=partial(
                _restart_local_workers, client, set(getattr(getattr(client, "cluster", None), "workers", ()))
            ),
        )
    elif isinstance(executor, ProcessPoolExecutor):
        pool = RestartingPool(executor)
        try:
            yield Workers(pool, lambda: worker_count, get_deaths=_get_pool_deaths)
        finally:
            pool.shutdown(wait=False)
    elif isinstance(executor, Executor):
        yield Workers(executor, lambda: worker_count)
    elif executor is None:
        own_executor = (
            ThreadPoolExecutor(worker_count) if worker_count > 1 or is_external else InlineExecutor()
        )
        try:
            yield Workers(own_executor, lambda: worker_count)
        finally:
            own_executor.shutdown(wait=False, cancel_futures=True)
    else:
        raise TypeError(f"executor must be a concurrent.futures.Executor or a Dask client, not {executor!r}.")


def _get_pool_deaths(error: BaseException) -> WorkerDeaths | None:
    return WorkerDeaths(1) if isinstance(error, BrokenProcessPool) else None


def _get_dask_deaths(error: BaseException, is_one_run_per_thread: bool) -> WorkerDeaths | None:
    if not isinstance(error, KilledWorker):
        return None
    return WorkerDeaths(error.allowed_failures + 1, is_one_run_per_thread and error.last_worker.nthreads == 1)


def _restart_local_workers(client: DaskClient, started_names: set[Hashable]) -> None:
    """A `LocalCluster` drops a worker that is restarting `lost-worker-timeout` after an earlier death.

    `started_names` collects the workers seen so far, to distinguish a dropped one from one that is starting.
    """
    cluster: Any = getattr(client, "cluster", None)
    if not isinstance(cluster, LocalCluster):
        return
    current_names = set(cluster.workers)
    # A dropped worker may still be closing, and the scheduler would refuse a successor with its name.
    for name in (started_names - current_names) & set(cluster.worker_spec):
        cluster.worker_spec[uuid4().hex] = cluster.worker_spec.pop(name)
    started_names |= current_names
    if len(current_names) < len(cluster.worker_spec):
        cluster.scale(len(cluster.worker_spec))  # type: ignore[no-untyped-call]


def _check_scheduler(client: DaskClient) -> None:
    if getattr(client, "status", "running") != "running":
        raise BrokenExecutor(_SCHEDULER_LOST_MESSAGE)


def _count_threads(client: DaskClient) -> int:
    _check_scheduler(client)
    try:
        thread_count = sum(client.nthreads().values())
    except OSError as error:
        raise BrokenExecutor(_SCHEDULER_LOST_MESSAGE) from error
    # With no worker yet, one run is queued, which makes an adaptive cluster scale up.
    return min(max(thread_count, 1), MAX_WORKERS)
