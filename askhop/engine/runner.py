"""Runs one strategy to a result, whatever happens on the way."""

import logging
from dataclasses import replace

from askhop.core.citations import cited_numbers, normalize_citations, renumber
from askhop.core.context import OutOfBudget, Strategy
from askhop.core.records import Answer
from askhop.core.tokens import estimate_tokens, shorten
from askhop.core.translator import Failure, Translator
from askhop.engine.result import CHECKING, Result
from askhop.engine.turn_context import TurnContext
from askhop.features.memory.recollection import question_with_quote
from askhop.models.quota import DailyLimit
from memory.database import StorageError
from memory.turns import TurnStatus
from strategies.evidence.answers import cite_best_passage
from strategies.evidence.claims import asks_for_draft, collect_passages, locate_claims
from strategies.parts.conclusion import conclude

log = logging.getLogger(__name__)

ATTACHMENT_STEPS = ("heard", "seen", "file")
"""The kinds of step that a front stores with a turn, when it puts speech, pictures and files into words."""


async def run(strategy: Strategy, ctx: TurnContext, question: str = "") -> Result:
    """`question` is for a branch, which may have one other than the turn's."""
    translate = Translator(ctx.turn.language)
    try:
        answer, notices = await _answer_within_budget(strategy, question or _fit_question(ctx), ctx)
    except DailyLimit as limit:
        # No last call is allowed, so what was found is all there is to give.
        found = [f"- {step.text} {step.result}" for step in ctx.steps if step.result and step.status == "done"]
        if not found:
            return replace(get_partial_result(ctx, "failed"), error=limit.explain(translate))
        answer, notices = (
            Answer("\n".join([limit.explain(translate), translate("answer.so_far"), *found])),
            ["out_of_budget"],
        )
    except Failure as failure:
        log.warning("Turn %d failed: %s", ctx.turn.id, failure.key)
        return replace(get_partial_result(ctx, "failed"), error=failure.explain(translate))
    except StorageError:
        raise  # The turn is still pending, and is run again once the database is back.
    except Exception:
        log.exception("Turn %d hit a bug", ctx.turn.id)
        return replace(get_partial_result(ctx, "failed"), error=translate("error.internal"))

    answer = _cite_documents(answer, ctx)
    text = ctx.addresses.reveal_links(answer.text)
    if cited := answer.sources or tuple(ctx.sources):
        text = renumber(text, lambda number: ctx.cite(cited[number - 1]) if number <= len(cited) else None)
    if ctx.turn.origin.chat and ctx.turn.origin.display == "off":
        # Even someone who wants no steps is told what was read of their file.
        text = "\n\n".join([*(step.text for step in ctx.steps if step.kind == "file"), text])
    flags = {
        "partial": answer.partial,
        "cut_short": ctx.cut_short,
        "trimmed": ctx.trimmed or ctx.past.is_cut,
        "file_in_part": _read_file_in_part(ctx),
        "unverified": _lacks_sources(answer, ctx),
        "fallback": answer.fallback,
        "stand_in": ctx.used_fallback_model,
        "not_scheduled": ctx.scheduler.is_empty_promise(answer.text, ctx.steps),
        CHECKING: _needs_check(answer, ctx),
    }
    notices += [name for name, is_set in flags.items() if is_set]
    notices += [f"unread_{kind}" for kind in ctx.turn.options.unread]
    return replace(
        get_partial_result(ctx, "answered"),
        answer=text,
        claims=locate_claims(text, answer.claims or ()),
        route=answer.route,
        notices=tuple(notices),
        files=tuple(ctx.files),
    )


def get_partial_result(ctx: TurnContext, status: TurnStatus) -> Result:
    return Result(
        status,
        ctx.turn.strategy,
        steps=tuple(replace(step, status="unfinished") if step.status == "running" else step for step in ctx.steps),
        sources=tuple(ctx.sources),
        calls=ctx.budget.calls,
        input_tokens=ctx.budget.input_tokens,
        output_tokens=ctx.budget.output_tokens,
        seconds=round(ctx.budget.seconds, 2),
    )


