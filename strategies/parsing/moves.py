"""This module reads tool calls that a model writes as text, alone or in ReAct's Thought and Action format."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from strategies.parsing.labels import Field, Labels

LABELS = Labels(
    thought="thought|思考|想法",
    input="action[ _]input|(?:行动|动作)输入",
    action="action|行动|动作",
    observation="observation|观察(?:结果)?",
    final="(?:so,? )?(?:the )?(?:final )?answer(?: is)?|(?:所以)?(?:最终)?答案是?",
)

_FINISH = ("finish", "final answer", "answer", "完成", "结束", "最终答案")
_NO_ACTION = ("", "none", "n/a", "无")
_OPENING = re.compile(r"[*`\s]{0,8}(\w[\w.-]{0,80})[*` ]{0,4}([\[(【])")
_CLOSING = {"[": "]", "(": ")", "【": "】"}


@dataclass(frozen=True)
class WrittenCall:
    """A WrittenCall is a tool call that a model wrote as text."""

    tool: str
    input: str

    def __str__(self) -> str:
        return f"{self.tool}[{self.input}]"


@dataclass(frozen=True)
class Move:
    """A Move is a call or an answer. With neither, the model has left the format."""

    thought: str = ""
    call: WrittenCall | None = None
    answer: str = ""
    labelled: bool = True


def parse(reply: str, tools: Collection[str]) -> Move:
    """Read the first move in a reply. What follows an action is the model's invention."""
    thought = LABELS.text(reply, "thought") or LABELS.before(reply)
    field = LABELS.first(reply, "action", "final", "observation")
    if field and field.name == "action" and field.line.strip("*`. ").casefold() in _NO_ACTION:
        field = LABELS.first(reply, "final", "observation") or field
    if field and field.name == "final":
        return Move(thought, answer=field.rest)
    if field and field.name == "action" and (call := _parse_action(field, tools)):
        if call.tool.casefold() in _FINISH:
            return Move(thought, answer=_read_finish(field) or call.input)
        if call.input or call.tool in tools:
            return Move(thought, call)
    if LABELS.first(reply, "thought", "input", "observation") or not LABELS.before(reply):
        return Move(thought)
    if (call := parse_call(reply)) and (tool := match_name(call.tool, tools)) in tools:
        return Move(call=WrittenCall(tool, call.input))
    return Move(answer=reply, labelled=False)


def parse_call(text: str, *, multiline: bool = False) -> WrittenCall | None:
    """Read the `tool[input]` that starts the text. An unclosed input ends with its line, unless it is `multiline`."""
    opening = _OPENING.match(text)
    if not opening:
        return None
    rest, depth = text[opening.end() :], 1
    for end, character in enumerate(rest):
        depth += (character == opening[2]) - (character == _CLOSING[opening[2]])
        if not depth:
            return WrittenCall(opening[1], _unquote(rest[:end]))
    return WrittenCall(opening[1], _unquote(rest if multiline else rest.partition("\n")[0]))


def _unquote(text: str) -> str:
    quoted = re.fullmatch(r'"([^"]*)"|\'([^\']*)\'|“([^”]*)”', text.strip())
    return quoted[0][1:-1] if quoted else text.strip()


def match_name(name: str, names: Iterable[str]) -> str:
    """Return the one of `names` that differs from `name` only in letter case, or else `name`."""
    return next((known for known in names if known.casefold() == name.casefold()), name)


def _read_finish(action: Field) -> str:
    """Read the answer to the reply's end, since it may hold what looks like a label, or never close its bracket."""
    if call := parse_call(action.rest, multiline=True):
        return call.input
    given = LABELS.first(action.rest, "input")
    return _unquote(given.rest) if given else ""


def _parse_action(action: Field, tools: Collection[str]) -> WrittenCall | None:
    """Read `tool[input]`, `tool: input`, and a tool's name with an "Action Input" after it."""
    name, _, text = action.line.partition(":")
    call = parse_call(action.text) or WrittenCall(name.strip("*`[]\"'. "), _unquote(text))
    tool = match_name(call.tool, tools)
    following = LABELS.first(action.rest, "input", "thought", "action", "observation")
    if following and following.name == "input":
        return WrittenCall(tool, _unquote(following.text))
    return None if tool.casefold() in _NO_ACTION else WrittenCall(tool, call.input)
