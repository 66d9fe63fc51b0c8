import json
from dataclasses import dataclass
from datetime import date
from functools import partial, wraps
from typing import Annotated, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import Field

from askhop import Observation, Passage, Source, Tool
from askhop.core.ledger import Ledger
from askhop.core.model import ModelProfile
from askhop.core.tokens import estimate_tokens
from askhop.core.tool_results import fit_passages
from askhop.engine.toolkit import Toolkit, observe

PROFILE = ModelProfile(3000)
SOURCE = Source("Handbook", "https://site.test/handbook")


class Runner(Toolkit):
    async def use(self, name, arguments):
        return await observe(self.find(name), arguments, 5, self.profile.result_tokens)


def toolkit_of(run, profile=PROFILE):
    return Runner(profile).add([Tool("own", "Does it.", run)])


async def result_of(value):
    async def run():
        return value

    return await toolkit_of(run).use("own", {})


async def book(
    title: Annotated[str, "which room"],
    day: date,
    seats: Annotated[int, Field(description="how many", ge=1)] = 2,
    kind: Literal["desk", "hall"] | None = None,
):
    return {"room": title, "day": day, "seats": seats, "kind": kind}


def test_a_signature_becomes_a_lean_schema():
    assert toolkit_of(book).specs[0].parameters == {
        "type": "object",
        "properties": {
            "title": {"type": "string", "description": "which room"},
            "day": {"type": "string", "format": "date"},
            "seats": {"type": "integer", "minimum": 1, "description": "how many"},
            "kind": {"type": "string", "enum": ["desk", "hall"]},
        },
        "required": ["title", "day"],
    }


@pytest.mark.parametrize(
    "arguments",
    [
        {"title": "北", "day": "2027-01-02"},
        {"title": "北", "day": "2027-01-02", "seats": None, "kind": ""},
        "{title: '北', day: '2027-01-02', seats: '2'",
    ],
)
async def test_arguments_come_named_or_as_json_text_and_the_result_is_json(arguments):
    found = await toolkit_of(book).use("own", arguments)
    assert found.text == '{"room":"北","day":"2027-01-02","seats":2,"kind":null}'


async def test_wrong_arguments_are_all_named_with_the_right_form():
    found = await toolkit_of(book).use("own", {"title": "A", "seats": 0, "colour": "red"})
    assert found.failed
    for words in ("day: Field required", "seats: Input should be greater", "colour: Extra", '"desk" or "hall"'):
        assert words in found.text


async def echo(text, key=""):
    return f"got {text}"


async def keyed(key: str, text: str):
    return f"got {text}"


async def with_defaults(text: str, key: str = "secret", seen: list[str] = []):  # noqa: B006
    return f"got {text}"


async def with_a_client(text: str, client: Toolkit | None = None):
    return f"got {text}"


async def with_an_unknown_type(json: "str") -> "Missing":  # noqa: F821
    return f"got {json}"


@dataclass
class Service:
    async def __call__(self, _, /):
        return f"got {_}"


@pytest.mark.parametrize(
    "run",
    [
        echo,
        lambda text, key="secret": echo(text),
        lambda *words: echo(*words),
        partial(echo, key="secret"),
        partial(keyed, "secret"),
        wraps(echo)(lambda words: echo(words)),
        with_defaults,
        with_a_client,
        with_an_unknown_type,
        Service(),
    ],
)
async def test_a_tool_of_one_text_works_by_text_and_natively_and_shows_no_secret(run):
    toolkit = toolkit_of(run)
    [name] = toolkit.specs[0].parameters["required"]
    assert (await toolkit.use("own", {name: 12})).text == "got 12"
    for text in ("", ' "Dover" ', '{"city": "Oslo"}'):
        assert (await toolkit.use("own", text)).text == f"got {text}"
    assert "secret" not in repr(toolkit.specs) + repr(toolkit.offered(""))


def test_a_schema_is_built_once_for_a_tool_that_is_bound_anew():
    first, second = (toolkit_of(partial(book, seats=seats)).specs[0].parameters for seats in (1, 2))
    assert first is second


async def test_a_ready_schema_goes_as_it_is_under_a_name_that_providers_accept():
    async def run(**arguments):
        return arguments

    schema = {"type": "object", "title": "Kept", "properties": {"from": {"type": "string", "default": "x"}}}
    toolkit = Runner(PROFILE).add([Tool("3d.files/list", "", run, schema)])
    assert (toolkit.specs[0].name, toolkit.specs[0].parameters) == ("_3d_files_list", schema)
    for name in ("_3d_files_list", "3d.files/list"):
        assert json.loads((await toolkit.use(name, {"from": "a"})).text) == {"from": "a"}


