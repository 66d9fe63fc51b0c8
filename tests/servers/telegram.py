"""This Bot API server refuses what Telegram refuses. Tests play the users."""

import asyncio
import json
import math
import mimetypes
import re
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations, count
from urllib.parse import urlsplit

from aiohttp import web
from telegram.constants import ChatAction, MessageEntityType, ReactionEmoji

from tests.servers.rich_messages import InvalidRichMessage, read_rich_message

TOKEN = "999:loopback-token-that-is-as-long-as-a-real-one"
BOT = {"id": 999, "is_bot": True, "first_name": "Our Bot", "username": "ourbot"}

# In a form these are sent as they are, and everything else as JSON.
_STRINGS = {"text", "caption", "callback_query_id", "file_id", "language_code", "url", "secret_token"}
_OPT_IN_UPDATES = {"chat_member", "message_reaction", "message_reaction_count"}
_MARKED = {
    "bot_command": re.compile(r"(?<![\w/<>])/[A-Za-z0-9_]{1,64}(?:@[A-Za-z0-9_]{3,32})?(?![\w/<>])"),
    "mention": re.compile(r"(?<!\w)@[A-Za-z0-9_]{4,32}(?!\w)"),
}
_QUOTES, _CODE = {"blockquote", "expandable_blockquote"}, {"code", "pre"}
_NOT_MODIFIED = (
    "message is not modified: specified new message content and reply markup are exactly the same "
    "as a current content and reply markup of the message"
)


@dataclass
class Sent:
    """A Sent is one of the bot's messages, as it stands now. `reply_to` is a message id."""

    id: int
    chat: int
    topic: int | None = None
    text: str = ""
    entities: list = field(default_factory=list)
    keyboard: list = field(default_factory=list)
    silent: bool = False
    reply_to: int | None = None
    link_preview: bool = True
    versions: list = field(default_factory=list)
    document: tuple[str, bytes] | None = None
    photo: bytes | None = None
    rich: dict | None = None
    """A rich message as it was sent. `text` then has what it shows."""
    deleted: bool = False

    @property
    def buttons(self):
        return [button for row in self.keyboard for button in row]


class Refused(Exception):
    """`violation` is false where the bot did nothing wrong, or could not have known better."""

    def __init__(self, description, status=400, *, violation=True, **parameters):
        prefix = {400: "Bad Request: ", 403: "Forbidden: ", 409: "Conflict: "}.get(status, "")
        self.description = prefix + description.removeprefix(prefix)
        self.status, self.violation, self.parameters = status, violation, parameters

    def response(self):
        body = {"ok": False, "error_code": self.status, "description": self.description}
        return web.json_response(
            body | ({"parameters": self.parameters} if self.parameters else {}), status=self.status
        )


