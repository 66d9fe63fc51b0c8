"""Runs several strategies side by side on one question, and says whether they agree."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from askhop.locales.catalogue import Catalogue, Failure
from askhop.settings import BudgetSettings
from askhop.turns import runner
from askhop.turns.budget import Budget
from askhop.turns.context import TurnContext
from askhop.turns.result import Result, Silent
from strategies.context import Strategy
from strategies.evidence.citations import renumber
from strategies.evidence.ledger import Ledger
from strategies.evidence.support import find_added_terms
from strategies.parsing.verdicts import parse_verdict
from strategies.parts.prompts import prompt
from strategies.records import Answer, Step
from strategies.text import clip

NAME = "compare"
DEFAULT = ("chat", "selfask", "react")
MOST = 3

JUDGE = 'Do these answers to the question say the same thing? Write "Verdict: yes" or "Verdict: no".'


def make_comparison(strategies: Sequence[Strategy], ctx: TurnContext, limits: BudgetSettings) -> Strategy:
    """To be fair, each contestant gets a whole budget and sees none of the others' steps."""
    say = Catalogue(ctx.turn.language)

    async def contest(strategy: Strategy, step: Step) -> Result:
        own = replace(ctx, budget=Budget(limits), sink=Silent(), steps=[], sources=[], ledger=Ledger())
        result = await runner.run(strategy, own)
        ctx.addresses.add(result.answer)  # Its links have passed the rule, and others are shown in full.
        ctx.budget.calls += result.calls
        ctx.budget.input_tokens += result.input_tokens
        ctx.budget.output_tokens += result.output_tokens
        work = "\n".join(f"{s.number}. {clip(' '.join(f'{s.text} {s.result}'.split()), 150)}" for s in result.steps)
        ctx.emit(replace(step, result=work or _format_cost(result, say), status="failed" if result.error else "done"))
        return result

    async def run(question: str, _: object) -> Answer:
        titles = [say.get(f"title.{strategy.name}", strategy.title) for strategy in strategies]
        steps = [ctx.emit(Step("contestant", title, status="running")) for title in titles]
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(contest(*pair)) for pair in zip(strategies, steps, strict=True)]
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        results = [task.result() for task in tasks]
        sections = [_format_section(title, result, ctx, say) for title, result in zip(titles, results, strict=True)]
        verdict = await _judge_agreement(question, [result.answer for result in results if result.answer], ctx)
        return Answer("\n\n".join([f"**{say(f'compare.{verdict}')}**", *sections]))

    return Strategy(NAME, say("title.compare"), run)


def _format_section(title: str, result: Result, ctx: TurnContext, say: Catalogue) -> str:
    text = renumber(result.answer, lambda n: ctx.cite(result.sources[n - 1])) if result.sources else result.answer
    # A fence that one answer leaves open must not swallow the next.
    closing = "\n```" * (len(re.findall(r"^ *```", text, re.M)) % 2)
    notices = [f"*{notice}*" for name in result.notices if (notice := say.get(f"notice.{name}"))]
    return "\n\n".join([f"**{title}** · {_format_cost(result, say)}", (text + closing) or result.error, *notices])


def _format_cost(result: Result, say: Catalogue) -> str:
    return say("compare.cost", seconds=result.seconds, tokens=result.input_tokens + result.output_tokens)


async def _judge_agreement(question: str, answers: list[str], ctx: TurnContext) -> str:
    """Names and numbers settle it where they can, since small models agree with anything."""
    if len(answers) < 2:
        return "unclear"
    stated = [find_added_terms(question, answer) for answer in answers]
    if all(stated):
        if any(not a & b for a, b in combinations(stated, 2)):
            return "differ"
        if all(a <= b or b <= a for a, b in combinations(stated, 2)):
            return "agree"
    listed = "\n".join(f"Answer {n}: {clip(answer, 1000)}" for n, answer in enumerate(answers, 1))
    ctx.budget.release_reserve()
    try:
        verdict = parse_verdict(await ctx.ask(prompt(JUDGE, f"Question: {question}\n{listed}"), max_tokens=20))
    except Failure:
        return "unclear"
    return {True: "agree", False: "differ", None: "unclear"}[verdict.passed]
