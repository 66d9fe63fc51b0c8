"""Tells a model which JSON arguments a tool takes, and reads what it then writes."""

import json
from typing import Any

from askhop.text.loose_json import parse_json
from askhop.tools.tool import ToolError
from strategies.text import clip

Schema = dict[str, Any]


def describe_arguments(schema: Schema) -> str:
    """Such as {"city": string, "days": integer (optional)}."""
    required = schema.get("required", [])
    fields = (
        f'"{name}": {_kind(field, schema)}{"" if name in required else " (optional)"}'
        for name, field in schema.get("properties", {}).items()
    )
    return clip(f"{{{', '.join(fields)}}}", 600)


def _kind(field: Schema | bool, schema: Schema) -> str:
    if isinstance(field, bool):
        return "any"
    field = schema.get("$defs", {}).get(field.get("$ref", "").rpartition("/")[2], field)
    if "enum" in field:
        return " or ".join(json.dumps(value, ensure_ascii=False) for value in field["enum"])
    kinds = field.get("type") or [option.get("type", "object") for option in field.get("anyOf", [])]
    return kinds if isinstance(kinds, str) else " or ".join(str(k) for k in kinds if k != "null") or "any"


def parse_arguments(text: str, schema: Schema) -> dict[str, Any]:
    """Arguments that fit the schema, or a ToolError that tells the model what to mend."""
    from jsonschema.exceptions import best_match
    from jsonschema.validators import validator_for
    from referencing import Registry

    arguments = _arguments(text.strip(), schema)
    # An empty registry, so that a $ref to a URL is never fetched.
    validator = validator_for(schema)(schema, registry=Registry())
    if error := best_match(validator.iter_errors(arguments)):
        place = "".join(f"{part}: " for part in error.absolute_path)
        raise ToolError(f"Wrong input: {place}{clip(error.message, 300)}. Give JSON: {describe_arguments(schema)}")
    return arguments


def _arguments(text: str, schema: Schema) -> dict[str, Any]:
    fields, required = schema.get("properties", {}), schema.get("required", [])
    if len(required) == 1 and _kind(fields.get(required[0], True), schema) == "string":
        looks_like_json = text.lstrip("`").removeprefix("json").lstrip().startswith("{")
        if text and not looks_like_json:
            return {required[0]: text.strip('"')}
    return parse_json(text if "{" in text else f"{{{text}}}")