class TelegramServer:
    """Sends and edits share the limits. Drafts and typing have Telegram's own, scaled by `chat_interval`."""

    def __init__(self, chat_interval=0.0, per_second=None, group_per_minute=None):
        self.chat_interval, self.per_second = chat_interval, per_second
        self.group_per_minute = group_per_minute
        self.messages, self.calls, self.violations, self.pending, self.toasts = [], [], [], [], []
        self.drafts = []
        """The parameters of each sendMessageDraft."""
        self.reactions = []
        """(chat, message id, emoji), with None for a reaction taken away."""
        self.topic_names = {}
        """The names that the bot gave, by (chat, topic)."""
        self.commands, self.migrated = {}, {}
        self.blocked, self.admins = set(), set()
        self.reads_all = self.takes_parse_mode = False
        self.takes_rich = True
        """False for a server from before rich messages."""
        self.webhook = ""
        self.update_ids, self._query_ids = count(1), count(1)
        self._last_ids = Counter()
        self._exists, self._files = {}, {}
        self._queries, self._redelivered = set(), set()
        self._allowed, self._faults = [], []
        self._times = defaultdict(list)
        self._poll = asyncio.Event()
        self._methods = {
            "getMe": lambda _: BOT | {"can_join_groups": True, "can_read_all_group_messages": self.reads_all},
            "getUpdates": self._get_updates,
            "deleteWebhook": self._set_webhook,
            "setWebhook": self._set_webhook,
            "getWebhookInfo": self._get_webhook_info,
            "setMyCommands": self._set_commands,
            "sendMessage": self._send_message,
            "sendRichMessage": self._send_rich,
            "editMessageText": self._edit_text,
            "editMessageReplyMarkup": self._edit_keyboard,
            "deleteMessage": self._delete_message,
            "sendMessageDraft": self._send_draft,
            "sendChatAction": self._send_action,
            "setMessageReaction": self._react,
            "answerCallbackQuery": self._answer_query,
            "sendDocument": self._send_document,
            "sendPhoto": self._send_photo,
            "editForumTopic": self._edit_topic,
            "getFile": self._get_file,
            "getChatAdministrators": self._list_admins,
        }
        self.app = web.Application(client_max_size=50 * 2**20)
        self.app.router.add_route("*", "/bot{token}/{method}", self._call)
        self.app.router.add_get("/file/bot{token}/files/{id}", self._download)

    # What users do

    def send(
        self,
        text=None,
        *,
        user=1,
        chat=None,
        topic=None,
        reply_to=None,
        username=None,
        language="en",
        **fields,
    ):
        chat = chat or user
        message = _message(self._next_id(chat), chat, topic, _user(user, username, language))
        if text is not None:
            message["text"] = text
        if reply_to is not None:
            replied = _shown(reply_to) if isinstance(reply_to, Sent) else reply_to["message"]
            message["reply_to_message"] = {k: v for k, v in replied.items() if k != "reply_to_message"}
        for name, words in (("entities", text), ("caption_entities", fields.get("caption"))):
            if marks := _marks(words or ""):
                message[name] = marks
        return self.push(message=message | fields)

    def send_file(self, name, data, *, kind="document", **same):
        id = f"file{len(self._files)}"
        self._files[id] = data
        file = {"file_id": id, "file_unique_id": id, "file_size": len(data), "file_name": name}
        if mime_type := mimetypes.guess_type(name)[0]:
            file["mime_type"] = mime_type
        if kind != "document":
            file |= {"width": 1, "height": 1, "duration": 1, "length": 1}
        return self.send(**{kind: [file] if kind == "photo" else file}, **same)

    def edit(self, update, text):
        message, field = update["message"], "text" if "text" in update["message"] else "caption"
        kept = {name: value for name, value in message.items() if not name.endswith("entities")}
        return self.push(edited_message=kept | {field: text, "edit_date": int(time.time())})

    def push(self, **update_fields):
        update = {"update_id": next(self.update_ids), **update_fields}
        if message := update.get("message") or update.get("edited_message"):
            self._exists[message["chat"]["id"], message["message_id"]] = True
        if query := update.get("callback_query"):
            self._queries.add(query["id"])
        self.pending.append(update)
        self._poll.set()
        return update

    def stop_draft(self, draft):
        """Telegram writes the draft's id as text here, although it took a number."""
        chat = {"id": int(draft["chat_id"]), "type": "private"}
        return self.push(stopped_message_generation={"chat": chat, "draft_id": str(draft["draft_id"])})

    def press(self, sent, label, *, user=1):
        button = next((button for button in sent.buttons if label in button["text"]), None)
        assert button, f"No button {label!r} on {sent}"
        return self.press_data(sent, button["callback_data"], user=user)

    def press_data(self, sent, data, *, user=1):
        query = {"id": str(next(self._query_ids)), "from": _user(user), "chat_instance": str(sent.chat)}
        return self.push(callback_query=query | {"message": _shown(sent), "data": data})

    def redeliver(self, update):
        """Hand out an update once more, whatever the offset."""
        self._redelivered.add(update["update_id"])
        self.pending.append(update)
        self._poll.set()

    def delete(self, update):
        self._exists[update["message"]["chat"]["id"], update["message"]["message_id"]] = False

    # What users see

    def texts(self, chat=1):
        return [sent.text for sent in self.messages if sent.chat == chat and not sent.deleted]

    async def until(self, predicate, timeout=10):  # noqa: ASYNC109
        deadline = time.monotonic() + timeout
        while not (value := predicate()):
            if time.monotonic() > deadline:
                chat = "\n".join(
                    f"  [{sent.chat}] {sent.text[:300]!r} {[button['text'] for button in sent.buttons]}"
                    for sent in self.messages[-30:]
                    if not sent.deleted
                )
                raise AssertionError(f"Waited {timeout} s. The chat:\n{chat}\nViolations: {self.violations}")
            await asyncio.sleep(0.005)
        return value

    async def message(self, containing, *, chat=None, timeout=10):  # noqa: ASYNC109
        def found():
            shown = (sent for sent in self.messages if chat in (None, sent.chat) and not sent.deleted)
            return next((sent for sent in shown if containing in sent.text), None)

        return await self.until(found, timeout)

    # Faults

    def fail(self, method, status, description, *, times=1, chat=None, **parameters):
        refusal = Refused(description, status, violation=False, **parameters)
        self._faults.append({"method": method, "chat": chat, "times": times, "refusal": refusal})

    def hang(self, method, times=1):
        """The call has no effect, and stays open until the client leaves."""
        self._faults.append({"method": method, "chat": None, "times": times, "refusal": None})

    def mend(self):
        self._faults.clear()

    # The wire

    async def _call(self, request):
        if request.match_info["token"] != TOKEN:
            return Refused("Unauthorized", 401).response()
        method, params = request.match_info["method"], await _parameters(request)
        self.calls.append((method, params, time.monotonic()))
        try:
            await self._inject(method, params.get("chat_id"))
            if method not in self._methods:
                raise Refused("Not Found", 404)
            if params.get("parse_mode") and not self.takes_parse_mode:
                raise Refused("can't parse entities: this server takes entities, not parse_mode")
            result = self._methods[method](params)
            return web.json_response({"ok": True, "result": await result if method == "getUpdates" else result})
        except Refused as refusal:
            if refusal.violation:
                self.violations.append(f"{method}: {refusal.description}")
            return refusal.response()

    async def _inject(self, method, chat):
        for fault in self._faults:
            if fault["times"] and fault["method"] == method and fault["chat"] in (None, chat):
                fault["times"] -= 1
                if fault["refusal"] is None:
                    await asyncio.Event().wait()
                raise fault["refusal"]

    async def _download(self, request):
        if request.match_info["token"] != TOKEN or request.match_info["id"] not in self._files:
            return Refused("Not Found", 404).response()
        return web.Response(body=self._files[request.match_info["id"]])

    # Methods

    async def _get_updates(self, params):
        if self.webhook:
            cause = "can't use getUpdates method while webhook is active; use deleteWebhook to delete it first"
            raise Refused(cause, 409, violation=False)
        self._allowed = params.get("allowed_updates", self._allowed)
        offset = params.get("offset", 0)
        self.pending[:] = [u for u in self.pending if u["update_id"] >= offset or u["update_id"] in self._redelivered]
        self._poll.set()
        poll = self._poll = asyncio.Event()
        with suppress(TimeoutError):
            async with asyncio.timeout(min(params.get("timeout", 0), 50)):
                while poll is self._poll and not self._deliverable():
                    poll.clear()
                    await poll.wait()
        if poll is not self._poll:
            cause = "terminated by other getUpdates request; make sure that only one bot instance is running"
            raise Refused(cause, 409, violation=False)
        updates = self._deliverable()[: params.get("limit", 100)]
        self._redelivered -= {update["update_id"] for update in updates}
        return updates

    def _deliverable(self):
        self.pending[:] = [
            update
            for update in self.pending
            if (update.keys() & self._allowed if self._allowed else not update.keys() & _OPT_IN_UPDATES)
        ]
        return self.pending

    def _set_webhook(self, params):
        if params.get("url") and not params["url"].startswith("https://"):
            raise Refused("bad webhook: An HTTPS URL must be provided for webhook")
        self.webhook = params.get("url", "")
        if params.get("drop_pending_updates"):
            self.pending.clear()
        return True

    def _get_webhook_info(self, params):
        return {
            "url": self.webhook,
            "has_custom_certificate": False,
            "pending_update_count": len(self.pending),
        }

    def _set_commands(self, params):
        language, commands = params.get("language_code", ""), params.get("commands", [])
        if not re.fullmatch("([a-z]{2})?", language):
            raise Refused("invalid language code specified")
        if len(commands) > 100:
            raise Refused("BOT_COMMANDS_TOO_MUCH")
        for command in commands:
            if not re.fullmatch("[a-z0-9_]{1,32}", command["command"]):
                raise Refused("BOT_COMMAND_INVALID")
            if not 1 <= len(command["description"].strip()) <= 256:
                raise Refused("BOT_COMMAND_DESCRIPTION_INVALID")
        chat = params.get("scope", {}).get("chat_id")
        self.commands[(chat, language) if chat else language] = commands
        return True

    def _send_message(self, params):
        return self._add(params, **_content(params))

    def _send_rich(self, params):
        if not self.takes_rich:
            raise Refused("Not Found", 404, violation=False)
        return self._add(params, **_rich_content(params))

    def _send_document(self, params):
        if not isinstance(document := params.get("document"), tuple):
            raise Refused("there is no document in the request")
        if not document[1]:
            raise Refused("file must be non-empty")
        caption, entities = params.get("caption", ""), params.get("caption_entities", [])
        if len(caption) > 1024:
            raise Refused("message caption is too long")
        _check_entities(caption, entities)
        return self._add(params, text=caption, entities=entities, keyboard=_keyboard(params), document=document)

    def _send_photo(self, params):
        if not isinstance(photo := params.get("photo"), tuple):
            raise Refused("there is no photo in the request")
        return self._add(params, photo=photo[1])

    def _add(self, params, **content):
        chat = self._chat(params)
        reply = params.get("reply_parameters", params)
        reply_to = reply.get("message_id", reply.get("reply_to_message_id"))
        if reply_to and reply.get("allow_sending_without_reply") and not self._exists.get((chat, reply_to)):
            reply_to = None
        if reply_to:
            self._require(chat, reply_to, "message to be replied not found")
        self._spend_send(chat)
        sent = Sent(self._next_id(chat), chat, params.get("message_thread_id"), reply_to=reply_to, **content)
        sent.silent, sent.versions = bool(params.get("disable_notification")), [sent.text]
        self.messages.append(sent)
        if sent.document:
            self._files[f"sent{sent.id}"] = sent.document[1]
        self._exists[chat, sent.id] = True
        return _shown(sent)

    def _edit_text(self, params):
        sent = self._editable(params)
        if sent.document:
            raise Refused("there is no text in the message to edit")
        if "rich_message" in params:
            if not self.takes_rich:
                raise Refused("message text is empty", violation=False)
            return self._edit(sent, _rich_content(params))
        return self._edit(sent, _content(params, too_long="MESSAGE_TOO_LONG"))

    def _edit_keyboard(self, params):
        return self._edit(self._editable(params), {"keyboard": _keyboard(params)})

    def _editable(self, params):
        chat, id = self._chat(params), params.get("message_id")
        self._require(chat, id, "message to edit not found")
        if not (sent := self._own(chat, id)):
            raise Refused("message can't be edited")
        if sent.deleted:
            raise Refused("message to edit not found", violation=False)
        return sent

    def _edit(self, sent, content):
        self._spend_send(sent.chat)
        if all(getattr(sent, name) == value for name, value in content.items()):
            raise Refused(_NOT_MODIFIED, violation=False)
        vars(sent).update(content)
        if sent.text != sent.versions[-1]:
            sent.versions.append(sent.text)
        return _shown(sent)

    def _delete_message(self, params):
        chat, id = self._chat(params), params.get("message_id")
        self._require(chat, id, "message to delete not found")
        self._exists[chat, id] = False
        if sent := self._own(chat, id):
            sent.deleted = True
        return True

    def _send_draft(self, params):
        chat, text = self._chat(params), params.get("text", "")
        if chat < 0:
            raise Refused("TEXTDRAFT_PEER_INVALID")
        if not params.get("draft_id"):
            raise Refused("RANDOM_ID_INVALID")
        if len(text) > 4096:
            raise Refused("text is too long")
        _check_entities(text, params.get("entities", []))
        self._spend_typing(chat)
        self.drafts.append(params)
        return True

    def _send_action(self, params):
        if params.get("action") not in list(ChatAction):
            raise Refused("wrong parameter action in request")
        self._spend_typing(self._chat(params))
        return True

    def _react(self, params):
        chat, id = self._chat(params), params.get("message_id")
        self._require(chat, id, "message to react not found")
        emoji = [reaction.get("emoji") for reaction in params.get("reaction", [])]
        if len(emoji) > 1:
            raise Refused("REACTIONS_TOO_MANY")
        if emoji and emoji[0] not in list(ReactionEmoji):
            raise Refused("REACTION_INVALID")
        self.reactions.append((chat, id, emoji[0] if emoji else None))
        return True

    def _answer_query(self, params):
        if params.get("callback_query_id") not in self._queries:
            raise Refused("query is too old and response timeout expired or query ID is invalid", violation=False)
        if len(text := params.get("text", "")) > 200:
            raise Refused("MESSAGE_TOO_LONG")
        self._queries.remove(params["callback_query_id"])
        self.toasts.append(text)
        return True

    def _edit_topic(self, params):
        topic, name = (self._chat(params), params["message_thread_id"]), str(params.get("name", ""))
        if len(name) > 128:
            raise Refused("topic name is too long")
        if self.topic_names.get(topic) == name:
            raise Refused("TOPIC_NOT_MODIFIED", violation=False)
        self.topic_names[topic] = name
        return True

    def _get_file(self, params):
        if (id := params.get("file_id")) not in self._files:
            raise Refused("invalid file_id")
        if (size := len(self._files[id])) > 20 * 2**20:
            raise Refused("file is too big")
        return {"file_id": id, "file_unique_id": id, "file_size": size, "file_path": f"files/{id}"}

    def _list_admins(self, params):
        self._chat(params)
        return [{"status": "creator", "user": _user(admin), "is_anonymous": False} for admin in self.admins]

    # Rules that depend on what has happened

    def _chat(self, params):
        if not isinstance(chat := params.get("chat_id"), int) or not chat:
            raise Refused("chat not found")
        if chat in self.blocked:
            cause = "bot was blocked by the user" if chat > 0 else "bot was kicked from the supergroup chat"
            raise Refused(cause, 403, violation=False)
        if chat in self.migrated:
            cause = "group chat was upgraded to a supergroup chat"
            raise Refused(cause, violation=False, migrate_to_chat_id=self.migrated[chat])
        return chat

    def _next_id(self, chat):
        # Each supergroup numbers its own messages, and a bot's private chats share one sequence.
        self._last_ids[min(chat, 0)] += 1
        return self._last_ids[min(chat, 0)]

    def _own(self, chat, id):
        return next((sent for sent in reversed(self.messages) if (sent.chat, sent.id) == (chat, id)), None)

    def _require(self, chat, id, description):
        if not self._exists.get((chat, id)):
            # Bots are not told of deletions, so only an id that never existed is their mistake.
            raise Refused(description, violation=(chat, id) not in self._exists)

    def _spend_send(self, chat):
        self._spend(
            (("chat", chat), 1, self.chat_interval),
            (("group", chat), self.group_per_minute if chat < 0 else None, 60),
            ("all", self.per_second, 1),
        )

    def _spend_typing(self, chat):
        self._spend(
            (("typing burst", chat), 20, 5 * self.chat_interval),
            (("typing", chat), 40, 30 * self.chat_interval),
        )

    def _spend(self, *limits):
        """Each limit is a key, how many calls it allows, and in how many seconds."""
        now = time.monotonic()
        for key, most, seconds in limits:
            times = self._times[key]
            if most and len(times) >= most and (wait := math.ceil(times[-most] + seconds - now)) > 0:
                raise Refused(f"Too Many Requests: retry after {wait}", 429, retry_after=wait)
        for key, _, _ in limits:
            self._times[key].append(now)


