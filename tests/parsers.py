"""This module lists every parser of text from a person or a model, and the pieces that mean something to one.

The property tests and benchmarks/parsers.py share these.
"""

from contextlib import suppress

from askhop.core import citations
from askhop.core.loose_json import parse_json
from askhop.core.records import Passage, Source
from askhop.core.strings import find_urls
from askhop.core.terms import terms
from askhop.core.tool_arguments import SchemaParameters, WrongArguments
from askhop.models.thinking import strip_thinking
from bot.slash import parse_slash
from bot.telegram.face import parse_ids
from bot.telegram.rendering.phone_layout import render
from bot.telegram.rendering.splitting import split
from memory.search import periods
from strategies import cot, o1, rewoo, selfask
from strategies.evidence.quotes import confirm_quote
from strategies.evidence.statements import split_statements
from strategies.evidence.support import find_support
from strategies.parsing import moves
from strategies.parsing.intermediate import split_reply
from strategies.parsing.verdicts import parse_verdict
from strategies.small import routing

TOOLS = "search", "python"
SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "string"}}, "required": ["a"]}


def plan(text):
    with suppress(rewoo.BrokenPlan):
        return rewoo.parse(text, TOOLS)


def arguments(text):
    with suppress(WrongArguments):
        return SchemaParameters(SCHEMA).parse(text)


PARSERS = {
    "auto": routing.parse,
    "cot": cot.parse,
    "intermediate": split_reply,
    "selfask": selfask.parse,
    "react": lambda text: moves.parse(text, TOOLS),
    "o1": o1.parse,
    "verdict": parse_verdict,
    "plan": plan,
    "json": parse_json,
    "arguments": arguments,
    "thinking": strip_thinking,
    "citations": lambda text: citations.renumber(citations.normalize_citations(text, 3), lambda number: number),
    "links": find_urls,
    "statements": split_statements,
    "quote": lambda text: confirm_quote(text, [Passage(text, Source("Ada"))]),
    "answer check": lambda text: find_support("Who?", text, [Passage("Ada was born in 1815.", Source("Ada"))]),
    "source check": lambda text: find_support("Who?", "Ada, in 1815.", [Passage(text, Source("Ada"))]),
    "command": parse_slash,
    "button": lambda text: parse_ids(text, 2),
    "dates": lambda text: periods.parse_period(text, 1.8e9),
    "terms": terms,
    "rendering": lambda text: split(render(text)),
}

PIECES = [
    *" \n\t*_`~|#>$\\[](){}<\"':,.-=/@19aA。：北²٣\0\u200d\u0301🙂",
    *("Follow up: ", "So the final answer is: ", "Kind: ", "Answer: ", "Thought: ", "Action: ", "Action Input: "),
    *("Observation: ", "Step: ", "Verdict: ", "Reason: ", "追问：", "#E1 = ", "#E2", "search[", "LLM[", "Finish["),
    *(
        "```",
        "```\n",
        "**a",
        "_a ",
        "[a](",
        "![",
        "[1]",
        "[1, ",
        "> ",
        "- ",
        "1. ",
        "|a",
        "\n|-|",
        "$a ",
        "\\(",
        "\\frac{",
    ),
    *(
        '{"a":',
        '"a",',
        "//",
        "/*",
        "<think>",
        "</think>",
        "http://a.b/",
        "/chat",
        "a. ",
        "A ",
        "a, ",
        "1,",
        "May 1 ",
        "two ",
    ),
]
