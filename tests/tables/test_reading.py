"""Table detection across file formats, delimiters and encodings."""

import datetime
import zipfile

import pytest
import xlsxwriter

from bo_planner.tables import grid, read_sheet

CSV_TEXT = "T,solvent,yield\n30.5,water,1.25\n45,ethanol,-2\n60,water,3\n"


def read_runs(sheet):
    return [
        (
            sheet.get_column("T").parse_number(row),
            sheet.get_column("solvent").get_text(row),
            sheet.get_column("yield").parse_number(row),
        )
        for row in sheet.rows
    ]


EXPECTED_RUNS = [(30.5, "water", 1.25), (45, "ethanol", -2), (60, "water", 3)]


def insert_below_header(line):
    return CSV_TEXT.replace("yield\n", f"yield\n{line}\n")


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (CSV_TEXT, (2, 3, 4)),
        (CSV_TEXT.replace("\n", "\r\n"), (2, 3, 4)),
        (CSV_TEXT.replace("\n", "\r"), (2, 3, 4)),
        (CSV_TEXT.replace(",", "\t"), (2, 3, 4)),
        (CSV_TEXT.replace(",", "  "), (2, 3, 4)),
        (CSV_TEXT.replace(",", " , "), (2, 3, 4)),
        ("# " + CSV_TEXT, (2, 3, 4)),
        ("#" + CSV_TEXT.replace(",", " "), (2, 3, 4)),
        ("# solver 3\n# " + CSV_TEXT.replace(",", " ").replace("\n", " \n"), (3, 4, 5)),
        ("% " + CSV_TEXT.replace(",", "   "), (2, 3, 4)),
        ("# T solvent yield\n1 30.5 water 1.25\n2 45 ethanol -2\n3 60 water 3\n", (2, 3, 4)),
        (CSV_TEXT.replace(",", " ").replace("T", '"T (K)"'), (2, 3, 4)),
        (CSV_TEXT.replace(",", ";").replace(".", ","), (2, 3, 4)),
        ("Yields, March\n" + CSV_TEXT.replace(",", ";").replace(".", ","), (3, 4, 5)),
        ("sep=;\r\n" + CSV_TEXT.replace(",", ";"), (2, 3, 4)),
        (insert_below_header("-,,-"), (3, 4, 5)),
        ("Exported by Kim, lab 2, north site, March, draft\n\n" + CSV_TEXT, (4, 5, 6)),
        (CSV_TEXT.replace("\n", ",\n") + ",,,\n,,,\n", (2, 3, 4)),
        ("Screening\n\n" + CSV_TEXT, (4, 5, 6)),
        ("Operator:,Kim\nRuns:,3\n\n" + CSV_TEXT, (5, 6, 7)),
        ("Settings,Settings,Results\n" + CSV_TEXT, (3, 4, 5)),
        (",,yield\n" + CSV_TEXT, (3, 4, 5)),
        (insert_below_header("°C,,%"), (3, 4, 5)),
        (insert_below_header("degC,-,percent"), (3, 4, 5)),
        (insert_below_header("\n  "), (4, 5, 6)),
        (CSV_TEXT.replace("\n", "\n\n"), (3, 5, 7)),
        (CSV_TEXT.replace("60,", "T,solvent,yield\n60,"), (2, 3, 5)),
        (CSV_TEXT + "\nMean,,0.75\n* measured twice\n", (2, 3, 4)),
        ("```csv\n" + CSV_TEXT + "```\n", (3, 4, 5)),
        (CSV_TEXT.replace("T,solvent,yield", "t (°C),SOLVENT ,Yield [%]"), (2, 3, 4)),
        (CSV_TEXT.replace("yield", "yield,note").replace("1.25", '1.25,"two\nlines"'), (2, 3, 4)),
    ],
)
def test_format_variants_give_same_runs_and_spreadsheet_row_numbers(read_text, text, rows):
    sheet = read_text(text)
    assert (read_runs(sheet), sheet.rows) == (EXPECTED_RUNS, rows)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp932"])
def test_japanese_encodings_are_detected(read_text, encoding):
    sheet = read_text("温度,溶媒,収率\n３０,水,1.5\n45,エタノール,2\n", encoding)
    assert [column.name for column in sheet.columns] == ["温度", "溶媒", "収率"]
    assert (sheet.get_column("温度").parse_number(2), sheet.get_column("溶媒").get_text(3)) == (
        30,
        "エタノール",
    )


@pytest.mark.parametrize(
    ("label", "encoding"),
    [("40 °C", "cp1252"), ("Lösung", "cp1252"), ("水", "cp932"), ("вода", "cp1251"), ("乙醇", "gbk")],
)
def test_explicit_encoding_overrides_detection(read_text, label, encoding):
    sheet = read_text(f"solvent,yield\n{label},2\nDMF,4\n", encoding, encoding=encoding)
    assert (sheet.get_column("solvent").get_text(2), sheet.notes) == (label, ())


