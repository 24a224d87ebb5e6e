"""Drawing shared by the plots: axes, run markers and legends."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.markers import CARETDOWNBASE, CARETLEFTBASE, CARETRIGHTBASE, CARETUPBASE
lazy from matplotlib import pyplot

from bo_planner.arrays import Floats, Mask
from bo_planner.history import Status
from bo_planner.history.display import format_number
from bo_planner.report.plots.scale import AxisScale
from bo_planner.report.view import OutcomeView

type Style = dict[str, Any]  # matplotlib's keyword arguments

# The colorblind-safe Okabe–Ito palette. Each status also has its own marker, for grayscale printing.
BLUE, ORANGE, VERMILION, GREEN, GRAY = "#0072b2", "#e69f00", "#d55e00", "#009e73", "#555555"
STATUS_STYLES: dict[Status, Style] = {
    Status.KEPT: {"marker": "o", "color": BLUE, "markeredgecolor": "white"},
    Status.REJECTED: {"marker": "X", "color": VERMILION, "markeredgecolor": "white", "markeredgewidth": 0.4},
    Status.SUSPECT: {"marker": "D", "color": ORANGE, "markeredgecolor": "black", "markeredgewidth": 0.6},
}
FAILED_STYLE: Style = {"marker": "+", "color": "black", "linestyle": "", "label": "failed"}
NO_MODEL_MESSAGE = "There is no kept run to model yet."
_MAX_ANNOTATED_VALUE = 1e100  # larger values and scores are clipped upstream, so they get no annotation
_FIGURE_SIZE = 6.4, 4.2  # inches

Panels = Axes | Sequence[Axes] | None


def prepare_axes(target: Panels, panel_count: int, column_count: int = 1) -> list[Axes]:
    """Return `panel_count` axes: those in `target`, subdivisions of it, or those of a new figure."""
    column_count = min(column_count, panel_count)
    row_count = math.ceil(panel_count / column_count)
    if target is None:
        size = max(_FIGURE_SIZE[0], 3.2 * column_count), max(_FIGURE_SIZE[1], 2.4 * row_count)
        target = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    if isinstance(target, Axes) and panel_count > 1 and (subplot_spec := target.get_subplotspec()):
        figure, grid = target.figure, subplot_spec.subgridspec(row_count, column_count)
        target.remove()
        target = [figure.add_subplot(grid[index]) for index in range(panel_count)]
    axes = list(np.ravel(np.array(target, dtype=object)))
    if not all(isinstance(ax, Axes) for ax in axes):
        raise TypeError(f"ax must be matplotlib axes, not {target!r}. Pass other arguments by name.")
    if len(axes) < panel_count:
        raise ValueError(f"ax has {len(axes)} axes, but this plot has {panel_count} panels.")
    for ax in axes[:panel_count]:
        ax.spines[["top", "right"]].set_visible(False)
    return axes[:panel_count]


def draw_message(ax: Axes, message: str) -> Axes:
    """Show `message` instead of a plot that has too little data."""
    ax.text(0.5, 0.5, message, ha="center", va="center", color=GRAY, transform=ax.transAxes)
    ax.set_axis_off()
    return ax


def build_value_scale(view: OutcomeView, values: Floats | None = None) -> AxisScale:
    values, kept_mask = view.values if values is None else values, view.get_status_mask(Status.KEPT)
    return AxisScale.from_values(values[kept_mask], values[~kept_mask])


def draw_runs(
    ax: Axes,
    view: OutcomeView,
    x: Floats,
    y: Floats,
    scale: AxisScale | None = None,
    is_translucent: bool = False,
) -> None:
    """Draw the runs by status. A `y` outside `scale` is clipped to the edge and marked with a caret."""
    clipped_y = y if scale is None else scale.clip_values(y)
    visible_mask = ~np.isnan(x + y)
    size = _compute_marker_size(visible_mask)
    for status, status_style in STATUS_STYLES.items():
        if (status_mask := visible_mask & view.get_status_mask(status)).any():
            style: Style = {"markersize": max(size + 1.5, 4.5), "zorder": 2.4}
            if status == Status.KEPT:  # white edges would hide small, dense markers
                style = {
                    "markersize": size,
                    "alpha": 0.35 if is_translucent else 1,
                    "markeredgewidth": 0.4 * (size > 3.5),
                }
            ax.plot(
                x[status_mask],
                clipped_y[status_mask],
                linestyle="",
                label=str(status),
                **status_style,
                **style,
            )
    if (status_mask := visible_mask & view.get_status_mask(Status.FAILED)).any():
        ax.plot(x[status_mask], clipped_y[status_mask], **FAILED_STYLE)
    for edge, clipped_mask in enumerate([visible_mask & (y < clipped_y), visible_mask & (y > clipped_y)]):
        if not clipped_mask.any():
            continue
        style = {"color": GRAY, "clip_on": False, "in_layout": False, "transform": ax.get_xaxis_transform()}
        marker = CARETUPBASE if edge else CARETDOWNBASE
        ax.plot(
            x[clipped_mask],
            np.full(clipped_mask.sum(), edge),
            marker=marker,
            ls="",
            label="off the scale",
            **style,
        )
        row = np.flatnonzero(clipped_mask)[np.abs(y - clipped_y)[clipped_mask].argmax()]
        if not is_translucent and abs(y[row]) < _MAX_ANNOTATED_VALUE:
            position, text = (x[row], clipped_y[row]), format_number(y[row], digits=3)
            ax.annotate(text, position, (6, 0), textcoords="offset points", va="center", size="x-small")


def _compute_marker_size(visible_mask: Mask) -> float:
    return float(np.clip(16 / max(int(visible_mask.sum()), 1) ** 0.25, 2.0, 6.0))


def mark_infeasible(ax: Axes, view: OutcomeView, x: Floats, y: Floats) -> None:
    """Draw infeasible kept runs as hollow markers, so that none appears to improve on the best run."""
    visible_mask = ~np.isnan(x + y)
    infeasible_mask = (
        visible_mask & view.get_status_mask(Status.KEPT) & ~view.snapshot.assessment.feasible_mask
    )
    if infeasible_mask.any():
        style: Style = {"color": BLUE, "markerfacecolor": "white", "markeredgewidth": 0.8}
        ax.plot(
            x[infeasible_mask],
            y[infeasible_mask],
            "o",
            markersize=_compute_marker_size(visible_mask),
            label="infeasible",
            **style,
        )


def mark_clipped_x(ax: Axes, x: Floats, y: Floats, x_scale: AxisScale) -> None:
    """Draw a caret at the left or right edge for each `x` outside `x_scale`."""
    style: Style = {"color": GRAY, "clip_on": False, "transform": ax.get_yaxis_transform()}
    clipped_x = x_scale.clip_values(x)
    for edge, (marker, clipped_mask) in enumerate(
        [(CARETLEFTBASE, x < clipped_x), (CARETRIGHTBASE, x > clipped_x)]
    ):
        if clipped_mask.any():
            ax.plot(
                np.full(clipped_mask.sum(), edge),
                y[clipped_mask],
                marker=marker,
                ls="",
                label="off the scale",
                **style,
            )


def draw_star(ax: Axes, x: Any, y: Any, label: str) -> None:
    style: Style = {
        "markersize": 13,
        "markerfacecolor": "white",
        "markeredgecolor": "black",
        "clip_on": False,
    }
    ax.plot(x, y, "*", label=label, zorder=4, in_layout=False, **style)


def add_legend(axes: Sequence[Axes], column_count: int = 6) -> None:
    """Add one combined legend above the first of `axes`, outside the data area."""
    entries = {
        label: handle for ax in axes for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    if not entries:
        return
    style: Style = {"frameon": False, "fontsize": "small", "handletextpad": 0.4, "columnspacing": 1.2}
    figure, content = axes[0].figure, (list(entries.values()), list(entries))
    if len(axes) > 1 and figure.axes == list(axes) and figure.get_constrained_layout():
        figure.legend(*content, loc="outside upper left", ncols=len(entries), **style)
    else:
        axes[0].legend(*content, loc="lower left", bbox_to_anchor=(0, 1), ncols=column_count, **style)
