"""The textbook model on one curve, plotted: `python -m experiments.worked_example [DIRECTORY]`.

Minimize f(x) = sin 5x + sin 2x + 0.2x on [−π, π], with ten random runs and then ten planned ones.
The noise std is 0.1. The planner uses its defaults, and the figure fits the textbook model to its runs.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import bo_planner as bp
from bo_planner.acquisition.normal import compute_log_improvement, compute_log_probability
from bo_planner.arrays import Floats

RANDOM_RUN_COUNT = PLANNED_RUN_COUNT = 10
NOISE = 0.1
GRID = np.linspace(-np.pi, np.pi, 400)
Y_GRID = np.linspace(-3.5, 3.5, 200)
BLUE, ORANGE = "#0072b2", "#d55e00"


def evaluate_curve(x: Floats) -> Floats:
    return np.sin(5 * x) + np.sin(2 * x) + 0.2 * x


def run_campaign(seed: int) -> bp.Planner:
    rng = np.random.default_rng(seed)

    def evaluate_params(params: dict[str, float]) -> float:
        return float(evaluate_curve(np.array(params["x"])) + rng.normal(0, NOISE))

    planner = bp.Planner({"x": bp.Float(-np.pi, np.pi)}, seed=seed, start_runs=RANDOM_RUN_COUNT)
    for x in rng.uniform(-np.pi, np.pi, RANDOM_RUN_COUNT):
        planner.add({"x": x}, evaluate_params({"x": x}))
    planner.optimize(evaluate_params, RANDOM_RUN_COUNT + PLANNED_RUN_COUNT, progress=False)
    return planner


def draw_runs(axes: Axes, x: Floats, y: Floats) -> None:
    axes.plot(x[:RANDOM_RUN_COUNT], y[:RANDOM_RUN_COUNT], "o", color="black", mec="white", label="random run")
    if len(x) > RANDOM_RUN_COUNT:
        axes.plot(
            x[RANDOM_RUN_COUNT:], y[RANDOM_RUN_COUNT:], "D", color=ORANGE, mec="white", label="planned run"
        )
    axes.set(ylim=Y_GRID[[0, -1]], ylabel="y")


def draw_band(axes: Axes, gp: bp.GaussianProcess) -> None:
    mean, std = gp.predict(GRID)
    axes.plot(GRID, evaluate_curve(GRID), "--", color="grey", label="true f")
    axes.plot(GRID, mean, color=BLUE, label="mean")
    axes.fill_between(GRID, mean - 2 * std, mean + 2 * std, color=BLUE, alpha=0.2, lw=0, label="± 2 s")


def draw_samples(axes: Axes, gp: bp.GaussianProcess) -> None:
    axes.plot(GRID, gp.sample(GRID, 20, seed=0).T, color=BLUE, alpha=0.35, lw=0.8)
    axes.set_title("20 posterior draws")


def draw_anomaly_score(axes: Axes, gp: bp.GaussianProcess) -> None:
    xs, ys = np.meshgrid(GRID, Y_GRID)
    scores = gp.anomaly_score(xs.ravel(), ys.ravel()).reshape(xs.shape)
    levels = [0, 1, 2, 4, 8, 16, 32, 64]
    shades = [str(gray) for gray in np.linspace(1, 0.3, len(levels) + 1)]
    contours = axes.contourf(xs, ys, scores, levels, colors=shades, extend="both")
    axes.figure.colorbar(contours, cax=axes.inset_axes((1.02, 0, 0.025, 1)))
    axes.set_title("Anomaly score a(x, y)")


def draw_acquisitions(axes: Axes, gp: bp.GaussianProcess, x: Floats) -> None:
    mean, std = gp.predict(GRID)
    z = (gp.predict(x).mean.min() - mean) / std
    for target_axes, name, values, color, line in (
        (axes, "EI", std * np.exp(compute_log_improvement(z)[0]), BLUE, "-"),
        (axes.twinx(), "PI", np.exp(compute_log_probability(z)[0]), ORANGE, "--"),
    ):
        target_axes.plot(GRID, values, line, color=color)
        target_axes.set_ylabel(name, color=color)
        target_axes.set_ylim(bottom=0)
    axes.set(title="EI (solid) and PI (dashed)", xlabel="x")


def build_figure(x: Floats, y: Floats) -> Figure:
    """Build a figure with one column for the random runs and one for all runs."""
    figure = Figure(figsize=(12, 10), layout="constrained")
    for column, run_count in zip(
        figure.subplots(4, 2, sharex=True).T, (RANDOM_RUN_COUNT, len(x)), strict=True
    ):
        gp = bp.GaussianProcess.fit(x[:run_count], y[:run_count], kernel="rbf", ard=False, prior=False)
        for axes, draw in zip(column[:3], (draw_band, draw_samples, draw_anomaly_score), strict=True):
            draw(axes, gp)
            draw_runs(axes, x[:run_count], y[:run_count])
        draw_acquisitions(column[3], gp, x[:run_count])
        fit = f"γ = {gp.gamma:.3g}, ℓ = {gp.lengthscales[0]:.2f}, σ = {gp.noise_variance**0.5:.2g}"
        column[0].set(title=f"After {run_count} runs: {fit}", xlim=1.02 * GRID[[0, -1]])
    figure.legend(*column[0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, nargs="?", default=Path(__file__).parents[1] / "docs/images")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    planner = run_campaign(arguments.seed)
    x, y = planner.to_dataframe()[["x", "value"]].to_numpy().T
    arguments.directory.mkdir(parents=True, exist_ok=True)
    build_figure(x, y).savefig(path := arguments.directory / "worked-example.png", dpi=90)
    best_x, fine_grid = planner.best().params["x"], np.linspace(-np.pi, np.pi, 100_001)
    for name, point in (("Found", best_x), ("True minimum", fine_grid[evaluate_curve(fine_grid).argmin()])):
        print(f"{name}: f({point:.3f}) = {evaluate_curve(np.asarray(point)):.3f}")
    print(f"Wrote {path}")


if __name__ == "__main__":
    main()
