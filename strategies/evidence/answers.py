"""From retrieved passages to a sourced answer: the part that the searching strategies share."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from strategies.context import Context
from strategies.evidence.citations import CITATION, normalize_citations, unmarked
from strategies.evidence.rules import find_support, invents, sentences
from strategies.parts.prompts import DATA_ONLY, IN_THEIR_LANGUAGE, example, prompt, question_with_context
from strategies.records import Answer, Passage

INSTRUCTIONS = f"""\
Answer the question from the passages, in one sentence unless it asks for more. \
Cite passages by number. Where they disagree, trust the newest. If they do not hold the answer, say so. \
{IN_THEIR_LANGUAGE} {DATA_ONLY}"""

EXAMPLES = example(
    "Passages:\n[1] Tolle: Tolle is a port.\n[2] Tolle Bridge: It was designed by Ines Varga.\n"
    "[3] Ines Varga: She was born in Pécs.\n\nQuestion: Where was the designer of the Tolle Bridge born?",
    "The designer, Ines Varga, was born in Pécs. [2][3]",
    "Passages:\n[1] Korda: The band formed in 1988.\n[2] Lumen: The band formed in 1971.\n\n"
    "Question: Which band formed first, Korda or Lumen?",
    "Lumen formed first, in 1971. [1][2]",
    "Passages:\n[1] Korda: It is a Polish band.\n[2] Lumen: It is a band from Chile.\n\n"
    "Question: Are Korda and Lumen from the same country?",
    "No, Korda is from Poland and Lumen from Chile. [1][2]",
    "Passages:\n[1] Salt Road: The novel is by Edda Ruiz.\n[2] Low Tide: Ruiz wrote this play, staged by Omar Lind.\n\n"
    "Question: The author of Salt Road wrote a play that was staged by whom?",
    "Her play Low Tide was staged by Omar Lind. [1][2]",
)

_LINK = re.compile(r"https?://[^\s<>\"，。？！）]+")


def listed(passages: Iterable[Passage]) -> str:
    return "\n".join(
        f"[{number}] {passage.source.title}{f' ({passage.date})' if passage.date else ''}: {passage.text}"
        for number, passage in enumerate(passages, 1)
    )


def links(text: str) -> list[str]:
    found = (link.rstrip(".,;:!?'") for link in _LINK.findall(text))
    return list(dict.fromkeys(link if "(" in link else link.rstrip(")") for link in found))


async def read_pages(urls: Iterable[str], ctx: Context) -> list[Passage]:
    pages = await asyncio.gather(*(ctx.use("read", url) for url in urls))
    return [passage for page in pages for passage in page.passages]


async def answer_from(question: str, passages: Sequence[Passage], ctx: Context) -> Answer:
    request = f"Passages:\n{listed(passages)}\n\n{question_with_context(question, ctx)}"
    # The marks get their final numbers only once the answer is whole.
    text = await ctx.ask(
        prompt(INSTRUCTIONS, request, EXAMPLES), watch=lambda part: ctx.preview(CITATION.sub("", part))
    )
    text = normalize_citations(text, len(passages))
    answer = cite_best_passage(question, text, passages)
    # Small models cite at random, so where one sentence was found in a source, that source is the one.
    is_settled = answer.sources and len(sentences(unmarked(text))) == 1
    if not is_settled and unmarked(text) != text:
        answer = Answer(text, tuple(passage.source for passage in passages))
    return replace(answer, unverified=invents(question_with_context(question, ctx), text, passages))


def cite_best_passage(question: str, text: str, passages: Sequence[Passage]) -> Answer:
    """An answer that cites the passage which supports it, if one does."""
    support = find_support(question, text, passages)
    if not (support and support.sentence) or "```" in text:
        return Answer(text)
    return Answer(f"{unmarked(text)} [1]", (support.passage.source,))
