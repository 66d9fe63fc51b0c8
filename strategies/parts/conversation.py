"""A prompt that is the conversation itself, for strategies whose replies need no format."""

from dataclasses import replace

from askhop.core.context import Context
from askhop.core.records import Message


def format_conversation(instructions: str, question: str, ctx: Context, local_time: str = "") -> list[Message]:
    """All that changes from turn to turn is in the last message, so that a server can cache the rest."""
    history = [replace(message, optional=True) for message in ctx.history]
    request = "\n\n".join(filter(None, [local_time and f"(Local time: {local_time})", ctx.recalled, question]))
    return [Message("system", instructions), *history, Message("user", request, images=ctx.images)]
