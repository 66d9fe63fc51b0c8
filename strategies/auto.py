"""The default strategy picks the way to answer that suits the model. This is the one fork for small models."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from askhop.core.context import Context
from askhop.core.model import ToolsUnsupported
from askhop.core.records import Answer, Passage
from strategies import agent
from strategies.selfask import SelfAsk
from strategies.small import agent as small_agent
from strategies.small.routing import Router, SmallRouter
from strategies.small.selfask import SmallSelfAsk


async def run(question: str, ctx: Context) -> Answer:
    answer = await _choose_variants(ctx).default(question, ctx)
    return replace(answer, route=answer.route or "agent")


async def run_agent(question: str, ctx: Context) -> Answer:
    """Run the agent that suits the model. One that takes no native tool calls gets the text routes."""
    variants = _choose_variants(ctx)
    if ctx.profile.tools:
        with suppress(ToolsUnsupported):
            return await variants.agent(question, ctx)
    return await variants.router(question, ctx).run()


async def run_selfask(question: str, ctx: Context) -> Answer:
    """Run the Self-Ask that suits the model."""
    return await _choose_variants(ctx).selfask(question, ctx).run()


async def answer_from(question: str, passages: Sequence[Passage], ctx: Context) -> Answer:
    """Answer from given passages, with only the last call of the Self-Ask that suits the model."""
    return await _choose_variants(ctx).selfask(question, ctx).answer_from(passages)


async def _route_small_model(question: str, ctx: Context) -> Answer:
    """Take a tool's own route or the text routes. As the agent, a small model stops after one search."""
    route = next((tool.small_route for tool in ctx.all_tools.values() if tool.small_route), None)
    return await (route(question) if route else SmallRouter(question, ctx).run())


@dataclass(frozen=True)
class _Variants:
    default: Callable[[str, Context], Awaitable[Answer]]
    agent: Callable[[str, Context], Awaitable[Answer]]
    selfask: type[SelfAsk]
    router: type[Router]


def _choose_variants(ctx: Context) -> _Variants:
    if ctx.profile.small:
        return _Variants(_route_small_model, small_agent.run, SmallSelfAsk, SmallRouter)
    return _Variants(run_agent, agent.run, SelfAsk, Router)
