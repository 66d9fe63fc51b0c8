"""This module turns the messages of a turn's tool calls into the rounds that the transcript stores."""

from collections.abc import Sequence
from dataclasses import replace

from askhop.core.citations import cited_numbers, renumber
from askhop.core.ledger import Ledger
from askhop.core.records import Message, Observation
from askhop.core.tokens import size
from askhop.core.tool import Tool
from memory.transcript import Round, RoundBody, ToolResult


def make_round(
    reply: Message, results: Sequence[Message], ledger: Ledger, observed: Sequence[tuple[Tool, Observation]]
) -> Round:
    """Return a round that holds no source's number, so that it reads rightly whatever is trimmed before it.

    `observed` are the turn's tool results, among which each message's passages are found.
    """
    numbers = sorted(number for number in cited_numbers(reply.content) if number <= len(ledger.sources))
    text = renumber(reply.content, {old: new for new, old in enumerate(numbers, 1)}.get) if numbers else reply.content
    known = set(ledger.sources)
    shown = [pair for pair in observed if all(passage.source in known for passage in pair[1].shown_passages)]
    by_text = {ledger.present(found): (tool, found) for tool, found in shown}
    tools, stored = [], []
    for message in results:
        tool, found = by_text.get(message.content, (None, Observation(message.content, failed=True)))
        if not tool:
            stored.append(ToolResult(found))
            continue
        tools.append(tool)
        private_to = tool.server if tool.private else None
        stored.append(ToolResult(_keep_shown(found), tool.output, private_to, message.images))
    return Round(
        calls=reply.tool_calls,
        tokens=size([replace(reply, tool_calls=()), *results]),
        has_acted=any(not tool.read_only for tool in tools),
        is_from_memory=any(tool.quotes_memory for tool in tools),
        body=RoundBody(text, tuple(ledger.sources[n - 1] for n in numbers), reply.opaque, tuple(stored)),
    )


def _keep_shown(found: Observation) -> Observation:
    """Keep only what the model read of a result, and that once."""
    if not found.shown:
        return Observation(found.text)
    return Observation("", tuple(found.shown_passages), shown=tuple(range(len(found.shown))), note=found.note)
