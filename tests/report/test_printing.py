"""The text and HTML representations of `Planner` and `Run`."""

from xml.etree import ElementTree

import pytest
from campaigns import create_unit_cube, load_planner
from hypothesis import given, settings
from hypothesis import strategies as st
from report.cases import CASES, MARKUP_TEXT, build_faulty_campaign, build_mixed_campaign

import bo_planner as bp
from bo_planner.history.display import format_interval, format_number


def test_planner_repr_lists_best_and_unconfirmed_runs():
    planner = build_faulty_campaign()
    lines = [" ".join(line.split()) for line in repr(planner).splitlines()]
    assert lines[:4] == [
        "Planner to minimize value",
        "parameters x0, x1",
        "runs 37 kept, 1 suspect, 1 rejected, 1 failed",
        f"best run {planner.best().id} (value={planner.best().value:.6g})",
    ]
    assert lines[-1] == "unconfirmed run 9 (value=0.2)"


def test_run_repr_is_one_line():
    planner = load_planner([[1 / 3, 0.5]], [2 / 3])
    assert repr(planner.runs[0]) == "Run(id=0, status='kept', params=(x0=0.333333, x1=0.5), value=0.666667)"
    assert repr(planner.fail(planner.ask(), "two\nlines")).endswith("reason='Failed: two\\nlines')")


@pytest.mark.parametrize("case", CASES)
def test_repr_is_short_and_html_is_well_formed(case):
    planner = CASES[case]()
    assert len(repr(planner).splitlines()) <= 7
    for displayed in (planner, *planner.runs[:6]):
        assert ElementTree.fromstring(displayed._repr_html_()).findall(".//tr")


def test_repr_truncates_long_parameter_list():
    assert "x7 and 22 more" in repr(bp.Planner(create_unit_cube(30)))


def test_html_repr_escapes_user_text():
    planner = build_mixed_campaign((MARKUP_TEXT, "b", "c"), goal="<yield>")
    for displayed in (planner, planner.reject(0, MARKUP_TEXT)):
        table = ElementTree.fromstring(displayed._repr_html_())
        assert table.find(".//script") is None
        assert all(text in "".join(table.itertext()) for text in (MARKUP_TEXT, "<yield>"))


@given(st.floats(-1e30, 1e30), st.floats(1e-12, 1e3), st.floats(1e-20, 1))
@settings(derandomize=True)
def test_rounding_preserves_requested_resolution(low, relative_width, floor):
    width = relative_width * max(abs(low), floor)
    assert abs(float(format_number(low, width)) - low) <= width
    bounds = [float(end) for end in format_interval(low, low + width).split(" to ")]
    assert bounds == pytest.approx([low, low + width], abs=0.3 * width, rel=0)


@pytest.mark.parametrize(
    ("value", "digits", "text"), [(99.7, 2, "99.7"), (-9999.97, 4, "-10000"), (0.97, 1, "1")]
)
def test_rounding_up_does_not_introduce_exponent(value, digits, text):
    assert format_number(value, digits=digits) == text


def test_repr_preserves_distinguishing_digits():
    planner = bp.Planner({"hertz": bp.Float(1e9, 1e9 + 100)}, "maximize", seed=0)
    for offset, value in [(10.25, 0.01), (50.25, 0.375), (90.25, 0.02)]:
        planner.add({"hertz": 1e9 + offset}, 1e6 + value)
    assert "value=1000000.375" in repr(planner) and "hertz=1000000050.25" in repr(planner)


def test_repr_wraps_between_parameters():
    planner = load_planner([[1 / 3] * 30], [1.0])
    assert max(map(len, repr(planner).splitlines())) <= 100
    assert all(f"x{column}=0.333333" in repr(planner) for column in range(30))


def test_repr_lists_constraints_and_reports_infeasibility():
    constraints = [bp.Linear({"x0": 1, "x1": 1}, high=1), bp.Limit("stress", high=2)]
    planner = bp.Planner(create_unit_cube(), constraints=constraints)
    planner.add({"x0": 0.1, "x1": 0.1}, {"value": 1, "stress": 3})
    assert "x0 + x1 <= 1, stress <= 2" in repr(planner) and "no kept run is feasible" in repr(planner)
