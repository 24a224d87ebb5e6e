"""A cache of the results of slow baselines."""

import csv
from collections.abc import Sequence
from pathlib import Path

RESULTS_DIRECTORY = Path(__file__).parent / "results"


def round_result(value: float) -> float:
    """Round `value` to the precision of a results file."""
    return float(f"{value:.4g}")


class ResultsFile:
    """A CSV file whose last column is a number and whose other columns form its key.

    Each result is appended immediately, so an interrupted benchmark resumes. The last row of a key takes
    precedence.
    """

    def __init__(self, name: str, header: Sequence[str]) -> None:
        self.path = RESULTS_DIRECTORY / name
        if not self.path.exists():
            self._append_row(header)
        with self.path.open(newline="") as file:
            _, *rows = csv.reader(file)
        self._values = {tuple(key): float(value) for *key, value in rows}

    def get_value(self, key: Sequence[object]) -> float | None:
        return self._values.get(tuple(map(str, key)))

    def list_values(self, key_prefix: Sequence[object]) -> list[float]:
        prefix = tuple(map(str, key_prefix))
        return [value for key, value in self._values.items() if key[: len(prefix)] == prefix]

    def put_value(self, key: Sequence[object], value: float) -> None:
        rounded = round_result(value)
        self._append_row([*key, f"{rounded:g}"])
        self._values[tuple(map(str, key))] = rounded

    def _append_row(self, row: Sequence[object]) -> None:
        with self.path.open("a", newline="") as file:
            csv.writer(file, lineterminator="\n").writerow(row)
