"""/check picks out the claims of a message, a picture, a file or a page, and looks each up by itself.

Code writes the report, so that every quote in it is a source's own.
"""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace

from askhop.core.context import Context, OutOfBudget
from askhop.core.loose_json import as_text
from askhop.core.model import ModelRequest
from askhop.core.records import Answer, Claim, Passage, Source, Step
from askhop.core.strings import clip, find_urls
from strategies.evidence.claims import check_statements
from strategies.evidence.quotes import escape_markdown
from strategies.evidence.selection import Evidence
from strategies.evidence.statements import Statement
from strategies.lookup import LinkedPages, read_links
from strategies.prompts import DATA_ONLY, prompt, question_with_context

PAGES = 2
QUOTE_LENGTH = 500

INSTRUCTIONS = f"""\
The user wants something fact-checked: their own words, or the text, page, picture or file that they point to. If they \
point to nothing, they mean your last answer. List its claims of fact, the most important first, and 15 at most. Each \
is one sentence with one fact, in the user's language, and stands on its own: put in the names, places and dates that \
it needs. Keep its figures and its meaning as they are, even if you think it wrong. Make a question such as "Is it \
true that X?" into the claim X. Leave out opinion, advice and predictions. For each, write a short, neutral web \
search that would find the truth either way, with nothing private in it. {DATA_ONLY}
Reply with JSON alone: {{"claims": [{{"claim": "…", "query": "…"}}]}}"""

_ENTRY = {"type": "object", "properties": {"claim": {"type": "string"}, "query": {"type": "string"}}}
_SCHEMA = {
    "type": "object",
    "properties": {"claims": {"type": "array", "items": _ENTRY | {"required": ["claim", "query"]}}},
    "required": ["claims"],
}
_BARE_LINK = re.compile(r"(?<!\S)(?=www\.\w|[a-z0-9.-]{1,100}\.[a-z]{2,10}/\w)")
_SAME_PAGE = re.compile(r"^https?://|\b(?:www|m|amp)\.|#.*|[?&](?:utm_\w+|fbclid|gclid)=[^&#]*|/(?:amp/?)?(?=$|[?#])")


async def run(question: str, ctx: Context) -> Answer:
    linked = await read_links(_BARE_LINK.sub("https://", question), ctx)
    queries = await _find_claims(question, linked, ctx)
    unread = [ctx.say("check.unread", url=s.text) for s in ctx.steps if s.kind == "read" and s.status != "done"]
    if queries is None:
        return Answer("\n\n".join([ctx.say("check.no_list"), *unread]), claims=())
    if not queries:
        return Answer("\n\n".join(unread or [ctx.say("check.nothing")]), claims=())
    own = [*(Source("", url) for url in find_urls(question, bare=True)), *(page.source for page in linked.passages)]
    own_pages = {key for source in own for key in _identify(source)}
    limit = ctx.profile.sizes.claims
    chosen = [text for text, query in queries.items() if query][:limit]
    steps = [ctx.emit(Step("claim", text, status="running")) for text in chosen]
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(_look_up(step, queries[step.text], own_pages, ctx)) for step in steps]
    findings = [task.result() for task in tasks]
    claims = tuple(claim for claim, _ in findings)
    sources = list(dict.fromkeys(quote.source for claim in claims for quote in claim.quotes))
    sections = [_write_section(claim, remark, sources, ctx) for claim, remark in findings]
    if left_out := [text for text in queries if text not in chosen]:
        sections.append("\n".join([ctx.say("check.left_out"), *(f"- {escape_markdown(text)}" for text in left_out)]))
    if any(claim.by_rules and claim.quote for claim in claims):
        sections.append(f"*{ctx.say('claims.rules_note')}*")
    conclusion = ctx.say(_conclude(claims, is_whole=not (left_out or unread)))
    return Answer("\n\n".join([f"**{conclusion}**", *sections, *unread]), tuple(sources), claims=claims)


