"""This feature lets a model manage memory: by the `memory` tool in a turn, and by one background call after it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Annotated, Literal, get_args

from askhop.core.records import Observation, Step
from askhop.core.terms import terms
from askhop.core.tool import Call, Tool, ToolError
from askhop.core.translator import Failure, Translator
from askhop.engine import approvals
from askhop.engine.feature import Channel, Feature
from askhop.engine.services import Services
from askhop.engine.turn_context import TurnContext
from askhop.features.memory import fact_extraction, memory_items, operations
from askhop.features.memory.operations import Actor, AlreadyKnown, MemoryAction, MemoryNotice, Operation, Refusal
from askhop.models.quota import DailyLimit
from memory import effects, facts, turns
from memory.database import Connection
from memory.forgetting import hiding, purge
from memory.turns import Turn

log = logging.getLogger(__name__)

DESCRIPTION = (
    "Changes what you know in all later conversations. Call it when the user asks you to remember something, to reply "
    "in some way from now on (instruct), or to forget a stored fact or instruction. Nothing else does these. Make one "
    "call for each. Facts said in passing are stored without you."
)
STORE, FORGET = "store_in_memory", "forget_from_memory"
"""An offer names one of these hidden tools, which do what the asker has allowed."""
# Forgetting reads through old turns, which in a very large memory takes minutes.
ALLOWED_SECONDS = 600
# An offer that is further up the chat than this is out of sight, and may be made again.
RECENT_TURNS = 3
OFFERED = "Not done yet. The user gets an Allow button under your answer, and it is done only if they tap it. Say so."


class Remembering(Feature):
    def __init__(self) -> None:
        self.is_admin: Callable[[int, str], Awaitable[bool]] = lambda chat, person: asyncio.sleep(0, False)
        """Says whether a person is an admin of a group. A channel that has groups sets it."""

    def list_tools(self, ctx: TurnContext, earlier: Mapping[str, Tool]) -> Iterable[Tool]:
        if ctx.turn.origin.run or ctx.turn.is_temporary:
            return ()
        make_tool = partial(Tool, local=True, idempotent=True, outside_text=False, output="status", step=_describe_call)
        tools = [
            make_tool(name, "", partial(run, ctx=ctx), approval="always", offer="hidden", timeout=ALLOWED_SECONDS)
            for name, run in ((STORE, self._store), (FORGET, self._forget))
        ]
        if ctx.profile.is_agentic:
            tools.append(make_tool("memory", DESCRIPTION, partial(self._run, ctx=ctx), approval="never"))
        return tools

    async def follow_up(self, services: Services, turn: Turn, channel: Channel) -> None:
        """Pick up what was said in passing, and tell the asker of all that the turn has stored, in one message."""
        # One owner's turns go in order, so that a later fact replaces an earlier one.
        async with services.lock_for("facts", turn.memory_owner):
            async with services.database.read() as db:
                stored = await turns.get(db, turn.id)
                if not stored or stored.post_processed:
                    return
                has_called = bool(stored.steps or stored.has_acted) and await _has_changed_or_offered(db, turn.id)
            found = await _extract(services, stored)
            # The model that answered knew more of what was asked for, so this adds only facts to its calls.
            found = [one for one in found if one.action == "remember" or not has_called]
            if not (found or has_called):
                return
            actor = await self._identify(stored, any(map(_needs_rights, found)))
            async with services.database.write(stored.memory_owner) as db:
                refused, offer = await _apply_extracted(db, actor, stored, found)
                notice = MemoryNotice(turn.id, await operations.list_saved(db, turn.id), refused)
            if notice.saved or notice.refused:
                await channel.announce(notice)
            if offer:
                await channel.announce(offer)

    async def _run(
        self,
        action: MemoryAction,
        text: Annotated[str, "one fact or instruction, in the user's own words and language"],
        replaces: Annotated[int | None, "the id of the stored one that this changes, repeats or forgets"] = None,
        *,
        ctx: TurnContext,
    ) -> Observation:
        operation, turn = Operation(action, text, replaces), ctx.turn
        actor = await self._identify(turn, _needs_rights(operation))
        async with _changing(ctx) as db:
            try:
                if action == "forget":
                    await _offer_to_forget(db, actor, turn, operation)
                elif _is_trusted(operation, ctx):
                    saved = await operations.apply(db, actor, operation, turn.id)
                    return _tell_model(f"Stored, with the id {saved.fact.id}.")
                else:
                    await _offer_to_store(db, actor, turn, operation)
            except AlreadyKnown:
                return Observation(ctx.say("memory.known"))
        return _tell_model(OFFERED)

    async def _store(
        self, action: Literal["remember", "instruct"], text: str, replaces: int | None = None, *, ctx: TurnContext
    ) -> str:
        operation, turn = Operation(action, text, replaces), ctx.turn
        actor = await self._identify(turn, _needs_rights(operation))
        async with _changing(ctx) as db:
            return (await operations.apply(db, actor, operation, turn.id)).describe(Translator(turn.language))

    async def _forget(self, entries: list[str], *, ctx: TurnContext) -> str:
        """Forget the facts and instructions that have exactly the texts which the offer showed."""
        turn, actor = ctx.turn, await self._identify(ctx.turn, needs_rights=True)
        async with _changing(ctx) as db:
            wanted = [fact for fact in await facts.list_current(db, turn.memory_owner) if fact.text in entries]
            if not wanted:
                raise Refusal("memory.no_such_fact")
            sources = [source for fact in wanted for source in await memory_items.remove(db, actor, f"f{fact.id}")]
            # The request to forget names the fact too.
            await hiding.hide_turns(db, [turn.id])
        hidden = await memory_items.hide_restated(ctx.database, turn.memory_owner, [*sources, turn.id])
        ctx.services.background.start(purge.finish_erasures(ctx.database, [turn.memory_owner]))
        return memory_items.describe_forgetting(hidden, Translator(turn.language))

    async def _identify(self, turn: Turn, needs_rights: bool) -> Actor:
        """Return the asker. A channel is asked for their rights in a group only if those are needed."""
        is_private = not turn.memory_owner.startswith("group:")
        is_admin = is_private or (needs_rights and await self.is_admin(turn.origin.chat, turn.asker))
        return Actor(turn.memory_owner, turn.asker, turn.speaker, is_admin)


async def _has_changed_or_offered(db: Connection, turn_id: int) -> bool:
    if await facts.list_from_turn(db, turn_id):
        return True
    return any(effect.tool in (STORE, FORGET) for effect in await effects.of_turn(db, turn_id))


def _tell_model(text: str) -> Observation:
    """Return a result that no step shows, since the person gets a notice or an offer instead."""
    return Observation(text, note=text)


def _needs_rights(operation: Operation) -> bool:
    return operation.action != "remember" or bool(operation.replaces)


@asynccontextmanager
async def _changing(ctx: TurnContext) -> AsyncIterator[Connection]:
    """Open a tool's transaction. A refusal undoes it, and becomes the tool's error."""
    try:
        async with ctx.database.write(ctx.turn.memory_owner) as db:
            yield db
    except Refusal as refusal:
        raise ToolError(refusal.describe(Translator(ctx.turn.language))) from None


def _describe_call(call: Mapping[str, str]) -> Step:
    return Step(call["action"], call["text"] if call["action"] in get_args(MemoryAction) else "")


def _is_trusted(operation: Operation, ctx: TurnContext) -> bool:
    """Say whether an operation can only be the asker's wish: no stranger has had a say, or the words are theirs."""
    if not ctx.turn.options.extract_facts:
        return False  # The question may be another's, as after a Retry in a group or from a host program.
    if not ctx.saw_untrusted_text:
        return True
    said = [entry.turn for entry in ctx.past.entries]
    own = [turn.question for turn in said if turn.asker == ctx.turn.asker and turn.options.extract_facts]
    if operation.action == "instruct":
        return any(fact_extraction.is_said_exactly(operation.text, text) for text in own)
    wanted = set(terms(operation.text))
    return bool(wanted) and any(wanted <= set(terms(text)) for text in own)


