"""These functions end a strategy: they give its answer citations, or write an answer when it has stopped short."""

from collections.abc import Callable, Sequence

from askhop.core.citations import cited_numbers, normalize_citations, renumber, strip_citations
from askhop.core.context import Context
from askhop.core.records import Answer, Observation, Passage
from askhop.core.strings import clip
from strategies.evidence.support import find_support
from strategies.prompts import DATA_ONLY, IN_THEIR_LANGUAGE, prompt, question_with_context

CONCLUDE = f"""\
Answer the question as well as you can, using the notes where they help. Cite numbered sources like this: [1]. \
Say what is still uncertain. {IN_THEIR_LANGUAGE} {DATA_ONLY}"""
CHARACTERS_PER_TOKEN = 3


async def conclude(question: str, ctx: Context, *, partial: bool = False) -> Answer:
    """Answer from the steps and sources so far, in one call. Unless it is `partial`, that counts as a fallback."""
    room = CHARACTERS_PER_TOKEN * ctx.profile.result_tokens
    steps = [step for step in ctx.steps if step.status != "running"]
    each = room // max(len(steps), 1)
    notes = dict.fromkeys(
        f"- {clip(step.text, each)} {clip(step.result, each)}".strip()
        + (f" ({step.status})" if step.status != "done" else "")
        for step in steps
    )
    parts = [_format_evidence(question, room, ctx), "\n".join(["Notes:", *notes]) if notes else ""]
    request = "\n\n".join(filter(None, [*parts, question_with_context(question, ctx)]))
    text = await ctx.ask(prompt(CONCLUDE, request), watch=ctx.preview)
    if sources := ctx.ledger.sources:
        text = normalize_citations(text, len(sources))
    return Answer(text, sources, partial=partial, fallback=not partial)


def _format_evidence(question: str, room: int, ctx: Context) -> str:
    """Format the passages that best fit the question, in their sources' order."""
    passages, best = ctx.ledger.passages, set()
    for passage in ctx.rank(question, passages):
        if (room := room - len(passage.text)) < 0:
            break
        best.add(passage)
    left_out = f"\n\n({len(passages) - len(best)} more passages were left out.)" if len(best) < len(passages) else ""
    return ctx.ledger.format(passage for passage in passages if passage in best) + left_out


def make_previewer(ctx: Context) -> Callable[[str], None]:
    """Return a function that previews an answer without its citations, which get their numbers once it is whole."""
    return lambda text: ctx.preview(strip_citations(text))


def cite_sources(question: str, text: str, passages: Sequence[Passage], ctx: Context) -> Answer:
    """Keep the model's own citations. An answer that has none cites the passage that says it, if one does."""
    text = normalize_citations(text, len(ctx.ledger.sources))
    if not cited_numbers(text):
        best = cite_best_passage(question, text, passages)
        if best.sources:
            text = renumber(best.text, lambda _: ctx.ledger.number(best.sources[0]))
    return Answer(text, ctx.ledger.sources)


def cite_best_passage(question: str, text: str, passages: Sequence[Passage]) -> Answer:
    """Return an answer that cites the passage which supports it, if one does."""
    support = find_support(question, text, passages)
    if not (support and support.sentence) or "```" in text:
        return Answer(text)
    return Answer(f"{strip_citations(text)} [1]", (support.passage.source,))


def cite_observations(question: str, text: str, observations: Sequence[Observation], ctx: Context) -> Answer:
    """Cite what tools returned. The answer is unverified if tools were tried and none gave a result."""
    if not (passages := [passage for observation in observations for passage in observation.passages]):
        # With nothing retrieved, a mark is an invention if the model was looking, and otherwise its own business.
        was_looking = any(step.status in ("nothing", "failed") for step in ctx.steps)
        has_result = any(step.status == "done" and step.result for step in ctx.steps)
        in_vain = was_looking and not (has_result or any(found.confirmation for found in observations))
        return Answer(strip_citations(text) if was_looking else text, unverified=in_vain)
    return cite_sources(question, text, passages, ctx)
