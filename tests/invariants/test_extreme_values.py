"""No finite history raises an exception or emits a numpy warning."""

import numpy as np
import pytest
from hypothesis import example, given
from invariants.strategies import SEEDS, configure_examples, load_extreme_planner

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def check_readers(planner):
    runs = planner.runs
    for run in runs:
        assert run.reason or run.status in ("kept", "pending")
        assert str(run.id) in repr(run) and str(run.id) in run._repr_html_()
        for estimate in run.estimates.values():
            assert np.isfinite([estimate.mean, estimate.std, estimate.low, estimate.high]).all()
    front = planner.pareto()
    assert all(run.status == "kept" for run in front)
    if front:
        assert np.isfinite(planner.predict([run.params for run in runs])).all()
        if len(planner.campaign.goals) == 1:
            assert planner.best().id == front[0].id and "nan" not in planner.best().reason
    assert repr(planner).startswith("Planner")
    assert planner.to_dataframe().status.tolist() == [run.status for run in runs]


def check_extreme_history(seed):
    planner = load_extreme_planner(seed)
    check_readers(planner)
    run = planner.ask()
    assert 0 <= run.params["x"] <= 1
    planner.tell(run, planner.runs[seed % run.id].outcomes)
    assert len(planner.ask_batch(2)) == 2
    check_readers(planner)


@configure_examples(7)
@example(1176)  # a limit lies far outside the range of its outcome
@example(10)  # known noise leaves one run with all the weight
@example(72)  # a warp with negative curvature spans 1e50
@given(SEEDS)
def test_extreme_history_is_readable_and_yields_suggestions(seed):
    check_extreme_history(seed)


@pytest.mark.parametrize("seed", [3, 4, 7])
def test_extreme_history_has_a_report(tmp_path, seed):
    path = load_extreme_planner(seed).report(tmp_path / "report.html")
    assert "</html>" in path.read_text(encoding="utf-8")
