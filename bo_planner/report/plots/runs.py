"""Plots with one marker per run: progress, filter scores, leave-one-out and the Pareto front."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter

from bo_planner.errors import check_option
from bo_planner.history import Status
from bo_planner.history.display import format_number
from bo_planner.report.plots import canvas
from bo_planner.report.plots.canvas import Panels, Style
from bo_planner.report.plots.scale import AxisScale
from bo_planner.report.plots.text import set_axis_label
from bo_planner.report.view import OutcomeView, Source

_FILTER_LABELS = {
    "gp": "GP anomaly\nscore",
    "neighbors": "k-NN on\nvalues",
    "diagnostics": "k-NN on\ndiagnostics",
    "batch": "density\nratio",
    "taught": "labelled\nk-NN",
}
_MAX_SCORE = 1000.0
_MAX_INTERVALS = 300


def progress(source: Source, ax: Axes | None = None, *, outcome: str | None = None) -> Axes:
    """Plot each value in run order with the cumulative best, and failed runs along the bottom."""
    view, (ax,) = OutcomeView.from_source(source, outcome), canvas.prepare_axes(ax, 1)
    snapshot, scale, failed_mask = (
        view.snapshot,
        canvas.build_value_scale(view),
        view.get_status_mask(Status.FAILED),
    )
    if not snapshot.finished_run_count:
        return canvas.draw_message(ax, f"No {view.origin.noun} has finished yet.")
    bounds = np.array([limit.bounds for limit in snapshot.campaign.limits if limit.name == view.outcome])
    bounds = bounds[np.isfinite(bounds)]
    scale = replace(scale.extend_to_values(bounds), bottom_margin=0.06 * failed_mask.any())
    scale.configure_axis(ax, "y")
    canvas.draw_runs(ax, view, view.labels.astype(float), view.values, scale)
    canvas.mark_infeasible(ax, view, view.labels.astype(float), scale.clip_values(view.values))
    if np.isnan(view.values).all():
        ax.set_yticks([])
    if failed_mask.any():
        bottom = np.full(failed_mask.sum(), 0.03)
        ax.plot(view.labels[failed_mask], bottom, transform=ax.get_xaxis_transform(), **canvas.FAILED_STYLE)
    if (
        view.origin.has_direction
        and view.outcome in snapshot.campaign.goals
        and len(snapshot.assessment.front)
    ):
        best = scale.clip_values(view.cumulative_best)
        ax.step(view.labels, best, where="post", color=canvas.GRAY, linewidth=1.2, label="best so far")
        if len(snapshot.campaign.goals) == 1:
            canvas.draw_star(
                ax,
                view.labels[view.reference_row],
                scale.clip_values(view.values)[view.reference_row],
                "recommended",
            )
    for bound in bounds:
        label = (
            "limit" if scale.low <= bound <= scale.high else f"limit, off the scale at {format_number(bound)}"
        )
        ax.axhline(bound, color=canvas.GRAY, linestyle="--", linewidth=1, label=label)
    _configure_run_axis(ax, view)
    set_axis_label(ax.yaxis, view.outcome)
    canvas.add_legend([ax])
    return ax


def scores(source: Source, ax: Panels = None) -> list[Axes]:
    """Plot the scores of each filter that has any in its own panel. Higher is more anomalous."""
    view = OutcomeView.from_source(source)
    scores_by_filter = {
        name: column for name, column in view.snapshot.scores.items() if not np.isnan(column).all()
    }
    axes = canvas.prepare_axes(ax, len(scores_by_filter) or 1)
    if not scores_by_filter:
        return [canvas.draw_message(axes[0], "No filter has scored a run yet.")]
    for panel, (name, column) in zip(axes, scores_by_filter.items(), strict=True):
        low, high = np.clip([np.nanmin(column), np.nanmax(column)], -_MAX_SCORE, _MAX_SCORE)
        scale = AxisScale(min(low, 0.0), max(high, 10.0), "symlog")
        scale.configure_axis(panel, "y")
        panel.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        canvas.draw_runs(panel, view, view.labels.astype(float), column, scale)
        panel.set_ylabel(_FILTER_LABELS.get(name, name))
        panel.yaxis.set_minor_locator(NullLocator())
        _configure_run_axis(panel, view)
        if panel is not axes[-1]:
            panel.set(xlabel="", xticklabels=[])
    canvas.add_legend(axes)
    return axes


def leave_one_out(source: Source, ax: Axes | None = None, *, outcome: str | None = None) -> Axes:
    """Plot each value against its leave-one-out prediction, with the 95% interval."""
    view, (ax,) = OutcomeView.from_source(source, outcome), canvas.prepare_axes(ax, 1)
    if view.get_status_mask(Status.KEPT).sum() < 3:
        return canvas.draw_message(ax, "This plot needs three kept runs.")
    predicted = view.invert_values(view.held_out_prediction.mean)
    scale, x_scale = (
        canvas.build_value_scale(view),
        AxisScale.from_values(view.values[view.get_status_mask(Status.KEPT)], predicted),
    )
    scale = scale.extend_to_values(np.array([x_scale.low, x_scale.high]))
    x_scale.configure_axis(ax, "x")
    scale.configure_axis(ax, "y")
    canvas.mark_clipped_x(ax, predicted, scale.clip_values(view.values), x_scale)
    predicted = x_scale.clip_values(predicted)
    diagonal = x_scale.interpolate_values(np.linspace(0, 1, 20))
    ax.plot(diagonal, diagonal, color=canvas.GRAY, linewidth=1, label="as predicted", zorder=2.3)
    if len(predicted) <= _MAX_INTERVALS:
        low, high = scale.clip_curve(view.held_out_intervals)
        ax.vlines(predicted, low, high, canvas.BLUE, alpha=0.3, linewidth=1, label="95% interval", zorder=1)
    canvas.draw_runs(ax, view, predicted, view.values, scale)
    set_axis_label(ax.xaxis, view.outcome, "predicted ")
    set_axis_label(ax.yaxis, view.outcome, "observed ")
    canvas.add_legend([ax], column_count=3)
    return ax


def pareto(source: Source, ax: Axes | None = None, *, x: str | None = None, y: str | None = None) -> Axes:
    """Plot goal `y` against goal `x`, by default the first two, and circle the runs on the front."""
    view = OutcomeView.from_source(source)
    goals = view.snapshot.campaign.goals
    if len(goals) < 2:
        raise ValueError(f"pareto() requires several goals, got {list(goals)}. For one goal, use progress().")
    default_names = (goal for goal in goals if goal not in (x, y))
    names = [next(default_names) if name is None else name for name in (x, y)]
    for name in names:
        check_option("A plotted goal", name, goals)
    (ax,), (x_view, y_view) = (
        canvas.prepare_axes(ax, 1),
        (OutcomeView.from_source(view, name) for name in names),
    )
    if np.isnan(x_view.values).all():
        return canvas.draw_message(ax, "No run has a result yet.")
    x_scale, y_scale = canvas.build_value_scale(x_view), canvas.build_value_scale(y_view)
    x_scale.configure_axis(ax, "x")
    y_scale.configure_axis(ax, "y")
    xs, ys, front = (
        x_scale.clip_values(x_view.values),
        y_scale.clip_values(y_view.values),
        view.snapshot.assessment.front,
    )
    canvas.draw_runs(ax, view, xs, y_view.values, y_scale)
    canvas.mark_infeasible(ax, view, xs, ys)
    canvas.mark_clipped_x(ax, x_view.values, ys, x_scale)
    front = front[np.argsort(x_view.objective.compute_loss(xs[front]))]
    line = "-" if len(goals) == 2 else ""  # a projection of a higher-dimensional front is not a curve
    style: Style = {
        "color": "black",
        "fillstyle": "none",
        "markersize": 9,
        "markeredgewidth": 0.8,
        "linewidth": 0.8,
    }
    ax.plot(xs[front], ys[front], f"o{line}", drawstyle="steps-post", label="front", **style)
    for axis, name in zip((ax.xaxis, ax.yaxis), names, strict=True):
        set_axis_label(axis, name, f"{goals[name]} ")
    canvas.add_legend([ax])
    return ax


def _configure_run_axis(ax: Axes, view: OutcomeView) -> None:
    first, last = view.labels.min(), view.labels.max()
    margin = 0.5 + 0.02 * (last - first)
    ax.set(xlabel=view.origin.noun, xlim=(first - margin, last + margin))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
