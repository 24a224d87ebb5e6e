"""Plot contents, checked against the planner's public API and dense formulas."""

import io
import subprocess
import sys

import numpy as np
import optuna
import pytest
from campaigns import compute_sphere, convert_to_params, create_unit_cube, load_planner, sample_sphere_runs
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import font_manager, pyplot
from matplotlib.figure import Figure
from matplotlib.markers import CARETLEFTBASE, CARETRIGHTBASE
from report.cases import (
    CASES,
    MARKUP_TEXT,
    build_faulty_campaign,
    build_mixed_campaign,
    build_two_goal_campaign,
)
from scipy.stats import norm

import bo_planner as bp
from bo_planner import plots
from bo_planner.report.plots.scale import AxisScale

SEED_COUNT = 8
SINGLE_GOAL_PLOTS = [getattr(plots, name) for name in plots.__all__ if name != "pareto"]


def get_line_data(ax, label):
    (line,) = [line for line in ax.lines if line.get_label() == label]
    return np.array(line.get_data(), dtype=float)


def get_area_vertices(ax, label):
    (area,) = [area for area in ax.collections if area.get_label() == label]
    return area.get_paths()[0].vertices


def plot_importances(planner):
    ax = plots.importance(planner, Figure().add_subplot())
    return {
        tick.get_text(): bar.get_width() for tick, bar in zip(ax.get_yticklabels(), ax.patches, strict=True)
    }


def render_figure(axes):
    np.ravel(axes)[0].figure.savefig(io.BytesIO(), format="raw", dpi=30)


@pytest.fixture(scope="module")
def planner():
    return build_faulty_campaign()


def test_progress_marks_each_run_by_status(planner, ax):
    assert plots.progress(planner, ax) is ax
    for status in ("kept", "suspect", "rejected", "failed"):
        assert get_line_data(ax, status)[0].tolist() == [
            run.id for run in planner.runs if run.status == status
        ]
    kept_runs = [run for run in planner.runs if run.status == "kept"]
    assert get_line_data(ax, "kept")[1].tolist() == [run.value for run in kept_runs]
    assert get_line_data(ax, "best so far")[1, -1] == min(run.value for run in kept_runs)
    assert get_line_data(ax, "recommended").ravel().tolist() == [planner.best().id, planner.best().value]
    assert [text.get_text() for text in ax.texts] == ["1e+12"]


@pytest.mark.parametrize("plot", [plots.progress, plots.leave_one_out, plots.slices, plots.anomaly_map])
@pytest.mark.parametrize("options", [{}, {"extreme_value": -1e308}, {"screen": False}])
def test_extreme_value_does_not_stretch_axis(plot, options, ax):
    low, high = np.ravel(plot(build_faulty_campaign(**options), ax))[0].get_ylim()
    assert low < 1.05 and high > 1.6 and high - low < 10


@given(st.lists(st.floats(-1e150, 1e150), max_size=12), st.lists(st.floats(-1e150, 1e150), max_size=3))
@settings(derandomize=True, max_examples=300)
def test_axis_limits_are_finite_and_cover_most_inliers(inliers, outliers):
    scale = AxisScale.from_values(np.array(inliers), np.array(outliers))
    low, high = scale.compute_limits()
    assert -np.inf < low < high < np.inf and (low > 0 or scale.kind == "linear")
    assert sum(low <= value <= high for value in inliers) >= len(inliers) // 2


def test_wide_positive_range_uses_log_axis(ax):
    points = sample_sphere_runs(0)[0]
    assert plots.progress(load_planner(points, 10 ** (6 * points[:, 0])), ax).get_yscale() == "log"


