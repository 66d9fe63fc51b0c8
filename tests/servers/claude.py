"""This part of the model server speaks Anthropic's Messages format, with its refusals, thinking and cache."""

import hashlib
import json
import re

PARAMETERS = {
    *("model", "messages", "max_tokens", "stream", "system", "temperature", "thinking"),
    *("tools", "tool_choice", "cache_control", "output_config"),
}


def read_text(content):
    """Return the text of a message's content, in any of the formats."""
    if isinstance(content, str):
        return content
    return "\n".join(filter(None, (read_text(part.get("text") or part.get("content") or "") for part in content)))


class Claude:
    """Claude signs its thinking together with the instructions, and caches the start of a prompt up to a mark."""

    def __init__(self):
        self._cache = set()

    def faults(self, body):
        """Yield each reason to answer 400."""
        for name in body.keys() - PARAMETERS:
            yield f"{name}: Extra inputs are not permitted"
        if "max_tokens" not in body:
            yield "max_tokens: Field required"
        if "temperature" in body:
            yield "`temperature` is deprecated for this model."
        if "thinking" in body and "haiku-4" in body["model"]:
            yield "adaptive thinking is not supported on this model"
        if (form := body.get("output_config", {}).get("format")) and form["schema"].get("additionalProperties", True):
            yield "output_config.format.schema: For 'object' type, 'additionalProperties' must be set to false"
        for i, tool in enumerate(body.get("tools", [])):
            if tool["input_schema"].keys() & {"oneOf", "anyOf", "allOf"}:
                yield f"tools.{i}.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top"
        waiting, seen = [], set()
        for i, message in enumerate(body["messages"]):
            blocks = message["content"]
            if message["role"] != ("user", "assistant")[i % 2] or not blocks:
                yield f"messages.{i}: roles must alternate, and content must not be empty"
            if [block.get("tool_use_id") for block in blocks[: len(waiting)]] != waiting:
                yield f"messages.{i}: `tool_use` ids were found without `tool_result` blocks immediately after"
            if sum(block["type"] == "tool_result" for block in blocks) > len(waiting):
                yield f"messages.{i}: unexpected `tool_use_id` found in `tool_result` blocks"
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
            if waiting and "tools" not in body:
                yield "Requests which include `tool_use` or `tool_result` blocks must define `tools`."
            if seen & set(waiting) or not all(re.fullmatch(r"[a-zA-Z0-9_-]+", name) for name in waiting):
                yield f"messages.{i}: `tool_use` ids must be unique, and match the pattern"
            seen.update(waiting)
            for block in blocks:
                if block["type"] == "text" and not block["text"].strip():
                    yield "messages: text content blocks must be non-empty"
                if block["type"] == "thinking" and block["signature"] != _sign(body, block["thinking"]):
                    yield f"messages.{i}.content.0: Invalid `signature` in `thinking` block"

    async def stream(self, response, body, reply, ids):
        """Send a str, `Calls`, or a `Stream` of text and whole events."""

        async def event(kind, **fields):
            await response.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode())

        async def block(start, *deltas):
            index = next(indexes)
            await event("content_block_start", index=index, content_block=start)
            for delta in deltas:
                await (event(**delta) if "kind" in delta else event("content_block_delta", index=index, delta=delta))
            await event("content_block_stop", index=index)

        indexes, calls, thought = iter(range(100)), getattr(reply, "calls", []), getattr(reply, "reasoning", "")
        chunks = getattr(reply, "chunks", [*filter(None, [getattr(reply, "text", reply)])])
        await event("message_start", message={"role": "assistant", "content": [], "usage": self._count(body)})
        await event("ping")
        if thought and "thinking" in body:
            await block(
                {"type": "thinking", "thinking": "", "signature": ""},
                *({"type": "thinking_delta", "thinking": piece} for piece in (thought[:3], thought[3:])),
                {"type": "signature_delta", "signature": _sign(body, thought)},
            )
        if chunks:
            deltas = ({"type": "text_delta", "text": chunk} if isinstance(chunk, str) else chunk for chunk in chunks)
            await block({"type": "text", "text": ""}, *deltas)
        for name, arguments in calls:
            deltas = ({"type": "input_json_delta", "partial_json": p} for p in ("", arguments[:4], arguments[4:]))
            await block({"type": "tool_use", "id": next(ids), "name": name, "input": {}}, *deltas)
        if finish := getattr(reply, "finish", "stop"):
            reason = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens"}.get(finish, finish)
            usage = {"input_tokens": None, "output_tokens": 9, "output_tokens_details": {"thinking_tokens": 7}}
            await event("message_delta", delta={"stop_reason": reason}, usage=usage)
            await event("message_stop")

    def _count(self, body):
        """Count a word as a token. The input leaves out what the cache read and wrote."""
        parts = [{"content": body.get("system", "")}, *body["messages"]]
        starts = [json.dumps([body.get("tools"), *parts[: i + 1]]) for i in range(len(parts))]
        sizes = [len(read_text(part["content"]).split()) for part in parts]
        marked = len(parts) if "cache_control" in body else int("cache_control" in str(body.get("system")))
        known = max((i + 1 for i in range(marked) if starts[i] in self._cache), default=0)
        self._cache.update(starts[:marked][-1:])
        return {
            "cache_read_input_tokens": sum(sizes[:known]),
            "cache_creation_input_tokens": sum(sizes[known:marked]),
            "input_tokens": sum(sizes[marked:]),
            "output_tokens": 1,
        }


def _sign(body, thought):
    return "signed-" + hashlib.sha256(json.dumps([body.get("system"), thought]).encode()).hexdigest()[:8]
