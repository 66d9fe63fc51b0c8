"""Answers one simple question from the web, with the sentence that says so."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from strategies.context import Context
from strategies.evidence.answers import listed, read_pages
from strategies.evidence.citations import CITATION
from strategies.evidence.rules import Support, find_support, is_about
from strategies.evidence.survey import named_first
from strategies.parts.prompts import DATA_ONLY, IN_THEIR_LANGUAGE, example, prompt
from strategies.records import Passage

PASSAGES = 2
PAGES = 2

READ = f"""\
Answer the question in one short sentence, using only the passages. Copy names and numbers as they stand. \
Where passages disagree, trust the newest. If they do not say, reply: Unknown. {IN_THEIR_LANGUAGE} {DATA_ONLY}"""

READ_EXAMPLES = example(
    "[1] Tolle Bridge: The bridge opened in 1932. It was designed by Ines Varga.\n"
    "[2] Tolle: Tolle is a river port.\n\nQuestion: Who designed the Tolle Bridge?",
    "It was designed by Ines Varga.",
    "[1] Ines Varga: Ines Varga was an engineer.\n\nQuestion: Where did Ines Varga die?",
    "Unknown.",
)

STRICTLY = " Use only names and numbers from the passages."

REPHRASE = "A web search for the question found nothing. Write a different, shorter query for it, and nothing else."

REPHRASE_EXAMPLES = example("In which town did the engineer Ines Varga die?", "Ines Varga engineer biography death")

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


async def look_up(question: str, linked: list[Passage], ctx: Context) -> Finding:
    """Try `linked` pages and the user's own memory, then search results, the pages behind them, and another query."""
    reader = _Reader(question, ctx)
    own = (await ctx.use("recall", question)).passages if ctx.recalled else ()
    if found := await reader.read(ctx.rank(question, [*linked, *(p for p in own if is_about(question, p))])):
        return found
    search = await ctx.use("search", question)
    results = named_first(question, search.passages)
    if found := await reader.read(results):
        return found
    urls = list(dict.fromkeys(passage.source.url for passage in results if passage.source.url))
    if found := await reader.read(ctx.rank(question, await read_pages(urls[:PAGES], ctx)) + results):
        return found
    if not (search.failed or reader.unsupported):
        query = await ctx.ask(prompt(REPHRASE, question, REPHRASE_EXAMPLES), max_tokens=40)
        if found := await reader.read((await ctx.use("search", query.partition("\n")[0].strip(' "'))).passages):
            return found
    error = search.text if search.failed else ""
    return Finding(reader.unsupported, passages=tuple(reader.shown), error=error)


class _Reader:
    """Shows the model a few passages at a time, and checks its answer against them."""

    def __init__(self, question: str, ctx: Context) -> None:
        self._question, self._ctx = question, ctx
        self.shown: list[Passage] = []
        self.unsupported = ""

    async def read(self, ranked: Sequence[Passage]) -> Finding | None:
        best = [passage for passage in ranked[: 2 * PASSAGES] if passage not in self.shown][:PASSAGES]
        self.shown += best
        # With nothing new to read, an answer that failed the check still gets a second try.
        if not (best := best or (self.shown[:PASSAGES] if self.unsupported else [])):
            return None
        request = f"{listed(best)}\n\nQuestion: {self._question}{STRICTLY if self.unsupported else ''}"
        reply = await self._ctx.ask(prompt(READ, request, READ_EXAMPLES), max_tokens=120, stop=lambda t: "\n\n" in t)
        answer = CITATION.sub("", reply.partition("\n\n")[0]).strip()
        if not answer or _UNKNOWN.search(answer):
            return None
        if support := find_support(self._question, answer, [p for p in best if is_about(self._question, p)]):
            return Finding(answer, support, tuple(self.shown))
        self.unsupported = self.unsupported or answer
        return None
