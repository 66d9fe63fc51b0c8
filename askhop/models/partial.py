"""A reply while it arrives, in terms that both wire formats share."""

import json
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from askhop.core.model import Usage
from askhop.core.records import ToolCall
from askhop.core.strings import sanitize_text
from askhop.core.tokens import estimate_tokens

# Any other reason for ending, known or not, means that the model was not done.
WHOLE = {"stop", "tool_calls", "function_call", "tool_use", "end_turn", "stop_sequence", "eos", "eos_token"}


@dataclass
class PartialCall:
    id: str = ""
    name: str = ""
    arguments: str = ""
    index: int | None = None
    opaque: dict[str, Any] = field(default_factory=dict)


@dataclass
class PartialReply:
    pieces: list[str] = field(default_factory=list)
    """The text, with any thinking that the model wrote inline."""
    thinking_characters: int = 0
    calls: list[PartialCall] = field(default_factory=list)
    opaque: dict[str, Any] = field(default_factory=dict)
    finish_reason: str = ""
    reported_usage: Usage | None = None
    fingerprint: str | None = None

    @property
    def raw_text(self) -> str:
        return sanitize_text("".join(self.pieces))

    @property
    def is_empty(self) -> bool:
        return not (self.pieces or self.thinking_characters or self.calls or self.reported_usage)

    def add_text(self, text: object) -> None:
        if not isinstance(text, str):
            raise TypeError(text)
        if text:
            self.pieces.append(text)

    def report_usage(self, usage: dict[str, Any], input_name: str, output_name: str) -> None:
        read, written = usage.get(input_name), usage.get(output_name)
        if read and written:
            cached = (usage.get(f"{input_name}_details") or {}).get("cached_tokens")
            thinking = (usage.get(f"{output_name}_details") or {}).get("reasoning_tokens")
            # Gemini's thinking shows only in the total.
            unlisted = max((usage.get("total_tokens") or 0) - read - written, 0)
            thinking = thinking or unlisted or min(self.thinking_characters // 4, written)
            cached = cached or usage.get("prompt_cache_hit_tokens") or 0
            self.reported_usage = Usage(int(read), int(written + unlisted), int(cached), int(thinking))

    def usage(self, prompt_tokens: int) -> Usage:
        """The server's own count, or an estimate where the stream ended without one."""
        if self.reported_usage:
            return self.reported_usage
        thinking = self.thinking_characters // 4
        written = estimate_tokens("".join([*self.pieces, *(call.name + call.arguments for call in self.calls)]))
        return Usage(prompt_tokens, written + thinking, thinking_tokens=thinking)

    def finish_calls(self, ids_in_use: Iterable[str]) -> tuple[ToolCall, ...]:
        """The calls, each with an id that no other call of the conversation has."""
        taken = {"", *ids_in_use}
        for call in self.calls:
            if call.id in taken:
                call.id = secrets.token_hex(5)[:9]  # Mistral takes no other length.
            taken.add(call.id)
        if opaque := {call.id: call.opaque for call in self.calls if call.opaque}:
            self.opaque["calls"] = opaque
        return tuple(
            ToolCall(sanitize_text(call.id), sanitize_text(call.name), sanitize_text(call.arguments).strip() or "{}")
            for call in self.calls
        )


def replayable_arguments(arguments: str) -> str:
    """A call's arguments as a JSON object, since servers refuse a conversation that holds anything else."""
    try:
        if isinstance(json.loads(arguments), dict):
            return arguments
    except (ValueError, RecursionError):
        pass
    return json.dumps({"invalid_json": arguments} if arguments.strip() else {})
