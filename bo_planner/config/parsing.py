"""Parse and validate TOML text, converting the libraries' errors to `InputValueError`."""

import reprlib
import tomllib
from typing import Any, cast

from pydantic import ValidationError

from bo_planner.config.schema import CampaignKeys
from bo_planner.errors import InputValueError

_MAX_QUOTED_LENGTH = 120
# By pydantic error type. The fields are those of the error's context.
_EXPECTED_VALUES = {
    "bool_type": "true or false",
    "dict_type": "a table",
    "finite_number": "a finite number",
    "float_type": "a number",
    "greater_than": "greater than {gt:g}",
    "greater_than_equal": "greater than or equal to {ge:g}",
    "int_type": "an integer",
    "list_type": "an array in [brackets]",
    "string_type": "a quoted string",
    "too_short": "a non-empty array",
}


def parse_campaign_keys(text: str) -> CampaignKeys:
    try:
        document = tomllib.loads(text)
        return CampaignKeys.model_validate(document)
    except tomllib.TOMLDecodeError as error:
        raise _convert_syntax_error(error) from None
    except RecursionError:
        raise InputValueError(
            "invalid_toml", "The arrays are nested too deeply. Check the brackets."
        ) from None
    except ValidationError as error:
        raise _convert_validation_error(error, document) from None


def _convert_syntax_error(error: tomllib.TOMLDecodeError) -> InputValueError:
    """Quote the line, since its `repr` exposes a no-break space or a curly quote."""
    # At the end of the document, `lineno` may refer to a trailing empty line.
    line = error.doc.rstrip().split("\n")[: error.lineno][-1]
    hint = " A backslash needs 'single quotes'." if "\\" in line else ""
    template = "{problem}: {text!r} is not valid TOML. Correct that line." + hint
    return InputValueError(
        "invalid_toml", template, problem=str(error), line=error.lineno, text=line[:_MAX_QUOTED_LENGTH]
    )


def _convert_validation_error(error: ValidationError, document: dict[str, Any]) -> InputValueError:
    """Report the most deeply nested error. A union type reports one error for each of its members."""
    located_details = [(_resolve_key_path(details["loc"], document), details) for details in error.errors()]
    key_path, details = max(located_details, key=lambda pair: len(pair[0]))
    location = "".join(f", entry {key + 1}" if isinstance(key, int) else f".{key}" for key in key_path)[1:]
    fields: dict[str, Any] = {"key_path": key_path} | ({"location": location} if location else {})
    context = details.get("ctx", {})
    if isinstance(cause := context.get("error"), InputValueError):
        return InputValueError(cause.code, cause.message.template, **cause.fields, **fields)
    if details["type"] == "missing":
        key = str(details["loc"][-1])
        remedy = 'Add [goal], with a line such as yield = "maximize".' if key == "goal" else "Add it."
        return InputValueError("missing_key", "The key {key!r} is missing. " + remedy, key=key, **fields)
    if details["type"] not in _EXPECTED_VALUES:
        return InputValueError("invalid_value", "{problem}.", problem=details["msg"], **fields)
    return InputValueError(
        "invalid_value",
        "The value must be {expected}, not {value_repr}.",
        expected=_EXPECTED_VALUES[details["type"]].format(**context),
        value_repr=reprlib.repr(details["input"]),
        **fields,
    )


def _resolve_key_path(location: tuple[int | str, ...], node: Any) -> list[int | str]:
    """Return the keys and indices of pydantic's `location` that exist in `node`, without its type names."""
    key_path = []
    for key in location:
        if (isinstance(node, dict) and key in node) or (isinstance(node, list) and isinstance(key, int)):
            key_path.append(key)
            node = cast(Any, node)[key]
    return key_path
