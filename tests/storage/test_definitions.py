"""Which changes to a campaign's definition keep its runs, and which are rejected."""

import pytest

import bo_planner as bp

SPACE = {
    "heat": bp.Float(30, 120),
    "layers": bp.Int(1, 8),
    "solvent": bp.Choice(["water", "ethanol"], descriptors={"water": [80], "ethanol": [25]}),
    "stir": bp.Choice(["slow", "fast"], ordered=True),
}
WIDER = {
    "heat": bp.Float(0, 200),
    "layers": bp.Int(1, 12),
    "solvent": bp.Choice(
        ["oil", "water", "ethanol"], descriptors={"oil": [3], "water": [80], "ethanol": [25]}
    ),
    "stir": bp.Choice(["slow", "medium", "fast"], ordered=True),
}
ROWS = [{"heat": heat, "solvent": solvent} for heat in (30, 60) for solvent in ("water", "ethanol")]


@pytest.fixture
def path(tmp_path):
    planner = bp.Planner(SPACE, seed=0, path=tmp_path / "c.db")
    planner.optimize(lambda params: (params["heat"] - 170) ** 2, 12, progress=False)
    return planner.path


def test_wider_ranges_and_more_choices_keep_the_runs_and_are_searched(path):
    before = bp.Planner(SPACE, path=path).records
    planner = bp.Planner(WIDER, path=path)
    assert planner.records == before
    best = planner.optimize(lambda params: (params["heat"] - 170) ** 2, 26, progress=False)
    assert best.params["heat"] == pytest.approx(170, abs=10)
    assert bp.Planner(WIDER, path=path).runs == planner.runs
    with pytest.raises(ValueError, match=r"'heat' was 0\.0 to 200\.0 and is now 30\.0 to 120\.0"):
        bp.Planner(SPACE, path=path)


def test_open_planner_adopts_a_widened_definition(path):
    narrow_planner = bp.Planner(SPACE, path=path)
    own_run = narrow_planner.ask()
    other_run = bp.Planner(WIDER, path=path).ask(fixed={"solvent": "oil", "heat": 190})
    narrow_planner.tell(own_run, 5.0)
    narrow_planner.tell(other_run, 400.0)
    assert narrow_planner.campaign.space.parameters == WIDER
    assert narrow_planner.runs == bp.Planner(WIDER, path=path).runs


@pytest.mark.parametrize(
    ("change", "expected_message"),
    [
        ({"space": SPACE | {"heat": bp.Float(40, 200)}}, "'heat' was 30.0 to 120.0"),
        ({"space": SPACE | {"heat": bp.Float(30, 120, log=True)}}, "'heat' had log False"),
        ({"space": SPACE | {"heat": bp.Float(30, 120, step=5)}}, "'heat' had step None"),
        ({"space": SPACE | {"layers": bp.Float(1, 8)}}, "'layers' had type Int"),
        ({"space": SPACE | {"stir": bp.Float(1, 8)}}, "'stir' had type Choice"),
        ({"space": SPACE | {"stir": bp.Choice(["slow", "quick"], ordered=True)}}, "lost the choice 'fast'"),
        ({"space": SPACE | {"stir": bp.Choice(["fast", "slow"], ordered=True)}}, "'stir' had its choices"),
        ({"space": SPACE | {"solvent": bp.Choice(["water", "ethanol"])}}, "'solvent' has other descriptors"),
        ({"space": SPACE | {"time": bp.Float(1, 8)}}, "'time' is new"),
        ({"space": dict(list(SPACE.items())[1:])}, "'heat' is missing"),
        ({"space": dict(reversed(SPACE.items()))}, "in the order"),
        ({"goal": "maximize"}, "goal was {'value': 'minimize'} and is now {'value': 'maximize'}"),
        ({"constraints": [bp.Linear({"heat": 1}, high=100)]}, "constraints was"),
        ({"constraints": [bp.Limit("stress", high=1)]}, "stress"),
        ({"valid": [bp.Limit("residual", high=1)]}, "valid was"),
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"acquisition": "pi"}, "acquisition was 'ei'"),
        ({"kernel": "rbf"}, "kernel"),
        ({"prior": False}, "prior"),
        ({"screen": False}, "screen"),
        ({"confirm": False}, "confirm"),
        ({"start_runs": 3}, "start_runs"),
        ({"false_alarms": 0.002}, "false_alarms"),
    ],
)
def test_incompatible_change_raises_an_error_that_names_it(change, expected_message, tmp_path):
    path = tmp_path / "c.db"
    bp.Planner(SPACE, seed=0, path=path).ask()
    before = path.read_bytes()
    with pytest.raises(ValueError, match=r"c\.db holds a different campaign") as raised:
        bp.Planner(**{"space": SPACE, "path": path} | change)
    assert expected_message in str(raised.value)
    assert path.read_bytes() == before


def test_constraint_order_and_numeric_type_are_ignored(tmp_path):
    constraints = [bp.Linear({"heat": 1, "layers": 2}, high=100), bp.Limit("stress", high=1)]
    equivalent_constraints = [bp.Limit("stress", high=1.0), bp.Linear({"layers": 2.0, "heat": 1}, high=100.0)]
    run = bp.Planner(SPACE, constraints=constraints, path=tmp_path / "c.db").ask()
    assert bp.Planner(SPACE, constraints=equivalent_constraints, path=tmp_path / "c.db").runs == [run]


def test_candidates_can_only_be_appended(tmp_path):
    narrow_planner = bp.Planner(bp.Candidates(ROWS), path=tmp_path / "c.db")
    narrow_planner.ask_batch(4)
    added_row = {"heat": 90.5, "solvent": "oil"}
    for rows in (ROWS[1:], [added_row, *ROWS], [*ROWS[:3], {"heat": 45, "solvent": "water"}]):
        with pytest.raises(ValueError, match="the candidates differ"):
            bp.Planner(bp.Candidates(rows), path=narrow_planner.path)
    assert bp.Planner(bp.Candidates([*ROWS, added_row]), path=narrow_planner.path).ask().params == added_row
    assert narrow_planner.tell(4, 1.0).params == added_row


def test_non_json_choice_raises_before_the_file_is_created(tmp_path):
    with pytest.raises(TypeError, match=r"choices of 'norm' cannot be stored.*Use names"):
        bp.Planner({"norm": bp.Choice([min, max])}, path=tmp_path / "c.db")
    assert not list(tmp_path.iterdir())
