"""The writer makes a report from researchers' notes and the passages behind them, and revises it where claims fail."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from askhop.core.citations import cited_numbers, normalize_citations, strip_citations
from askhop.core.context import Context, Outcome, OutOfBudget
from askhop.core.model import ModelRequest
from askhop.core.records import Answer, Claim, Message, Passage, Source
from askhop.core.sentences import SENTENCE_END
from askhop.core.strings import clip
from askhop.core.tokens import estimate_tokens, shorten
from strategies.evidence.claims import MAX_BATCHES, check_statements, describe_failure
from strategies.evidence.selection import Evidence
from strategies.evidence.statements import split_statements, strip_markup
from strategies.prompts import DATA_ONLY, prompt, question_with_context, take_within

ROUTE = "report"
"""The route of an answer that is a report."""
MAX_PARTS = 3
SUMMARY_LENGTH = 1200
# How many of a source's passages are shown for each line of the notes that cites it.
PASSAGES_A_LINE = 2

INSTRUCTIONS = f"""\
Write a research report on the user's question, from the researchers' notes and the sources' passages. Write it all, \
headings too, in the language of the question, in Markdown.

Open with a short title as a "#" heading. Right below it give the answer or recommendation itself, with its deciding \
figures, in under 120 words: many will read only this. Then go into depth under "##" headings, ordered by what the \
reader needs and not by researcher. Put comparisons and series of figures in tables, with few columns and short cells, \
since they are read on a phone. Where sources disagree, say who says what, with dates. Close with a section on what \
could not be found or was not looked into, if anything. Be as long as the evidence deserves, and never pad.

Every sentence and table row will be checked against the passages. So state only what they say, keep names, figures \
and hedges exact, and cite the source in each such sentence and row, like this: [1]. Add no fact from memory. Word \
your own conclusions as such. Add no list of sources. {DATA_ONLY}"""
GO_ON = "Your report was cut off. Write the rest, from the start of the line where it stopped, with no opening remark."
REVISE = """\
A check against the sources did not confirm these claims:
{failures}

Write the whole report again. Correct each of them to what a passage says, with its citation, or say who disagrees, or \
take it out. Keep everything else word for word, and do not mention this check."""

_TITLE = re.compile(r"\s*# +(.*)")
_DIVIDER = re.compile(r"^(?:#{1,6} .*|[-*_]{3,} *$)", re.M)
_PREAMBLE = re.compile(r"\A\s*[^\n#]{1,200}[:：]\s*\n(?:-{3,}\s*\n)?(?=# |```(?:markdown|md)\n)")
_FENCED = re.compile(r"\A\s*```(?:markdown|md)?\n(# .*?)(?:\n```\s*)?\Z", re.S)


@dataclass
class ReportCheck:
    """A ReportCheck checks a report's claims, however many. Of a revision it checks only what has changed."""

    question: str
    ctx: Context
    _known: dict[tuple[str, tuple[int, ...]], Claim | None] = field(default_factory=dict)

    async def add_claims(self, report: Answer) -> Answer:
        ledger, judge = self.ctx.ledger, self.ctx.judge
        statements = await asyncio.to_thread(split_statements, report.text)
        evidence = await asyncio.to_thread(Evidence, ledger.passages, report.sources, ledger.outputs)
        new, size = [s for s in statements if (s.text, s.cites) not in self._known], MAX_BATCHES * judge.batch_size
        for start in range(0, len(new), size):
            part = new[start : start + size]
            for s, claim in zip(part, await check_statements(self.question, part, evidence, judge), strict=True):
                self._known[s.text, s.cites] = claim
        claims = (replace(claim, end=s.end) for s in statements if (claim := self._known[s.text, s.cites]))
        return replace(report, claims=tuple(claims))


def split_title(report: str) -> tuple[str, str]:
    """Return a report's title as plain text, or "", and the rest."""
    title = _TITLE.match(report)
    return (strip_markup(strip_citations(title[1])).strip(), report[title.end() :].strip()) if title else ("", report)


def summarize(report: str) -> str:
    """Return a report's title and what stands before its first section. A date or a subtitle alone is not enough."""
    title, rest = split_title(report)
    first, *others = [part.strip() for part in _DIVIDER.split(rest) if part.strip()] or [""]
    is_enough = cited_numbers(first) or SENTENCE_END.search(f"{strip_markup(first)}\n")
    opening = first if is_enough else "\n\n".join([first, *others[:1]])
    if len(opening) > SUMMARY_LENGTH:
        ends = [end.end() for end in SENTENCE_END.finditer(opening) if end.end() <= SUMMARY_LENGTH]
        opening = f"{opening[: ends[-1]]} …" if ends else clip(opening, SUMMARY_LENGTH)
    return f"# {title}\n\n{opening}" if title else opening


