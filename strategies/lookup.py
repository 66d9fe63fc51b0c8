"""This module finds evidence: it answers one simple question, searches for a whole one, and reads links."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from askhop.core.citations import strip_citations
from askhop.core.context import Context
from askhop.core.records import Observation, Passage, Step
from askhop.core.sentences import split_sentences
from askhop.core.strings import find_urls
from askhop.core.terms import split_words
from strategies.evidence.quotes import find_best_quote
from strategies.evidence.support import Support, find_support, is_about
from strategies.evidence.words import find_words
from strategies.prompts import DATA_ONLY, IN_THEIR_LANGUAGE, example, prompt, take_within

FROM_PASSAGES = f"""\
using only the passages. Copy names and numbers as they stand. \
Where passages disagree, say who says what. If they do not say, reply: Unknown. {IN_THEIR_LANGUAGE} {DATA_ONLY}"""
READ = f"Answer the question directly, with all that bears on it, {FROM_PASSAGES}"
STRICTLY = " Use only names and numbers from the passages."

REPHRASE = "A web search for the question found nothing. Write a different, shorter query for it, and nothing else."
WRITE_QUERY = "Write a short web search query for the question, and nothing else. Leave out whatever is private."

QUERY_EXAMPLES = example("In which town did the engineer Ines Varga die?", "Ines Varga engineer biography death")

_UNKNOWN = re.compile(
    r"^\W*(unknown(?! +\w)|not (known|found|stated|mentioned)|i (do not|don't) know|未知|不知道|不详)"
    r"|(passages?|text) (do|does)(n't| not) |no (information|mention)|(没有|未)(提到|提及|说明)",
    re.I,
)

BRIDGE_NAMES = 5

_NAME = re.compile(r"[A-Z][\w-]+(?: [A-Z][\w-]+){0,4}")
# What follows a title's subject, as in "Mercury (planet)", "Paris, Texas" and "Ebro - Wikipedia".
_QUALIFIER = re.compile(r" \(|, | [-–|] ")


@dataclass(frozen=True)
class Finding:
    """A Finding is what came of looking up one question."""

    answer: str = ""
    """It is empty if nothing was found."""
    support: Support | None = None
    passages: tuple[Passage, ...] = ()
    """The passages that the model read."""
    error: str = ""
    """Why the search failed, if it did."""


class Lookup:
    """A Lookup answers one simple question. It shows the model a few passages at a time, and checks each answer."""

    passages_at_once = 12
    pages = 3

    def __init__(self, question: str, ctx: Context) -> None:
        self.question, self.ctx = question, ctx
        self._shown: list[Passage] = []
        self._unsupported = ""

    async def run(self, linked: list[Passage], *, private: bool = False) -> Finding:
        """Try `linked` pages and the user's own memory, then search results, the pages behind them, and another query.

        A `private` question is not sent to the web as it stands.
        """
        question, ctx = self.question, self.ctx
        own = select_own_passages(question, await recall(question, ctx))
        if found := await self._read(ctx.rank(question, [*linked, *own])):
            return found
        search = await ctx.call("search", await self.write_query() if private else question)
        results = _sort_named_first(question, search.passages)
        if found := await self._read(results):
            return found
        urls = list(dict.fromkeys(passage.source.url for passage in results if passage.source.url))
        pages = await asyncio.gather(*(ctx.use("read", url) for url in urls[: self.pages]))
        if found := await self._read(ctx.rank(question, (p for page in pages for p in page.passages)) + results):
            return found
        if not (search.failed or self._unsupported):
            again = await ctx.call("search", await self.write_query(REPHRASE))
            if found := await self._read(again.passages):
                return found
        return Finding(self._unsupported, passages=tuple(self._shown), error=search.text if search.failed else "")

    @property
    def query_tokens(self) -> int:
        return self.ctx.profile.stage_tokens

    async def write_query(self, instructions: str = WRITE_QUERY) -> str:
        reply = await self.ctx.ask(prompt(instructions, self.question, QUERY_EXAMPLES), max_tokens=self.query_tokens)
        return reply.partition("\n")[0].strip(' "')

    async def ask(self, request: str) -> str:
        """Have the model answer from the passages in the request."""
        return await self.ctx.ask(prompt(READ, request), max_tokens=self.ctx.profile.stage_tokens)

    def find_support(self, answer: str, passages: Sequence[Passage]) -> Support | None:
        """Find the sentence behind an answer, or else the nearest: the rules are too coarse to overrule the model."""
        support = find_support(self.question, answer, passages)
        if support or not passages:
            return support
        return Support.of(find_best_quote(self.question, answer, passages), passages)

    async def _read(self, ranked: Sequence[Passage]) -> Finding | None:
        count = self.passages_at_once
        unread = [passage for passage in ranked[: 2 * count] if passage not in self._shown]
        # With nothing new to read, an answer that failed the check still gets a second try.
        candidates = unread or (self._shown if self._unsupported else [])
        best = take_within(candidates[:count], self.ctx.profile.result_tokens)
        if not best:
            return None
        if unread:
            self._shown += best
        request = f"{_list_passages(best)}\n\nQuestion: {self.question}{STRICTLY if self._unsupported else ''}"
        answer = strip_citations(await self.ask(request)).strip()
        if says_unknown(answer):
            return None
        if support := self.find_support(answer, [passage for passage in best if is_about(self.question, passage)]):
            return Finding(answer, support, tuple(self._shown))
        self._unsupported = self._unsupported or answer
        return None


async def recall(question: str, ctx: Context) -> Observation:
    """Search the user's own memory, if the prompt shows that it holds anything."""
    return await ctx.use("recall", question) if ctx.recalled else Observation("")


