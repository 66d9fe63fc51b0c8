"""Branches run strategies side by side within one turn, each under a step and with its own budget and ledger."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from askhop.core.citations import renumber, strip_citations
from askhop.core.context import Branch, Outcome, Strategy
from askhop.core.ledger import Ledger
from askhop.core.records import Passage, Source, Step, StepStatus
from askhop.core.strings import clip
from askhop.engine import runner
from askhop.engine.feature import Feature
from askhop.engine.result import Result
from askhop.engine.turn_context import TurnContext

# The length of the line that a branch's step shows.
LINE_LENGTH = 200


@dataclass(frozen=True)
class _Ending:
    """An _Ending is how a branch ended. It is journalled whole, so that a failure is the same in a replay."""

    result: Result
    passages: tuple[Passage, ...]
    """The passages of the sources that the branch cites."""
    outputs: tuple[Passage, ...]
    read: tuple[Source, ...]
    spent_tokens: int


@dataclass
class _LatestStep:
    """_LatestStep takes a branch's progress, and shows its latest step under the branch's own."""

    parent: TurnContext
    own: Step
    latest: int = 0

    def step(self, step: Step, sources: Sequence[Source]) -> None:
        if step.number > self.latest:
            self.latest = step.number
            self.parent.emit(replace(self.own, result=_as_line(step.text)))

    def preview(self, text: str, *, tentative: bool = False) -> None:
        pass


async def run_branches(
    features: Sequence[Feature], ctx: TurnContext, branches: Sequence[Branch], share: float
) -> list[Outcome]:
    steps = [ctx.emit(replace(branch.step, status="running")) for branch in branches]
    children = [_open_child(ctx, branch, step, share) for branch, step in zip(branches, steps, strict=True)]
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(_run(features, ctx, *one)) for one in zip(branches, steps, children, strict=True)
            ]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    # In the order of the branches, since the numbers of their sources enter the next request.
    return [_merge(ctx, *task.result()) for task in tasks]


def _open_child(ctx: TurnContext, branch: Branch, step: Step, share: float) -> TurnContext:
    # Corrections go by the numbers of the turn's own steps, and the turn has shown what it sensed.
    options, origin = replace(ctx.turn.options, corrections={}, unread=()), replace(ctx.turn.origin, chat=0)
    child = replace(
        ctx,
        turn=replace(ctx.turn, steps=(), options=options, origin=origin),
        budget=ctx.budget.take_share(share),
        progress=_LatestStep(ctx, step),
        ledger=Ledger(),
        steps=[],
        sources=[],
        files=[],
        rounds=[],
        branches=[],
        is_branch=True,
        wrote_calls_first=False,
    )
    child.record_documents()
    child.toolkit = child.toolkit.restrict(branch.tools)
    child.addresses = ctx.addresses  # Not those in the branch's question, which a model may have written.
    return child


async def _run(
    features: Sequence[Feature], ctx: TurnContext, branch: Branch, step: Step, child: TurnContext
) -> tuple[Step, _Ending]:
    async def run() -> _Ending:
        with ctx.journal.under(step.number):
            result = await runner.run(features, Strategy("", "", branch.run), child, branch.question)
        passages = tuple(passage for passage in child.ledger.passages if passage.source in result.sources)
        return _Ending(result, passages, tuple(child.ledger.outputs), child.ledger.sources, child.budget.spent_tokens)

    ctx.branches.append(child)
    try:
        key = "branch", step.number, branch.question
        ending = await ctx.journal.run_or_replay(key, _Ending, run, interruptible=False)
    except asyncio.CancelledError:
        ctx.budget.add_branch(runner.get_partial_result(child, "stopped"), child.budget.spent_tokens)
        raise
    finally:
        ctx.branches[:] = [other for other in ctx.branches if other is not child]
    result = ending.result
    ctx.budget.add_branch(result, ending.spent_tokens)
    ctx.read_in_branches.update(ending.read)
    line = result.error or _as_line(strip_citations(result.answer))
    quotes_memory = any(own.quotes_memory for own in result.steps)
    return ctx.emit(replace(step, result=line, status=_status_of(result), quotes_memory=quotes_memory)), ending


def _merge(ctx: TurnContext, step: Step, ending: _Ending) -> Outcome:
    result = ending.result
    if step.status == "corrected":
        told = Passage(step.result, step.sources[0])
        ctx.ledger.record([told])
        return Outcome(step, f"{told.text} [{ctx.ledger.number(told.source)}]")
    ctx.ledger.record(ending.passages)
    for output in ending.outputs:
        ctx.ledger.record_output(output.source.title, output.text)
    read = [passage.text for passage in ending.passages if not passage.is_conversation]
    ctx.addresses.add("\n".join([*read, *(source.url for source in result.sources)]))
    for file in result.files:
        ctx.attach(file)
    ctx.trimmed |= "trimmed" in result.notices
    ctx.used_fallback_model |= "stand_in" in result.notices
    text, sources = result.answer or _list_findings(result), result.sources
    # With no source of its own, a mark would point at another branch's.
    text = renumber(text, lambda number: ctx.ledger.number(sources[number - 1]) if number <= len(sources) else None)
    tokens = result.input_tokens + result.output_tokens
    return Outcome(step, text, result.error, result.steps, result.notices, tokens, result.seconds)


def _list_findings(result: Result) -> str:
    """List what a branch had found before it failed."""
    lines = []
    for step in result.steps:
        if step.sources and step.result:
            marks = "".join(f"[{result.sources.index(source) + 1}]" for source in step.sources)
            lines.append(f"- {strip_citations(step.result)} {marks}")
    return "\n".join(lines)


def _status_of(result: Result) -> StepStatus:
    return "failed" if result.error else "unfinished" if "partial" in result.notices else "done"


def _as_line(text: str) -> str:
    return clip(" ".join(text.split()), LINE_LENGTH)
