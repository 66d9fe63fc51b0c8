"""The runner takes one strategy to a result, whatever happens on the way."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from askhop.core.citations import cited_numbers
from askhop.core.context import OutOfBudget, Strategy
from askhop.core.records import ATTACHMENT_STEPS, Answer, Source
from askhop.core.tokens import estimate_tokens, shorten
from askhop.core.translator import Failure, Translator
from askhop.engine.feature import Feature
from askhop.engine.result import Result
from askhop.engine.transcript import question_with_quote
from askhop.engine.turn_context import TurnContext
from askhop.models.quota import DailyLimit
from memory import turns
from memory.database import StorageError
from memory.turns import TurnStatus
from strategies.answers import conclude

log = logging.getLogger(__name__)

WRITE_NOW_SECONDS = 1


async def run(features: Sequence[Feature], strategy: Strategy, ctx: TurnContext, question: str = "") -> Result:
    """Run a strategy, and have the features review its answer. `question` is for a branch, which has its own."""
    translate = Translator(ctx.turn.language)
    try:
        answer, notices = await _answer_within_budget(strategy, question or _fit_question(ctx), ctx)
    except DailyLimit as limit:
        # No last call is allowed, so what was found is all there is to give.
        found = [f"- {step.text} {step.result}" for step in ctx.steps if step.result and step.status == "done"]
        if not found:
            return replace(get_partial_result(ctx, "failed"), error=limit.explain(translate))
        answer = Answer("\n".join([limit.explain(translate), translate("answer.so_far"), *found]))
        notices = ["out_of_budget"]
    except Failure as failure:
        log.warning("Turn %d failed: %s", ctx.turn.id, failure.key)
        ctx.failure = failure
        return replace(get_partial_result(ctx, "failed"), error=failure.explain(translate))
    except StorageError:
        raise  # The turn is still pending, and is run again once the database is back.
    except Exception:
        log.exception("Turn %d hit a bug", ctx.turn.id)
        return replace(get_partial_result(ctx, "failed"), error=translate("error.internal"))

    result = _to_result(answer, notices, ctx)
    for feature in features:
        result = feature.review(ctx, answer, result)
    return result


def get_partial_result(ctx: TurnContext, status: TurnStatus) -> Result:
    """Return the steps, sources and costs so far."""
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


def _to_result(answer: Answer, notices: list[str], ctx: TurnContext) -> Result:
    text = ctx.addresses.reveal_links(answer.text)
    if cited := answer.sources or tuple(ctx.sources) or _get_earlier_sources(text, ctx):
        text = ctx.number_citations(text, cited)
        ctx.ledger.record(passage for passage in ctx.past.list_evidence() if passage.source in ctx.sources)
    flags = {
        "partial": answer.partial,
        "cut_short": ctx.cut_short,
        "trimmed": ctx.trimmed or ctx.past.is_cut or ctx.past.has_gap,
        "unverified": answer.unverified,
        "fallback": answer.fallback,
        "stand_in": ctx.used_fallback_model,
    }
    notices += [name for name, is_set in flags.items() if is_set]
    notices += [f"unread_{kind}" for kind in ctx.turn.options.unread]
    result = get_partial_result(ctx, "answered")
    sent = tuple(file for file in ctx.files if file.role == "sent")
    if ctx.unsent_files - {file.name for file in sent}:
        notices.append("file_withheld")
    notices += dict.fromkeys(ctx.notices)
    return replace(result, answer=text, route=answer.route, notices=tuple(notices), files=sent)


def _get_earlier_sources(text: str, ctx: TurnContext) -> tuple[Source, ...]:
    """Return the sources that the prompt has numbered, unless the marks go beyond them and so are the text's own."""
    sources = ctx.ledger.sources
    return sources if sources and max(cited_numbers(text), default=0) <= len(sources) else ()


async def _answer_within_budget(strategy: Strategy, question: str, ctx: TurnContext) -> tuple[Answer, list[str]]:
    for step in ctx.turn.steps:
        if step.kind in ATTACHMENT_STEPS:
            ctx.emit(step)
    try:
        answer = await _run_until_interrupted(strategy, question, ctx)
        return (answer if answer.text.strip() else await conclude(question, ctx)), []
    except OutOfBudget:
        ctx.budget.release_reserve()
        return await conclude(question, ctx, partial=True), ["out_of_budget"]


def _fit_question(ctx: TurnContext) -> str:
    """Word the question with its quote. The quote may be shortened to fit, but never what was asked."""
    tokens, limit = estimate_tokens(ctx.turn.question), ctx.model_profile.context_tokens * 2 // 3
    if tokens > limit:
        raise Failure("too_long", tokens=tokens, limit=limit)
    quoted = shorten(ctx.turn.quoted, int(ctx.profile.context_tokens * ctx.profile.sizes.quote_share))
    ctx.trimmed |= quoted != ctx.turn.quoted
    return question_with_quote(replace(ctx.turn, quoted=quoted))


async def _run_until_interrupted(strategy: Strategy, question: str, ctx: TurnContext) -> Answer:
    """Run a strategy. One with a queue of its own can be told to answer from what it has."""
    if not strategy.own_queue:
        return await _run_ungrouped(strategy, question, ctx)
    if ctx.turn.options.write_now:
        ctx.journal.interrupt.set()
    listening = asyncio.create_task(_interrupt_on_write_now(ctx))
    try:
        return await _run_ungrouped(strategy, question, ctx)
    except Failure as failure:
        if failure.key != "interrupted":
            raise
    finally:
        listening.cancel()
        ctx.journal.interrupt.end()
    ctx.budget.release_reserve()
    return await conclude(question, ctx, partial=True)


async def _interrupt_on_write_now(ctx: TurnContext) -> None:
    """Poll the stored turn, since the button may be pressed at another machine."""
    while not ctx.journal.interrupt.is_set:
        await asyncio.sleep(WRITE_NOW_SECONDS)
        with suppress(StorageError):
            async with ctx.database.read() as db:
                turn = await turns.get(db, ctx.turn.id)
            if turn and turn.options.write_now:
                ctx.journal.interrupt.set()


async def _run_ungrouped(strategy: Strategy, question: str, ctx: TurnContext) -> Answer:
    """Run a strategy, and unwrap what its TaskGroup raises: a spent budget or a failed model means the same there."""
    try:
        return await strategy.run(question, ctx)
    except ExceptionGroup as group:
        error: Exception = group.subgroup(StorageError) or group.split(OutOfBudget)[1] or group
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise error from None
