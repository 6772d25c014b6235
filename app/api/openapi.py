"""Completes the OpenAPI document with the request bodies, which FastAPI does not see."""

from functools import cache
from typing import Any

from fastapi import FastAPI
from fastapi.routing import APIRoute
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from app.api.bodies import Json, JsonOrFiles
from app.api.examples import EXAMPLES
from app.api.routes import V1_ROUTERS

_REFERENCE = "#/components/schemas/{model}"
_FILES = {"type": "array", "items": {"type": "string", "format": "binary"}}


class _WithoutDiscriminators(GenerateJsonSchema):
    """For a union within a union, pydantic writes one that OpenAPI does not allow."""

    def tagged_union_schema(self, schema: Any) -> dict[str, Any]:
        return {"oneOf": super().tagged_union_schema(schema)["oneOf"]}


def describe_bodies(app: FastAPI) -> None:
    generate = app.openapi
    app.openapi = cache(lambda: _with_bodies(generate()))  # type: ignore[method-assign]


def _with_bodies(document: dict[str, Any]) -> dict[str, Any]:
    bodies = {
        route.name: dependency.call
        for router in V1_ROUTERS
        for route in router.routes
        if isinstance(route, APIRoute)
        for dependency in route.dependant.dependencies
        if isinstance(dependency.call, Json | JsonOrFiles)
    }
    _, found = models_json_schema(
        [(body.model, "validation") for body in bodies.values()],
        ref_template=_REFERENCE,
        schema_generator=_WithoutDiscriminators,
    )
    document["components"]["schemas"] |= found["$defs"]
    for path in document["paths"].values():
        for operation in path.values():
            if body := bodies.get(operation["operationId"]):
                found["$defs"][body.model.__name__]["examples"] = [EXAMPLES[body.model]]
                operation["requestBody"] = {"required": True, "content": _content(body)}
    return document


def _content(body: Json | JsonOrFiles) -> dict[str, Any]:
    schema = {"$ref": _REFERENCE.format(model=body.model.__name__)}
    content: dict[str, Any] = {"application/json": {"schema": schema}}
    if isinstance(body, JsonOrFiles):
        parts = {body.part: schema, "files": _FILES}
        content["multipart/form-data"] = {
            "schema": {"type": "object", "required": [body.part], "properties": parts},
            "encoding": {body.part: {"contentType": "application/json"}},
        }
    return content
