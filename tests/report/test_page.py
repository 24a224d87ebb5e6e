"""The report's text, commands and output files."""

import copy
import html
import re

import numpy as np
import optuna
import pytest
from campaigns import compute_sphere, create_unit_cube, evaluate_suggestions, load_planner, sample_sphere_runs
from matplotlib import rcParams
from report.cases import CASES, build_faulty_campaign, build_two_goal_campaign

import bo_planner as bp
from bo_planner.report import Origin, figures, write_report

SECTIONS = ["best", "set-aside", "trust", "matters", "going-on", "next"]


def parse_sections(path):
    """Return the text of each section by id, with commands between backticks."""
    page = re.sub("</?code>", "`", path.read_text(encoding="utf-8")).replace("<wbr>", "")
    return {
        name: " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())
        for name, body in re.findall('<section id="(.*?)">(.*?)</section>', page, re.DOTALL)
    }


@pytest.fixture
def render_sections(tmp_path, monkeypatch):
    """Return a function that writes a report without figures and parses its sections."""
    monkeypatch.setattr(figures, "_render_figure", lambda *_: figures.RenderedFigure("", "", False))
    return lambda snapshot, origin=None: parse_sections(
        write_report(snapshot, tmp_path / "report.html", origin)
    )


@pytest.mark.parametrize("case", CASES)
def test_report_has_six_sections_in_order(case, tmp_path):
    sections = parse_sections(CASES[case]().report(tmp_path / "new" / "report.html"))
    assert list(sections) == SECTIONS
    for name, text in sections.items():
        assert len(text.partition("?")[2]) > 5
        assert name == "set-aside" or not re.search(r"\b(nan|inf)\b", text)


def test_best_section_shows_interval_and_unconfirmed_run(render_sections):
    planner = build_faulty_campaign()
    text, best = render_sections(planner.review())["best"], planner.best()
    assert f"Run {best.id}, where value read {best.value:.6g}" in text
    bounds = re.search(r"interval of (\S+) to (\S+)\. ", text).groups()
    assert list(map(float, bounds)) == pytest.approx(best.interval, abs=1e-3)
    assert float(re.search(r"x1 (\S+)", text)[1]) == pytest.approx(best.params["x1"], abs=1e-4)
    assert "unconfirmed: run 9 (0.2)" in text


def test_override_commands_update_their_runs(render_sections):
    planner = build_faulty_campaign()
    text = render_sections(planner.review())["set-aside"]
    assert "2 of 40 finished runs, and 1 failed" in text
    assert all(planner.runs[row].reason in text for row in (5, 9, 12))
    for command in re.findall("`(.*?)`", text):
        eval(command, {"planner": planner, "result": compute_sphere(planner.runs[12].params)})
    assert [planner.runs[row].reason for row in (5, 9)] == ["Accepted by the user."] * 2
    assert planner.runs[12].value == compute_sphere(planner.runs[12].params)


def test_study_report_uses_trial_labels_and_valid_accept_command(tmp_path):
    study = optuna.create_study(sampler=bp.PlannerSampler(seed=0))
    study.optimize(lambda t: (t.suggest_float("x", 0, 1) - 0.3) ** 2 + 1e6 * (t.number == 9), n_trials=15)
    text = parse_sections(study.sampler.report(study, tmp_path / "study.html"))["set-aside"]
    assert text.startswith("Which trials") and study.sampler.rejected_trials(study)[0].number == 9
    eval(re.search("`(.*?)`", text)[1], {"study": study})
    assert study.sampler.runs(study)[9].status == "kept"


def test_sheet_report_uses_row_labels_and_assumes_no_direction(render_sections):
    origin = Origin(
        "a.csv", "row", range(102, 142), format_accept_command="keep {}".format, has_direction=False
    )
    sections = render_sections(build_faulty_campaign().review(), origin)
    assert re.findall("`(.*?)`", sections["set-aside"]) == ["keep 111", "keep 107"]
    assert all("high or low" in sections[name] for name in ("best", "going-on", "next"))


def test_preview_matches_next_batch_without_side_effects(render_sections):
    planner = bp.Planner(create_unit_cube(), seed=3)
    evaluate_suggestions(planner, compute_sphere, 10)
    planner.ask()
    planner_copy, style = copy.deepcopy(planner), dict(rcParams)
    text = render_sections(planner.review())["next"]
    suggested_params = [run.params for run in planner.ask_batch(3)]
    assert suggested_params == [run.params for run in planner_copy.ask_batch(3)] and dict(rcParams) == style
    displayed_values = re.search(r"x1 (\S+) (\S+) (\S+)", text).groups()
    assert list(map(float, displayed_values)) == pytest.approx(
        [params["x1"] for params in suggested_params], abs=1e-4
    )
    assert "1 pending run. To go on" in text


def test_fit_section_accepts_quadratic_and_rejects_noise(render_sections):
    points, values = sample_sphere_runs(0, 40)
    assert "? Yes" in render_sections(load_planner(points, values).review())["trust"]
    noise = render_sections(load_planner(points, np.random.default_rng(0).normal(size=40)).review())
    assert "? Not yet" in noise["trust"] and "a guess" in noise["matters"]


