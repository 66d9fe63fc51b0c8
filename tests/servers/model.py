"""An OpenAI-compatible chat server that says what a test tells it to, and fails as real servers do."""

import asyncio
import inspect
import json
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import web


@dataclass
class Error:
    """A str body becomes the message of an error in OpenAI's shape. Any other is sent as JSON."""

    status: int
    body: object = "Something went wrong."
    headers: dict | None = None


@dataclass
class Hang:
    """Stays open until the client leaves, or until `release` is set."""

    after: str = ""
    then: str = ""
    release: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class Stream:
    """Among `chunks` a str is text, a dict is a whole event, and bytes go out as they are.

    With no `finish` the stream closes cleanly but early. With `cut` the connection drops.
    """

    chunks: Sequence
    finish: str | None = "stop"
    delay: float = 0
    reasoning: str = ""
    fingerprint: str | None = None
    cut: bool = False


@dataclass
class Raw:
    """Any body, with status 200."""

    body: str | bytes
    content_type: str = "text/html"


class ModelServer:
    """A reply is a str, one of the classes above, or a function of the request's body that gives one.

    For its usage the server counts a word as a token.
    """

    def __init__(self):
        self.respond = lambda body: "OK."
        self.requests = []
        self.open = 0
        self.refuses = set()
        self.key = None
        self.models = ["gpt-6-luna"]
        self.transcripts = {}
        """What is said in each recording that it can hear."""
        self._script = deque()
        self.app = web.Application(client_max_size=50 * 2**20)
        self.app.add_routes([web.post("/v1/chat/completions", self._complete), web.get("/v1/models", self._list)])

        self.app.router.add_post("/v1/audio/transcriptions", self._transcribe)

    def script(self, *replies):
        self._script.extend(replies)

    @property
    def prompts(self):
        return [_prompt(body) for body in self.requests]

    async def _list(self, request):
        if error := self._wrong_key(request):
            return _response(error)
        models = [{"id": name, "object": "model", "created": 0, "owned_by": "tests"} for name in self.models]
        return web.json_response({"object": "list", "data": models})

    async def _transcribe(self, request):
        form = await request.post()
        text = self.transcripts.get(form["file"].file.read())
        if text is None or not form.get("model") or not form["file"].filename.endswith((".ogg", ".mp3", ".mp4")):
            return _response(Error(400, "Unsupported file or model."))
        return web.json_response({"text": text})

    async def _complete(self, request):
        body = await request.json()
        self.requests.append(body)
        self.open += 1
        try:
            reply = self._wrong_key(request) or self._unsupported(body)
            if reply is None:
                reply = self._script.popleft() if self._script else self.respond
            while callable(reply):
                reply = reply(body)
                if inspect.isawaitable(reply):
                    reply = await reply
            if isinstance(reply, Error | Raw):
                return _response(reply)
            if not body.get("stream"):
                choice = {"index": 0, "message": {"role": "assistant", "content": reply}, "finish_reason": "stop"}
                return web.json_response({"id": "chatcmpl-1", "model": body["model"], "choices": [choice]})
            response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
            with suppress(ConnectionError):
                await response.prepare(request)
                await _stream(request, response, body, reply)
            return response
        finally:
            self.open -= 1

    def _wrong_key(self, request):
        given = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.key and given != self.key:
            return Error(401, _error(f"Incorrect API key provided: {given}.", code="invalid_api_key"))
        return None

    def _unsupported(self, body):
        if name := next((name for name in body if name in self.refuses), None):
            message = f"Unsupported parameter: '{name}' is not supported with this model."
            if name == "max_tokens":
                message += " Use 'max_completion_tokens' instead."
            return Error(400, _error(message, param=name, code="unsupported_parameter"))
        return None


async def _stream(request, response, body, reply):
    hang = reply if isinstance(reply, Hang) else None
    if not isinstance(reply, Stream):
        reply = Stream(_pieces(hang.after if hang else reply))
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 0, "model": body["model"]}
    head["system_fingerprint"] = reply.fingerprint
    said = []

    async def event(data):
        await response.write(f"data: {json.dumps(data)}\n\n".encode())

    async def delta(finish=None, **fields):
        said.append(fields.get("content", ""))
        await event(head | {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]})

    await delta(role="assistant", content="")
    for piece in _pieces(reply.reasoning):
        await delta(reasoning_content=piece)
    for chunk in reply.chunks:
        await asyncio.sleep(reply.delay)
        if isinstance(chunk, bytes):
            await response.write(chunk)
        else:
            await (delta(content=chunk) if isinstance(chunk, str) else event(chunk))
    if hang:
        await hang.release.wait()
        for piece in _pieces(hang.then):
            await delta(content=piece)
    if reply.cut:
        request.transport.close()
    elif reply.finish:
        await delta(reply.finish)
        if body.get("stream_options", {}).get("include_usage"):
            read, written = len(_prompt(body).split()), len(f"{reply.reasoning} {''.join(said)}".split())
            usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
            await event(head | {"choices": [], "usage": usage})
        await response.write(b"data: [DONE]\n\n")


def _pieces(text):
    """Small enough to split labels and tags, yet few enough that a long reply stays quick."""
    size = max(5, len(text) // 100)
    return [text[start : start + size] for start in range(0, len(text), size)]


def _prompt(body):
    contents = (message["content"] for message in body["messages"])
    return "\n".join(content if isinstance(content, str) else content[0]["text"] for content in contents)


def _error(message, param=None, code=None):
    return {"error": {"message": message, "type": "invalid_request_error", "param": param, "code": code}}


def _response(reply):
    if isinstance(reply, Raw):
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        return web.Response(body=body, headers={"Content-Type": reply.content_type})
    body = _error(reply.body) if isinstance(reply.body, str) else reply.body
    return web.json_response(body, status=reply.status, headers=reply.headers)
