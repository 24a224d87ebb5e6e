"""The lab round trip, and sheets of runs that were made elsewhere."""

import math
from pathlib import Path

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from lab import CAMPAIGN, Lab, fill_column, read_csv_rows, write_csv_rows

HEADER = "heat,layers,solvent,yield\n"


@pytest.fixture
def lab(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Lab(capsys)


@pytest.fixture
def plate(lab):
    lab.run_command("ask", "-n", 4, "--out", "plate.csv")
    return "plate.csv"


def write_sheet_text(text, name="old.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def test_csv_round_trip(lab, plate):
    assert lab.import_sheet(plate) == ["still pending"] * 4
    fill_column(plate, "yield", [91, "failed", "n/a", 0]), fill_column(plate, "note", {1: "boiled over"})
    fill_column(plate, "heat", {0: 75, 1: 119})
    write_csv_rows(plate, read_csv_rows(plate)[::-1])
    assert lab.import_sheet(plate) == ["told", "still pending", "failed", "told"]
    runs, stored = lab.planner.runs, Path("c.db").read_bytes()
    assert [run.value for run in runs] == [91, None, None, 0]
    assert ([run.params["heat"] for run in runs[:2]], runs[1].reason) == ([75, 119], "Failed: boiled over")

    assert lab.import_sheet(plate) == ["unchanged", "still pending", "unchanged", "unchanged"]
    assert Path("c.db").read_bytes() == stored

    fill_column(plate, "yield", ["", "cancelled", 3, 1.91])
    assert "yield 91 -> 1.91" in lab.run_command("import", plate)
    assert lab.values == [1.91, 3, None, 0] and lab.planner.runs[2].status == "cancelled"
    assert [(step.action, step.source) for step in lab.planner.history(0)[1:]] == [
        ("told", plate),
        ("corrected", plate),
    ]


def test_workbook_round_trip(lab):
    lab.run_command("ask", "-n", 2, "--out", "plate.xlsx")
    book = openpyxl.load_workbook("plate.xlsx")
    assert book.active["E1"].value == "yield"
    book.active["E2"], book.active["E3"] = 0.5, -7
    book.save("plate.xlsx")
    assert (
        lab.import_sheet("plate.xlsx") == ["told"] * 2 and lab.import_sheet("plate.xlsx") == ["unchanged"] * 2
    )
    assert lab.values == [0.5, -7]


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("digits", [6, 10, 15])
def test_spreadsheet_rounding_is_not_an_edit(digits, has_ids, lab, plate):
    asked = [run.params for run in lab.planner.runs]
    rows = [row | {"heat": f"{float(row['heat']):.{digits}g}", "yield": 1e6} for row in read_csv_rows(plate)]
    write_csv_rows(plate, [{key: row[key] for key in row if has_ids or key != "id"} for row in rows])
    assert lab.import_sheet(plate) == ["told"] * 4 and lab.import_sheet(plate) == ["unchanged"] * 4
    assert [run.params for run in lab.planner.runs] == asked
    fill_column(plate, "yield", [1e6 + 1])
    if has_ids:
        assert lab.import_sheet(plate) == ["corrected", *["unchanged"] * 3]


def test_stale_sheet_does_not_revert_a_correction(lab, plate):
    fill_column(plate, "yield", [91, 2]), lab.import_sheet(plate)
    lab.run_command("correct", 0, 1.91)
    fill_column(plate, "yield", {2: 3})
    assert "changed from 91 to 1.91" in lab.run_command("import", plate)
    assert lab.values == [1.91, 2, 3, None]
    lab.import_sheet(plate, "--force")
    assert lab.values == [91, 2, 3, None]


def test_formula_error_is_not_a_failed_run(lab, plate):
    fill_column(plate, "yield", ["#DIV/0!", "#N/A", "#REF!", "Error"])
    assert lab.import_sheet(plate) == ["still pending"] * 3 + ["failed"]


def test_out_of_bounds_blank_and_misspelled_cells(lab):
    rows = "".join(f"{heat},2,water,{heat / 2}\n" for heat in range(30, 121, 10))
    text = f"{HEADER}{rows}140,2,water,70\n55,2,water,\n65,2,ethenol,32\n"
    error = lab.expect_error("import", write_sheet_text(text))
    assert "old.csv, row 14, column 'solvent': 'ethenol' is not a choice. Did you mean 'ethanol'?" in error
    assert lab.values == []

    steps = lab.json("import", write_sheet_text(text.replace("ethenol", "ethanol")))
    assert [step["action"] for step in steps[-3:]] == ["added", "skipped", "added"]
    assert "never recommended" in steps[-3]["detail"]
    planner = lab.planner
    assert len(planner.runs) == 12 and 0 not in lab.values
    assert planner.runs[10].status == "kept" and planner.best().params["heat"] == 120
    assert planner.predict([planner.runs[10].params]).mean[0] == pytest.approx(70, abs=0.1)
    assert all(run.params["heat"] <= 120 for run in planner.ask_batch(3))


def test_rows_without_ids_are_deduplicated_and_replicates_are_preserved(lab):
    text = HEADER + "50,2,water,5\n50,2,water,5\n60,2,water,6\n70,2,water,failed\n"
    assert lab.import_sheet(write_sheet_text(text)) == ["added"] * 3 + ["added as failed"]
    assert lab.import_sheet(write_sheet_text(text, "copy.csv")) == ["unchanged"] * 4
    assert lab.import_sheet(write_sheet_text(text + "50,2,water,5\n")) == ["unchanged"] * 4 + ["added"]
    assert lab.import_sheet(write_sheet_text(HEADER + "60,2,water,6.1\n")) == [
        "added"
    ]  # the name is reused for a new day
    assert len(lab.values) == 6


def test_mismatched_ids_are_not_imported_as_corrections(lab, plate):
    fill_column(plate, "yield", [1, 2, 3, 4]), lab.import_sheet(plate)
    rows = read_csv_rows(plate)
    write_csv_rows("shifted.csv", [row | {"id": (int(row["id"]) + 2) % 4} for row in rows])
    assert "do not match their runs" in lab.expect_error("import", "shifted.csv")
    assert lab.import_sheet("shifted.csv", "--ignore-ids") == ["unchanged"] * 4


def test_diagnostic_batch_and_parameter_headers_match_loosely(lab):
    lab.write_campaign_file('valid = [{ name = "residual", high = 1 }]' + CAMPAIGN)
    text = "Heat (°C);LAYERS;Solvent;Ausbeute;Residual;wall time;Plate;who\n"
    text += "50,5;2;Water;5,5;0,1;40;A;me\n60;2;water;6;9;;B;me\n"
    options = ["--target", "ausbeute", "--diagnostic", "wall time", "--batch", "plate"]
    assert "Columns not read: 'who'" in lab.run_command("import", write_sheet_text(text), *options)
    first, second = lab.planner.runs
    assert (first.params, first.value) == ({"heat": 50.5, "layers": 2, "solvent": "water"}, 5.5)
    assert (first.diagnostics, first.batch) == ({"residual": 0.1, "wall time": 40}, "A")
    assert second.status == "failed" and lab.import_sheet("old.csv", *options) == ["unchanged"] * 2


def test_a_partial_row_is_stored_and_completed_later(lab):
    lab.write_campaign_file('constraints = [{ name = "stress", high = 9 }]' + CAMPAIGN)
    lab.run_command("ask", "-n", 2, "--out", "p.csv")
    fill_column("p.csv", "yield", [1, 2]), fill_column("p.csv", "stress", {1: "failed"})
    assert lab.import_sheet("p.csv") == ["told", "failed"] and lab.values == [1, 2]
    assert lab.import_sheet("p.csv") == ["unchanged"] * 2
    assert lab.import_sheet(write_sheet_text("id,stress\n0,4\n")) == ["corrected"]
    assert lab.planner.runs[0].outcomes == {"yield": 1, "stress": 4}
    assert "Did you mean 'strss'" in lab.expect_error("import", write_sheet_text("id,yield,strss\n0,1,4\n"))


def test_a_partial_row_without_an_id_is_completed_and_not_duplicated(lab):
    lab.write_campaign_file('constraints = [{ name = "stress", high = 9 }]' + CAMPAIGN)
    text = "heat,layers,solvent,yield,stress\n50,2,water,7,{}\n60,2,water,,3\n"
    assert lab.import_sheet(write_sheet_text(text.format("n.d."))) == ["added"] * 2
    assert lab.import_sheet(write_sheet_text(text.format(4))) == ["corrected", "unchanged"]
    assert [run.outcomes for run in lab.planner.runs] == [{"yield": 7, "stress": 4}, {"stress": 3}]


def test_a_text_diagnostic_keeps_the_result_and_an_infinite_one_violates_its_limit(lab):
    lab.write_campaign_file('valid = [{ name = "residual", high = 1 }]' + CAMPAIGN)
    text = "heat,layers,solvent,yield,residual\n50,2,water,7,converged\n60,2,water,8,inf\n70,2,water,6,nan\n"
    assert (
        lab.import_sheet(write_sheet_text(text)) == ["added"] * 3
        and lab.import_sheet("old.csv") == ["unchanged"] * 3
    )
    assert [run.status for run in lab.planner.runs] == ["kept", "failed", "kept"]
    assert lab.values == [7, 8, 6] and "converged" in lab.planner.records[0].note


def test_a_result_with_a_failed_status_is_stored_but_not_recommended(lab):
    text = "heat,layers,solvent,yield,status\n50,2,water,7,ok\n60,2,water,99,failed\n"
    assert (
        lab.import_sheet(write_sheet_text(text)) == ["added"] * 2
        and lab.import_sheet("old.csv") == ["unchanged"] * 2
    )
    assert lab.values == [7, 99] and lab.planner.best().value == 7


@pytest.mark.parametrize("name", ["all.csv", "all.tsv", "all.xlsx"])
def test_export_reimports_unchanged_and_initializes_a_new_campaign(name, lab):
    lab.write_campaign_file(
        CAMPAIGN + 'batch = { choices = ["=1+1", "-x", "007"] }\nid = { low = -1, high = 0 }'
    )
    lab.run_command("ask", "-n", 7)
    lab.run_command("tell", 0, 1 / 3, "--diagnostic", "status=2", "--noise", 0.1, "--batch", "007")
    lab.run_command("tell", 1, 5), lab.run_command("reject", 1, "--reason", "@spilt")
    (
        lab.run_command("tell", 2, "inf"),
        lab.run_command("fail", 3),
        lab.run_command("cancel", 4),
        lab.run_command("tell", 5, "nan"),
    )
    lab.run_command("export", "--out", name)
    assert lab.import_sheet(name) == ["unchanged"] * 6 + ["still pending"]
    assert ",=" not in lab.run_command("export") and ",@" not in lab.run_command("export")
    old = lab.planner.records
    Path("c.db").unlink()
    assert "--ignore-ids" in lab.expect_error("import", name)
    lab.import_sheet(name, "--ignore-ids")
    assert lab.planner.records[:2] == old[:2]
    assert [run.status for run in lab.planner.runs[2:]] == ["failed"] * 3


@pytest.mark.parametrize("name", ["all.csv", "all.xlsx"])
def test_an_export_preserves_similar_choices_reasons_and_non_finite_values(name, lab):
    lab.write_campaign_file(
        'valid = [{ name = "residual", high = 1 }]\n[goal]\nyield = "maximize"\n[parameters]\n'
        'grade = { choices = ["B", " B", "", 2, "2", true, "True", "3.1", "3.10"] }'
    )
    planner = lab.planner
    planner.fail(planner.ask(), "pump stalled")
    for index, grade in enumerate(planner.campaign.space.parameters["grade"].choices):
        planner.add({"grade": grade}, index)
    planner.reject(1, "dropped", teach=False)
    planner.add({"grade": "B"}, -math.inf)
    planner.add({"grade": "B"}, 1, {"residual": math.nan})
    planner.add({"grade": "B"}, 2, {"residual": 5})
    planner.add({"grade": "B"}, 3, {"solver": "converged"})
    expected = list(map(repr, planner.records))
    lab.run_command("export", "--out", name)
    assert set(lab.import_sheet(name)) == {"unchanged"}
    Path("c.db").unlink()
    lab.import_sheet(name, "--ignore-ids")
    assert list(map(repr, lab.planner.records)) == expected
    assert set(lab.import_sheet(name, "--ignore-ids")) == {"unchanged"}


def test_verdict_column_sets_overrides(lab, plate):
    fill_column(plate, "yield", [1, 2, 3, 4]), lab.import_sheet(plate)
    lab.run_command("reject", 2, 3)
    fill_column(plate, "verdict", ["Rejected", "accepted"]), fill_column(plate, "yield", {1: 2.5, 2: 3.5})
    fill_column(plate, "batch", {3: "B"})
    assert lab.import_sheet(plate) == ["rejected", "corrected", "corrected", "corrected"]
    assert [r.ruling and r.ruling.accepted for r in lab.planner.records] == [False, True, None, False]
    lab.run_command("reconsider", 0)
    assert lab.import_sheet(plate) == ["unchanged"] * 4


def test_a_dry_run_stores_nothing(lab, plate):
    fill_column(plate, "yield", [1, 2, 3, 4])
    assert lab.import_sheet(plate, "--dry-run") == ["told"] * 4 and lab.values == [None] * 4


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("id,yeild\n0,1\n", "no column 'yield'. Did you mean 'yeild'"),
        ("heet,layers,solvent,yield\n50,1,water,1\n", "no column 'heat'. Did you mean 'heet'"),
        ("id,yield\n0,1\n9,1\n", "row 3, column 'id': there is no run 9"),
        ("id,yield\n0,1\n1,1\n0,2\n", "row 4, column 'id': run 0 is in row 2 too"),
        ("id,yield\n0,1\n1.5,1\n", "row 3, column 'id': '1.5' is not a run's id"),
        ("id,yield\n0,1\n1,2\n2,<5\n", "row 4, column 'yield': '<5' is not a number"),
        ("id;heat;yield\n0;7.522.003.584.279;1\n", "row 2, column 'heat': run 0 has"),
        ("id,yield\n0,1\n,2\n", "row 3: a row without an id is a new run, and needs 'heat'"),
        (HEADER + "50,1,water,1\n50,,water,1\n", "row 3, column 'layers'"),
        (HEADER + "50,1,water,1\n50,1.5,water,1\n", "row 3, column 'layers': the parameter must be a whole"),
        ("id,yield,noise of yield\n0,1,1\n1,1,-1\n", "row 3, column 'noise of yield': noise is a standard"),
        ("id,heat,yield\n0,#DIV/0!,1\n", "row 2, column 'heat': '#DIV/0!' is not a value"),
        ("id,layers,yield\n0,n/a,1\n", "row 2, column 'layers': 'n/a' is not a value"),
        ("id,batch,yield\n0,#REF!,1\n", "row 2, column 'batch': '#REF!' is not a value"),
        ("id,yield,verdict\n0,1,\n1,2,rejcted\n", "row 3, column 'verdict'"),
    ],
)
def test_invalid_cell_is_reported_and_the_import_is_atomic(text, expected_message, lab, plate):
    assert expected_message in lab.expect_error("import", write_sheet_text(text))


