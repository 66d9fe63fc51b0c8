"""Tells a model which arguments a tool takes, and reads what it then writes."""

import json
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from askhop.core.loose_json import parse_json
from askhop.core.strings import clip

Schema = dict[str, Any]


class WrongArguments(Exception):
    """Arguments that do not fit a tool. Its message tells the model what to mend."""

    def __init__(self, faults: Iterable[tuple[Iterable[object], str]], schema: Schema) -> None:
        """Each fault is a path into the arguments, and what is wrong there."""
        causes = "; ".join(": ".join([*map(str, path), cause]) for path, cause in faults)
        self.advice = f"Give JSON: {describe_arguments(schema)}"
        super().__init__(f"Wrong input: {clip(causes, 600)}. {self.advice}")


class Parameters(Protocol):
    """What a tool takes."""

    @property
    def schema(self) -> Schema: ...

    @property
    def text_parameter(self) -> str:
        """The one that plain text stands for, or "" if the tool needs JSON."""

    def parse(self, arguments: str | Mapping[str, Any]) -> dict[str, Any]:
        """Valid arguments by name, or WrongArguments."""

    def call(self, run: Callable[..., Awaitable[object]], arguments: dict[str, Any]) -> Awaitable[object]: ...


@dataclass(frozen=True)
class SchemaParameters:
    """Parameters that come as a JSON Schema, as those of an MCP server's tool do."""

    schema: Schema

    @property
    def text_parameter(self) -> str:
        fields, required = self.schema.get("properties", {}), self.schema.get("required", [])
        is_text = len(required) == 1 and _name_type(fields.get(required[0], True), self.schema) == "string"
        return required[0] if is_text else ""

    def parse(self, arguments: str | Mapping[str, Any]) -> dict[str, Any]:
        from jsonschema.exceptions import best_match
        from jsonschema.validators import validator_for
        from referencing import Registry

        named = self._parse_text(arguments.strip()) if isinstance(arguments, str) else dict(arguments)
        # An empty registry, so that a $ref to a URL is never fetched.
        validator = validator_for(self.schema)(self.schema, registry=Registry())
        if error := best_match(validator.iter_errors(named)):
            raise WrongArguments([(error.absolute_path, error.message)], self.schema)
        return named

    def call(self, run: Callable[..., Awaitable[object]], arguments: dict[str, Any]) -> Awaitable[object]:
        return run(**arguments)

    def _parse_text(self, text: str) -> dict[str, Any]:
        if text and self.text_parameter and not looks_like_json(text):
            return {self.text_parameter: text.strip('"')}
        return parse_object(text)


def looks_like_json(text: str) -> bool:
    return text.strip().lstrip("`").removeprefix("json").lstrip().startswith("{")


def parse_object(text: str) -> dict[str, Any]:
    """Models often leave out the braces."""
    return parse_json(text if "{" in text else f"{{{text}}}")


def describe_arguments(schema: Schema) -> str:
    """Such as {"city": string, "days": integer (optional; How far ahead)}."""
    fields = []
    for name, field in schema.get("properties", {}).items():
        purpose = field.get("description", "") if isinstance(field, dict) else ""
        remarks = "; ".join(filter(None, ["" if name in schema.get("required", []) else "optional", purpose]))
        fields.append(f'"{name}": {_name_type(field, schema)}{f" ({remarks})" if remarks else ""}')
    return f"{{{', '.join(fields)}}}"


def _name_type(field: Schema | bool, schema: Schema) -> str:
    if isinstance(field, bool):
        return "any"
    field = schema.get("$defs", {}).get(field.get("$ref", "").rpartition("/")[2], field)
    if "enum" in field:
        return " or ".join(json.dumps(value, ensure_ascii=False) for value in field["enum"])
    kinds = field.get("type") or [option.get("type", "object") for option in field.get("anyOf", [])]
    return kinds if isinstance(kinds, str) else " or ".join(str(k) for k in kinds if k != "null") or "any"
