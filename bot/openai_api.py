"""The OpenAI-compatible API lists the strategies as models, and runs one on a client's messages.

Each request has a temporary memory owner of its own, which is erased when the request ends.
"""

import asyncio
import hmac
import json
import logging
import re
import time
import uuid
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from aiohttp import web

from askhop.core.pictures import find_picture_type, to_data_url
from askhop.core.records import File, Source, Step
from askhop.core.translator import Failure, Translator
from askhop.engine import lifecycle
from askhop.engine.application import App
from askhop.engine.result import Result
from askhop.features.claims.checking import add_claims
from askhop.features.schedules.timing import get_machine_zone
from askhop.models.quota import DailyLimit
from askhop.settings.environment import secret
from bot import wording
from bot.openai_requests import ApiError, ChatRequest, parse_request
from memory import turn_files, turns
from memory.database import StorageError
from memory.forgetting import erasure, erasure_jobs, purge
from memory.turn_records import Options
from memory.turns import TEMPORARY, Question, Turn

log = logging.getLogger(__name__)

ASKER = "api"
"""The daily limits count all requests as this one person's."""
MAX_BODY = 25 * 2**20
WATCH_SECONDS, KEEP_ALIVE_SECONDS = 0.2, 10
TENTATIVE_LENGTH = 200
"""Text that may be only a remark before a tool call is held back until it is this long."""

# From a citation, a link or a tag on, the engine may still change the text.
_SETTLED = re.compile(r"[^\[【<]*[^\[【<\s!*_`(](?=.)", re.S)

ApiHandler = Callable[[App, web.Request], Awaitable[web.StreamResponse]]


def route_api(app: App) -> list[web.RouteDef]:
    """Return the routes under /v1, or none while there is no key."""
    variable = app.settings.http.api_key_variable
    if not (key := variable and secret(variable)):
        if variable:
            log.warning("The API is off, since %s is not set", variable)
        return []

    def guard(handle: ApiHandler) -> Callable[[web.Request], Awaitable[web.StreamResponse]]:
        async def respond(request: web.Request) -> web.StreamResponse:
            scheme, _, given = request.headers.get("Authorization", "").partition(" ")
            is_known = hmac.compare_digest(given.strip().encode(errors="replace"), key.encode())
            try:
                if not (is_known and scheme.lower() == "bearer"):
                    raise ApiError(401, "invalid_api_key", "The API key is missing or wrong.")
                return await handle(app, request)
            except ApiError as error:
                # OpenAI's clients would repeat a failed turn, whose calls have been retried and paid for already.
                return web.json_response(error.body, status=error.status, headers={"X-Should-Retry": "false"})

        return respond

    return [
        web.get("/v1/models", guard(_list_models)),
        web.get("/v1/models/{name}", guard(_get_model)),
        web.post("/v1/chat/completions", guard(_complete)),
        web.route("*", "/v1/{path:.*}", guard(_refuse_path)),
    ]


async def _list_models(app: App, _: web.Request) -> web.Response:
    return web.json_response({"object": "list", "data": [_describe_model(name) for name in app.strategies]})


async def _get_model(app: App, request: web.Request) -> web.Response:
    return web.json_response(_describe_model(_find_strategy(app, request.match_info["name"])))


async def _refuse_path(app: App, _: web.Request) -> web.Response:
    raise ApiError(404, "unknown_url", "This server has only GET /v1/models and POST /v1/chat/completions.")


def _describe_model(name: str) -> dict[str, object]:
    return {"id": name, "object": "model", "created": 0, "owned_by": "askhop"}


def _find_strategy(app: App, name: str) -> str:
    try:
        return app.strategy(name).name
    except Failure as failure:
        raise ApiError(404, "model_not_found", str(failure), "model") from None


