"""The JSON Schema of pipelines.yaml, for editors."""

import ast
import inspect
from itertools import pairwise
from typing import Any, override

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from shared.config.base import Model
from shared.config.document import EXTENSION_PREFIX
from shared.config.project import Config


def _field_docstrings(model: type) -> dict[str, str]:
    """pydantic can read these too, but would at every start."""
    docstrings = {}
    for each in reversed(model.__mro__):
        if issubclass(each, Model):
            (definition,) = ast.parse(inspect.getsource(each)).body
            assert isinstance(definition, ast.ClassDef)
            for pair in pairwise(definition.body):
                match pair:
                    case ast.AnnAssign(ast.Name(field)), ast.Expr(ast.Constant(str(text))):
                        docstrings[field] = text
    return docstrings


class _ForEditors(GenerateJsonSchema):
    @override
    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        model = super().model_schema(schema)
        for name, docstring in _field_docstrings(schema["cls"]).items():
            model["properties"][name]["description"] = docstring
        return model

    @override
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    @override
    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> JsonSchemaValue:
        # The date-time format would refuse a date alone, and a time with no offset.
        return {"type": "string", "pattern": r"^\d{4}-\d{2}-\d{2}"}

    @override
    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        # Where the keys have a pattern, no other key is allowed.
        mapping = super().dict_schema(schema)
        return {"additionalProperties": False} | mapping if "patternProperties" in mapping else mapping

    @override
    def encode_default(self, dft: Any) -> Any:
        # A duration is written as 180s, and not as ISO 8601's PT3M.
        return (
            f"{dft.total_seconds():.15g}s" if hasattr(dft, "total_seconds") else super().encode_default(dft)
        )


def json_schema() -> dict[str, Any]:
    """Build the JSON Schema of pipelines.yaml from the models and their docstrings."""
    return Config.model_json_schema(schema_generator=_ForEditors) | {
        "$schema": _ForEditors.schema_dialect,
        "title": "lakeload's pipelines.yaml",
        "patternProperties": {f"^{EXTENSION_PREFIX}": {"description": "Ignored; a place for YAML anchors."}},
    }
