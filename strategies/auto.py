"""The default: the agent on a capable model that takes tools, and the text routes on any other."""

from dataclasses import replace

from askhop.core.context import Context
from askhop.core.records import Answer
from strategies import agent, routing


async def run(question: str, ctx: Context) -> Answer:
    # As the agent, a small model stops after one search, and Self-Ask gets more right.
    if ctx.profile.small:
        route = next((tool.small_route for tool in ctx.all_tools.values() if tool.small_route), None)
        answer = await (route(question) if route else routing.run(question, ctx))
        return replace(answer, route=answer.route or "agent")
    answer = await agent.run(question, ctx)
    return replace(answer, route=answer.route or "agent")
