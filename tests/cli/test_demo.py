"""The demo, from the command line to its files."""

import re

import numpy as np
import pandas as pd
import pytest

from bo_planner.cli import main
from bo_planner.cli.demo import reactor
from bo_planner.cli.demo.campaign import BUDGET, ReactorCampaign

BEST_PROFIT = 563.07  # by Nelder-Mead on the accurate solve


def test_stdout_matches_written_files(tmp_path, capsys):
    output_directory = tmp_path / "new" / "output"
    assert main(["demo", "--seed", "3", "--out", str(output_directory)]) == 0
    stdout = capsys.readouterr().out
    screened, unscreened = (
        pd.read_csv(output_directory / f"demo-3-{name}.csv") for name in ("screened", "unscreened")
    )
    assert len(screened) == len(unscreened) == BUDGET
    assert (unscreened.status == "kept").all()
    page = (output_directory / "demo-3-report.html").read_text(encoding="utf-8")
    accept_ids = sorted(map(int, re.findall(r"accept\(<wbr>(\d+)\)", page)))
    assert accept_ids == screened.id[screened.status != "kept"].tolist()

    faulty_mask, excluded_mask = abs(screened.profit - screened.true_profit) > 10, screened.status != "kept"
    detected_count = (faulty_mask & excluded_mask).sum()
    counts = f"{faulty_mask.sum()} of {BUDGET} runs. The screen set aside {detected_count} of them"
    assert counts in " ".join(stdout.split())
    for run in screened[faulty_mask | excluded_mask].itertuples():
        assert re.search(rf"{run.id} +{run.profit:.0f} +{run.true_profit:.0f} +{run.status}", stdout)
    assert screened.reason[excluded_mask].notna().all()

    displayed_profits = re.search(r"true profit +(\S+) +(\S+) *\n", stdout).groups()
    for table, profit in zip((screened, unscreened), displayed_profits, strict=True):
        assert profit in [f"{true_profit:.1f}" for true_profit in table.true_profit[table.status == "kept"]]
        last_run = table.iloc[-1]
        assert last_run.true_profit == pytest.approx(
            reactor.compute_true_profit(last_run[list(reactor.SPACE)].to_dict())
        )


def test_seed_determines_output_and_no_files_are_written_by_default(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outputs = []
    for arguments in ([], ["--seed", "0"], ["--seed", "1"]):
        assert main(["demo", *arguments]) == 0
        outputs.append(capsys.readouterr().out)
    assert outputs[0] == outputs[1] != outputs[2]
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def screened_campaigns():
    return [ReactorCampaign.run(seed, screen=True) for seed in range(8)]


@pytest.fixture(scope="module")
def demo_counts(screened_campaigns):
    """For each seed of the demo, the number of faults detected and the number of faults."""
    counts = []
    for campaign in screened_campaigns:
        faults = [run for run in campaign.planner.runs if campaign.is_solver_fault(run)]
        counts.append((sum(run.status != "kept" for run in faults), len(faults)))
    return np.array(counts)


def compute_median_regret(campaigns):
    return np.median(
        [BEST_PROFIT - campaign.true_profits[campaign.planner.best().id] for campaign in campaigns]
    )


def test_median_regret_is_low_only_with_screening(screened_campaigns):
    unscreened_campaigns = [ReactorCampaign.run(seed, screen=False) for seed in range(7)]
    assert compute_median_regret(screened_campaigns[:7]) < 2 < compute_median_regret(unscreened_campaigns)


def test_demo_detects_half_of_the_faults_in_every_campaign(demo_counts):
    detected_counts, fault_counts = demo_counts.T
    assert fault_counts.sum() > 0 and (2 * detected_counts >= fault_counts).all()


def test_demo_detects_95_percent_of_all_faults(demo_counts):
    detected_count, fault_count = demo_counts.sum(axis=0)
    assert detected_count >= 0.95 * fault_count
