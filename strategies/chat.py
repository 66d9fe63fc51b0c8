"""Chat is a plain reply, with one call and no tools. It is the baseline for the others."""

from askhop.core.context import Context
from askhop.core.records import Answer
from strategies.prompts import DATA_ONLY, IN_THEIR_LANGUAGE, format_conversation

INSTRUCTIONS = f"You are askhop, a helpful assistant. Be direct and honest. {IN_THEIR_LANGUAGE} {DATA_ONLY}"


async def run(question: str, ctx: Context) -> Answer:
    return Answer(await ctx.ask(format_conversation(INSTRUCTIONS, question, ctx), watch=ctx.preview))
