"""This module loads as much of a conversation as fits a model, and decides which results become stubs.

Every decision follows from the stored turns alone, and is taken in large steps. So each turn comes to the same ones as
the turn before it, and the prompt only grows between two steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from askhop.core.model import ModelProfile
from askhop.core.records import Message
from askhop.core.tokens import estimate_tokens, shorten, size
from askhop.engine.journal import Journal
from askhop.engine.transcript import STEPS_TOKENS, Entry, Transcript, question_with_quote
from memory import transcript, turn_files, turns
from memory.conversations import IDLE_SECONDS
from memory.database import Connection, Database
from memory.transcript import RoundKey
from memory.turns import Turn

RESULT_TOKENS = 25_000
"""The earlier turns' results take about this much at most."""
MAX_PICTURES = 10
MAX_SOURCES = 600
"""A citation mark has three digits, and the current turn needs numbers too."""
# These are about the sizes of a time stamp with two messages' frames, of a stub, and of one recalled excerpt.
TURN_TOKENS, STUB_TOKENS, RECALLED_TOKENS = 40, 35, 170
_NOTES = -1
"""An entry's steps and what was recalled for it are trimmed like a round with this position."""


@dataclass(frozen=True)
class _Chosen:
    """_Chosen is what a turn was told of its conversation. It is journalled, so that a replay is told the same."""

    turn_ids: list[int]
    summary: str
    has_gap: bool


async def load_transcript(database: Database, journal: Journal, turn: Turn, profile: ModelProfile) -> Transcript:
    """Load what led up to a turn, for the features to add to."""
    loaded: list[Turn] = []

    async def choose() -> _Chosen:
        async with database.read() as db:
            history = await turns.load_history_before(db, turn)
        loaded.extend(history.turns)
        return _Chosen([one.id for one in history.turns], history.summary, history.has_gap)

    chosen = await journal.run_or_replay("transcript", _Chosen, choose, defer_write=True)
    past = Transcript(Entry(turn), summary=chosen.summary)
    if not chosen.turn_ids:
        return past
    async with database.read() as db:
        earlier = [one for one in loaded or await turns.by_id(db, chosen.turn_ids) if not one.hidden_from_model]
        entries = await outline(db, earlier, profile, turn.asked_at)
        past.earlier = entries[count_surplus(entries, get_room(profile)) :]
        await _load_bodies(db, past.earlier)
        await _load_pictures(db, past.earlier)
    past.has_gap = chosen.has_gap or len(past.earlier) < len(entries)
    if past.earlier and _measure_talk(past.earlier[-1].turn) > get_room(profile):
        past.earlier[-1].turn, past.is_cut = _shorten(past.earlier[-1].turn, get_room(profile)), True
    return past


async def outline(db: Connection, earlier: Sequence[Turn], profile: ModelProfile, now: float) -> list[Entry]:
    """Return an entry for each turn, which says what of it a prompt holds and how large that is. No body is loaded."""
    rounds = await transcript.load_outlines(db, [turn.id for turn in earlier if turn.steps or turn.has_acted])
    entries = [Entry(turn, rounds.get(turn.id, []), tokens=_measure_talk(turn)) for turn in earlier]
    _mark_idle(entries, now)
    if profile.is_agentic:
        _add_results(entries, min(RESULT_TOKENS, get_room(profile) // 2))
    return entries


def get_room(profile: ModelProfile) -> int:
    """Return the tokens that the earlier turns may take."""
    return int(profile.context_tokens * profile.sizes.history_share)


def count_surplus(entries: Sequence[Entry], room: int, sources: int = MAX_SOURCES) -> int:
    """Return how many of the oldest entries must go for the rest to fit. The very last always stays."""
    for position in reversed(range(len(entries))):
        room -= entries[position].tokens
        sources -= len(entries[position].turn.sources)
        if room < 0 or sources < 0:
            return min(position + 1, len(entries) - 1)
    return 0


def _mark_idle(entries: Sequence[Entry], now: float) -> None:
    """Mark the entries from before the last long pause. What a schedule sent meanwhile does not end a pause."""
    is_idle = False
    for entry in reversed(entries):
        is_idle |= now - entry.turn.asked_at > IDLE_SECONDS
        entry.is_idle = is_idle
        if not entry.turn.origin.run:
            now = entry.turn.asked_at


def _add_results(entries: Sequence[Entry], limit: int) -> None:
    """Decide which results stay whole, and add each entry's calls and results to its size."""
    live = _choose_live(entries, limit)
    for entry in entries:
        entry.is_live = (entry.turn.id, _NOTES) in live
        entry.tokens += live.get((entry.turn.id, _NOTES), 0)
        for position, one in enumerate(entry.rounds):
            entry.tokens += size([Message("assistant", "", tool_calls=one.calls)]) + STUB_TOKENS * len(one.calls)
            if one.has_acted or (entry.turn.id, position) in live:
                entry.live_rounds.append(position)
                entry.tokens += one.tokens


def _choose_live(entries: Sequence[Entry], limit: int) -> dict[RoundKey, int]:
    """Go through the turns as they came, and return the size of each result that is still whole at the end."""
    live: dict[RoundKey, int] = {}
    total = 0
    for entry in entries:
        if entry.is_idle:
            continue
        turn = entry.turn
        own = {(turn.id, _NOTES): _measure_notes(entry)}
        own |= {(turn.id, n): one.tokens for n, one in enumerate(entry.rounds) if not one.has_acted}
        live |= own
        total += sum(own.values())
        if total <= limit:
            continue
        # Older turns give up half of the room. A turn's own results go only if they alone are too large.
        largest = max(own, key=own.__getitem__)
        for key in list(live):
            if key != largest and total > (limit if key in own else limit // 2):
                total -= live.pop(key)
    return live


def _measure_talk(turn: Turn) -> int:
    return estimate_tokens(turn.question + turn.quoted + turn.description + turn.answer) + TURN_TOKENS


def _measure_notes(entry: Entry) -> int:
    steps = 0 if entry.rounds else estimate_tokens(entry.format_steps(STEPS_TOKENS))
    return steps + RECALLED_TOKENS * len(entry.turn.recalled)


def _shorten(turn: Turn, room: int) -> Turn:
    question = question_with_quote(turn)
    answer = shorten(turn.answer, max(room - estimate_tokens(question), room // 2))
    return replace(turn, question=shorten(question, room - estimate_tokens(answer)), quoted="", answer=answer)


async def _load_bodies(db: Connection, entries: Sequence[Entry]) -> None:
    bodies = await transcript.load_bodies(db, [(entry.turn.id, n) for entry in entries for n in entry.live_rounds])
    for entry in entries:
        entry.rounds = [replace(one, body=bodies.get((entry.turn.id, n))) for n, one in enumerate(entry.rounds)]


async def _load_pictures(db: Connection, entries: Sequence[Entry]) -> None:
    """Give the newest entries their pictures. The others have their descriptions."""
    pictured = [entry for entry in entries if entry.turn.has_pictures and not entry.is_idle][-MAX_PICTURES:]
    if not pictured:
        return
    pictures, room = await turn_files.load_pictures(db, [entry.turn for entry in pictured]), MAX_PICTURES
    for entry in reversed(pictured):
        if room > 0:
            entry.images = pictures.get(entry.turn.id, ())
        room -= len(entry.images)