def test_leave_one_out_matches_dense_solve(ax):
    points, values = sample_sphere_runs(1, 15)
    planner = load_planner(points, -values, goal="maximize", kernel="rbf")
    gp, surrogate = planner.model, planner.review().model()
    covariance = gp.factor.compute_covariance(points, points) + np.eye(15)
    expected = []
    for training_mask in ~np.eye(15, dtype=bool):
        inverse, y = (
            np.linalg.inv(covariance[training_mask][:, training_mask]),
            surrogate.warp_values(values[training_mask]),
        )
        mean = inverse.sum(axis=0) @ y / inverse.sum()
        expected.append(mean + covariance[~training_mask][0, training_mask] @ inverse @ (y - mean))
    predicted, observed = get_line_data(plots.leave_one_out(planner, ax), "kept")
    np.testing.assert_allclose(predicted, -surrogate.unwarp_values(np.array(expected)), rtol=1e-5)
    np.testing.assert_array_equal(observed, -values)


def test_score_panels_match_run_scores(ax):
    planner = build_mixed_campaign()
    panels = plots.scores(planner, ax)
    assert len(panels) == len(planner.runs[0].scores) >= 3
    for panel, name in zip(panels, planner.runs[0].scores, strict=True):
        assert get_line_data(panel, "kept")[1].tolist() == [
            run.scores[name] for run in planner.runs if run.status == "kept"
        ]


def test_slices_match_predictions_through_best_run(ax):
    planner = build_mixed_campaign()
    best, (rate, solvent) = planner.best().params, plots.slices(planner, ax, parameters=["rate", "solvent"])
    x, y = get_line_data(rate, "model")
    np.testing.assert_allclose(y, planner.predict([best | {"rate": value} for value in x]).mean)
    assert (rate.get_xscale(), rate.get_xlabel(), rate.get_ylabel()) == ("log", "rate", "yield")
    assert (x[0], x[-1]) == pytest.approx((1e-4, 1))
    assert [tick.get_text() for tick in solvent.get_xticklabels()] == ["water", "ethanol", "toluene"]


def test_acquisition_matches_expected_improvement_and_next_suggestion(ax):
    points = np.array([[0.0], [0.1], [0.2], [0.5], [0.6], [0.8], [0.9], [1.0]])
    planner = load_planner(points, np.sin(9 * points[:, 0]) + points[:, 0])
    (panel,) = plots.slices(planner, ax)
    x, height = get_area_vertices(panel, "acquisition")[1 : 1 + get_line_data(panel, "model").shape[1]].T
    mean, std = planner.review().model().posterior.compute_posterior(x[:, None])
    z = (planner.review().model().warp_values(np.array(planner.best().estimate)) - mean) / std
    improvement = std * (z * norm.cdf(z) + norm.pdf(z))
    np.testing.assert_allclose(height / height.max(), improvement / improvement.max(), atol=1e-4)
    assert x[height.argmax()] == pytest.approx(planner.ask().params["x0"], abs=0.01)


def test_importance_matches_analytic_total_effects_over_seeds():
    # In twelfths of variance: 9 from a, 1 from b, and 3 from the product, which counts for both b and c.
    expected = {"x0": 9 / 16, "x1": 4 / 16, "x2": 3 / 16, "x3": 0}
    for seed in range(SEED_COUNT):
        points = np.random.default_rng(seed).random((50, 4))
        a, b, c, _ = (points - 0.5).T
        assert plot_importances(load_planner(points, 3 * a + b + 6 * b * c)) == pytest.approx(
            expected, abs=0.05
        ), seed


def test_lowest_contour_contains_optimum(ax):
    points = sample_sphere_runs(0, 30)[0]
    plots.contour(load_planner(points, ((points - [0.2, 0.7]) ** 2).sum(axis=1) + 1.01), ax, x="x1", y="x0")
    lowest_band = ax.collections[0].get_paths()[0]
    assert lowest_band.contains_point((0.7, 0.2)) and not lowest_band.contains_point((0.2, 0.7))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x1", "x0")


