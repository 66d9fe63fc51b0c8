"""Answers one simple question from the web, with the sentence that says so."""

import re
from dataclasses import dataclass

from strategies.citations import CITATION
from strategies.context import Context
from strategies.evidence import listed, read_pages
from strategies.prompts import DATA_ONLY, IN_THEIR_LANGUAGE, example, prompt
from strategies.records import Passage
from strategies.support import Support, find_support
from strategies.survey import named_first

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

REPHRASE = "A web search for the question found nothing. Write a different, shorter query for it, and nothing else."

REPHRASE_EXAMPLES = example("In which town did the engineer Ines Varga die?", "Ines Varga engineer biography death")

_UNKNOWN = re.compile(
    r"^\W*(unknown|not (known|found|stated|mentioned)|i (do not|don't) know|未知|不知道|不详)"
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
    """Try the pages that the asker `linked`, the search results, the pages behind those, and one other query."""
    shown: list[Passage] = []
    unsupported = error = ""
    results: list[Passage] = []
    for attempt in ("linked", "results", "pages", "rephrased"):
        if attempt == "linked":
            candidates = ctx.rank(question, linked)
        elif attempt == "results":
            search = await ctx.use("search", question)
            candidates = results = named_first(question, search.passages)
            error = search.text if search.failed else ""
        elif attempt == "pages":
            urls = list(dict.fromkeys(passage.source.url for passage in results if passage.source.url))
            candidates = ctx.rank(question, await read_pages(urls[:PAGES], ctx)) + results
        elif error or unsupported:
            break
        else:
            query = await ctx.ask(prompt(REPHRASE, question, REPHRASE_EXAMPLES), max_tokens=40)
            candidates = list((await ctx.use("search", query.partition("\n")[0].strip(' "'))).passages)
        if best := [passage for passage in candidates[: 2 * PASSAGES] if passage not in shown][:PASSAGES]:
            shown += best
            answer = await _read(question, best, ctx)
            if answer and (support := find_support(question, answer, best)):
                return Finding(answer, support, tuple(shown))
            unsupported = unsupported or answer
    return Finding(unsupported, passages=tuple(shown), error=error)


async def _read(question: str, passages: list[Passage], ctx: Context) -> str:
    request = f"{listed(passages)}\n\nQuestion: {question}"
    reply = await ctx.ask(prompt(READ, request, READ_EXAMPLES), max_tokens=120, stop=lambda text: "\n\n" in text)
    answer = CITATION.sub("", reply.partition("\n\n")[0]).strip()
    return "" if _UNKNOWN.search(answer) else answer
