"""Tool calls as a model writes them, and what comes of them as steps and answers."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from strategies.context import Context
from strategies.evidence.answers import cite_best_passage
from strategies.evidence.rules import find_support, sentences
from strategies.records import Answer, Observation, Passage, Source, Step

SOURCES = 3
"""An observation's text shows about this many of its passages."""

_RETRIEVING = ("search", "wikipedia", "document", "lookup")
_OPENING = re.compile(r"[*`\s]{0,8}(\w[\w.-]{0,80})[*` ]{0,4}([\[(【])")
_CLOSING = {"[": "]", "(": ")", "【": "】"}


@dataclass(frozen=True)
class Call:
    tool: str
    input: str

    def __str__(self) -> str:
        return f"{self.tool}[{self.input}]"


def parse_call(text: str) -> Call | None:
    """The `tool[input]` that the text starts with. An input that is never closed ends with its line."""
    opening = _OPENING.match(text)
    if not opening:
        return None
    rest, depth = text[opening.end() :], 1
    for end, character in enumerate(rest):
        depth += (character == opening[2]) - (character == _CLOSING[opening[2]])
        if not depth:
            return Call(opening[1], unquoted(rest[:end]))
    return Call(opening[1], unquoted(rest.partition("\n")[0]))


def unquoted(text: str) -> str:
    quoted = re.fullmatch(r'"([^"]*)"|\'([^\']*)\'|“([^”]*)”', text.strip())
    return quoted[0][1:-1] if quoted else text.strip()


def spelt_as(name: str, names: Iterable[str]) -> str:
    """The one of `names` that differs from `name` only in letter case, or else `name`."""
    return next((known for known in names if known.casefold() == name.casefold()), name)


def tool_list(ctx: Context) -> str:
    return "\n".join(f"{name}: {description}" for name, description in ctx.tools.items())


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def shown(call: Call) -> str:
    """The call in Markdown."""
    if "\n" not in call.input and "`" not in call.input:
        return f"`{call}`"
    code = call.input if call.input.startswith("```") else fenced(call.input)
    return f"`{call.tool}`\n{code}"


def found_nothing(call: Call, observation: Observation) -> bool:
    """A search that finds nothing says so in words, so its text does not tell."""
    return not (observation.passages if call.tool.casefold() in _RETRIEVING else observation.text)


def observed(step: Step, call: Call, observation: Observation) -> Step:
    """The step, finished with what its tool gave."""
    if observation.failed:
        return replace(step, result=observation.text, status="failed")
    sources = tuple(dict.fromkeys(passage.source for passage in observation.passages[:SOURCES]))
    text = observation.text
    verbatim = not sources and (text.startswith(("{", "[")) or (call.tool == "python" and "\n" in text))
    step = replace(step, result=fenced(text) if verbatim else text, sources=sources)
    return replace(step, status="nothing" if found_nothing(call, observation) else "done")


def verify_answer(question: str, text: str, observations: Sequence[Observation]) -> Answer:
    """An answer with its source. After a search, a name or number that no tool gave makes it unverified."""
    passages = [passage for observation in observations for passage in observation.passages]
    if not passages:
        return Answer(text)
    answer = cite_best_passage(question, text, passages)
    # An answer may join facts from several observations, so they are run together as one sentence.
    seen = (part for observation in observations for part in sentences(observation.text))
    whole = Passage(" ".join(part.rstrip(".!?。！？") for part in seen), Source(""))
    return replace(answer, unverified=not (answer.sources or find_support(question, text, [whole])))
