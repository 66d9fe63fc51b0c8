"""A background call picks up what a person says in passing. It sees their own words, and never a quote or an answer."""

import json
import re
from collections.abc import Sequence
from typing import Any, get_args

from askhop.core import ranking
from askhop.core.language import detect_question_language
from askhop.core.loose_json import as_text, parse_json
from askhop.core.model import ModelRequest
from askhop.core.sentences import split_sentences
from askhop.core.strings import fold_text
from askhop.core.terms import terms
from askhop.features.memory.operations import MemoryAction, Operation
from askhop.models import Model
from memory import facts
from memory.database import Database
from memory.facts import Fact
from memory.turns import Turn
from strategies.evidence.support import adds_name_or_year
from strategies.prompts import TEXT, choice_of, example, object_of, prompt, with_date

# Anything longer is a paste, and seldom the sender's own words.
MAX_MESSAGE = 4096

EXTRACT = """\
Copy out the lasting facts that the writer states about themselves (home, family, work, health, tastes), and whatever \
they ask you to remember. Keep their words and language, with one fact in each operation, and leave none out. \
Questions, requests, moods, plans for today, and a text that they pass on or give you to work on hold no facts. \
Reply in JSON: {"operations": [{"action": "remember", "text": "..."}]}. The list is often empty."""

MANAGE = """

Leave out what a stored entry says already, in whatever words. If a fact makes an entry untrue, or adds detail to it, \
give that entry's id as "replaces". Two things that can both be true replace nothing. There are two more actions:
- "instruct": the writer tells the assistant how to reply from now on, in all conversations. Copy their words exactly. \
What is asked of one reply is no instruction, nor is a sentence that they quote, ask about or want translated.
- "forget": the writer asks for a stored entry to be forgotten. Give its id as "replaces"."""

COMPARE = """\
A person has told us something new. Give the ids of the stored entries that it makes untrue, or that only say the same \
in other words. Two things that can both be true, such as two allergies, replace nothing. \
Reply in JSON: {"replaces": [ids]}. The list is often empty."""


def _write_reply(*texts: str) -> str:
    return json.dumps({"operations": [{"action": "remember", "text": text} for text in texts]}, ensure_ascii=False)


EXAMPLES = example(
    "Message: I'm a nurse and I work nights. What should I eat before a shift?",
    _write_reply("I'm a nurse.", "I work nights."),
    "Message: I need a title for my essay.",
    _write_reply(),
    "Message: 我女儿叫小雨。推荐一本书吧。",
    _write_reply("我女儿叫小雨。"),
    "Message: I can't follow that last part. I'm a bit tired today.",
    _write_reply(),
)

_QUOTED = re.compile(r'"[^"]*"|[“„][^“”]*[”“]|«[^»]*»|「[^」]*」')
# These only spare calls: a message in another language is always read, unless it is a bare question.
_SPEAKS_OF_SELF = {"en": re.compile(r"\b(?:i|i'?m|my|we|our)\b", re.I), "zh": re.compile("我|咱|本人")}
_SPEAKS_OF_MEMORY = re.compile(
    r"\b(?:remember|forget|always|never|ever|whenever|every time|now on|future|going forward|any ?more|stop|call me"
    r"|your (?:answers|replies))\b|记住|忘|以后|今后|总是|每次|别再|不要再",
    re.I,
)
_REQUEST = r"i(?: want| need| would like|'d like| (?:don't|can't) (?:understand|follow|see))|我(?:想|要|需要)"
_BARE_REQUEST = re.compile(rf"[^,;，；]*[?？]$|(?:{_REQUEST})[^,;，；]*$", re.I)


def is_worth_reading(turn: Turn) -> bool:
    """Say whether a turn's question may hold something to store."""
    if turn.hidden_from_model or not (turn.options.extract_facts and turn.strategy) or len(turn.question) > MAX_MESSAGE:
        return False
    if _SPEAKS_OF_MEMORY.search(turn.question):
        return True
    statements = " ".join(one for one in split_sentences(turn.question) if not _BARE_REQUEST.match(one))
    speaks_of_self = _SPEAKS_OF_SELF.get(detect_question_language(turn.question, turn.language))
    return bool(statements and (not speaks_of_self or speaks_of_self.search(statements)))


