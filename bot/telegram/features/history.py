"""/history and /search let people review past conversations, and a private chat's topics take their titles."""

import logging
import time
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import partial

from telegram.error import BadRequest

from askhop.core.citations import strip_citations
from askhop.core.strings import clip
from askhop.engine.application import App
from askhop.engine.result import Result
from bot.telegram.delivery.sending import Button, Chat, ChatGone, Keyboard
from bot.telegram.face import Action, Face, Request, make_page_buttons, parse_id, parse_ids
from bot.telegram.features.claims import render_evidence
from bot.telegram.intake.questions import get_own_turn
from bot.telegram.rendering.phone_layout import render
from bot.telegram.rendering.richtext import RichText, Span, join, styled, utf16_length
from bot.telegram.rendering.splitting import split
from bot.telegram.rendering.views import render_answer, render_step
from memory import conversations, preferences, turns
from memory.conversations import Conversation
from memory.search import history_search, turn_search

log = logging.getLogger(__name__)

LISTED, TURNS_SHOWN, MATCHES, MONTHS = 6, 3, 8, 18
RENAME_SECONDS = 300
QUERY_LENGTH = 200
QUERY_MARK = "🔎 "


@dataclass(frozen=True)
class ListPlace:
    """A ListPlace is the page of the list, or of a search, to which Back returns. Buttons pass its token on.

    A search's words are too long for a button and are not stored. They stay in the first line of the message.
    """

    request: Request
    token: str
    """This is an offset in the list, or "s" and a page of the search."""
    query: str = ""

    @property
    def heading(self) -> str:
        return self.query and QUERY_MARK + self.query

    @property
    def back(self) -> Button:
        data = f"search:{self.token[1:]}" if self.query else f"history:{self.token}"
        return self.request.translate("button.back"), data

    def show(self, body: RichText | str, keyboard: Keyboard) -> None:
        self.request.show(join("\n\n", [self.heading, body]), keyboard)


def read_place(request: Request, data: str, position: int) -> ListPlace:
    """Read the place whose token stands at this position in a button's data."""
    token = "".join(data.split(":")[position : position + 1])
    if token.startswith("s") and (query := _read_query(request)):
        return ListPlace(request, f"s{parse_id(token[1:])}", query)
    return ListPlace(request, str(parse_id(token)))


async def list_or_search(request: Request, text: str) -> None:
    await (search(request, text) if text else show_list(request, ""))


async def show_list(request: Request, data: str) -> None:
    """Show a page of conversations. The data is its offset, so that a page can start with a month."""
    translate, memory_owner = request.translate, request.incoming.memory_owner
    months = await conversations.list_months(request.db, memory_owner, request.zone)
    if not (total := sum(month.count for month in months)):
        return request.show(translate("history.empty"))
    last = (total - 1) // LISTED * LISTED
    offset = parse_id(data) if parse_id(data) < total else last
    found = await conversations.recent(request.db, memory_owner, LISTED, offset)
    rows = [
        ((f"{_format_day(request, c.updated_at)} · {get_title(request, c)}", f"open:{c.id}:0:{offset}"),) for c in found
    ]
    moves = (
        ("⏮", 0, offset > LISTED),
        ("◀", max(offset - LISTED, 0), offset > 0),
        ("▶", offset + LISTED, offset + LISTED < total),
        ("⏭", last, offset + LISTED < last),
    )
    pages = tuple((label, f"history:{to}") for label, to, is_shown in moves if is_shown)
    jump = ((translate("button.months"), f"months:{offset}:0"),) if pages and len(months) > 1 else ()
    extent = translate("history.extent", first=offset + 1, last=offset + len(found), total=total) if pages else ""
    return request.show(join(" · ", [styled(translate("history.title"), "bold"), extent]), (*rows, pages, jump))


def _format_day(request: Request, timestamp: float) -> str:
    return request.translate.format_date(datetime.fromtimestamp(timestamp, request.zone))


async def show_months(request: Request, data: str) -> None:
    """Offer the months to jump to. The data is the place to return to, and a page."""
    place, page = read_place(request, data, 0), parse_ids(data, 2)[1]
    months = (await conversations.list_months(request.db, request.incoming.memory_owner, request.zone))[page * MONTHS :]
    buttons = []
    for month in months[:MONTHS]:
        name = request.translate.format_month(date.fromisoformat(f"{month.name}-01"), "yMMM")
        buttons.append((f"{name} ({month.count})", f"history:{month.offset}"))
    rows = (tuple(buttons[start : start + 3]) for start in range(0, len(buttons), 3))
    pages = make_page_buttons(f"months:{place.token}", page, len(months) > MONTHS)
    request.show(styled(request.translate("history.months"), "bold"), (*rows, pages, (place.back,)))


