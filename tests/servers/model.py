"""This OpenAI-compatible chat server says what a test tells it to, and fails as real servers do."""

import asyncio
import base64
import inspect
import itertools
import json
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import web

from tests.servers import claude, model_rules
from tests.servers.background import find_kind

PICTURE = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


@dataclass
class Error:
    """An Error is a refusal. A str body becomes a message in OpenAI's shape, and any other is sent as JSON."""

    status: int
    body: object = "Something went wrong."
    headers: dict | None = None


@dataclass
class Hang:
    """A Hang is a reply that stays open until the client leaves, or until `release` is set."""

    after: str = ""
    then: str = ""
    release: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class Stream:
    """A Stream is a reply in `chunks`, where a str is text, a dict is a whole event, and bytes go out as they are.

    With no `finish` the stream closes cleanly but early. With `cut` the connection drops.
    """

    chunks: Sequence
    finish: str | None = "stop"
    delay: float = 0
    reasoning: str = ""
    fingerprint: str | None = None
    cut: bool = False


class Calls:
    """Calls are a reply with native tool calls, as in `Calls(("search", {"query": "Oslo"}), text="Let me look.")`.

    Arguments that are a str go out as they are.
    """

    def __init__(self, *calls, text="", reasoning="", finish="tool_calls"):
        self.calls = [(name, given if isinstance(given, str) else json.dumps(given)) for name, given in calls]
        self.text, self.reasoning, self.finish = text, reasoning, finish


@dataclass
class Raw:
    """A Raw reply has any body, and status 200."""

    body: str | bytes
    content_type: str = "text/html"


