"""`screen` and `suggest`, as a user runs them."""

import csv
import html
import json

import numpy as np
import openpyxl
import pytest

from bo_planner.cli import main
from bo_planner.sheet_screening import dataset
from bo_planner.tables import write_sheet

NAMES = ["run", "date", "temperature", "layers", "solvent", "yield", "notes"]
OUTLIER_INDEX = 7  # in row 9


def compute_true_yield(temperature, layers, solvent):
    return 80 - ((temperature - 60) / 6) ** 2 - (layers - 5) ** 2 + 4 * (solvent == "water")


def generate_rows(count=30):
    rng, rows = np.random.default_rng(0), []
    for n in range(count):
        setting = [round(rng.uniform(30, 90), 1), int(rng.integers(1, 9)), ["water", "ethanol"][n % 2]]
        result = round(compute_true_yield(*setting) + rng.normal(0, 0.2) + 60 * (n == OUTLIER_INDEX), 2)
        rows.append([n + 1, f"2024-03-{1 + n // 4:02}", *setting, result, "cloudy, late" * (n == 2)])
    return rows


@pytest.fixture(autouse=True)
def lab_sheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_rows(generate_rows())


def save_rows(rows, names=NAMES):
    write_sheet("runs.csv", names, rows, overwrite=True)


@pytest.fixture
def run(capsys):
    """The JSON answer of a command that succeeds. Its notes are left in `run.notes`."""

    def run(command, *options, table="runs.csv"):
        status = main([command, table, "--target", "yield", "--json", *options])
        stdout, run.notes = capsys.readouterr()
        assert status == 0, run.notes
        return json.loads(stdout)

    return run


def select_unkept_statuses(verdicts):
    return {verdict["row"]: verdict["status"] for verdict in verdicts if verdict["status"] != "kept"}


def test_screen_reports_the_outlier_and_the_inferred_layout(run):
    verdicts = run("screen")
    assert [verdict["row"] for verdict in verdicts] == list(range(2, 32))
    assert select_unkept_statuses(verdicts) == {9: "rejected"}
    assert verdicts[OUTLIER_INDEX]["estimate"] == pytest.approx(
        compute_true_yield(*generate_rows()[OUTLIER_INDEX][2:5]), abs=1.5
    )
    for expected_message in (
        "1 to 8, whole numbers",
        "ethanol, water",
        "'run': an index",
        "'date': dates",
        "'notes': notes",
    ):
        assert expected_message in run.notes


def test_outlier_is_suspect_only_if_it_improves_the_goal(run):
    assert select_unkept_statuses(run("screen", "--maximize")) == {9: "suspect"}
    assert select_unkept_statuses(run("screen", "--minimize")) == {9: "rejected"}
    save_rows([[*row[:5], -row[5], row[6]] for row in generate_rows()])
    assert select_unkept_statuses(run("screen")) == {9: "rejected"}


def test_text_table_output(capsys, run):
    assert main(["screen", "runs.csv", "--target", "yield"]) == 0
    assert capsys.readouterr().out.splitlines()[-1].split()[:3] == [
        "9",
        "rejected",
        str(generate_rows()[OUTLIER_INDEX][5]),
    ]
    expected = run("suggest", "--maximize")
    assert main(["suggest", "runs.csv", "--target", "yield", "--maximize"]) == 0
    lines = capsys.readouterr().out.splitlines()[-4:]
    assert [float(line.split()[0]) for line in lines] == [item["temperature"] for item in expected]
    assert lines[0].endswith("repeats row 9")


def test_suggest_replicates_the_suspect_and_follows_the_goal(run):
    repeat, high, *_ = suggestions = run("suggest", "--maximize")
    assert len(suggestions) == 4 and list(high) == [*NAMES[2:5], "estimate", "std", "repeat_of"]
    assert repeat["repeat_of"] == 9 and "Better but still unconfirmed: row 9" in run.notes
    assert compute_true_yield(*list(high.values())[:3]) > 82
    (low,) = run("suggest", "--minimize", "-n", "1")
    assert compute_true_yield(*list(low.values())[:3]) < 50


