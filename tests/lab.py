"""A test driver that runs commands on a campaign in the working directory."""

import csv
import json
from pathlib import Path

from bo_planner.cli import main
from bo_planner.config.campaign_file import load_campaign

CAMPAIGN = """
seed = 0
[goal]
yield = "maximize"
[parameters]
heat = { low = 30, high = 120 }
layers = { low = 1, high = 8, integer = true }
solvent = { choices = ["water", "ethanol"] }
"""


class Lab:
    def __init__(self, capsys, text=CAMPAIGN):
        self.capsys = capsys
        self.write_campaign_file(text)

    def write_campaign_file(self, text):
        Path("c.toml").write_text(text, encoding="utf-8")

    def run_command(self, command, *arguments):
        status = main([command, "c.toml", *map(str, arguments)])
        stdout, stderr = self.capsys.readouterr()
        assert status == 0, stderr
        return stdout

    def json(self, command, *arguments):
        output = json.loads(self.run_command(command, *arguments, "--json"))
        assert isinstance(output, list)
        return output

    def expect_error(self, command, *arguments):
        """Assert that the command fails without changing the campaign, and return its one-line error."""
        before = self.planner.history()
        assert main([command, "c.toml", *map(str, arguments)]) != 0
        stdout, error = self.capsys.readouterr()
        assert stdout == "" and error.count("\n") == 1 and "Error:" not in error
        assert repr(self.planner.history()) == repr(before)
        return error

    def import_sheet(self, name, *options):
        return [step["action"] for step in self.json("import", name, *options)]

    @property
    def planner(self):
        return load_campaign("c.toml")

    @property
    def values(self):
        return [run.value for run in self.planner.runs]


def read_csv_rows(name):
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_csv_rows(name, rows):
    with open(name, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)


def fill_column(name, column, cells):
    """Set the cells of `column`, from a dict by row index or from a list."""
    rows = read_csv_rows(name)
    for index, cell in cells.items() if isinstance(cells, dict) else enumerate(cells):
        rows[index][column] = cell
    write_csv_rows(name, rows)