async def test_a_later_tool_replaces_an_earlier_one_of_its_name():
    toolkit = Runner(PROFILE).add([Tool("search", "Ours.", book, opens=str), Tool("search", "Theirs.", echo)])
    assert toolkit.find("search").opens is str  # It is guarded like the one that it replaces.
    assert toolkit.offered("") == {"search": "Theirs."}
    assert (await toolkit.use("search", "a")).text == "got a"


def test_on_the_text_path_a_small_model_gets_the_five_tools_that_fit_and_any_other_gets_all():
    topics = ["search", "python", "mail", "tides", "trains", "stocks", "weather", "recipes"]
    tools = [
        Tool(topic, f"Knows about {topic}.", echo, offer="first" if topic == "search" else "usual") for topic in topics
    ]
    assert list(Toolkit(PROFILE).add(tools).offered("Hello")) == topics

    def small(tools):
        return Toolkit(ModelProfile(3000, small=True)).add(tools)

    assert list(small(tools).offered("Does weather delay trains?")) == ["search", "python", "mail", "trains", "weather"]
    built_in = [Tool(name, "Ours.", echo, offer="last") for name in "abcdef"]
    assert "tides" in small([*built_in, Tool("tides", "Tides.", echo)]).offered("今天几点涨潮？")


def test_on_the_text_path_a_tool_of_several_parameters_asks_for_json():
    assert toolkit_of(book).offered("")["own"].startswith('Does it. Input: JSON {"title": string (which room), "day"')


@pytest.mark.parametrize("word", ["word ", "北京", "12,"])
async def test_a_text_past_the_room_says_how_much_is_left_out(word):
    assert (await result_of(word * 300)).text == word * 300
    kept, _, note = (found := await result_of(word * 9000)).text.rpartition("\n")
    assert f"{len(word) * 9000 - len(kept):,} of {len(word) * 9000:,} characters" in note
    assert 800 < estimate_tokens(found.text) <= PROFILE.result_tokens


async def test_an_operators_passages_can_be_cited_and_its_text_is_kept():
    found = await result_of(Observation("One rule applies.", (Passage("No dogs.", SOURCE),)))
    assert found.text == "One rule applies."
    assert Ledger().present(found) == "[1] Handbook (https://site.test/handbook)\nNo dogs.\n\nOne rule applies."


async def test_an_operators_huge_passage_is_fitted_and_none_of_it_is_lost():
    found = await result_of(Observation("Found.", (Passage("No dogs. " * 5000, SOURCE),)))
    assert estimate_tokens(Ledger().present(found)) <= PROFILE.result_tokens
    assert f"{len(found.passages) - len(found.shown)} of {len(found.passages)} passages" in found.note
    assert sum(passage.text.count("dogs") for passage in found.passages) == 5000


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 100), st.integers(0, 3)), min_size=1, max_size=40), st.integers(400, 2000))
async def test_the_parts_each_fit_and_together_show_every_passage_once(shapes, tokens):
    passages = [Passage("word 1 " * words, Source(f"Page {page}", SOURCE.url)) for words, page in shapes]
    seen, part = [], 0
    while len(seen) < len(passages):
        found = await fit_passages(passages, tokens, part=(part := part + 1))
        assert max(estimate_tokens(found.text), estimate_tokens(Ledger().present(found))) <= tokens
        assert bool(found.note) == (len(found.shown) < len(passages))
        seen += found.shown
    assert seen == list(range(len(passages)))


async def test_tools_that_bind_one_function_differently_each_keep_their_own_parameters_and_values():
    class Port:
        def __init__(self, name):
            self.name = name

        async def tide(self, day: str, unit: str):
            return f"{self.name} {day} {unit}"

    for run, arguments, expected in [
        (Port("Brest").tide, {"day": "Monday", "unit": "m"}, "Brest Monday m"),
        (partial(Port("Dover").tide, unit="ft"), {"day": "Friday"}, "Dover Friday ft"),
        (partial(Port("Cork").tide, unit="cm"), {"day": "Sunday"}, "Cork Sunday cm"),
        (partial(Port("Oban").tide, "Tuesday"), {"unit": "m"}, "Oban Tuesday m"),
    ]:
        toolkit = toolkit_of(run)
        assert list(toolkit.specs[0].parameters["properties"]) == list(arguments)
        assert (await toolkit.use("own", arguments)).text == expected
