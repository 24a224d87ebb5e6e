"""A campaign's definition as JSON, and the compatibility of a new definition with stored runs."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from bo_planner.history import Campaign
from bo_planner.space import Candidates, Choice, Float, Int, Parameter, Space
from bo_planner.storage.format_v1 import decode_choice, round_trip_json
from bo_planner.storage.log import Entry

_NUMERIC_TYPES = {"Float": Float, "Int": Int}


def encode_definition(campaign: Campaign) -> Entry:
    space, strategy = campaign.space, campaign.strategy
    parameters = {name: _encode_parameter(name, parameter) for name, parameter in space.parameters.items()}
    return {
        "parameters": parameters,
        "candidates": space.candidates and _hash_candidates(space.candidates, len(space.candidates)),
        "goal": [*map(list, campaign.goals.items())],
        "constraints": _sort_constraints(
            [[constraint.weights, *_encode_bounds(constraint)] for constraint in campaign.linear]
            + [[limit.name, *_encode_bounds(limit)] for limit in campaign.limits]
        ),
        "valid": _sort_constraints([[limit.name, *_encode_bounds(limit)] for limit in campaign.valid]),
        "seed": strategy.seed,
        "start_runs": strategy.start_runs,
        "acquisition": strategy.acquisition,
        "kernel": strategy.model.kernel,
        "prior": bool(strategy.model.prior),
        "screen": sorted(strategy.screen.filters),
        "confirm": bool(strategy.screen.confirm),
        "false_alarms": float(strategy.screen.false_alarms),
    }


def _encode_bounds(constraint: Any) -> list[float | None]:
    return [None if bound is None else float(bound) for bound in (constraint.low, constraint.high)]


def _sort_constraints(constraints: list[Any]) -> list[Any]:
    return round_trip_json(sorted(constraints, key=lambda constraint: json.dumps(constraint, sort_keys=True)))


def _encode_parameter(name: str, parameter: Parameter) -> Entry:
    if isinstance(parameter, Float):
        type_name = "Int" if isinstance(parameter, Int) else "Float"
        grid = {"log": bool(parameter.log), "step": parameter.step}
        return {"type": type_name, "low": parameter.low, "high": parameter.high, **grid}
    try:
        choices = round_trip_json(parameter.choices)
    except TypeError as error:
        raise TypeError(
            f"The choices of {name!r} cannot be stored: {error}. Use names, and look the objects up by name."
        ) from None
    similarity = {"ordered": parameter.ordered, "descriptors": round_trip_json(parameter.descriptors)}
    return {"type": "Choice", "choices": choices, **similarity}


def _hash_candidates(candidates: Candidates, count: int) -> Entry:
    """A hash of the first `count` rows, which may be too many to store. 3 and 3.0 hash equally."""
    digest = hashlib.sha256()
    for column in candidates.columns.values():
        rows = column[:count]
        digest.update(
            rows.astype("<f8").tobytes() if rows.dtype.kind in "iuf" else json.dumps(rows.tolist()).encode()
        )
    return {"rows": count, "sha256": digest.hexdigest()}


def find_conflicts(old: Entry, new: Entry, candidates: Candidates | None = None) -> Iterator[str]:
    """Each way in which `new` differs from `old`, other than by widening. `candidates` belong to `new`."""
    old_parameters, new_parameters = old["parameters"], new["parameters"]
    yield from (f"parameter {name!r} is missing" for name in old_parameters if name not in new_parameters)
    yield from (f"parameter {name!r} is new" for name in new_parameters if name not in old_parameters)
    if old_parameters.keys() == new_parameters.keys() and list(old_parameters) != list(new_parameters):
        yield f"the parameters were in the order {list(old_parameters)}"
    old_candidates, new_candidates = old["candidates"], new["candidates"]
    has_more_rows = bool(
        old_candidates and new_candidates and new_candidates["rows"] > old_candidates["rows"]
    )
    if has_more_rows and candidates is not None:
        has_more_rows = _hash_candidates(candidates, old_candidates["rows"]) == old_candidates
    if old_candidates != new_candidates and not has_more_rows:
        yield "the candidates differ, other than by rows added at the end"
    for name in old_parameters:
        # Ranges follow from the candidates, and so does whether they are read on a log scale.
        if name in new_parameters and not (
            has_more_rows and old_parameters[name]["type"] == new_parameters[name]["type"] == "Float"
        ):
            yield from (
                f"parameter {name!r} {conflict}"
                for conflict in _find_parameter_conflicts(old_parameters[name], new_parameters[name])
            )
    for key in old:
        if key not in ("parameters", "candidates") and old[key] != new[key]:
            old_value, new_value = (dict(side[key]) if key == "goal" else side[key] for side in (old, new))
            yield f"{key} was {old_value!r} and is now {new_value!r}"


def _find_parameter_conflicts(old: Entry, new: Entry) -> Iterator[str]:
    changed = [key for key in ("type", "log", "step", "ordered") if old.get(key) != new.get(key)]
    if changed:
        yield f"had {changed[0]} {old[changed[0]]} and now has {new[changed[0]]}"
    elif old["type"] in _NUMERIC_TYPES:
        if new["low"] > old["low"] or new["high"] < old["high"]:
            yield f"was {old['low']} to {old['high']} and is now {new['low']} to {new['high']}"
    elif removed := [choice for choice in old["choices"] if choice not in new["choices"]]:
        yield f"has lost the choice {removed[0]!r}"
    else:
        indices = [new["choices"].index(choice) for choice in old["choices"]]
        if old["ordered"] and indices != sorted(indices):
            yield f"had its choices in the order {old['choices']}"
        if old["descriptors"] != (new["descriptors"] and [new["descriptors"][index] for index in indices]):
            yield "has other descriptors"


def widen_campaign(campaign: Campaign, stored: Entry) -> Campaign:
    """The campaign with the wider ranges and additional choices that another process has stored."""
    space = campaign.space
    parameters = {
        name: _widen_parameter(parameter, stored["parameters"][name])
        for name, parameter in space.parameters.items()
    }
    definition: Any = parameters
    if space.candidates is not None:
        columns = space.candidates.columns
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        definition = Candidates((dict(zip(columns, row, strict=True)) for row in rows), parameters)
    return replace(campaign, space=Space.from_parameters(definition, campaign.linear))


def _widen_parameter(parameter: Parameter, stored: Entry) -> Parameter:
    if isinstance(parameter, Float):
        return replace(parameter, low=stored["low"], high=stored["high"], log=stored["log"])
    choices = [decode_choice(parameter, choice) for choice in stored["choices"]]
    choices = [
        tuple(new) if isinstance(new, list) and new not in parameter.choices else new for new in choices
    ]
    descriptors = stored["descriptors"] and dict(zip(choices, stored["descriptors"], strict=True))
    return Choice(choices, parameter.ordered, descriptors)
