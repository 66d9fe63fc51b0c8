"""The `schedule` and `reminders` tools let a model set, list, move, skip and cancel schedules."""

import asyncio
import hashlib
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from askhop.core.records import Observation, Step
from askhop.core.terms import terms
from askhop.core.tool import Call, Tool, ToolError
from askhop.core.translator import Failure, Translator
from askhop.features.schedules import schedule_wording, scheduled_run, timing
from askhop.features.schedules.recurrence import parse_rule
from askhop.features.schedules.schedule_limits import check_limits, find_watched_pages
from askhop.features.schedules.zones import find_zone
from askhop.settings import LimitSettings
from memory import preferences, schedules
from memory.database import Connection, Database
from memory.schedules import ENDED, Schedule
from memory.turn_records import ScheduleKind
from memory.turns import Turn

SCHEDULE = (
    "The only way to act later. remind sends the text as it is; ask answers it as a question; "
    "watch checks a condition or page, hourly by default, and speaks when there is news: start it at PT1M."
)
REMINDERS = (
    "Lists the user's schedules, or changes one by its id. move shifts all its times, starting with at. "
    "skip drops every time up to and including at. To shift one, skip it and set anew."
)
NOTHING_TO_ADD = "OK"
CONFIRMED = (
    f"The user is shown this, so do not repeat it. Answer the rest of their message, or else say only: {NOTHING_TO_ADD}"
)
IS_KNOWN = "It was there already."
ZONE_ASKED = "zone_asked"
"""The preference that is set while a request waits for its owner's time zone."""
WATCH_RULE = "FREQ=HOURLY"

Text = Annotated[str, "it is used later without this chat, so spell out what it refers to: names, places, addresses"]
At = Annotated[str, "local YYYY-MM-DDTHH:MM, or a duration such as PT20M"]
City = Annotated[str, "only if they now say where they are or whose clock"]
Action = Literal["list", "cancel", "move", "skip"]


