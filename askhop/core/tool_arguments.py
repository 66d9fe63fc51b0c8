"""This module tells a model which arguments a tool takes, and reads what the model then writes."""

import inspect
import json
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache, partial
from inspect import BoundArguments, Parameter, Signature
from typing import Annotated, Any, Protocol, get_args, get_origin

from pydantic import ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from askhop.core.json_schemas import Schema, convert_and_validate, make_portable
from askhop.core.loose_json import parse_json
from askhop.core.strings import clip

FromText = Annotated[bool, "whether the arguments came as one text"]
"""A parameter of this type is hidden from the model, and is True if the call came as one text and not by name.

Weak models write such calls, so a tool may then repair its input. Named arguments are used as they were written.
"""

_CONFIG = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
_ONE_TEXT = (Parameter("input", Parameter.POSITIONAL_ONLY),)


class WrongArguments(Exception):
    """WrongArguments is raised for arguments that do not fit a tool. Its message tells the model what to fix."""

    def __init__(self, faults: Iterable[tuple[Iterable[object], str]], schema: Schema) -> None:
        """Each fault is a path into the arguments, and what is wrong there."""
        causes = "; ".join(": ".join([*map(str, path), cause]) for path, cause in faults)
        self.advice = f"Give JSON: {describe_arguments(schema)}"
        super().__init__(f"Wrong input: {clip(causes, 600)}. {self.advice}")


class Parameters(Protocol):
    """Parameters describe what a tool takes, and turn a call's arguments into a call of its function."""

    @property
    def schema(self) -> Schema: ...

    @property
    def text_parameter(self) -> str:
        """This names the parameter that plain text stands for. It is "" if the tool needs JSON."""

    def parse(self, arguments: str | Mapping[str, Any]) -> dict[str, Any]:
        """Return valid arguments by name, or raise WrongArguments."""

    def call(self, run: Callable[..., Awaitable[object]], arguments: dict[str, Any]) -> Awaitable[object]: ...


class SchemaParameters:
    """SchemaParameters come from a ready JSON Schema, as those of an MCP server's tool do."""

    def __init__(self, schema: Schema) -> None:
        self._original = schema
        self.schema = make_portable(schema)

    @property
    def text_parameter(self) -> str:
        fields, required = self.schema.get("properties", {}), self.schema.get("required", [])
        is_text = len(required) == 1 and _name_type(fields.get(required[0], True), self.schema) == "string"
        return required[0] if is_text else ""

    def parse(self, arguments: str | Mapping[str, Any]) -> dict[str, Any]:
        named = self._parse_text(arguments.strip()) if isinstance(arguments, str) else deepcopy(dict(arguments))
        if fault := convert_and_validate(named, self._original):
            raise WrongArguments([(fault.absolute_path, fault.message)], self.schema)
        return named

    def call(self, run: Callable[..., Awaitable[object]], arguments: dict[str, Any]) -> Awaitable[object]:
        return run(**arguments)

    def _parse_text(self, text: str) -> dict[str, Any]:
        if text and self.text_parameter and not _looks_like_json(text):
            return {self.text_parameter: text.strip('"')}
        return _parse_object(text)


def _looks_like_json(text: str) -> bool:
    return text.strip().lstrip("`").removeprefix("json").lstrip().startswith("{")


def _parse_object(text: str) -> dict[str, Any]:
    """Read a JSON object, whose braces a model may have left out."""
    return parse_json(text if "{" in text else f"{{{text}}}")


def describe_arguments(schema: Schema) -> str:
    """Describe a schema in one line, such as {"city": string, "days": integer (optional; How far ahead)}."""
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


