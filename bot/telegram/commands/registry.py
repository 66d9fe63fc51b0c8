"""The commands and buttons, and the menu and help that derive from them."""

from collections.abc import Mapping

from askhop.core.context import Strategy
from askhop.core.translator import Translator
from bot import wording
from bot.telegram.commands import (
    choices,
    exporting,
    forgetting,
    history,
    instructions,
    questions,
    remembering,
    reminders,
    reruns,
    research,
    sharing,
    zones,
)
from bot.telegram.commands.evidence import show_evidence
from bot.telegram.commands.request import Handler, Request
from bot.telegram.rendering.richtext import RichText, join, styled
from memory import conversations

EVERYDAY = (
    *("new", "stop", "retry", "research", "check", "remind", "reminders", "instructions"),
    *("remember", "memory", "forget", "history", "search", "export", "settings"),
)
"""The commands and strategies that open the menu, in this order."""


async def start(request: Request, _: str) -> None:
    request.reply(
        request.translate("chat.welcome", title=wording.title(request.strategy, request.app.titles, request.translate))
    )


async def show_help(request: Request, _: str) -> None:
    translate, strategies = request.translate, [name for name in request.app.strategies if name not in EVERYDAY]
    lines = {name: f"/{name} – {text}" for name, text in build_menu(request.app.strategies, translate)}
    sections: list[list[RichText | str]] = [
        [styled(translate("help.commands"), "bold"), *(lines[name] for name in lines if name not in strategies)],
        [
            styled(translate("help.strategies"), "bold"),
            *(lines[name] for name in strategies),
            translate("help.switching"),
        ],
    ]
    request.reply(join("\n\n", (join("\n", section) for section in sections)))


async def new(request: Request, text: str) -> None:
    await conversations.close(request.db, request.incoming.chat_key)
    request.reply(request.translate("chat.new"))
    if text:
        await questions.ask(request, text, request.strategy)


COMMANDS: dict[str, Handler] = {
    "new": new,
    "stop": questions.stop,
    "retry": reruns.retry,
    "strategy": choices.pick_strategy,
    "compare": reruns.compare_strategies,
    "history": history.show_list,
    "search": history.search,
    "export": exporting.export_command,
    "remember": remembering.remember,
    "memory": remembering.show_memory,
    "instructions": instructions.run_command,
    "forget": forgetting.forget,
    "remind": reminders.remind,
    "reminders": reminders.show_list,
    "settings": choices.show_settings,
    "model": choices.pick_model,
    "usage": choices.show_usage,
    "help": show_help,
    "start": start,
    "invite": sharing.owner_only(sharing.invite),
    "users": sharing.owner_only(sharing.show_users),
    "allow": sharing.owner_only(sharing.allow, in_private=False),
}
_NEWER = ("instructions", "remind", "reminders")

BUTTONS: dict[str, Handler] = {
    "retry": reruns.retry,
    "strategy": choices.pick_strategy,
    "history": history.show_list,
    "open": history.open_conversation,
    "unfold": history.unfold,
    "resume": history.resume,
    "rename": history.rename,
    "export": exporting.export_button,
    "memory": remembering.show_memory,
    "automatic": remembering.set_automatic,
    "undo": remembering.undo,
    "uninstruct": instructions.press_clear,
    "reinstruct": instructions.undo_clear,
    "drop": remembering.drop,
    "delete": forgetting.confirm_deletion,
    "erase": forgetting.erase,
    "cancel": forgetting.cancel,
    "another": reruns.another_way,
    "evidence": show_evidence,
    "rerun": reruns.rerun,
    "reminders": reminders.show_list,
    "schedule": reminders.change,
    "done": reminders.mark_done,
    "snooze": reminders.snooze,
    "zone": zones.pick_zone,
    "deeper": research.go_deeper,
    "stop": research.stop,
    "write": research.write_now,
    "markdown": research.send_markdown,
    "continue": reruns.continue_answer,
    "settings": choices.show_settings,
    "model": choices.pick_model,
    "users": sharing.owner_only(sharing.show_users),
    "remove": sharing.owner_only(sharing.remove_user),
    "erase_person": sharing.owner_only(sharing.erase_removed),
}

ACROSS_OWNERS = {"allow", "remove", "erase", "erase_person", "settings", "zone"}
"""The commands and buttons that change rows of others than the chat and the sender. No other writer runs meanwhile."""


def find_commands(strategies: Mapping[str, Strategy]) -> dict[str, Handler]:
    """An operator's strategy keeps its name against a command that release 0.1.0 did not have."""
    return {name: handler for name, handler in COMMANDS.items() if not (name in _NEWER and name in strategies)}


def build_menu(strategies: Mapping[str, Strategy], translate: Translator) -> list[tuple[str, str]]:
    """Everyday jobs come first, then the other commands, and the ways to reason last."""
    entries = {name: translate(f"command.{name}") for name in find_commands(strategies)}
    entries |= {name: wording.description(strategy, translate) for name, strategy in strategies.items()}
    return [(name, entries[name]) for name in dict.fromkeys([*EVERYDAY, *entries]) if name in entries]
