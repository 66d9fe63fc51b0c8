"""/compare runs several strategies side by side on one question, and says what their answers agree and differ on."""

import asyncio
import re
from dataclasses import replace
from itertools import combinations

from askhop.core.citations import strip_citations
from askhop.core.context import Branch, Context, Outcome, OutOfBudget, Strategy
from askhop.core.records import Answer, Step
from askhop.core.strings import clip
from askhop.core.tokens import shorten
from askhop.core.translator import Failure, Translator
from askhop.engine.application import App
from askhop.engine.feature import Feature
from askhop.engine.turn_context import TurnContext
from strategies.evidence.support import find_added_terms
from strategies.lookup import says_unknown
from strategies.parsing.labels import Labels
from strategies.parsing.verdicts import parse_verdict
from strategies.prompts import prompt

NAME = "compare"
DEFAULT = ("chat", "selfask", "react")
MAX_STRATEGIES = 3

JUDGE = """\
Compare the answers to the question. Reply in four lines with these English labels, and write the rest in the \
language of the question.
Abstain: the names of those that give no answer, as by saying that they do not know, or "none". Leave them out below
Agree on: what all of them say, in a sentence or two, or "none"
Differ on: which answer says what, by its name, or "none"
Verdict: yes if their conclusions are the same, or else no"""
LABELS = Labels(abstain="abstain", agree_on="agree on", differ_on="differ on", verdict="verdict")


class Comparison(Feature):
    def __init__(self, app: App) -> None:
        self._app, self.strategies = app, [Strategy(NAME, "Compare", self._run, listed=False)]

    async def _run(self, question: str, ctx: Context) -> Answer:
        """Run the contestants. To be fair, each gets a whole budget and sees none of the others' steps."""
        turn = TurnContext.of(ctx).turn
        strategies = [self._app.stored_strategy(name) for name in turn.options.compared]
        translate = Translator(turn.language)
        steps = [Step("contestant", translate.get(f"title.{strategy.name}", strategy.title)) for strategy in strategies]
        tools = tuple(name for name, tool in ctx.all_tools.items() if tool.read_only)
        branches = [Branch(step, one.run, question, tools) for step, one in zip(steps, strategies, strict=True)]
        outcomes = await ctx.branch(branches, share=1)
        for outcome in outcomes:
            ctx.emit(replace(outcome.step, result=_list_work(outcome) or _describe_cost(outcome, translate)))
        answers = {outcome.step.text: strip_citations(outcome.text) for outcome in outcomes if not outcome.error}
        verdict, votes, reply = await _compare(question, answers, ctx)
        heading = translate(f"compare.{verdict}")
        if abstained := ", ".join(name for name in answers if name not in votes):
            heading = translate("compare.rest_agree") if verdict == "agree" else heading
            heading += " " + translate("compare.abstained", names=abstained)
        sections = [f"**{heading}**", *(_write_section(outcome, translate) for outcome in outcomes)]
        for name in ("agree_on", "differ_on"):
            if (text := LABELS.text(reply, name)).strip('".。* ').casefold() not in ("", "none", "无"):
                sections.append(f"**{translate(f'compare.{name}')}** {strip_citations(text)}")
        return Answer("\n\n".join(sections), ctx.ledger.sources)


async def _compare(question: str, answers: dict[str, str], ctx: Context) -> tuple[str, dict[str, str], str]:
    """Return the verdict, the answers that are no abstentions, and the judge's reply.

    Words tell an abstention only where the model cannot judge, or has failed to.
    """
    votes = {name: answer for name, answer in answers.items() if not says_unknown(answer)}
    can_judge = ctx.profile.sizes.checker == "model"
    reply = await _ask_judge(question, answers if can_judge else votes, ctx)
    if can_judge and (abstain := LABELS.first(reply, "abstain")):
        votes = {name: answer for name, answer in answers.items() if not _is_named(name, abstain.text)}
    verdict = await asyncio.to_thread(_find_verdict, question, list(votes.values()), reply, trust_model=can_judge)
    return verdict, votes, reply


def _is_named(name: str, text: str) -> bool:
    return re.search(rf"(?<![A-Za-z]){re.escape(name)}(?![A-Za-z])", text, re.I) is not None


def _list_work(outcome: Outcome) -> str:
    return "\n".join(f"{s.number}. {clip(' '.join(f'{s.text} {s.result}'.split()), 150)}" for s in outcome.steps)


def _write_section(outcome: Outcome, translate: Translator) -> str:
    # A fence that one answer leaves open must not swallow the next.
    closing = "\n```" * (len(re.findall(r"^ *```", outcome.text, re.M)) % 2)
    notices = [f"*{notice}*" for name in outcome.notices if (notice := translate.get(f"notice.{name}"))]
    heading = (
        f"**{outcome.step.text} · {_describe_cost(outcome, translate)}**"  # All bold, or it is checked as a claim.
    )
    return "\n\n".join([heading, outcome.error or outcome.text + closing, *notices])


def _describe_cost(outcome: Outcome, translate: Translator) -> str:
    return translate("compare.cost", seconds=outcome.seconds, tokens=outcome.tokens)


async def _ask_judge(question: str, answers: dict[str, str], ctx: Context) -> str:
    if len(answers) < 2:
        return ""
    room = ctx.profile.result_tokens // len(answers)
    listed = "\n\n".join(f"{name} answers: {shorten(answer, room)}" for name, answer in answers.items())
    try:
        return await ctx.ask(prompt(JUDGE, f"{listed}\n\nQuestion: {question}"), max_tokens=ctx.profile.stage_tokens)
    except (Failure, OutOfBudget):
        return ""


def _find_verdict(question: str, answers: list[str], reply: str, *, trust_model: bool) -> str:
    """Say whether the answers agree. Names and numbers settle it where they can, since models agree too readily."""
    if len(answers) < 2:
        return "unclear"
    judged = parse_verdict(reply).passed
    stated = [find_added_terms(question, answer) for answer in answers]
    if not (trust_model and judged is False) and all(stated):
        if any(not a & b for a, b in combinations(stated, 2)):
            return "differ"
        if all(a <= b or b <= a for a, b in combinations(stated, 2)):
            return "agree"
    return {True: "agree", False: "differ", None: "unclear"}[judged]
