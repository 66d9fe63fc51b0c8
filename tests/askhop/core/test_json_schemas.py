from copy import deepcopy

import pytest

from askhop.core.tool_arguments import SchemaParameters, WrongArguments

SCHEMA = {
    "type": "object",
    "properties": {
        "query": {"type": "string"},
        "limit": {"type": "integer"},
        "tags": {"type": "array", "items": {"type": "string"}},
        "ids": {"type": "array", "items": {"type": "integer"}},
        "unread": {"type": "boolean"},
        "note": {"type": ["string", "null"]},
        "level": {"enum": [1, 2]},
        "page": {"anyOf": [{"$ref": "#/$defs/Page"}, {"type": "null"}]},
    },
    "$defs": {"Page": {"type": "object", "properties": {"size": {"type": "number"}}}},
}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"limit": "5", "unread": "true", "level": "2"}, {"limit": 5, "unread": True, "level": 2}),
        ({"tags": '["x"]', "ids": '["1", 2]'}, {"tags": ["x"], "ids": [1, 2]}),
        ({"query": 2024, "page": {"size": "2.5"}}, {"query": "2024", "page": {"size": 2.5}}),
        ({"query": None, "limit": "", "level": "", "page": {"size": None}}, {"page": {}}),
        ({"query": "007", "note": None, "limit": "5"}, {"query": "007", "note": None, "limit": 5}),
        ({"query": "", "tags": ["[1]"]}, {"query": "", "tags": ["[1]"]}),
    ],
)
def test_arguments_are_converted_by_the_schema_and_valid_ones_are_left_alone(given, expected):
    before = deepcopy(given)
    assert SchemaParameters(SCHEMA).parse(given) == expected
    assert given == before


@pytest.mark.parametrize(
    "given", [{"limit": "five"}, {"limit": "2.5"}, {"tags": "x, y"}, {"ids": [None]}, {"page": {"size": "NaN"}}]
)
def test_an_argument_of_another_meaning_is_refused(given):
    with pytest.raises(WrongArguments):
        SchemaParameters(SCHEMA).parse(given)


def test_a_pattern_that_only_javascript_reads_is_left_to_the_server():
    parameters = SchemaParameters({"properties": {"name": {"type": "string", "pattern": r"^\p{L}+$"}}})
    assert parameters.parse({"name": "Åse"}) == {"name": "Åse"}


def test_the_model_is_shown_a_plain_object_and_arguments_are_held_to_the_original():
    by_id = {"properties": {"id": {"type": "integer"}}, "required": ["id"]}
    by_names = {"properties": {"items": {"type": ["array", "null"]}}, "required": ["items"]}
    shop = {"properties": {"shop": {"type": "string"}}, "required": ["shop"]}
    parameters = SchemaParameters(
        {"oneOf": [by_id, by_names], "allOf": [{"$ref": "#/$defs/shop"}], "$defs": {"shop": shop}}
    )
    assert parameters.schema == {
        "type": "object",
        "description": "Give id, or items.",
        "properties": {
            "shop": {"type": "string"},
            "id": {"type": "integer"},
            "items": {"type": ["array", "null"], "items": {}},
        },
        "required": ["shop"],
        "$defs": {"shop": shop},
    }
    with pytest.raises(WrongArguments):
        parameters.parse({"shop": "Oslo", "id": 1, "items": []})
