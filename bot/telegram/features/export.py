"""/export sends conversations to the chat as a file."""

import asyncio
import logging
from contextlib import ExitStack
from functools import partial
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO, get_args
from zipfile import ZIP_DEFLATED, ZipFile

from bot.export.writing import Form, write_export
from bot.telegram.delivery.sending import Post
from bot.telegram.face import Action, Face, Request
from bot.telegram.features.history import get_own_conversation
from bot.telegram.rendering.richtext import RichText
from memory import conversations
from memory.conversations import Conversation
from memory.database import StorageError

log = logging.getLogger(__name__)

MAX_UPLOAD = 50_000_000
LABELS = {"md": "Markdown", "json": "JSON", "html": "HTML"}

_repeats: dict[tuple[str, str, str], int] = {}
"""This counts how often each export that is under way has been asked for again, by asker, chat key and file name."""


async def export_command(request: Request, text: str) -> None:
    if text.lower() == "all":
        _send(request, None, "md")
    elif conversation := await conversations.current(request.db, request.incoming.chat_key):
        _send(request, conversation, "md")
    elif last := await conversations.recent(request.db, request.incoming.memory_owner, 1):
        _send(request, last[0], "md")
    else:
        request.reply(request.translate("history.empty"))


async def export_button(request: Request, data: str) -> None:
    which, _, name = data.partition(":")
    form: Form = next((form for form in get_args(Form) if form == name), "md")
    if which == "all":
        _send(request, None, form)
    elif conversation := await get_own_conversation(request, which):
        _send(request, conversation, form)


def _send(request: Request, conversation: Conversation | None, form: Form) -> None:
    """Send a conversation as a file or, given None, all that this chat's memory owner has."""
    which = str(conversation.id if conversation else "all")
    name = f"askhop-{which}.{form}"
    key = request.asker, request.incoming.chat_key, name
    others = tuple((label, f"export:{which}:{other}") for other, label in LABELS.items() if other != form)
    caption = Post(RichText(conversation.title if conversation else request.translate("history.title")), (others,))

    async def send_once() -> None:
        if key in _repeats:
            _repeats[key] += 1
            if _repeats[key] == 1:
                request.reply(request.translate("history.export_busy"))
            return
        _repeats[key] = 0
        try:
            async with request.app.lock_for("export", request.asker):
                upload = partial(_upload, request, conversation or request.incoming.memory_owner, form, name, caption)
                if not await upload():
                    is_sent = form == "json" and await upload(with_originals=False)
                    request.reply(request.translate("history.export_lighter" if is_sent else "history.export_large"))
        except (OSError, StorageError) as error:
            log.error("An export failed: %s", error)
            request.reply(request.translate("history.export_failed", cause=getattr(error, "strerror", error)))
        finally:
            del _repeats[key]

    request.later(send_once)


async def _upload(
    request: Request, what: Conversation | str, form: Form, name: str, caption: Post, *, with_originals: bool = True
) -> bool:
    """Send an export, and return whether it was small enough for Telegram."""
    app, translate = request.app, request.translate
    with ExitStack() as stack:
        # These files have no name, so a crash leaves none behind.
        file: IO[bytes] = stack.enter_context(TemporaryFile())

        def write(text: str) -> None:
            file.write(text.encode(errors="replace"))

        await write_export(
            app.database, what, form, app.titles, translate, write, request.zone, with_originals=with_originals
        )
        if file.tell() > MAX_UPLOAD:
            archive = stack.enter_context(TemporaryFile())
            await asyncio.to_thread(_compress, file, name, archive)
            file, name = archive, f"{name}.zip"
        if file.tell() > MAX_UPLOAD:
            return False
        await request.chat.upload(name, file, caption)
        return True


def _compress(file: IO[bytes], name: str, target: IO[bytes]) -> None:
    file.seek(0)
    with ZipFile(target, "w", ZIP_DEFLATED) as archive, archive.open(name, "w", force_zip64=True) as member:
        copyfileobj(file, member)


FACE = Face(commands={"export": Action(export_command)}, buttons={"export": Action(export_button)})
