"""This package has one module for each feature's commands, buttons and views, and lists their faces."""

from bot.telegram.features import (
    approvals,
    basics,
    choices,
    claims,
    export,
    forgetting,
    history,
    memory,
    reruns,
    research,
    schedules,
    sharing,
    situation,
    usage,
    web,
    wide_tables,
)

# Hooks are called in this order, which is also that of the buttons under an answer.
FACES = (
    basics.FACE,
    approvals.FACE,
    choices.FACE,
    usage.FACE,
    history.FACE,
    export.FACE,
    web.FACE,
    memory.FACE,
    forgetting.FACE,
    schedules.FACE,
    research.FACE,
    wide_tables.FACE,
    claims.FACE,
    reruns.FACE,
    sharing.FACE,
    situation.FACE,
)
COMMANDS = {name: action for face in FACES for name, action in face.commands.items()}
BUTTONS = {name: action for face in FACES for name, action in face.buttons.items()}
