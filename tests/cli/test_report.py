"""`bo-planner report`, and the commands that its page offers."""

import html
import re
import shlex

import pytest
from campaigns import convert_to_params, sample_sphere_runs

from bo_planner.cli import main
from bo_planner.config.campaign_file import load_campaign

TOML = """
seed = 0
[goal]
loss = "minimize"
[parameters]
x0 = { low = 0, high = 1 }
x1 = { low = 0, high = 1 }
"""


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "campaign.toml").write_text(TOML)
    return tmp_path


def test_report_commands_quote_special_characters_in_the_path(directory, capsys):
    path = (directory / "campaign.toml").rename(directory / "-Tom's $HOME; a&b.toml")
    planner, (points, values) = load_campaign(path), sample_sphere_runs(0, 20)
    values[[4, 6]] = 1e12, float("nan")
    for point, value in zip(points, values, strict=True):
        planner.add(convert_to_params(point), value)
    assert main(["report", f"./{path.name}"]) == 0
    assert capsys.readouterr().out == f"Wrote {path.stem}.html\n"

    for command in re.findall("<code>(.*?)</code>", path.with_suffix(".html").read_text(encoding="utf-8")):
        name, *arguments = shlex.split(html.unescape(command).replace("RESULT", "1.25"))
        assert (name, main(arguments)) == ("bo-planner", 0)
    runs = load_campaign(path).runs
    assert (runs[4].status, runs[6].value, len(runs)) == ("kept", 1.25, 21)


def test_report_of_an_empty_campaign_creates_no_database(directory):
    assert main(["report", "--out", "pages/today.html"]) == 0
    assert "the campaign is empty" in (directory / "pages" / "today.html").read_text(encoding="utf-8")
    assert not (directory / "campaign.db").exists()


@pytest.mark.parametrize(
    ("arguments", "expected_message"), [(["other.toml"], "other.toml"), (["--out", "campaign.toml"], ".html")]
)
def test_invalid_output_path_is_reported_without_overwriting(arguments, expected_message, directory, capsys):
    assert main(["report", *arguments]) == 1
    assert expected_message in capsys.readouterr().err
    assert (directory / "campaign.toml").read_text() == TOML
