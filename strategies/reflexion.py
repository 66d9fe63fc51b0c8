"""Reflexion (Shinn et al., 2023, "Reflexion: Language Agents with Verbal Reinforcement Learning").

An actor tries, an evaluator judges, and a failure becomes a lesson that the next try reads. The paper's
evaluator knows the right answer; ours checks that the tools worked and that the evidence supports the answer.
Lessons outlast the question: they are kept for the user, and come back for similar ones.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any, cast

from askhop.core.citations import cited_numbers, strip_citations
from askhop.core.context import Context
from askhop.core.records import Answer, Note, Step
from askhop.core.strings import clip
from askhop.core.tokens import shorten
from strategies import react
from strategies.evidence.support import find_support
from strategies.parsing.labels import Labels
from strategies.parsing.verdicts import Judgement, parse_verdict
from strategies.prompts import DATA_ONLY, example, prompt, question_with_context, take_within

MAX_TRIES = 3
MAX_LESSONS = 3

EVALUATE = f"""\
Judge whether the answer gives what the question asks for, and follows from the work. \
Write "Reason:" and why, then "Verdict: pass" or "Verdict: fail". \
Keep these labels, and write the rest in the language of the question. {DATA_ONLY}"""

EVALUATE_EXAMPLES = example(
    "Work:\n- Dune is by Frank Herbert.\n\nQuestion: Where was the author of Dune born?\nAnswer: Frank Herbert.",
    "Reason: The question asks for a place, and the answer is a person.\nVerdict: fail",
    "Work:\n- 3 * 7 → 21\n\nQuestion: How many days are in 3 weeks?\nAnswer: 21 days.",
    "Reason: The question asks for a number of days, and the work gives 21.\nVerdict: pass",
)

REFLECT = f"""\
Your try at the question failed. Write "Lesson:" and, in a sentence or two, what to do differently. \
Give a method, not facts or an answer. Write in the language of the question. {DATA_ONLY}"""

REFLECT_EXAMPLES = example(
    "Question: Where was the author of Dune born?\nActions:\n- search[Dune] (done)\n"
    "Answer: Frank Herbert.\nFault: The question asks for a place, and the answer is a person.",
    "Lesson: I stopped at the first fact. Next time I will search again with the name that I found.",
)

LABELS = Labels(lesson="lesson|reflection|教训|经验|反思")


class Try:
    """A Try is the context as an actor sees it: with the lessons, with its own steps only, and with no previews."""

    def __init__(self, ctx: Context, lessons: Sequence[str]) -> None:
        self._ctx, self._start = ctx, len(ctx.steps)
        advice = "\n- ".join(["Lessons from earlier tries:", *lessons]) if lessons else ""
        self.recalled = f"{ctx.recalled}\n\n{advice}".strip()

    @property
    def steps(self) -> Sequence[Step]:
        return self._ctx.steps[self._start :]

    def preview(self, text: str, *, tentative: bool = False) -> None:
        """Show nothing, since the answer may yet be rejected."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ctx, name)


async def run_react(question: str, ctx: Context) -> Answer:
    """Run ReAct with half of its usual steps, so that the budget lasts for several tries."""
    return await react.run(question, ctx, ctx.profile.sizes.steps // 2)


async def run(question: str, ctx: Context, actor: Callable[[str, Context], Awaitable[Answer]] = run_react) -> Answer:
    lessons = [note.text for note in reversed(await ctx.find_notes("lesson", question))]
    if lessons:
        ctx.emit(Step("past_lessons", "\n".join(f"- {lesson}" for lesson in lessons)))
    rejected: list[tuple[Answer, str]] = []
    for _ in range(MAX_TRIES):
        attempt = Try(ctx, lessons[-MAX_LESSONS:])
        answer = await actor(question, cast(Context, attempt))
        work, text = attempt.steps, strip_citations(answer.text)
        fault = find_fault(question, answer, work, ctx)
        verdict = Judgement(False, "") if fault else await evaluate(question, text, work, ctx)
        failed = verdict.passed is False
        ctx.emit(Step("try", text, verdict.reason, status="failed" if failed else "done"))
        if not failed:
            return replace(answer, fallback=answer.fallback or verdict.passed is None)
        rejected.append((answer, fault))
        lesson = await reflect(question, text, work, fault or verdict.reason, ctx)
        # With nothing new to read, the next try would be this one again.
        if not lesson or lesson in lessons[-MAX_LESSONS:]:
            break
        lessons.append(lesson)
        ctx.emit(Step("lesson", lesson))
        await ctx.save_note("lesson", Note(clip(question, 300), lesson))
    best, _ = min(reversed(rejected), key=lambda pair: (not pair[0].text, pair[0].partial, bool(pair[1])))
    return replace(best, partial=True)


def find_fault(question: str, answer: Answer, work: Sequence[Step], ctx: Context) -> str:
    """Say what code can tell is wrong with a try, or "" if it can tell nothing."""
    if answer.partial or not answer.text:
        return "It repeated itself or ran out of steps."
    if work and all(step.status in ("failed", "nothing") for step in work):
        return "No tool gave a result."
    # The rules are too coarse for a cited answer, which the evaluator reads against its sources.
    is_judged = cited_numbers(answer.text)
    evidence = [*ctx.ledger.passages, *ctx.ledger.outputs]
    if ctx.ledger.passages and not (
        is_judged or find_support(question, answer.text, ctx.rank(answer.text, evidence)[:12])
    ):
        return "No source says what the answer says."
    return ""


async def evaluate(question: str, answer: str, work: Sequence[Step], ctx: Context) -> Judgement:
    lines = [f"- {_format_note(step.text, ctx)} → {_format_note(step.result, ctx, 3)}" for step in work]
    # A step shows only how its result begins.
    seen = [one for one in ctx.ledger.passages if one.source in ctx.ledger.sources]
    if best := set(take_within(ctx.rank(answer, seen), ctx.profile.result_tokens)):
        lines += ["", "The passages that best fit the answer:", ctx.ledger.format(one for one in seen if one in best)]
    request = "\n".join(["Work:", *(lines or ["None."]), "", question_with_context(question, ctx), f"Answer: {answer}"])
    return parse_verdict(
        await ctx.ask(prompt(EVALUATE, request, EVALUATE_EXAMPLES), max_tokens=ctx.profile.stage_tokens)
    )


async def reflect(question: str, answer: str, work: Sequence[Step], fault: str, ctx: Context) -> str:
    # No observations here: the lesson is stored, and a page must not get to dictate it.
    actions = [f"- {_format_note(step.text, ctx)} ({step.status})" for step in work]
    lines = [
        question_with_context(question, ctx),
        "Actions:",
        *actions,
        f"Answer: {_format_note(answer, ctx)}",
        f"Fault: {fault}",
    ]
    reply = await ctx.ask(prompt(REFLECT, "\n".join(lines), REFLECT_EXAMPLES), max_tokens=ctx.profile.stage_tokens)
    return " ".join((LABELS.text(reply, "lesson") or LABELS.before(reply)).split())


def _format_note(text: str, ctx: Context, weight: int = 1) -> str:
    return shorten(" ".join(text.split()), weight * (ctx.profile.result_tokens // 10), keep_end=False)
