"""The documented size limits, and descriptors for parameters with many choices."""

import itertools

import numpy as np
import pandas as pd
import pytest
from campaigns import UNIT_SQUARE, compute_sphere, run_campaign
from pass_rates import require_pass_rate

import bo_planner as bp


@require_pass_rate(3, seed_count=3)
def test_max_parameter_count_is_supported_and_enforced(seed):
    space = {f"x{axis}": bp.Float(0, 1) for axis in range(100)}
    planner = run_campaign(
        bp.Planner(space, seed=seed), lambda p: compute_sphere({name: p[name] for name in ("x3", "x70")}), 50
    )
    assert planner.best().value < 1.005
    with pytest.raises(ValueError, match="1 to 100 parameters"):
        bp.Planner(space | UNIT_SQUARE)


def test_max_run_count_is_supported_and_enforced():
    planner, rng = bp.Planner(UNIT_SQUARE, seed=0), np.random.default_rng(0)
    for index, (x, y) in enumerate(rng.random((19_999, 2)).tolist()):
        params = {"x": x, "y": y}
        planner.add(params, compute_sphere(params) + rng.normal(0, 0.001) + (index % 1000 == 500))
    assert {run.status for run in planner.runs[500::1000]} == {"rejected"}
    assert compute_sphere(planner.best().params) < 1.001
    assert compute_sphere(planner.ask().params) < 1.01
    for create_run in (planner.ask, lambda: planner.add(params, 1.0)):
        with pytest.raises(ValueError, match="at most 20,000 runs"):
            create_run()


def sample_candidates(row_count, seed):
    return pd.DataFrame(np.random.default_rng(seed).random((row_count, 3)), columns=[*"xyz"])


def check_candidate_search(frame, seed):
    planner = run_campaign(bp.Planner(bp.Candidates(frame), seed=seed), compute_sphere, 18)
    assert planner.best().value < 1.002
    assert len(frame.merge(pd.DataFrame([run.params for run in planner.runs]))) == 18


def test_max_candidate_count_is_supported_and_enforced():
    frame = sample_candidates(1_000_001, seed=0)
    check_candidate_search(frame[:-1], seed=0)
    for rows in (frame, itertools.repeat({"x": 1})):
        with pytest.raises(ValueError, match="1 to 1,000,000 rows"):
            bp.Candidates(rows)


@pytest.mark.parametrize("seed", range(3))
def test_descriptors_find_best_of_200_choices_in_22_runs(seed):
    descriptors = np.random.default_rng(seed).random((200, 2))
    losses = ((descriptors - 0.3) ** 2).sum(axis=1)
    ligand = bp.Choice(range(200), descriptors=dict(enumerate(descriptors * [1, 1000])))
    planner = run_campaign(bp.Planner({"ligand": ligand}, seed=seed), lambda p: losses[p["ligand"]], 22)
    assert planner.best().params["ligand"] == losses.argmin()


@require_pass_rate(3, seed_count=3)
def test_large_candidate_set_converges(seed):
    check_candidate_search(sample_candidates(50_000, seed), seed)
