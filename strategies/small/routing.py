"""The text routes answer where the agent cannot. The first call answers at once, or names a route."""

import re
from collections.abc import Collection
from dataclasses import replace

from askhop.core.citations import cited_numbers
from askhop.core.context import Context
from askhop.core.records import Answer, Step
from askhop.core.strings import find_urls
from askhop.core.tool import Tool
from strategies import chat, react
from strategies.parsing.labels import Labels
from strategies.prompts import DATA_ONLY, IN_FULL, IN_THEIR_LANGUAGE, example, prompt, question_with_context
from strategies.selfask import SelfAsk
from strategies.small import maths
from strategies.small.file_route import answer_from_files, answer_over_long_files
from strategies.small.selfask import SmallSelfAsk, fix_citation
from strategies.small.table_route import answer_from_tables

# The labels describe the message. Asked what it needs, a small model never admits to needing a search.
INSTRUCTIONS = f"""\
You are askhop, a helpful assistant. First name the kind of the message.
Kind: factual question - about people, places, things, news or a link. Write nothing more: it will be looked up.
Kind: math problem - a sum or word problem that gives its own numbers. Write nothing more.
Kind: request - small talk, writing, translation, code, advice, or what you were told here. Then write your reply.
{IN_THEIR_LANGUAGE} {DATA_ONLY}"""

TOOL_KIND = "Kind: tool task - what one of these tools is for. Write nothing more."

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

REACT_EXAMPLES = {
    "python": example(
        "Question: I buy 12 pens at $3 each and pay with $50. What is my change?",
        "Thought: The change is 50 minus the cost of the pens.\nAction: python\nAction Input: 50 - 12 * 3",
        "Observation: 14",
        "Thought: That is the change.\nFinal Answer: $14.",
    ),
    "search": example(
        "Question: In which city was the architect of the Sydney Opera House born?",
        "Thought: First I need the architect.\nAction: search\nAction Input: Sydney Opera House architect",
        "Observation: Sydney Opera House: It was designed by Jørn Utzon of Denmark.",
        "Thought: The architect is Jørn Utzon. Now I need his city of birth.\n"
        "Action: search\nAction Input: Jørn Utzon born",
        "Observation: Jørn Utzon: Utzon was born in Copenhagen.",
        "Thought: He was born in Copenhagen.\nFinal Answer: Copenhagen.",
    ),
}

LABELS = Labels(kind="kind|类型|类别")
ROUTES = {"fact": "search", "事实": "search", "math": "maths", "数学": "maths", "tool": "tool", "工具": "tool"}


def parse(reply: str, tools: Collection[str] = ()) -> tuple[str, str]:
    """Read the route, and for "reply" its text. A reply with no label at its start is an answer."""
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


class Router:
    """A Router answers one question by the text routes, on a capable model that takes no native tool calls."""

    selfask = SelfAsk
    length_hints: tuple[str, ...] = (IN_FULL,)

    def __init__(self, question: str, ctx: Context) -> None:
        self.question, self.ctx = question, ctx
        self._other_tools = {name: text for name, text in ctx.tools.items() if not _has_route(ctx.all_tools.get(name))}

    async def run(self) -> Answer:
        question, ctx = self.question, self.ctx
        follows_picture = any(message.images for message in ctx.history[-2:]) and not find_urls(question)
        if ctx.images or follows_picture:  # The other routes pass on only words.
            return replace(await chat.run(question, ctx), route="chat")
        if answer := await answer_over_long_files(question, ctx) or await answer_from_tables(question, ctx):
            return replace(answer, route="files")
        route, text = await self.choose_route()
        if route == "reply":
            return replace(Answer(text) if text else await chat.run(question, ctx), route="chat")
        if route == "maths":
            return await maths.run(question, ctx, self.length_hints)
        if route == "tool":
            return replace(await self.run_react(), route="react")
        if answer := await answer_from_files(question, ctx):
            return replace(answer, route="files")
        return await self._search()

    async def choose_route(self) -> tuple[str, str]:
        """Return "reply" with its text, "search", "maths" or "tool". A doubtful message is searched for."""
        question, ctx, tools = self.question, self.ctx, self._other_tools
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
        instructions = "\n".join([INSTRUCTIONS, *listing, *self.length_hints])
        messages = prompt(instructions, question_with_context(question, ctx), EXAMPLES)
        messages[-1] = replace(messages[-1], images=tuple(url for one in ctx.history[-10:] for url in one.images))
        route, text = parse(await ctx.ask(messages, stop=stop, watch=watch), tools)
        if route == "tool":
            return route if tools else "search", ""
        if has_link or route == "doubtful" or (route == "maths" and not maths.gives_quantities(question)):
            return "search", ""
        return route, text

    async def run_react(self) -> Answer:
        return await react.run(self.question, self.ctx)

    async def _search(self) -> Answer:
        """Run Self-Ask. If no source supports its answer, ReAct tries once, since it can use the other tools."""
        ctx = self.ctx
        first = replace(await self.selfask(self.question, ctx).run(), route="selfask")
        # If it was the search itself that failed, only another tool could do better.
        failed = any(step.status == "failed" for step in ctx.steps)
        was_linked = bool(find_urls(self.question))
        if _is_cited(first) or was_linked or (failed and not self._other_tools):
            return first
        start = ctx.emit(Step("another_way", "ReAct")).number
        second = replace(await self.run_react(), route="react")
        # A tool that is no search, such as an operator's, gives a result with no source.
        has_result = any(step.status == "done" and not step.sources for step in ctx.steps[start:])
        return second if _is_cited(second) or has_result else replace(first, unverified=not first.sources)


class SmallRouter(Router):
    """A SmallRouter takes the same routes on a small model, with short prompts, and checks what its answer cites."""

    selfask = SmallSelfAsk
    length_hints = ()

    async def run(self) -> Answer:
        answer = await super().run()
        if answer.route not in ("files", "react"):
            return answer
        opened = [passage for document in self.ctx.documents for passage in document.passages]
        return fix_citation(self.question, answer, [*opened, *self.ctx.ledger.passages], self.ctx)

    async def run_react(self) -> Answer:
        messages = react.build_prompt(self.question, react.INSTRUCTIONS, REACT_EXAMPLES, self.ctx)
        return await react.run_loop(self.question, messages, self.ctx.profile.sizes.steps, self.ctx)


def _has_route(tool: Tool | None) -> bool:
    """Say whether a tool only looks things up or does sums, as the search and maths routes do."""
    if not tool:
        return False
    return tool.output in ("matches", "source") or (tool.output == "computed" and not tool.outside_text)


def _is_cited(answer: Answer) -> bool:
    return bool(answer.sources and cited_numbers(answer.text))
