"""/history and /search let people review past conversations."""

import time
from dataclasses import replace

from askhop.core.strings import clip
from askhop.engine.result import Result
from bot.telegram.delivery.sending import Keyboard
from bot.telegram.face import Action, Face, Request, make_page_buttons, parse_id, parse_ids
from bot.telegram.features.claims import render_evidence
from bot.telegram.intake.asking import get_own_turn
from bot.telegram.rendering.markdown import render
from bot.telegram.rendering.richtext import RichText, Span, join, styled
from bot.telegram.rendering.splitting import split
from bot.telegram.rendering.views import render_answer, render_step
from memory import conversations, turns
from memory.conversations import Conversation
from memory.search import turn_search
from memory.turns import Turn

LISTED, TURNS_SHOWN, MATCHES = 6, 3, 8
RENAME_SECONDS = 300


async def show_list(request: Request, data: str) -> None:
    page = parse_id(data)
    found = await conversations.recent(request.db, request.incoming.memory_owner, LISTED + 1, page * LISTED)
    if not found and not page:
        return request.show(request.translate("history.empty"))
    rows = [((f"{request.day(c.updated_at)} · {c.title}", f"open:{c.id}:0"),) for c in found[:LISTED]]
    return request.show(
        styled(request.translate("history.title"), "bold"),
        (*rows, make_page_buttons("history", page, len(found) > LISTED)),
    )


async def open_conversation(request: Request, data: str) -> None:
    """Show a few turns of a conversation in brief. The data is its id and a page."""
    if not (conversation := await get_own_conversation(request, data)):
        return
    translate, page = request.translate, parse_ids(data, 2)[1]
    ids = list(await turns.load_askers(request.db, conversation.id))
    first = page * TURNS_SHOWN
    shown = dict(enumerate(await turns.by_id(request.db, ids[first : first + TURNS_SHOWN]), first + 1))
    heading = styled(conversation.title, "bold") + f" · {request.day(conversation.started_at)}"
    briefs = []
    for n, turn in shown.items():
        outcome = clip(_format_outcome(turn) or translate("history.unanswered"), 400)
        briefs.append(join("\n", [styled(f"{n}. {clip(turn.question, 200)}", "bold"), outcome]))
    keyboard: Keyboard = (
        tuple((translate("button.steps", number=n), f"unfold:{turn.id}:0") for n, turn in shown.items()),
        make_page_buttons(f"open:{conversation.id}", page, len(ids) > first + TURNS_SHOWN),
        tuple(
            (translate(f"button.{action}"), f"{action}:{conversation.id}") for action in ("resume", "rename", "delete")
        ),
        ((translate("button.export"), f"export:{conversation.id}:md"), (translate("button.back"), "history:0")),
    )
    request.show(join("\n\n", [heading, *briefs]), keyboard)


async def unfold(request: Request, data: str) -> None:
    """Show one turn in full, with its steps and sources. The data is its id and a page."""
    if not (turn := await get_own_turn(request, data)):
        return request.tell(request.translate("history.gone"))
    result, translate = Result.of(turn), request.translate
    steps = (render_step(step, result.sources, translate) for step in result.steps)
    answer = render_answer(result, request.app.titles, translate)
    evidence = render_evidence(turn.claims, translate) if turn.claims else ""
    parts = split(join("\n\n", [styled(turn.question, "bold"), *steps, answer, evidence]))
    page = min(parse_ids(data, 2)[1], len(parts) - 1)
    back = (translate("button.back"), await _make_open_data(request, turn))
    return request.show(parts[page], (make_page_buttons(f"unfold:{turn.id}", page, page + 1 < len(parts)), (back,)))


async def resume(request: Request, data: str) -> None:
    if conversation := await get_own_conversation(request, data):
        await conversations.resume(request.db, conversation.id, request.incoming.chat_key)
        request.show(request.translate("history.resumed", title=conversation.title))


async def rename(request: Request, data: str) -> None:
    if conversation := await get_own_conversation(request, data):
        await request.prefer(
            _renaming_key(request), f"{conversation.id}:{time.time():.0f}:{request.incoming.message_id}"
        )
        cancel = (request.translate("button.cancel"), f"open:{conversation.id}:0")
        request.show(request.translate("history.rename", title=conversation.title), ((cancel,),))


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
    return True


async def search(request: Request, query: str) -> None:
    translate = request.translate
    ids = await turn_search.search(request.db, request.incoming.memory_owner, query, limit=MATCHES)
    if not (found := await turns.by_id(request.db, ids)):
        return request.reply(translate("history.no_match" if query else "history.search_usage"))
    lines, rows = [styled(translate("history.matches", query=clip(query, 100)), "bold")], []
    for n, turn in enumerate(found, 1):
        text, spans = turn_search.snippet(replace(turn, answer=_format_outcome(turn)).search_text, query, 160)
        lines.append(f"{n}. {turn.day} " + RichText(text, tuple(Span("bold", *span) for span in spans[:8])))
        conversation = await conversations.get(request.db, turn.conversation_id)
        rows.append(((f"{n}. {conversation.title if conversation else ''}", await _make_open_data(request, turn)),))
    return request.reply(join("\n\n", lines), tuple(rows))


async def get_own_conversation(request: Request, data: str) -> Conversation | None:
    """Return the conversation whose id starts the button data, if it is this chat's. If not, tell the sender."""
    conversation = await conversations.get(request.db, parse_ids(data, 1)[0])
    if conversation and conversation.memory_owner == request.incoming.memory_owner:
        return conversation
    request.tell(request.translate("history.gone"))
    return None


async def _make_open_data(request: Request, turn: Turn) -> str:
    """Return the button data that opens a turn's conversation at its page."""
    position = list(await turns.load_askers(request.db, turn.conversation_id)).index(turn.id)
    return f"open:{turn.conversation_id}:{position // TURNS_SHOWN}"


def _format_outcome(turn: Turn) -> str:
    return turn.error or render(turn.answer).text


def _renaming_key(request: Request) -> str:
    return f"renaming:{request.incoming.chat_key}"


FACE = Face(
    commands={"history": Action(show_list), "search": Action(search)},
    buttons={
        "history": Action(show_list),
        "open": Action(open_conversation),
        "unfold": Action(unfold),
        "resume": Action(resume),
        "rename": Action(rename),
    },
    intercept=take_title,
)