def select_own_passages(question: str, recalled: Observation) -> list[Passage]:
    """Pick what the user's own documents and facts say on the question. An old answer is no evidence."""
    return [passage for passage in recalled.passages if not passage.is_conversation and is_about(question, passage)]


def may_hold_files(recalled: Observation, ctx: Context) -> bool:
    """Say whether memory gave a part of one of the user's files, or could not be asked."""
    facts = ctx.say("memory.source")
    return recalled.failed or any(not (p.is_conversation or p.source.title == facts) for p in recalled.passages)


def says_unknown(answer: str) -> bool:
    """Say whether an answer opens by giving up. A longer one may well go on to say what the passages leave open."""
    return not answer.strip() or bool(_UNKNOWN.search(split_sentences(answer.lstrip()[:1000])[0]))


def _list_passages(passages: Iterable[Passage]) -> str:
    return "\n".join(
        f"[{number}] {passage.source.title}{f' ({passage.date})' if passage.date else ''}: {passage.text}"
        for number, passage in enumerate(passages, 1)
    )


async def search_with_bridge(question: str, ctx: Context) -> list[Passage]:
    """Search for a whole question, and follow the best result one hop further, with no model.

    A question does not name the subject of its second hop, so that hop is seldom in its own results. Both queries hold
    the person's own words: call this only where nothing private bears on them.
    """
    first = _sort_named_first(question, (await ctx.call("search", question)).passages)
    if not first or not (query := _build_bridge_query(question, first[0])):
        return first
    further = [passage for passage in (await ctx.call("search", query)).passages if passage.source != first[0].source]
    second = _sort_named_first(f"{question} {first[0].text}", further)
    return list(dict.fromkeys([*first[:2], *second[:2], *first, *second]))


def _sort_named_first(text: str, passages: Sequence[Passage]) -> list[Passage]:
    """Put first the pages about what the text names, and otherwise keep the search service's order."""
    named = find_named(text, passages)
    return sorted(passages, key=lambda passage: passage not in named)


def find_named(text: str, passages: Sequence[Passage]) -> list[Passage]:
    """Find the passages whose title's subject stands in the text. "York" does not count inside "New York"."""
    subjects = [_QUALIFIER.split(passage.source.title)[0].casefold() for passage in passages]
    if not (longest_first := sorted(filter(None, set(subjects)), key=len, reverse=True)):
        return []
    found = re.findall(rf"(?<![a-z])(?:{'|'.join(map(re.escape, longest_first))})(?![a-z])", text.casefold())
    return [passage for passage, subject in zip(passages, subjects, strict=True) if subject in found]


def _build_bridge_query(question: str, best: Passage) -> str:
    """Join what the question asks beyond the best passage with the new names in that passage."""
    covered, known = find_words(f"{best.source.title} {best.text}"), find_words(f"{best.source.title} {question}")
    still_open = [word for word in split_words(question)[:40] if find_words(word) - covered]
    names = [name for name in dict.fromkeys(_NAME.findall(best.text)) if find_words(name) - known]
    return " ".join([*still_open, *names[:BRIDGE_NAMES]]) if names else ""


@dataclass
class LinkedPages:
    """LinkedPages holds what came of the links in a question."""

    passages: list[Passage] = field(default_factory=list)
    """Every passage that was read."""
    shown: list[Passage] = field(default_factory=list)
    """The passages that fit in one prompt, in their pages' order."""
    notes: list[str] = field(default_factory=list)
    """What the model must be told is missing."""


async def read_links(question: str, ctx: Context) -> LinkedPages:
    """Read the pages that a question links to, and tell the model and the person what was not read."""
    urls, limit, linked = find_urls(question), ctx.profile.sizes.links, LinkedPages()
    steps = [ctx.emit(Step("read", url, status="running")) for url in urls[:limit]]
    pages = await asyncio.gather(*(ctx.use("read", url) for url in urls[:limit]))
    # The pages share the room of one result, or of two if there are several.
    readable = max(sum(bool(page.passages) for page in pages), 1)
    room = ctx.profile.result_tokens * min(readable, 2) // readable
    for step, page in zip(steps, pages, strict=True):
        if page.passages:
            ctx.emit(_add_page(linked, step, page, take_within(ctx.rank(question, page.passages), room)))
        else:
            linked.notes.append(f"{step.text} could not be read, so say that, and do not guess at it: {page.text}")
            ctx.emit(replace(step, result=page.text, status="failed", cause=page.cause))
    if skipped := " ".join(urls[limit:]):
        linked.notes.append(f"These further links were not read: {skipped}")
        ctx.emit(Step("read", skipped, status="unfinished"))
    return linked


def _add_page(linked: LinkedPages, step: Step, page: Observation, fitting: list[Passage]) -> Step:
    """Add a page, and return its finished step."""
    passages, kept = list(dict.fromkeys(page.passages)), set(fitting)
    linked.passages += passages
    linked.shown += [passage for passage in passages if passage in kept]
    step = replace(step, sources=(passages[0].source,), status="done")
    if len(kept) < len(passages):
        linked.notes.append(f"Only {len(kept)} of the {len(passages)} passages of {step.text} fit here. Say so.")
        return replace(step, result=f"{len(kept)} / {len(passages)}", status="partial")
    # The note of a reader that showed all it has is on what it could not get, such as a scanned page.
    if page.note and len(page.shown) == len(page.passages):
        linked.notes.append(f"{step.text}: {page.note}")
        return replace(step, result=page.note)
    return step
