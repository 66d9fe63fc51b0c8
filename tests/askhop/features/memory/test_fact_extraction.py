"""Code keeps a fact that the model has drawn from a message only if the message bears it out."""

import json

import pytest

from askhop.api import MEMORY_OWNER, ask_at, post_process_at
from askhop.engine.feature import Channel
from askhop.engine.result import Silent
from memory import facts


@pytest.mark.parametrize(
    ("small", "text", "is_stored"),
    [
        ("off", "We moved to Leeds in March 2027.", True),
        ("on", "We moved to Leeds in March 2027.", False),
        ("on", "We moved to Leeds.", True),
        ("off", "I work nights.", False),
    ],
)
async def test_a_fact_has_the_messages_words_and_only_a_capable_model_may_date_it(world, small, text, is_stored):
    world.configure(model={"small": small})
    world.model.background = {"title": world.model.background["title"]}
    world.model.script("Noted.", json.dumps({"operations": [{"action": "remember", "text": text}]}))
    async with world.app() as app:
        await ask_at(app, "here", "oh and we moved to Leeds last week", "chat", Silent())
        await post_process_at(app, "here", Channel())
        async with app.database.read() as db:
            stored = await facts.list_current(db, MEMORY_OWNER)
    assert [fact.text for fact in stored] == ([text] if is_stored else [])
