"""This module answers questions that are asked on this machine, in the terminal or from Python."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from askhop.app import open_app
from askhop.core.strings import sanitize_text
from askhop.core.translator import Failure, Translator
from askhop.engine import lifecycle
from askhop.engine.application import App
from askhop.engine.approvals import Approve
from askhop.engine.feature import Channel
from askhop.engine.post_processing import post_process
from askhop.engine.result import Progress, Result, Silent
from askhop.features.claims.checking import add_claims
from askhop.features.documents.reading import check_size
from askhop.features.schedules.timing import get_machine_zone
from askhop.models.local_model import list_local_models, run_local_server
from askhop.runtime.proxies import normalize_proxy_env
from askhop.settings import load_settings, private_environment
from memory import conversations, turns
from memory.turn_records import Attachment, Options, Origin
from memory.turns import Question, Turn

MEMORY_OWNER = "terminal"
MAX_MEGABYTES = 20
PYTHON = "python"
"""The chat key of `ask`. A program's questions are not a person's own words, so no facts are extracted there."""


async def ask(
    question: str,
    *,
    strategy: str | None = None,
    config: str | Path | None = None,
    files: Iterable[str | Path] | str | Path = (),
    approve: Approve | None = None,
) -> Result:
    """Answer one question in a new conversation. Wrong settings or paths raise Failure; a failed turn is a Result.

    `approve` gets each Call that needs approval, and returns whether to run it. Without it, such calls are refused.

    Example: `await askhop.ask("Summarise this.", files=["report.pdf"])`
    """
    paths = [Path(files)] if isinstance(files, str | Path) else [Path(file) for file in files]
    with private_environment(), ExitStack() as stack:
        settings = load_settings(Path(config) if config else None)
        normalize_proxy_env()
        for model in list_local_models(settings):
            await asyncio.to_thread(stack.enter_context, run_local_server(settings, model))
        async with open_app(settings) as app:
            result = await ask_at(
                app,
                PYTHON,
                question,
                strategy,
                Silent(),
                afresh=True,
                files=paths,
                before_check=lambda _: None,
                approve=approve,
            )
            await post_process_at(app, PYTHON, Channel(is_waiting=True))
            if approve:
                await answer_offers_at(app, PYTHON, approve)
            return result


async def ask_at(
    app: App,
    chat_key: str,
    text: str,
    strategy: str | None,
    progress: Progress,
    *,
    afresh: bool = False,
    again: Turn | None = None,
    files: Sequence[Path] = (),
    before_check: Callable[[Result], None] | None = None,
    approve: Approve | None = None,
) -> Result:
    """Answer a question in one of this machine's chats. `again` is the turn that it asks again.

    `before_check` gets the answer at once, and the result then has its claims. Otherwise post-processing adds them.
    """
    attachments = tuple(map(_to_attachment, files)) or (again.origin.attachments if again else ())
    if not text.strip() and not attachments:
        raise Failure("empty_question")
    question = Question(
        memory_owner=MEMORY_OWNER,
        chat_key=chat_key,
        asker=MEMORY_OWNER,
        language=Translator().language,
        question=text.strip().encode(errors="replace").decode(),
        strategy=app.strategy(strategy or app.settings.chat.strategy).name,
        day=datetime.now().astimezone().date().isoformat(),
        options=replace(
            again.retry_options if again else Options(extract_facts=chat_key != PYTHON), zone=get_machine_zone()
        ),
        origin=Origin(attachments=attachments),
    )
    async with app.database.write(MEMORY_OWNER) as db:
        if afresh:
            await conversations.close(db, chat_key)
        turn = await lifecycle.submit(db, question, start=True, original=again)
    try:
        result = await lifecycle.answer(app, turn, progress, started=True, download=_read_file, approve=approve)
    except asyncio.CancelledError:
        async with app.database.write(MEMORY_OWNER) as db:
            await lifecycle.close(db, [turn.id])
        raise
    if not before_check:
        return result
    before_check(result)
    return await add_claims(app, turn.id, result)


async def answer_offers_at(app: App, chat_key: str, approve: Approve) -> list[str]:
    """Put the offers of a chat's last turn to `approve`, and return what came of them."""
    async with app.database.read() as db:
        turn = await turns.latest(db, chat_key, MEMORY_OWNER)
    return await lifecycle.answer_offers(app, turn, approve) if turn else []


async def post_process_at(app: App, chat_key: str, channel: Channel) -> None:
    """Do what follows the answers given in a chat, those from before a crash included."""
    async with app.database.read() as db:
        waiting = await turns.to_post_process(db)
    for turn in waiting:
        if (turn.memory_owner, turn.chat_key) == (MEMORY_OWNER, chat_key):
            await post_process(app, turn, channel)


def _to_attachment(file: Path) -> Attachment:
    try:
        with (path := file.expanduser().absolute()).open("rb"):
            size = path.stat().st_size
    except OSError as error:
        raise Failure("file", file=file, cause=error.strerror) from None
    is_picture = path.suffix.lower() in (".png", ".jpg", ".jpeg", ".webp", ".gif")
    return Attachment("photo" if is_picture else "document", sanitize_text(str(path)), sanitize_text(path.name), size)


async def _read_file(file: Attachment) -> bytes:
    check_size(file.name, file.size, MAX_MEGABYTES)
    try:
        return await asyncio.to_thread(Path(file.file_id).read_bytes)
    except OSError as error:
        raise Failure("file", file=file.name, cause=error.strerror) from None
