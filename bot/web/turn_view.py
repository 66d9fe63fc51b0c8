"""This module gathers all that the page shows of a turn."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from markupsafe import Markup

from askhop.core.citations import cited_numbers
from askhop.core.records import Source
from askhop.engine import approvals
from askhop.engine.result import Result
from askhop.features.claims import correction
from askhop.features.memory import operations
from askhop.features.schedules import schedule_wording
from bot.web.answer_html import render_answer, render_unguarded
from bot.web.visit import Visit
from memory import documents, effects, facts, schedules, turn_files
from memory.database import Connection
from memory.turns import Turn

DRAFT_MILLISECONDS, WAITING_MILLISECONDS = 150, 700
FOLLOW_SECONDS = 600
"""The page waits this long, from the answer, for what follows it. What a crash has cut off comes at the next start."""


@dataclass(frozen=True)
class FileLink:
    name: str
    url: str = ""
    size: int = 0

    @property
    def is_picture(self) -> bool:
        return bool(self.url) and self.name.lower().endswith((".png", ".jpg", ".jpeg", ".webp", ".gif"))


@dataclass
class TurnView:
    visit: Visit
    turn: Turn
    result: Result
    """While the turn runs, this has its steps and its answer so far."""
    is_live: bool
    remark: str
    uploads: list[FileLink] = field(default_factory=list)
    files: list[FileLink] = field(default_factory=list)
    requests: list[approvals.ApprovalRequest] = field(default_factory=list)
    remembered: list[str] = field(default_factory=list)
    scheduled: list[str] = field(default_factory=list)

    @property
    def is_running(self) -> bool:
        return self.turn.status == "pending" and not self.turn.delivered

    @property
    def poll_milliseconds(self) -> int:
        """This says how soon the page should ask for the turn again, or is 0 once the turn will not change."""
        turn = self.turn
        if self.is_live:
            return DRAFT_MILLISECONDS
        is_followed = not turn.post_processed and time.time() < turn.asked_at + turn.seconds + FOLLOW_SECONDS
        return WAITING_MILLISECONDS if not turn.delivered or is_followed else 0

    @property
    def cited(self) -> dict[int, Source]:
        """The sources that the answer cites, by their numbers."""
        numbers = cited_numbers(self.result.answer)
        return {number: source for number, source in enumerate(self.result.sources, 1) if number in numbers}

    @property
    def sources(self) -> list[Source]:
        """A turn that did not finish has sources only in its steps."""
        return list(dict.fromkeys([*self.result.sources, *(one for step in self.result.steps for one in step.sources)]))

    @property
    def can_be_fixed(self) -> bool:
        return correction.can_be_fixed(self.turn, self.turn.claims)

    def render_answer(self) -> Markup:
        result, translate = self.result, self.visit.translate
        # A reminder's words were written for a tool, and have not passed the link guard either.
        if self.is_running or self.turn.is_reminder:
            return render_unguarded(result.answer, translate)
        return render_answer(result.answer, result.sources, result.claims, self.turn.id, translate)

    def render_step(self, text: str) -> Markup:
        return render_unguarded(text, self.visit.translate)


async def load_views(visit: Visit, db: Connection, turns: Sequence[Turn]) -> list[TurnView]:
    """Load the views of some turns, in a number of queries that does not grow with the plain ones among them."""
    views, translate = {turn.id: _make_view(visit, turn) for turn in turns}, visit.translate
    for document in reversed(await documents.of_owner(db, visit.memory_owner)):
        if document.turn_id in views:
            url = f"{visit.root}/documents/{document.id}" if document.attachment_id else ""
            views[document.turn_id].uploads.append(FileLink(document.name, url))
    for file in await turn_files.list_shown(db, list(views)):
        view, url = views[file.turn_id], f"{visit.root}/files/{file.turn_id}-{file.position}"
        (view.uploads if file.role == "photo" else view.files).append(FileLink(file.name, url, file.size))
    for turn_id in await effects.filter_asking(db, list(views)):
        views[turn_id].requests = await approvals.list_open(db, turn_id)
    for turn_id in views.keys() & {fact.turn_id or 0 for fact in await facts.list_current(db, visit.memory_owner)}:
        views[turn_id].remembered = [saved.describe(translate) for saved in await operations.list_saved(db, turn_id)]
    for schedule in await schedules.changed_by_any(db, list(views)):
        view, confirmation = views[schedule.turn_id], schedule_wording.confirm(schedule, translate)
        if confirmation not in view.turn.answer:
            view.scheduled.append(confirmation)
    return list(views.values())


def _make_view(visit: Visit, turn: Turn) -> TurnView:
    worker, result = visit.site.worker, Result.of(turn)
    draft = worker.drafts.get(turn.id)
    if draft and turn.status == "pending":
        steps = {step.number: step for step in turn.steps} | draft.steps
        result = replace(result, steps=tuple(steps[n] for n in sorted(steps)), sources=draft.sources, answer=draft.text)
    unread = [FileLink(file.name, size=file.size) for file in turn.origin.attachments]
    return TurnView(visit, turn, result, draft is not None, worker.remarks.get(turn.id, ""), unread)