async def _parameters(request):
    if request.content_type == "application/json":
        return await request.json()
    params = {}
    for name, value in {**request.query, **await request.post()}.items():
        if isinstance(value, web.FileField):
            with value.file as file:
                params[name] = (value.filename, file.read())
            continue
        params[name] = value
        if name not in _STRINGS:
            with suppress(ValueError):
                params[name] = json.loads(value)
    return params


def _content(params, too_long="message is too long"):
    text, entities = params.get("text", ""), params.get("entities", [])
    if not text.strip():
        raise Refused("text must be non-empty" if text else "message text is empty")
    if len(text) > 4096:
        raise Refused(too_long)
    _check_entities(text, entities)
    preview = not params.get("link_preview_options", {}).get("is_disabled")
    return {"text": text, "entities": entities, "keyboard": _keyboard(params), "link_preview": preview, "rich": None}


def _rich_content(params):
    if params.get("text"):
        raise Refused("can't parse InputRichMessage: a message has text or rich_message, not both")
    try:
        text = read_rich_message(rich := params.get("rich_message", {})).text
    except InvalidRichMessage as error:
        raise Refused(str(error)) from None
    return {"text": text, "entities": [], "keyboard": _keyboard(params), "link_preview": False, "rich": rich}


def _keyboard(params):
    rows = params.get("reply_markup", {}).get("inline_keyboard", [])
    buttons = [button for row in rows for button in row]
    if len(buttons) > 100:
        raise Refused("reply markup is too long")
    for button in buttons:
        if not button.get("text") or len(button) < 2:
            raise Refused("can't parse inline keyboard button: Text buttons are unallowed in the inline keyboard")
        if "callback_data" in button and not 1 <= len(button["callback_data"].encode()) <= 64:
            raise Refused("BUTTON_DATA_INVALID")
    return [row for row in rows if row]


