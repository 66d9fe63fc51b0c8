"""The commands and buttons, and the menu and help that derive from them."""

from collections.abc import Mapping

from askhop.catalogue import Catalogue
from bot import wording
from bot.telegram import exporting, forgetting, history, questions, remembering
from bot.telegram.request import Handler, Request
from bot.telegram.richtext import RichText, join, styled
from memory import conversations, preferences
from strategies.context import Strategy


async def start(request: Request, _: str) -> None:
    request.reply(request.say("chat.welcome", title=request.agent.strategies[request.strategy].title))


async def show_help(request: Request, _: str) -> None:
    say, strategies = request.say, request.agent.strategies
    lines = {name: f"/{name} – {text}" for name, text in menu(strategies, say)}
    sections: list[list[RichText | str]] = [
        [styled(say("help.strategies"), "bold"), *(lines[name] for name in strategies), say("help.switching")],
        [styled(say("help.commands"), "bold"), *(lines[name] for name in lines if name not in strategies)],
    ]
    request.reply(join("\n\n", (join("\n", section) for section in sections)))


async def new(request: Request, text: str) -> None:
    await conversations.close(request.db, request.incoming.place)
    request.reply(request.say("chat.new"))
    if text:
        await questions.ask(request, text, request.strategy)


async def pick_strategy(request: Request, name: str) -> None:
    if strategy := request.agent.find_strategy(name):
        await preferences.save(request.db, request.asker, f"strategy:{request.chat.id}", strategy.name)
        request.show(request.say("chat.switched", title=strategy.title))
        return
    buttons = [
        (f"✓ {strategy.title}" if strategy.name == request.strategy else strategy.title, f"strategy:{strategy.name}")
        for strategy in request.agent.strategies.values()
    ]
    request.show(request.say("chat.pick"), tuple(tuple(buttons[i : i + 2]) for i in range(0, len(buttons), 2)))


COMMANDS: dict[str, Handler] = {
    "new": new,
    "stop": questions.stop,
    "retry": questions.retry,
    "strategy": pick_strategy,
    "history": history.show_list,
    "search": history.search,
    "export": exporting.export_command,
    "remember": remembering.remember,
    "memory": remembering.show_memory,
    "forget": forgetting.forget,
    "help": show_help,
    "start": start,
}

BUTTONS: dict[str, Handler] = {
    "retry": questions.retry,
    "strategy": pick_strategy,
    "history": history.show_list,
    "open": history.open_conversation,
    "unfold": history.unfold,
    "resume": history.resume,
    "rename": history.rename,
    "export": exporting.export_button,
    "memory": remembering.show_memory,
    "automatic": remembering.set_automatic,
    "undo": remembering.undo,
    "drop": remembering.drop,
    "delete": forgetting.confirm_deletion,
    "erase": forgetting.erase,
    "cancel": forgetting.cancel,
}


def menu(strategies: Mapping[str, Strategy], say: Catalogue) -> list[tuple[str, str]]:
    return [
        *((name, say(f"command.{name}")) for name in COMMANDS),
        *((name, wording.description(strategy, say)) for name, strategy in strategies.items()),
    ]
