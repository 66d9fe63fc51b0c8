"""A /research turn gathers notes under live totals, has the report written and checked, and attaches its file."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from askhop.core.citations import strip_citations
from askhop.core.context import Context, Outcome, OutOfBudget, Strategy
from askhop.core.language import guess_language
from askhop.core.records import Answer, File, Step
from askhop.core.translator import Failure, Translator, languages
from askhop.engine.budget import to_limits
from askhop.engine.feature import Bundle
from askhop.engine.storage_quota import has_room
from askhop.engine.turn_context import TurnContext
from askhop.features.research import gathering
from askhop.features.research.report_page import Report, render_page
from askhop.features.research.report_writing import ROUTE, ReportCheck, revise_report, split_title, write_report
from askhop.settings import ResearchSettings
from strategies.evidence.claims import locate_claims

NAME = "research"
# The share of the budget for gathering. The rest is for writing and revising.
GATHERING_SHARE = 0.7
# A researcher gets at least two calls, and the lead needs some.
MIN_CALLS_A_QUESTION = 3
TICK_SECONDS = 1


def make_research(settings: ResearchSettings) -> Bundle:
    async def run(question: str, ctx: Context) -> Answer:
        return await _ResearchRun(question, TurnContext.of(ctx), settings).run()

    limits = to_limits(settings)
    return Bundle(
        [Strategy(NAME, "Research", run, budget=limits, own_queue=True, correctable=True, can_be_default=False)]
    )


def name_file(report: str, suffix: str) -> str:
    stem = "-".join(re.findall(r"\w+", split_title(report)[0]))[:48].strip("-")
    return f"{stem or ROUTE}.{suffix}"


class _ResearchRun:
    """A _ResearchRun is one /research turn, from its plan to its file."""

    def __init__(self, question: str, ctx: TurnContext, settings: ResearchSettings) -> None:
        self._question, self._ctx, self._settings = question, ctx, settings
        self._translate = Translator(ctx.turn.language)
        affordable = max(int(GATHERING_SHARE * settings.calls) // MIN_CALLS_A_QUESTION, 1)
        self._research = gathering.Research(question, ctx, min(settings.questions, affordable), settings.rounds)
        self._findings = self._research.findings
        self._totals = ctx.emit(Step("totals", self._describe_totals(self._translate), status="running"))
        self._remarks: list[str] = []

    async def run(self) -> Answer:
        ctx = self._ctx
        await self._gather()
        draft = await self._write()
        answer = await self._number_sources(await self._check(draft))
        ctx.emit(replace(self._totals, text=self._describe_totals(self._translate), status="done"))
        page = await asyncio.to_thread(self._render, answer)
        file = File(name_file(answer.text, "html"), page.encode())
        if await has_room(ctx.services, ctx.turn, [file], ctx.files):
            ctx.attach(file)
        else:
            ctx.notices.append("storage_full")
        is_partial = answer.partial or bool(self._remarks or gathering.find_unfinished(ctx.steps))
        return replace(answer, partial=is_partial, unverified=not answer.sources, route=ROUTE)

    async def _gather(self) -> None:
        ctx, limits = self._ctx, self._ctx.budget.limits
        part = {name: max(int(GATHERING_SHARE * getattr(limits, name)), 2) for name in ("calls", "tokens", "seconds")}
        ctx.budget.limits = replace(limits, **part)
        watching = asyncio.create_task(self._watch())
        try:
            await self._research.gather()
        except OutOfBudget:
            self._remarks.append(self._translate("notice.out_of_budget"))
        except Failure as failure:
            if not self._findings:
                raise Failure("nothing_to_report") if failure.key == "interrupted" else failure from None
            self._remarks.append(failure.explain(self._translate))
        finally:
            watching.cancel()
            ctx.journal.interrupt.end()
            ctx.budget.limits = limits

    async def _watch(self) -> None:
        """Keep the totals up to date, and break off the gathering when time is up."""
        ctx = self._ctx
        while True:
            await asyncio.sleep(TICK_SECONDS)
            self._show_totals()
            if ctx.budget.seconds >= self._settings.seconds:
                ctx.journal.interrupt.set()

    async def _write(self) -> Answer:
        """Have the report written. If the model fails here, the notes are the report."""
        self._ctx.budget.release_reserve()
        try:
            with self._show_stage(self._translate("research.writing")):
                report = await write_report(self._question, self._findings, self._ctx)
            if report.text:
                return report
        except Failure as failure:
            if not any(finding.text for finding in self._findings):
                raise
            self._remarks.append(failure.explain(self._translate))
        text = "\n\n".join([self._translate("research.notes_only"), *_list_notes(self._findings)])
        return Answer(text, self._ctx.ledger.sources, partial=True, fallback=True)

    async def _check(self, draft: Answer) -> Answer:
        ctx, check = self._ctx, ReportCheck(self._question, self._ctx)
        if ctx.judge.mode == "off" or not ctx.ledger.passages:
            return draft
        with self._show_stage(self._translate("research.checking")):
            draft = await check.add_claims(draft)
        if not (failed := [claim for claim in draft.claims or () if claim.is_marked]) or draft.fallback:
            return draft
        with suppress(Failure, OutOfBudget), self._show_stage(self._translate("research.revising", count=len(failed))):
            if revised := await revise_report(self._question, self._findings, draft, failed, ctx):
                return await check.add_claims(revised)
        ctx.cut_short = draft.partial  # The reply that counts is still the draft.
        return draft

    async def _number_sources(self, answer: Answer) -> Answer:
        """Give the report the numbers and links that the chat and the history will have, so that its file agrees."""
        ctx = self._ctx
        text = ctx.number_citations(ctx.addresses.reveal_links(answer.text), answer.sources)
        claims = await asyncio.to_thread(locate_claims, text, answer.claims or ())
        return Answer(text, tuple(ctx.sources), answer.partial, claims=claims)

    def _render(self, answer: Answer) -> str:
        ctx, language = self._ctx, guess_language(self._ctx.turn.question)
        translate = Translator(language if language in languages() else ctx.turn.language)
        remarks = list(dict.fromkeys(self._remarks))
        if unfinished := gathering.find_unfinished(ctx.steps):
            remarks.append(translate("research.unfinished", questions=" · ".join(unfinished)))
        flags = {"cut_short": ctx.cut_short, "trimmed": ctx.trimmed, "unverified": not answer.sources}
        remarks += [translate(f"notice.{name}") for name, is_set in flags.items() if is_set]
        steps, facts = [finding.step for finding in self._findings], [ctx.turn.day, self._describe_totals(translate)]
        return render_page(Report(ctx.turn.question, answer, ctx.ledger.passages, steps, remarks, facts), translate)

    @contextmanager
    def _show_stage(self, text: str) -> Iterator[None]:
        self._show_totals()
        step = self._ctx.emit(Step("stage", text, status="running"))
        yield
        self._ctx.emit(replace(step, status="done"))

    def _show_totals(self) -> None:
        if (text := self._describe_totals(self._translate)) != self._totals.text:
            self._totals = self._ctx.emit(replace(self._totals, text=text))

    def _describe_totals(self, translate: Translator) -> str:
        ctx = self._ctx
        read = ctx.read_in_branches.union(*(branch.ledger.sources for branch in ctx.branches))
        tokens = sum(one.budget.input_tokens + one.budget.output_tokens for one in (ctx, *ctx.branches))
        return translate("research.totals", sources=len(read), tokens=tokens)


def _list_notes(findings: Sequence[Outcome]) -> list[str]:
    return [f"## {strip_citations(finding.step.text)}\n\n{finding.text}" for finding in findings if finding.text]
