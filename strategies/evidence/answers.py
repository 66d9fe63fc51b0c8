"""From retrieved passages to a cited answer: the part that the searching strategies share."""

from collections.abc import Callable, Sequence

from askhop.core.citations import cited_numbers, normalize_citations, renumber, strip_citations
from askhop.core.context import Context
from askhop.core.records import Answer, Passage
from askhop.core.sentences import split_sentences
from strategies.evidence.support import find_support
from strategies.parts.prompts import (
    CITE,
    DATA_ONLY,
    IN_FULL,
    IN_THEIR_LANGUAGE,
    example,
    prompt,
    question_with_context,
)

INSTRUCTIONS = f"""\
Answer the question from the passages. {IN_FULL} {CITE} Say what they leave open, and what could not be read. \
{IN_THEIR_LANGUAGE} {DATA_ONLY}"""

SMALL_INSTRUCTIONS = f"""\
Answer the question from the passages, in one sentence unless it asks for more. \
Cite passages by number. Where they disagree, say who says what. If they do not hold the answer, say so. \
{IN_THEIR_LANGUAGE} {DATA_ONLY}"""

SMALL_EXAMPLES = example(
    "Passages:\n[1] Tolle\nTolle is a port.\n\n[2] Tolle Bridge\nIt was designed by Ines Varga.\n"
    "[3] Ines Varga\nShe was born in Pécs.\n\nQuestion: Where was the designer of the Tolle Bridge born?",
    "The designer, Ines Varga, was born in Pécs. [2][3]",
    "Passages:\n[1] Korda\nThe band formed in 1988.\n\n[2] Lumen\nThe band formed in 1971.\n\n"
    "Question: Which band formed first, Korda or Lumen?",
    "Lumen formed first, in 1971. [1][2]",
    "Passages:\n[1] Korda\nIt is a Polish band.\n\n[2] Lumen\nIt is a band from Chile.\n\n"
    "Question: Are Korda and Lumen from the same country?",
    "No, Korda is from Poland and Lumen from Chile. [1][2]",
    "Passages:\n[1] Salt Road\nThe novel is by Edda Ruiz.\n\n"
    "[2] Low Tide\nRuiz wrote this play, staged by Omar Lind.\n\n"
    "Question: The author of Salt Road wrote a play that was staged by whom?",
    "Her play Low Tide was staged by Omar Lind. [1][2]",
)


async def answer_from(question: str, passages: Sequence[Passage], ctx: Context, notes: str = "") -> Answer:
    """One call that answers from the passages, and from `notes` on the work so far."""
    asked = question_with_context(question, ctx)
    request = "\n\n".join(filter(None, [f"Passages:\n{ctx.ledger.format(passages)}", notes, asked]))
    small = ctx.profile.small
    messages = prompt(SMALL_INSTRUCTIONS, request, SMALL_EXAMPLES) if small else prompt(INSTRUCTIONS, request)
    return cite_sources(question, await ctx.ask(messages, watch=make_previewer(ctx)), passages, ctx)


def make_previewer(ctx: Context) -> Callable[[str], None]:
    """Previews have no citations: the marks get their final numbers only once the answer is whole."""
    return lambda text: ctx.preview(strip_citations(text))


def cite_sources(question: str, text: str, passages: Sequence[Passage], ctx: Context) -> Answer:
    """The model's answer with its own citations from the ledger. If it has none, it cites the passage that says it."""
    text = normalize_citations(text, len(ctx.ledger.sources))
    cited = {ctx.ledger.sources[number - 1] for number in cited_numbers(text)}
    # Small models cite at random, so a single sentence goes to the source that was found to say it.
    if not cited or (ctx.profile.small and len(split_sentences(strip_citations(text))) == 1):
        best = cite_best_passage(question, text, passages)
        if best.sources and best.sources[0] not in cited:
            text = renumber(best.text, lambda _: ctx.ledger.number(best.sources[0]))
    return Answer(text, ctx.ledger.sources)


def cite_best_passage(question: str, text: str, passages: Sequence[Passage]) -> Answer:
    """An answer that cites the passage which supports it, if one does."""
    support = find_support(question, text, passages)
    if not (support and support.sentence) or "```" in text:
        return Answer(text)
    return Answer(f"{strip_citations(text)} [1]", (support.passage.source,))
