"""Plots of single-parameter effects: importance and slices."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bo_planner.acquisition import Acquisition
from bo_planner.arrays import Floats
from bo_planner.blas import limit_blas_threads
from bo_planner.engine import build_acquisition
from bo_planner.history import Status
from bo_planner.report.plots import canvas
from bo_planner.report.plots.canvas import Panels, Style
from bo_planner.report.plots.scale import AxisScale
from bo_planner.report.plots.sweep import ParameterSweep
from bo_planner.report.plots.text import get_literal_text_properties, set_axis_label, truncate_text
from bo_planner.report.view import OutcomeView, Source

MAX_BARS = 15
MAX_SLICES = 6
SLICE_COLUMN_COUNT = 3
_ACQUISITION_HEIGHT = 0.15  # as a fraction of the panel's height


def importance(source: Source, ax: Axes | None = None, *, outcome: str | None = None) -> Axes:
    """Plot each parameter's normalized total effect on the posterior mean, including interactions."""
    view, (ax,) = OutcomeView.from_source(source, outcome), canvas.prepare_axes(ax, 1)
    if not view.snapshot.assessment.models:
        return canvas.draw_message(ax, canvas.NO_MODEL_MESSAGE)
    names, fractions = [truncate_text(name, 28) for name in view.importance], list(view.importance.values())
    if (merged_count := len(names) - MAX_BARS + 1) > 1:
        names[-merged_count:], fractions[-merged_count:] = (
            [f"the other {merged_count}"],
            [sum(fractions[-merged_count:])],
        )
    bars = ax.barh(range(len(names)), fractions, height=0.65, color=canvas.BLUE)
    ax.bar_label(bars, [f"{fraction:.0%}" for fraction in fractions], padding=3, fontsize="small")
    ax.set_yticks(range(len(names)), names, **get_literal_text_properties(*names))
    ax.set(xlim=(0, 1.08 * max(fractions) or 1), ylim=(len(names) - 0.4, -0.6))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    set_axis_label(ax.xaxis, view.outcome, "share of effect on ")
    return ax


def slices(
    source: Source, ax: Panels = None, *, parameters: Sequence[str] | None = None, outcome: str | None = None
) -> list[Axes]:
    """Plot the posterior and acquisition along each parameter, with the others fixed at the best run.

    `parameters` defaults to the six most important.
    """
    view = OutcomeView.from_source(source, outcome)
    if not view.snapshot.assessment.models:
        return [canvas.draw_message(canvas.prepare_axes(ax, 1)[0], canvas.NO_MODEL_MESSAGE)]
    names = [parameters] if isinstance(parameters, str) else parameters or list(view.importance)[:MAX_SLICES]
    sweeps = [ParameterSweep(view, name) for name in names]
    axes = canvas.prepare_axes(ax, len(sweeps), 2 if len(sweeps) == 4 else SLICE_COLUMN_COUNT)
    means = [view.predict_values(sweep.build_points()) for sweep in sweeps]
    # With several parameters the runs do not lie on the slice, so excluded runs are omitted.
    visible_values = np.where(
        view.get_status_mask(Status.KEPT) | (len(view.importance) == 1), view.values, np.nan
    )
    scale = canvas.build_value_scale(view, visible_values).extend_to_values(np.concatenate(means))
    with limit_blas_threads():
        acquisition = build_acquisition(view.snapshot.assessment) if view.origin.has_direction else None
    scale = replace(scale, bottom_margin=0.0 if acquisition is None else 1.2 * _ACQUISITION_HEIGHT)
    for panel, sweep, mean in zip(axes, sweeps, means, strict=True):
        sweep.configure_axis(panel)
        scale.configure_axis(panel, "y")
        low, high = scale.clip_curve(view.predict_intervals(sweep.build_points()))
        mean = scale.clip_curve(mean)
        if sweep.is_choice:
            panel.bar(sweep.positions, high - low, 0.5, low, color=canvas.BLUE, alpha=0.2, label="95% band")
            panel.hlines(
                mean, sweep.positions - 0.25, sweep.positions + 0.25, "black", label="model", zorder=3
            )
        else:
            panel.fill_between(
                sweep.positions, low, high, color=canvas.BLUE, alpha=0.2, lw=0, label="95% band"
            )
            panel.plot(sweep.positions, mean, color="black", linewidth=1.3, label="model", zorder=3)
        _draw_runs(panel, sweep, visible_values, scale)
        if acquisition is not None:
            _draw_acquisition(panel, sweep, acquisition)
        subplot_spec = panel.get_subplotspec()
        if subplot_spec is None or subplot_spec.is_first_col() or len(axes) == 1:
            set_axis_label(panel.yaxis, view.outcome)
    canvas.add_legend(axes, column_count=4)
    return axes


def _draw_runs(ax: Axes, sweep: ParameterSweep, values: Floats, scale: AxisScale) -> None:
    view, positions = sweep.view, sweep.run_positions
    canvas.draw_runs(ax, view, positions, values, scale, is_translucent=len(view.importance) > 1)
    canvas.draw_star(
        ax,
        positions[view.reference_row],
        scale.clip_values(view.values)[view.reference_row],
        view.origin.format_run_name(view.reference_row),
    )


def _draw_acquisition(ax: Axes, sweep: ParameterSweep, acquisition: Acquisition) -> None:
    """Draw the acquisition normalized to its maximum on the slice, and 0 at infeasible points."""
    points = sweep.build_points()
    with limit_blas_threads():
        log_values = acquisition(sweep.view.compute_features(points))
    feasible_mask = sweep.view.snapshot.campaign.space.compute_feasible_mask(points) & np.isfinite(log_values)
    heights = np.zeros(len(points))
    heights[feasible_mask] = _ACQUISITION_HEIGHT * np.exp(
        log_values[feasible_mask] - log_values[feasible_mask].max(initial=-np.inf)
    )
    style: Style = {
        "color": canvas.GREEN,
        "alpha": 0.6,
        "label": "acquisition",
        "transform": ax.get_xaxis_transform(),
    }
    if sweep.is_choice:
        ax.bar(sweep.positions, heights, 0.5, **style)
    else:
        ax.fill_between(sweep.positions, heights, **style)
