"""Draw the README's figure: the same runs, modeled without the screen and with it.

python -m experiments.screen_picture docs/images/screen.png
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import bo_planner as bp
from bo_planner.arrays import Floats
from bo_planner.plots import slices

_LOW, _HIGH = 30, 120
_FAULTY_VALUES = {4: 96.0, 17: 31.0}  # by run id
_RUN_COUNT = 24


def compute_true_yield(temperature: Floats) -> Floats:
    return 18 + 62 * np.exp(-(((temperature - 88) / 24) ** 2))


def build_campaign(screen: bool) -> bp.Planner:
    rng = np.random.default_rng(0)
    temperatures = (
        _LOW + (_HIGH - _LOW) * (np.arange(_RUN_COUNT) + rng.uniform(0.2, 0.8, _RUN_COUNT)) / _RUN_COUNT
    )
    values = compute_true_yield(temperatures) + rng.normal(0, 1.5, _RUN_COUNT)
    planner = bp.Planner(
        {"temperature, °C": bp.Float(_LOW, _HIGH)}, {"yield, %": "maximize"}, seed=0, screen=screen
    )
    for run, (temperature, value) in enumerate(zip(temperatures, values, strict=True)):
        planner.add({"temperature, °C": temperature}, _FAULTY_VALUES.get(run, value))
    return planner


def draw_campaign(planner: bp.Planner, ax: Axes, title: str) -> None:
    grid = np.linspace(_LOW, _HIGH, 200)
    ax.plot(grid, compute_true_yield(grid), "--", color="#777777", linewidth=1, label="truth")
    slices(planner, ax)
    ax.set_ylim(-18, 106)
    ax.set_yticks(range(0, 101, 25))
    ax.set_title(title, loc="left", fontweight="bold")
    for run in planner.runs:
        if run.status != "kept" and run.value is not None:
            note = "suspect: never the best\nuntil a repeat agrees" if run.status == "suspect" else "rejected"
            position = run.params["temperature, °C"], run.value
            ax.annotate(note, position, (9, 0), textcoords="offset points", va="center")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    figure = Figure((10, 3.9), layout="constrained")
    left, right = figure.subplots(1, 2)
    draw_campaign(build_campaign(screen=False), left, "Believing every run")
    draw_campaign(build_campaign(screen=True), right, "With the screen")
    entries = dict(zip(*reversed(right.get_legend_handles_labels()), strict=True))
    entries = {"best" if label.startswith("run") else label: handle for label, handle in entries.items()}
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=len(entries), frameon=False)
    for ax in (left, right):
        if legend := ax.get_legend():
            legend.remove()
    figure.savefig(parser.parse_args().path, dpi=150)


if __name__ == "__main__":
    main()
