"""Chooses what a turn is told of the past, within a token budget."""

from dataclasses import dataclass

from askhop.tokens import estimate, shorten
from memory import conversations, turns
from memory.database import Database
from memory.turns import Question, Turn
from strategies.citations import renumber
from strategies.records import Message

RECENT_TURNS = 12


@dataclass(frozen=True)
class Recollection:
    history: tuple[Message, ...] = ()
    recalled: str = ""


async def recollect(database: Database, turn: Turn, context: int) -> Recollection:
    async with database.read() as db:
        conversation = await conversations.get(db, turn.conversation_id)
        recent = await turns.leading_up(db, conversation, turn.id, RECENT_TURNS) if conversation else []
    return Recollection(_verbatim(recent, context // 4))


def asked(question: Question, quote_tokens: int) -> str:
    """A question as the model reads it: after what it quotes and, in a group, with its speaker."""
    text = f"{question.speaker}: {question.question}" if question.scope.startswith("group:") else question.question
    if not question.quoted:
        return text
    return f'About this text:\n"""\n{shorten(question.quoted, quote_tokens)}\n"""\n{text}'


def _verbatim(newest_first: list[Turn], tokens: int) -> tuple[Message, ...]:
    history: list[Message] = []
    longest = tokens * 2 // 5
    for turn in newest_first:
        # Old citation marks would point at the new turn's sources.
        answer = renumber(turn.answer, lambda _: None) if turn.sources else turn.answer
        pair = [Message("user", shorten(asked(turn, 100), longest)), Message("assistant", shorten(answer, longest))]
        tokens -= sum(estimate(message.content) for message in pair)
        if tokens < 0:
            break
        history[:0] = pair
    return tuple(history)