def test_repeated_suggest_resolves_the_suspect_and_converges(run):
    rows, repeats = generate_rows(12), 0
    for _ in range(6):
        save_rows(rows)
        for item in run("suggest", "--maximize", "-n", "2"):
            setting, repeats = list(item.values())[:3], repeats + (item["repeat_of"] is not None)
            rows.append([len(rows) + 1, "2024-04-01", *setting, compute_true_yield(*setting), ""])
    save_rows(rows)
    assert select_unkept_statuses(run("screen", "--maximize")) == {9: "rejected"}
    assert 1 <= repeats <= 2 and max(row[5] for row in rows[12:]) > 83.8


def save_delimited(path, rows, encoding="utf-8", delimiter=","):
    with open(path, "w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)


def test_output_is_invariant_to_sheet_formatting(run):
    def answer(table):
        verdicts = [(item["status"], item["estimate"]) for item in run("screen", table=table)]
        suggestions = run("suggest", "--maximize", table=table)
        return verdicts, [
            {k.split()[0].lower(): v for k, v in item.items() if k != "repeat_of"} for item in suggestions
        ]

    rows = generate_rows()
    commas = [[str(cell).replace(".", ",") for cell in row] for row in rows]
    save_delimited("german.csv", [NAMES, *commas], "utf-8-sig", ";")
    save_delimited(
        "unicode.txt", [["実験の記録"], [], NAMES, ["", "", "°C", "", "", "%", ""], *rows], "utf-16", "\t"
    )
    save_delimited("reversed.csv", [row[::-1] for row in [NAMES, *rows]])
    save_delimited(
        "units.csv", [["Run", "Date", "Temperature (°C)", "LAYERS", "Solvent", "Yield [%]", "Notes"], *rows]
    )
    write_sheet("book.xlsx", NAMES, [*rows[:5], [], *rows[5:]])
    expected = answer("runs.csv")
    for table in ("german.csv", "unicode.txt", "reversed.csv", "units.csv", "book.xlsx"):
        assert answer(table) == expected, table


def test_missing_cells_are_not_parsed_as_zero(run):
    rows = generate_rows()
    rows[0][5], rows[1][5], rows[2][2] = "", "n/a", ""
    save_rows(rows)
    verdicts = run("screen")
    assert select_unkept_statuses(verdicts) == {2: "pending", 3: "failed", 4: "rejected", 9: "rejected"}
    assert [verdict["value"] for verdict in verdicts[:2]] == [None, None]
    assert "no temperature" in verdicts[2]["reason"]


def test_pending_rows_are_not_suggested_again(run):
    rows = generate_rows()
    first = [list(item.values())[:3] for item in run("suggest", "--maximize")]
    save_rows(rows + [["", "", *setting, "", ""] for setting in first])
    for item in run("suggest", "--maximize"):
        assert all(
            abs(item["temperature"] - t) > 0.5 or [item["layers"], item["solvent"]] != rest
            for t, *rest in first
        )


def test_ranges_and_steps(run):
    options = ["--range", "Temperature=62:120", "--step", "temperature=2.5", "--range", "layers=3"]
    for item in run("suggest", "--maximize", *options, "--range", "solvent=Water,THF"):
        assert 62 <= item["temperature"] <= 120 and (item["temperature"] - 62) % 2.5 == 0
        assert item["layers"] == 3 and item["solvent"] in ("water", "THF")
    assert {item["temperature"] % 5 for item in run("suggest", "--maximize", "--step", "temperature=5")} == {
        0
    }


def test_range_option_makes_a_constant_column_an_input(run):
    save_rows([[*row, 1] for row in generate_rows()], [*NAMES, "pressure"])
    assert "pressure" not in run("suggest", "--maximize")[0]
    assert max(item["pressure"] for item in run("suggest", "--maximize", "--range", "pressure=1:5")) > 1


def test_outlying_input_does_not_widen_the_range(run):
    rows = generate_rows()
    rows[0][2] *= 10
    save_rows(rows)
    assert max(item["temperature"] for item in run("suggest", "--minimize", "-n", "8")) <= 90
    assert "far from every other row's" in run("screen")[0]["reason"]


@pytest.mark.parametrize(("total", "digits"), [(1, 2), (100, 0), (100, 2)])
def test_suggestions_satisfy_the_mixture_constraint(run, total, digits):
    parts = (np.random.default_rng(0).dirichlet([2, 2, 2], 25) * total).round(digits)
    parts[4] = np.array([0.3, 0.3, 0.2]) * total
    save_rows(
        [[*row, -((row[0] / total - 0.5) ** 2) - (row[1] / total) ** 2] for row in parts.tolist()],
        [*"abc", "yield"],
    )
    for item in run("suggest", "--maximize"):
        assert item["a"] + item["b"] + item["c"] == pytest.approx(total, abs=1e-9)
    assert f"a + b + c = {total}" in run.notes
    assert [item["row"] for item in run("screen") if item["reason"]] == [6]


def test_diagnostics_and_batches(run):
    rows = [[*row, 10 + n % 3 / 10, f"P{n // 10}"] for n, row in enumerate(generate_rows(40))]
    rows[OUTLIER_INDEX][5] -= 60
    rows[3][7] = 500
    for row in rows[20:30]:
        row[5] += 6
    save_rows(rows, [*NAMES, "seconds", "tray"])
    verdicts = run("screen", "--diagnostic", "seconds", "--batch", "tray")
    assert set(select_unkept_statuses(verdicts)) == {5, *range(22, 32)}
    assert "seconds is 500" in verdicts[3]["reason"] and "'P2' is shifted" in verdicts[20]["reason"]


def test_drift_onset_is_reported_as_a_row_number(run):
    rows = generate_rows(40)
    rows[OUTLIER_INDEX][5] -= 60
    save_rows([[], [], *([*row[:5], row[5] + 6 * (n >= 30), ""] for n, row in enumerate(rows))])
    assert "from row 34 on" in run("screen")[-1]["reason"]


def test_a_sheet_sorted_by_result_shows_no_drift(run):
    for seed in range(8):
        x, noise = np.random.default_rng(seed).random((2, 60))
        save_rows(
            sorted(zip(x.tolist(), (x + noise).tolist(), strict=True), key=lambda row: row[1]), ["x", "yield"]
        )
        assert not any("drifted" in item["reason"] for item in run("screen"))


def test_report_uses_row_numbers(run, tmp_path):
    run("screen", "--maximize", "--report", "page.html")
    assert "row 9" in (tmp_path / "page.html").read_text("utf-8").lower()


def test_report_lists_rows_with_missing_inputs(run, tmp_path):
    rows = generate_rows()
    rows[3][2] = ""
    save_rows(rows)
    reason = run("screen", "--report", "page.html")[3]["reason"]
    assert f"Not used, row 5:</b> {reason}" in html.unescape((tmp_path / "page.html").read_text("utf-8"))


def test_replicates_of_a_single_point(run):
    save_rows([[40, result] for result in (5.0, 5.1, 4.9, 5.05, 50)], ["temperature", "yield"])
    assert select_unkept_statuses(run("screen")) == {6: "rejected"}


def test_small_grid_is_exhausted(run, capsys):
    rows = [[n, solvent, n * 1.5] for n in (2, 3) for solvent in ("water", "THF")]
    save_rows(rows[:3], NAMES[3:6])
    assert [(item["layers"], item["solvent"]) for item in run("suggest", "--maximize")] == [(3, "THF")]
    save_rows(rows, NAMES[3:6])
    assert main(["suggest", "runs.csv", "--target", "yield", "--maximize"]) == 1
    assert "Widen a --range" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("suggest runs.csv --target yield", "Add --maximize or --minimize"),
        ("suggest runs.csv --target yield --maximize --minimize", "not both"),
        ("screen runs.csv", "--target"),
        ("screen runs.csv --target yield --target layers", "--target once"),
        ("screen run.csv --target yield", "run.csv cannot be read"),
        ("screen runs.csv --target yeild", "runs.csv has no column 'yeild'. Did you mean 'yield'?"),
        ("screen runs.csv --target yield --input temp", "Did you mean 'temperature'?"),
        ("screen runs.csv --target solvent", "runs.csv, row 2, column 'solvent': 'water' is not a number"),
        ("screen runs.csv --target yield --diagnostic yield", "named for two uses"),
        ("screen runs.csv --target yield --sheet March", "Leave out --sheet"),
        ("screen runs.csv --target yield --report runs.csv", ".html"),
        ("suggest runs.csv --target yield --maximize -n 100000", "at most 400"),
        ("suggest runs.csv --target yield --maximize --range 1:2", "name the column"),
        ("suggest runs.csv --target yield --maximize --range layer=1:2", "Did you mean 'layers'?"),
        ("suggest runs.csv --target yield --maximize --range layers=5:2", "lower end first"),
        ("suggest runs.csv --target yield --maximize --range layers=1-5", "LOW:HIGH"),
        ("suggest runs.csv --target yield --maximize --range layers=0:5:log", "above 0"),
        ("suggest runs.csv --target yield --maximize --range yield=1:2", "not an input"),
        ("suggest runs.csv --target yield --maximize --range solvent=watr", "Did you mean 'water'?"),
        ("suggest runs.csv --target yield --maximize --step layers=0", "above 0"),
        ("suggest runs.csv --target yield --maximize --step layers=20", "do not fit"),
        ("suggest runs.csv --target yield --maximize --step solvent=1", "a step needs a numeric range"),
    ],
)
def test_errors_are_one_line_with_a_remedy(capsys, command, expected_message):
    assert main(command.split()) != 0
    stdout, error = capsys.readouterr()
    assert stdout == "" and error.count("\n") == 1 and expected_message in error


