"""A plain reply: one call and no tools. It is the baseline for the others."""

from dataclasses import replace

from strategies.context import Context
from strategies.parts.prompts import DATA_ONLY, IN_THEIR_LANGUAGE
from strategies.records import Answer, Message

INSTRUCTIONS = f"You are askhop, a helpful assistant. Be direct and honest. {IN_THEIR_LANGUAGE} {DATA_ONLY}"


async def run(question: str, ctx: Context) -> Answer:
    history = [replace(message, optional=True) for message in ctx.history]
    request = f"{ctx.recalled}\n\n{question}" if ctx.recalled else question
    messages = [Message("system", INSTRUCTIONS), *history, Message("user", request)]
    return Answer(await ctx.ask(messages, watch=ctx.preview))
