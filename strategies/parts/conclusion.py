"""The plain way to an answer, for when a strategy's own way stops short."""

from strategies.context import Context
from strategies.parts.prompts import DATA_ONLY, IN_THEIR_LANGUAGE, prompt, question_with_context
from strategies.records import Answer
from strategies.text import clip

INSTRUCTIONS = f"""\
Answer the question as well as you can, using the notes where they help. Say what is still uncertain. \
{IN_THEIR_LANGUAGE} {DATA_ONLY}"""


async def conclude(question: str, ctx: Context, *, partial: bool = False) -> Answer:
    """One call that answers from the steps so far. Unless it is `partial`, it counts as a fallback."""
    notes = dict.fromkeys(
        f"- {clip(step.text, 400)} {clip(step.result, 1000)}".strip()
        for step in ctx.steps
        if step.status not in ("running", "failed", "nothing")
    )
    request = (
        "\n".join(["Notes:", *notes, "", question_with_context(question, ctx)])
        if notes
        else question_with_context(question, ctx)
    )
    text = await ctx.ask(prompt(INSTRUCTIONS, request), watch=ctx.preview)
    return Answer(text, partial=partial, fallback=not partial)
