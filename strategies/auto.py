"""The default: the agent on a model that takes tools, and the text routes on any other."""

from dataclasses import replace

from strategies import agent
from strategies.context import Context
from strategies.records import Answer


async def run(question: str, ctx: Context) -> Answer:
    answer = await agent.run(question, ctx)
    return replace(answer, route=answer.route or "agent")
