"""What 0.1.0 offered keeps working. The lists are written out, so that nothing can leave both them and the code."""

import dataclasses
import inspect

import pytest
from sqlalchemy import select
from typer.main import get_command

import askhop
from askhop.engine import lifecycle
from askhop.engine.result import Silent
from askhop.settings import McpServer, ModelSettings, Settings
from bot.cli import app as command_line
from bot.telegram.commands.registry import BUTTONS, COMMANDS
from memory import schema, turns
from memory.turns import Question
from strategies.registry import BUILT_IN

EXPORTS = "Answer Context Failure Message Note Observation Passage Result Source Step Strategy Tool ToolError ask"
FIELDS = {
    "Answer": "text sources partial fallback unverified route",
    "Message": "role content optional images",
    "Note": "topic text",
    "Observation": "text passages failed",
    "Passage": "text source date",
    "Result": "status strategy answer route error steps sources notices calls input_tokens output_tokens seconds",
    "Source": "title url",
    "Step": "kind text result sources quote status number",
    "Strategy": "name title run description",
    "Tool": "name description run",
}
CONTEXT_PROPERTIES = "history recalled tools steps"
CONTEXT_METHODS = {
    "ask": "messages max_tokens stop watch",
    "use": "tool text",
    "emit": "step",
    "preview": "text",
    "rank": "query passages",
    "parse_json": "text",
    "additions": "kind",
    "find_notes": "kind query",
    "save_note": "kind note",
}
COMMAND_LINES = {
    "": "--config",
    "run": "",
    "worker": "",
    "chat": "--strategy -s",
    "ask": "question --strategy -s --continue -c --json",
    "doctor": "--json",
    "backup": "file --json",
    "move-to-postgres": "--json",
    "history": "--user --limit --json",
    "history list": "--user --limit --json",
    "history show": "conversation --json",
    "history search": "words --user --limit --json",
    "history export": "conversation --user --format --output -o --json",
    "history delete": "conversation",
    "eval qa": "file --strategy --corpus --limit --out --json",
    "eval recall": "file --json",
}
SETTINGS = {
    "telegram": "api_url allowed_users display group_display drafts webhook_url poll_seconds sends_per_second "
    "chat_send_interval group_sends_per_minute",
    "model": "name base_url api_key_variable local context_tokens answer_tokens temperature timeout extra "
    "input_price output_price",
    "senses": "vision_model transcription_model transcription_url voice_seconds",
    "search": "providers searxng_url wikipedia_url serpapi_url contact timeout",
    "tools": "timeout python_seconds python_megabytes wolfram_url",
    "chat": "strategy",
    "memory": "automatic embedding_model embedding_url document_megabytes",
    "budget": "calls tokens seconds",
    "limits": "daily_tokens daily_tokens_per_user queue_length",
    "http": "host port",
    "extend": "modules selfask_examples discover_modules o1_templates",
}
STRATEGIES = "auto chat cot selfask react docstore rewoo discover o1 codeprompt reflect reflexion"
CHAT_COMMANDS = (
    "new stop retry strategy compare history search export remember memory forget settings model usage help start "
    "invite users allow"
)
# Old messages keep their buttons.
BUTTON_NAMES = (
    "retry strategy history open unfold resume rename export memory automatic undo drop delete erase cancel another "
    "rerun settings model users remove"
)
STRATEGY_OF_AN_OPERATOR = """
import askhop

async def run(question, ctx):
    total = await ctx.use("python", "6 * 7")
    messages = [askhop.Message("system", "Be brief."), askhop.Message("user", f"{question} {total.text}")]
    return askhop.Answer(await ctx.ask(messages, max_tokens=50))

pinned = askhop.Strategy("pinned", "Pinned", run)
"""


def missing(released, present):
    return set(released.split()) - set(present)


def test_every_exported_name_stays():
    assert missing(EXPORTS, [name for name in askhop.__all__ if getattr(askhop, name)]) == set()
    assert list(inspect.signature(askhop.ask).parameters)[:3] == ["question", "strategy", "config"]


@pytest.mark.parametrize("name", FIELDS)
def test_a_record_keeps_its_fields_in_order_and_needs_no_new_one(name):
    released, fields = FIELDS[name].split(), dataclasses.fields(getattr(askhop, name))
    assert [field.name for field in fields[: len(released)]] == released
    assert [f.name for f in fields[len(released) :] if f.default is f.default_factory is dataclasses.MISSING] == []


def test_a_context_keeps_its_members():
    assert missing(CONTEXT_PROPERTIES, dir(askhop.Context)) == set()
    for name, released in CONTEXT_METHODS.items():
        parameters = list(inspect.signature(getattr(askhop.Context, name)).parameters)
        assert parameters[1 : len(released.split()) + 1] == released.split()


@pytest.mark.parametrize("line", COMMAND_LINES)
def test_a_terminal_command_keeps_its_arguments_and_flags(line):
    command = get_command(command_line)
    for word in line.split():
        command = command.commands[word]
    assert missing(COMMAND_LINES[line], [name for parameter in command.params for name in parameter.opts]) == set()


def test_every_setting_stays():
    defaults = Settings().model_dump()
    assert missing("data_dir database_url log_level models mcp", defaults) == set()
    assert {name: gone for name, keys in SETTINGS.items() if (gone := missing(keys, defaults[name]))} == {}
    assert missing("command url env tools", McpServer.model_fields) == set()
    providers = ["duckduckgo", "wikipedia", "searxng", "serpapi"]
    settings = Settings(search={"providers": providers, "searxng_url": "http://localhost"}, models={"other": {}})
    assert (settings.search.providers, settings.models["other"]) == (providers, ModelSettings())


def test_every_chat_command_and_button_stays():
    assert missing(STRATEGIES, [strategy.name for strategy in BUILT_IN]) == set()
    assert missing(CHAT_COMMANDS, COMMANDS) == set()
    assert missing(BUTTON_NAMES, BUTTONS) == set()


async def test_a_stored_call_keeps_its_digest(world):
    """A turn that is pending at an upgrade finds its finished calls by these."""
    (world.folder / "pinned.py").write_text(STRATEGY_OF_AN_OPERATOR)
    world.configure(extend={"modules": ["pinned.py"]})
    async with world.app() as app:
        question = Question(
            memory_owner="s", chat_key="p", asker="a", question="Why?", strategy="pinned", day="2026-03-02"
        )
        async with app.database.write() as db:
            turn = await turns.add(db, question)
        await lifecycle.answer(app, turn, Silent())
        async with app.database.read() as db:
            digests = set(await db.scalars(select(schema.calls.c.digest)))
    memory, tool = "d95aaf63b18ecd0aca978c2e5189813d", "68640c8e873f5575bb7acd7f75fe97d4"
    assert digests >= {memory, tool, "90ca5af2d36cce958aed1390439e0a23"}
