"""JSON bytes -> a checked request, or a refusal that names fields and never echoes values."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from app.errors import TooLargeError
from app.limits import MAX_JSON_VALUES
from scoring.errors import RefusalError

ModelT = TypeVar("ModelT", bound=BaseModel)
_SHOWN_ERRORS = 5
# Pydantic names the branch of a union that it tried; users wrote no such field.
_BRANCH_MARKS = ("[", "constrained-")
_BRANCH_NAMES = frozenset({"str", "float", "int", "bool", "FitIn", "DatasetIn"})


def parse_json(model: type[ModelT], body: bytes) -> ModelT:
    # Parsing takes some 70 bytes a value, so the count is checked before any is parsed.
    if len(body) > MAX_JSON_VALUES and body.count(b",") + body.count(b"[") > MAX_JSON_VALUES:
        raise TooLargeError(
            "too_large", f"The JSON holds over {MAX_JSON_VALUES:,} values; send Parquet files."
        )
    try:
        return model.model_validate_json(body)
    except ValidationError as invalid:
        details = invalid.errors(include_url=False, include_input=False, include_context=False)
        raise invalid_request(details) from None


def invalid_request(errors: list[ErrorDetails]) -> RefusalError:
    if errors[0]["type"] == "json_invalid":
        return RefusalError("invalid_json", f"{errors[0]['msg']}.")
    # Where an id or an object will do, a fault inside the object is the one worth telling.
    telling = [e for e in errors if e["type"] != "string_type" or not _is_branch(e["loc"][-1])]
    by_field: dict[str, str] = {}
    for error in (telling or errors)[: 10 * _SHOWN_ERRORS]:
        by_field.setdefault(_field(error), _problem(error))
    shown = [f"`{field}`: {problem}" for field, problem in by_field.items()][:_SHOWN_ERRORS]
    more = "; and more" if len(by_field) > len(shown) else ""
    return RefusalError("invalid_request", f"{'; '.join(shown)}{more}.")


def _is_branch(part: str | int) -> bool:
    return isinstance(part, str) and (
        part in _BRANCH_NAMES or any(mark in part for mark in _BRANCH_MARKS)
    )


def _field(error: ErrorDetails) -> str:
    parts = (part for part in error["loc"] if not _is_branch(part))
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:60]}" for part in parts)
    return path.removeprefix(".") or "body"


def _problem(error: ErrorDetails) -> str:
    match error["type"]:
        case "extra_forbidden":
            return "unknown field"
        case "literal_error" | "enum":
            return error["msg"]
        case "union_tag_invalid":
            return f"expected one of {error['msg'].rpartition('expected tags: ')[2]}"
        case "string_pattern_mismatch" if "x00" in error["msg"]:
            return "must not be empty or hold control characters"
        case "string_pattern_mismatch" if "A-Za-z0-9" in error["msg"]:
            return "takes letters, digits, `.`, `_` and `-`, and starts with a letter or a digit"
    return error["msg"].removeprefix("Value error, ").rstrip(".")[:300]
