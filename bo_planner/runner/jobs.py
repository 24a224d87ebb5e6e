"""The tasks that the loop submits to workers, and their failure modes."""

import pickle
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bo_planner.runner.transport import to_plain_data

type Objective = Callable[[dict[str, Any]], Any]
MAX_ATTEMPTS = 3


class JobStartError(RuntimeError):
    """The job cannot start with any parameter values."""


class RunLostError(RuntimeError):
    """The run was terminated by an external cause, so it can be retried."""


@dataclass(frozen=True)
class Task:
    id: int
    params: dict[str, Any]
    token: str  # distinguishes this run's files from those of another campaign's run with the same id
    attempt_count: int


@dataclass(frozen=True)
class Failure:
    """A failure attributed to the run's parameters. A job returns it; a raised error is an external fault."""

    reason: str
    hint: str = ""
    cause: BaseException | None = None
    is_malformed_result: bool = False  # the evaluation ended normally, but its result cannot be read

    def __str__(self) -> str:
        return f"{self.reason} {self.hint}".strip()

    def __reduce__(self) -> tuple[Any, ...]:
        # Not every exception can be pickled, and none keeps its traceback.
        cause = self.cause and RuntimeError("".join(traceback.format_exception(self.cause)))
        return Failure, (self.reason, self.hint, cause, self.is_malformed_result)


class Job:
    """Evaluates runs. `__call__` runs on a worker, and the other methods run in the loop's process."""

    is_external = False  # a subprocess evaluates: `stop_tasks` terminates it, and it cannot crash its worker

    def __call__(self, task: Task) -> Any:
        """The run's result, or a `Failure`."""
        raise NotImplementedError

    def round_params(self, params: dict[str, Any]) -> dict[str, Any]:
        """The parameter values as the job receives them."""
        return params

    def prepare_task(self, task: Task) -> None:
        """Called before each attempt."""

    def has_result(self, task: Task) -> bool:
        """Whether an earlier attempt left a result, which calling the job returns at once."""
        return False

    def is_running(self, task: Task) -> bool:
        """Whether an earlier attempt is still running, so that calling the job only waits for it."""
        return False

    def stop_tasks(self, tasks: list[Task]) -> None:
        """Terminate the evaluations of `tasks`, if the job supports that."""


class FunctionJob(Job):
    def __init__(self, objective: Objective) -> None:
        if not callable(objective):
            raise TypeError(
                f"objective must be a callable that takes a dict of parameters, not {objective!r}."
            )
        self.objective = objective

    def __call__(self, task: Task) -> Any:
        try:
            return to_plain_data(self.objective(dict(task.params)))
        except Exception as error:
            return Failure(format_error(error), cause=error)


def call_pickled(payload: bytes) -> Any:
    """Unpickle inside the task: an error in the pool's own unpickling kills the worker, as a crash does."""
    try:
        function = pickle.loads(payload)
    except Exception as error:
        raise JobStartError(
            f"A worker cannot load the objective ({format_error(error)}). Define it in an importable module."
        ) from error
    return function()


def format_error(error: BaseException) -> str:
    return (
        str(error) if isinstance(error, JobStartError | RunLostError) else f"{type(error).__name__}: {error}"
    )
