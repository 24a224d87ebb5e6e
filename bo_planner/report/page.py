"""Render the answers, tables and figures as one self-contained HTML page."""

from os import PathLike
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from bo_planner.blas import limit_blas_threads
from bo_planner.history import CampaignSnapshot, Status, display, summary
from bo_planner.report import answers, figures, tables
from bo_planner.report.origin import Origin
from bo_planner.report.preview import SuggestionPreview
from bo_planner.report.view import OutcomeView

_TEMPLATES = Environment(
    loader=PackageLoader("bo_planner.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def validate_report_path(path: str | PathLike[str]) -> Path:
    """Require an HTML suffix, so that a mistyped `path` cannot overwrite a campaign or a sheet."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise ValueError(
            f"path={str(path)!r} is a directory. Pass a file path, such as {str(target / 'report.html')!r}."
        )
    if target.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The report path must end in .html or .htm, got {str(path)!r}.")
    return target


def write_report(snapshot: CampaignSnapshot, path: str | PathLike[str], origin: Origin | None = None) -> Path:
    target = validate_report_path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    page = _render_page(OutcomeView(snapshot, snapshot.campaign.first_goal, origin or Origin.from_planner()))
    target.write_text(page, encoding="utf-8", errors="replace")
    return target


@limit_blas_threads()
def _render_page(view: OutcomeView) -> str:
    snapshot = view.snapshot
    outcomes = [view, *(OutcomeView.from_source(view, name) for name in list(snapshot.campaign.outcomes)[1:])]
    return _TEMPLATES.get_template("page.html").render(
        view=view,
        skipped_rows=view.origin.skipped_rows,
        run_count=len(snapshot.records),
        status_counts=snapshot.format_status_counts(),
        front=snapshot.pareto(),
        has_input_constraints=bool(snapshot.campaign.space.region),
        origin=view.origin,
        goal_text=summary.describe_goals(snapshot),
        constraints=summary.list_constraints(snapshot),
        outcomes=outcomes,
        goals=outcomes[: len(snapshot.campaign.goals)],
        pending_count=snapshot.statuses.count(Status.PENDING),
        preview=SuggestionPreview.from_snapshot(snapshot) if view.origin.has_direction else None,
        answers=answers,
        tables=tables,
        figures=figures,
        format_count=display.format_count,
    )
