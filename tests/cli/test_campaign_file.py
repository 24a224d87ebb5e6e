"""A campaign file gives the planner that the same words give in Python, or one line that names the fault."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bo_planner as bp
from bo_planner.cli import main
from bo_planner.config.campaign_file import CampaignFile
from bo_planner.config.schema import CampaignKeys

ROOT = Path(__file__).parents[2]
GOAL = '[goal]\ny = "maximize"\n'
BASE = GOAL + "[parameters]\nx = { low = 0, high = 1 }\n"
ALL_KEYS = """
seed = 7
start_runs = 3
acquisition = "pi"
kernel = "rbf"
prior = false
screen = false
confirm = false
false_alarms = 0.05
constraints = [{ weights = { a = 1, n = 0.1 }, high = 1 }, { name = "stress", high = 200 }]
valid = [{ name = "residual", high = 1e-4 }]
[goal]
y = "maximize"
[parameters]
a = { low = 0, high = 1, step = 0.05 }
rate = { low = 1e-4, high = 1, log = true }
n = { low = 2, high = 8, integer = true, step = 2 }
size = { choices = ["S", "M", "L"], ordered = true }
flag = { choices = [true, false] }
mesh = { choices = [10, 20], descriptors = { 10 = [1, 2], 20 = [3, 5] } }
solvent = { choices = ["water", "ethanol"], descriptors = "solvents.csv" }
"""


def write_and_load_campaign(directory, text, **tables):
    for name, content in tables.items():
        (directory / f"{name}.csv").write_text(content)
    (directory / "campaign.toml").write_bytes(text.encode())
    return bp.load_campaign(directory / "campaign.toml")


def test_every_key_is_passed_to_the_planner(tmp_path):
    solvents = "name;polarity;boils\nhexane;0,1;69\nWater;10,2;100\nethanol;5,2;78\n"
    from_file = write_and_load_campaign(tmp_path, ALL_KEYS, solvents=solvents)
    in_python = bp.Planner(
        {
            "a": bp.Float(0, 1, step=0.05),
            "rate": bp.Float(1e-4, 1, log=True),
            "n": bp.Int(2, 8, step=2),
            "size": bp.Choice(["S", "M", "L"], ordered=True),
            "flag": bp.Choice([True, False]),
            "mesh": bp.Choice([10, 20], descriptors={10: [1, 2], 20: [3, 5]}),
            "solvent": bp.Choice(
                ["water", "ethanol"], descriptors={"water": [10.2, 100], "ethanol": [5.2, 78]}
            ),
        },
        {"y": "maximize"},
        constraints=[bp.Linear({"a": 1, "n": 0.1}, high=1), bp.Limit("stress", high=200)],
        valid=[bp.Limit("residual", high=1e-4)],
        seed=7,
        start_runs=3,
        acquisition="pi",
        kernel="rbf",
        prior=False,
        screen=False,
        confirm=False,
        false_alarms=0.05,
    )
    for part in ("goals", "limits", "valid", "strategy"):
        assert getattr(from_file.campaign, part) == getattr(in_python.campaign, part)
    assert from_file.campaign.space.parameters == in_python.campaign.space.parameters
    assert from_file.ask_batch(6) == in_python.ask_batch(6)
    assert from_file.path == tmp_path / "campaign.db"


def test_every_planner_option_has_a_documented_key():
    options = inspect.signature(bp.Planner).parameters.keys() - {"space", "path"}
    assert options <= CampaignKeys.model_fields.keys()
    manual = (ROOT / "docs" / "campaign-file.md").read_text("utf-8")
    assert [key for key in CampaignKeys.model_fields if f"`{key}`" not in manual] == []


@pytest.mark.parametrize(
    "candidates",
    [
        '"pool.csv"',
        '{ table = "wide.csv", columns = ["layers", "metal"] }',
        '[{ layers = 1, metal = "Cu" }, { layers = 3, metal = "Ni" }, { layers = 4, metal = "Cu" }]',
    ],
)
def test_candidates_load_from_a_table_or_inline_rows(candidates, tmp_path):
    tables = {
        "pool": "layers,metal,y\n1,Cu,0.3\n3,Ni,\n4,Cu,\n",
        "wide": "Stock list\n\nshelf,Layers,Metal\nA,1,Cu\nB,3,Ni\nC,4,Cu\n",
    }
    planner = write_and_load_campaign(tmp_path, f"candidates = {candidates}\n{GOAL}", **tables)
    asked = sorted(repr(list(run.params.items())) for run in planner.ask_batch(9))
    assert asked == [repr([("layers", n), ("metal", m)]) for n, m in [(1, "Cu"), (3, "Ni"), (4, "Cu")]]


def test_byte_order_mark_and_crlf_are_accepted(tmp_path):
    assert list(write_and_load_campaign(tmp_path, "\ufeff" + BASE.replace("\n", "\r\n")).ask().params) == [
        "x"
    ]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("budgte = 3\n" + BASE, "There is no key 'budgte'. Did you mean 'budget'?"),
        (BASE + "z = { lo = 0, high = 1 }", "parameters.z: There is no key 'lo'. Did you mean 'low'?"),
        (BASE + "timeout = 3", "timeout is in the table [parameters]. Move it"),
        (BASE + "z = [0, 1]", "parameters.z: Write a table"),
        (BASE + "z = { low = 0 }", "parameters.z: Give both low and high"),
        (BASE + "z = { low = 2, high = 1 }", "parameters.z: Float needs low below high"),
        (BASE + "z = { low = 0, high = inf }", "parameters.z.high"),
        (BASE + 'z = { low = "0", high = 1 }', "parameters.z.low: The value must be a number, not '0'"),
        (BASE + "z = { low = 0.5, high = 3, integer = true }", "parameters.z: Int's low must be a whole"),
        (BASE + "z = { choices = [1, 2], log = true }", "log is for a range and choices for a choice"),
        (BASE + "z = { choices = [], descriptors = { a = [1] } }", "parameters.z.choices"),
        (BASE + 'z = { choices = ["ab"], descriptors = { abb = [1] } }', "Did you mean 'ab'?"),
        (BASE + "x = { low = 0, high = 2 }\n", "line 5"),
        (BASE.replace("maximize", "maximise"), "Did you mean 'maximize'?"),
        (BASE.replace('"maximize"', "1"), "goal.y: The value must be a quoted string"),
        (BASE.removeprefix(GOAL), "'goal' is missing"),
        ("budget =\xa03\n" + BASE, r"'budget =\xa03' is not valid TOML"),
        ('candidates = "data\\pool.csv"\n' + GOAL, "single quotes"),
        (GOAL, "Add [parameters]"),
        ("budget = 0\n" + BASE, "budget: The value must be greater than or equal to 1"),
        ("budget = true\n" + BASE, "budget: The value must be an integer"),
        ('command = "python model.py"\n' + BASE, "write it as a list"),
        ('command = ["sleep", 1]\n' + BASE, "command, entry 2: The value must be a quoted string"),
        ("constraints = [{ weights = { xx = 1 }, high = 1 }]\n" + BASE, "Did you mean 'x'?"),
        ('constraints = [{ name = "x", high = 1 }]\n' + BASE, "constraints, entry 1: 'x' is a parameter"),
        ("valid = [{ high = 1 }]\n" + BASE, "valid, entry 1: The key 'name' is missing"),
        ('candidates = "none.csv"\n' + GOAL, "none.csv cannot be read"),
        ('candidates = "gap.csv"\n' + GOAL, "gap.csv, row 3, column 'depth': there is no value"),
        ('candidates = { table = "gap.csv", columns = ["dept"] }\n' + GOAL, "Did you mean 'depth'?"),
        ("a = " + "[" * 5000, "nested"),
    ],
    ids=lambda value: value[-30:],
)
def test_invalid_file_is_reported_and_no_database_is_created(text, expected_message, tmp_path):
    with pytest.raises(ValueError, match=re.escape(expected_message)) as raised:
        write_and_load_campaign(tmp_path, text, gap="width,depth\n1,2\n3,\n4,5\n")
    assert str(raised.value).startswith(f"{tmp_path / 'campaign.toml'}: ") and "\n" not in str(raised.value)
    assert not (tmp_path / "campaign.db").exists()


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("campaign.toml", None, "bo-planner init"),
        ("campaign.toml", BASE.encode("utf-16"), "UTF-8"),
        ("campaign.db", BASE.encode(), ".toml"),
        ("campaign.toml", BASE.encode(), "command = "),
    ],
)
def test_run_reports_an_invalid_file_in_one_line(name, content, expected_message, tmp_path, capsys):
    if content:
        (tmp_path / name).write_bytes(content)
    assert main(["run", str(tmp_path / name)]) == 1
    error = capsys.readouterr().err
    assert name in error and expected_message in error and error.count("\n") == 1


VALUES = [
    "-1",
    "0",
    "2.5",
    "nan",
    "true",
    '""',
    '"x"',
    "[]",
    "[[1]]",
    '["x"]',
    "{}",
    "{ a = 1 }",
    "[{}]",
    "12:00:00",
]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(list(CampaignKeys.model_fields)), st.sampled_from(VALUES))
def test_any_value_is_accepted_or_its_key_is_reported(tmp_path_factory, key, value):
    keys = {"goal": '"minimize"', "parameters": "{ x = { low = 0, high = 1 } }", key: value}
    try:
        write_and_load_campaign(
            tmp_path_factory.mktemp("any"), "".join(f"{k} = {v}\n" for k, v in keys.items())
        )
    except ValueError as error:
        message = str(error).partition("campaign.toml: ")[2]
        assert key in message and "\n" not in message


@pytest.mark.parametrize("page", ["campaign-file.md", "simulators.md"])
def test_documented_examples_are_valid(page, tmp_path):
    examples = re.findall(r"^```toml\n(.*?)^```", (ROOT / "docs" / page).read_text("utf-8"), re.S | re.M)
    assert examples
    for example in examples:
        rest = "" if "[goal]" in example else BASE if "[parameters]" not in example else GOAL
        (tmp_path / "campaign.toml").write_text(example + rest)
        assert CampaignFile.load(tmp_path / "campaign.toml").keys.goal


def test_loading_imports_no_numerical_library():
    modules = "bo_planner.config.campaign_file, bo_planner.runner.program.supervisor"
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "pydantic" in loaded.split() and not {"numpy", "psutil"} & set(loaded.split())
