"""This module makes the `search` and `wikipedia` tools, over any provider and any encyclopedia."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Annotated

from askhop.core.language import detect_query_language
from askhop.core.passages import split_passages
from askhop.core.records import Observation, Passage, Step
from askhop.core.sentences import split_sentences
from askhop.core.tool import Tool, ToolContext, ToolError
from askhop.core.tool_arguments import FromText
from askhop.core.tool_results import Goal, PartNumber, fit_passages
from askhop.features.web.search_provider import MAX_RESULT_LENGTH, Encyclopedia, Query, Recency, SearchProvider
from askhop.features.web.top_pages import TopPages

SEARCH = "Searches the web for facts and news."
WIKIPEDIA = "Opens a Wikipedia article, with its infobox and tables."
EXCERPTS_NOTE = "The top results have the passages of their pages that best fit the query. Read a page only for more."

MAX_QUERY = 400
MAX_TITLE = 200
SIMILAR_TITLES = 5
_TOKEN = re.compile(r"[-−]?\d+(?:[.,]\d+)*|[^\W\d_]+|[$£¥%\u20a0-\u20c0]")


def build_search_tools(
    provider: SearchProvider, encyclopedia: Encyclopedia, context: ToolContext, top_pages: TopPages | None = None
) -> list[Tool]:
    return [
        Tool(
            "search",
            SEARCH,
            partial(search, provider=provider, top_pages=top_pages, context=context),
            read_only=True,
            output="matches",
            step=lambda call: Step("follow_up", call["query"]),
            offer="first",
        ),
        Tool(
            "wikipedia",
            WIKIPEDIA,
            partial(open_article, encyclopedia=encyclopedia, context=context),
            read_only=True,
            output="source",
            step=lambda call: Step("wikipedia", call["title"]),
            offer="last",
        ),
    ]


async def search(
    query: Annotated[str, "a short question or a few keywords, about one thing"],
    recent: Annotated[Recency | None, "for news and the like only: how far back to look"] = None,
    *,
    provider: SearchProvider,
    top_pages: TopPages | None = None,
    context: ToolContext,
) -> Observation:
    if not (text := " ".join(query.split())):
        raise ToolError("Give some words to search for.")
    language = detect_query_language(text[:MAX_QUERY], context.language)
    results = await provider.search(Query(text[:MAX_QUERY], language, recent))
    notes = list(results.notes)
    if len(text) > MAX_QUERY:
        notes.append(f"Only the query's first {MAX_QUERY} characters were searched for.")
    if not results.passages:
        nothing = f"The search found nothing from the past {recent}." if recent else "The search found nothing."
        return Observation(" ".join([nothing, *notes]))
    if any(len(result.text) >= MAX_RESULT_LENGTH - 1 for result in results.passages):
        notes.append("Long results were shortened. Their pages have the rest.")
    pieces = [split_passages(result.text, result.source, result.date) for result in results.passages]
    excerpts = await top_pages.find_excerpts(text[:MAX_QUERY], results.passages) if top_pages else {}
    for position, excerpt in excerpts.items():
        result = results.passages[position]
        snippet = split_passages(_remove_repeats(result.text, excerpt), result.source, excerpt[0].date)
        pieces[position] = (*snippet, *excerpt)
    if excerpts:
        notes.append(EXCERPTS_NOTE)
    return await _fit_results(pieces, context.result_tokens, " ".join(notes))


def _remove_repeats(snippet: str, excerpt: Sequence[Passage]) -> str:
    """Return what a snippet has beyond its page's excerpt. Providers respace a page's words, and cut them with "…"."""
    page = _keep_words(" ".join(passage.text for passage in excerpt))
    fragments = [sentence for part in re.split(r"…|\.{3}", snippet) for sentence in split_sentences(part)]
    new = [fragment for fragment in fragments if _keep_words(fragment) not in page]
    return snippet if new == fragments else " … ".join(new)


def _keep_words(text: str) -> str:
    """Reduce a text to its words and figures. A figure is kept whole, so that 31 is not found in 310 or -31."""
    return "".join(f" {token} " if token[-1].isdigit() else token for token in _TOKEN.findall(text.casefold()))


async def _fit_results(pieces: list[tuple[Passage, ...]], tokens: int, note: str) -> Observation:
    whole = await fit_passages([piece for own in pieces for piece in own], tokens, note=note)
    if len(whole.shown) == len(whole.passages):
        return whole
    # The openings of all results come first, so that a long result does not crowd out those below it.
    openings_first = [piece for layer in zip_longest(*pieces) for piece in layer if piece]
    fitted = await fit_passages(openings_first, tokens, note=note)
    shown = sorted({whole.passages.index(piece) for piece in fitted.shown_passages})
    return replace(fitted, passages=whole.passages, shown=tuple(shown))


async def open_article(
    title: Annotated[str, "the article's title"],
    goal: Goal = "",
    part: PartNumber = 0,
    *,
    from_text: FromText,
    encyclopedia: Encyclopedia,
    context: ToolContext,
) -> Observation:
    title = normalize_title(title) if from_text else " ".join(title.split())
    if not title:
        raise ToolError("Give the title of an article.")
    similar: list[str] = []
    # A name says little about its language, so the question's edition comes first.
    for language in dict.fromkeys([context.language, detect_query_language(title, context.language)]):
        if not (article := await encyclopedia.load_article(title, language)):
            similar += [result.source.title for result in (await encyclopedia.search(Query(title, language))).passages]
            same = next((other for other in similar if other.casefold() == title.casefold()), None)
            article = await encyclopedia.load_article(same, language) if same else None
        if article:
            passages = await asyncio.to_thread(split_passages, article.text, article.source)
            return await fit_passages(passages, context.result_tokens, goal=goal, part=part, note=article.note)
    missing = f"Could not find [{title}]."
    others = "; ".join(list(dict.fromkeys(similar))[:SIMILAR_TITLES])
    return Observation(f"{missing} Similar: {others}" if others else missing)


def normalize_title(title: str) -> str:
    """Take off the quotes and brackets in which a model that writes text puts a title."""
    return " ".join(title.replace("_", " ").split()).strip('[]"“”《》')[:MAX_TITLE]
