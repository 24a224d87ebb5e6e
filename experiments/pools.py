"""Load the public tables of real experiments from a directory that contains `pools/` and `outliers/`."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bo_planner as bp
from bo_planner.arrays import Floats
from bo_planner.space import Parameter

# name: file, goal, options for pandas. The last column read is the target.
SOURCES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "crossed_barrel": ("pools/crossed_barrel.csv", "maximize", {}),
    "p3ht": ("pools/p3ht.csv", "maximize", {}),
    "perovskite": ("pools/perovskite.csv", "minimize", {}),
    "direct_arylation": ("pools/direct_arylation.csv", "maximize", {"index_col": 0}),
    "hplc": ("pools/hplc.csv", "maximize", {"header": None}),
    "snar": ("pools/snar.csv", "minimize", {"header": None}),
    "reizman_suzuki": (
        "pools/reizman_suzuki_1.csv",
        "maximize",
        {"skiprows": [1], "usecols": lambda column: column not in ("NAME", "ton")},
    ),
    "suzuki_ii": ("pools/suzuki_ii.csv", "maximize", {"usecols": lambda column: column != "turnover"}),
    "buchwald_b": ("pools/buchwald_b.csv", "maximize", {}),
    "buchwald_c": ("pools/buchwald_c.csv", "maximize", {}),
    "oer_plate_3496": ("pools/oer_plate_3496.csv", "minimize", {}),
    "oer_plate_3860": ("pools/oer_plate_3860.csv", "minimize", {}),
    "alkox": ("pools/alkox.csv", "maximize", {}),
    "colors_bob": ("pools/colors_bob.csv", "minimize", {}),
    "dye_lasers": (
        "pools/dye_lasers.csv",
        "maximize",
        {"usecols": lambda column: column not in ("spectral_overlap", "fluo_rate")},
    ),
    "liquid_toluene": ("pools/liquid_toluene.csv", "minimize", {"usecols": lambda column: column != "stdev"}),
    "perovskite_gaps": ("pools/perovskite_gaps.csv", "minimize", {}),
    "mcycle": ("outliers/mcycle.csv", "minimize", {"index_col": 0}),
    "concrete": ("outliers/concrete.csv", "maximize", {"index_col": 0}),
    "neal": ("outliers/neal.txt", "minimize", {"header": None, "sep": r"\s+", "nrows": 100}),
}
POOLS = [name for name, (file, _, _) in SOURCES.items() if file.startswith("pools/")]
CLEAN_TABLES = [name for name in SOURCES if name != "neal"]
DESCRIPTOR_FILES = {"Base_SMILES": "base", "Ligand_SMILES": "ligand-boltzmann", "Solvent_SMILES": "solvent"}


@dataclass(frozen=True, eq=False)
class Pool:
    inputs: pd.DataFrame
    values: Floats
    goal: str
    parameters: dict[str, Parameter] = field(default_factory=dict)

    @classmethod
    def from_csv(cls, directory: Path, name: str) -> Pool:
        file, goal, options = SOURCES[name]
        table = pd.read_csv(directory / file, **options).rename(columns=str).reset_index(drop=True)
        return cls(table.iloc[:, :-1], table.iloc[:, -1].to_numpy(float), goal)

    def average_replicates(self) -> Pool:
        """Return one row per distinct input, with the mean of its replicates."""
        columns = [self.inputs[name] for name in self.inputs]
        means = pd.Series(self.values).groupby(columns, sort=False).mean()
        return replace(self, inputs=means.index.to_frame(index=False), values=means.to_numpy())

    def build_planner(self, seed: int) -> bp.Planner:
        return bp.Planner(bp.Candidates(self.inputs, self.parameters), self.goal, seed=seed)

    @cached_property
    def _row_by_input(self) -> dict[tuple[Any, ...], int]:
        return {inputs: row for row, inputs in enumerate(self.inputs.itertuples(False, None))}

    def get_row_index(self, params: dict[str, Any]) -> int:
        return self._row_by_input[tuple(params[name] for name in self.inputs)]

    @property
    def losses(self) -> Floats:
        return self.values if self.goal == "minimize" else -self.values

    def find_best_rows(self, fraction: float) -> set[int]:
        """Return the best `fraction` of the rows, rounded up and including ties."""
        threshold = np.quantile(self.losses, fraction, method="inverted_cdf")
        return set(np.flatnonzero(self.losses <= threshold).tolist())

    def encode_one_hot(self) -> Floats:
        """Return the inputs scaled to the unit cube, with one column per category."""
        table = pd.get_dummies(self.inputs).to_numpy(float)
        return (table - table.min(axis=0)) / np.ptp(table, axis=0)


def load_arylation_with_descriptors(directory: Path) -> Pool:
    """Load direct arylation with each molecule's DFT descriptors."""
    parameters: dict[str, Parameter] = {}
    for column, kind in DESCRIPTOR_FILES.items():
        table = pd.read_csv(directory / f"pools/direct_arylation.{kind}_dft.csv", index_col=1)
        descriptors = table.select_dtypes("number").dropna(axis="columns")
        parameters[column] = bp.Choice(list(table.index), descriptors=descriptors.T.to_dict("list"))
    return replace(Pool.from_csv(directory, "direct_arylation"), parameters=parameters)


def find_neal_faults(neal: Pool) -> list[int]:
    """Return the 1-based rows that are over three noise standard deviations from the true curve."""
    x = neal.inputs.iloc[:, 0].to_numpy()
    true_values = 0.3 + 0.4 * x + 0.5 * np.sin(2.7 * x) + 1.1 / (1 + x**2)
    return (np.flatnonzero(np.abs(neal.values - true_values) > 3 * 0.1) + 1).tolist()
