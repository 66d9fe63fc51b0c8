"""This module handles JSON Schemas that others wrote: it makes them fit every provider, and holds arguments to them.

jsonschema is imported late, since most bots have no tool with such a schema.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jsonschema import ValidationError

Schema = dict[str, Any]

_REFUSED_AT_TOP = ("allOf", "anyOf", "oneOf", "enum", "const", "not", "$ref")
_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
_SCHEMAS = ("items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf")
_TYPES = {"integer": int, "number": int | float, "boolean": bool, "array": list, "object": dict}
_CONVERSION_ROUNDS = 3  # A list that came as text may hold numbers that came as text.


def check_schema(schema: Schema) -> None:
    """Raise ValueError if a schema is not valid. Its patterns are JavaScript's, so they are not compiled."""
    from jsonschema import SchemaError
    from jsonschema.validators import validator_for

    if not isinstance(schema, dict):
        raise ValueError("the schema is no object")
    try:
        validator_for(schema).check_schema(schema, format_checker=None)  # type: ignore[call-arg]
    except SchemaError as error:
        raise ValueError(error.message) from None


def make_portable(schema: Schema) -> Schema:
    """Return the copy of a schema that a model is shown. Providers refuse a whole request for some valid schemas.

    They want a plain object with properties at the top, and `items` in every array.
    """
    plain = {key: value for key, value in schema.items() if key not in _REFUSED_AT_TOP}
    properties, required = _collect_fields(schema, schema, depth=5)
    plain |= {"type": "object", "properties": properties} | ({"required": required} if required else {})
    choices = [choice for key in ("anyOf", "oneOf") for choice in schema.get(key, [])]
    if groups := [" and ".join(names) for choice in choices if (names := _collect_fields(choice, schema, 5)[1])]:
        plain["description"] = f"{schema.get('description', '')} Give {', or '.join(groups)}.".strip()
    portable: Schema = _add_items(plain)
    return portable


def _collect_fields(schema: Schema | bool, root: Schema, depth: int) -> tuple[Schema, list[str]]:
    """Return the properties that a schema or any of its parts allows, and the names that are always required."""
    if isinstance(schema, bool) or not depth:
        return {}, []
    always = list(schema.get("allOf", []))
    if schema.get("$ref", "").startswith("#/"):
        with suppress(KeyError, TypeError):
            always.append(reduce(getitem, schema["$ref"].split("/")[1:], root))
    properties, required = dict(schema.get("properties", {})), list(schema.get("required", []))
    for part in always:
        fields, names = _collect_fields(part, root, depth - 1)
        properties, required = fields | properties, required + names
    options: dict[str, list[Schema]] = {}
    for part in [*schema.get("anyOf", []), *schema.get("oneOf", [])]:
        for name, field in _collect_fields(part, root, depth - 1)[0].items():
            if field not in options.setdefault(name, []):
                options[name].append(field)
    for name, forms in options.items():
        properties.setdefault(name, forms[0] if len(forms) == 1 else {"anyOf": forms})
    return properties, list(dict.fromkeys(required))


def _add_items(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_add_items(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key in schema.keys() & _NAMED_SCHEMAS:
        copy[key] = {name: _add_items(part) for name, part in schema[key].items()}
    for key in schema.keys() & _SCHEMAS:
        copy[key] = _add_items(schema[key])
    if "array" in schema.get("type", ""):
        copy.setdefault("items", {})
    return copy


def convert_and_validate(arguments: dict[str, Any], schema: Schema) -> "ValidationError | None":
    """Convert in place the arguments that have the right meaning and the wrong type, and return any fault that is left.

    Valid arguments are never changed. A schema that Python cannot apply leaves the check to the tool's own server.
    """
    from jsonschema.exceptions import best_match
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # The registry is empty, so that a $ref to a URL is never fetched.
    validator = validator_for(schema)(schema, registry=Registry())
    try:
        for _ in range(_CONVERSION_ROUNDS):
            faults = list(validator.iter_errors(arguments))
            if not sum(_convert(arguments, fault) for fault in _flatten(faults)):
                break
        fault: ValidationError | None = best_match(validator.iter_errors(arguments))
    except (re.error, Unresolvable):
        return None
    return fault


def _flatten(faults: Iterable["ValidationError"]) -> Iterator["ValidationError"]:
    for fault in faults:
        yield fault
        yield from _flatten(fault.context or ())


def _convert(arguments: dict[str, Any], fault: "ValidationError") -> bool:
    """Leave out a blank value, or give a value the type that the schema wants. Return whether anything changed."""
    if not fault.absolute_path:
        return False
    *path, key = fault.absolute_path
    try:
        holder: Any = reduce(getitem, path, arguments)  # type: ignore[arg-type]
        value = holder[key]
    except LookupError:
        return False
    if value is not fault.instance:  # Another fault at this place has converted it.
        return False
    if value in (None, "") and isinstance(holder, dict):
        del holder[key]
        return True
    rule: Any = fault.validator_value
    for option in _list_other_forms(value):
        if fault.validator == "enum":
            fits = option in rule
        else:
            fits = fault.validator == "type" and _has_type(option, [rule] if isinstance(rule, str) else rule)
        if fits:
            holder[key] = option
            return True
    return False


def _list_other_forms(value: object) -> list[object]:
    if not isinstance(value, str):
        return [json.dumps(value)] if isinstance(value, int | float) else []
    with suppress(ValueError):
        parsed = json.loads(value.lower() if value in ("True", "False") else value)
        json.dumps(parsed, allow_nan=False)
        return [parsed]
    return []


def _has_type(value: object, names: list[str]) -> bool:
    return any(isinstance(value, _TYPES.get(name, str)) for name in names if name != "null")
