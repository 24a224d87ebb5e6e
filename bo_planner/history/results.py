"""Split a reported result into outcomes, diagnostics, noise and text, without discarding any finite value."""

import difflib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from bo_planner.errors import InputValueError, format_name_suggestion, format_object, validate_number
from bo_planner.history.campaign import Campaign, parse_diagnostics

_METADATA_KEYS = ("diagnostics", "batch", "noise")
_MISSPELLING_SIMILARITY = 0.75  # one transposition in four letters
_MISSPELLING_LENGTH_DIFFERENCE = 2  # a longer affix, as in "purity_std", names another quantity


@dataclass
class ParsedResult:
    outcomes: dict[str, float] = field(default_factory=dict)
    extras: dict[str, float] = field(default_factory=dict)  # numeric keys that name no outcome
    diagnostics: dict[str, float] | None = None  # None if not given, as for `noise` and `batch`
    noise: dict[str, float] | None = None
    batch: str | None = None
    notes: list[str] = field(default_factory=list)  # the entries that are stored as text
    outcome_error: Exception | None = None  # why `outcomes` is empty, if the result should have filled it
    spelling_error: ValueError | None = None


def parse_result(
    campaign: Campaign, result: Any, diagnostics: Any = None, batch: Any = None, noise: Any = None
) -> ParsedResult:
    """Never raises. The keys "diagnostics", "batch" and "noise" of `result` default the other arguments."""
    parsed = ParsedResult()
    entries = _key_by_outcome(campaign, result)
    metadata = {key: entries.pop(key, None) for key in _METADATA_KEYS if key not in campaign.outcomes}
    extras = {name: value for name, value in entries.items() if name not in campaign.outcomes}
    _parse_outcomes(parsed, campaign, entries, is_scalar=not isinstance(result, Mapping))
    parsed.spelling_error = _find_misspelling(extras, campaign.objectives.keys() - entries.keys())
    parsed.extras = _parse_diagnostics(extras, parsed.notes)
    for source in (metadata, {"diagnostics": diagnostics, "batch": batch, "noise": noise}):
        if (given := source.get("diagnostics")) is not None:
            named = given if isinstance(given, Mapping) else {"diagnostics": given}
            parsed.diagnostics = (parsed.diagnostics or {}) | _parse_diagnostics(named, parsed.notes)
        if (given := source.get("noise")) is not None:
            parsed.noise = _parse_noise(campaign, given, parsed.notes)
        if (given := source.get("batch")) is not None and not (
            isinstance(given, float) and math.isnan(given)
        ):
            parsed.batch = str(given)
    return parsed


def _key_by_outcome(campaign: Campaign, given: Any) -> dict[Any, Any]:
    """A scalar is for the first goal, and the key "value" is an alias of a single goal."""
    if not isinstance(given, Mapping):
        return {campaign.first_goal: given}
    has_alias = len(campaign.goals) == 1 and "value" not in campaign.outcomes
    if has_alias and campaign.first_goal not in given:
        return {campaign.first_goal if name == "value" else name: value for name, value in given.items()}
    return dict(given)


def _parse_outcomes(
    parsed: ParsedResult, campaign: Campaign, entries: Mapping[Any, Any], is_scalar: bool
) -> None:
    errors = []
    for name in campaign.outcomes:
        if name in entries and (is_scalar or entries[name] is not None):
            try:
                parsed.outcomes[name] = validate_number(f"The result {name!r}", entries[name])
            except (TypeError, ValueError) as error:
                errors.append(error)
                parsed.notes.append(f"{name}={format_object(entries[name])}")
    if errors and not parsed.outcomes:
        parsed.outcome_error = errors[0]


def _find_misspelling(extra_keys: Iterable[Any], absent_outcomes: Iterable[str]) -> ValueError | None:
    for key in map(str, extra_keys):
        for name in sorted(absent_outcomes):
            if abs(len(key.strip()) - len(name)) > _MISSPELLING_LENGTH_DIFFERENCE:
                continue
            matcher = difflib.SequenceMatcher(None, key.strip().casefold(), name.casefold())
            if matcher.ratio() >= _MISSPELLING_SIMILARITY:
                return InputValueError(
                    "unknown_outcome",
                    "There is no outcome {key!r}. Did you mean {name!r}? If not, put {key!r} in diagnostics.",
                    key=key,
                    name=name,
                )
    return None


def _parse_diagnostics(diagnostics: Mapping[Any, Any], notes: list[str]) -> dict[str, float]:
    numbers = parse_diagnostics(diagnostics)
    notes += [
        f"{name}={format_object(value)}"
        for name, value in diagnostics.items()
        if value is not None and str(name) not in numbers
    ]
    return numbers


def _parse_noise(campaign: Campaign, noise: Any, notes: list[str]) -> dict[str, float] | None:
    """None if `noise` holds only invalid entries, which must not replace stored deviations."""
    deviations, note_count = {}, len(notes)
    for name, value in _key_by_outcome(campaign, noise).items():
        if name not in campaign.outcomes:
            notes.append(
                f"ignored the noise {format_object(value)} of {name!r}, which is not an outcome "
                f"({format_name_suggestion(name, campaign.outcomes)})"
            )
        elif value is not None:
            try:
                deviation = validate_number("noise", value)
            except TypeError, ValueError:
                deviation = math.nan
            if 0 <= deviation < math.inf:
                deviations[name] = deviation
            else:
                notes.append(
                    f"ignored the noise {format_object(value)} of {name!r}, "
                    "which must be a finite, non-negative standard deviation"
                )
    return deviations if deviations or len(notes) == note_count else None