async def open_conversation(request: Request, data: str) -> None:
    """Show a few turns of a conversation in brief. The data is its id, a page and a place."""
    if not (conversation := await get_own_conversation(request, data)):
        return
    translate, page, place = request.translate, parse_ids(data, 2)[1], read_place(request, data, 2)
    ids = list(await turns.load_askers(request.db, conversation.id))
    first = page * TURNS_SHOWN
    shown = dict(enumerate(await turns.by_id(request.db, ids[first : first + TURNS_SHOWN]), first + 1))
    briefs = [styled(get_title(request, conversation), "bold") + f" · {_format_day(request, conversation.started_at)}"]
    for n, turn in shown.items():
        outcome = clip(turn.error or render(turn.answer).text or translate("history.unanswered"), 400)
        briefs.append(join("\n", [styled(f"{n}. {clip(turn.question, 200)}", "bold"), outcome]))
    keyboard: Keyboard = (
        tuple((translate("button.whole", number=n), f"whole:{t.id}:0:{place.token}") for n, t in shown.items()),
        tuple(
            (translate("button.steps", number=n), f"unfold:{turn.id}:0:{place.token}")
            for n, turn in shown.items()
            if turn.steps or turn.claims
        ),
        _make_pages(f"open:{conversation.id}", page, len(ids) > first + TURNS_SHOWN, place),
        tuple(
            (translate(f"button.{action}"), f"{action}:{conversation.id}:{place.token}")
            for action in ("resume", "rename", "delete")
        ),
        ((translate("button.export"), f"export:{conversation.id}:md"), place.back),
    )
    place.show(join("\n\n", briefs), keyboard)


async def show_turn(name: str, request: Request, data: str) -> None:
    """Show one turn in full, under the button "unfold" with its steps. The data is its id, a page and a place."""
    if not (turn := await get_own_turn(request, data)):
        return request.tell(request.translate("history.gone"))
    result, translate, place = Result.of(turn), request.translate, read_place(request, data, 2)
    blocks = [render_answer(result, request.app.titles, translate, is_reminder=turn.is_reminder)]
    if name == "unfold":
        blocks[:0] = [render_step(step, result.sources, translate) for step in result.steps]
        blocks += [render_evidence(turn.claims, translate)] if turn.claims else []
    parts = split(join("\n\n", [styled(turn.question, "bold"), *blocks]), reserved=utf16_length(place.heading) + 2)
    page = min(parse_ids(data, 2)[1], len(parts) - 1)
    back = translate("button.back"), await _make_open_data(request, turn.conversation_id, turn.id, place)
    return place.show(parts[page], (_make_pages(f"{name}:{turn.id}", page, page + 1 < len(parts), place), (back,)))


async def resume(request: Request, data: str) -> None:
    if conversation := await get_own_conversation(request, data):
        await conversations.resume(request.db, conversation.id, request.incoming.chat_key)
        request.show(request.translate("history.resumed", title=get_title(request, conversation)))
        if conversation.titled_by and not request.preferences.get(_topic_key(request.incoming.topic)):
            request.later(partial(name_topic, request.chat, conversation.title))


async def rename(request: Request, data: str) -> None:
    if conversation := await get_own_conversation(request, data):
        await request.prefer(
            _renaming_key(request), f"{conversation.id}:{time.time():.0f}:{request.incoming.message_id}"
        )
        place = read_place(request, data, 1)
        cancel = (request.translate("button.cancel"), f"open:{conversation.id}:0:{place.token}")
        place.show(request.translate("history.rename", title=get_title(request, conversation)), ((cancel,),))


async def take_title(request: Request) -> bool:
    """Take this message as the title that was asked for, if it is one. Anything else calls the renaming off."""
    incoming = request.incoming
    if not (waiting := request.preferences.get(_renaming_key(request))):
        return False
    await request.prefer(_renaming_key(request), "")
    _, asked_at, prompt_id = map(int, waiting.split(":"))
    is_text = incoming.text and not (incoming.slash or incoming.attachments)
    # In a group only a reply counts, since a mention is a question.
    is_meant = incoming.reply_to == prompt_id or not (incoming.in_group or time.time() > asked_at + RENAME_SECONDS)
    if not (is_text and is_meant):
        return False
    if conversation := await get_own_conversation(request, waiting):
        title = await conversations.rename(request.db, conversation.id, incoming.text, request.asker)
        request.reply(request.translate("history.renamed", title=title))
        chat, _, topic = conversation.chat_key.partition(":")
        if conversation.current and chat == str(incoming.chat):
            request.later(partial(name_topic, replace(request.chat, topic=int(topic)), title))
    return True


