"""Whatever a parser is given, it ends in a result or in its own refusal."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.telegram.rendering.richtext import utf16_length
from tests.parsers import PARSERS, PIECES, TOOLS

jumbles = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25).map("".join)


def is_sound_plan(text, slots):
    numbers = [slot.number for slot in slots or []]
    return all(
        slot.call.tool in (*TOOLS, "LLM") and set(slot.needs) <= set(numbers[:position])
        for position, slot in enumerate(slots or [])
    )


# What must hold of each result, given the text.
HOLDS = {
    "auto": lambda text, got: got[0] in ("reply", "search", "maths") and got[1] in text,
    "cot": lambda text, got: all(part in text for part in got),
    "intermediate": lambda text, got: got[1] in text and all(answer in text for answer in got[0]),
    "selfask": lambda text, got: got.name in ("follow_up", "final", "plain") and got.rest in text,
    "react": lambda text, got: not (got.call and got.answer) and got.answer in text,
    "o1": lambda text, got: got is None or all(isinstance(part, str | bool) for part in vars(got).values()),
    "verdict": lambda text, got: got.passed in (True, False, None) and got.reason in text,
    "plan": is_sound_plan,
    "json": lambda text, got: isinstance(json.loads(json.dumps(got)), dict),
    "arguments": lambda text, got: got is None or got["a"] == int(got["a"]),
    "thinking": lambda text, got: len(got) <= len(text) and not got.startswith("<think>"),
    "citations": lambda text, got: [c for c in got if c.isalpha()] == [c for c in text if c.isalpha()],
    "links": lambda text, got: all(link in text and link.startswith("http") for link in got),
    "statements": lambda text, found: all(0 < statement.end <= len(text) and statement.text for statement in found),
    "quote": lambda text, found: found is None or found.text.strip(),
    "answer check": lambda text, got: got is None or got.sentence in "Ada was born in 1815.",
    "source check": lambda text, got: got is None or got.sentence in text,
    "command": lambda text, got: got is None or (got.text in text and got.name in text.lower()),
    "button": lambda text, got: len(got) == 2 and all(0 <= number < 2**31 for number in got),
    "dates": lambda text, got: got[0] is None or got[0][0] < got[0][1],
    "terms": lambda text, got: all(term and " " not in term for term in got),
    "rendering": lambda text, got: all(part.text.strip() and utf16_length(part.text) <= 4096 for part in got),
}


@pytest.mark.parametrize("name", PARSERS)
@settings(max_examples=100)
@given(jumbles)
def test_any_text_gives_a_sound_result(name, text):
    assert HOLDS[name](text, PARSERS[name](text))