def test_anomaly_map_scores_function_low_and_fault_high(ax):
    planner = build_faulty_campaign(dimension=1)
    planner.correct(9, 0.7)
    bands = plots.anomaly_map(planner, ax).collections[0].get_paths()
    fault = planner.runs[9]
    assert get_line_data(ax, "suspect").ravel() == pytest.approx([fault.params["x0"], fault.value])
    assert bands[0].contains_point((0.5, compute_sphere({"x0": 0.5})))
    assert any(band.contains_point((fault.params["x0"], fault.value)) for band in bands[5:])


def test_pareto_plot_matches_planner_front(ax):
    planner = build_two_goal_campaign()
    plots.pareto(planner, ax, x="cost")
    front = {(run.outcomes["cost"], run.outcomes["yield"]) for run in planner.pareto()}
    assert set(map(tuple, get_line_data(ax, "front").T)) == front
    assert ax.get_xlim()[1] < 10 and ax.get_ylabel() == "maximize yield"


@pytest.mark.parametrize("case", ["empty", "one", "three", "constant", "only failures"])
def test_small_campaign_draws_data_or_message(case):
    planner = CASES[case]()
    for plot in SINGLE_GOAL_PLOTS:
        axes = plot(planner, Figure().add_subplot())
        render_figure(axes)
        assert all(ax.has_data() or ax.texts for ax in np.ravel(axes))


@pytest.mark.filterwarnings("error")
def test_names_are_not_parsed_as_mathtext():
    planner = build_mixed_campaign(
        ("$a_$", "b\n\x00", "$\\nosuch$"), ("$x^$", "_", MARKUP_TEXT), "$\\frac{$ each"
    )
    for plot in SINGLE_GOAL_PLOTS:
        render_figure(plot(planner, Figure().add_subplot()))
    assert plots.progress(planner, Figure().add_subplot()).get_ylabel() == "$\\frac{$ each"


@pytest.mark.filterwarnings("error")  # matplotlib warns of each glyph that it lacks
def test_japanese_names_use_fallback_font():
    if not any("cjk" in path.lower() for path in font_manager.findSystemFonts()):
        pytest.skip("no CJK font is installed")
    planner = build_mixed_campaign(("濃度", "層の数", "溶媒"), ("水", "エタノール", "トルエン"), "収率")
    for plot in SINGLE_GOAL_PLOTS:
        render_figure(plot(planner, Figure().add_subplot()))


def test_plots_support_conditional_parameters_and_pruned_trials():
    def evaluate_trial(trial):
        x = trial.suggest_float("x", 0, 1)
        if trial.number == 7:
            raise optuna.TrialPruned
        is_deep = trial.suggest_categorical("kind", ["flat", "deep"]) == "deep"
        return (x - 0.3) ** 2 + (trial.suggest_int("depth", 1, 64, log=True) / 100 if is_deep else 0.3)

    study = optuna.create_study(sampler=bp.PlannerSampler(seed=0))
    study.optimize(evaluate_trial, n_trials=18)
    for plot in SINGLE_GOAL_PLOTS:
        render_figure(plot(study, Figure().add_subplot()))
    ax = plots.progress(study, Figure().add_subplot())
    assert ax.get_xlabel() == "trial" and 7 not in get_line_data(ax, "kept")[0]
    assert get_line_data(ax, "recommended")[0] == study.sampler.best_trial(study).number


def test_omitted_axes_create_new_figure(planner):
    pyplot.switch_backend("agg")
    assert plots.progress(planner).figure is pyplot.gcf()
    assert plots.slices(planner) == pyplot.gcf().axes
    pyplot.close("all")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda planner, ax: plots.progress(optuna.create_study(), ax), TypeError, "PlannerSampler"),
        (
            lambda planner, ax: plots.progress(planner, ax, outcome="valeu"),
            ValueError,
            "Did you mean 'value'",
        ),
        (lambda planner, ax: plots.slices(planner, "x0"), TypeError, "by name"),
        (lambda planner, ax: plots.slices(planner, [ax]), ValueError, "2 panels"),
        (lambda planner, ax: plots.slices(planner, ax, parameters=["depth"]), ValueError, "'depth'"),
        (lambda planner, ax: plots.contour(planner, ax, x="x0", y="x0"), ValueError, "two different"),
        (lambda planner, ax: plots.pareto(planner, ax), ValueError, "several goals"),
    ],
)
def test_invalid_argument_raises_descriptive_error(call, error, message, planner, ax):
    with pytest.raises(error, match=message):
        call(planner, ax)


