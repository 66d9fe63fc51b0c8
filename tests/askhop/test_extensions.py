"""The examples of docs/extending.md, run as they stand there."""

import asyncio
import re
import sys
import tomllib
from pathlib import Path

import pytest

import askhop
from tests.bot.conftest import answer_to, running

pytestmark = pytest.mark.usefixtures("migrated")

PAGE = (Path(__file__).parents[2] / "docs" / "extending.md").read_text(encoding="utf-8")


@pytest.fixture
def extended(world):
    for name, text in re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", PAGE, re.S):
        (world.folder / name).write_text(text)
    world.configure(**tomllib.loads(re.search(r"```toml\n(.*?)```", PAGE, re.S)[1]))
    return world


async def test_an_operators_strategy_is_in_the_menu_and_shows_its_own_steps(extended):
    async with running(extended) as telegram:
        answer = await answer_to(telegram, "/haiku Where is Bergen?")
    assert {"command": "haiku", "description": "Look it up, and answer in verse"} in telegram.commands[""]
    assert re.match("Inspiration: Bergen .*Bergen is a city", telegram.texts()[0])
    assert "Haiku · 1 step" in answer.text


async def test_an_operators_tool_is_offered_and_its_error_is_an_observation(extended):
    extended.model.script("Action: tides[Oslo]", "Action: tides[Dover]", "Final Answer: At 11:15.")
    result = await askhop.ask("When is high tide?", strategy="react")
    assert "tides: Gives the time of high tide" in extended.model.prompts[0]
    assert [(step.status, step.result) for step in result.steps] == [
        ("failed", "Choose from: brest, dover."),
        ("done", "11:15"),
    ]


@pytest.mark.parametrize(
    ("strategy", "words"), [("selfask", "In May 2023."), ("discover", "which safety rule"), ("o1", "checks, captures")]
)
async def test_an_operators_examples_reach_the_model(extended, strategy, words):
    extended.model.script("Kind: chess")
    await askhop.ask("Which move?", strategy=strategy)
    assert any(words in prompt for prompt in extended.model.prompts)


@pytest.mark.slow
async def test_asking_from_python(extended):
    process = await asyncio.create_subprocess_exec(sys.executable, "ask.py", stdout=asyncio.subprocess.PIPE)
    assert (await process.communicate())[0] == b"OK.\n"


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("haiku.py", "import nothing_here", "Cannot load haiku.py"),
        ("haiku.py", "x = 1", "defines no askhop.Strategy"),
        ("haiku.py", "import askhop; s = askhop.Strategy('My-Way', '', print)", "My-Way cannot be the name"),
        ("examples.txt", "Question: Why?\nFollow up: How?", "See: Question: Why?"),
        ("templates.txt", "Just some words", "should start with its kind"),
    ],
)
async def test_a_mistake_in_an_extension_is_named(extended, name, text, words):
    (extended.folder / name).write_text(text)
    with pytest.raises(askhop.Failure, match=re.escape(words)):
        await askhop.ask("Hi")