@dataclass
class _Reply:
    """A _Reply turns a turn's progress and result into deltas, which can only add to what was sent."""

    translate: Translator = field(default_factory=Translator)
    deltas: list[dict[str, str]] = field(default_factory=list)
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    streams_answer: bool = False
    _lines: set[tuple[int, str]] = field(default_factory=set)
    _last_step: int = 0
    _sent: str = ""

    def step(self, step: Step, sources: Sequence[Source]) -> None:
        head = f"{wording.step_label(step, self.translate)} {step.text}"
        marks = "".join(mark for mark, _ in wording.marks(step, sources))
        outcome = wording.step_outcome(step, marks, self.translate)
        is_over = outcome and step.status != "running"
        line = f"{wording.result_label(step, self.translate)} {outcome}" if is_over else head
        if (step.number, line) in self._lines:
            return
        # Steps run side by side, so a result that follows another step repeats its own head.
        needs_head = is_over and (self._last_step != step.number or (step.number, head) not in self._lines)
        self._add("reasoning_content", f"{head}\n\n{line}\n\n" if needs_head else f"{line}\n\n")
        self._lines |= {(step.number, head), (step.number, line)}
        self._last_step = step.number

    def preview(self, text: str, *, tentative: bool = False) -> None:
        if not self.streams_answer or (tentative and len(text) < TENTATIVE_LENGTH):
            return
        settled = _SETTLED.match(text.lstrip())
        if settled and settled[0].startswith(self._sent):
            self.answer(settled[0])

    def answer(self, text: str) -> None:
        """Send the rest of the answer. If what was sent has turned out to be a draft, the whole answer follows it."""
        self._add("content", text.removeprefix(self._sent) if text.startswith(self._sent) else f"\n\n---\n\n{text}")
        self._sent = text

    def finish(self, result: Result) -> None:
        """Add what a chat shows under an answer: its files, doubts, caveats and sources."""
        sources = [f"[{n}] {wording.source_name(one)} {one.url}".strip() for n, one in enumerate(result.sources, 1)]
        parts = [
            *map(_embed_file, result.files),
            *wording.warnings(result, self.translate, len(result.claims)),
            *wording.notices(result, self.translate),
            "  \n".join([self.translate("answer.sources"), *sources]) if sources else "",
        ]
        self._add("content", "".join(f"\n\n{part}" for part in parts if part))

    def join(self, kind: str) -> str:
        return "".join(delta.get(kind, "") for delta in self.deltas)

    def _add(self, kind: str, text: str) -> None:
        if text:
            self.deltas.append({kind: text})
            self.changed.set()


def _embed_file(file: File) -> str:
    name, url = re.sub(r"([\\\[\]<`])", r"\\\1", file.name), to_data_url(file.data)
    if find_picture_type(file.data):
        return f"![{name}]({url})"
    return f"[{name}](data:application/octet-stream;{url.partition(';')[2]})"


async def _complete(app: App, request: web.Request) -> web.StreamResponse:
    try:
        body = await request.clone(client_max_size=MAX_BODY).read()
    except web.HTTPRequestEntityTooLarge:
        raise ApiError(413, "request_too_large", f"A request may have up to {MAX_BODY // 2**20} MB.") from None
    chat = await asyncio.to_thread(parse_request, body, lifecycle.max_paste_length(app.settings))
    chat = replace(chat, model=_find_strategy(app, chat.model))
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": chat.model}
    reply, stream = _Reply(streams_answer=chat.stream), _Stream(request, head | {"object": "chat.completion.chunk"})
    memory_owner = TEMPORARY + uuid.uuid4().hex
    work = asyncio.create_task(_run(app, chat, memory_owner, reply))
    work.add_done_callback(lambda _: reply.changed.set())
    try:
        result = await _follow(request, work, reply, stream if chat.stream else None)
        reason = "length" if "cut_short" in result.notices else "stop"
        usage = {"prompt_tokens": result.input_tokens, "completion_tokens": result.output_tokens}
        usage["total_tokens"] = sum(usage.values())
        if not chat.stream:
            message = {"role": "assistant"} | {kind: reply.join(kind) for kind in ("content", "reasoning_content")}
            choice = {"index": 0, "message": message, "finish_reason": reason}
            return web.json_response(head | {"object": "chat.completion", "choices": [choice], "usage": usage})
        await stream.send_delta({}, reason)
        if chat.include_usage:
            await stream.send(stream.head | {"choices": [], "usage": usage})
        await stream.write("data: [DONE]")
    except ApiError as error:
        if not stream.response.prepared:
            raise
        with suppress(ConnectionError):
            await stream.send(error.body)
    except ConnectionError:
        log.info("An API client left, so its turn is stopped")
    finally:
        work.cancel()
        app.background.start(_erase(app, memory_owner, work))
    return stream.response


