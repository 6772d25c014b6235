"""How numbers travel in JSON: NaN is null, and infinities are "inf" and "-inf", both ways."""

import math
from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, WithJsonSchema

_T = TypeVar("_T")


def to_wire(value: float) -> float | str | None:
    if math.isfinite(value):
        return value
    return None if math.isnan(value) else str(float(value))


NUMBER_SCHEMA = {"anyOf": [{"type": "number"}, {"enum": ["inf", "-inf"]}, {"type": "null"}]}

Number = Annotated[
    float,
    BeforeValidator(lambda value: math.nan if value is None else value),
    PlainSerializer(to_wire, when_used="json"),
    WithJsonSchema(NUMBER_SCHEMA),
]

# A field that is written only when it is set, so that records without it keep their digests.
Omittable = Annotated[_T | None, Field(exclude_if=lambda value: value is None)]


class Record(BaseModel):
    """An immutable value that crosses the wire. An unknown field is an error."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", populate_by_name=True, serialize_by_alias=True
    )
