"""Chooses what a turn is told of the past, within a token budget."""

from collections.abc import Iterable
from dataclasses import dataclass

from askhop.remembering.search import MemorySearch
from askhop.text.tokens import estimate, shorten
from memory import conversations, turns
from memory.turns import Question, Turn
from strategies.evidence.citations import unmarked
from strategies.records import Message, Passage

RECENT_TURNS = 12
# Shares of the model's context. Beyond this size, more of the past costs more than it helps.
USEFUL_CONTEXT = 24_000
HISTORY, SUMMARY, LAST_STEPS, FACTS, RECALL = 0.2, 0.06, 0.08, 0.05, 0.13


@dataclass(frozen=True)
class PromptMemory:
    history: tuple[Message, ...] = ()
    recalled: str = ""
    passages: tuple[Passage, ...] = ()
    """Those of the user's documents that `recalled` quotes."""


async def load_prompt_memory(recall: MemorySearch, turn: Turn, context: int) -> PromptMemory:
    replaced = turn.options.replaces
    async with recall.database.read() as db:
        # A question that is asked again is told what led up to it the first time.
        first = (await turns.get(db, replaced[0]) if replaced else None) or turn
        conversation = await conversations.get(db, first.conversation_id)
        recent = await turns.leading_up(db, conversation, first.id, RECENT_TURNS) if conversation else []
    history = verbatim(recent, context)
    found = await recall.find(
        turn.question, known=[*replaced, *(earlier.id for earlier in recent[: len(history) // 2])]
    )
    earlier = _within(found.lines, share(RECALL, context))
    sections = {
        "What the user told you to remember": _within(found.facts, share(FACTS, context)),
        "From earlier conversations and the user's documents, in case it helps": earlier,
        "Summary of this conversation's older turns": [shorten(conversation.summary, share(SUMMARY, context))]
        if conversation and conversation.summary
        else [],
        "The steps behind your last answer": _steps(recent[0], share(LAST_STEPS, context)) if recent else [],
        "This is a group chat. The next message is from": [turn.speaker] if turn.scope.startswith("group:") else [],
    }
    recalled = "\n\n".join("\n".join([f"{heading}:", *lines]) for heading, lines in sections.items() if lines)
    return PromptMemory(history, recalled, tuple(p for p in found.passages if p.text in recalled))


def share(part: float, context: int) -> int:
    return int(part * min(context, USEFUL_CONTEXT))


def asked(question: Question, quote_tokens: int) -> str:
    """A question as the model reads it: after what it quotes."""
    if not question.quoted:
        return question.question
    return f'About this text:\n"""\n{shorten(question.quoted, quote_tokens)}\n"""\n{question.question}'


def exchange(turn: Turn, tokens: int) -> list[Message]:
    """A past turn in so many tokens a message. In a group it says who spoke."""
    speaker = f"{turn.speaker}: " if turn.scope.startswith("group:") else ""
    # Old citation marks would point at the new turn's sources.
    answer = unmarked(turn.answer) if turn.sources else turn.answer
    return [
        Message("user", speaker + shorten(asked(turn, tokens), tokens)),
        Message("assistant", shorten(answer, tokens)),
    ]


def verbatim(newest_first: list[Turn], context: int) -> tuple[Message, ...]:
    """As many of the latest turns as fit their share, oldest first."""
    history: list[Message] = []
    tokens = share(HISTORY, context)
    longest = tokens * 2 // 5
    for turn in newest_first[:RECENT_TURNS]:
        pair = exchange(turn, longest)
        tokens -= sum(estimate(message.content) for message in pair)
        if tokens < 0:
            break
        history[:0] = pair
    return tuple(history)


def _steps(turn: Turn, tokens: int) -> list[str]:
    steps = turn.steps
    lines = (f"Step {s.number}: {s.text} {s.result} {' '.join(source.url for source in s.sources)}" for s in steps)
    return [shorten(line.strip(), tokens // len(steps)) for line in lines]


def _within(lines: Iterable[str], tokens: int) -> list[str]:
    kept = []
    for line in lines:
        if estimate(line) <= tokens:
            tokens -= estimate(line)
            kept.append(line)
    return kept
