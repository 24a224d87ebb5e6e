"""The keys of a campaign file and their types. The planner's classes validate the values."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from bo_planner.errors import InputValueError, format_name_suggestion

Seconds = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1)]
Natural = Annotated[int, Field(ge=0)]
Scalar = str | bool | int | float


class Section(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False, defer_build=True)
    example: ClassVar[str]

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            template = "Write a table, such as {example}, not {value!r}."
            raise InputValueError("invalid_value", template, example=cls.example, value=value)
        for key in value:
            if key not in cls.model_fields:
                suggestion = format_name_suggestion(key, cls.model_fields)
                raise InputValueError(
                    "unknown_key", "There is no key {key!r}. {suggestion}", key=key, suggestion=suggestion
                )
        return value


class ParameterKeys(Section):
    example = '{ low = 0, high = 1 } or { choices = ["a", "b"] }'

    low: float | int | None = None
    high: float | int | None = None
    integer: bool = False
    log: bool = False
    step: float | int | None = None
    choices: Annotated[list[Scalar], Field(min_length=1)] | None = None
    ordered: bool = False
    descriptors: dict[str, list[float]] | str | None = None

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        choice_keys = sorted(self.model_fields_set & {"choices", "ordered", "descriptors"})
        range_keys = sorted(self.model_fields_set.difference(choice_keys))
        if choice_keys and range_keys:
            template = "{range_key} is for a range and {choice_key} for a choice. Remove one."
            raise InputValueError(
                "conflicting_keys", template, range_key=range_keys[0], choice_key=choice_keys[0]
            )
        if self.choices is None and self.descriptors is None and None in (self.low, self.high):
            template = "Give both low and high, or choices, as in {example}."
            raise InputValueError("missing_key", template, example=self.example)
        return self


class LimitKeys(Section):
    example = '{ name = "residual", high = 1e-4 }'

    name: str
    low: float | None = None
    high: float | None = None


class ConstraintKeys(Section):
    example = '{ weights = { a = 1, b = 1 }, high = 1 } or { name = "stress", high = 200 }'

    weights: dict[str, float] | None = None
    name: str | None = None
    low: float | None = None
    high: float | None = None

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if (self.weights is None) == (self.name is None):
            template = "Give weights on parameters or the name of an outcome, as in {example}."
            raise InputValueError("conflicting_keys", template, example=self.example)
        return self


class CandidateKeys(Section):
    example = '{ table = "candidates.csv" }'

    table: str | None = None
    sheet: str | None = None
    columns: Annotated[list[str], Field(min_length=1)] | None = None
    rows: list[dict[str, Scalar]] | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"table": value}
        return {"rows": value} if isinstance(value, list) else value

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if (self.table is None) == (self.rows is None) or (self.rows and (self.sheet or self.columns)):
            raise InputValueError(
                "conflicting_keys", "Give table, with optional sheet and columns, or only rows."
            )
        return self


class CampaignKeys(Section):
    example = "budget = 60"

    goal: dict[str, str] | str
    parameters: dict[str, ParameterKeys] = {}
    candidates: CandidateKeys | None = None
    constraints: list[ConstraintKeys] = []
    valid: list[LimitKeys] = []

    # If omitted, these take the planner's defaults.
    seed: Natural | None = None
    start_runs: Natural | None = None
    acquisition: str | None = None
    kernel: str | None = None
    prior: bool | None = None
    screen: list[str] | bool | None = None
    confirm: bool | None = None
    false_alarms: float | None = None

    command: Annotated[list[str], Field(min_length=1)] | None = None
    timeout: Seconds | None = None
    workers: Count | None = None
    scheduler: str | None = None

    budget: Count | None = None
    time_limit: Seconds | None = None
    target: float | None = None
    min_improvement: Annotated[float, Field(gt=0)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _check_common_errors(cls, document: dict[str, Any]) -> dict[str, Any]:
        # TOML puts a key that follows a [header] in that table.
        for header in ("goal", "parameters"):
            section = document.get(header)
            for key, value in section.items() if isinstance(section, dict) else ():
                belongs_to_section = isinstance(value, dict) or value in ("minimize", "maximize")
                if key in cls.model_fields and not belongs_to_section:
                    template = "{key} is in the table [{table}]. Move it above the first table header."
                    raise InputValueError("misplaced_key", template, key=key, table=header)
        if isinstance(document.get("command"), str):
            template = "command runs without a shell, so write it as a list, such as {example}."
            raise InputValueError("invalid_value", template, example='["python", "model.py", "{x}"]')
        return document

    @model_validator(mode="after")
    def _check_space(self) -> Self:
        if not self.parameters and self.candidates is None:
            template = "Add [parameters], with a line such as {example}, or candidates."
            raise InputValueError("missing_key", template, example="x = { low = 0, high = 1 }")
        return self
