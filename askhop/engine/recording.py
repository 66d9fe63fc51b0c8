"""This module turns a reply's tool calls and their results into the round that the transcript stores."""

from collections.abc import Sequence
from dataclasses import replace

from askhop.core.citations import cited_numbers, renumber
from askhop.core.ledger import Ledger
from askhop.core.loose_json import parse_json
from askhop.core.records import Message, Observation
from askhop.core.tokens import size
from askhop.core.tool import Tool
from askhop.engine.toolkit import Toolkit
from memory.transcript import Round, RoundBody, ToolResult


def make_round(
    reply: Message, results: Sequence[Observation], messages: Sequence[Message], toolkit: Toolkit, ledger: Ledger
) -> Round:
    """Return a round that holds no source's number, so that it reads rightly whatever is trimmed before it.

    `messages` are the `results` as the model reads them.
    """
    numbers = sorted(number for number in cited_numbers(reply.content) if number <= len(ledger.sources))
    text = renumber(reply.content, {old: new for new, old in enumerate(numbers, 1)}.get) if numbers else reply.content
    tools: list[Tool] = []
    stored = []
    for call, found, message in zip(reply.tool_calls, results, messages, strict=True):
        tool = toolkit.find(call.name)
        if tool and (found.uncertain or not found.failed):
            tools.append(tool.for_call(parse_json(call.arguments)))
        if found.failed or not tool:
            stored.append(ToolResult(Observation(found.text, failed=True)))
            continue
        private_to = tool.server if tool.private or found.from_files else None
        stored.append(ToolResult(_keep_shown(found), tool.output, private_to, message.images))
    return Round(
        calls=reply.tool_calls,
        tokens=size([replace(reply, tool_calls=()), *messages]),
        has_acted=any(not tool.read_only for tool in tools),
        is_from_memory=any(found.quotes_memory for found in results),
        body=RoundBody(text, tuple(ledger.sources[n - 1] for n in numbers), reply.opaque, tuple(stored)),
    )


def _keep_shown(found: Observation) -> Observation:
    """Keep only what the model read of a result, and that once."""
    if not found.shown:
        return Observation(found.text)
    return Observation("", tuple(found.shown_passages), shown=tuple(range(len(found.shown))), note=found.note)