def test_sheet_exceeding_the_run_limit_is_rejected(lab):
    assert "has 20,001 rows" in lab.expect_error(
        "import", write_sheet_text(HEADER + "50,1,water,1\n" * 20_001)
    )


CELLS = st.lists(st.sampled_from(["", "n/a", "failed", "cancelled", 0, 1, -2.5]), min_size=3, max_size=3)


@settings(derandomize=True, max_examples=15, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(CELLS, min_size=1, max_size=3))
def test_import_stores_arbitrary_edits_and_is_idempotent(lab, edits):
    Path("c.db").unlink(missing_ok=True), Path("p.csv").unlink(missing_ok=True)
    lab.run_command("ask", "-n", 3, "--out", "p.csv")
    for cells in edits:
        fill_column("p.csv", "yield", cells), lab.import_sheet("p.csv", "--force")
        assert set(lab.import_sheet("p.csv")) <= {"unchanged", "still pending"}
        for cell, run in zip(cells, lab.planner.runs, strict=True):
            assert (cell != "failed" or run.status == "failed") and (
                isinstance(cell, str) or run.value == cell
            )


def test_merged_cells_share_parameters_without_duplicating_results(lab):
    lab.run_command("ask")
    book = openpyxl.Workbook()
    rows = [[0, 40, 2, "water", 1], [None, None, None, None, 2], [None, 50, None, None, 3], [None, 60]]
    for row in [["id", *HEADER.strip().split(",")], *rows]:
        book.active.append(row)
    for cells in ("A2:A3", "B2:B3", "C2:C5", "D2:D5", "E4:E5"):
        book.active.merge_cells(cells)
    book.save("plate.xlsx")
    assert lab.import_sheet("plate.xlsx") == ["told", "added", "added", "skipped"]
    assert lab.import_sheet("plate.xlsx") == [*["unchanged"] * 3, "skipped"]
    assert [(*run.params.values(), run.value) for run in lab.planner.runs] == [
        (40, 2, "water", 1),
        (40, 2, "water", 2),
        (50, 2, "water", 3),
    ]


def test_import_accepts_an_encoding(lab):
    Path("old.csv").write_bytes("heat (°C),layers,solvent,yield,batch\n40,2,water,1,März\n".encode("cp1252"))
    assert "line 1 is not valid utf-8" in lab.expect_error("import", "old.csv", "--encoding", "utf-8")
    assert lab.import_sheet("old.csv", "--encoding", "cp1252") == ["added"]
    assert lab.planner.runs[0].batch == "März"
