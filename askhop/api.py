"""Questions asked on this machine, from the terminal or from Python. They share one memory."""

import asyncio
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from tzlocal import get_localzone_name

from askhop.app import App, open_app
from askhop.locales.catalogue import Catalogue, Failure
from askhop.models.local import local_models, serving
from askhop.runtime.proxies import normalize_proxy_env
from askhop.settings import load_settings
from askhop.turns.result import Result, Silent, Sink
from memory import conversations, turns
from memory.records import Options
from memory.turns import Question, Turn

SCOPE = "terminal"


async def ask(question: str, *, strategy: str | None = None, config: str | Path | None = None) -> Result:
    """Answer one question in a new conversation. Wrong settings raise Failure; a failed turn is a Result."""
    settings = load_settings(Path(config) if config else None)
    normalize_proxy_env()
    with ExitStack() as stack:
        for model in local_models(settings):
            await asyncio.to_thread(stack.enter_context, serving(settings, model))
        async with open_app(settings) as app:
            return await ask_at(app, "python", question, strategy, Silent(), afresh=True)


async def ask_at(
    app: App,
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
        strategy=app.strategy(strategy or app.settings.chat.strategy).name,
        day=datetime.now().astimezone().date().isoformat(),
        options=replace(again.retry_options if again else Options(), zone=_local_zone()),
    )
    async with app.database.write() as db:
        if afresh:
            await conversations.close(db, place)
        turn = await turns.add(db, question)
    try:
        result = await app.answer(turn, sink)
    except asyncio.CancelledError:
        async with app.database.write() as db:
            await turns.change(db, turn.id, status="stopped")
        raise
    app.background.start(app.tidy(turn))
    return result


def _local_zone() -> str:
    with suppress(LookupError, ValueError):  # A zone may be a bare rule, such as TZ=CET-1, and have no name.
        return get_localzone_name() or ""
    return ""
