"""A grid over one parameter: its unit-cube coordinates and their axis positions."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter, MaxNLocator

from bo_planner.arrays import Floats
from bo_planner.errors import check_option
from bo_planner.report.plots.text import (
    format_plain_ticks,
    get_literal_text_properties,
    set_axis_label,
    truncate_text,
)
from bo_planner.report.view import OutcomeView
from bo_planner.space import Choice, Int, Parameter

_MAX_TICK_LABELS = 16  # tick labels on a `Choice` axis
_MAX_HORIZONTAL_CHARACTERS = 26  # longer tick labels would overlap, so they are rotated


@dataclass(frozen=True)
class ParameterSweep:
    view: OutcomeView
    name: str
    grid_size: int = 200

    def __post_init__(self) -> None:
        check_option("A plotted parameter", self.name, self.view.snapshot.campaign.space.parameters)

    @property
    def parameter(self) -> Parameter:
        return self.view.snapshot.campaign.space.parameters[self.name]

    @property
    def column(self) -> int:
        return list(self.view.snapshot.campaign.space.parameters).index(self.name)

    @property
    def is_choice(self) -> bool:
        return isinstance(self.parameter, Choice)

    @cached_property
    def coordinates(self) -> Floats:
        if self.is_choice or self.parameter.levels <= self.grid_size:
            return self.parameter.encode_levels(np.arange(self.parameter.levels))
        # Include the reference run, since a uniform grid can miss a narrow optimum.
        reference = self.view.snapshot.assessment.history.points[self.view.reference_row, self.column]
        return np.union1d(np.linspace(0, 1, self.grid_size), [reference] if 0 <= reference <= 1 else [])

    def compute_positions(self, coordinates: Floats) -> Floats:
        parameter = self.parameter
        return (
            parameter.round_to_level(coordinates)
            if isinstance(parameter, Choice)
            else parameter.values(coordinates)
        )

    @property
    def positions(self) -> Floats:
        return self.compute_positions(self.coordinates)

    @property
    def run_positions(self) -> Floats:
        """The axis position of each run. NaN if the parameter is inactive or out of range."""
        coordinates = self.view.snapshot.assessment.history.points[:, self.column]
        in_range_mask = self.is_choice | (np.abs(coordinates - 0.5) <= 0.52)
        return self.compute_positions(np.where(in_range_mask, coordinates, np.nan))

    def build_points(self, coordinates: Floats | None = None) -> Floats:
        """Return copies of the reference run with this parameter set to each of `coordinates`."""
        coordinates = self.coordinates if coordinates is None else coordinates
        points = np.tile(
            self.view.snapshot.assessment.history.points[self.view.reference_row], (len(coordinates), 1)
        )
        points[:, self.column] = coordinates
        return points

    def configure_axis(self, ax: Axes, axis_name: str = "x") -> None:
        parameter, axis = self.parameter, ax.xaxis if axis_name == "x" else ax.yaxis
        set_axis_label(axis, self.name)
        if isinstance(parameter, Choice):
            labeled_levels = range(0, len(parameter.choices), math.ceil(parameter.levels / _MAX_TICK_LABELS))
            for width in (14, 22, 36):  # the smallest width that keeps the labels distinct
                names = [truncate_text(parameter.choices[level], width) for level in labeled_levels]
                if len(set(names)) == len(names):
                    break
            has_overlap = axis_name == "x" and len(names) * max(map(len, names)) > _MAX_HORIZONTAL_CHARACTERS
            rotation: dict[str, Any] = (
                {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if has_overlap else {}
            )
            axis.set_ticks(
                labeled_levels, names, fontsize="small", **rotation, **get_literal_text_properties(*names)
            )
            ax.set(**{f"{axis_name}lim": (-0.5, parameter.levels - 0.5)})
            return
        limits = parameter.values(np.array([-0.03, 1.03]))
        ax.set(**{f"{axis_name}scale": "log" if parameter.log else "linear"})
        ax.set(**{f"{axis_name}lim": limits})
        if parameter.log:
            if parameter.low >= 1 and parameter.high < 1e4:
                axis.set_major_formatter(LogFormatter())
                axis.set_minor_formatter(LogFormatter())
        else:
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=isinstance(parameter, Int)))
            format_plain_ticks(axis)
