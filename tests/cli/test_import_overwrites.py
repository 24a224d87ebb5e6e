"""An import changes a stored result only when the row identifies that run and is newer than the result."""

import os
import random
import time
from pathlib import Path

import openpyxl
import pytest
from lab import Lab

CAMPAIGN = """
seed = 0
[goal]
yield = "maximize"
[parameters]
ratio = { low = 0, high = 1 }
"time (h)" = { low = 1, high = 48 }
"""
HEADER = "ratio,time (h),yield"
ROWS = [(0.2, 4, 0.35), (0.5, 12, 0.62), (0.8, 30, 0.48)]


@pytest.fixture
def lab(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Lab(capsys, CAMPAIGN)


def write_csv(name, rows, header=HEADER, age_seconds=0):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]), encoding="utf-8")
    os.utime(path, (time.time() - age_seconds,) * 2)
    return name


def write_workbook(name, rows, number_format):
    book = openpyxl.Workbook()
    for row in [HEADER.split(","), *rows]:
        book.active.append(row)
    for cell in (*book.active["A"], *book.active["C"]):
        cell.number_format = number_format
    book.save(name)
    return name


@pytest.mark.parametrize("seed", range(12))
def test_only_a_newer_row_with_an_id_changes_a_stored_result(lab, seed):
    generator = random.Random(seed)
    new_values = iter(generator.sample(range(100, 900), 200))
    paths = ["plate.csv", "a/plate.csv", "b/plate.csv", "other.csv"]
    settings = [(0.1 + index / 8, 5 * index + 1) for index in range(4)]
    expected = [next(new_values) for _ in settings]
    lab.import_sheet(
        write_csv("plate.csv", [(*pair, value) for pair, value in zip(settings, expected, strict=True)])
    )
    snapshots = [list(expected)]
    for _ in range(10):
        run, path = generator.randrange(len(settings)), generator.choice(paths)
        match generator.choice(["edit", "command", "stale copy", "old file", "no ids"]):
            case "edit":
                expected[run] = next(new_values)
                lab.import_sheet(write_csv(path, enumerate(expected), "id,yield"))
            case "command":
                expected[run] = next(new_values)
                lab.run_command("correct", run, expected[run])
            case "stale copy":
                lab.import_sheet(write_csv(path, enumerate(generator.choice(snapshots)), "id,yield"))
            case "old file":
                lab.import_sheet(
                    write_csv("archive.csv", [(run, next(new_values))], "id,yield", age_seconds=3600)
                )
            case "no ids":
                rows = [(*pair, next(new_values)) for pair in settings]
                rows[run] = (*settings[run], expected[run])
                run_count = len(lab.planner.records)
                lab.import_sheet(write_csv(f"day {run_count}/plate.csv", rows))
                assert len(lab.planner.records) == run_count + len(settings) - 1
        snapshots.append(list(expected))
        records = lab.planner.records[: len(settings)]
        assert [record.outcomes["yield"] for record in records] == expected
        assert [tuple(record.params.values()) for record in records] == settings


@pytest.mark.parametrize("second_path", ["first/data.csv", "second/data.csv"])
def test_a_sheet_of_the_same_name_with_a_shared_control_row_adds_runs(lab, second_path):
    lab.import_sheet(write_csv("first/data.csv", ROWS))
    second_rows = [ROWS[0], (0.5, 12, 0.7), (0.8, 40, 0.48)]
    assert lab.import_sheet(write_csv(second_path, second_rows)) == ["unchanged", "added", "added"]
    assert lab.values == [0.35, 0.62, 0.48, 0.7, 0.48]


def test_edited_row_without_an_id_is_ambiguous(lab):
    lab.import_sheet(write_csv("data.csv", ROWS))
    write_csv("data.csv", [*ROWS[:2], (0.8, 30, 0.84)])
    assert "row 4: it has no id, and may be a new run or an edit of run 2" in lab.expect_error(
        "import", "data.csv"
    )
    lab.run_command("correct", 2, 0.84)
    assert lab.import_sheet("data.csv") == ["unchanged"] * 3


def test_a_row_without_an_id_does_not_replace_a_diagnostic(lab):
    for day, drift in enumerate([2, 3]):
        lab.import_sheet(write_csv(f"{day}.csv", [(*ROWS[0], drift)], f"{HEADER},diagnostic drift"))
    assert [record.diagnostics for record in lab.planner.records] == [{"drift": 2}, {"drift": 3}]


def test_a_mistyped_id_does_not_replace_a_run(lab):
    lab.import_sheet(write_csv("data.csv", ROWS))
    write_csv("new.csv", [(0, 0.9, 40, 0.1)], f"id,{HEADER}")
    assert "both the parameters and the result differ" in lab.expect_error("import", "new.csv")


def test_sheets_are_ordered_by_modification_time_and_not_by_import_time(lab):
    lab.run_command("ask")
    for name, value, age_seconds in [("v2.csv", 2, 200), ("v3.csv", 3, 100), ("v1.csv", 1, 300)]:
        lab.import_sheet(write_csv(name, [(0, value)], "id,yield", age_seconds))
    assert lab.values == [3]
    lab.import_sheet("v1.csv", "--force")
    assert lab.values == [1]


def test_a_unit_in_the_campaign_applies_to_a_header_without_one(lab):
    write_csv("data.csv", [(0.2, "30 min", 5)], "ratio,time,yield")
    assert "row 2, column 'time': the cell says '30 min'" in lab.expect_error("import", "data.csv")


@pytest.mark.parametrize("number_format", ["0%", "0.0%_)", "0.0%;(0.0%)"])
def test_a_percent_format_does_not_rescale_stored_fractions(lab, number_format):
    lab.import_sheet(write_csv("data.csv", ROWS))
    write_workbook("data.xlsx", [*ROWS, (0.3, 20, 0.57)], number_format)
    assert lab.import_sheet("data.xlsx") == ["unchanged"] * 3 + ["added"]
    assert lab.values == [0.35, 0.62, 0.48, 0.57] and lab.planner.records[3].params["ratio"] == 0.3


def test_a_percent_format_does_not_rescale_an_export(lab):
    lab.import_sheet(write_csv("data.csv", ROWS))
    lab.run_command("export", "--out", "all.xlsx")
    book = openpyxl.load_workbook("all.xlsx")
    book.active["D2"].number_format = book.active["B3"].number_format = "0%"
    book.active["D4"] = 0.5
    book.save("all.xlsx")
    assert lab.import_sheet("all.xlsx") == ["unchanged", "unchanged", "corrected"]
    assert lab.values == [0.35, 0.62, 0.5]


def test_removing_a_percent_format_is_an_error(lab):
    lab.import_sheet(write_workbook("data.xlsx", ROWS, "0%"))
    assert lab.values == [35, 62, 48]
    assert "by a factor of 100" in lab.expect_error("import", write_workbook("data.xlsx", ROWS, "General"))


def test_new_percentages_with_stored_fractions_are_ambiguous(lab):
    lab.import_sheet(write_csv("data.csv", ROWS))
    assert "57% may be 57 or 0.57" in lab.expect_error("import", write_csv("new.csv", [(0.3, 20, "57%")]))
