"""The formatting of a program's arguments, and the parsing of its output."""

import argparse
import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bo_planner.runner.program.arguments import format_command
from bo_planner.runner.program.results import parse_output, read_last_line, read_result_file
from bo_planner.runner.program.run_directory import ProcessResult, RunDirectory, Termination

seeded_settings = settings(derandomize=True, max_examples=100, deadline=None)


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("--x={x}", "--x=0.25"),
        ("{n:03d}_{x:.1e}", "007_2.5e-01"),
        ("{flow rate (L/h)}", "2"),
        ("{on}", "true"),
        ('{"a": {"b": {n}}}', '{"a": {"b": 7}}'),
        ('{{"a": {n}}}', '{"a": 7}'),
        ("{{x}}", "{x}"),
        ("{ print $1 } ${HOME} {}", "{ print $1 } ${HOME} {}"),
    ],
)
def test_placeholders_are_substituted(argument, expected):
    assert format_command([argument], {"x": 0.25, "n": 7, "flow rate (L/h)": 2, "on": True}) == [expected]


@seeded_settings
@given(st.text() | st.sampled_from(["{x}", "{{", "\\1", "$(ls); *"]))
def test_text_value_is_not_expanded(text):
    assert format_command(["<{name}>"], {"name": text, "x": 1}) == [f"<{text}>"]


@seeded_settings
@given(st.floats(allow_nan=False, allow_infinity=False, min_value=-1e15))
def test_number_round_trips_through_argparse(number):
    parser = argparse.ArgumentParser()
    parser.add_argument("--x", type=float)
    arguments = format_command(["--x", "{x}"], {"x": number})
    assert parser.parse_args(arguments).x == parse_output(arguments[1]) == number


@pytest.mark.parametrize(
    ("text", "expected"),
    [("+.5", 0.5), ("5.", 5), ("1.5d-1", 0.15), (" 2E3\n", 2000), ("-Infinity", -math.inf), ("007", 7)],
)
def test_c_and_fortran_number_formats_are_parsed(text, expected):
    assert parse_output(text) == expected


@pytest.mark.parametrize("text", ["1,5", "1 2", "loss: 3", "1_0", "{'value': 1}", '{"value": 1', "[" * 10**5])
def test_malformed_output_raises(text):
    with pytest.raises(ValueError, match="not a number"):
        parse_output(text)


@pytest.mark.parametrize(
    "printed",
    [b"1\r\n2\r\n\r\n", b"\xff\xfe\x00\n2", b"50%\r100%\r2\n", b"\x1b[32m2\x1b[0m\n", b"\xef\xbb\xbf2"],
)
def test_last_non_blank_line_is_read(printed, tmp_path):
    (tmp_path / "log").write_bytes(printed)
    assert read_last_line(tmp_path / "log", 0) == "2"
    assert read_last_line(tmp_path / "log", len(printed)) == ""


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
)
def test_result_file_encoding_is_detected(encoding, tmp_path):
    (tmp_path / "result.json").write_text('{\r\n"収率": 3\r\n}', encoding)
    assert parse_output(read_result_file(tmp_path)) == {"収率": 3}


@pytest.mark.parametrize("text", ["", "1", "12", "1.25"])
def test_short_result_file_is_read_as_utf_8(text, tmp_path):
    (tmp_path / "result.json").write_text(text)
    assert read_result_file(tmp_path) == text


def test_process_result_has_fixed_json_keys_and_values(tmp_path):
    directory = RunDirectory(tmp_path, "token")
    directory.prepare_attempt({})
    result = ProcessResult(Termination.TIMED_OUT, 3, "error", "line", "{}")
    directory.save_result(result)
    expected = {
        "kind": "timed out",
        "status": 3,
        "last_error": "error",
        "last_line": "line",
        "result_file": "{}",
    }
    assert json.loads((tmp_path / ".token" / "ending.json").read_text()) == expected
    assert directory.load_result() == result
    assert set(Termination) == {"exited", "timed out", "killed", "lost", "unstartable"}


def test_quoted_numbers_are_numbers_but_a_batch_is_a_label():
    text = '{"y": "0.83", "diagnostics": {"seconds": "12"}, "batch": "007"}'
    assert parse_output(text) == {"y": 0.83, "diagnostics": {"seconds": 12}, "batch": "007"}


def test_a_malformed_diagnostic_does_not_make_the_result_unreadable():
    result = parse_output('{"y": 1, "y": 1, "a": -inf, "b": nan, "c": 1, "c": 2, "d": "say \\"nan\\"\t"}')
    assert math.isnan(result.pop("b"))
    assert result == {"y": 1, "a": -math.inf, "c": [1, 2], "d": 'say "nan"\t'}