def test_convergence_section_recommends_continuing_until_converged(render_sections):
    points = 0.5 + sample_sphere_runs(0, 12)[0] / 2
    planner = load_planner(points, 1 + ((points - 0.3) ** 2).sum(axis=1))
    assert "? Yes" in render_sections(planner.review())["going-on"]
    evaluate_suggestions(planner, compute_sphere, 25)
    assert "? Only if gains below" in render_sections(planner.review())["going-on"]
    assert "? No" in render_sections(CASES["exhausted"]().review())["going-on"]


def test_long_exclusion_list_is_collapsed_but_complete(render_sections):
    planner = load_planner(*sample_sphere_runs(0, 60))
    for row in range(20):
        planner.reject(row, f"vial {row} dropped", teach=False)
    text = render_sections(planner.review())["set-aside"]
    assert "5 more" in text and all(f"vial {row} dropped" in text for row in range(20))


@pytest.mark.parametrize("name", ["campaign.db", "runs.csv", "report"])
def test_non_html_path_raises_and_preserves_file(name, tmp_path):
    (tmp_path / name).write_text("original")
    with pytest.raises(ValueError, match=r"\.html"):
        CASES["empty"]().report(tmp_path / name)
    assert (tmp_path / name).read_text() == "original"


def test_directory_path_raises_with_suggested_file_name(tmp_path):
    with pytest.raises(ValueError, match=r"is a directory.*report\.html"):
        CASES["empty"]().report(tmp_path)


def test_extreme_value_is_formatted_compactly_with_outcome_name(render_sections):
    assert (
        "5 rejected 1.23457e+12 "
        in render_sections(build_faulty_campaign(extreme_value=1234567890123.4).review())["set-aside"]
    )
    planner = build_two_goal_campaign()
    planner.add({"a": 0.5, "b": 0.5}, {"yield": 1e12, "cost": 1.75, "stress": 0.25})
    assert "run 40 (yield 1e+12, cost 1.75, stress 0.25)" in render_sections(planner.review())["best"]


def test_kept_reason_lists_its_runs(render_sections):
    planner = load_planner(*sample_sphere_runs(0, 20))
    for row in (3, 11):
        planner.accept(row)
    assert "Kept, runs 3, 11: Accepted" in render_sections(planner.review())["set-aside"]


def test_interval_has_warning_when_model_fit_is_poor(render_sections):
    assert "do not rely" in render_sections(build_faulty_campaign(screen=False).review())["best"]
    assert "do not rely" not in render_sections(build_faulty_campaign().review())["best"]


def test_convergence_section_mentions_recent_best_estimate(render_sections):
    x = np.append(np.linspace(0, 1, 30), 0.5)
    values = (x - 0.5) ** 2 + np.resize([0.004, -0.004], 31)
    planner = load_planner(x[:, None], values)
    for run in planner.runs:
        planner.correct(run, run.value, noise=0.004)
    assert planner.best().id == 30 != values.argmin()
    assert "one of them has the best estimate" in render_sections(planner.review())["going-on"]


def test_header_lists_linear_constraints(tmp_path):
    planner = bp.Planner(create_unit_cube(), constraints=[bp.Linear({"x0": 1, "x1": 1}, high=1)], seed=0)
    assert "with x0 + x1 &lt;= 1." in planner.report(tmp_path / "a.html").read_text(encoding="utf-8")


def test_empty_study_report_omits_placeholder_parameter(tmp_path):
    study = optuna.create_study(sampler=bp.PlannerSampler())
    page = study.sampler.report(study, tmp_path / "study.html")
    assert "0 parameters" in page.read_text(encoding="utf-8")
    assert parse_sections(page)["next"].endswith("? There is no parameter to choose yet.")


@pytest.mark.parametrize(("name", "title"), [(None, "Study"), ("no-name-yet", "no-name-yet")])
def test_study_title_omits_generated_name(name, title, tmp_path):
    study = optuna.create_study(study_name=name, sampler=bp.PlannerSampler())
    page = study.sampler.report(study, tmp_path / "study.html")
    assert f"<h1>{title}</h1>" in page.read_text(encoding="utf-8")


def test_commands_are_html_escaped(render_sections):
    text = render_sections(build_faulty_campaign().review(), Origin.from_campaign_file("<b>(1).toml"))[
        "set-aside"
    ]
    assert "`bo-planner accept '<b>(1).toml' 5`" in text


def test_overlap_count_includes_all_runs_of_long_campaign(render_sections):
    rng = np.random.default_rng(0)
    points = rng.random((2000, 2))
    planner = load_planner(
        points, ((points - 0.3) ** 2).sum(axis=1) + rng.normal(0, 0.05, 2000), screen=False
    )
    overlap_count = sum(run.estimate <= planner.best().interval[1] for run in planner.runs) - 1
    assert f"the estimate of {overlap_count} other runs" in render_sections(planner.review())["best"]


def test_overlap_count_is_zero_for_single_feasible_run(render_sections):
    planner = bp.Planner(create_unit_cube(1), constraints=[bp.Limit("stress", high=0.05)], seed=0)
    for x in np.linspace(0, 1, 10):
        planner.add({"x0": x}, {"value": (x - 0.4) ** 2, "stress": x})
    assert "the estimate of no other run" in render_sections(planner.review())["best"]
