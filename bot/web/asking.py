"""These handlers accept questions from the page, and stop, repeat and approve them."""

import asyncio
import io
import secrets
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from aiohttp import BodyPartReader, web

from askhop.core.pictures import MAX_PICTURE_BYTES, find_picture_type, fit_picture
from askhop.core.records import File
from askhop.core.strings import clip, sanitize_text
from askhop.core.translator import Failure
from askhop.engine import approvals, lifecycle
from askhop.engine.storage_quota import check_quota
from askhop.features import compare, continuation
from askhop.features.claims import correction
from askhop.features.documents.reading import check_size
from bot.web.visit import Visit
from memory import conversations, schedules, turn_files, turns
from memory.attachments import digest_of
from memory.conversations import Conversation
from memory.database import Connection
from memory.turn_records import Attachment, Options, Origin
from memory.turns import Question, Turn

MAX_FILES = 10
RECORDINGS = (".mp3", ".m4a", ".wav", ".ogg", ".oga", ".opus", ".flac")


async def ask(visit: Visit) -> web.Response:
    """Accept a question with its files, in the conversation that the path names or else in a new one."""
    app, (form, files) = visit.app, await _read_question(visit)
    text = form.get("question", "").replace("\r\n", "\n").strip()
    if not (text or files):
        raise Failure("empty_question")
    if len(text) > (limit := lifecycle.max_paste_length(app.settings)):
        raise Failure("paste_long", limit=limit)
    name, options = form.get("strategy") or get_usual_strategy(visit), Options()
    if name == compare.NAME:
        options = Options(compared=compare.DEFAULT)
    else:
        name = app.strategy(name).name
    question = _make_question(visit, options, tuple(map(_describe, files)), question=text, strategy=name)
    await check_quota(app, question, [file.data for file in files])
    if files and not app.database.has_room_for(sum(len(file.data) for file in files) // 4):
        raise Failure("disk_full")
    async with app.database.write(visit.memory_owner) as db:
        conversation = await visit.get_conversation(db) if "conversation" in visit.request.match_info else None
        turn = await _submit(visit, db, conversation, question)
        await turn_files.add(db, turn.id, [File(digest_of(file.data), file.data) for file in files], "unread")
    return _run(visit, turn)


async def retry(visit: Visit) -> web.Response:
    async with visit.app.database.write(visit.memory_owner) as db:
        conversation, turn = await visit.get_turn(db)
        running = await turns.undelivered_of(db, visit.memory_owner, visit.visitor.person)
        if any(other.question_id == turn.question_id and other.status == "pending" for other in running):
            raise Failure("underway")  # A second click must not pay for a second answer.
        if not can_be_retried(turn):
            raise web.HTTPBadRequest
        same = {"question": turn.question, "quoted": turn.quoted, "strategy": turn.strategy}
        question = _make_question(visit, turn.retry_options, turn.origin.attachments, **same)
        again = await _submit(visit, db, conversation, question, turn)
    return _run(visit, again)


def can_be_retried(turn: Turn) -> bool:
    return bool(turn.strategy or turn.error) and turn.status != "waiting" and not turn.origin.run


async def go_on(visit: Visit) -> web.Response:
    """Ask for the rest of an answer that was cut short, or have its failed claims corrected."""
    action = visit.request.match_info["action"]
    async with visit.app.database.write(visit.memory_owner) as db:
        conversation, turn = await visit.get_turn(db)
        if action == "fix":
            strategy, is_possible = correction.NAME, correction.can_be_fixed(turn, turn.claims)
        else:
            strategy, is_possible = continuation.NAME, "cut_short" in turn.notices and not turn.hidden_from_model
        if not is_possible:
            raise Failure("continued_gone")
        if await turns.is_continued(db, turn, strategy):
            raise Failure("underway")
        options = Options(continues=(*turn.options.continues, turn.id), extract_facts=False)
        question = _make_question(visit, options, question=visit.translate(f"button.{action}"), strategy=strategy)
        following = await _submit(visit, db, conversation, question)
    return _run(visit, following)


async def stop(visit: Visit) -> web.Response:
    async with visit.app.database.write(visit.memory_owner) as db:
        _, turn = await visit.get_turn(db)
        stopped = [turn.id] if turn.status == "pending" else []
        await close_turns(db, stopped)
        await approvals.end_waiting(db, "stopped", id=turn.id)
    visit.site.cancel(stopped)
    return visit.redirect(f"/c/{turn.conversation_id}")


async def close_turns(db: Connection, turn_ids: list[int]) -> None:
    """Stop turns. The schedules that they have set go too, as in a chat."""
    if turn_ids:
        await lifecycle.close(db, turn_ids)
        await schedules.remove_set_by(db, turn_ids)


async def write_now(visit: Visit) -> web.Response:
    async with visit.app.database.write(visit.memory_owner) as db:
        _, turn = await visit.get_turn(db)
        await turns.change_if(db, turn.id, ["pending"], options=replace(turn.options, write_now=True))
    return visit.redirect(f"/c/{turn.conversation_id}", visit.translate("long_job.writing_now"))


async def decide(visit: Visit) -> web.Response:
    request_id, is_allowed = visit.get_number("request"), visit.request.match_info["answer"] == "allow"
    async with visit.app.database.write(visit.memory_owner) as db:
        decision = await lifecycle.decide(
            db, request_id, visit.memory_owner, visit.visitor.person, is_allowed=is_allowed
        )
    if not decision.is_offer:
        return _run(visit, decision.turn)
    outcome = await lifecycle.run_offer(visit.app, request_id) if is_allowed else ""
    return visit.redirect(f"/c/{decision.turn.conversation_id}", outcome)


def get_usual_strategy(visit: Visit) -> str:
    return visit.app.default_strategy(visit.preferences.get(f"strategy@{visit.memory_owner}", "")).name


def _make_question(visit: Visit, options: Options, attachments: Sequence[Attachment] = (), **fields: Any) -> Question:
    """Make a question for a new conversation. Each of the page's conversations has a chat key of its own."""
    visitor, own_queue = visit.visitor, visit.app.stored_strategy(fields["strategy"]).own_queue
    return Question(
        memory_owner=visit.memory_owner,
        chat_key=f"web:{secrets.token_hex(8)}",
        asker=visitor.person,
        speaker=visitor.name,
        language=visit.language,
        day=visit.local_time().date().isoformat(),
        model=visit.preferences.get("model", ""),
        options=replace(options, zone=visit.zone.key, own_queue=own_queue),
        origin=Origin(
            visitor.chat, web=True, display="compact", attachments=tuple(attachments), username=visitor.username
        ),
        **fields,
    )


async def _submit(
    visit: Visit, db: Connection, conversation: Conversation | None, question: Question, original: Turn | None = None
) -> Turn:
    """Store a question. A conversation that is some chat's current one stays so, and shares that chat's queue."""
    limit = visit.app.settings.limits.queue_length
    running = await turns.undelivered_of(db, visit.memory_owner, question.asker)
    if sum(turn.asker == question.asker and not turn.origin.run for turn in running) >= limit:
        raise Failure("flood", limit=limit)
    if conversation:
        if conversation.current:
            question = replace(question, chat_key=conversation.chat_key)
        await conversations.resume(db, conversation.id, question.chat_key)
    return await lifecycle.submit(db, replace(question, asked_at=time.time()), original=original)


def _run(visit: Visit, turn: Turn) -> web.Response:
    visit.site.submit(turn)
    return visit.redirect(f"/c/{turn.conversation_id}")


async def _read_question(visit: Visit) -> tuple[dict[str, str], list[File]]:
    """Read a form's fields and files, and refuse as soon as one passes its limit."""
    if visit.request.content_type != "multipart/form-data":
        return await visit.read_form(), []
    form, files = {}, list[File]()
    try:
        async for part in await visit.request.multipart():
            if not isinstance(part, BodyPartReader) or part.name not in ("question", "strategy", "files"):
                raise web.HTTPBadRequest
            name = clip(sanitize_text(part.filename or part.name), 200)
            if part.filename and len(files) == MAX_FILES:
                raise Failure("too_many_files", limit=MAX_FILES)
            data = await _read_part(part, name, visit.app.settings.memory.document_megabytes)
            if part.filename:
                files.append(await _fit_photo(File(name, data)))
            else:
                form[name] = sanitize_text(data.decode(errors="replace"))
    except ValueError:
        raise web.HTTPBadRequest from None
    return form, files


async def _read_part(part: BodyPartReader, name: str, megabytes: int) -> bytes:
    data = io.BytesIO()
    while chunk := await part.read_chunk(2**16):
        data.write(chunk)
        check_size(name, data.tell(), megabytes)
    return data.getvalue()


async def _fit_photo(file: File) -> File:
    """Shrink a photo that is more than model servers take, as Telegram does before it hands one on."""
    if not find_picture_type(file.data) or len(file.data) <= MAX_PICTURE_BYTES:
        return file
    shrunk = await asyncio.to_thread(fit_picture, file.data)
    if len(shrunk) > MAX_PICTURE_BYTES:
        raise Failure("bad_photo", name=file.name)
    return File(file.name, shrunk)


def _describe(file: File) -> Attachment:
    attachment = Attachment("document", digest_of(file.data), file.name, len(file.data))
    if find_picture_type(file.data):
        return replace(attachment, kind="photo")
    if PurePath(file.name).suffix.lower() in RECORDINGS:
        return replace(attachment, kind="voice", forwarded=True)  # A recording may be of anyone.
    return attachment