def _check_entities(text, entities):
    """This also refuses the nesting and the excess that Telegram would silently drop."""
    if len(entities) > 100:
        raise Refused("ENTITIES_TOO_LONG")
    edges = [0]
    for character in text if entities else "":
        edges.append(edges[-1] + _units(character))
    spans = [(entity["offset"], entity["offset"] + entity["length"], entity["type"]) for entity in entities]
    for entity, (start, end, kind) in zip(entities, spans, strict=True):
        where = f"can't parse entities: entity beginning at UTF-16 offset {start}"
        if kind not in list(MessageEntityType):
            raise Refused("can't parse MessageEntity: Unsupported type specified")
        if start < 0 or end <= start:
            raise Refused(f"{where} has incorrect length {end - start}")
        if end > edges[-1]:
            raise Refused(f"{where} ends after the end of the text at UTF-16 offset {end}")
        if start not in edges or end not in edges:
            raise Refused(f"{where} begins or ends in a middle of a UTF-16 symbol")
        if kind == "text_link" and not _is_url(url := entity.get("url", "")):
            raise Refused(f"entity URL '{url}' is invalid: Wrong HTTP URL")
    spans.sort(key=lambda span: (span[0], -span[1], span[2] not in _QUOTES))
    for (_, outer_end, outer), (start, end, inner) in combinations(spans, 2):
        if start < outer_end and (
            end > outer_end
            or outer in _CODE
            or (inner in _CODE and outer not in _QUOTES)
            or {outer, inner} <= _QUOTES
            or outer == inner == "text_link"
        ):
            raise Refused(f"can't parse entities: {inner} at UTF-16 offset {start} can't be part of {outer}")


