"""Generate the text of a campaign file, from an example or from a sheet's inferred layout."""

from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import Any

import tomlkit

lazy from bo_planner.history.run_table import MAX_RUNS
lazy from bo_planner.space import Choice, Int, Parameter
lazy from bo_planner.tables import Sheet
lazy from bo_planner.tables.layout import Layout

_EXAMPLE_PARAMETERS: dict[str, dict[str, Any]] = {
    "temperature": {"low": 30, "high": 120},
    "layers": {"low": 1, "high": 8, "integer": True},
    "solvent": {"choices": ["water", "ethanol"]},
}
_NEW_RUN_BUDGET = 60


def draft_example(targets: Sequence[str], direction: str) -> str:
    return _render_template(dict.fromkeys(targets, direction), _EXAMPLE_PARAMETERS, [], _NEW_RUN_BUDGET)


def draft_from_sheet(sheet: Sheet, layout: Layout, targets: Sequence[str], direction: str) -> str:
    return _render_template(
        {sheet.get_column(name).name: direction for name in targets},
        {name: _serialize_parameter(parameter) for name, parameter in layout.parameters.items()},
        [
            {"weights": dict.fromkeys(mixture.names, 1), "low": mixture.total, "high": mixture.total}
            for mixture in layout.mixtures
        ],
        min(len(sheet.rows) + _NEW_RUN_BUDGET, MAX_RUNS),
    )


def _serialize_parameter(parameter: Parameter) -> dict[str, Any]:
    if isinstance(parameter, Choice):
        return {"choices": list(parameter.choices)}
    flags = {"integer": isinstance(parameter, Int), "log": parameter.log}
    return {"low": parameter.low, "high": parameter.high} | {name: True for name in flags if flags[name]}


def _render_template(
    goals: dict[str, str], parameters: dict[str, Any], constraints: list[dict[str, Any]], budget: int
) -> str:
    template = Template(files(__package__).joinpath("campaign.toml.in").read_text(encoding="utf-8"))
    return template.substitute(
        budget=budget,
        goals=tomlkit.dumps(goals).rstrip(),
        parameters=tomlkit.dumps(
            {name: _build_inline_table(keys) for name, keys in parameters.items()}
        ).rstrip(),
        constraints="".join(f"    {_build_inline_table(keys).as_string()},\n" for keys in constraints),
    )


def _build_inline_table(keys: dict[str, Any]) -> tomlkit.items.InlineTable:
    table = tomlkit.inline_table()
    table.update(keys)
    return table
