"""What /auto does on a model without native tool calls: its first call answers at once, or names a route."""

import re
from dataclasses import replace

from strategies import chat, maths, react, selfask
from strategies.context import Context
from strategies.evidence.citations import cited_numbers
from strategies.parsing.labels import Labels
from strategies.parts.prompts import DATA_ONLY, IN_THEIR_LANGUAGE, example, prompt, question_with_context
from strategies.records import Answer, Step

# The labels describe the message. Asked what it needs, a small model never admits to needing a search.
INSTRUCTIONS = f"""\
You are askhop, a helpful assistant. First name the kind of the message.
Kind: factual question - about people, places, things, news or a link. Write nothing more: it will be looked up.
Kind: math problem - a sum or word problem that gives its own numbers. Write nothing more.
Kind: request - small talk, writing, translation, code, advice, or what you were told here. Then write your reply.
{IN_THEIR_LANGUAGE} {DATA_ONLY}"""

EXAMPLES = example(
    *("Question: Good morning!", "Kind: request\nGood morning! How can I help?"),
    *("Question: Who runs the firm that makes Lego?", "Kind: factual question"),
    *("Question: 一箱有24瓶水，7箱有多少瓶？", "Kind: math problem"),
    *("Question: 为面包店想一句广告语。", "Kind: request\n每天新鲜出炉。"),
    *("Question: 故宫是谁建的？", "Kind: factual question"),
    *("Question: I buy 12 pens at $3 each. What is my change from $50?", "Kind: math problem"),
    *("Question: How high is Mount Kenya?", "Kind: factual question"),
    *("Question: Say 'good luck' in Spanish.", "Kind: request\n¡Buena suerte!"),
    *("Question: 南京到杭州有多远？", "Kind: factual question"),
    *("Question: When does the Louvre open?", "Kind: factual question"),
)

LABELS = Labels(kind="kind|类型|类别")
ROUTES = {"fact": "search", "事实": "search", "math": "maths", "数学": "maths"}


def parse(reply: str) -> tuple[str, str]:
    """The route, and for "reply" its text. A reply with no label at its start is an answer."""
    field = LABELS.first(reply, "kind")
    if not field or LABELS.before(reply):
        return "reply", reply
    named = field.rest.lstrip("*`_ ")
    if route := next((route for word, route in ROUTES.items() if named.casefold().startswith(word)), None):
        return route, ""
    label = re.match(r"request[*`_]*(?:[:.]| -)?|.*", named, re.I)
    return "reply", named[label.end() if label else 0 :].strip()


async def choose(question: str, ctx: Context) -> tuple[str, str]:
    def watch(reply: str) -> None:
        # The start of a label is not the start of an answer.
        if len(reply) > len("**Kind:**"):
            ctx.preview(parse(reply)[1])

    messages = prompt(INSTRUCTIONS, question_with_context(question, ctx), EXAMPLES)
    return parse(await ctx.ask(messages, stop=lambda reply: parse(reply)[0] != "reply", watch=watch))


async def run(question: str, ctx: Context) -> Answer:
    route, text = await choose(question, ctx)
    if route == "reply":
        return replace(Answer(text) if text else await chat.run(question, ctx), route="chat")
    if route == "maths":
        return replace(await maths.run(question, ctx), route="maths")
    first = replace(await selfask.run(question, ctx), route="selfask")
    # Another way is of no use if it was the search itself that failed.
    if cited_numbers(first.text) or any(step.status == "failed" for step in ctx.steps):
        return first
    ctx.emit(Step("another_way", "ReAct"))
    second = replace(await react.run(question, ctx), route="react")
    return second if second.sources else replace(first, unverified=True)
