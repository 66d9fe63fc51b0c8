"""This module checks each claim of an answer against its sources.

A model judges the claims, and code confirms its quotes. A small model gets the word rules, which can only mark.
"""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from askhop.core.context import Context, Judge
from askhop.core.records import Answer, Claim, ClaimVerdict, Passage, Source
from strategies.evidence.judge import Ruling, build_request, parse_rulings
from strategies.evidence.numbers import parse_digits
from strategies.evidence.quotes import Quotable, find_surroundings
from strategies.evidence.rules import match_statement
from strategies.evidence.selection import Evidence
from strategies.evidence.statements import Statement, split_statements

MARK = "⚠"
MAX_BATCHES = 12
"""The judge makes at most this many calls for one text. What lies beyond them is not checked."""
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
    """Tell whether a question plainly asks for a translation or a draft. A judge sees that itself, and rules cannot."""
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
    if judge.mode == "off" or not (passages or outputs):
        return ()
    evidence = await asyncio.to_thread(Evidence, passages, cited, outputs)
    claims = await check_statements(question, await asyncio.to_thread(split_statements, text), evidence, judge)
    return tuple(_name_tools(claim, outputs) for claim in claims if claim)


def name_tool(output: Passage) -> Source:
    """Return the source under which an output is quoted, which is its tool's name."""
    return Source(output.source.title.partition(":")[0])


def _name_tools(claim: Claim, outputs: Sequence[Passage]) -> Claim:
    """Credit a quoted output to its tool alone. The judge needs the code in its title, but a reader has the steps."""
    tools = {output.source: name_tool(output) for output in outputs}
    others = tuple(replace(quote, source=tools.get(quote.source, quote.source)) for quote in claim.other_quotes)
    return replace(claim, source=claim.source and tools.get(claim.source, claim.source), other_quotes=others)


async def check_statements(
    question: str, statements: Sequence[Statement], evidence: Evidence, judge: Judge
) -> list[Claim | None]:
    """Return a claim for each statement, or None for one that states no fact."""
    size = judge.batch_size

    async def check_batch(start: int) -> list[Claim | None]:
        batch = statements[start : start + size]
        if judge.mode != "model":
            return await asyncio.to_thread(lambda: [_apply_rules(question, one, evidence) for one in batch])
        if start >= MAX_BATCHES * size:
            return [_to_claim(one, "unchecked") for one in batch]
        shown = await asyncio.to_thread(_select, batch, evidence, judge)
        before = " ".join(statement.text for statement in statements[max(start - 2, 0) : start])
        request = build_request(question, batch, shown, evidence.cited, before=before)
        numbers = [str(number) for number in range(1, len(batch) + 1)]
        rulings = parse_rulings(await judge.ask(request))
        if not rulings.keys() >= set(numbers):
            rulings = parse_rulings(await judge.ask(request)) | rulings
        decide = partial(_decide, shown=shown, quotable=Quotable(shown), evidence=evidence)
        return await asyncio.to_thread(lambda: list(map(decide, batch, map(rulings.get, numbers))))

    async with asyncio.TaskGroup() as group:
        batches = [group.create_task(check_batch(start)) for start in range(0, len(statements), size)]
    return [claim for batch in batches for claim in batch.result()]


def _select(statements: Sequence[Statement], evidence: Evidence, judge: Judge) -> list[Passage]:
    """Select the judge's passages. Words cannot pick them for a claim in another language, so it gets all that fit."""
    shown = evidence.select(statements, judge.evidence_tokens)
    is_all = len(shown) == len(evidence.passages) + len(evidence.outputs)
    if is_all or not any(map(evidence.is_foreign, statements)):
        return shown
    return evidence.select(statements, judge.profile.result_tokens)


def mark_claims(text: str, claims: Sequence[Claim]) -> str:
    """Put ⚠ after each claim that is contradicted or unsupported.

    Example: `ctx.attach(File("report.md", mark_claims(report.text, claims).encode()))`
    """
    for end in sorted({claim.end for claim in locate_claims(text, claims) if claim.is_marked}, reverse=True):
        if end and not (text[:end].rstrip("\ufe0f").endswith(MARK) or text[end:].startswith(f" {MARK}")):
            text = f"{text[:end]} {MARK}{text[end:]}"
    return text


def describe_failure(claim: Claim) -> str:
    """Word a failed claim for the model that is to correct it."""
    said = "".join(f' {quote.source.title} says: "{quote.text}"' for quote in claim.quotes)
    return f"- {claim.text} ({claim.verdict}) {claim.detail}".rstrip() + said


def locate_claims(text: str, claims: Sequence[Claim]) -> tuple[Claim, ...]:
    """Give claims their offsets in a text that may have been renumbered or added to since they were checked."""
    ends: dict[str, list[int]] = {}
    for statement in split_statements(text) if claims else ():
        ends.setdefault(statement.text, []).append(statement.end)
    return tuple(replace(claim, end=(ends.get(claim.text) or [0]).pop(0)) for claim in claims)


def _decide(
    statement: Statement, ruling: Ruling | None, shown: Sequence[Passage], quotable: Quotable, evidence: Evidence
) -> Claim | None:
    """Take the judge's verdict, as far as its quotes are real."""
    if not ruling:
        return _to_claim(statement, "unchecked")
    if ruling.verdict in ("none", "common"):
        return _to_claim(statement, "common") if ruling.verdict == "common" else None
    cited = set(evidence.find_cited(statement))
    quotes = list(filter(None, (quotable.confirm(quote, cited) for quote in ruling.quotes)))
    if quotes and ruling.verdict == "supported":
        return _to_claim(statement, "supported", quotes, shown)
    if not quotes and evidence.is_foreign(statement) and not set(evidence.find_own(statement)) <= set(shown):
        return _to_claim(statement, "unchecked")
    verdict: ClaimVerdict = "contradicted" if ruling.verdict == "contradicted" and quotes else "unsupported"
    return replace(_to_claim(statement, verdict, quotes, shown), detail=ruling.detail)


def _apply_rules(question: str, statement: Statement, evidence: Evidence) -> Claim | None:
    """Mark what a statement's sources lack. One that cites nothing may be advice, so only its digits are looked for."""
    is_claim = statement.cites or statement.nearby_cites or statement.is_claim
    if not is_claim and (evidence.cited or not parse_digits(statement.text)):
        return None
    nearest = evidence.rank(statement)[:RULE_PASSAGES]
    match = match_statement(question, statement.text, nearest, evidence.outputs)
    if not match:
        return None
    lacking = [written for written in match.lacking if is_claim or parse_digits(written)]
    quotes = match.quotes[:1] if lacking else match.quotes
    claim = _to_claim(statement, "unsupported" if lacking else "unchecked", quotes if match.is_close else (), nearest)
    return replace(claim, detail=", ".join(lacking), by_rules=True)


def _to_claim(
    statement: Statement, verdict: ClaimVerdict, quotes: Sequence[Passage] = (), passages: Sequence[Passage] = ()
) -> Claim:
    by_source: dict[Source, Passage] = {}
    for quote in dict.fromkeys(quotes):
        earlier = by_source.get(quote.source)
        by_source[quote.source] = replace(earlier, text=f"{earlier.text} … {quote.text}") if earlier else quote
    claim = Claim(statement.text, verdict, end=statement.end)
    if not by_source:
        return claim
    first, *others = by_source.values()
    before, after = find_surroundings(first.text, [one for one in passages if one.source == first.source])
    claim = replace(claim, before_quote=before, after_quote=after)
    return replace(claim, source=first.source, quote=first.text, date=first.date, other_quotes=tuple(others))
