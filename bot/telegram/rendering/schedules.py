"""What schedules look like in Telegram: their confirmations, and what they send when they are due."""

import time

from askhop.locales.catalogue import Catalogue
from askhop.schedules import wording
from askhop.turns.schedules.ticker import LATE_SECONDS
from bot.telegram.rendering.richtext import RichText, join, styled
from memory.schedules import Schedule
from memory.turns import Turn
from strategies.text import clip

Rows = tuple[tuple[tuple[str, str], ...], ...]

ZONES = ("UTC", "Europe/London", "Europe/Paris", "America/New_York", "America/Los_Angeles", "Asia/Shanghai")
SNOOZES = {"minutes": "PT10M", "hour": "PT1H", "day": "P1D"}


def confirmation_view(schedule: Schedule, say: Catalogue) -> tuple[RichText, Rows]:
    cancel = (say("button.cancel"), f"schedule:{schedule.id}:cancel")
    keyboard: Rows = () if schedule.status == "cancelled" else ((cancel,),)
    if schedule.status == "unconfirmed":
        keyboard = (((say("button.confirm"), f"schedule:{schedule.id}:resume"), cancel),)
    elif schedule.status == "needs_zone":
        zones = [(zone.rpartition("/")[2].replace("_", " "), f"zone:{schedule.id}:{zone}") for zone in ZONES]
        keyboard = (tuple(zones[:3]), tuple(zones[3:]), (cancel,))
    return RichText(wording.confirm(schedule, say)), keyboard


def run_view(turn: Turn, answer: RichText, keyboard: Rows, say: Catalogue) -> tuple[RichText, Rows]:
    """Nobody has just asked for this answer, so it says what it is, and if it is late."""
    run = turn.origin.run
    assert run
    late = RichText()
    if run.kind != "watch" and (run.is_late or (run.kind == "remind" and time.time() > run.due_at + LATE_SECONDS)):
        late = styled(say("schedule.late", time=wording.describe_time(run.due_at, turn.options.zone, say)), "italic")
    if run.kind == "remind":
        snoozes = tuple((say(f"button.snooze_{name}"), f"snooze:{turn.id}:{name}") for name in SNOOZES)
        done = (say("button.done"), f"done:{turn.id}")
        return join("\n\n", [say("schedule.kind_remind", text=answer.text), late]), ((done, snoozes[0]), snoozes[1:])
    heading = styled(say(f"schedule.kind_{run.kind}", text=clip(" ".join(turn.question.split()), 200)), "bold")
    manage = (say("button.manage"), f"schedule:{run.schedule}:reply")
    return join("\n\n", [join("\n", [heading, late]), answer]), (*(keyboard if run.kind == "ask" else ()), (manage,))