class _Stream:
    """A _Stream sends server-sent events. It starts with the first, so that an early failure still has its status."""

    def __init__(self, request: web.Request, head: dict[str, Any]) -> None:
        self._request, self.head, self.written_at = request, head, time.monotonic()
        headers = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        self.response = web.StreamResponse(headers=headers)

    async def write(self, event: str) -> None:
        if not self.response.prepared:
            await self.response.prepare(self._request)
            await self.send_delta({"role": "assistant", "content": ""})
        await self.response.write(f"{event}\n\n".encode())
        self.written_at = time.monotonic()

    async def send(self, data: dict[str, Any]) -> None:
        await self.write(f"data: {json.dumps(data)}")

    async def send_delta(self, delta: dict[str, str], reason: str | None = None) -> None:
        await self.send(self.head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})


async def _follow(request: web.Request, work: asyncio.Task[Result], reply: _Reply, stream: _Stream | None) -> Result:
    """Pass the deltas on until the turn ends. This raises ConnectionError once the client has left."""
    while not work.done() or (stream and reply.deltas):
        with suppress(TimeoutError):
            await asyncio.wait_for(reply.changed.wait(), WATCH_SECONDS)
        reply.changed.clear()
        if not request.transport or request.transport.is_closing():
            raise ConnectionResetError
        while stream and reply.deltas:
            await stream.send_delta(reply.deltas.pop(0))
        if stream and time.monotonic() - stream.written_at > KEEP_ALIVE_SECONDS:
            await stream.write(": working")
    return work.result()


async def _run(app: App, chat: ChatRequest, memory_owner: str, reply: _Reply) -> Result:
    try:
        result = await lifecycle.answer(app, turn := await _submit(app, chat, memory_owner), reply, started=True)
        if result.status != "answered":
            if not app.settings.model.local:
                await app.quota(ASKER).check()
            raise ApiError(502, "turn_failed", result.error)
        reply.answer(result.answer)
        reply.finish(await add_claims(app, turn.id, result))
    except DailyLimit as limit:
        raise ApiError(429, "insufficient_quota", str(limit)) from None
    except StorageError as error:
        log.error("An API request could not be stored: %s", error)
        raise ApiError(503, "storage_failed", "The server's database cannot be used just now.") from None
    return result


async def _submit(app: App, chat: ChatRequest, memory_owner: str) -> Turn:
    """Store the client's messages as a conversation, and return its last turn, which is pending."""
    blank = Question(
        memory_owner=memory_owner,
        chat_key=memory_owner,
        asker=ASKER,
        language=Translator().language,
        question="",
        strategy=chat.model,
        day=datetime.now().astimezone().date().isoformat(),
        options=Options(zone=get_machine_zone(), extract_facts=False),
    )
    async with app.database.write(memory_owner) as db:
        for exchange in chat.exchanges:
            options = replace(blank.options, has_photos=bool(exchange.pictures))
            question = replace(blank, question=exchange.question, options=options)
            if exchange is chat.exchanges[-1]:
                question = replace(question, options=replace(options, instructions=chat.instructions))
                turn = await lifecycle.submit(db, question, start=True)
            else:
                # Nothing says what an earlier answer drew on.
                turn = await turns.add(db, question, status="answered", answer=exchange.answer, has_outside_text=True)
            names = (f"photo-{turn.id}-{n}.{find_picture_type(one)}" for n, one in enumerate(exchange.pictures, 1))
            await turn_files.add(db, turn.id, list(map(File, names, exchange.pictures)), "photo")
    return turn


async def _erase(app: App, memory_owner: str, work: asyncio.Task[Result]) -> None:
    await asyncio.gather(work, return_exceptions=True)
    async with app.database.write(memory_owner) as db:
        await erasure.erase_owner(db, memory_owner)
    # The disk is not scrubbed, since a vacuum for each request would hold up every chat.
    jobs = await purge.delete_rows(app.database, [memory_owner])
    async with app.database.write(memory_owner) as db:
        for job in jobs:
            await erasure_jobs.remove(db, job)