def test_planner_creation_and_repr_do_not_import_matplotlib():
    code = (
        "import sys, bo_planner as bp; print(bp.Planner({'x': bp.Float(0, 1)}), 'matplotlib' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("False\n")


def test_suspect_drifted_batch_is_drawn_uncorrected(ax):
    planner, (points, values) = bp.Planner(create_unit_cube(), seed=0), sample_sphere_runs(0, 72)
    values[36:48] += 0.3
    for row, (point, value) in enumerate(zip(points, values, strict=True)):
        planner.add(convert_to_params(point), value, batch=f"plate {row // 12}")
    assert get_line_data(plots.progress(planner, ax), "suspect")[1].tolist() == values[36:48].tolist()


def test_unobserved_choices_do_not_dilute_importance_over_seeds():
    for seed in range(SEED_COUNT):
        planner = bp.Planner({"x": bp.Float(0, 1), "ligand": bp.Choice(range(100))}, seed=seed)
        for row, x in enumerate(np.random.default_rng(seed).random(20)):
            planner.add({"x": x, "ligand": row % 2}, x + row % 2)
        importances = plot_importances(planner)
        assert list(importances) == ["ligand", "x"], seed
        assert importances["ligand"] == pytest.approx(0.75, abs=0.06), seed


@pytest.mark.parametrize("plot", [plots.progress, plots.pareto])
def test_infeasible_runs_have_distinct_markers(plot, ax):
    planner = build_two_goal_campaign(80)
    infeasible_runs = [run for run in planner.runs if run.status == "kept" and run.outcomes["stress"] > 0.8]
    yields = get_line_data(plot(planner, ax), "infeasible")[1 if plot is plots.progress else 0]
    assert infeasible_runs and yields.tolist() == [run.value for run in infeasible_runs]


def test_unmet_limit_is_visible_or_labeled():
    def plot_progress(high):
        planner = bp.Planner(create_unit_cube(1), constraints=[bp.Limit("stress", high=high)])
        for x in (0.1, 0.5, 0.9):
            planner.add({"x0": x}, {"value": x, "stress": x})
        return plots.progress(planner, Figure().add_subplot(), outcome="stress")

    assert plot_progress(-0.5).get_ylim()[0] < -0.5
    assert get_line_data(plot_progress(-1000), "limit, off the scale at -1000")[1, 0] == -1000


def test_clipped_prediction_has_caret_marker(ax):
    planner = load_planner(*sample_sphere_runs(0, 20, dimension=1), screen=False)
    planner.add({"x0": 0.5}, -1e12)
    lines = plots.leave_one_out(planner, ax).lines
    assert any(line.get_marker() in (CARETLEFTBASE, CARETRIGHTBASE) for line in lines)


def test_error_code_scores_are_marked_as_failed(ax):
    points, values = sample_sphere_runs(0, 40)
    values[[5, 20]] = 1e12
    assert get_line_data(plots.scores(load_planner(points, values), ax)[0], "failed")[0].tolist() == [5, 20]


def test_contour_levels_span_only_feasible_region(ax):
    planner = bp.Planner(create_unit_cube(), constraints=[bp.Linear({"x0": 1, "x1": 1}, high=1)], seed=0)
    for a, b in sample_sphere_runs(0, 20)[0] / 2:
        planner.add({"x0": a, "x1": b}, a + b)
    assert plots.contour(planner, ax).collections[0].levels[-1] == pytest.approx(1, abs=0.11)


def test_contour_of_empty_study_draws_message(ax):
    assert (
        "no kept run"
        in plots.contour(optuna.create_study(sampler=bp.PlannerSampler()), ax).texts[0].get_text()
    )
