"""The Continue button gets the rest of an answer that was cut short, in a turn of its own."""

from askhop.core.context import Context, Strategy
from askhop.core.records import Answer
from askhop.core.translator import Failure
from askhop.engine.feature import Feature
from askhop.engine.turn_context import TurnContext
from strategies.prompts import DATA_ONLY, format_conversation

NAME = "continue-answer"

INSTRUCTIONS = f"""\
You are askhop, a helpful assistant in a chat. Write in Markdown. Cite numbered sources like this: [1]. {DATA_ONLY}"""
GO_ON = """\
Your answer was cut off. Write the rest, in the same language, from exactly where it stopped. Repeat nothing, and add \
no opening remark. If it stopped inside a code block or a table, open that again first."""


async def _run(question: str, ctx: Context) -> Answer:
    """Ask for the rest. The turn's transcript ends with the part that was cut short."""
    return Answer(await ctx.ask(format_conversation(INSTRUCTIONS, GO_ON, ctx), watch=ctx.preview))


class Continuation(Feature):
    strategies = (Strategy(NAME, "Continued", _run, listed=False),)

    async def add_to_prompt(self, ctx: TurnContext) -> None:
        last_parts = ctx.turn.options.continues[-1:]
        if last_parts and last_parts != tuple(entry.turn.id for entry in ctx.past.earlier[-1:]):
            raise Failure("continued_gone")
