"""Ask, evaluate and tell, with every worker kept busy."""

from collections import Counter
from collections.abc import Callable, Hashable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Executor, Future, wait
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from bo_planner.errors import SpaceExhausted
from bo_planner.history import CampaignSnapshot
from bo_planner.runner.claims import PlannerProtocol, RunnerClaims, register_runner
from bo_planner.runner.detached import DetachedRuns, wait_for_detached_runs
from bo_planner.runner.jobs import MAX_ATTEMPTS, Failure, Job, JobStartError, RunLostError, Task, format_error
from bo_planner.runner.progress import open_progress_bar
from bo_planner.runner.recorder import ResultRecorder
from bo_planner.runner.stopping import StopReason, StopRules
from bo_planner.runner.workers import DaskClient, InlineExecutor, WorkerDeaths, Workers, open_workers

_MIN_DEATHS_TO_FAIL = 2  # a single worker death can be unrelated to the run


def run_campaign_loop(
    planner: PlannerProtocol,
    job: Job,
    rules: StopRules,
    workers: int | None,
    executor: Executor | DaskClient | None,
    progress: bool,
    logs_runs: bool = False,
) -> StopReason:
    """Run the campaign until a rule stops it.

    After an interrupt, evaluations that cannot be stopped continue, and their results are stored as they end.
    A stored campaign leaves the other runs pending for the next runner. An in-memory one cancels them.
    """
    wait_for_detached_runs(_get_campaign_key(planner), progress)
    with (
        open_workers(workers, executor, job.is_external) as pool,
        ExitStack() as claim_stack,
        open_progress_bar(rules.budget, progress, logs_runs) as update_progress,
    ):
        loop = _CampaignLoop(
            claim_stack.enter_context(register_runner(planner)), job, rules, pool, update_progress
        )
        try:
            reason = loop.run_until_stopped()
        except BaseException as error:
            loop.abort_evaluations(error, claim_stack)
            raise
    loop.recorder.raise_if_unsuccessful(stopped_early=reason is None)
    assert reason is not None
    return reason


def _get_campaign_key(planner: PlannerProtocol) -> Hashable:
    return planner.path.resolve() if planner.path else id(planner)


