"""The example under the real ngspice."""

import json
import math
import shutil
from pathlib import Path

import pytest
from runner.harness import load_runs, run_cli

from experiments.circuit import simulate

pytestmark = pytest.mark.skipif(shutil.which("ngspice") is None, reason="needs ngspice")


def test_netlist_matches_small_signal_analysis(tmp_path):
    resistances = {"r_top": 50e3, "r_collector": 4e3, "r_emitter": 200, "r_bypassed": 1e3}
    (tmp_path / "params.json").write_text(json.dumps(resistances))
    measured = simulate.simulate(tmp_path)
    divider = 50e3 * 10e3 / 60e3
    current = (2 - 0.64) / (1200 + divider / 180)
    emitter = 200 + 0.026 / current
    r_in = 1 / (1 / divider + 1 / (180 * emitter))
    gain = (4e3 * 10e3 / 14e3) / emitter * r_in / (r_in + 600)
    assert measured["gain_db"] == pytest.approx(20 * math.log10(gain), abs=0.3)
    assert measured["power_mw"] == pytest.approx(12e3 * (current + 12 / 60e3), rel=0.03)


def test_the_example_runs(tmp_path):
    for name in ("amplifier.cir", "simulate.py", "campaign.toml"):
        shutil.copy(Path(simulate.__file__).with_name(name), tmp_path)
    path = tmp_path / "campaign.toml"
    assert run_cli(path, "--budget", "3") == 0
    assert [sorted(run.outcomes) for run in load_runs(path)] == [["distortion_db", "gain_db", "power_mw"]] * 3
