import io
import json

from bo_planner.cli.printing import Printer, print_csv


def test_json_is_strict_and_alone_on_standard_output(capsys):
    printer = Printer(as_json=True)
    printer.print_note("hello")
    printer.print_result([{"a": float("nan"), "b": {"c": [float("inf"), 0.1 + 0.2]}}])
    printed, notes = capsys.readouterr()
    assert (json.loads(printed), notes) == ([{"a": None, "b": {"c": [None, 0.1 + 0.2]}}], "hello\n")


def test_table_aligns_wide_characters_and_removes_control_characters(capsys):
    Printer().print_result([{"name": "水", "x": 1 / 3}, {"name": "[b]\x1b[0m", "x": 1234567.0}])
    assert capsys.readouterr().out.splitlines() == [
        "name            x",
        "水       0.333333",
        "[b] [0m   1234567",
    ]


def test_unencodable_character_is_escaped(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    monkeypatch.setattr("sys.stdout", stream)
    Printer().print_note("30 °C")
    assert stream.buffer.getvalue() == b"30 \\xb0C\n"


def test_printed_csv_keeps_its_structure_and_no_other_control_character(capsys):
    print_csv('a,b\r\n"1\n2\r",\x1b]0;é\x07\x9b\r\n')
    assert capsys.readouterr().out == 'a,b\r\n"1\n2 ", ]0;é  \r\n'