def _is_url(url):
    try:
        parts = urlsplit(url)
        host = parts.hostname or ""
        is_web = parts.scheme in ("http", "https") and re.search("[.:]", host) and parts.port != 0
    except ValueError:
        return False
    return bool(is_web or parts.scheme == "tg") and " " not in host


def _units(text):
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _marks(text):
    marks = [
        {"type": kind, "offset": _units(text[: match.start()]), "length": len(match[0])}
        for kind, pattern in _MARKED.items()
        for match in pattern.finditer(text)
    ]
    return sorted(marks, key=lambda mark: mark["offset"])


def _user(id, username=None, language="en"):
    user = {"id": id, "is_bot": False, "first_name": f"User{id}"}
    return user | {name: value for name, value in (("username", username), ("language_code", language)) if value}


def _message(id, chat, topic, sender):
    about = {"type": "private", "first_name": f"User{chat}"}
    if chat < 0:
        about = {"type": "supergroup", "title": f"Group{-chat}"} | ({"is_forum": True} if topic else {})
    message = {"message_id": id, "date": int(time.time()), "chat": {"id": chat, **about}, "from": sender}
    return message | ({"message_thread_id": topic, "is_topic_message": True} if topic else {})


def _shown(sent):
    """Return a message of the bot's as the Bot API writes it."""
    message = _message(sent.id, sent.chat, sent.topic, BOT)
    content = {"text": sent.text, "entities": sent.entities}
    if sent.document:
        file = {
            "file_id": f"sent{sent.id}",
            "file_unique_id": f"sent{sent.id}",
            "file_name": sent.document[0],
        }
        content = {"document": file, "caption": sent.text, "caption_entities": sent.entities}
    if sent.rich:
        content = {"rich_message": sent.rich}
    if sent.photo:
        content = {
            "photo": [{"file_id": f"sent{sent.id}", "file_unique_id": f"sent{sent.id}", "width": 1, "height": 1}]
        }
    content["reply_markup"] = sent.keyboard and {"inline_keyboard": sent.keyboard}
    return message | {name: value for name, value in content.items() if value}
