"""The Python examples of the README and the manual run, each page's in order and in one namespace."""

import re
from pathlib import Path

import pytest
from pass_rates import require_pass_rate

ROOT = Path(__file__).parent.parent
# An example that needs a cluster is fenced as ```py, and is not run.
EXAMPLE_PATTERN = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
README, DESIGN_PAGE = ROOT / "README.md", ROOT / "docs" / "design-problems.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_examples(page, seed=0):
    """Run the examples of `page` with `seed` in place of `seed=0`, and return their namespace."""
    namespace = {"__name__": "example"}
    for example in EXAMPLE_PATTERN.findall(page.read_text("utf-8")):
        exec(compile(example.replace("seed=0", f"seed={seed}"), page.name, "exec"), namespace)
    return namespace


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGES
        if page not in (README, DESIGN_PAGE) and EXAMPLE_PATTERN.search(page.read_text("utf-8"))
    ],
    ids=lambda page: page.name,
)
def test_python_examples_run(page):
    run_examples(page)


@require_pass_rate(3, seed_count=3)
def test_readme_example_finds_optimum_and_rejects_outlier(capsys, seed):
    best = run_examples(README, seed)["best"]
    assert "rejected" in capsys.readouterr().out
    assert best.params == {"temperature": pytest.approx(80, abs=1), "layers": 3}


def test_design_examples_reach_target():
    namespace = run_examples(DESIGN_PAGE)
    assert namespace["planner"].stop_reason == "target" and namespace["best"].value <= 0.001


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
