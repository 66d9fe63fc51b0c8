"""The strategy to beat: one search for the whole question, and one answer from its three best passages."""

from askhop.core.context import Context, Strategy
from askhop.core.records import Answer, Passage
from strategies.answers import conclude
from strategies.auto import answer_from

PASSAGES = 3


async def retrieve(question: str, ctx: Context) -> list[Passage]:
    return list((await ctx.use("search", question)).passages)


async def run(question: str, ctx: Context) -> Answer:
    if passages := (await retrieve(question, ctx))[:PASSAGES]:
        return await answer_from(question, passages, ctx)
    return await conclude(question, ctx)


BASELINE = Strategy("baseline", "One search", run)
