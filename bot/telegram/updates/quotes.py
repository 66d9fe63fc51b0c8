"""What a message forwards or replies to, under its author's name."""

from dataclasses import dataclass, replace

from telegram import Chat, Message, MessageOrigin, User

from bot.telegram.updates.content import Content, join_lines, read_content, spell_out
from memory.turn_records import Attachment, Unread

OWN_NAME = "Assistant"


@dataclass(frozen=True)
class Quote:
    words: str = ""
    context: str = ""
    """As the model gets it."""
    file: Attachment | None = None
    unread: Unread | None = None


def read_forward(message: Message, content: Content, sender: User, me: User) -> Quote:
    return _attribute(content, _name_author(message, sender, me))


def read_reply(message: Message, replied: Message | None, sender: User, me: User) -> Quote:
    if replied:
        content, author = read_content(replied), _name_author(replied, sender, me)
    elif elsewhere := message.external_reply:
        content, author = read_content(elsewhere), _name_origin(elsewhere.origin, sender, me)
    elif story := message.reply_to_story:
        content, author = Content(unread="other"), _name(story.chat, sender, me)
    else:
        return Quote()
    if replied and replied.from_user == me:
        # An address in a quote counts as one that the person wrote, and ours may be the model's invention.
        content = replace(content, words=replied.text or content.words)
        if replied.photo:  # A chart of ours, which must not fail the question on a model that cannot see.
            content = Content(unread="other")
    if part := message.quote:
        is_ours = replied and replied.from_user == me
        content = replace(content, words=part.text if is_ours else spell_out(part.text, part.entities or ()))
        if not replied and content.unread == "other":  # It only lacked these words.
            content = replace(content, unread=None)
    if item := replied and _find_item(message, replied):
        content = replace(content, shared=f"{content.shared}\n[The reply is to] {item}")
    return _attribute(content, author)


def _find_item(message: Message, replied: Message) -> str:
    """The one task of a checklist, or option of a poll, that the message replies to."""
    tasks, options = replied.checklist.tasks if replied.checklist else (), replied.poll.options if replied.poll else ()
    return join_lines(
        *(task.text for task in tasks if task.id == message.reply_to_checklist_task_id),
        *(option.text for option in options if option.persistent_id == (message.reply_to_poll_option_id or "")),
    )


def _attribute(content: Content, author: str) -> Quote:
    file = content.file and replace(content.file, forwarded=True, author=author)
    label = {"photo": "[A picture]", "voice": "", "document": f"[The file {file.name}]"}[file.kind] if file else ""
    said = join_lines(label, content.words, content.extras)
    return Quote(join_lines(content.words, content.shared), said and f"{author}: {said}", file, content.unread)


def _name_author(message: Message, sender: User, me: User) -> str:
    if message.forward_origin:
        return _name_origin(message.forward_origin, sender, me)
    return _sign(_name(message.sender_chat or message.from_user or message.chat, sender, me), message)


def _name_origin(origin: MessageOrigin, sender: User, me: User) -> str:
    author = next(filter(None, (getattr(origin, name, None) for name in ("sender_user", "sender_chat", "chat"))), None)
    return _sign(_name(author, sender, me), origin) if author else getattr(origin, "sender_user_name", "Someone")


def _name(author: User | Chat, sender: User, me: User) -> str:
    name = author.full_name if isinstance(author, User) else author.effective_name or "Someone"
    return OWN_NAME if author.id == me.id else f"{name} (me)" if author.id == sender.id else name


def _sign(name: str, post: Message | MessageOrigin) -> str:
    return f"{name} ({signature})" if (signature := getattr(post, "author_signature", None)) else name
