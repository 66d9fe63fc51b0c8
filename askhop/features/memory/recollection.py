"""This module chooses what a turn is told of the past, within the model's profile."""

from collections.abc import Iterable
from dataclasses import replace

from askhop.core.citations import replace_marks, strip_citations
from askhop.core.model import ModelProfile
from askhop.core.pictures import put_into_words
from askhop.core.records import Message
from askhop.core.strings import find_urls
from askhop.core.tokens import estimate_tokens, shorten
from askhop.engine.prompt_memory import PromptMemory, question_with_quote
from askhop.features.memory.memory_search import MemorySearch
from askhop.features.research import report_writing
from memory import turn_files, turns
from memory.turns import Turn

RECENT_TURNS = 50
# Each picture is paid for again in every call.
PICTURE_TURNS = 5
# Shares of the model's context. Beyond this size, more that was not asked for costs more than it helps.
USEFUL_CONTEXT = 24_000
SUMMARY, LAST_STEPS, FACTS, RECALL = 0.06, 0.08, 0.05, 0.13


async def recollect(search: MemorySearch, turn: Turn, profile: ModelProfile, files: PromptMemory) -> PromptMemory:
    """Load the conversation so far and what memory holds on the question. `files` is what the prompt has already."""
    replaced, context = turn.options.replaces, profile.context_tokens
    async with search.database.read() as db:
        past = await turns.load_history_before(db, turn, RECENT_TURNS)
    # Starting where the summary ends keeps the prompt's start the same from turn to turn, for the server's cache.
    history = fit_history(past.recent, replace(profile, context_tokens=context - estimate_tokens(files.recalled)))
    recent = past.recent[: len(history) // 2]
    is_cut = bool(recent) and [m.content for m in history[-2:]] != [m.content for m in as_messages(recent[0])]
    async with search.database.read() as db:
        pictures = await turn_files.load_pictures(db, recent[:PICTURE_TURNS] if profile.is_agentic else [])
    for age, earlier in enumerate(recent):
        asked = history[position := -2 * (age + 1)]
        if earlier.id in pictures:
            history[position] = replace(asked, images=pictures[earlier.id], alt_text=earlier.description)
        elif earlier.has_pictures:
            history[position] = replace(asked, content=put_into_words(asked.content, earlier.description))

    found = await search.find(turn.question, known=[*replaced, *(earlier.id for earlier in recent)])
    opened = [passage.text for document in files.documents for passage in document.passages]
    # A small model would count in a table's stray rows, and not query it.
    tables = [document.name for document in files.documents if document.has_tables and not profile.sizes.table_share]
    repeated = tuple(one.text for one in found.passages if one.text in opened or one.source.title in tables)
    sections = {
        "What the user told you to remember": _take_within(found.facts, share(FACTS, context)),
        "From earlier conversations and the user's documents, in case it helps": _take_within(
            (line for line in found.lines if not line.endswith(repeated)), share(RECALL, context)
        ),
        "Summary of this conversation's older turns": [shorten(past.summary, share(SUMMARY, context))]
        if past.summary
        else [],
        "The steps behind your last answer": _describe_steps(recent[0], share(LAST_STEPS, context)) if recent else [],
        "The sources of your last answer": _take_within(_list_sources(recent[:1]), share(LAST_STEPS, context)),
        "This is a group chat. The next message is from": [turn.speaker]
        if turn.memory_owner.startswith("group:")
        else [],
    }
    recalled = "\n\n".join("\n".join([f"{heading}:", *lines]) for heading, lines in sections.items() if lines)
    passages = tuple(passage for passage in found.passages if passage.text in recalled)
    addresses = find_urls("\n".join([*found.facts, *(p.text for p in passages), *_list_sources(recent)]), bare=True)
    return PromptMemory(tuple(history), recalled, passages, (), (), tuple(addresses), tuple(found.instructions), is_cut)


def share(part: float, context: int) -> int:
    return int(part * min(context, USEFUL_CONTEXT))


def as_messages(turn: Turn) -> list[Message]:
    """Word a past turn as two messages. In a group, the first says who spoke."""
    speaker = f"{turn.speaker}: " if turn.memory_owner.startswith("group:") else ""
    # Old citation marks would point at the new turn's sources.
    answer = strip_citations(turn.answer) if turn.sources else turn.answer
    if turn.route == report_writing.ROUTE and turn.sources:
        # A follow-up may ask where a claim is from, or need more of that page.
        named = replace_marks(turn.answer, lambda number: f" (source {number})")
        answer = "\n".join([named, "", "Sources:", *_list_sources([turn])])
    return [Message("user", speaker + question_with_quote(turn)), Message("assistant", answer)]


def fit_history(newest_first: list[Turn], profile: ModelProfile) -> list[Message]:
    """Return the latest turns that fit whole, oldest first. The very last is shortened if it must be."""
    history: list[Message] = []
    room = int(profile.context_tokens * profile.sizes.history_share)
    for turn in newest_first[:RECENT_TURNS]:
        question, answer = as_messages(turn)
        if (size := estimate_tokens(question.content) + estimate_tokens(answer.content)) > room:
            if history:
                break
            answer = replace(
                answer, content=shorten(answer.content, max(room - estimate_tokens(question.content), room // 2))
            )
            return [
                replace(question, content=shorten(question.content, room - estimate_tokens(answer.content))),
                answer,
            ]
        room -= size
        history[:0] = question, answer
    return history


def _describe_steps(turn: Turn, tokens: int) -> list[str]:
    lines = (f"Step {step.number}: {step.text} {step.result}" for step in turn.steps)
    return [shorten(line.strip(), tokens // len(turn.steps)) for line in lines]


def _list_sources(answered: list[Turn]) -> list[str]:
    return [f"{n}. {s.title} {s.url}".strip() for turn in answered for n, s in enumerate(turn.sources, 1)]


def _take_within(lines: Iterable[str], tokens: int) -> list[str]:
    kept = []
    for line in lines:
        if estimate_tokens(line) <= tokens:
            tokens -= estimate_tokens(line)
            kept.append(line)
    return kept