def test_row_and_input_limits(capsys, monkeypatch):
    monkeypatch.setattr(dataset, "MAX_ROWS", 29)
    assert main(["screen", "runs.csv", "--target", "yield"]) == 1
    assert "has 30 rows, and the limit is 29" in capsys.readouterr().err
    save_rows(np.random.default_rng(0).random((5, 102)).tolist(), [*(f"x{n}" for n in range(101)), "yield"])
    assert main(["screen", "runs.csv", "--target", "yield"]) == 1
    assert "the limit is 100. Name the inputs with --input" in capsys.readouterr().err


def test_a_result_that_is_merged_over_rows_counts_once(run):
    book = openpyxl.Workbook()
    for row in [["heat", "note", "yield"], [30, "a", 5], [None, "b"], [50, "c", 6], [70, "d", 7]]:
        book.active.append(row)
    book.active.merge_cells("A2:A3"), book.active.merge_cells("C2:C3")
    book.save("runs.xlsx")
    verdicts = run("screen", table="runs.xlsx")
    assert [verdict["status"] for verdict in verdicts] == ["kept", "rejected", "kept", "kept"]
    assert (verdicts[1]["params"], verdicts[1]["reason"]) == (
        {"heat": 30},
        "It shares its result with the row above.",
    )


@pytest.mark.parametrize(("direction", "sign"), [("--maximize", 1), ("--minimize", -1)])
def test_better_observation_within_noise_is_explained(direction, sign, run):
    results = {1: [2, 4, 3, 1], 2: [7, 10.5, 6, 7], 3: [9, 10, 8.5, 9.5], 4: [5, 3, 6, 4]}
    save_rows(
        [[x, sign * y] for repeat in range(4) for x in results for y in [results[x][repeat]]], ["x", "yield"]
    )
    run("suggest", direction, "-n", "1", "--range", "x=1.0:4.0")
    assert f"Row 7 reads {sign * 10.5}, but repeats show that its lead is within the noise." in run.notes
