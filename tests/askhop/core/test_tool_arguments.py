import re
import tomllib

import pytest

from askhop.core.tool_arguments import FromText, SchemaParameters, WrongArguments, read_signature


async def test_a_tool_can_be_told_whether_its_call_came_as_text_and_the_model_is_not_asked():
    async def echo(words: str, *, from_text: FromText):
        return words, from_text

    parameters = read_signature(echo)
    assert list(parameters.schema["properties"]) == ["words"]
    assert await parameters.call(echo, parameters.parse("hi")) == ("hi", True)
    assert await parameters.call(echo, parameters.parse({"words": "hi"})) == ("hi", False)


def test_a_ready_schema_is_checked_with_libraries_that_need_no_extra(pytestconfig):
    parameters = SchemaParameters({"type": "object", "properties": {"days": {"type": "integer"}}})
    assert parameters.parse({"days": 2}) == {"days": 2}
    with pytest.raises(WrongArguments, match="days: 'two' is not of type"):
        parameters.parse({"days": "two"})
    required = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text())["project"]["dependencies"]
    assert {"jsonschema", "referencing"} <= {re.match(r"[\w-]+", line)[0] for line in required}
