"""The claims feature has each answer checked after it is sent, and gives /check and Fix it."""

from dataclasses import replace

from askhop.core.context import Strategy
from askhop.core.records import Answer
from askhop.engine.feature import Channel, Feature
from askhop.engine.result import Result
from askhop.engine.services import Services
from askhop.engine.turn_context import TurnContext
from askhop.features.claims import correction, fact_check
from askhop.features.claims.checking import check_turn, save_evidence
from askhop.features.claims.counting import CHECKING
from memory.database import Connection
from memory.turns import Turn
from strategies.evidence.claims import asks_for_draft, collect_passages, locate_claims
from strategies.evidence.numbers import parse_digits

SITUATION = "After you answer, your claims are checked against the sources, and those that fail are marked."


class Claims(Feature):
    strategies = (
        Strategy("check", "Check", fact_check.run, default_question="check.question", can_be_default=False),
        correction.STRATEGY,
    )

    async def add_to_prompt(self, ctx: TurnContext) -> None:
        if ctx.services.settings.evidence.check != "off":
            ctx.past.situation.append(SITUATION)

    def review(self, ctx: TurnContext, answer: Answer, result: Result) -> Result:
        claims = answer.claims or ()
        is_located = result.answer == answer.text and all(claim.end for claim in claims)
        result = replace(result, claims=claims if is_located else locate_claims(result.answer, claims))
        if _has_searched_in_vain(ctx):
            result = result.with_notice("unverified")
        return result.with_notice(CHECKING) if _needs_check(answer, ctx) else result

    async def finish(self, db: Connection, turn: Turn, result: Result, ctx: TurnContext | None) -> Result:
        if ctx and CHECKING in result.notices:
            await save_evidence(db, result, ctx)
        return result

    async def follow_up(self, services: Services, turn: Turn, channel: Channel) -> None:
        """Check the answer and show the verdicts. A crash may have come between the two, so they are shown again."""
        checked = await check_turn(services, turn.id) if CHECKING in turn.notices else turn
        if checked and (checked.claims or checked is not turn):
            await channel.redraw(checked)


def _needs_check(answer: Answer, ctx: TurnContext) -> bool:
    """Say whether the turn retrieved or computed anything. An open file is no reason: this may be small talk."""
    if answer.claims is not None or ctx.judge.mode == "off":
        return False
    if ctx.judge.mode == "rules" and asks_for_draft(ctx.turn.question):
        return False
    if _has_computed(ctx) or (ctx.turn.options.continues and ctx.past.earlier[-1].turn.claims):
        return True
    in_prompt = {passage for document in ctx.documents for passage in document.passages}
    retrieved = {*collect_passages(ctx), *ctx.past.passages} if ctx.sources else set(ctx.ledger.passages) - in_prompt
    # What the model wrote itself, such as a shopping list, confirms nothing.
    return bool({one.source for one in retrieved} - {one.source for one in retrieved if one.is_conversation})


def _has_computed(ctx: TurnContext) -> bool:
    """Say whether a tool gave a result. A call that sends a file gives none, unless it also prints a new figure."""
    given = set(parse_digits(ctx.turn.question))
    handovers = {
        found.text
        for _, found in ctx.results
        if any(file.role == "sent" for file in found.files)
        and given.issuperset(parse_digits(found.text.removesuffix(found.note)))
    }
    return any(output.text not in handovers for output in ctx.ledger.outputs)


def _has_searched_in_vain(ctx: TurnContext) -> bool:
    """Say whether the answer has no evidence although it needed some. With sources, each claim gets a verdict."""
    in_vain = any(step.kind == "follow_up" and step.status in ("nothing", "failed") for step in ctx.steps)
    return in_vain and not (ctx.sources or ctx.ledger.passages or ctx.ledger.outputs)
