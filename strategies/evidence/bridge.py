"""Searches for a whole question, and follows the best result one hop further. It calls no model."""

import re
from collections.abc import Iterable, Sequence

from askhop.core.context import Context
from askhop.core.records import Passage
from strategies.evidence.words import find_words

BRIDGE_NAMES = 5

_NAME = re.compile(r"[A-Z][\w-]+(?: [A-Z][\w-]+){0,4}")
# What follows a title's subject, as in "Mercury (planet)", "Paris, Texas" and "Ebro - Wikipedia".
_QUALIFIER = re.compile(r" \(|, | [-–|] ")


async def search_with_bridge(question: str, ctx: Context) -> list[Passage]:
    """The second hop of a question is seldom in its own results, since the question does not name its subject."""
    first = sort_named_first(question, (await ctx.use("search", question)).passages)
    if not first or not (query := _build_bridge_query(question, first[0])):
        return first
    further = [passage for passage in (await ctx.use("search", query)).passages if passage.source != first[0].source]
    second = sort_named_first(f"{question} {first[0].text}", further)
    return list(dict.fromkeys([*first[:2], *second[:2], *first, *second]))


def sort_named_first(text: str, passages: Iterable[Passage]) -> list[Passage]:
    """The engine's order, which knows more than we do, except that pages about what the text names lead."""
    named = find_named(text, passages := list(passages))
    return sorted(passages, key=lambda passage: passage not in named)


def find_named(text: str, passages: Sequence[Passage]) -> list[Passage]:
    """Those whose title's subject stands in the text, and not just inside another's: "York" in "New York"."""
    subjects = [_QUALIFIER.split(passage.source.title)[0].casefold() for passage in passages]
    if not (longest_first := sorted(filter(None, set(subjects)), key=len, reverse=True)):
        return []
    found = re.findall(rf"(?<![a-z])(?:{'|'.join(map(re.escape, longest_first))})(?![a-z])", text.casefold())
    return [passage for passage, subject in zip(passages, subjects, strict=True) if subject in found]


def _build_bridge_query(question: str, best: Passage) -> str:
    """What the question asks beyond the best passage, and the new names in that passage."""
    covered, known = find_words(f"{best.source.title} {best.text}"), find_words(f"{best.source.title} {question}")
    still_open = [word for word in re.findall(r"\w+", question)[:40] if find_words(word) - covered]
    names = [name for name in dict.fromkeys(_NAME.findall(best.text)) if find_words(name) - known]
    return " ".join([*still_open, *names[:BRIDGE_NAMES]]) if names else ""