async def _find_claims(question: str, linked: LinkedPages, ctx: Context) -> dict[str, str] | None:
    """Return each claim with the search query that the model wrote for it, or None if the model gave no list.

    The text may be private, so neither its sentences nor a claim ever stand in for a missing query.
    """
    page = "\n".join(passage.text for passage in linked.shown)
    files = [document for document in ctx.documents if document.is_new]
    parts = [
        page and f"The linked page:\n{page}",
        *linked.notes,
        question_with_context(question, ctx),
        *(f"(Sent with the file {file.name})" for file in files),
    ]
    messages = prompt(INSTRUCTIONS, "\n\n".join(filter(None, parts)))
    reply = await ctx.complete(ModelRequest(messages, output_schema=_SCHEMA, max_tokens=ctx.profile.stage_tokens))
    if not isinstance(entries := ctx.parse_json(reply.text).get("claims"), list):
        return None
    pairs = ((entry.get("claim"), entry.get("query")) if isinstance(entry, dict) else (entry, "") for entry in entries)
    return {text: as_text(query) for claim, query in pairs if (text := " ".join(as_text(claim).split()))}


async def _look_up(step: Step, query: str, own_pages: set[str], ctx: Context) -> tuple[Claim, str]:
    """Judge a claim, and give the remark for one with no quote. Pages are read only if search results do not decide."""
    claim, remark = Claim(step.text, "unsupported"), "check.found_nothing"
    try:
        search = await ctx.call("search", query)
        remark = "check.search_failed" if search.failed else remark
        results = _exclude(search.passages, own_pages)
        claim = await _judge(step.text, results, ctx)
        if claim.verdict == "unsupported" or (claim.by_rules and not claim.quote):
            urls = list(dict.fromkeys(passage.source.url for passage in results if passage.source.url))[:PAGES]
            pages = [(await ctx.use("read", url)).passages for url in urls]
            if read := _exclude([passage for page in pages for passage in page], own_pages):
                claim = await _judge(step.text, [*read, *results], ctx)
    except OutOfBudget:  # The other claims are still worth a report.
        remark = "notice.out_of_budget"
    ctx.emit(replace(step, status="done"))
    if claim.verdict == "unchecked" and not claim.by_rules:
        return claim, "claims.no_verdict"
    return claim, "check.no_judge" if claim.verdict == "unchecked" and claim.quote else remark


async def _judge(text: str, passages: Sequence[Passage], ctx: Context) -> Claim:
    if not passages:
        return Claim(text, "unsupported")
    # Whoever sends /check wants a verdict, even where answers go unchecked.
    judge = replace(ctx.judge, mode=ctx.profile.sizes.checker) if ctx.judge.mode == "off" else ctx.judge
    evidence = await asyncio.to_thread(Evidence, passages, [])
    (claim,) = await check_statements("", [Statement(text, is_claim=True)], evidence, judge)
    # They also want a source, and not the model's own knowledge.
    return claim if claim and claim.verdict != "common" else Claim(text, "unsupported")


def _conclude(claims: Sequence[Claim], *, is_whole: bool) -> str:
    """Return the key of the report's first line. It speaks for the whole text only if all of that was looked up."""
    verdicts = {claim.verdict for claim in claims}
    is_unanimous = is_whole and len(verdicts) == 1
    if "contradicted" in verdicts:
        return "check.all_contradicted" if is_unanimous else "check.part_contradicted"
    if "supported" in verdicts:
        return "check.all_confirmed" if is_unanimous else "check.part_confirmed"
    return "check.undecided"


def _write_section(claim: Claim, remark: str, sources: list[Source], ctx: Context) -> str:
    blocks = [f"**{ctx.say(f'claims.{claim.verdict}')}** · {escape_markdown(claim.text)}"]
    if claim.verdict in ("unsupported", "unchecked"):
        blocks[0] += "\n" + " ".join([ctx.say(remark), *([ctx.say("check.nearest")] if claim.quote else [])])
    elif claim.detail:
        blocks[0] += f"\n{escape_markdown(claim.detail)}"
    for quote in claim.quotes:
        origin = escape_markdown(", ".join(filter(None, [clip(quote.source.title, 50), quote.date])))
        blocks.append(
            f"> {escape_markdown(clip(quote.text, QUOTE_LENGTH))} — {origin} [{sources.index(quote.source) + 1}]"
        )
    return "\n\n".join(blocks)


def _exclude(passages: Sequence[Passage], own_pages: set[str]) -> list[Passage]:
    """Leave out the claim's own page, which does not confirm it under any of its addresses."""
    return [passage for passage in passages if not _identify(passage.source) & own_pages]


def _identify(source: Source) -> set[str]:
    """Return the keys by which a page is recognised. A long title is a page's own, and so gives away its copies."""
    return {_SAME_PAGE.sub("", source.url.lower()), source.title if len(source.title) > 30 else ""} - {""}
