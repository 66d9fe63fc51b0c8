"""Tool calls as a model writes them in plain text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from askhop.core.context import Context
from askhop.core.strings import format_code_block

_OPENING = re.compile(r"[*`\s]{0,8}(\w[\w.-]{0,80})[*` ]{0,4}([\[(【])")
_CLOSING = {"[": "]", "(": ")", "【": "】"}


@dataclass(frozen=True)
class WrittenCall:
    tool: str
    input: str

    def __str__(self) -> str:
        return f"{self.tool}[{self.input}]"


def parse_call(text: str, *, multiline: bool = False) -> WrittenCall | None:
    """The `tool[input]` that starts the text. An unclosed input ends with its line, unless it is `multiline`."""
    opening = _OPENING.match(text)
    if not opening:
        return None
    rest, depth = text[opening.end() :], 1
    for end, character in enumerate(rest):
        depth += (character == opening[2]) - (character == _CLOSING[opening[2]])
        if not depth:
            return WrittenCall(opening[1], unquote(rest[:end]))
    return WrittenCall(opening[1], unquote(rest if multiline else rest.partition("\n")[0]))


def unquote(text: str) -> str:
    quoted = re.fullmatch(r'"([^"]*)"|\'([^\']*)\'|“([^”]*)”', text.strip())
    return quoted[0][1:-1] if quoted else text.strip()


def match_name(name: str, names: Iterable[str]) -> str:
    """The one of `names` that differs from `name` only in letter case, or else `name`."""
    return next((known for known in names if known.casefold() == name.casefold()), name)


def format_tools(ctx: Context) -> str:
    return "\n".join(f"{name}: {description}" for name, description in ctx.tools.items())


def format_call(call: WrittenCall) -> str:
    """The call in Markdown."""
    if "\n" not in call.input and "`" not in call.input:
        return f"`{call}`"
    code = call.input if call.input.startswith("```") else format_code_block(call.input)
    return f"`{call.tool}`\n{code}"
