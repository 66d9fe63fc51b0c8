"""This module writes and reads OpenAI's Responses format. The server stores nothing, so reasoning is sent back."""

from typing import Any

from askhop.core.model import ModelRequest
from askhop.core.records import Message
from askhop.models.dialect import Dialect
from askhop.models.errors import ModelError
from askhop.models.past_calls import get_opaque_fields
from askhop.models.streaming import PartialCall, PartialReply, replayable_arguments

PATH = "/responses"


def build_body(request: ModelRequest, dialect: Dialect, *, thinking: bool) -> dict[str, Any]:
    messages = dialect.place_instructions(request.messages)
    body: dict[str, Any] = {
        "model": dialect.settings.name,
        "input": [item for m in messages for item in _build_items(m, dialect, dialect.cache_mark(m, request))],
        "stream": True,
        "store": False,
        "include": ["reasoning.encrypted_content"],
        "temperature": dialect.settings.temperature,
        "max_output_tokens": request.max_tokens,
        **dialect.cache_fields(request),
    }
    if request.tools:
        # Strict is the default here, and would make every optional argument required.
        body["tools"] = [{"type": "function", **vars(tool), "strict": False} for tool in request.tools]
    if request.output_schema and (kind := dialect.schema_format(messages)):
        schema = {"name": "reply", "schema": request.output_schema, "strict": False} if kind == "json_schema" else {}
        body["text"] = {"format": {"type": kind, **schema}}
    # An operator's settings may be written for chat completions.
    extra = dict(dialect.settings.extra)
    if effort := extra.pop("reasoning_effort", None):
        extra["reasoning"] = {"effort": effort}
    thinking_off = {} if thinking else {"reasoning": {"effort": "none"}}
    return dialect.drop_refused(body) | extra | dialect.drop_refused(thinking_off)


def _build_items(message: Message, dialect: Dialect, mark: dict[str, Any]) -> list[dict[str, Any]]:
    if message.role != "assistant":
        images = [{"type": "input_image", "image_url": url, "detail": "auto"} for url in message.images]
        parts = [{"type": "input_text", "text": message.content, **mark}, *images]
        if message.role != "tool":
            return [{"role": message.role, "content": parts}]
        output = parts if images or mark else message.content
        return [{"type": "function_call_output", "call_id": message.tool_call_id, "output": output}]
    calls = [
        {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": replayable_arguments(call.arguments),
        }
        for call in message.tool_calls
    ]
    written: list[dict[str, Any]] = get_opaque_fields(message).get("items", [])
    # Reasoning goes back with the very items that followed it, unless it came as a bare id, which nothing stored.
    kept = all(item.get("encrypted_content") or item.get("content") for item in written if item["type"] == "reasoning")
    if (
        written
        and kept
        and (calls or message.content)
        and _summarise(written) == (message.content.split(), _summarise(calls)[1])
    ):
        return written
    phase = dialect.drop_refused({"phase": "commentary" if calls else "final_answer"})
    return [{"role": "assistant", "content": message.content, **phase}, *calls] if message.content else calls


def _summarise(items: list[dict[str, Any]]) -> tuple[list[str], list[object]]:
    """Return the words and calls of some items, to tell whether a message still says what the model wrote."""
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    calls: list[object] = [
        (item["call_id"], item.get("arguments")) for item in items if item["type"] == "function_call"
    ]
    return " ".join(part.get("text", "") for part in parts).split(), calls


def read_event(reply: PartialReply, event: Any) -> None:
    """Take in one event of a stream, or the whole answer of a server that does not stream."""
    match event.get("type"):
        case "response.output_text.delta" | "response.refusal.delta":
            reply.add_text(event["delta"])
        case "response.reasoning_text.delta" | "response.reasoning_summary_text.delta":
            reply.thinking_characters += len(event["delta"])
        case "response.output_item.added" if event["item"]["type"] == "message" and reply.pieces:
            reply.add_text("\n\n")
        case "response.output_item.done":
            _read_item(reply, event["item"])
        case "response.completed" | "response.incomplete" | "response.failed":
            _read_response(reply, event["response"])
        case "error":
            raise ModelError(200, event)
        case None:
            _read_response(reply, event)


def _read_item(reply: PartialReply, item: dict[str, Any]) -> None:
    if item["type"] == "function_call":
        reply.calls.append(PartialCall(item["call_id"], item["name"], [item.get("arguments") or ""]))
    elif item["type"] == "message" and not reply.pieces:
        for part in item["content"]:
            reply.add_text(part.get("text") or part.get("refusal") or "")
    reply.opaque.setdefault("items", []).append(item)


def _read_response(reply: PartialReply, response: dict[str, Any]) -> None:
    reply.report_usage(response.get("usage") or {}, "input_tokens", "output_tokens")
    if response.get("error") or response["status"] == "failed":
        raise ModelError(200, response.get("error") or "")
    if "items" not in reply.opaque:
        for item in response.get("output") or []:
            _read_item(reply, item)
    reason = (response.get("incomplete_details") or {}).get("reason") or response["status"]
    reply.finish_reason = {"completed": "stop", "max_output_tokens": "length"}.get(reason, reason)
