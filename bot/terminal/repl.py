"""`askhop chat` holds a conversation in the terminal, which carries on from the last one."""

import asyncio
import os
import re
import signal
import sys
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.patch_stdout import patch_stdout

from askhop.api import MEMORY_OWNER, answer_offers_at, ask_at, post_process_at
from askhop.app import open_app
from askhop.core.strings import printable
from askhop.core.tool import Call
from askhop.core.translator import Failure, Translator
from askhop.engine.application import App
from askhop.engine.approvals import describe_call
from askhop.engine.feature import Channel
from askhop.engine.result import Result
from askhop.features.memory import memory_items
from askhop.features.memory.operations import Actor, Refusal
from askhop.runtime.background import Background
from askhop.settings import Settings
from bot import wording
from bot.instructions import run_instructions_command
from bot.slash import parse_slash
from bot.terminal.screen import Screen, announce, print_verdict
from memory import conversations, facts, preferences, turns
from memory.database import Database
from memory.forgetting import purge
from memory.turns import Turn

CHAT_KEY = "chat"


async def run_chat(settings: Settings, strategy: str | None) -> None:
    translate = Translator()
    async with open_app(settings) as app:
        async with app.database.read() as db:
            stored = (await preferences.load(db, MEMORY_OWNER)).get("strategy", "")
        chat = _Repl(app, _as_default(app, strategy) if strategy else app.default_strategy(stored).name, translate)
        print(translate("terminal.welcome", title=wording.title(chat.strategy, app.titles, translate)), file=sys.stderr)
        chat.update_memory()
        async for line in _read_lines(app.background):
            try:
                await _until_interrupted(chat.handle(line))
            except asyncio.CancelledError:
                print(translate("chat.stopped"))
            except Failure as failure:
                print(failure.explain(translate))


async def _read_lines(background: Background) -> AsyncIterator[str]:
    """Yield the lines that the person types. Facts and summaries are written meanwhile."""
    session: PromptSession[str] | None = PromptSession("\n> ") if sys.stdin.isatty() else None
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            if session:
                with patch_stdout():
                    line = await session.prompt_async()
            else:
                await background.finish()
                line = _read_piped_line()
            if line.strip() in ("/quit", "/exit"):
                return
            yield line.strip()


