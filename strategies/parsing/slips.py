"""This module finds and fixes the slips that models and their servers make in a loop of tool calls."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from askhop.core.loose_json import parse_json
from askhop.core.markdown import find_prose
from askhop.core.records import ToolCall
from askhop.core.sentences import split_sentences
from askhop.core.terms import terms
from askhop.core.tool import Tool

MAX_REMARK_LENGTH = 300

# Each model has its own markup for a call. They have in common a tag that says so, a control token, or bare JSON.
_MARKUP = re.compile(
    r"<[^<>\s]{0,20}(?:tool|function|invoke)[^<>\n]{0,100}>|<[|｜]|\[TOOL_[A-Z]+\]"
    r'|^\[?\s{0,20}\{\s*(?:"type"\s*:\s*"function"\s*,\s*)?"name"\s*:\s*"[^"\n]*"\s*,\s*"(?:arguments|parameters)"',
    re.I | re.M,
)
_UNFINISHED_MARKUP = re.compile(r'(?:<[^<>\s][^<>\n]{0,100}|<|\[TOOL\w*|^\[?\s*\{[\s\w":,.-]{0,120})\Z')
_CODE_SPAN = re.compile(r"`[^`]*`")
_ANNOUNCEMENT = re.compile(
    r"\b(?:let me|let['’]s|i['’]ll|i will|i(?:['’]m| am) going to)(?: \w+){0,2}? "
    r"(?:search|look|check|find|read|open|fetch|calculate|compute|run|query|verify|try|set)\b"
    r"|^(?:one moment|just a (?:moment|second))|(?:让我|我来|我先|我这就|我帮你).{0,6}(?:搜|查|看看|算)|稍等",
    re.I,
)
_OFFER = re.compile(r"[?？]|\b(?:if|once|when|and i)\b|如果|的话", re.I)


def fix_call(call: ToolCall, tools: Mapping[str, Tool]) -> ToolCall:
    """Take what surrounds a call's name and arguments off them, where only one thing can be meant."""
    if call.name not in tools:
        words = re.split(r"[^\w-]+|__", call.name.partition("<|")[0].lower())
        meant = [name for name in tools if name.lower() in words]
        if len(meant) != 1:
            return call
        call = replace(call, name=meant[0])
    written = arguments = _decode(call.arguments)
    parameters = tools[call.name].parameters.schema.get("properties", {}).keys()
    if isinstance(arguments, str):
        arguments = _decode(arguments)
    if isinstance(arguments, dict) and parameters.isdisjoint(arguments):
        inner = [_decode(value) for name, value in arguments.items() if (name, value) != ("name", call.name)]
        if len(inner) == 1 and isinstance(inner[0], dict) and inner[0].keys() <= parameters:
            arguments = inner[0]
    if arguments is written or not isinstance(arguments, dict):
        return call
    return replace(call, arguments=json.dumps(arguments, ensure_ascii=False))


def _decode(value: object) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(value, strict=False) if isinstance(value, str) else value
    return value


def find_written_call(text: str, tools: Mapping[str, Tool]) -> int | None:
    """Return the offset of the markup of a call that ends a reply. Markup in code, or amid prose, is only quoted."""
    if not _MARKUP.search(text) or not text.rstrip().endswith((">", "}", "]")):
        return None
    for line in find_prose(text):
        match = _MARKUP.search(_CODE_SPAN.sub(lambda span: " " * len(span[0]), line.text))
        # Bare JSON may be spread over several lines.
        match = match or (None if line.start else _MARKUP.match(text))
        if match:
            start = line.start + match.start()
            return None if tools.keys().isdisjoint(re.findall(r"[\w-]+", text[start : start + 200])) else start
    return None


def read_written_call(markup: str, call_id: str) -> ToolCall | None:
    """Read markup that holds one call as JSON. Any other is for the model to make again."""
    written = parse_json(markup)
    name, arguments = written.get("name"), written.get("arguments", written.get("parameters"))
    # JSON that was cut off, and then repaired, could mean something else.
    is_whole = isinstance(_decode(markup[markup.find("{") : markup.rfind("}") + 1]), dict)
    if not (is_whole and isinstance(name, str) and arguments is not None):
        return None
    return ToolCall(call_id, name, json.dumps(arguments, ensure_ascii=False))


def hide_markup(preview: str) -> str:
    """Cut a preview where the markup of a call may begin."""
    match = _MARKUP.search(preview) or _UNFINISHED_MARKUP.search(preview, max(len(preview) - 130, 0))
    return preview[: match.start()] if match and "`" not in preview[: match.start()] else preview


def only_announces(text: str) -> bool:
    """Say whether a reply may be no more than "Let me search". This decides only whether the model is asked again."""
    return len(text) <= MAX_REMARK_LENGTH and any(map(_is_announcement, split_sentences(text)[-1:]))


def _is_announcement(sentence: str) -> bool:
    return bool(_ANNOUNCEMENT.search(sentence)) and not _OFFER.search(sentence)


def find_lost_part(remark: str, question: str, covered: str, *, has_acted: bool) -> str:
    """Return the sentences of a short text beside a call that the person would otherwise miss.

    `covered` is the call's arguments and the last reply. Beside a call that acts, a model often answers the rest of the
    message. Beside a look-up it mostly guesses, so a sentence stays only if it is about another part of the question.
    """
    asked, known, kept = set(terms(question)), set(terms(covered)), []
    for sentence in split_sentences(remark):
        uncovered = set(terms(sentence)) - known
        if uncovered - asked and (has_acted or uncovered & asked) and not _is_announcement(sentence):
            kept.append(sentence)
    return remark if kept == split_sentences(remark) else " ".join(kept)
