"""Compare the planner with random search on the amplifier: `python -m experiments.circuit.compare`."""

import argparse
import contextlib
import io
import json
import re
import shutil
import tempfile
import tomllib
from pathlib import Path

import numpy as np

from bo_planner.cli import main as run_cli
from bo_planner.config.campaign_file import CampaignFile
from experiments.circuit.simulate import simulate
from experiments.markdown import print_table

CIRCUIT_DIRECTORY = Path(__file__).parent


def run_planner(seed: int, directory: Path) -> float:
    for name in ("amplifier.cir", "simulate.py"):
        shutil.copy(CIRCUIT_DIRECTORY / name, directory)
    path = directory / f"seed-{seed}.toml"
    path.write_text(
        re.sub(r"seed = \d+", f"seed = {seed}", (CIRCUIT_DIRECTORY / "campaign.toml").read_text())
    )
    run_cli(["run", str(path)])
    return CampaignFile.load(path).open_planner().best().outcomes["gain_db"]


def run_random_search(seed: int, directory: Path) -> float:
    config, rng = (
        tomllib.loads((CIRCUIT_DIRECTORY / "campaign.toml").read_text()),
        np.random.default_rng(seed),
    )
    best_gain = -np.inf
    for _ in range(config["budget"]):
        resistances = {
            name: np.exp(rng.uniform(*np.log([bounds["low"], bounds["high"]])))
            for name, bounds in config["parameters"].items()
        }
        (directory / "params.json").write_text(json.dumps(resistances))
        outcomes = simulate(directory)
        if all(outcomes[limit["name"]] <= limit["high"] for limit in config["constraints"]):
            best_gain = max(best_gain, outcomes["gain_db"])
    return best_gain


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds, rows = range(parser.parse_args().seeds), []
    for name, search in (("bo-planner run", run_planner), ("random search", run_random_search)):
        with tempfile.TemporaryDirectory() as directory, contextlib.redirect_stdout(io.StringIO()):
            gains = [search(seed, Path(directory)) for seed in seeds]
        rows.append([name, *(f"{gain:.2f}" for gain in np.quantile(gains, [0, 0.5, 1], method="nearest"))])
    print_table(["best feasible gain, dB", "worst seed", "median", "best seed"], rows)


if __name__ == "__main__":
    main()
