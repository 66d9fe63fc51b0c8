"""When a conversation outgrows its share of the prompt, its oldest turns are folded into a rolling summary."""

from collections.abc import Sequence

from askhop.core.citations import strip_citations
from askhop.core.model import ModelRequest
from askhop.core.tokens import estimate_tokens, shorten
from askhop.engine import trimming
from askhop.engine.transcript import STEPS_TOKENS, Entry
from askhop.features.memory.recollection import share
from askhop.models import Model
from memory import conversations, turns
from memory.database import Database
from memory.turns import Turn
from strategies.prompts import DATA_ONLY, prompt, with_date

INSTRUCTIONS = f"""\
Bring the summary of a conversation up to date with its new turns. Keep names, numbers, decisions and open questions, \
and drop small talk. Write in the conversation's language. {DATA_ONLY}"""
WORDS = 0.025
"""The summary may have this many words for each token of the context."""


async def update_summary(database: Database, model: Model, turn: Turn, budget_tokens: int) -> None:
    """Fold the older half of a full conversation into its summary. Until it is full, this asks no model."""
    profile = (await model.profile()).within(budget_tokens)
    room = trimming.get_room(profile)
    async with database.read() as db:
        past = await turns.load_history(db, turn.conversation_id, turn.id + 1)
        entries = await trimming.outline(db, past.turns, profile, turn.asked_at)
        if not past.has_gap and not trimming.count_surplus(entries, room):
            return
        # A long job that is still running will join the conversation later, and must not count as summarised.
        running = [other.id - 1 for other in await turns.undelivered(db, turn.chat_key) if other.status == "pending"]
    count = max(trimming.count_surplus(entries, room // 2, trimming.MAX_SOURCES // 2), len(entries) // 4)
    through = min([min(entry.turn.id for entry in entries[count:]) - 1, *running])
    folded = [entry for entry in entries if entry.turn.id <= through]
    if not folded:
        return
    request = (
        f"Summary so far: {past.summary or '(none)'}\n\nNew turns:\n{_format(folded, profile.context_tokens // 2)}\n\n"
        f"Write the new summary, in at most {share(WORDS, profile.context_tokens)} words."
    )
    messages = with_date(prompt(INSTRUCTIONS, request), turn.day)
    reply = await model.complete(ModelRequest(messages, max_tokens=profile.stage_tokens))
    if reply.cut_short or not reply.text.strip():
        return  # The old summary stays, and the turns are folded in after a later answer.

    async with database.write(turn.memory_owner) as db:
        now = await conversations.get(db, turn.conversation_id)
        usable = [one for one in await turns.by_id(db, [e.turn.id for e in folded]) if not one.hidden_from_model]
        # Something may have been forgotten while the model wrote.
        if now and now.summary == past.summary and len(usable) == len(folded):
            await conversations.change(db, now.id, summary=reply.text, summarized_through=through)


def _format(entries: Sequence[Entry], tokens: int) -> str:
    lines = []
    for entry in entries:
        lines += [f"User: {entry.format_question()}", f"Assistant: {strip_citations(entry.turn.answer)}"]
        if entry.turn.has_acted:
            lines.append(entry.format_steps(STEPS_TOKENS))
    each = tokens if sum(map(estimate_tokens, lines)) <= tokens else tokens // len(lines)
    return "\n".join(shorten(line, each) for line in lines)
