"""The Thought, Action and Observation format that ReAct and its docstore form share."""

from collections.abc import Collection
from dataclasses import dataclass

from askhop.core.citations import strip_citations
from askhop.core.context import Context
from askhop.core.records import Message, Step
from strategies.parsing.calls import WrittenCall, format_call, match_name, parse_call, unquote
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


@dataclass(frozen=True)
class Move:
    """A call or an answer. With neither, the model has left the format."""

    thought: str = ""
    call: WrittenCall | None = None
    answer: str = ""
    labelled: bool = True


def parse(reply: str, tools: Collection[str]) -> Move:
    """The first move in a reply. What follows an action is the model's invention."""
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


async def next_move(messages: list[Message], tools: Collection[str], ctx: Context) -> Move:
    """Ask for one move, previewing an answer and cutting the model off where it invents an observation."""

    def watch(reply: str) -> None:
        if (move := parse(reply, tools)).answer and move.labelled:
            ctx.preview(strip_citations(move.answer))

    def stop(reply: str) -> bool:
        return bool(LABELS.first(reply, "observation")) and not parse(reply, tools).answer

    return parse(await ctx.ask(messages, stop=stop, watch=watch), tools)


def start_step(thought: str, call: WrittenCall) -> Step:
    return Step("action", f"{thought}\n\n{format_call(call)}".strip(), status="running")


def _read_finish(action: Field) -> str:
    """An answer may hold what looks like a label, and one that was cut short never closes its bracket."""
    if call := parse_call(action.rest, multiline=True):
        return call.input
    given = LABELS.first(action.rest, "input")
    return unquote(given.rest) if given else ""


def _parse_action(action: Field, tools: Collection[str]) -> WrittenCall | None:
    """Reads `tool[input]`, `tool: input`, and a tool's name with an "Action Input" after it."""
    name, _, text = action.line.partition(":")
    call = parse_call(action.text) or WrittenCall(name.strip("*`[]\"'. "), unquote(text))
    tool = match_name(call.tool, tools)
    following = LABELS.first(action.rest, "input", "thought", "action", "observation")
    if following and following.name == "input":
        return WrittenCall(tool, unquote(following.text))
    return None if tool.casefold() in _NO_ACTION else WrittenCall(tool, call.input)
