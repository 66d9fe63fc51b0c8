"""A turn's tool calls: what may be sent, and what the turn learns from each result."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from askhop.core.json_values import as_text
from askhop.core.model import ModelRequest, Reply
from askhop.core.records import Observation
from askhop.core.strings import clip
from askhop.core.translator import Translator
from askhop.engine.privacy import PRIVATE_QUESTION, leaks_question
from askhop.features.documents.document_tool import find_task
from askhop.features.documents.whole_document import WholeDocumentTask
from askhop.features.schedules import scheduler as schedule_tools
from askhop.features.web.reader import find_url_to_read

if TYPE_CHECKING:
    from askhop.engine.turn_context import TurnContext

UNKNOWN_ADDRESS = (
    "Not opened: neither the user nor any page or search result gave this address. Use search to find the page."
)
# What these return was written by a model, or may have been.
_NOT_FETCHED = (*schedule_tools.NAMES, "python", "sql", "recall")
# With no passages, these only say that nothing was found.
_RETRIEVING = ("search", "read", "wikipedia", "document", "recall")


async def run_tool(
    ctx: "TurnContext", tool: str, arguments: str | Mapping[str, Any], *, from_model: bool
) -> Observation:
    async def run() -> Observation:
        url = find_url_to_read(arguments) if from_model and tool == "read" else ""
        if url and url not in ctx.addresses:
            return Observation(UNKNOWN_ADDRESS, failed=True)
        if leaks_question(tool, arguments, ctx.turn.question, ctx.past):
            return Observation(PRIVATE_QUESTION, failed=True)
        return await ctx.toolkit.use(tool, arguments)

    ctx.budget.check()
    found = await ctx.journal.run_or_replay(("tool", tool, arguments), Observation, run)
    _record_result(ctx, tool, arguments, found, from_model=from_model)
    return found


def _record_result(
    ctx: "TurnContext", tool: str, arguments: str | Mapping[str, Any], found: Observation, *, from_model: bool
) -> None:
    """Note what the turn now has: evidence, files, and addresses that the model may open. A replay does so too."""
    ctx.ledger.record(found.passages)
    ctx.scheduler.has_confirmed |= bool(found.confirmation)
    ctx.scheduler.saw_untrusted_text |= tool not in (*schedule_tools.NAMES, "python") and not found.failed
    if tool not in (*_RETRIEVING, *schedule_tools.NAMES) and found.text and not (found.passages or found.failed):
        call = as_text(arguments if isinstance(arguments, str) else list(arguments.values()))
        ctx.ledger.record_output(f"{tool}: {clip(' '.join(call.split()), 300)}", found.text)
    for file in found.files:
        ctx.attach(file)
    if not found.failed:
        ctx.used_tools.add(tool)
    if tool not in _NOT_FETCHED and not found.failed and (found.passages or tool not in _RETRIEVING):
        passages = () if tool == "document" else found.passages  # It can have millions of characters.
        written = [arguments] if isinstance(arguments, str) else map(str, arguments.values())
        ctx.addresses.add("\n".join(passage.source.url for passage in passages))
        ctx.addresses.add(
            "\n".join([found.text, *(passage.text for passage in passages)]), written=written if from_model else ()
        )


async def open_document(ctx: "TurnContext", arguments: str | Mapping[str, Any]) -> Observation:
    """With a goal and no part, a text that does not fit is gone through part by part."""
    found = await run_tool(ctx, "document", arguments, from_model=True)
    if not (request := find_task(arguments)) or not 0 < len(found.shown) < len(found.passages):
        return found
    calls = ctx.budget.limits.document_calls - ctx.budget.document_calls
    task = WholeDocumentTask(ctx, partial(_complete_part, ctx), calls, Translator(ctx.turn.language), *request)
    with ctx.budget.stop_clock():
        # The note's last line is about the part that would have been shown.
        found = await task.run(found.passages, found.note.rpartition("\n")[0])
    ctx.ledger.record(found.passages)
    for file in found.files:
        ctx.attach(file)
    ctx.read_in_parts |= task.is_complete
    return found


async def _complete_part(ctx: "TurnContext", request: ModelRequest) -> Reply:
    key = "model", request.messages, request.max_tokens
    reply = await ctx.journal.run_or_replay(key, Reply, lambda: ctx.model.complete(request))
    ctx.budget.add_document_call(reply.usage)
    ctx.used_fallback_model |= reply.used_fallback_model
    return reply