async def _extract(services: Services, turn: Turn) -> list[Operation]:
    if not fact_extraction.is_worth_reading(turn):
        return []
    async with services.database.read() as db:
        if not await memory_items.is_automatic(db, turn.memory_owner, services.settings.memory.automatic):
            return []
        known = await facts.list_current(db, turn.memory_owner)
    own = [fact for fact in known if fact.author == turn.asker or fact.is_instruction]
    try:
        return await fact_extraction.extract(services.model_for(turn.asker, turn.model), turn, own)
    except DailyLimit:
        pass
    except Failure as failure:
        log.warning("Facts could not be extracted: %s", failure)
    return []


async def _apply_extracted(
    db: Connection, actor: Actor, turn: Turn, found: Sequence[Operation]
) -> tuple[list[tuple[str, Refusal]], approvals.ApprovalRequest | None]:
    """Apply a background call's operations, and return those that were refused and any offer to forget."""
    refused: list[tuple[str, Refusal]] = []
    offer = None
    source = await turns.get(db, turn.id)
    # The turn may have been erased while the model wrote.
    if not source or source.hidden_from_model or source.memory_owner != turn.memory_owner:
        return refused, offer
    for operation in found:
        try:
            if operation.action != "forget":
                await operations.apply(db, actor, operation, turn.id)
            elif operation.replaces not in await _list_on_offer(db, turn):
                offer = await _offer_to_forget(db, actor, turn, operation)
        except AlreadyKnown:
            pass
        except Refusal as refusal:
            refused.append((operation.text, refusal))
    return refused, offer


