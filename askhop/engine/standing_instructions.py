"""This module puts the operator's and the person's standing instructions at the end of a system message."""

from collections.abc import Sequence
from dataclasses import replace

from askhop.core.records import Message

_FROM_OPERATOR = "Instructions from this bot's operator:"
_FROM_USER = "Standing instructions from the user, oldest first. Where two conflict, the later holds:"
_KEEP_FORMAT = "Follow these in all that the user will read. Any labels or format asked for above stay as they are."


def format_instructions(operators: str, users: Sequence[str]) -> str:
    """Word the standing instructions for a system message, or return "" if there are none."""
    parts = [_FROM_OPERATOR, operators.strip()] if operators.strip() else []
    parts += [_FROM_USER, *(f"- {text}" for text in users)] if users else []
    return "\n".join([*parts, _KEEP_FORMAT]) if parts else ""


def with_instructions(messages: Sequence[Message], instructions: str) -> list[Message]:
    if not instructions:
        return list(messages)
    if messages[0].role == "system":
        return [replace(messages[0], content=f"{messages[0].content}\n\n{instructions}"), *messages[1:]]
    return [Message("system", instructions), *messages]