class _CampaignLoop:
    def __init__(
        self,
        claims: RunnerClaims,
        job: Job,
        rules: StopRules,
        pool: Workers,
        update_progress: Callable[[CampaignSnapshot], None],
    ) -> None:
        self.planner, self.claims, self.job, self.rules = claims.planner, claims, job, rules
        self.pool, self.update_progress = pool, update_progress
        self.recorder = ResultRecorder(self.planner, rules.budget)
        self.in_flight: dict[Future[Any], Task] = {}
        # A worker's death ends every run on it. Each is retried alone, to identify the one that caused it.
        self.retry_queue: list[Task] = []
        self.isolated_run: int | None = None  # the only run in flight since it started
        self.death_counts = Counter[int]()

    def run_until_stopped(self) -> StopReason | None:
        """Returns None if the recorder aborts the loop."""
        self.update_progress(self.planner.review())
        while True:
            self._collect_orphans()
            is_retrying = self._retry_in_isolation()
            reason = None if is_retrying else self._fill_workers()
            if not self.in_flight:
                return reason
            self._collect_finished()

    def _collect_finished(self) -> None:
        # No reference to a future may outlive this call: while one exists, Dask evaluates the finished run
        # again if its worker dies.
        done = wait(self.in_flight, self.pool.recount_seconds, FIRST_COMPLETED).done
        for future in sorted(done, key=lambda future: self.in_flight[future].id):
            self._collect_future(future, self.in_flight[future])
            del self.in_flight[future]
        self.pool.restart_lost_workers()

    def _retry_in_isolation(self) -> bool:
        """Start the next retry once the workers are idle. Returns whether new runs must wait."""
        if self.retry_queue and not self.in_flight:
            self._start_task(self.retry_queue.pop(0))
        return bool(self.retry_queue) or any(self.death_counts[task.id] for task in self.in_flight.values())

    def _collect_orphans(self) -> None:
        """Record the results of runs that finished after their runner died."""
        with self.planner.transaction():
            finished_tasks = [
                self.claims.claim_task(task)
                for task in self.claims.find_orphans()
                if self.job.has_result(task)
            ]
        for task in finished_tasks:
            self._collect_future(InlineExecutor().submit(self.job, task), task)

    def _fill_workers(self) -> StopReason | None:
        worker_count = self.pool.get_count()
        while len(self.in_flight) < worker_count and not self.recorder.should_abort(worker_count):
            try:
                # One transaction, so that two runners cannot claim the same orphan or exceed the budget.
                with self.planner.transaction():
                    task = self._adopt_orphan()
                    snapshot = self.planner.review()
                    reason = None if task else self.rules.find_stop_reason(snapshot)
                    task = task or (None if reason else self.claims.claim_new_task(self.job))
            except SpaceExhausted:
                task, reason = None, StopReason.EXHAUSTED
            self.update_progress(snapshot)
            if task is None:
                return reason
            self._start_task(task)
        return None

    def _adopt_orphan(self) -> Task | None:
        orphans = self.claims.find_orphans()
        for task in orphans:
            if self.job.is_running(task) or self.job.has_result(task):
                return self.claims.claim_task(task)
        for task in orphans:
            if task.attempt_count < MAX_ATTEMPTS:
                return self.claims.claim_task(replace(task, attempt_count=task.attempt_count + 1))
            self.planner.cancel(task.id, f"All {task.attempt_count} attempts were lost.")
        return None

    def _start_task(self, task: Task) -> None:
        self.pool.check_connection()
        self.job.prepare_task(task)
        self.isolated_run = None if self.in_flight else task.id
        self.in_flight[self.pool.executor.submit(self.job, task)] = task

    def _collect_future(self, future: Future[Any], task: Task) -> None:
        error = CancelledError("The executor dropped the run.") if future.cancelled() else future.exception()
        deaths = None if error is None or self.job.is_external else self.pool.get_deaths(error)
        if error is not None:
            self.pool.check_connection()  # Dask drops every run when it loses its scheduler
            if deaths is None and _is_fatal_error(error):
                raise error
        with self.planner.transaction():
            if not self.claims.owns_task(task):
                return
            if error is None:
                return self.recorder.record_result(task.id, future.result())
            if isinstance(error, SystemExit):  # the objective called sys.exit on a worker
                return self.recorder.record_result(task.id, Failure(format_error(error), cause=error))
            if deaths is not None:
                return self._handle_deaths(task, deaths, error)
            if not isinstance(error, RunLostError) or task.attempt_count >= MAX_ATTEMPTS:
                return self.recorder.record_lost_run(task.id, error)
            task = self.claims.claim_task(replace(task, attempt_count=task.attempt_count + 1))
        self._start_task(task)

    def _handle_deaths(self, task: Task, deaths: WorkerDeaths, error: BaseException) -> None:
        self.death_counts[task.id] += deaths.count
        is_sole_cause = deaths.is_exclusive or self.isolated_run == task.id
        if is_sole_cause and self.death_counts[task.id] >= _MIN_DEATHS_TO_FAIL:
            reason = "Its worker process died on every attempt."
            hint = "The objective probably crashed or ran out of memory."
            self.recorder.record_result(task.id, Failure(reason, hint, error))
        else:
            self.retry_queue.append(task)

    def abort_evaluations(self, cause: BaseException, claim_stack: ExitStack) -> None:
        """Stop the evaluations that can be stopped. `claim_stack` stays open until the others have ended."""
        is_executor_broken = isinstance(cause, BrokenExecutor)
        uncancelled = [future for future in self.in_flight if not self.pool.cancel_future(future)]
        if not is_executor_broken:  # otherwise programs continue, for the next runner to collect
            self.job.stop_tasks(list(self.in_flight.values()))
        can_continue = not (is_executor_broken or self.job.is_external)
        running = [future for future in uncancelled if can_continue and not future.done()]
        claim_stack.callback(self._release_unfinished, cause)
        for future in uncancelled:
            if future not in running:
                self._store_result(future)
        self.recorder.cancel_systematic_failures()
        if running:
            key = _get_campaign_key(self.planner)
            DetachedRuns(key, running, self._store_result, self.pool.check_connection, claim_stack.pop_all())

    def _store_result(self, future: Future[Any]) -> None:
        if future.done() and not future.cancelled() and future.exception() is None:
            self._collect_future(future, self.in_flight[future])

    def _release_unfinished(self, cause: BaseException) -> None:
        with self.planner.transaction():
            for task in self.claims.get_own_tasks():
                if self.planner.path is None:
                    self.planner.cancel(task.id, "interrupted")
                elif isinstance(cause, JobStartError) and not self.job.has_result(task):
                    self.planner.cancel(task.id, str(cause))
                elif isinstance(cause, KeyboardInterrupt):  # an interrupt does not count as an attempt
                    self.claims.claim_task(replace(task, attempt_count=task.attempt_count - 1))


def _is_fatal_error(error: BaseException) -> bool:
    return isinstance(error, BrokenExecutor | JobStartError) or not isinstance(error, Exception | SystemExit)
