"""An answer's claims are checked once it is on its way, against evidence that was stored with it."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from pydantic import TypeAdapter

from askhop.core.model import ModelProfile
from askhop.core.passages import split_passages
from askhop.core.records import Claim, Passage, Source
from askhop.core.tokens import shorten
from askhop.core.translator import Failure, Translator
from askhop.engine.budget import Budget, to_limits
from askhop.engine.journal import Journal
from askhop.engine.judging import make_judge
from askhop.engine.result import Result
from askhop.engine.services import Services
from askhop.engine.transcript import Transcript
from askhop.engine.turn_context import TurnContext
from askhop.features.claims.counting import CHECKING
from askhop.features.photos import describe_once
from memory import attachments, calls, file_listing, turns
from memory.database import Connection, StorageError
from memory.forgetting.derived_work import erase_late_work
from memory.turns import Turn
from strategies.evidence.claims import check_text, collect_passages, name_tool
from strategies.evidence.judge import QUESTION_TOKENS
from strategies.evidence.quotes import to_plain_line

log = logging.getLogger(__name__)


UNCITED_PASSAGES = 300
SAID_TURNS = 10


@dataclass(frozen=True)
class _StoredEvidence:
    profile: ModelProfile
    passages: list[Passage]
    outputs: list[Passage]
    said: str = ""
    """The person's facts and earlier words, which an answer may repeat with no source."""
    has_pictures: bool = False
    """The answer may rest on a photo or a page's look, of which the judge has a description at most."""
    picture_turns: tuple[int, ...] = ()
    """The turns whose photos were in the prompt. Their descriptions may not be written yet."""


_STORED = TypeAdapter(_StoredEvidence)


async def save_evidence(db: Connection, result: Result, ctx: TurnContext) -> None:
    """Store an answer's evidence in the commit that stores the answer. It is erased like the result of a call."""
    passages = list(dict.fromkeys([*collect_passages(ctx), *ctx.past.passages, *ctx.past.list_evidence()]))
    cited, outputs = set(result.sources), [*ctx.past.list_outputs(), *ctx.ledger.outputs]
    if quotes := set(ctx.past.list_quotes()):
        passages = await asyncio.to_thread(_drop_repeats, passages, quotes, outputs)
    # The check gets each photo's whole description.
    passages = [passage for passage in passages if passage.source != Source(ctx.say("claims.picture"))]
    passages = await _update_rewritten(db, passages, ctx)
    others = set([passage for passage in passages if passage.source not in cited][:UNCITED_PASSAGES])
    kept = [passage for passage in passages if passage.source in cited or passage in others]
    picture_turns = tuple(entry.turn.id for entry in ctx.past.entries if entry.turn.has_pictures)
    has_looked = ctx.turn.has_pictures or any(found.pictures and not found.files for _, found in ctx.results)
    # An earlier photo is no excuse for an answer that names other sources.
    has_pictures = has_looked or (not cited and any(entry.images for entry in ctx.past.earlier))
    evidence = _StoredEvidence(ctx.profile, kept, outputs, _format_said(ctx.past), has_pictures, picture_turns)
    stored = _STORED.dump_python(evidence, mode="json")
    await calls.save(db, ctx.turn.id, {_make_key(ctx.turn): stored})


def _drop_repeats(passages: list[Passage], quotes: set[Passage], outputs: list[Passage]) -> list[Passage]:
    """Leave out each earlier quote whose words the judge gets anyway, in a passage, an output or a longer quote."""
    named = [replace(output, source=name_tool(output)) for output in outputs]
    held: dict[Source, list[str]] = {quote.source: [] for quote in quotes}
    for one in [*(passage for passage in passages if passage not in quotes), *named]:
        if one.source in held:
            held[one.source].append(to_plain_line(one.text))
    repeats = set[Passage]()
    for quote in sorted((one for one in passages if one in quotes), key=lambda one: -len(one.text)):
        text, known = to_plain_line(quote.text), " ".join(held[quote.source])
        if all(piece.strip() in known for piece in text.split("…")):
            repeats.add(quote)
        else:
            held[quote.source].append(text)
    return [passage for passage in passages if passage not in repeats]


def _format_said(past: Transcript) -> str:
    """Word what an answer may repeat with no source, and keep askhop's own text apart from the person's."""
    lines = [f"The assistant's notes: {part.text}" for part in past.sections if not part.is_outside]
    for entry in past.entries[-SAID_TURNS:]:
        is_reminder = entry.turn.is_reminder
        lines.append(f"A reminder: {entry.turn.answer}" if is_reminder else f"User: {entry.format_question()}")
    return shorten("\n".join(lines), QUESTION_TOKENS)


