"""The default: the agent on a capable model that takes tools, and the text routes on any other."""

from dataclasses import replace

from askhop.core.context import Context
from askhop.core.records import Answer
from strategies import agent, routing


async def run(question: str, ctx: Context) -> Answer:
    # As the agent, a small model stops after one search, and Self-Ask gets more right. Schedules need its tool calls.
    if ctx.profile.small and not any(tool.name == "schedule" for tool in ctx.tool_specs):
        return await routing.run(question, ctx)
    answer = await agent.run(question, ctx)
    return replace(answer, route=answer.route or "agent")
