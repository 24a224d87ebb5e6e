"""Filled contour plots: the posterior mean over two parameters, and the anomaly score."""

import math

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.ticker import MaxNLocator

from bo_planner.arrays import Floats
from bo_planner.blas import limit_blas_threads
from bo_planner.history.display import format_number
from bo_planner.report.plots import canvas
from bo_planner.report.plots.scale import AxisScale
from bo_planner.report.plots.sweep import ParameterSweep
from bo_planner.report.plots.text import set_axis_label
from bo_planner.report.view import OutcomeView, Source

_GRID_SIZE = 48
_MAX_MARKERS = 400
_SCORE_LEVELS = np.array([0.0, 2, 5, 10, 30, 100, 1000, 10_000])  # nats above the minimum score
_GRAYS = ListedColormap(colormaps["Greys"](np.linspace(0.0, 0.5, 64)))


def contour(
    source: Source,
    ax: Axes | None = None,
    *,
    x: str | None = None,
    y: str | None = None,
    outcome: str | None = None,
) -> Axes:
    """Plot the posterior mean over `x` and `y`, with the other parameters fixed at the best run.

    `x` and `y` default to the most important parameters.
    """
    view = OutcomeView.from_source(source, outcome)
    space = view.snapshot.campaign.space
    if view.parameter_count == 1 or (x is not None and x == y):
        raise ValueError(
            f"contour() requires two different parameters, got x={x!r}, y={y!r} in a space of "
            f"{view.parameter_count}. For one parameter, use slices()."
        )
    (ax,) = canvas.prepare_axes(ax, 1)
    if not view.snapshot.assessment.models or not view.parameter_count:
        return canvas.draw_message(ax, canvas.NO_MODEL_MESSAGE)
    default_names = (name for name in view.importance if name not in (x, y))
    x_sweep, y_sweep = [
        ParameterSweep(view, next(default_names) if name is None else name, _GRID_SIZE) for name in (x, y)
    ]
    grid = np.tile(x_sweep.build_points(), (len(y_sweep.coordinates), 1, 1))
    grid[:, :, y_sweep.column] = y_sweep.coordinates[:, None]
    means = np.array([view.predict_values(points) for points in grid])
    # If the feasible area is near 0, as in a mixture, masking would leave the plot empty.
    feasible_mask = np.array([space.compute_feasible_mask(points) for points in grid])
    means = np.where(feasible_mask | (feasible_mask.mean() < 0.05), means, np.nan)
    scale = AxisScale.from_values(means.ravel(), np.empty(0))
    levels = np.asarray(MaxNLocator(10).tick_values(scale.low, scale.high))
    if scale.kind == "log":
        levels = scale.interpolate_values(np.linspace(0, 1, 11))
    y_grid, means = (
        (_compute_cell_edges(y_sweep.positions), means.repeat(2, axis=0))
        if y_sweep.is_choice
        else (y_sweep.positions, means)
    )
    y_grid = np.broadcast_to(y_grid[:, None], means.shape)
    # The lowest loss gets the brightest color.
    low_loss, high_loss = view.objective.compute_loss(levels[[0, -1]])
    colorbar = _draw_filled_contours(
        ax, x_sweep, y_grid, means, levels, "cividis_r" if low_loss < high_loss else "cividis"
    )
    set_axis_label(colorbar.ax.yaxis, view.outcome, "predicted ")
    y_sweep.configure_axis(ax, "y")
    xs, ys = x_sweep.run_positions, y_sweep.run_positions
    # Subsample the runs so that their markers do not cover the contours.
    subsample_mask = np.arange(len(xs)) % math.ceil(len(xs) / _MAX_MARKERS) == 0
    canvas.draw_runs(ax, view, np.where(subsample_mask, xs, np.nan), ys)
    canvas.draw_star(
        ax, xs[view.reference_row], ys[view.reference_row], view.origin.format_run_name(view.reference_row)
    )
    canvas.add_legend([ax], column_count=3)
    return ax


