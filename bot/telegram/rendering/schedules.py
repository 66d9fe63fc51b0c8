"""What schedules look like in Telegram: their confirmations, and what they send when they are due."""

import time

from askhop.core.strings import clip
from askhop.core.translator import Translator
from askhop.features.schedules import schedule_wording
from askhop.features.schedules.ticker import LATE_SECONDS
from bot.telegram.rendering.richtext import RichText, join, styled
from memory.schedules import Schedule
from memory.turns import Turn

Rows = tuple[tuple[tuple[str, str], ...], ...]

ZONES = ("UTC", "Europe/London", "Europe/Paris", "America/New_York", "America/Los_Angeles", "Asia/Shanghai")
SNOOZES = {"minutes": "PT10M", "hour": "PT1H", "day": "P1D"}


def confirmation_view(schedule: Schedule, translate: Translator) -> tuple[RichText, Rows]:
    cancel = (translate("button.cancel"), f"schedule:{schedule.id}:cancel")
    keyboard: Rows = () if schedule.status == "cancelled" else ((cancel,),)
    if schedule.status == "unconfirmed":
        keyboard = (((translate("button.confirm"), f"schedule:{schedule.id}:resume"), cancel),)
    elif schedule.status == "needs_zone":
        zones = [(zone.rpartition("/")[2].replace("_", " "), f"zone:{schedule.id}:{zone}") for zone in ZONES]
        keyboard = (tuple(zones[:3]), tuple(zones[3:]), (cancel,))
    return RichText(schedule_wording.confirm(schedule, translate)), keyboard


def run_view(turn: Turn, answer: RichText, keyboard: Rows, translate: Translator) -> tuple[RichText, Rows]:
    """Nobody has just asked for this answer, so it says what it is, and if it is late."""
    run = turn.origin.run
    assert run
    late = RichText()
    if run.kind != "watch" and (run.is_late or (run.kind == "remind" and time.time() > run.due_at + LATE_SECONDS)):
        late = styled(
            translate("schedule.late", time=schedule_wording.describe_time(run.due_at, turn.options.zone, translate)),
            "italic",
        )
    if run.kind == "remind":
        snoozes = tuple((translate(f"button.snooze_{name}"), f"snooze:{turn.id}:{name}") for name in SNOOZES)
        done = (translate("button.done"), f"done:{turn.id}")
        return join("\n\n", [translate("schedule.kind_remind", text=answer.text), late]), (
            (done, snoozes[0]),
            snoozes[1:],
        )
    heading = styled(translate(f"schedule.kind_{run.kind}", text=clip(" ".join(turn.question.split()), 200)), "bold")
    manage = (translate("button.manage"), f"schedule:{run.schedule}:reply")
    return join("\n\n", [join("\n", [heading, late]), answer]), (*(keyboard if run.kind == "ask" else ()), (manage,))
