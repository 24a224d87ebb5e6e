"""The ask-and-tell interface to the engine."""

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from bo_planner.engine import RunState
from bo_planner.errors import InputTypeError, InputValueError, validate_integer, validate_strings
from bo_planner.gp import Kernel
from bo_planner.history import Campaign, CampaignSnapshot, Limit, ManualOverride, Record, Run, RunTable, edits
from bo_planner.history.campaign import build_strategy
from bo_planner.history.edits import Params, Result
from bo_planner.history.queries import CampaignQueries
from bo_planner.history.record import Change
from bo_planner.history.results import parse_result
from bo_planner.history.snapshot import build_pending_run
from bo_planner.runner.jobs import FunctionJob, Objective
from bo_planner.runner.loop import run_campaign_loop
from bo_planner.runner.stopping import StopReason, StopRules
from bo_planner.runner.workers import DaskClient
from bo_planner.sheets.results import ImportResult
from bo_planner.space import Candidates, Linear, Parameter
from bo_planner.storage import Journal, StoredJournal, asking
from bo_planner.storage.format_v1 import STATE_NAMES
lazy from bo_planner.report import write_report
lazy from bo_planner.sheets.exporting import build_export_table
lazy from bo_planner.sheets.importing import apply_sheet, parse_sheet
lazy from bo_planner.tables import write_sheet

MAX_BATCH = 400


