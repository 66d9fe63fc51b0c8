"""The turns that leave the prompt are folded into a conversation's rolling summary."""

from askhop.core.model import ModelRequest
from askhop.core.tokens import shorten
from askhop.features.memory.recollection import RECENT_TURNS, SUMMARY, as_messages, fit_history, share
from askhop.models import Model
from memory import conversations, turns
from memory.database import Database
from memory.turns import Turn
from strategies.prompts import DATA_ONLY, prompt, with_date

INSTRUCTIONS = f"""\
Bring the summary of a conversation up to date with its new turns. Keep names, numbers, decisions and open questions, \
and drop small talk. Write one short paragraph, in the conversation's language. {DATA_ONLY}"""


async def update_summary(database: Database, model: Model, turn: Turn, budget_tokens: int) -> None:
    """Bring the summary up to date after a turn's answer is sent. This asks the model only once in several turns."""
    async with database.read() as db:
        past = await turns.load_history(db, turn.conversation_id, int(turn.position) + 1, 2 * RECENT_TURNS)
    profile = (await model.profile()).within(budget_tokens)
    context, shown = profile.context_tokens, len(fit_history(past.recent, profile)) // 2
    waiting = [earlier for earlier in past.recent if past.summarized_through < earlier.position <= turn.position]
    if len(waiting) <= shown:
        return
    # Half of those still shown go in too, so that the next few turns need no call.
    folded = waiting[shown // 2 :][::-1]
    each = context // 4 // len(folded)
    lines = (f"{m.role.capitalize()}: {shorten(m.content, each)}" for t in folded for m in as_messages(t))
    request = "\n".join([f"Summary so far: {past.summary or '(none)'}\n\nNew turns:", *lines])
    messages = with_date(prompt(INSTRUCTIONS, f"{request}\n\nWrite the new summary."), turn.day)
    reply = await model.complete(ModelRequest(messages, max_tokens=min(share(SUMMARY, context), 500)))

    async with database.write(turn.memory_owner) as db:
        now = await conversations.get(db, turn.conversation_id)
        usable = [t for t in await turns.by_id(db, [t.id for t in folded]) if not t.hidden_from_model]
        # Something may have been forgotten while the model wrote.
        if now and now.summary == past.summary and len(usable) == len(folded):
            await conversations.change(db, now.id, summary=reply.text, summarized_through=int(folded[-1].position))
