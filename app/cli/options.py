"""Turns a model's fields into command-line options, so that neither can fall behind the other."""

import inspect
import json
from collections.abc import Callable, Collection
from functools import wraps
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typer
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from app.readers.options import flag
from scoring.errors import RefusalError

Command = Callable[..., None]

# Policy fields that act as outcomes arrive, and so mean nothing to an offline command.
OF_LIVE_TRIALS = frozenset({"auto_promote", "settle_after", "alerts"})


def options_for(
    parameter: str, model: type[BaseModel], panel: str, skip: Collection[str] = ()
) -> Callable[[Command], Command]:
    """The command receives the model as `parameter`, with only the given options set."""
    fields = {name: field for name, field in model.model_fields.items() if name not in skip}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_model(**arguments: Any) -> None:
            given = {name: arguments.pop(name) for name in fields}
            values = {
                name: _value(name, fields[name], value)
                for name, value in given.items()
                if value not in (None, [])
            }
            try:
                chosen = model.model_validate(values)
            except ValidationError as invalid:
                raise bad_options(invalid, fields) from None
            command(**arguments, **{parameter: chosen})

        own = [p for p in inspect.signature(command).parameters.values() if p.name != parameter]
        parameters = [*own, *(_option(name, field, panel) for name, field in fields.items())]
        with_model.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_model.__annotations__ = {p.name: p.annotation for p in parameters}
        return with_model

    return decorate


def bad_options(invalid: ValidationError, options: Collection[str]) -> RefusalError:
    """Names each field at fault as it was typed, with all that it would have taken."""
    problems: dict[str, list[str]] = {}
    for error in invalid.errors():
        field = str(error["loc"][0]) if error["loc"] else "options"
        problem = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
        problems.setdefault(flag(field) if field in options else f"`{field}`", []).append(problem)
    told = (f"{name}: {', or '.join(dict.fromkeys(each))}" for name, each in problems.items())
    return RefusalError("invalid_request", f"{'; '.join(told)}.")


def _alternatives(field: FieldInfo) -> list[Any]:
    union = get_origin(field.annotation) in (Union, UnionType)
    kinds = get_args(field.annotation) if union else (field.annotation,)
    return [kind for kind in kinds if kind is not type(None)]


def _option(name: str, field: FieldInfo, panel: str) -> inspect.Parameter:
    kind, *others = _alternatives(field)
    description = field.description or ""
    if get_origin(kind) is Literal and not others:
        description += f" One of {', '.join(f'`{choice}`' for choice in get_args(kind))}."
    if get_origin(kind) is dict:
        description += " As NAME=VALUE,... or JSON."
    if field.default not in (None, False, (), {}):
        description += f" Default: `{field.default}`."
    annotation: Any = list[str] if get_origin(kind) in (tuple, dict) else str
    if kind in (bool, int, float):
        annotation = kind
    option = typer.Option(help=description, rich_help_panel=panel, show_default=False)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[annotation | None, option],
    )


def _value(name: str, field: FieldInfo, value: Any) -> Any:
    if value in ("", [""]):
        return field.get_default(call_default_factory=True)
    container = get_origin(_alternatives(field)[0])
    if container is tuple:
        return [item for text in value if text for item in _items(text)]
    if container is dict:
        return {key: item for text in value if text for key, item in pairs(name, text).items()}
    return value


def pairs(name: str, text: str) -> dict[str, Any]:
    try:
        if text.lstrip().startswith("{"):
            return dict(json.loads(text))
        return dict(item.split("=", 1) for item in _items(text))
    except ValueError:
        message = f"{flag(name)} takes NAME=VALUE,... or JSON."
        raise RefusalError("invalid_request", message) from None


def _items(text: str) -> list[str]:
    """A lone `name=value` may have commas in its value."""
    return [text] if text.count("=") == 1 else text.split(",")
