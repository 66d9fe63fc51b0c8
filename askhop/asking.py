"""Questions asked on this machine, from the terminal or from Python. They share one memory."""

import asyncio
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

from askhop.agent import Agent, open_agent
from askhop.catalogue import Catalogue, Failure
from askhop.models.local import local_models, serving
from askhop.proxies import tidy_proxies
from askhop.result import Result, Silent, Sink
from askhop.settings import load_settings
from memory import conversations, turns
from memory.turns import Question, Turn

SCOPE = "terminal"


async def ask(question: str, *, strategy: str | None = None, config: str | Path | None = None) -> Result:
    """Answer one question in a new conversation. Wrong settings raise Failure; a failed turn is a Result."""
    settings = load_settings(Path(config) if config else None)
    tidy_proxies()
    with ExitStack() as stack:
        for model in local_models(settings):
            await asyncio.to_thread(stack.enter_context, serving(settings, model))
        async with open_agent(settings) as agent:
            return await ask_at(agent, "python", question, strategy, Silent(), afresh=True)


async def ask_at(
    agent: Agent,
    place: str,
    text: str,
    strategy: str | None,
    sink: Sink,
    *,
    afresh: bool = False,
    again: Turn | None = None,
) -> Result:
    if not text.strip():
        raise Failure("empty_question")
    question = Question(
        scope=SCOPE,
        place=place,
        asker=SCOPE,
        language=Catalogue().language,
        question=text.strip().encode(errors="replace").decode(),
        strategy=agent.strategy(strategy or agent.settings.chat.strategy).name,
        day=datetime.now().astimezone().date().isoformat(),
        options=again.as_replaced if again else {},
    )
    async with agent.database.write() as db:
        if afresh:
            await conversations.close(db, place)
        turn = await turns.add(db, question)
    try:
        result = await agent.answer(turn, sink)
    except asyncio.CancelledError:
        async with agent.database.write() as db:
            await turns.change(db, turn.id, status="stopped")
        raise
    agent.background.start(agent.tidy(turn))
    return result