async def _update_rewritten(db: Connection, passages: list[Passage], ctx: TurnContext) -> list[Passage]:
    """Put a text file's newest version under its name, if it was written again after the model had read it.

    What it no longer says stays under another title, since an answer may tell what was changed.
    """
    names = {passage.source.title for passage in passages if not passage.source.url}
    for file in await file_listing.list_files(db, ctx.turn) if names else ():
        if file.name not in names or file.role not in ("sent", "kept"):
            continue
        try:
            text = (await attachments.load(db, file.attachment_id) or b"").decode("utf-8-sig")
        except UnicodeDecodeError:
            continue
        if file.turn_id != ctx.turn.id:
            await file_listing.record_opening(db, ctx.turn, [file])
        earlier = Source(ctx.say("claims.earlier_version", name=file.name))
        passages = await asyncio.to_thread(_replace_version, passages, Source(file.name), text, earlier)
    return passages


def _replace_version(passages: list[Passage], source: Source, text: str, earlier: Source) -> list[Passage]:
    lines = set(text.splitlines())
    outdated = [one for one in passages if one.source == source and not lines.issuperset(one.text.splitlines())]
    others = [one for one in passages if one.source != source]
    return [*split_passages(text, source), *(replace(one, source=earlier) for one in outdated), *others]


async def check_turn(services: Services, turn_id: int) -> Turn | None:
    """Check a turn and return it, or None if it is erased or was checked before. After a crash, no call is repeated."""
    database = services.database
    async with services.lock_for("check", turn_id):
        async with database.read() as db:
            turn = await turns.get(db, turn_id)
            if not turn or CHECKING not in turn.notices:
                return None
            stored = await calls.load(db, turn_id)
        journal, budget = Journal(database, turn, stored), Budget(to_limits(services.settings.budget))
        claims: tuple[Claim, ...] = ()
        try:
            if found := stored.get(_make_key(turn)):
                claims = await _check(services, turn, _STORED.validate_python(found), journal, budget)
        except* StorageError as errors:
            raise errors.exceptions[0] from None
        except* Exception:
            log.exception("The check of turn %d hit a bug", turn_id)
        return await journal.commit(partial(_finish, turn, claims, budget))


async def _check(
    services: Services, turn: Turn, evidence: _StoredEvidence, journal: Journal, budget: Budget
) -> tuple[Claim, ...]:
    model = services.model_for(turn.asker, turn.model, journal.charge)
    judge = make_judge(services.settings.evidence, evidence.profile, model, journal, budget, turn.day)
    # The rules excuse what the question gave, and would excuse too much of a whole conversation.
    question = evidence.said if evidence.said and judge.mode == "model" else turn.question
    picture = Source(Translator(turn.language)("claims.picture"))
    passages = [*evidence.passages, *await _describe_pictures(services, evidence.picture_turns, picture)]
    claims = await check_text(question, turn.answer, turn.sources, passages, evidence.outputs, judge)
    return tuple(_excuse(claim, picture, evidence.has_pictures) for claim in claims)


async def _describe_pictures(services: Services, turn_ids: tuple[int, ...], picture: Source) -> list[Passage]:
    """Return the descriptions of some turns' photos, which are written once for search and for the check."""
    async with services.database.read() as db:
        pictured = await turns.by_id(db, list(turn_ids))
    passages: list[Passage] = []
    for turn in pictured:
        with suppress(Failure):
            # One that could not be written after its own turn is not tried again for each later one.
            description = turn.description if turn.post_processed else await describe_once(services, turn)
            passages += split_passages("" if turn.hidden_from_model else description, picture)
    return passages


def _excuse(claim: Claim, picture: Source, has_pictures: bool) -> Claim:
    """Take back a mark that a look at the picture might clear. A description can omit or misread what is there."""
    is_disputed_by_picture = claim.verdict == "contradicted" and claim.source == picture
    if is_disputed_by_picture or (has_pictures and claim.verdict == "unsupported"):
        return replace(claim, verdict="unchecked")
    return claim


async def _finish(turn: Turn, claims: tuple[Claim, ...], budget: Budget, db: Connection) -> Turn | None:
    await calls.empty(db, turn.id, _make_key(turn))
    await turns.change(
        db,
        turn.id,
        claims=claims,
        notices=tuple(notice for notice in turn.notices if notice != CHECKING),
        calls=turn.calls + budget.calls,
        input_tokens=turn.input_tokens + budget.input_tokens,
        output_tokens=turn.output_tokens + budget.output_tokens,
    )
    await erase_late_work(db, await turns.by_id(db, [turn.id]))
    return await turns.get(db, turn.id)


async def add_claims(services: Services, turn_id: int, result: Result) -> Result:
    """Return a turn's result once it is checked, for an asker who waits."""
    if CHECKING not in result.notices:
        return result
    await check_turn(services, turn_id)
    async with services.database.read() as db:
        checked = await turns.get(db, turn_id)
    return replace(Result.of(checked), files=result.files) if checked else result


def _make_key(turn: Turn) -> calls.Key:
    # A rerun starts with a copy of its original's calls, but has evidence of its own.
    return "evidence", turn.id