@pytest.mark.parametrize("name", ["T (°C)", "A (cm²)", "d (µm)"])
def test_unit_symbols_are_decoded_from_cp1252(read_text, name):
    assert read_text(f"{name},yield\n1,2\n3,4\n", "cp1252").columns[0].name == name


def test_detected_legacy_encoding_is_reported(read_text):
    sheet = read_text("Température;Lösungsmittel;Rendement\n1,5;Wasser;2\n", "cp1252")
    assert sheet.get_column("température").parse_number(2) == 1.5
    assert "1252" in str(sheet.notes[0])


def test_unknown_encoding_raises(read_text):
    with pytest.raises(ValueError, match="'ansi-ish' is not a text encoding"):
        read_text(CSV_TEXT, encoding="ansi-ish")


@pytest.mark.parametrize(
    "metadata", ["Operator,Kim\nSite,North\n\n", "Operator:,Kim\n", "Runs,2\n", "Site,North\nRuns,2\n\n"]
)
def test_metadata_above_narrow_table_is_not_header(read_text, metadata):
    sheet = read_text(metadata + "x,y\n1,2\n3,4\n")
    assert [list(column.cells.values()) for column in sheet.columns] == [["1", "3"], ["2", "4"]]


def test_expected_name_selects_header_row(read_text):
    assert (
        read_text("Yields, March\nx,y\n1,2\n3,4\n", expected_names=["Y"]).get_column("y").parse_number(3) == 2
    )


@pytest.mark.parametrize(
    "name", ["ΔG (kJ·mol⁻¹)", "m²/g", "Температура", "产率", "수율", "✅", "“η” – 40℃", "Ruë Rüvü-Geçtüsâ"]
)
def test_utf_8_is_not_misdetected(read_text, name):
    sheet = read_text(CSV_TEXT.replace("solvent", name) + "75,water,4.5\n" * 25)
    assert (sheet.columns[1].name, sheet.notes) == (name, ())


def test_skipped_rows_are_reported(read_text):
    (note,) = read_text("Title\n" + insert_below_header("K,,%") + "Total,,2.25\n").notes
    assert str(note) == "Not read as data: rows 1, 3, 7."


@pytest.mark.parametrize(
    "text",
    [
        "pooling,loss\nmax,1\nmean,2\nmax,3\nmean,4\n",
        "pooling,loss\nmax,1\nmax,2\nmax,3\nmean,4\n",
        "solvent,yield\nwater,see log\nwater,2\nDMF,3\nDMF,4\n",
        "solvent,yield\nTHF,n/a\nwater,2\nDMF,3\nDMF,4\n",
        "base,solvent\nKOH,water\nKOH,DMF\nNaOH,water\nNaOH,DMF\n",
        "id,x,yield\n0,1,\n1,2,\n2,3,\n3,4,\n",
        "450,500,yield\n1,2,3\n4,5,6\n7,8,9\n1,2,4\n",
    ],
)
def test_data_row_is_not_classified_as_header_or_summary(read_text, text):
    assert read_text(text).rows == (2, 3, 4, 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "runs.csv is empty"),
        ("1,2\n3,4\n", "row 1 holds numbers, not names"),
        ("water,2\nDMF,4\n", "row 1 holds numbers, not names"),
        ("x,y\n1,2\n1,5,2\n", "row 3 has 3 cells, but the header in row 1 has 2"),
        ("T (K) x y\n1 2 3\n4 5 6\n", "row 1 has 4 names between spaces, but no row has more than 3"),
        ('x,y,note\n1,2,\n3,4,"open\n5,6,\n7,8,\n', 'row 3: .* a " that is not closed'),
    ],
)
def test_malformed_file_error_names_row(read_text, text, message):
    with pytest.raises(ValueError, match=message):
        read_text(text)


def test_column_lookup_accepts_name_variants_and_rejects_ambiguity(read_text):
    sheet = read_text(
        "T,t,time (h),mass,mass,Heating_rate [K/min],Conductivity (measured) (S/cm)\n1,2,3,4,5,6,7\n"
    )
    names = ["T", "t", "TIME", "mass (column E)", "heating rate", "conductivity"]
    assert [sheet.get_column(name).parse_number(2) for name in names] == [1, 2, 3, 5, 6, 7]
    assert sheet.find_column("time (min)") is None
    with pytest.raises(ValueError, match=r"may be 'mass \(column D\)' or 'mass \(column E\)'"):
        sheet.get_column("mass")
    with pytest.raises(ValueError, match=r"no column 'conductivty'. Did you mean 'Conductivity \(measured"):
        sheet.get_column("conductivty")


def test_column_lookup_uses_unit_from_second_header_row(read_text):
    sheet = read_text("x,time\nmm,h\n1,2\n3,4\n")
    assert sheet.get_column("time (h)").parse_number(3) == 2
    assert sheet.find_column("time (min)") is None


