"""Lets the model pick the way: its first call answers at once, or names a route."""

from dataclasses import replace

from strategies import chat, maths, react, selfask
from strategies.context import Context
from strategies.parts.labels import Labels
from strategies.parts.prompts import DATA_ONLY, IN_THEIR_LANGUAGE, example, posed, prompt
from strategies.records import Answer, Step

INSTRUCTIONS = f"""\
You are askhop, a helpful assistant. First choose a route for the message.
Route: search - for facts about the world, anything current, and links. Write nothing more.
Route: maths - for anything to calculate. Write nothing more.
Route: reply - for small talk, writing, translation, code, advice and what you were told here. Then write your reply.
{IN_THEIR_LANGUAGE} {DATA_ONLY}"""

EXAMPLES = example(
    *("Question: Who runs the firm that makes Lego?", "Route: search"),
    *("Question: Good morning!", "Route: reply\nGood morning! How can I help?"),
    *("Question: 一箱有24瓶水，7箱有多少瓶？", "Route: maths"),
    *("Question: 为面包店想一句广告语。", "Route: reply\n每天新鲜出炉。"),
    *("Question: 南京到杭州有多远？", "Route: search"),
    *("Question: I buy 12 pens at $3 each. What is my change from $50?", "Route: maths"),
    *("Question: Say 'good luck' in Spanish.", "Route: reply\n¡Buena suerte!"),
    *("Question: When does the Louvre open?", "Route: search"),
)

LABELS = Labels(route="route|路线")
ROUTES = {"search": "search", "搜索": "search", "math": "maths", "数学": "maths"}


def parse(reply: str) -> tuple[str, str]:
    """The route, and for "reply" its text. A reply with no label at its start is an answer."""
    field = LABELS.first(reply, "route")
    if not field or LABELS.before(reply):
        return "reply", reply
    named = field.rest.lstrip("*`_ ").casefold()
    if route := next((route for word, route in ROUTES.items() if named.startswith(word)), None):
        return route, ""
    if named.startswith("reply"):
        return "reply", field.rest.lstrip("*`_ ")[len("reply") :].lstrip("*`_:.- ").strip()
    return "reply", field.rest.partition("\n")[2].strip()


async def choose(question: str, ctx: Context) -> tuple[str, str]:
    def watch(reply: str) -> None:
        # The start of a label is not the start of an answer.
        if len(reply) > len("**Route:**"):
            ctx.preview(parse(reply)[1])

    messages = prompt(INSTRUCTIONS, posed(question, ctx), EXAMPLES)
    return parse(await ctx.ask(messages, stop=lambda reply: parse(reply)[0] != "reply", watch=watch))


async def run(question: str, ctx: Context) -> Answer:
    route, text = await choose(question, ctx)
    if route == "reply":
        return replace(Answer(text) if text else await chat.run(question, ctx), route="chat")
    if route == "maths":
        return replace(await maths.run(question, ctx), route="maths")
    first = replace(await selfask.run(question, ctx), route="selfask")
    # Another way is of no use if it was the search itself that failed.
    if first.sources or any(step.status == "failed" for step in ctx.steps):
        return first
    ctx.emit(Step("another_way", "ReAct"))
    second = replace(await react.run(question, ctx), route="react")
    return second if second.sources else replace(first, unverified=True)
