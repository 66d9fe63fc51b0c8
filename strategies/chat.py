"""A plain reply: one call and no tools. It is the baseline for the others."""

from strategies.context import Context
from strategies.parts.conversation import format_conversation
from strategies.parts.prompts import DATA_ONLY, IN_THEIR_LANGUAGE
from strategies.records import Answer

INSTRUCTIONS = f"You are askhop, a helpful assistant. Be direct and honest. {IN_THEIR_LANGUAGE} {DATA_ONLY}"


async def run(question: str, ctx: Context) -> Answer:
    return Answer(await ctx.ask(format_conversation(INSTRUCTIONS, question, ctx), watch=ctx.preview))