TABLE = [["T", "solvent", "yield"], *EXPECTED_RUNS]


def test_workbook_row_numbers_are_preserved(write_workbook):
    sheet = read_sheet(write_workbook(data=[["Title"], [], *([None, *row] for row in TABLE)]))
    assert (read_runs(sheet), sheet.rows) == (EXPECTED_RUNS, (4, 5, 6))


def test_sheet_is_selected_by_columns_and_tie_raises(write_workbook):
    path = write_workbook(about=[["key", "value"], ["rows", 3]], March=TABLE, empty=[])
    assert read_sheet(path, expected_names=["yield"]).source.endswith("sheet 'March'")
    path = write_workbook(March=TABLE, April=TABLE[:3])
    with pytest.raises(ValueError, match=r"'March', 'April'. Choose one with `sheet`"):
        read_sheet(path, expected_names=["yield"])
    assert read_sheet(path, "april").rows == (2, 3)
    with pytest.raises(ValueError, match="Did you mean 'April'"):
        read_sheet(path, "Aprl")


def test_workbook_cells_are_read_as_displayed(write_workbook):
    def apply_percent_format(book):
        book["data"]["A2"].number_format = "0.0%"

    rows = [
        ["a", "b", "c", "d", "e"],
        [0.575, datetime.date(2024, 3, 1), True, "#DIV/0!", "=A2*2"],
        [1, 1, 1, 1, 1],
    ]
    a, b, c, d, e = read_sheet(
        write_workbook(apply_percent_format, data=[rows[0], rows[1], ["2%", *rows[2][1:]]])
    ).columns
    assert (a.parse_number(2), b.get_text(2)[:10], c.get_text(2), d.parse_number(2)) == (
        57.5,
        "2024-03-01",
        "TRUE",
        None,
    )
    with pytest.raises(ValueError, match="row 2, column 'e': this is a formula that was never calculated"):
        e.parse_number(2)


def test_vertically_merged_cell_fills_all_its_rows(write_workbook):
    def merge_cells(book):
        for cells in ("C1:C2", "C3:C5", "A7:C8"):
            book["data"].merge_cells(cells)

    rows = [["T", "yield", "solvent"], ["°C", "%"], [30, 1, "water"], [], [45, 2], [60, 3], ["* by eye"]]
    sheet = read_sheet(write_workbook(merge_cells, data=rows))
    assert (read_runs(sheet), sheet.rows) == ([(30, "water", 1), (45, "water", 2), (60, "", 3)], (3, 5, 6))
    assert [column.unit for column in sheet.columns] == ["°C", "%", ""]


def test_unsupported_file_error_names_file(tmp_path, write_workbook):
    path = write_workbook(data=TABLE)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match=r"runs\.xlsx cannot be read as a workbook"):
        read_sheet(path)
    path.write_bytes(b"\xd0\xcf\x11\xe0" + bytes(100))
    with pytest.raises(ValueError, match=r"is an \.xls workbook"):
        read_sheet(path)
    with pytest.raises(OSError, match=r"absent\.csv cannot be read"):
        read_sheet(tmp_path / "absent.csv")


def test_files_exceeding_size_limits_raise(tmp_path, read_text, monkeypatch):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(grid.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="larger than 30 MB"):
        read_sheet(tmp_path / "big.csv")
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("sheet.xml", bytes(3 * grid.MAX_BYTES + 1))
    with pytest.raises(ValueError, match="unpacks to more than 90 MB"):
        read_sheet(tmp_path / "big.xlsx")
    monkeypatch.setattr(grid, "MAX_ROWS", 3)
    with pytest.raises(ValueError, match="is too large"):
        read_text(CSV_TEXT)


def test_merged_ranges_are_read_from_selected_sheet(tmp_path):
    """XlsxWriter stores relative part paths, where openpyxl stores absolute ones."""
    with xlsxwriter.Workbook(tmp_path / "runs.xlsx") as book:
        for title in ("plain", "R&D"):
            sheet = book.add_worksheet(title)
            for index, row in enumerate([["T", "yield", "solvent"], [30, 1, "water"], [45, 2]]):
                sheet.write_row(index, 0, row)
        sheet.merge_range("C2:C3", "water")
    sheets = [read_sheet(tmp_path / "runs.xlsx", title) for title in ("plain", "R&D")]
    assert [sheet.get_column("solvent").get_text(3) for sheet in sheets] == ["", "water"]


def test_unnamed_column_beyond_last_letter_is_named_by_number(read_text):
    sheet = read_text("x,y" + "," * 18_277 + "\n" + ("1,2" + "," * 18_276 + "3,4\n") * 2)
    assert [column.name for column in sheet.columns] == ["x", "y", "column ZZZ", "column 18279"]