async def search(request: Request, text: str) -> None:
    query = " ".join(text.split())
    if not query or len(query) > QUERY_LENGTH:
        return request.reply(request.translate("history.search_long" if query else "history.search_usage"))
    return await _show_matches(request, query, 0)


async def show_search_page(request: Request, data: str) -> None:
    await _show_matches(request, _read_query(request), parse_id(data))


async def _show_matches(request: Request, query: str, page: int) -> None:
    memory_owner, first, place = request.incoming.memory_owner, page * MATCHES, ListPlace(request, f"s{page}", query)
    found = await history_search.search(
        request.db, memory_owner, query, limit=MATCHES + 1, offset=first, zone=request.zone
    )
    if not found:
        # The last match of a page may just have been deleted.
        return await _show_matches(request, query, 0) if page else request.show(request.translate("history.no_match"))
    blocks, rows = [], []
    for n, match in enumerate(found[:MATCHES], first + 1):
        title, day = get_title(request, match.conversation), _format_day(request, match.conversation.updated_at)
        head = join(" · ", [f"{n}. {day}", _mark(title, query), _mark(match.file, query)])
        blocks.append(join("\n", [head, _mark(match.text, query)]))
        rows.append(((f"{n}. {title}", await _make_open_data(request, match.conversation.id, match.turn_id, place)),))
    return place.show(join("\n\n", blocks), (*rows, make_page_buttons("search", page, len(found) > MATCHES)))


async def get_own_conversation(request: Request, data: str) -> Conversation | None:
    """Return the conversation whose id starts the button data, if it is this chat's. If not, tell the sender."""
    conversation = await conversations.get(request.db, parse_ids(data, 1)[0])
    if conversation and conversation.memory_owner == request.incoming.memory_owner:
        return conversation
    request.tell(request.translate("history.gone"))
    return None


def get_title(request: Request, conversation: Conversation) -> str:
    return conversation.title or request.translate("export.untitled")


async def keep_topic_name(request: Request) -> None:
    """Note that the sender has named this topic, so that no title of the model's replaces that."""
    await request.prefer(_topic_key(request.incoming.topic), "yes")


async def show_title(app: App, chat: Chat, title: str) -> None:
    """Give the model's title to the topic that its conversation is in, unless the person has named that."""
    if chat.topic:
        async with app.database.read() as db:
            is_named = _topic_key(chat.topic) in await preferences.load(db, str(chat.id))
        if not is_named:
            await name_topic(chat, title)


async def name_topic(chat: Chat, title: str) -> None:
    """Rename a topic of a private chat. A group's topics are its members' to name."""
    if chat.id > 0 and chat.topic:
        rename = partial(chat.bot.edit_forum_topic, chat.id, chat.topic, name=title)
        try:
            # A refusal that names the thread would send the chat's later messages outside it, so this uses a copy.
            await replace(chat, topic=None).paced(rename)
        except (BadRequest, ChatGone) as error:
            log.info("A topic was not renamed: %s", error)


async def _make_open_data(request: Request, conversation_id: int, turn_id: int, place: ListPlace) -> str:
    """Return the button data that opens a conversation at a turn's page."""
    position = sum(one < turn_id for one in await turns.load_askers(request.db, conversation_id))
    return f"open:{conversation_id}:{position // TURNS_SHOWN}:{place.token}"


def _make_pages(data: str, page: int, has_more: bool, place: ListPlace) -> tuple[Button, ...]:
    return tuple((label, f"{to}:{place.token}") for label, to in make_page_buttons(data, page, has_more))


def _read_query(request: Request) -> str:
    line = request.incoming.quoted.partition("\n")[0]
    return line.removeprefix(QUERY_MARK) if line.startswith(QUERY_MARK) else ""


def _mark(text: str, query: str) -> RichText:
    line, spans = turn_search.snippet(strip_citations(text), query, 160)
    return RichText(line, tuple(Span("bold", *span) for span in spans[:3]))


def _renaming_key(request: Request) -> str:
    return f"renaming:{request.incoming.chat_key}"


def _topic_key(topic: int | None) -> str:
    return f"named_topic:{topic}"


FACE = Face(
    commands={"history": Action(list_or_search), "search": Action(search)},
    buttons={
        "history": Action(show_list),
        "months": Action(show_months),
        "search": Action(show_search_page),
        "open": Action(open_conversation),
        "whole": Action(partial(show_turn, "whole")),
        "unfold": Action(partial(show_turn, "unfold")),
        "resume": Action(resume),
        "rename": Action(rename),
    },
    intercept=take_title,
)
