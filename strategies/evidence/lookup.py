"""Answers one simple question from the web, with the sentence that says so."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from askhop.core.citations import strip_citations
from askhop.core.context import Context
from askhop.core.records import Passage
from askhop.core.sentences import split_sentences
from strategies.evidence.bridge import sort_named_first
from strategies.evidence.quotes import find_best_quote
from strategies.evidence.support import Support, find_support, is_about
from strategies.parts.limits import stage_tokens, take_within
from strategies.parts.prompts import DATA_ONLY, IN_THEIR_LANGUAGE, example, prompt

PASSAGES, SMALL_PASSAGES = 12, 2
PAGES, SMALL_PAGES = 3, 2

_READ = f"""\
using only the passages. Copy names and numbers as they stand. \
Where passages disagree, say who says what. If they do not say, reply: Unknown. {IN_THEIR_LANGUAGE} {DATA_ONLY}"""
READ = f"Answer the question directly, with all that bears on it, {_READ}"
SMALL_READ = f"Answer the question in one short sentence, {_READ}"

SMALL_READ_EXAMPLES = example(
    "[1] Tolle Bridge: The bridge opened in 1932. It was designed by Ines Varga.\n"
    "[2] Tolle: Tolle is a river port.\n\nQuestion: Who designed the Tolle Bridge?",
    "It was designed by Ines Varga.",
    "[1] Ines Varga: Ines Varga was an engineer.\n\nQuestion: Where did Ines Varga die?",
    "Unknown.",
)

STRICTLY = " Use only names and numbers from the passages."

REPHRASE = "A web search for the question found nothing. Write a different, shorter query for it, and nothing else."
WRITE_QUERY = "Write a short web search query for the question, and nothing else. Leave out whatever is private."

QUERY_EXAMPLES = example("In which town did the engineer Ines Varga die?", "Ines Varga engineer biography death")

_UNKNOWN = re.compile(
    r"^\W*(unknown(?! +\w)|not (known|found|stated|mentioned)|i (do not|don't) know|未知|不知道|不详)"
    r"|(passages?|text) (do|does)(n't| not) |no (information|mention)|(没有|未)(提到|提及|说明)",
    re.I,
)


@dataclass(frozen=True)
class Finding:
    answer: str = ""
    """Empty if nothing was found."""
    support: Support | None = None
    passages: tuple[Passage, ...] = ()
    """Those that were read."""
    error: str = ""
    """Why the search failed, if it did."""


async def look_up(question: str, linked: list[Passage], ctx: Context, *, private: bool = False) -> Finding:
    """Try `linked` pages and the user's own memory, then search results, the pages behind them, and another query.

    A `private` question is not sent to the web as it stands.
    """
    reader = _Reader(question, ctx)
    if found := await reader.read(ctx.rank(question, [*linked, *await recall_passages(question, ctx)])):
        return found
    search = await ctx.use("search", await write_query(question, ctx) if private else question)
    results = sort_named_first(question, search.passages)
    if found := await reader.read(results):
        return found
    urls = list(dict.fromkeys(passage.source.url for passage in results if passage.source.url))
    pages = await asyncio.gather(*(ctx.use("read", url) for url in urls[: SMALL_PAGES if ctx.profile.small else PAGES]))
    if found := await reader.read(ctx.rank(question, (p for page in pages for p in page.passages)) + results):
        return found
    if not (search.failed or reader.unsupported):
        again = await ctx.use("search", await write_query(question, ctx, REPHRASE))
        if found := await reader.read(again.passages):
            return found
    error = search.text if search.failed else ""
    return Finding(reader.unsupported, passages=tuple(reader.shown), error=error)


async def recall_passages(question: str, ctx: Context) -> list[Passage]:
    """What the user's own documents and facts hold on the question."""
    found = (await ctx.use("recall", question)).passages if ctx.recalled else ()
    return [passage for passage in found if not passage.is_conversation and is_about(question, passage)]


def says_unknown(answer: str) -> bool:
    """Only its first sentence counts: a longer answer may well go on to say what the passages leave open."""
    return not answer.strip() or bool(_UNKNOWN.search(split_sentences(answer)[0]))


async def write_query(question: str, ctx: Context, instructions: str = WRITE_QUERY) -> str:
    reply = await ctx.ask(prompt(instructions, question, QUERY_EXAMPLES), max_tokens=stage_tokens(ctx, 40))
    return reply.partition("\n")[0].strip(' "')


class _Reader:
    """Shows the model some passages at a time, and checks its answer against them."""

    def __init__(self, question: str, ctx: Context) -> None:
        self._question, self._ctx = question, ctx
        self.shown: list[Passage] = []
        self.unsupported = ""

    async def read(self, ranked: Sequence[Passage]) -> Finding | None:
        profile = self._ctx.profile
        count = SMALL_PASSAGES if profile.small else PASSAGES
        unread = [passage for passage in ranked[: 2 * count] if passage not in self.shown]
        # With nothing new to read, an answer that failed the check still gets a second try.
        best = take_within((unread or (self.shown if self.unsupported else []))[:count], profile.result_tokens)
        if not best:
            return None
        self.shown += best if unread else []
        answer = strip_citations(await self._ask(best)).strip()
        if says_unknown(answer):
            return None
        if support := self._find_support(answer, [passage for passage in best if is_about(self._question, passage)]):
            return Finding(answer, support, tuple(self.shown))
        self.unsupported = self.unsupported or answer
        return None

    async def _ask(self, passages: Sequence[Passage]) -> str:
        request = f"{_list_passages(passages)}\n\nQuestion: {self._question}{STRICTLY if self.unsupported else ''}"
        cap = stage_tokens(self._ctx, 120)
        if not self._ctx.profile.small:
            return await self._ctx.ask(prompt(READ, request), max_tokens=cap)
        messages = prompt(SMALL_READ, request, SMALL_READ_EXAMPLES)
        return (await self._ctx.ask(messages, max_tokens=cap, stop=lambda text: "\n\n" in text)).partition("\n\n")[0]

    def _find_support(self, answer: str, passages: Sequence[Passage]) -> Support | None:
        support = find_support(self._question, answer, passages)
        if support or self._ctx.profile.small or not passages:
            return support
        # The rules are too coarse to overrule a capable model. Its final answer is checked, claim by claim.
        return Support.of(find_best_quote(self._question, answer, passages), passages)


def _list_passages(passages: Iterable[Passage]) -> str:
    return "\n".join(
        f"[{number}] {passage.source.title}{f' ({passage.date})' if passage.date else ''}: {passage.text}"
        for number, passage in enumerate(passages, 1)
    )