def anomaly_map(
    source: Source, ax: Axes | None = None, *, parameter: str | None = None, outcome: str | None = None
) -> Axes:
    """Plot the anomaly score −ln p(y | x) along `parameter`, minus its minimum on the map.

    The other parameters are fixed at the best run. Each run is projected onto that slice with its residual
    preserved.
    """
    view, (ax,) = OutcomeView.from_source(source, outcome), canvas.prepare_axes(ax, 1)
    if not view.snapshot.assessment.models:
        return canvas.draw_message(ax, canvas.NO_MODEL_MESSAGE)
    sweep = ParameterSweep(
        view, next(iter(view.importance)) if parameter is None else parameter, 2 * _GRID_SIZE
    )
    points, scale = view.snapshot.assessment.history.points, canvas.build_value_scale(view)
    shifts = (
        view.predict_transformed(sweep.build_points(points[:, sweep.column])).mean
        - view.predict_transformed(points).mean
    )
    # The transform is fitted to the kept values, and would amplify an extreme one.
    extreme_mask = scale.clip_values(view.values) != view.values
    projected_values = np.where(
        extreme_mask, view.values, view.invert_values(view.transform_values(view.values) + shifts)
    )
    scale = scale.extend_to_values(np.append(projected_values, view.predict_values(sweep.build_points())))
    y_grid, scores = _compute_anomaly_scores(sweep, scale)
    colorbar = _draw_filled_contours(ax, sweep, y_grid, scores - scores.min(), _SCORE_LEVELS, _GRAYS)
    colorbar.set_label("anomaly score")
    if not sweep.is_choice:  # without noise, the low-score band is narrower than a pixel
        ax.plot(sweep.positions, y_grid[len(y_grid) // 2], color="white", linewidth=1)
    scale.configure_axis(ax, "y")
    canvas.draw_runs(ax, view, sweep.run_positions, projected_values, scale)
    set_axis_label(ax.yaxis, view.outcome)
    canvas.add_legend([ax], column_count=3)
    return ax


def _compute_anomaly_scores(sweep: ParameterSweep, scale: AxisScale) -> tuple[Floats, Floats]:
    """Return a grid of values and their scores, a column per point, densest near the posterior mean."""
    view, X = sweep.view, sweep.view.compute_features(sweep.build_points())
    gp, limits = view.model.gp, np.sort(view.transform_values(scale.compute_limits()))
    mean = view.predict_transformed(sweep.build_points()).mean
    span = np.ptp(limits) or 1.0  # the transform can map both axis limits to one number
    offsets = np.geomspace(min(gp.noise_variance**0.5, span / 100), span, _GRID_SIZE)
    transformed = np.clip(mean + np.concatenate([-offsets[::-1], [0], offsets])[:, None], *limits)
    with limit_blas_threads():
        scores = np.array([gp.anomaly_score(X, row) for row in transformed])
    y_grid = view.invert_values(transformed)
    log_slopes = np.log(view.model.compute_slopes(view.model.unwarp_values(transformed)))
    return y_grid, scores - log_slopes - view.model.data.scale.compute_log_slopes(y_grid)


def _draw_filled_contours(
    ax: Axes,
    x_sweep: ParameterSweep,
    y_grid: Floats,
    values: Floats,
    levels: Floats,
    colormap: str | ListedColormap,
) -> Colorbar:
    """Draw filled contours, as separate cells along a `Choice`, and return their colorbar."""
    xs, values = x_sweep.positions, np.clip(values, levels[0], levels[-1])
    if x_sweep.is_choice:
        xs, y_grid, values = _compute_cell_edges(xs), y_grid.repeat(2, axis=1), values.repeat(2, axis=1)
    xs = np.broadcast_to(xs, values.shape)
    cmap = colormaps.get_cmap(colormap)
    contours = ax.contourf(xs, y_grid, values, levels, cmap=cmap, norm=BoundaryNorm(levels, cmap.N))
    colorbar = ax.figure.colorbar(contours, cax=ax.inset_axes((1.03, 0, 0.04, 1)))
    step = float(np.diff(levels).min()) if np.ptp(levels) < np.abs(levels).min() else np.inf
    colorbar.set_ticks(levels.tolist(), labels=[format_number(level, step, digits=3) for level in levels])
    x_sweep.configure_axis(ax)
    return colorbar


def _compute_cell_edges(positions: Floats) -> Floats:
    return (positions[:, None] + [-0.499, 0.499]).ravel()