class Planner(CampaignQueries):
    """Suggests runs, and excludes outliers from the model. Thread-safe.

    With a `path`, the campaign is stored in that file, which the same call reopens and processes may share.

    >>> import bo_planner as bp
    >>> planner = bp.Planner({"x": bp.Float(-1, 1)}, seed=0)
    >>> best = planner.optimize(lambda params: (params["x"] - 0.3) ** 2, budget=15, progress=False)
    >>> round(best.params["x"], 2)
    0.3
    """

    def __init__(
        self,
        space: Mapping[str, Parameter] | Candidates,
        goal: str | Mapping[str, str] = "minimize",
        *,
        constraints: Iterable[Linear | Limit] = (),
        valid: Iterable[Limit] = (),
        seed: int | None = None,
        path: str | os.PathLike[str] | None = None,
        start_runs: int | None = None,
        acquisition: str = "ei",
        kernel: str | Kernel = "auto",
        prior: bool = True,
        screen: bool | Sequence[str] = True,
        confirm: bool = True,
        false_alarms: float = 0.01,
    ) -> None:
        strategy = build_strategy(seed, start_runs, acquisition, kernel, prior, screen, confirm, false_alarms)
        campaign = Campaign.build(space, goal, constraints, valid, strategy)
        self.path = None if path is None else Path(path).expanduser().absolute()
        self._journal = (
            StoredJournal(campaign, self.path, has_own_seed=seed is not None)
            if self.path
            else Journal(RunTable(campaign))
        )
        self.stop_reason: StopReason | None = None

    @property
    def campaign(self) -> Campaign:
        """The parameters, goals, limits and options."""
        return self._journal.campaign

    @property
    def seed(self) -> int:
        return self.campaign.strategy.seed

    def transaction(self, source: str | None = None) -> AbstractContextManager[None]:
        """Commit the changes of a `with` block atomically, or roll back on an exception. Blocks may nest.

        Other threads, and other processes that write to the file, wait until it ends. A `source` is recorded
        in the history of each change.
        """
        return self._journal.transaction_from(source)

    def ask(self, fixed: Params | None = None) -> Run:
        """Suggest a run, holding the `fixed` parameters. Raises `SpaceExhausted` if no point remains."""
        return self._ask_runs(1, fixed, (), batched=False)[0]

    def ask_batch(self, count: int, shared: Sequence[str] = (), fixed: Params | None = None) -> list[Run]:
        """Suggest `count` runs with one batch label and one common value for each `shared` parameter.

        The list is shorter than `count` only if the search space is exhausted.
        """
        if isinstance(shared, Mapping):
            template = "shared takes names, whose values the planner selects. Use fixed={shared!r}."
            raise InputTypeError("shared_values", template, shared=shared)
        if validate_integer("count", count, minimum=1) > MAX_BATCH:
            template = "A batch holds at most {limit} runs, not {count}."
            raise InputValueError("batch_too_large", template, count=count, limit=MAX_BATCH)
        return self._ask_runs(int(count), fixed, validate_strings(shared), batched=True)

    def _ask_runs(self, count: int, fixed: Params | None, shared: Sequence[str], batched: bool) -> list[Run]:
        records = asking.ask_runs(self._journal, count, {} if fixed is None else fixed, shared, batched)
        return [build_pending_run(record) for record in records]

    def tell(
        self,
        run: Run | int,
        result: Result,
        diagnostics: Mapping[str, Any] | None = None,
        *,
        batch: str | None = None,
        params: Params | None = None,
        noise: Result | None = None,
    ) -> Run:
        """Record a pending run's result. `params` overrides the suggested values; `noise` is a known std.

        An outcome that is absent or None is unmeasured. Any other key of `result` is a diagnostic, and
        non-numeric entries are stored as text in the record's `note`.
        """
        with self.transaction():
            record = edits.require_pending(
                self._get_record(run), "To change its result, use {method:correct}."
            )
            parsed = parse_result(self.campaign, result, diagnostics, batch, noise)
            return self._put_record("told", edits.apply_result(self.campaign, record, parsed, params))

    def add(
        self,
        params: Params,
        result: Result,
        diagnostics: Mapping[str, Any] | None = None,
        batch: str | None = None,
        *,
        noise: Result | None = None,
    ) -> Run:
        """Record an external run. A run outside the bounds trains the model but is never recommended."""
        with self.transaction():
            record = Record(len(self._journal.run_table.records), self.campaign.space.validate_params(params))
            parsed = parse_result(self.campaign, result, diagnostics, batch, noise)
            return self._put_record("added", edits.apply_result(self.campaign, record, parsed))

    def correct(
        self,
        run: Run | int,
        result: Result,
        diagnostics: Mapping[str, Any] | None = None,
        *,
        batch: str | None = None,
        params: Params | None = None,
        noise: Result | None = None,
    ) -> Run:
        """Replace a finished run's result. Omitted values are kept; a changed outcome clears the override."""
        with self.transaction():
            record = self._get_record(run)
            if record.kind == RunState.PENDING:
                template = "Run {run_id} has no result to correct. Use {method:tell}."
                raise InputValueError("run_pending", template, run_id=record.id)
            parsed = parse_result(self.campaign, result, diagnostics, batch, noise)
            return self._revise_record("corrected", edits.apply_result(self.campaign, record, parsed, params))

    def fail(
        self,
        run: Run | int,
        reason: str = "",
        *,
        diagnostics: Mapping[str, Any] | None = None,
        batch: str | None = None,
        params: Params | None = None,
    ) -> Run:
        """Record a failure caused by the run's parameters. It trains the failure model."""
        return self._finish_run(
            run, RunState.FAILED, reason, diagnostics=diagnostics, batch=batch, params=params
        )

    def cancel(self, run: Run | int, reason: str = "") -> Run:
        """Cancel a pending run. No model is trained on it."""
        return self._finish_run(run, RunState.CANCELLED, reason)

    def accept(self, run: Run | int, reason: str = "") -> Run:
        """Include a run in the model, overriding the screen."""
        return self._set_override("accepted", run, ManualOverride(True, str(reason)))

    def reject(self, run: Run | int, reason: str = "", *, teach: bool = True) -> Run:
        """Exclude a run from the model. With `teach=False`, it does not train the supervised filter."""
        return self._set_override("rejected", run, ManualOverride(False, str(reason), bool(teach)))

    def reconsider(self, run: Run | int) -> Run:
        """Clear the override set by `accept` or `reject`."""
        return self._set_override("reconsidered", run, None)

    def optimize(
        self,
        objective: Objective,
        budget: int,
        workers: int | None = None,
        executor: Executor | DaskClient | None = None,
        *,
        timeout: float | None = None,
        target: float | None = None,
        min_improvement: float | None = None,
        progress: bool = True,
    ) -> Any:
        """Evaluate runs until the campaign holds `budget` of them, or another rule in `stop_reason` stops it.

        Returns `best()`, or `pareto()` if there are several goals. An exception fails only its own run.
        `workers` runs are in flight at a time: by default one, or as many as a Dask client has threads.
        """
        job, rules = FunctionJob(objective), StopRules(budget, timeout, target, min_improvement)
        self.stop_reason = None
        self.stop_reason = run_campaign_loop(self, job, rules, workers, executor, progress)
        return self.best() if len(self.campaign.goals) == 1 else self.pareto()

    def review(self) -> CampaignSnapshot:
        """Return an immutable snapshot with current statuses. It does not affect later suggestions."""
        return self._journal.review()

    @property
    def records(self) -> list[Record]:
        """The stored record of each run. Unlike `runs`, this fits no model."""
        with self._journal.open_for_reading():
            return list(self._journal.run_table.records)

    def record(self, run: Run | int) -> Record:
        with self._journal.open_for_reading():
            return self._get_record(run)

    def history(self, run: Run | int | None = None) -> list[Change]:
        """Return the changes to `run`, or to all runs, in chronological order."""
        with self._journal.open_for_reading():
            run_id = None if run is None else self._get_record(run).id
            return [change for change in self._journal.changes if run_id in (None, change.record.id)]

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write the campaign as one self-contained HTML page."""
        return write_report(self.review(), path)

    def import_sheet(
        self,
        path: str | os.PathLike[str],
        *,
        sheet: str | None = None,
        encoding: str | None = None,
        target: str | None = None,
        diagnostics: Sequence[str] = (),
        batch: str | None = None,
        ignore_ids: bool = False,
        force: bool = False,
        dry_run: bool = False,
    ) -> ImportResult:
        """Import results, corrections and external runs from a CSV, TSV or xlsx file, atomically.

        `target`, `diagnostics` and `batch` name columns. `force` disables the guards against stale or
        mismatched cells, and `dry_run` returns the result without storing it.
        """
        parsed = parse_sheet(
            self,
            path,
            sheet_name=sheet,
            encoding=encoding,
            target=target,
            diagnostics=validate_strings(diagnostics),
            batch=batch,
            ignore_ids=ignore_ids,
        )
        return apply_sheet(self, parsed, force=force, dry_run=dry_run)

    def export_sheet(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write every run and its status to a CSV, TSV or xlsx file that `import_sheet` reads."""
        path = Path(path).expanduser()
        write_sheet(path, *build_export_table(self.review()), overwrite=overwrite)
        return path

    def put(self, record: Record) -> Run:
        """Replace a run's record without validation. Runners use it to set `claim` or the final state."""
        with self.transaction():
            is_same_kind = self._get_record(record.id).kind == record.kind
            return self._put_record("assigned" if is_same_kind else STATE_NAMES[record.kind], record)

    def _get_record(self, run: Run | int) -> Record:
        return edits.get_record(self._journal.run_table.records, run)

    def _finish_run(
        self, run: Run | int, kind: RunState, note: str, params: Params | None = None, **details: Any
    ) -> Run:
        with self.transaction():
            record = edits.require_pending(
                self._get_record(run), "To exclude its result, use {method:reject}."
            )
            parsed = parse_result(self.campaign, {}, **details)
            record = edits.apply_details(self.campaign, record, parsed, params, str(note))
            return self._put_record(STATE_NAMES[kind], replace(record, kind=kind))

    def _set_override(self, action: str, run: Run | int, override: ManualOverride | None) -> Run:
        with self.transaction():
            return self._revise_record(
                action, edits.apply_override(self.campaign, self._get_record(run), override)
            )

    def _revise_record(self, action: str, record: Record) -> Run:
        self._journal.warm = self._journal.warm.forget_run(record.id)
        return self._put_record(action, record)

    def _put_record(self, action: str, record: Record) -> Run:
        self._journal.put(action, record)
        return Run(self._journal.run_table.records[record.id], lambda: self.review().build_verdict(record.id))
