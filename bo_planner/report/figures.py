"""The report's figures, rasterized so that their size is bounded for thousands of runs."""

import io
import math
import threading
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bo_planner.report.plots import effects, maps, runs
from bo_planner.report.view import OutcomeView

_FULL_WIDTH, _HALF_WIDTH = 8.6, 4.3  # inches
_DOTS_PER_INCH = 160
_STYLE = {"font.size": 9.5}
_WEBP_OPTIONS = {"lossless": True, "method": 1, "quality": 20}  # a third smaller than PNG, and as fast
_style_lock = threading.Lock()  # matplotlib's style is global to the process


@dataclass(frozen=True)
class RenderedFigure:
    webp: str  # base64-encoded
    caption: str
    is_wide: bool


def _render_figure(
    plot: Callable[[OutcomeView, Axes], object],
    view: OutcomeView,
    caption: str,
    height: float,
    is_wide: bool = True,
) -> RenderedFigure:
    image = io.BytesIO()
    with _style_lock, style.context(["default", _STYLE]):
        figure = Figure((_FULL_WIDTH if is_wide else _HALF_WIDTH, height), layout="constrained")
        plot(view, figure.add_subplot())
        figure.savefig(image, format="webp", dpi=_DOTS_PER_INCH, pil_kwargs=dict(_WEBP_OPTIONS))
    return RenderedFigure(b64encode(image.getvalue()).decode(), caption, is_wide)


def render_progress(view: OutcomeView) -> list[RenderedFigure]:
    caption = f"Each reading of {view.outcome}, in order."
    return [_render_figure(runs.progress, view, caption, 2.9)] if view.snapshot.finished_run_count else []


def render_front(view: OutcomeView) -> list[RenderedFigure]:
    return [
        _render_figure(runs.pareto, view, "The readings of the first two goals. Rings mark the front.", 3.6)
    ]


def render_scores(view: OutcomeView) -> list[RenderedFigure]:
    filter_count = len(view.snapshot.scores)
    caption = "Each filter's scores; higher is odder. A high score alone need not set a run aside."
    return [_render_figure(runs.scores, view, caption, 0.7 + 1.1 * filter_count)] if filter_count else []


def render_fit(view: OutcomeView) -> list[RenderedFigure]:
    reference_name = view.origin.format_run_name(view.reference_row)
    anomaly_caption = (
        f"How odd any reading would be, with the other settings as in {reference_name}. "
        "Each run is moved to those settings, keeping its distance from the model."
    )
    if view.parameter_count <= 1:
        anomaly_caption = "How odd any reading would be."
    return [
        _render_figure(
            runs.leave_one_out, view, "Each reading against what the other kept runs predict.", 3.7, False
        ),
        _render_figure(maps.anomaly_map, view, anomaly_caption, 3.7, False),
    ]


def render_effects(view: OutcomeView) -> list[RenderedFigure]:
    parameter_count = len(view.importance)
    fixed_text = f"with the others as in {view.origin.format_run_name(view.reference_row)}"
    quantifier = "each leading" if parameter_count > effects.MAX_SLICES else "each"
    slices_caption = f"The model along {quantifier} parameter, {fixed_text}."
    if parameter_count == 1:
        slices_caption = "The model along the parameter."
    if view.origin.has_direction:
        slices_caption += " The acquisition shows where on that line a run is most worth making."
    row_count = math.ceil(min(parameter_count, effects.MAX_SLICES) / effects.SLICE_COLUMN_COUNT)
    figures = [_render_figure(effects.slices, view, slices_caption, 0.6 + 2.4 * row_count)]
    if parameter_count > 1:
        importance_caption = "Each parameter's effect over the whole space, with its interactions."
        figures[:0] = [
            _render_figure(effects.importance, view, importance_caption, 3.7, False),
            _render_figure(
                maps.contour,
                view,
                f"The two leading parameters{f', {fixed_text}' * (parameter_count > 2)}.",
                3.7,
                False,
            ),
        ]
    return figures
