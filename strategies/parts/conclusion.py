"""The plain way to an answer, for when a strategy's own way stops short."""

from askhop.core.citations import normalize_citations
from askhop.core.context import Context
from askhop.core.records import Answer
from askhop.core.strings import clip
from strategies.parts.prompts import DATA_ONLY, IN_THEIR_LANGUAGE, prompt, question_with_context

INSTRUCTIONS = f"""\
Answer the question as well as you can, using the notes where they help. Cite numbered sources like this: [1]. \
Say what is still uncertain. {IN_THEIR_LANGUAGE} {DATA_ONLY}"""
CHARACTERS_PER_TOKEN = 3


async def conclude(question: str, ctx: Context, *, partial: bool = False) -> Answer:
    """One call that answers from the steps and sources so far. Unless it is `partial`, it counts as a fallback."""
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
    text = await ctx.ask(prompt(INSTRUCTIONS, request), watch=ctx.preview)
    if sources := ctx.ledger.sources:
        text = normalize_citations(text, len(sources))
    return Answer(text, sources, partial=partial, fallback=not partial)


def _format_evidence(question: str, room: int, ctx: Context) -> str:
    """The passages that best fit the question, in their sources' order."""
    passages, best = ctx.ledger.passages, set()
    for passage in ctx.rank(question, passages):
        if (room := room - len(passage.text)) < 0:
            break
        best.add(passage)
    left_out = f"\n\n({len(passages) - len(best)} more passages were left out.)" if len(best) < len(passages) else ""
    return ctx.ledger.format(passage for passage in passages if passage in best) + left_out