class ModelServer:
    """A ModelServer replies with a str, one of the classes above, or what a function makes of the request's body.

    For its usage the server counts a word as a token.
    """

    def __init__(self):
        self.respond = lambda body: "OK."
        self.requests = []
        self.background = {}
        """These are its replies to background calls, by kind. A kind that is absent is treated as any request is."""
        self.background_requests = defaultdict(list)
        """The requests that `background` answered are kept here, by kind, and not in `requests`."""
        self.open = 0
        self.refuses = set()
        self.takes_tools = True
        """If False, it refuses a request with tools as Ollama does, and keeps it in `refused`, not in `requests`."""
        self.refused = []
        self.ignores_tools = False
        """If True, it gives the doctor's trial of a tool its usual reply. Otherwise it makes the call."""
        self.provider = ""
        """It has the habits of this provider: "openai", "deepseek", "gemini", "openrouter", "mistral" or "ollama"."""
        self.pages = {}
        """The pages tell of its model. Their keys are paths, such as "/props"."""
        self.asked = []
        """These are the paths of the pages that were asked for, in order."""
        self.key = None
        self.models = ["gpt-6-luna"]
        self.sound_names = []
        self.transcripts = {}
        """The transcripts give what is said in each recording that it can hear."""
        self.pictures = []
        """These are the requests for pictures, each with its path."""
        self.picture = PICTURE
        """This is the picture that it makes, or an Error."""
        self.claude = claude.Claude()
        self._script = deque()
        self.app = web.Application(client_max_size=50 * 2**20)
        self._written = {}
        self._ids = (f"call_{number}" for number in itertools.count(1))
        self.app.add_routes(
            web.post(path, self._complete) for path in ("/v1/chat/completions", "/v1/responses", "/v1/messages")
        )
        self.app.add_routes(web.get(path, self._describe) for path in ("/v1/models", "/props", "/api/ps"))
        self.app.router.add_post("/api/show", self._show)
        self.app.router.add_post("/v1/audio/transcriptions", self._transcribe)
        self.app.router.add_post("/v1/images/{action:generations|edits}", self._draw)

    def script(self, *replies):
        self._script.extend(replies)

    @property
    def prompts(self):
        return [_prompt(body) for body in self.requests]

    async def _describe(self, request):
        self.asked.append(request.path)
        if error := self._wrong_key(request):
            return _response(error)
        if page := self.pages.get(request.path):
            return _response(page) if isinstance(page, Error | Raw) else web.json_response(page)
        if request.path != "/v1/models":
            raise web.HTTPNotFound
        models = [{"id": name, "object": "model", "created": 0, "owned_by": "tests"} for name in self.models]
        return web.json_response({"object": "list", "data": models})

    async def _show(self, request):
        return web.json_response(self.pages.get(request.path, {}))

    async def _transcribe(self, request):
        form = await request.post()
        text = self.transcripts.get(form["file"].file.read())
        self.sound_names.append(form["file"].filename)
        if isinstance(text, Error):
            return _response(text)
        if (
            text is None
            or not form.get("model")
            or not form["file"].filename.endswith((".ogg", ".mp3", ".mp4", ".wav"))
        ):
            return _response(Error(400, "Unsupported file or model."))
        return web.json_response({"text": text})

    async def _draw(self, request):
        is_edit = request.path.endswith("edits")
        fields = dict(await request.post() if is_edit else await request.json())
        if is_edit:
            if fields["image"].content_type not in ("image/png", "image/jpeg", "image/webp"):
                return _response(Error(400, "Invalid file 'image': unsupported mimetype."))
            fields["image"] = fields["image"].file.read()
        self.pictures.append(fields | {"path": request.path})
        if isinstance(error := self._wrong_key(request) or self.picture, Error):
            return _response(error)
        usage = {"input_tokens": 20, "output_tokens": 1056, "total_tokens": 1076}
        return web.json_response({"data": [{"b64_json": base64.b64encode(self.picture).decode()}], "usage": usage})

    async def _complete(self, request):
        body = await request.json()
        is_claude = request.path == "/v1/messages"
        if is_claude and request.headers.get("anthropic-version") != "2026-10-21":
            return _response(Error(400, "anthropic-version: header is required"))
        if "tools" in body and not self.takes_tools:
            self.refused.append(body)
            return _response(Error(400, f"registry.ollama.ai/library/{body['model']} does not support tools"))
        kind = find_kind(_prompt(body))
        (self.background_requests[kind] if kind in self.background else self.requests).append(body)
        self.open += 1
        try:
            reply = (
                self._wrong_key(request)
                or self._unsupported(body)
                or self._invalid(body, is_claude)
                or self.background.get(kind)
            )
            if reply is None and not self._script and not self.ignores_tools and "locker" in str(body.get("tools")):
                reply = Calls(("get_locker_code", {"locker": 7}))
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
                if is_claude:
                    await self.claude.stream(response, body, reply, self._ids)
                elif "input" in body:
                    await self._stream_response(response, body, reply)
                else:
                    await _stream(request, response, body, self._chunks(reply) if isinstance(reply, Calls) else reply)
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

    def _invalid(self, body, is_claude):
        faults = self.claude.faults(body) if is_claude else model_rules.faults(body, self.provider, self._written)
        fault = next(faults, None)
        return fault and Error(400, fault)

    def _chunks(self, reply):
        """Stream tool calls as this provider does. Most send each in fragments, and interleave them."""
        ids = [next(self._ids) for _ in reply.calls]
        whole = [
            {"index": index, "id": ids[index], "type": "function", "function": {"name": name, "arguments": arguments}}
            for index, (name, arguments) in enumerate(reply.calls)
        ]
        self._written[ids[0]] = signature = f"signed-{ids[0]}"
        if self.provider == "ollama":
            deltas = [{"reasoning": reply.reasoning}, {"tool_calls": whole}]
        elif self.provider == "gemini":
            first, *rest = [{key: value for key, value in call.items() if key != "index"} for call in whole]
            signed = {"extra_content": {"google": {"thought_signature": signature}}}
            deltas = [{"tool_calls": [call]} for call in (first, signed, *rest)]
        else:
            heads = [call | {"function": {"name": call["function"]["name"], "arguments": ""}} for call in whole]
            fragments = [
                [{"index": index, "function": {"arguments": piece}} for piece in _pieces(arguments, 3)]
                for index, (_, arguments) in enumerate(reply.calls)
            ]
            mixed = filter(None, itertools.chain(heads, *itertools.zip_longest(*fragments)))
            deltas = [{"tool_calls": [fragment]} for fragment in mixed]
        if self.provider == "openrouter":
            details = [*({"text": piece} for piece in _pieces(reply.reasoning)), {"signature": signature}]
            deltas[:0] = [{"reasoning_details": [{"type": "reasoning.text", "index": 0} | part]} for part in details]
        return Stream(
            [*_pieces(reply.text), *({"choices": [{"index": 0, "delta": delta}]} for delta in deltas)],
            finish="stop" if self.provider == "gemini" else reply.finish,
            reasoning="" if self.provider in ("ollama", "openrouter") else reply.reasoning,
        )

    async def _stream_response(self, response, body, reply):
        """Send a str, `Calls`, or a `Stream` of text and whole events, in the Responses format."""

        async def event(kind, **fields):
            await response.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode())

        async def add(item, *chunks):
            await event("response.output_item.added", item={"type": item["type"], "id": item["id"]})
            for chunk in chunks:
                await (event("response.output_text.delta", delta=chunk) if isinstance(chunk, str) else event(**chunk))
            await event("response.output_item.done", item=item)
            output.append(item)

        calls, output, number = getattr(reply, "calls", []), [], len(self.requests)
        if not isinstance(reply, Stream):
            reply = Stream(_pieces(reply.text if calls else reply))
        await event("response.created", response={"status": "in_progress", "output": []})
        secret = {"encrypted_content": f"sealed-{number}"} if body.get("include") else {}
        await add({"type": "reasoning", "id": f"rs_{number}", "summary": [], **secret})
        text = "".join(chunk for chunk in reply.chunks if isinstance(chunk, str))
        if reply.chunks:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            message = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
            await add(message | {"phase": "commentary" if calls else "final_answer"}, *reply.chunks)
        for name, arguments in calls:
            call_id = next(self._ids)
            call = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id}
            self._written[call["id"]] = f"rs_{number}"
            await add(call | {"name": name, "arguments": arguments})
        if reply.finish:
            usage = {
                "input_tokens": len(_prompt(body).split()),
                "input_tokens_details": {
                    "cached_tokens": 2,
                    "cache_write_tokens": 3 if "prompt_cache_breakpoint" in str(body["input"][-1]) else 0,
                },
                "output_tokens": len(text.split()) + 7,
                "output_tokens_details": {"reasoning_tokens": 7},
            }
            status = "completed" if reply.finish == "stop" else "incomplete"
            details = None if status == "completed" else {"reason": reply.finish}
            ended = {"status": status, "incomplete_details": details, "output": output, "usage": usage}
            await event(f"response.{status}", response=ended)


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


def _pieces(text, most=100):
    """Cut a text into pieces that split labels and tags, yet are few enough that a long reply stays quick."""
    size = max(5, len(text) // most)
    return [text[start : start + size] for start in range(0, len(text), size)]


def _prompt(body):
    messages = [{"content": body.get("system")}, *(body.get("messages") or body["input"])]
    contents = filter(None, (message.get("content") or message.get("output") for message in messages))
    return "\n".join(map(claude.read_text, contents))


def _error(message, param=None, code=None):
    return {"error": {"message": message, "type": "invalid_request_error", "param": param, "code": code}}


def _response(reply):
    if isinstance(reply, Raw):
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        return web.Response(body=body, headers={"Content-Type": reply.content_type})
    body = _error(reply.body) if isinstance(reply.body, str) else reply.body
    return web.json_response(body, status=reply.status, headers=reply.headers)
