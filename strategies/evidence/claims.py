"""This module checks each claim of an answer against its sources.

A model judges the claims, and code confirms its quotes. Where there is no model's verdict, the rules give one.
"""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace

from askhop.core.context import Context, Judge
from askhop.core.records import Answer, Claim, ClaimVerdict, Passage, Source
from strategies.evidence.judge import Ruling, build_request, parse_rulings
from strategies.evidence.quotes import confirm_quote
from strategies.evidence.rules import apply_rules, bears_on, has_numbers_of
from strategies.evidence.selection import Evidence
from strategies.evidence.statements import Statement, split_statements

MARK = "⚠"
MAX_BATCHES = 12
"""The judge makes at most this many calls for one text. The rules check what lies beyond them."""
RULE_PASSAGES = 8

_DRAFT = re.compile(
    r"\W*(?:(?:please|can you|could you) )*(?:translate|rewrite|proofread|übersetze?|traduis|traduce|переведи"
    r"|(?:write|draft|compose)(?: \w+){0,3} (?:e-?mail|letter|reply|poem|story|song|joke))\b|[^？?。]{0,20}翻[译譯]成",
    re.I,
)


async def check_claims(question: str, answer: Answer, ctx: Context) -> tuple[Claim, ...]:
    """Return an answer's claims with their verdicts. It spends no budget, and a model's failure does not end it.

    Example: `replace(answer, claims=await check_claims(question, answer, ctx))`
    """
    return await check_text(question, answer.text, answer.sources, collect_passages(ctx), ctx.ledger.outputs, ctx.judge)


def collect_passages(ctx: Context) -> list[Passage]:
    """Collect what tools have returned, and what the person has said in place of a step's result."""
    corrections = [Passage(step.result, step.sources[0]) for step in ctx.steps if step.status == "corrected"]
    return [*ctx.ledger.passages, *corrections]


def asks_for_draft(question: str) -> bool:
    """Tell whether a question plainly asks for a translation or a draft, which needs no check.

    The judge recognises those that are asked for in other words.
    """
    return bool(_DRAFT.match(question))


async def check_text(
    question: str,
    text: str,
    cited: Sequence[Source],
    passages: Sequence[Passage],
    outputs: Sequence[Passage],
    judge: Judge,
) -> tuple[Claim, ...]:
    """Check the claims of a text, whose citation marks refer to `cited`, against passages and tools' outputs."""
    if judge.mode == "off" or not passages:
        return ()
    evidence = await asyncio.to_thread(Evidence, passages, cited, outputs)
    claims = await check_statements(question, await asyncio.to_thread(split_statements, text), evidence, judge)
    return tuple(claim for claim in claims if claim)


async def check_statements(
    question: str, statements: Sequence[Statement], evidence: Evidence, judge: Judge
) -> list[Claim | None]:
    """Return a claim for each statement, or None for one that states no fact."""
    size = judge.batch_size

    async def check_batch(start: int) -> list[Claim | None]:
        batch, shown, rulings = statements[start : start + size], [], {}
        if judge.mode == "model" and start < MAX_BATCHES * size:
            # Words cannot pick the passages for a claim in another language, so the judge gets all that fit.
            room = judge.profile.result_tokens if any(map(evidence.is_foreign, batch)) else judge.evidence_tokens
            shown = await asyncio.to_thread(evidence.select, batch, room)
            before = " ".join(statement.text for statement in statements[max(start - 2, 0) : start])
            request = build_request(question, batch, shown, evidence.cited, before=before)
            rulings = parse_rulings(await judge.ask(request))
        return await asyncio.to_thread(
            lambda: [_decide(question, s, rulings.get(str(n)), shown, evidence) for n, s in enumerate(batch, 1)]
        )

    async with asyncio.TaskGroup() as group:
        batches = [group.create_task(check_batch(start)) for start in range(0, len(statements), size)]
    return [claim for batch in batches for claim in batch.result()]


def mark_claims(text: str, claims: Sequence[Claim]) -> str:
    """Put ⚠ after each claim that is contradicted, or that cites a source which does not support it.

    Example: `ctx.attach(File("report.md", mark_claims(report.text, claims).encode()))`
    """
    for end in sorted({claim.end for claim in locate_claims(text, claims) if claim.is_marked}, reverse=True):
        if end and MARK not in text[max(end - 2, 0) : end + 2]:
            text = f"{text[:end]} {MARK}{text[end:]}"
    return text


def locate_claims(text: str, claims: Sequence[Claim]) -> tuple[Claim, ...]:
    """Give claims their offsets in a text that may have been renumbered or added to since they were checked."""
    ends: dict[str, list[int]] = {}
    for statement in split_statements(text) if claims else ():
        ends.setdefault(statement.text, []).append(statement.end)
    return tuple(replace(claim, end=(ends.get(claim.text) or [0]).pop(0)) for claim in claims)


def _decide(
    question: str, statement: Statement, ruling: Ruling | None, shown: Sequence[Passage], evidence: Evidence
) -> Claim | None:
    if ruling and ruling.verdict == "none":
        return None
    if ruling:
        cited = evidence.find_cited(statement)
        cited_first = sorted(shown, key=lambda passage: passage.source not in cited)
        confirmed = [confirm_quote(quote, cited_first) for quote in ruling.quotes]
        quotes = [quote for quote in confirmed if quote]
        if ruling.verdict != "supported":
            verdict: ClaimVerdict = "contradicted" if ruling.verdict == "contradicted" and quotes else "unsupported"
            if not quotes and evidence.is_foreign(statement) and not set(evidence.find_own(statement)) <= set(shown):
                verdict = "unchecked"
            return _to_claim(statement, verdict, quotes, by_rules=False)
        if bears_on(statement.text, quotes) and (all(confirmed) or has_numbers_of(statement.text, quotes)):
            return _to_claim(statement, "supported", quotes, by_rules=False)
    found = apply_rules(question, statement, evidence.rank(statement)[:RULE_PASSAGES], evidence.outputs)
    if not found and ruling:  # The judge took it for a claim, and had no real quote for it.
        found = "unsupported", []
    return _to_claim(statement, *found, by_rules=True) if found else None


def _to_claim(statement: Statement, verdict: ClaimVerdict, quotes: Sequence[Passage], *, by_rules: bool) -> Claim:
    by_source: dict[Source, Passage] = {}
    for quote in dict.fromkeys(quotes):
        earlier = by_source.get(quote.source)
        by_source[quote.source] = replace(earlier, text=f"{earlier.text} … {quote.text}") if earlier else quote
    claim = Claim(statement.text, verdict, end=statement.end, cited=bool(statement.cites), by_rules=by_rules)
    if not by_source:
        return claim
    first, *others = by_source.values()
    return replace(claim, source=first.source, quote=first.text, date=first.date, other_quotes=tuple(others))