@dataclass
class Scheduler:
    """A Scheduler sets and changes schedules for one turn. A repeated call, as after a crash, changes nothing more."""

    database: Database
    limits: LimitSettings
    turn: Turn
    changed: asyncio.Event
    """Setting this event wakes the ticker."""
    is_admin: Callable[[int, str], Awaitable[bool]]
    is_known: Callable[[str], bool]
    """This says whether a person or retrieved content gave a web address."""
    saw_outside_text: Callable[[], bool]

    @property
    def tools(self) -> tuple[Tool, Tool]:
        return (
            Tool(
                "schedule",
                SCHEDULE,
                self.schedule,
                outside_text=False,
                output="status",
                step=lambda call: Step("schedule", call["text"]),
                idempotent=True,
                local=True,
                by_call=self._declare_schedule,
                word_request=self._word_setting,
            ),
            Tool(
                "reminders",
                REMINDERS,
                self.reminders,
                outside_text=False,
                output="status",
                step=lambda call: Step("reminders", call["action"]),
                idempotent=True,
                local=True,
                by_call=lambda call: {"read_only": call.get("action") == "list"},
                word_request=self._word_change,
            ),
        )

    def _declare_schedule(self, call: Mapping[str, Any]) -> dict[str, Any]:
        """A plain reminder needs no approval. One with a link that the model has made up is not plain."""
        kind = call.get("kind") or "remind"
        unknown = [url for url in find_watched_pages(str(call.get("text"))) if not self.is_known(url)]
        if kind == "remind":
            return {"approval": "auto" if unknown else "never"}
        return {"opens": lambda _: unknown[0]} if kind == "watch" and unknown else {}

    async def _word_setting(self, call: Call) -> Call:
        """Word a request from the schedule that the call would store."""
        with self._explain_failure():
            new, translate = await self._plan(**call.arguments), Translator(self.turn.language)
        return replace(call, heading=translate(f"schedule.request_{new.kind}"), labelled=_label(new, translate))

    async def _word_change(self, call: Call) -> Call:
        """Word a request from the schedule as it is, and as the call would leave it."""
        translate = Translator(self.turn.language)
        with self._explain_failure():
            found = await self._find_changeable(call.arguments.get("id", 0))
            changed = self._revise(found, call.arguments["action"], call.arguments.get("at", ""))
        labelled = _label(found, translate)
        if changed.status == "cancelled":
            return replace(call, heading=translate("schedule.request_cancel"), labelled=labelled)
        instead = translate("schedule.instead"), schedule_wording.describe_timing(changed, translate)
        return replace(call, heading=translate("schedule.request_change"), labelled=(*labelled, instead))

    async def schedule(
        self,
        text: Text,
        at: At,
        repeat: Annotated[str, "an RRULE"] = "",
        kind: ScheduleKind = "remind",
        city: City = "",
    ) -> Observation:
        return await self._report(self._add(text, at, repeat, kind, city))

    async def reminders(self, action: Action, id: int = 0, at: str = "") -> Observation:
        if action != "list":
            return await self._report(self._change(id, action, at))
        translate = Translator(self.turn.language)
        async with self.database.read() as db:
            listed = await schedules.list_open(db, memory_owner=self.turn.memory_owner)
        lines = [
            f"id {one.id}: {schedule_wording.summarize(one, translate, schedule_wording.QUOTED_LENGTH)}"
            for one in listed
        ]
        is_outside = any(one.has_outside_text or one.owner != self.turn.asker for one in listed)
        return Observation("\n".join(lines) or translate("schedule.none"), from_files=is_outside)

    @contextmanager
    def _explain_failure(self) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            raise ToolError(failure.explain(Translator(self.turn.language))) from None

    async def _report(self, change: Awaitable[Schedule]) -> Observation:
        translate = Translator(self.turn.language)
        with self._explain_failure():
            schedule = await change
        self.changed.set()
        confirmation = schedule_wording.confirm_all([schedule], translate)
        note = ""
        if schedule.turn_id != self.turn.id:
            confirmation, note = f"{translate('schedule.already')}\n{confirmation}", IS_KNOWN
        return Observation(f"id {schedule.id}: {confirmation}\n{CONFIRMED}", note=note, confirmation=confirmation)

    @property
    def _key_prefix(self) -> str:
        """The start of the keys that this turn gives, which a turn that is asked again shares with the first."""
        return f"{[*self.turn.options.replaces, self.turn.id][0]}:{self.turn.asker}:"

    async def _plan(
        self, text: str, at: str, repeat: str = "", kind: ScheduleKind = "remind", city: str = ""
    ) -> Schedule:
        """Return the schedule that a call asks for, without storing it."""
        turn, text, repeat = self.turn, text.strip(), repeat or (WATCH_RULE if kind == "watch" else "")
        if not text:
            raise Failure("schedule_empty")
        zone = await self._find_zone(city) if city else turn.options.zone
        new = Schedule.from_turn(
            turn,
            key=self._key_prefix + hashlib.sha256(repr((text, at, repeat, kind, city)).encode()).hexdigest()[:16],
            kind=kind,
            text=text,
            zone=zone or _get_fallback_zone(),
            turn_id=turn.id,
            has_outside_text=self.saw_outside_text() and text.casefold() not in turn.question.casefold(),
        )
        return await asyncio.to_thread(self._set_time, new, at, repeat, knows_zone=bool(zone))

    async def _find_zone(self, city: str) -> str:
        """Find the zone of a city that the asker has named. A model's guess at where they are does not count."""
        is_named = set(terms(city.partition(",")[0])) <= set(terms(self.turn.question))
        if not (is_named and (zone := await find_zone(city))):
            raise ToolError("This message names no such large city. If it means another clock, ask for the city.")
        return zone

    async def _add(self, text: str, at: str, repeat: str, kind: ScheduleKind, city: str) -> Schedule:
        turn, new = self.turn, await self._plan(text, at, repeat, kind, city)
        async with self.database.write(turn.memory_owner) as db:
            known = await schedules.get(db, key=new.key)
            if known and (known.status not in ENDED or (known.status, known.turn_id) == ("done", turn.id)):
                return await schedules.save(db, replace(known, turn_id=turn.id))
            # After an edit or a retry, the new one takes the place of what the question set before.
            if turn.options.replaces:
                for old in await schedules.list_open(db, memory_owner=turn.memory_owner, message=new.message):
                    if old.key.startswith(self._key_prefix) and old.turn_id != turn.id:
                        await schedules.save(db, replace(old, status="cancelled", turn_id=turn.id))
            if same := await _find_same(db, new, from_any_start=kind == "watch" and timing.is_duration(at)):
                if same.status == "active":
                    return same
                await schedules.remove(db, id=same.id)
            await check_limits(db, new, self.limits)
            await schedules.remove(db, key=new.key)
            if new.status == "needs_zone":
                await preferences.save(db, turn.asker, ZONE_ASKED, "yes")
            return await schedules.add(db, new)

    def _set_time(self, schedule: Schedule, at: str, repeat: str, *, knows_zone: bool) -> Schedule:
        rule, now = parse_rule(repeat), self.turn.asked_at
        if knows_zone or not timing.needs_zone(at, repeat):
            return timing.set_time(schedule, at, rule, now)
        # What is past here may be still to come there.
        waiting = timing.set_time(schedule, at, rule, now if rule or at[:1] in "Pp" else now - 86400)
        return replace(waiting, status="needs_zone")

    async def _load(self, db: Connection, schedule_id: int) -> Schedule:
        found = await schedules.get(db, id=schedule_id, memory_owner=self.turn.memory_owner)
        if not found or (found.status == "cancelled" and found.turn_id != self.turn.id):
            raise Failure("schedule_unknown", id=schedule_id)
        return found

    async def _find_changeable(self, schedule_id: int) -> Schedule:
        async with self.database.read() as db:
            found = await self._load(db, schedule_id)
        if found.owner != self.turn.asker and not await self.is_admin(self.turn.origin.chat, self.turn.asker):
            raise Failure("schedule_not_yours")
        return found

    async def _change(self, schedule_id: int, action: Action, at: str) -> Schedule:
        await self._find_changeable(schedule_id)  # This may ask Telegram, so it holds no lock.
        async with self.database.write(self.turn.memory_owner) as db:
            changed = replace(self._revise(await self._load(db, schedule_id), action, at), turn_id=self.turn.id)
            if changed.status == "cancelled":
                await scheduled_run.cancel(db, changed)
                return changed
            await check_limits(db, changed, self.limits)
            return await schedules.save(db, changed)

    def _revise(self, found: Schedule, action: Action, at: str) -> Schedule:
        """Return a schedule as an action would leave it."""
        turn = self.turn
        if action == "cancel":
            return replace(found, status="cancelled")
        # One that was set by a duration may have only the machine's zone.
        zone = turn.options.zone if found.zone == _get_fallback_zone() else found.zone
        if found.status == "needs_zone" or (action == "move" and not zone and timing.needs_zone(at, "")):
            raise Failure("schedule_zone")
        if action == "skip":
            skipped = timing.skip(found, at, turn.asked_at)
            # This turn or an earlier try of it may have skipped it already.
            if skipped == found and found.turn_id not in (turn.id, *turn.options.replaces):
                next_time = schedule_wording.describe_time(found.next_at, found.zone, Translator(turn.language))
                raise Failure("schedule_no_skip", time=next_time)
            return skipped
        moved = timing.move(replace(found, zone=zone or found.zone), at, turn.asked_at)
        return replace(moved, status="active") if found.status in ENDED else moved


def _get_fallback_zone() -> str:
    return timing.get_machine_zone() or "UTC"


def _label(schedule: Schedule, translate: Translator) -> tuple[tuple[str, str], ...]:
    """Label a schedule's whole text and its times, for a request for approval."""
    when = schedule_wording.describe_timing(schedule, translate)
    return (translate("schedule.what"), schedule.text), (translate("schedule.when"), when)


async def _find_same(db: Connection, new: Schedule, *, from_any_start: bool) -> Schedule | None:
    """Find an open schedule of the same person and place, with the same words and times."""
    words = re.findall(r"\w+", new.text.casefold()) or [new.text]
    for old in await schedules.list_open(db, owner=new.owner, chat=new.chat, topic=new.topic, kind=new.kind):
        has_same_words = (re.findall(r"\w+", old.text.casefold()) or [old.text]) == words
        if has_same_words and timing.has_same_times(old, new, from_any_start=from_any_start):
            return old
    return None