def describe_findings(outcome: Outcome) -> str:
    """Word a researcher's notes, with what a reader of them must know is missing."""
    if outcome.error:
        return f"{outcome.text}\n(The researcher did not finish: {outcome.error})".strip()
    return outcome.text + (
        "\n(This was not researched to the end, for lack of budget.)" if "partial" in outcome.notices else ""
    )


async def write_report(question: str, findings: Sequence[Outcome], ctx: Context) -> Answer:
    return await _write(await asyncio.to_thread(_build_prompt, question, findings, ctx), ctx)


async def revise_report(
    question: str, findings: Sequence[Outcome], draft: Answer, failed: Sequence[Claim], ctx: Context
) -> Answer | None:
    """Return the revised report, or None if the model has lost much that was confirmed or has not got to the end."""
    request = REVISE.format(failures="\n".join(map(describe_failure, failed)))
    messages = await asyncio.to_thread(_build_prompt, question, findings, ctx)
    revised = await _write([*messages, Message("assistant", draft.text), Message("user", request)], ctx)
    sound = len(draft.text) - sum(len(claim.text) for claim in failed)
    return revised if len(revised.text) > max(sound, 0) / 2 and not revised.partial else None


async def _write(messages: list[Message], ctx: Context) -> Answer:
    """Have the report written, in several replies if it is long. It is `partial` if it still ends early."""
    text, reply = "", await ctx.complete(ModelRequest(messages))
    with suppress(OutOfBudget):
        for _ in range(MAX_PARTS - 1):
            if not reply.cut_short or "\n" not in reply.text:
                break
            so_far = text + reply.text.rpartition("\n")[0] + "\n"
            reply = await ctx.complete(ModelRequest([*messages, Message("assistant", so_far), Message("user", GO_ON)]))
            text = so_far
    sources = ctx.ledger.sources
    return Answer(normalize_citations(_unwrap(text + reply.text), len(sources)), sources, partial=reply.cut_short)


def _unwrap(reply: str) -> str:
    """Remove "Here is the report:", which would be its summary, and a code fence, in which nothing is checked."""
    return _FENCED.sub(r"\1", _PREAMBLE.sub("", reply))


def _build_prompt(question: str, findings: Sequence[Outcome], ctx: Context) -> list[Message]:
    """Build the writer's prompt. It leaves room for the report twice over, for the revision."""
    room = ctx.profile.result_tokens * 3 // 2
    each = room * 2 // 3 // max(len(findings), 1)
    notes = "\n\n".join(
        f"Notes on: {one.step.text}\n{shorten(describe_findings(one), each, keep_end=False)}" for one in findings
    )
    wanted = _select_passages(findings, ctx)
    shown = take_within(wanted, room - estimate_tokens(notes))
    passages = ctx.ledger.format(sorted(shown, key=lambda passage: ctx.ledger.number(passage.source)))
    parts = [
        f"Passages:\n{passages or 'None was found.'}",
        "Further passages did not fit here. For those, rely on the notes." if len(shown) < len(wanted) else "",
        notes,
        f"(Local time: {ctx.local_time})",
        question_with_context(question, ctx),
    ]
    return prompt(INSTRUCTIONS, "\n\n".join(filter(None, parts)))


def _select_passages(findings: Sequence[Outcome], ctx: Context) -> list[Passage]:
    """Choose the best passage for each line of the notes that cites one, and then the second best."""
    sources, by_source = ctx.ledger.sources, dict[Source, list[Passage]]()
    for passage in ctx.ledger.passages:
        by_source.setdefault(passage.source, []).append(passage)
    wanted = []
    for finding in findings:
        cited = [(line, sources[n - 1]) for line in finding.text.splitlines() for n in sorted(cited_numbers(line))]
        # Where a researcher cites nothing, its steps still say what it read.
        wanted += cited or [(f"{step.text} {step.result}", source) for step in finding.steps for source in step.sources]
    ranked = [ctx.rank(line, by_source.get(source, []))[:PASSAGES_A_LINE] for line, source in wanted]
    return list(dict.fromkeys(passage for layer in zip_longest(*ranked) for passage in layer if passage))
