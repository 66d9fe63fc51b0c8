"""What /auto does on a model without native tool calls: its first call answers at once, or names a route."""

import re
from collections.abc import Collection
from dataclasses import replace

from askhop.core.citations import cited_numbers
from askhop.core.context import Context
from askhop.core.records import Answer, Step
from askhop.core.strings import find_urls
from strategies import chat, maths, react, selfask
from strategies.parsing.labels import Labels
from strategies.parts.documents import answer_from_files, answer_over_long_files
from strategies.parts.prompts import DATA_ONLY, IN_FULL, IN_THEIR_LANGUAGE, example, prompt, question_with_context
from strategies.parts.tables import answer_from_tables

# The labels describe the message. Asked what it needs, a small model never admits to needing a search.
INSTRUCTIONS = f"""\
You are askhop, a helpful assistant. First name the kind of the message.
Kind: factual question - about people, places, things, news or a link. Write nothing more: it will be looked up.
Kind: math problem - a sum or word problem that gives its own numbers. Write nothing more.
Kind: request - small talk, writing, translation, code, advice, or what you were told here. Then write your reply.
{IN_THEIR_LANGUAGE} {DATA_ONLY}"""

TOOL_KIND = "Kind: tool task - what one of these tools is for. Write nothing more."
ROUTED_TOOLS = ("search", "read", "wikipedia", "recall", "document", "python", "wolfram")
"""Those whose work the search and maths routes do. Any other needs ReAct."""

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
ROUTES = {"fact": "search", "事实": "search", "math": "maths", "数学": "maths", "tool": "tool", "工具": "tool"}


def parse(reply: str, tools: Collection[str] = ()) -> tuple[str, str]:
    """The route, and for "reply" its text. A reply with no label at its start is an answer."""
    field = LABELS.first(reply, "kind")
    if not field or LABELS.before(reply):
        return "reply", reply
    named = field.rest.lstrip("*`_ ")
    kind = named.partition("\n")[0].casefold()
    if route := next((route for word, route in ROUTES.items() if kind.startswith(word)), None):
        return route, ""
    if request := re.match(r"request[*`_]*(?:[:.]| -)?", named, re.I):
        return "reply", named[request.end() :].strip()
    if kind.strip("*`_. ") in map(str.casefold, tools):
        return "tool", ""
    # A kind of the model's own is doubtful if it is some question, or has no reply after it.
    text = named.partition("\n")[2].strip()
    return ("reply", text) if text and not re.search("question|问题", kind) else ("doubtful", "")


async def choose_route(question: str, ctx: Context) -> tuple[str, str]:
    """One of "reply" with its text, "search", "maths" and "tool". A doubtful message is searched for."""
    tools = _other_tools(ctx)
    # A reply about a link that was never read would be invented.
    has_link = "```" not in question and bool(find_urls(question.rpartition('"""')[2]))

    def watch(reply: str) -> None:
        # The start of a label is not the start of an answer.
        if len(reply) > len("**Kind:**") and not has_link:
            ctx.preview(parse(reply, tools)[1])

    def stop(reply: str) -> bool:
        route, text = parse(reply, tools)
        return route in ROUTES.values() or (has_link and len(text) > len("**Kind:**"))

    listing = [TOOL_KIND, *(f"- {name}: {description}" for name, description in tools.items())] if tools else []
    instructions = "\n".join([INSTRUCTIONS, *listing, *([] if ctx.profile.small else [IN_FULL])])
    messages = prompt(instructions, question_with_context(question, ctx), EXAMPLES)
    messages[-1] = replace(messages[-1], images=ctx.images)
    route, text = parse(await ctx.ask(messages, stop=stop, watch=watch), tools)
    if route == "tool":
        return route if tools else "search", ""
    if has_link or route == "doubtful" or (route == "maths" and not maths.gives_quantities(question)):
        return "search", ""
    return route, text


async def run(question: str, ctx: Context) -> Answer:
    if answer := await answer_over_long_files(question, ctx) or await answer_from_tables(question, ctx):
        return replace(answer, route="files")
    route, text = await choose_route(question, ctx)
    if route == "reply":
        return replace(Answer(text) if text else await chat.run(question, ctx), route="chat")
    if route == "maths":
        return await maths.run(question, ctx)
    if route == "tool":
        return replace(await react.run(question, ctx), route="react")
    if answer := await answer_from_files(question, ctx):
        return replace(answer, route="files")
    first = replace(await selfask.run(question, ctx), route="selfask")
    # If it was the search itself that failed, only another tool could do better.
    failed = any(step.status == "failed" for step in ctx.steps)
    was_linked = any(step.kind == "read" for step in ctx.steps)
    if _is_cited(first) or was_linked or (failed and not _other_tools(ctx)):
        return first
    start = ctx.emit(Step("another_way", "ReAct")).number
    second = replace(await react.run(question, ctx), route="react")
    # A tool that is no search, such as an operator's, gives a result with no source.
    has_result = any(step.status == "done" and not step.sources for step in ctx.steps[start:])
    return second if _is_cited(second) or has_result else replace(first, unverified=not first.sources)


def _other_tools(ctx: Context) -> dict[str, str]:
    return {name: description for name, description in ctx.tools.items() if name not in ROUTED_TOOLS}


def _is_cited(answer: Answer) -> bool:
    return bool(answer.sources and cited_numbers(answer.text))
