"""/export: conversations as a file in the chat."""

from typing import get_args

from bot.export import Form
from bot.export.gathering import export_stored
from bot.telegram.commands.history import own_conversation
from bot.telegram.commands.request import Request
from bot.telegram.delivery.chat import Post
from bot.telegram.rendering.richtext import RichText
from memory import conversations
from memory.conversations import Conversation

MAX_UPLOAD = 50_000_000
LABELS = {"md": "Markdown", "json": "JSON", "html": "HTML"}


async def export_command(request: Request, text: str) -> None:
    if text.lower() == "all":
        _send(request, None, "md")
    elif conversation := await conversations.current(request.db, request.incoming.place):
        _send(request, conversation, "md")
    elif last := await conversations.recent(request.db, request.incoming.scope, 1):
        _send(request, last[0], "md")
    else:
        request.reply(request.say("history.empty"))


async def export_button(request: Request, data: str) -> None:
    which, _, name = data.partition(":")
    form: Form = next((form for form in get_args(Form) if form == name), "md")
    if which == "all":
        _send(request, None, form)
    elif conversation := await own_conversation(request, which):
        _send(request, conversation, form)


def _send(request: Request, conversation: Conversation | None, form: Form) -> None:
    """With no conversation: all that this chat's memory holds."""
    app, say, which = request.app, request.say, conversation.id if conversation else "all"

    async def upload() -> None:
        data = await export_stored(
            app.database, conversation or request.incoming.scope, form, app.titles, say, request.zone
        )
        if len(data) > MAX_UPLOAD:
            await request.chat.post(Post(RichText(say("history.export_large"))))
            return
        others = tuple((label, f"export:{which}:{other}") for other, label in LABELS.items() if other != form)
        caption = RichText(conversation.title if conversation else say("history.title"))
        await request.chat.upload(f"askhop-{which}.{form}", data, Post(caption, (others,)))

    request.later(upload)