class FunctionParameters:
    """FunctionParameters come from a function's signature. pydantic describes and validates them."""

    def __init__(self, parameters: tuple[Parameter, ...]) -> None:
        self._signature = Signature(parameters)
        self._text_flags = [parameter.name for parameter in parameters if parameter.annotation == FromText]
        self._shown = parameters = tuple(one for one in parameters if one.name not in self._text_flags)
        # The fields go by aliases, since a field may not have a name such as `json` or `_`.
        fields: dict[str, Any] = {f"field_{n}": _define_field(parameter) for n, parameter in enumerate(parameters)}
        self._model = create_model("Arguments", __config__=_CONFIG, **fields)
        self.schema: Schema = self._model.model_json_schema(schema_generator=_LeanSchema)
        del self.schema["title"], self.schema["additionalProperties"]
        self._required = self.schema.get("required", [])
        first = [parameter.name for parameter in parameters[:1]]
        is_plain = first and self.schema["properties"][first[0]].get("type") not in ("object", "array", None)
        self.text_parameter = first[0] if is_plain and self._required in ([], first) else ""

    def parse(self, arguments: str | Mapping[str, Any]) -> dict[str, Any]:
        named = self._parse_text(arguments) if isinstance(arguments, str) else arguments
        given = {name: value for name, value in named.items() if not self._is_left_blank(name, value)}
        try:
            valid = self._model.model_validate(given)
        except ValidationError as error:
            raise WrongArguments([(fault["loc"], fault["msg"]) for fault in error.errors()], self.schema) from None
        flags = dict.fromkeys(self._text_flags, isinstance(arguments, str))
        return flags | {
            parameter.name: value
            for parameter, (_, value) in zip(self._shown, valid, strict=True)
            # The function fills in its own defaults, unless they stand in a Field.
            if parameter.name in given or isinstance(parameter.default, FieldInfo)
        }

    def call(self, run: Callable[..., Awaitable[object]], arguments: dict[str, Any]) -> Awaitable[object]:
        bound = BoundArguments(self._signature, arguments)
        return run(*bound.args, **bound.kwargs)

    def _parse_text(self, text: str) -> dict[str, Any]:
        fields = self.schema["properties"]
        if not self.text_parameter:
            return _parse_object(text) if fields else {}
        # A tool whose whole input is text may expect JSON in it.
        takes_only_text = len(fields) == 1 and fields[self.text_parameter]["type"] == "string"
        if not takes_only_text and _looks_like_json(text) and (named := _parse_object(text)).keys() & fields.keys():
            return named
        return {self.text_parameter: text}

    def _is_left_blank(self, name: str, value: object) -> bool:
        """Return whether an optional argument is null or "", as models write one that they have no use for."""
        parameter = self._signature.parameters.get(name)
        if parameter is None or name in self._required:
            return False
        return value is None or (value == "" and not isinstance(parameter.default, str))


class _LeanSchema(GenerateJsonSchema):
    """A _LeanSchema leaves out titles and nulls, which tell a model nothing, and defaults, which may be secrets."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> Schema:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> Schema:
        return self.generate_inner(schema["schema"])

    def sort(self, value: Schema, parent_key: str | None = None) -> Schema:
        for definition in value.get("$defs", {}).values():
            definition.pop("title", None)
        return value


def read_signature(run: Callable[..., object]) -> FunctionParameters:
    """Return a function's parameters. One whose types cannot be put as JSON takes a single text, if it can."""
    inner, values, keywords = (run.func, run.args, run.keywords) if isinstance(run, partial) else (run, (), {})
    function = inner.__func__ if inspect.ismethod(inner) else inner
    try:
        if function is not run and inspect.isfunction(function):
            return _read_bound_signature(function, len(values) + (function is not inner), tuple(keywords))
        return FunctionParameters(_list_parameters(run))
    except (NameError, PydanticUserError) as error:
        with suppress(TypeError):
            inspect.signature(run).bind("")
            return FunctionParameters(_ONE_TEXT)
        raise TypeError(f"A tool's parameters need types that JSON can hold. {str(error).splitlines()[0]}") from None


@lru_cache(maxsize=256)
def _read_bound_signature(function: Callable[..., object], count: int, keywords: tuple[str, ...]) -> FunctionParameters:
    """Read a bound function's signature once, though our own tools are bound to new values in each turn."""
    return FunctionParameters(_list_parameters(partial(function, *[None] * count, **dict.fromkeys(keywords))))


def _list_parameters(run: Callable[..., object]) -> tuple[Parameter, ...]:
    """List the parameters, but not what a partial has bound, nor what `lambda text, key=key` has captured."""
    inner = inspect.unwrap(run)
    bound = inner.keywords if isinstance(inner, partial) else {}
    listed: list[Parameter] = []
    by_name = False
    for parameter in inspect.signature(run, eval_str=True).parameters.values():
        if parameter.kind is Parameter.VAR_POSITIONAL and not listed:
            return _ONE_TEXT
        is_captured = listed and parameter.annotation is Parameter.empty and parameter.default is not Parameter.empty
        if (
            is_captured
            or parameter.name in bound
            or parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        ):
            by_name = True
        else:
            listed.append(parameter.replace(kind=Parameter.KEYWORD_ONLY) if by_name else parameter)
    return tuple(listed)


def _define_field(parameter: Parameter) -> tuple[object, object]:
    annotation = str if parameter.annotation in (Parameter.empty, Any, object) else parameter.annotation
    remarks = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
    described = [Field(description=remark) for remark in remarks if isinstance(remark, str)]
    default = ... if parameter.default is Parameter.empty else parameter.default
    return Annotated[annotation, Field(alias=parameter.name), *described], default
