"""The OpenAPI document, made from the routes themselves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, override

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from shared.common.version import VERSION
from shared.web.exchange import MAX_BODY
from shared.web.routing import BASE, KEY_PARAMETER, Route


@dataclass(frozen=True)
class Error:
    """Says why a request was refused or failed."""

    error: str


class _Schemas(GenerateJsonSchema):
    @override
    def timedelta_schema(self, schema: Any) -> dict[str, Any]:
        return {"type": "number", "description": "In seconds"}


_REFUSALS = {
    400: "A parameter is wrong, or there is a body other than {}",
    404: "There is no such name or run",
    413: f"The body is over {MAX_BODY:,} bytes",
    500: "The app's configuration or permissions are wrong",
    503: "Storage or a database cannot be reached just now",
}


def document(routes: Sequence[Route]) -> dict[str, Any]:
    """Build the OpenAPI document from the routes' paths, docstrings and reply types."""
    replies = {
        route.handler.__name__: {code: (meaning, Error) for code, meaning in _REFUSALS.items()}
        | {code: (meaning, kind or Error) for code, (meaning, kind) in route.replies.items()}
        for route in routes
    }
    kinds = {kind for of_route in replies.values() for _, kind in of_route.values()}
    schemas, definitions = TypeAdapter.json_schemas(
        [(kind, "serialization", TypeAdapter(kind)) for kind in kinds],
        ref_template="#/components/schemas/{model}",
        schema_generator=_Schemas,
    )
    definitions["$defs"]["Run"]["properties"]["duration_seconds"] = {"type": ["number", "null"]}
    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = {
            "operationId": route.handler.__name__,
            "summary": route.handler.__doc__,
            "parameters": _parameters(route),
            "responses": {
                str(code): {
                    "description": meaning,
                    "content": {"application/json": {"schema": schemas[kind, "serialization"]}},
                }
                for code, (meaning, kind) in sorted(replies[route.handler.__name__].items())
            },
        }
    keys = {
        "header": {"type": "apiKey", "in": "header", "name": "x-functions-key"},
        "query": {"type": "apiKey", "in": "query", "name": KEY_PARAMETER},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "lakeload", "version": VERSION},
        "servers": [{"url": BASE}],
        "security": [{name: []} for name in keys],
        "paths": paths,
        "components": {"securitySchemes": keys, "schemas": definitions["$defs"]},
    }


def _parameters(route: Route) -> list[dict[str, Any]]:
    text = {"schema": {"type": "string"}}
    return [{"name": name, "in": "path", "required": True, **text} for name in route.pattern.groupindex] + [
        {"name": name, "in": "query", "description": meaning, **text} for name, meaning in route.query.items()
    ]
