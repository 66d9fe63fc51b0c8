"""This module writes and reads Anthropic's Messages format, the only one in which Claude's prompts are cached."""

import json
from typing import Any

from askhop.core.model import ModelRequest, ToolSpec, Usage
from askhop.core.records import Message
from askhop.models.dialect import CACHE_CONTROL, Dialect, is_continued
from askhop.models.errors import ModelError
from askhop.models.past_calls import get_opaque_fields
from askhop.models.streaming import PartialCall, PartialReply, replayable_arguments

PATH = "/messages"
HEADERS = {"anthropic-version": "2026-10-21"}
_THINKING_BLOCKS = ("thinking", "redacted_thinking")


def build_body(request: ModelRequest, dialect: Dialect, *, thinking: bool) -> dict[str, Any]:
    body: dict[str, Any] = {
        "model": dialect.settings.name,
        "messages": _build_turns(request.messages),
        "stream": True,
        "temperature": dialect.settings.temperature,
        "thinking": {"type": "adaptive"} if thinking else None,
        "cache_control": CACHE_CONTROL if is_continued(request) else None,
    }
    if instructions := "\n\n".join(message.content for message in request.messages if message.role == "system").strip():
        mark = dialect.drop_refused({"cache_control": CACHE_CONTROL})
        body["system"] = [{"type": "text", "text": instructions, **mark}]
    # Earlier calls are refused in a request that defines no tools, so theirs are named, and forbidden.
    called = dict.fromkeys(call.name for message in request.messages for call in message.tool_calls)
    if tools := request.tools or [ToolSpec(name, "Not available now.", {"type": "object"}) for name in called]:
        body["tools"] = [{"name": t.name, "description": t.description, "input_schema": t.parameters} for t in tools]
        body["tool_choice"] = None if request.tools else {"type": "none"}
    # An operator's settings may be written for chat completions.
    extra = dict(dialect.settings.extra)
    output = {"effort": extra.pop("reasoning_effort", None)} | extra.pop("output_config", {})
    if request.output_schema and "json_schema" not in dialect.refused:
        output["format"] = {"type": "json_schema", "schema": _close_objects(request.output_schema)}
    body["output_config"] = dialect.drop_refused(output) or None
    return dialect.drop_refused(body) | {"max_tokens": request.max_tokens} | extra


def _close_objects(schema: Any) -> Any:
    """Forbid further properties in each object of a schema, since Anthropic takes no other kind."""
    if isinstance(schema, list):
        return [_close_objects(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    closed = {"additionalProperties": False} if schema.get("type") == "object" else {}
    return {key: _close_objects(part) for key, part in schema.items()} | closed


def _build_turns(messages: list[Message]) -> list[dict[str, Any]]:
    """Join neighbours of one role, since the results of parallel calls must share a message."""
    turns: list[dict[str, Any]] = []
    for message in messages:
        role, blocks = "assistant" if message.role == "assistant" else "user", _build_blocks(message)
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    return turns


def _build_blocks(message: Message) -> list[dict[str, Any]]:
    if message.role == "system":
        return []
    blocks = [_build_image(url) for url in message.images]
    if message.content.strip():  # A blank block is refused.
        blocks.append({"type": "text", "text": message.content})
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": message.tool_call_id, "content": blocks}]
    for call in message.tool_calls:
        arguments = json.loads(replayable_arguments(call.arguments))
        blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments})
    # Each block of thinking goes back to its place among the others.
    for position, block in get_opaque_fields(message).get("thinking", []) if blocks else []:
        blocks.insert(min(position, len(blocks) - 1), block)
    return blocks


def _build_image(url: str) -> dict[str, Any]:
    media_type, _, data = url.removeprefix("data:").partition(";base64,")
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def read_event(reply: PartialReply, event: Any) -> None:
    """Take in one event of a stream."""
    match event.get("type"):
        case "message_start":
            _read_usage(reply, event["message"]["usage"])
        case "content_block_start":
            _start_block(reply, event["content_block"])
        case "content_block_delta":
            _read_delta(reply, event["delta"])
        case "message_delta":
            reason = event["delta"].get("stop_reason") or ""
            reply.finish_reason = "length" if reason == "max_tokens" else reason
            _read_usage(reply, event["usage"])
            reply.reported_usage = _count_tokens(reply.usage_fields)
            if reason == "refusal" and not reply.pieces:
                raise ModelError(400, {"code": "content_policy", "message": "The model declined to answer this."})


def _start_block(reply: PartialReply, block: dict[str, Any]) -> None:
    if block["type"] == "tool_use":
        reply.calls.append(PartialCall(block["id"], block["name"]))
    elif block["type"] == "text":
        reply.add_text(("\n\n" if reply.pieces else "") + block["text"])
    elif block["type"] in _THINKING_BLOCKS:
        thoughts = reply.opaque.setdefault("thinking", [])
        thoughts.append([len(thoughts) + bool(reply.pieces) + len(reply.calls), block])


def _read_delta(reply: PartialReply, delta: dict[str, Any]) -> None:
    match delta["type"]:
        case "text_delta":
            reply.add_text(delta["text"])
        case "input_json_delta" if reply.calls:
            reply.calls[-1].pieces.append(delta["partial_json"])
        case "thinking_delta":
            reply.opaque["thinking"][-1][1]["thinking"] += delta["thinking"]
            reply.thinking_characters += len(delta["thinking"])
        case "signature_delta":
            reply.opaque["thinking"][-1][1]["signature"] = delta["signature"]


def _read_usage(reply: PartialReply, usage: dict[str, Any]) -> None:
    reply.usage_fields |= {name: value for name, value in usage.items() if value}


def _count_tokens(usage: dict[str, Any]) -> Usage:
    """Return the usage in our terms. Anthropic leaves what its cache read and wrote out of the input."""
    cached, written = usage.get("cache_read_input_tokens", 0), usage.get("cache_creation_input_tokens", 0)
    thinking = usage.get("output_tokens_details", {}).get("thinking_tokens", 0)
    read = usage.get("input_tokens", 0) + cached + written
    return Usage(read, usage.get("output_tokens", 0), cached, thinking, written)