async def extract(model: Model, turn: Turn, known: Sequence[Fact]) -> list[Operation]:
    """Ask the model what a turn's question changes, and return the operations that its words bear out."""
    limit = (await model.profile()).sizes.known_facts
    shown = _choose(turn.question, known, limit)
    request = "\n\n".join(filter(None, [_format_stored(shown), f"Message: {turn.question.strip()}"]))
    messages = with_date(prompt(EXTRACT + MANAGE if limit else EXTRACT, request, EXAMPLES), turn.day)
    actions = get_args(MemoryAction) if limit else ("remember",)
    fields: dict[str, Any] = {"action": choice_of(*actions), "text": TEXT}
    fields |= {"replaces": {"type": ["integer", "null"]}} if limit else {}
    schema = object_of(operations={"type": "array", "items": object_of(**fields)})
    # This leaves room for every word of the message, and stops a model that rambles.
    reply = await model.complete(ModelRequest(messages, output_schema=schema, max_tokens=200 + 2 * len(turn.question)))
    operations = []
    for one in _read_list(reply.text, "operations"):
        if isinstance(one, dict) and one.get("action") in actions:
            replaces = next((fact.id for fact in shown if str(fact.id) == str(one.get("replaces"))), None)
            operations.append(Operation(one["action"], as_text(one.get("text")), replaces))
    borne_out = [operation for operation in operations if _is_borne_out(operation, turn.question, shown)]
    # A model that can manage facts may turn "last week" into a date. Any other embroiders.
    return [one for one in borne_out if limit or not adds_name_or_year(one.text, turn.question)]


async def replace_outdated(database: Database, model: Model, new: Fact, day: str) -> list[Fact]:
    """Let a dictated fact replace those of its author that it contradicts or repeats, and return them."""
    async with database.read() as db:
        known = await facts.list_current(db, new.memory_owner)
    older = [fact for fact in known if fact.id < new.id and fact.author == new.author and not fact.is_instruction]
    shown = _choose(new.text, older, (await model.profile()).sizes.known_facts) if older else []
    if not shown:
        return []
    messages = with_date(prompt(COMPARE, f"{_format_stored(shown)}\n\nNew: {new.text}"), day)
    schema = object_of(replaces={"type": "array", "items": {"type": "integer"}})
    reply = await model.complete(ModelRequest(messages, output_schema=schema, max_tokens=200))
    ids = set(map(str, _read_list(reply.text, "replaces")))
    async with database.write(new.memory_owner) as db:
        known = await facts.list_current(db, new.memory_owner)
        outdated = [fact for fact in shown if str(fact.id) in ids and fact in known and new in known]
        await facts.supersede(db, outdated, new)
    return outdated


def is_said_exactly(text: str, message: str) -> bool:
    """Say whether a message has a text word for word, and not only inside quotation marks."""
    unquoted = fold_text(_QUOTED.sub("", text))
    return bool(unquoted) and unquoted in fold_text(_QUOTED.sub("", message)) and fold_text(text) in fold_text(message)


def _choose(text: str, known: Sequence[Fact], limit: int) -> list[Fact]:
    """Choose the entries to compare a text with: the instructions, then the closest facts, then the newest."""
    closest = ranking.sort_by_relevance(text, known, lambda fact: fact.text)
    return sorted(closest, key=lambda fact: not fact.is_instruction)[:limit]


def _format_stored(shown: Sequence[Fact]) -> str:
    lines = [f"- id {one.id}, {'instruction' if one.is_instruction else 'fact'}: {one.text}" for one in shown]
    return "\n".join(["Stored:", *lines]) if lines else ""


def _read_list(reply: str, name: str) -> list[Any]:
    value = parse_json(reply).get(name)
    return value if isinstance(value, list) else []


def _is_borne_out(operation: Operation, message: str, shown: Sequence[Fact]) -> bool:
    """Say whether an operation has mostly the words of the message, or of the fact that it replaces."""
    if operation.action == "forget":
        return operation.replaces is not None
    if operation.action == "instruct":
        return is_said_exactly(operation.text, message)
    wanted = set(terms(operation.text))
    said = terms(" ".join([message, *(fact.text for fact in shown if fact.id == operation.replaces)]))
    return 2 * len(wanted.intersection(said)) >= len(wanted) > 0
