"""A campaign in a few lines, for a terminal or a notebook."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bo_planner.history.display import (
    compute_display_scale,
    format_assignments,
    format_count,
    format_html_table,
    format_list,
    format_text_table,
)
from bo_planner.history.run import Run
from bo_planner.history.snapshot import CampaignSnapshot
from bo_planner.space import Float


def format_as_text(snapshot: CampaignSnapshot) -> str:
    return format_text_table(_format_caption(snapshot), _build_rows(snapshot))


def format_as_html(snapshot: CampaignSnapshot) -> str:
    return format_html_table(_format_caption(snapshot), _build_rows(snapshot))


def describe_goals(snapshot: CampaignSnapshot) -> str:
    return " and ".join(f"{direction} {name}" for name, direction in snapshot.campaign.goals.items())


def list_constraints(snapshot: CampaignSnapshot) -> list[str]:
    return [*map(str, snapshot.campaign.linear), *map(str, snapshot.campaign.limits)]


def compute_parameter_resolutions(snapshot: CampaignSnapshot, params: Mapping[str, Any]) -> dict[str, float]:
    """Return 1e-4 of the display scale of each `Float` parameter."""
    return {
        name: compute_display_scale(parameter, params[name]) / 1e4
        for name, parameter in snapshot.campaign.space.parameters.items()
        if name in params and isinstance(parameter, Float)
    }


def compute_outcome_resolutions(snapshot: CampaignSnapshot, run: Run) -> dict[str, float]:
    """The precision that distinguishes each outcome from the kept values; coarser for a distant value."""
    resolutions = {}
    for (name, objective), model in zip(
        snapshot.campaign.objectives.items(), snapshot.assessment.models, strict=False
    ):
        if name in run.outcomes:
            low, high = (model.invert_values(np.array([0.0, 1.0])) / 1e3).tolist()
            resolutions[name] = max(high - low, abs(objective.compute_loss(run.outcomes[name]) / 1e3 - low))
    return resolutions


def _format_caption(snapshot: CampaignSnapshot) -> str:
    return f"Planner to {describe_goals(snapshot)}"


def _build_rows(snapshot: CampaignSnapshot) -> dict[str, str]:
    campaign, front = snapshot.campaign, snapshot.pareto()
    rows = {
        "parameters": format_list(list(campaign.space.parameters)),
        "constraints": format_list(list_constraints(snapshot)),
        "runs": snapshot.format_status_counts() or "none yet",
    }
    if front and len(campaign.goals) > 1:
        rows["front"] = f"{format_count(len(front), 'run')}: {format_list([run.id for run in front])}"
    elif front:
        params = front[0].params
        rows["best"] = _format_result(snapshot, front[0])
        rows["at"] = format_assignments(params, compute_parameter_resolutions(snapshot, params))
    elif snapshot.assessment.kept_mask.any():
        rows["best"] = "none: no kept run is feasible"
    rows["unconfirmed"] = format_list([_format_result(snapshot, run) for run in snapshot.unconfirmed()])
    return {name: text for name, text in rows.items() if text}


def _format_result(snapshot: CampaignSnapshot, run: Run) -> str:
    return f"run {run.id} ({format_assignments(run.outcomes, compute_outcome_resolutions(snapshot, run))})"