def _read_piped_line() -> str:
    """Read a line while blocking the loop, since Ctrl-C could not end a thread that waits on a pipe."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return input()
    finally:
        signal.signal(signal.SIGINT, before)


async def _until_interrupted(work: Coroutine[Any, Any, None]) -> None:
    """Run some work so that Ctrl-C cancels it, and does not end the chat."""
    task, loop = asyncio.create_task(work), asyncio.get_running_loop()
    before = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(task.cancel))
    try:
        await task
    finally:
        signal.signal(signal.SIGINT, before)


def _split_path(text: str) -> tuple[Path, str]:
    """Split off the path that a text opens with. It may be quoted or escaped, as when a file is dropped there."""
    if quoted := re.fullmatch(r"""(["'])(.+?)\1\s*(.*)""", text, re.S):
        return Path(quoted[2]), quoted[3]
    ends = [space.start() for space in re.finditer(r"(?<!\\)\s|$", text)]
    paths = {end: text[:end].replace("\\ ", " ") for end in ends}
    # Unlike Path's methods, these take a text that is too long for a path.
    existing = [end for end, path in paths.items() if os.path.isfile(os.path.expanduser(path))]  # noqa: PTH111, PTH113
    end = max(existing, default=ends[0])
    return Path(paths[end]), text[end:].strip()


def _as_default(app: App, name: str) -> str:
    """Return the strategy's own name, or raise a Failure if it may not answer every message."""
    strategy = app.strategy(name)
    if not strategy.can_be_default:
        raise Failure("not_a_default", name=strategy.name)
    return strategy.name


class _Repl:
    def __init__(self, app: App, strategy: str, translate: Translator) -> None:
        self.app, self.strategy, self.translate = app, strategy, translate

    def update_memory(self) -> None:
        self.app.background.start(post_process_at(self.app, CHAT_KEY, Channel(announce, self._show_claims)))

    async def _show_claims(self, turn: Turn) -> None:
        print_verdict(Result.of(turn), self.translate)

    async def handle(self, line: str) -> None:
        slash = parse_slash(line)
        if not slash:
            if line:
                await self._ask(line, self.strategy)
        elif strategy := self.app.find_strategy(slash.name):
            await (self._ask(slash.text, strategy.name) if slash.text else self._switch(strategy.name))
        elif slash.name == "new":
            async with self.app.database.write(MEMORY_OWNER) as db:
                await conversations.close(db, CHAT_KEY)
            print(self.translate("chat.new"))
            if slash.text:
                await self._ask(slash.text, self.strategy)
        elif slash.name == "file" and slash.text:
            path, question = _split_path(slash.text)
            await self._ask(question, self.strategy, files=[path])
        elif slash.name == "allow":
            await self._answer_offers()
        elif slash.name == "retry":
            await self._retry()
        elif slash.name == "memory":
            await _show_facts(self.app.database)
        elif slash.name == "instructions":
            await _run_instructions(self.app.database, slash.text)
        elif slash.name == "forget":
            await _forget(self.app.database, slash.text)
        else:
            for strategy in self.app.strategies.values():
                print(f"/{strategy.name:<11} {wording.description(strategy, self.translate)}")
            print(self.translate("terminal.help"))

    async def _ask(self, text: str, strategy: str, again: Turn | None = None, files: Sequence[Path] = ()) -> None:
        with Screen(self.translate) as screen:
            approve = partial(self._approve_amid, screen)
            result = await ask_at(self.app, CHAT_KEY, text, strategy, screen, again=again, files=files, approve=approve)
        screen.finish(result, self.app.titles)
        await self._answer_offers()
        self.update_memory()

    async def _answer_offers(self) -> None:
        for outcome in await answer_offers_at(self.app, CHAT_KEY, self._approve):
            print(printable(outcome))

    async def _approve_amid(self, screen: Screen, call: Call) -> bool:
        with screen.paused():
            return await self._approve(call)

    async def _approve(self, call: Call) -> bool:
        """Show a request, and read the answer. Anything but a yes refuses."""
        print(printable(describe_call(call, self.translate)), file=sys.stderr)
        prompt = self.translate("approval.prompt")
        try:
            if sys.stdin.isatty():
                line = await PromptSession[str](prompt).prompt_async()
            else:
                print(prompt, file=sys.stderr, flush=True)
                line = _read_piped_line()
        except (EOFError, KeyboardInterrupt):
            return False
        return line.strip().lower() in ("y", "yes", self.translate("button.allow").lower())

    async def _switch(self, name: str) -> None:
        self.strategy = _as_default(self.app, name)
        async with self.app.database.write(MEMORY_OWNER) as db:
            await preferences.save(db, MEMORY_OWNER, "strategy", name)
        print(self.translate("chat.switched", title=wording.title(name, self.app.titles, self.translate)))

    async def _retry(self) -> None:
        async with self.app.database.read() as db:
            last = await turns.latest(db, CHAT_KEY, MEMORY_OWNER)
        if last:
            await self._ask(last.question, last.strategy, again=last)
        else:
            print(self.translate("chat.nothing_to_retry"))


async def _show_facts(database: Database) -> None:
    async with database.read() as db:
        lines = [f"{fact.id}. {fact.text}" for fact in reversed(await facts.list_current(db, MEMORY_OWNER))]
    print(printable("\n".join(lines)) or Translator()("terminal.no_facts"))


async def _forget(database: Database, number: str) -> None:
    try:
        async with database.write(MEMORY_OWNER) as db:
            sources = await memory_items.remove(db, Actor(MEMORY_OWNER, MEMORY_OWNER), f"f{number}")
    except Refusal:
        print(Translator()("terminal.forget_hint"))
        return
    hidden = await memory_items.hide_restated(database, MEMORY_OWNER, sources)
    await purge.finish_erasures(database, [MEMORY_OWNER])
    print(memory_items.describe_forgetting(hidden, Translator()))


async def _run_instructions(database: Database, text: str) -> None:
    async with database.write(MEMORY_OWNER) as db:
        reply, _ = await run_instructions_command(db, MEMORY_OWNER, MEMORY_OWNER, text, Translator())
    await purge.finish_erasures(database, [MEMORY_OWNER])
    print(printable(reply))