def _needs_check(answer: Answer, ctx: TurnContext) -> bool:
    """An open file alone is no reason: the question may be small talk."""
    if answer.claims is not None or ctx.evidence_settings.check == "off" or asks_for_draft(ctx.turn.question):
        return False
    in_prompt = {passage for document in ctx.documents for passage in document.passages}
    retrieved = {*collect_passages(ctx), *ctx.past.passages} if ctx.sources else set(ctx.ledger.passages) - in_prompt
    return bool(retrieved)


def _lacks_sources(answer: Answer, ctx: TurnContext) -> bool:
    """Where there are sources, each claim gets a verdict instead."""
    in_vain = any(step.kind == "follow_up" and step.status in ("nothing", "failed") for step in ctx.steps)
    return answer.unverified or (in_vain and not (ctx.sources or ctx.ledger.passages or ctx.ledger.outputs))


def _cite_documents(answer: Answer, ctx: TurnContext) -> Answer:
    """Any strategy's prompt may hold the user's files. An answer from those alone cites them."""
    in_prompt = [passage for document in ctx.documents for passage in document.passages]
    if ctx.sources or not set(answer.sources) <= {passage.source for passage in in_prompt}:
        return answer
    if in_prompt:
        sources = answer.sources or ctx.ledger.sources
        if cited_numbers(text := normalize_citations(answer.text, len(sources))):
            return replace(answer, text=text, sources=sources)
    if not (passages := [*ctx.past.passages, *ctx.rank(f"{ctx.turn.question} {answer.text}", in_prompt)[:5]]):
        return answer
    cited = cite_best_passage(ctx.turn.question, answer.text, passages)
    return replace(answer, text=cited.text, sources=cited.sources)


def _read_file_in_part(ctx: TurnContext) -> bool:
    """The question came with, or the answer cites, a file that the model has not seen all of."""
    if ctx.read_in_parts:
        return False
    cited = " ".join(source.title for source in ctx.sources if not source.url)
    queried = "sql" in ctx.used_tools
    long = (document for document in ctx.documents if not (document.is_whole or (document.has_tables and queried)))
    return any(document.is_new or document.name in cited for document in long)


async def _answer_within_budget(strategy: Strategy, question: str, ctx: TurnContext) -> tuple[Answer, list[str]]:
    for step in ctx.turn.steps:
        if step.kind in ATTACHMENT_STEPS:
            ctx.emit(step)
    try:
        answer = await _run_ungrouped(strategy, question, ctx)
        return (answer if answer.text.strip() else await conclude(question, ctx)), []
    except OutOfBudget:
        ctx.budget.release_reserve()
        return await conclude(question, ctx, partial=True), ["out_of_budget"]


def _fit_question(ctx: TurnContext) -> str:
    """A quote may be shortened to fit, but never a part of what was asked."""
    tokens, limit = estimate_tokens(ctx.turn.question), ctx.model_profile.context_tokens * 2 // 3
    if tokens > limit:
        raise Failure("too_long", tokens=tokens, limit=limit)
    quoted = shorten(ctx.turn.quoted, ctx.profile.context_tokens // (3 if ctx.profile.small else 2))
    ctx.trimmed |= quoted != ctx.turn.quoted
    return question_with_quote(replace(ctx.turn, quoted=quoted))


async def _run_ungrouped(strategy: Strategy, question: str, ctx: TurnContext) -> Answer:
    """A TaskGroup wraps what its tasks raise, but a spent budget or a failed model means the same there."""
    try:
        return await strategy.run(question, ctx)
    except ExceptionGroup as group:
        error: Exception = group.subgroup(StorageError) or group.split(OutOfBudget)[1] or group
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise error from None
