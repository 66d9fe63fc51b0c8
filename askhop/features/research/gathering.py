"""A lead splits the question, researchers work side by side, and one writer reports from their notes.

The recipe is that of the open deep-research agents. Each researcher is our agent's loop, in a context of its own. On a
model without tools, a plan names the sub-questions and Self-Ask answers them.
"""

import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from askhop.core.context import Branch, Context, Outcome
from askhop.core.model import ModelRequest, ToolSpec, ToolsUnsupported
from askhop.core.records import Answer, Message, Step, ToolCall
from askhop.core.tokens import shorten
from askhop.features.research.report_writing import describe_findings
from strategies import agent, auto
from strategies.prompts import DATA_ONLY, format_conversation, prompt, question_with_context, with_time

Researcher = Callable[[str, Context], Awaitable[Answer]]

# What a round may take of the budget that is left, if another can follow.
ROUND_SHARE = 0.6
# Fewer researchers than this do not get more each: their contexts stay small.
USUAL_RESEARCHERS = 4

INVESTIGATE = ToolSpec(
    "investigate",
    "Has a researcher look into one sub-question, on the web and in the user's files. Gives cited notes.",
    {"type": "object", "properties": {"question": {"type": "string"}}, "required": ["question"]},
)
_SUB_QUESTIONS = """\
A researcher sees nothing but its own sub-question, so each must name its subject, place and period in full, and any \
link or file of the user's that it needs. Let them not overlap, write them in the user's language, and keep private \
details out of them."""
LEAD = f"""\
You lead the research for a report on the user's question. Split it into the sub-questions that a careful report must \
answer, usually three to six, and call investigate for all of them at once. {_SUB_QUESTIONS}
When the notes come back, call investigate again only for a gap or a conflict that matters to the answer. Once there \
is none, reply only: Done. Someone else writes the report. {DATA_ONLY}"""
PLAN = f"""\
Split the question into the sub-questions that a careful report on it must answer: {{most}} at most. {_SUB_QUESTIONS} \
Write one on each line, and nothing else."""
RESEARCHER = f"""\
You research one question, and leave notes for the writer of a report. Search for one thing in each call, and make \
independent calls together. Read the most promising pages, each with a goal. Prefer primary and recent sources, and \
look for a second source on whatever is disputed. Use recall and document for the user's own files. Stop once the \
question is answered, or when searches bring nothing new.

Then write your notes. Open with the answer, in a sentence or two in the question's language. Below it list each fact \
that matters, with exact names, figures, units and dates, a short extract copied word for word, and its source's \
number:
- The fact. "The source's own words" [1]
Use only what the sources say. Say where they disagree, and what you could not find. {DATA_ONLY}"""
NO_QUESTION = 'Not run: the only tool is investigate, and it takes {"question": "…"}.'
NOT_RUN = "Not run: it has been investigated already, or is one too many for this round."

_LIST_MARK = re.compile(r"^\W*?(?:[-*•]|\d{1,2}[.)、]) *")


@dataclass
class Research:
    """A Research gathers notes on a question. If it is broken off, `findings` has what was found by then."""

    question: str
    ctx: Context
    max_questions: int = 10
    """The most sub-questions in one round."""
    rounds: int = 3
    findings: list[Outcome] = field(default_factory=list)

    async def gather(self) -> None:
        researcher: Researcher = auto.run_selfask
        # A small model tends to make one call and stop, so it too is asked for a list.
        if self.ctx.profile.is_agentic:
            with suppress(ToolsUnsupported):
                await self._lead()
                researcher = _research
        if not self.findings:
            await self._investigate(await self._plan(), researcher, share=1)

    async def _lead(self) -> None:
        ctx = self.ctx
        messages = format_conversation(LEAD, self.question, ctx, tools=False)
        for rounds_left in reversed(range(self.rounds)):
            reply = await ctx.complete(ModelRequest(list(messages), (INVESTIGATE,)))
            if not reply.tool_calls:
                return
            asked = [self._read_call(call) for call in reply.tool_calls]
            found = await self._investigate(asked, _research, share=ROUND_SHARE if rounds_left else 1)
            room = ctx.profile.result_tokens // len(asked)
            messages.append(reply.message)
            for call, question in zip(reply.tool_calls, asked, strict=True):
                outcome = found.pop(question, None)
                refusal = NOT_RUN if question else NO_QUESTION
                notes = shorten(describe_findings(outcome), room, keep_end=False) if outcome else refusal
                messages.append(Message("tool", notes, tool_call_id=call.id))

    def _read_call(self, call: ToolCall) -> str:
        question = self.ctx.parse_json(call.arguments).get("question")
        return " ".join(question.split()) if isinstance(question, str) else ""

    async def _plan(self) -> list[str]:
        ctx = self.ctx
        instructions = PLAN.format(most=min(self.max_questions, 6))
        messages = prompt(instructions, question_with_context(self.question, ctx))
        return parse_plan(await ctx.ask(messages, max_tokens=ctx.profile.stage_tokens)) or [self.question]

    async def _investigate(self, questions: Sequence[str], researcher: Researcher, share: float) -> dict[str, Outcome]:
        known = {"", *(finding.step.text for finding in self.findings if finding.step.status == "done")}
        new = [question for question in dict.fromkeys(questions) if question not in known]
        new, surplus = new[: self.max_questions], new[self.max_questions :]
        # Pages can carry orders, so a researcher has no tool with an effect.
        tools = tuple(name for name, tool in self.ctx.all_tools.items() if tool.read_only)
        branches = [Branch(Step("investigate", question), researcher, question, tools) for question in new]
        outcomes = await self.ctx.branch(branches, share=share / max(len(new), USUAL_RESEARCHERS))
        left_out = [self.ctx.emit(Step("investigate", question, status="unfinished")) for question in surplus]
        self.findings += [*outcomes, *(Outcome(step, "", notices=("partial",)) for step in left_out)]
        return dict(zip(new, outcomes, strict=True))


def find_unfinished(steps: Sequence[Step]) -> list[str]:
    """Return the sub-questions that failed or ran out of budget, and were not answered in a later round."""
    statuses = {step.text: step.status for step in steps if step.kind == "investigate"}
    return [question for question, status in statuses.items() if status not in ("done", "corrected")]


def parse_plan(reply: str) -> list[str]:
    """Read the sub-questions of a plan. A model may put a remark around its list, so list items count first."""
    lines = [line.strip() for line in reply.splitlines() if re.search(r"\w", line)]
    chosen = [line for line in lines if _LIST_MARK.match(line) or line.rstrip("*").endswith(("?", "？"))] or lines
    questions = (_LIST_MARK.sub("", line.replace("**", "")).strip() for line in chosen)
    return [question for question in questions if not question.endswith((":", "："))]


async def _research(question: str, ctx: Context) -> Answer:
    with suppress(ToolsUnsupported):  # A fallback model may have taken over.
        return await agent.run_loop(question, prompt(RESEARCHER, with_time(question, ctx.local_time)), ctx)
    return await auto.run_selfask(question, ctx)