async def _list_on_offer(db: Connection, turn: Turn) -> list[int]:
    """List the ids of the entries that an open offer under the asker's last few answers would forget."""
    entries: list[str] = []
    for recent in await turns.last_delivered(db, turn.chat_key, turn.asker, RECENT_TURNS):
        for request in await approvals.list_open(db, recent.id):
            if request.call.name == FORGET and recent.id != turn.id:
                entries += request.call.arguments["entries"]
    return [fact.id for fact in await facts.list_current(db, turn.memory_owner) if fact.text in entries]


async def _offer_to_store(db: Connection, actor: Actor, turn: Turn, operation: Operation) -> None:
    _, replaced = operations.check(await facts.list_current(db, turn.memory_owner), actor, operation)
    translate = Translator(turn.language)
    preview = "\n".join(translate("memory.replaces", text=old.text) for old in replaced)
    arguments = {name: value for name, value in vars(operation).items() if value}
    labelled = (_label(operation.text, operation.action == "instruct", translate),)
    call = Call(STORE, arguments, preview=preview, heading=translate("memory.ask"), labelled=labelled)
    await approvals.offer(db, turn, call)


async def _offer_to_forget(db: Connection, actor: Actor, turn: Turn, operation: Operation) -> approvals.ApprovalRequest:
    """Offer to forget the entry with the operation's id, or else those that have its words.

    A turn has one such offer, which grows with each call, since an erasure closes all other offers.
    """
    known = await facts.list_current(db, turn.memory_owner)
    matches = [fact for fact in known if fact.id == operation.replaces]
    if not operation.replaces:
        matches = memory_items.find_matches(known, operation.text)
    entries = [fact.text for fact in matches if actor.may_change(fact)]
    if not entries:
        raise Refusal("forget.not_yours" if matches else "memory.no_such_fact")
    for earlier in await effects.of_turn(db, turn.id):
        if earlier.is_open and earlier.call and earlier.tool == FORGET:
            offered = earlier.call.arguments["entries"]
            entries = list(dict.fromkeys([*offered, *entries]))
            if entries != offered:
                await effects.change_state(db, earlier, "lapsed")
    translate, instructions = Translator(turn.language), {fact.text for fact in known if fact.is_instruction}
    call = Call(
        FORGET,
        {"entries": entries},
        preview=translate("forget.will_hide"),
        heading=translate("forget.facts"),
        labelled=tuple(_label(text, text in instructions, translate) for text in entries),
    )
    return await approvals.offer(db, turn, call)


def _label(text: str, is_instruction: bool, translate: Translator) -> tuple[str, str]:
    return translate("memory.instruction" if is_instruction else "memory.fact"), text
