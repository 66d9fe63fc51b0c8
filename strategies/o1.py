"""This strategy is an expert's step loop, after the way that OpenAI's o1 (2024) appears to think. It has no paper.

The model analyses the question, takes on an expert, takes one small checked step at a time, and infers the answer. We
add two cures for the bare loop: a reasoning template for each kind of task, and undoing a step that fails its
check. All calls continue one conversation, so that a server's prompt cache serves most of each.
"""

from collections import Counter
from dataclasses import dataclass, replace

from askhop.core.context import Context
from askhop.core.records import Answer, Message, Step
from strategies.answers import conclude
from strategies.parsing.labels import Labels
from strategies.parsing.verdicts import parse_verdict
from strategies.prompts import DATA_ONLY, FULL_EXAMPLE_ANSWER, IN_FULL, example, prompt, question_with_context

TEMPLATES = {
    "maths": "Find one quantity in each step, and write out its calculation.",
    "programming": "Fix inputs and outputs, choose a method, write the code, and trace an edge case.",
    "language": "Settle the meaning and tone, weigh each reading or wording, then write.",
    "history": "Fix who, when and where, put events in order, and tell causes from what merely came before.",
    "general": "Use one given fact in each step, and rule out what conflicts with it.",
}
CHINESE_KINDS = {"数学": "maths", "编程": "programming", "语言": "language", "历史": "history"}

INSTRUCTIONS = f"""\
Work on the question in stages, and do only the stage that is asked for, in the form of the example. \
Keep the labels, and write the rest in the language of the question. {DATA_ONLY}"""

ANALYSE = "{question}\n\nAnalyse it without solving. Its kind is one of: {kinds}."
EXPERT = "Take on an expert. Restate and analyse it, without solving. Method: {template}"
NEXT = "Is it solved? If not, do one very small step."
REDO = 'The step "{action}" gave "{result}" and is undone, because: {reason}\nDo it correctly, or another step.'
REPEATED = 'The steps have reached "{result}". If that is the answer, write "Solved: yes". If not, go on.'
CHECK = "Check that step."
INFER = "Infer the answer from the steps, and write it for the asker."

EXAMPLES = example(
    ANALYSE.format(question="Question: What is my change from $50 for 12 pens at $3?", kinds="maths, general"),
    "Kind: maths\nConcepts: cost, change\nFields: arithmetic\nConstraints: every pen costs the same",
    EXPERT.format(template=TEMPLATES["maths"]),
    "Expert: A cashier, quick with prices\nRestated: Find the balance due on the purchase.\n"
    "Analysis: I need the cost, then the change.",
    NEXT,
    "Solved: no\nStep: Find the cost.\nSummary: 12 * 3 = 36\nSettled: the cost\nResult: $36",
    CHECK,
    "Reason: There are 12 pens at $3, and 36 / 3 = 12.\nVerdict: pass",
    NEXT,
    "Solved: no\nStep: Find the change.\nSummary: 50 - 36 = 14\nSettled: the change\nResult: $14",
    CHECK,
    "Reason: I paid $50, and 14 + 36 = 50.\nVerdict: pass",
    NEXT,
    "Solved: yes",
    INFER,
    FULL_EXAMPLE_ANSWER,
)

LABELS = Labels(
    kind="kind|类型|类别",
    concepts="concepts|概念",
    fields="fields|领域",
    constraints="constraints|约束|限制",
    expert="expert|专家",
    restated="restated|重述",
    analysis="analysis|分析",
    solved="solved|已解决|是否解决",
    action="step|步骤",
    summary="summary|摘要|总结",
    settled="settled|已确定",
    result="result|结果",
    verdict="verdict|结论",
)


@dataclass(frozen=True)
class ExpertStep:
    """An ExpertStep holds what was to be done, a summary of doing it, what that settled, and its result."""

    action: str
    summary: str
    settled: str
    result: str

    def __str__(self) -> str:
        working = f"Summary: {self.summary}\nSettled: {self.settled}"
        return f"Solved: no\nStep: {self.action}\n{working}\nResult: {self.result}"


def parse(reply: str) -> ExpertStep | None:
    """Read the step in a reply, if it has one and does not say that the question is solved."""
    action, summary, settled, result = (LABELS.text(reply, name) for name in ("action", "summary", "settled", "result"))
    if is_solved(reply) or not (action and (result or summary)):
        return None
    return ExpertStep(action, summary, settled, result or summary)


def is_solved(reply: str) -> bool:
    if solved := LABELS.text(reply, "solved"):
        return solved.strip("*_ ").casefold().startswith(("yes", "true", "是", "已解决", "已经解决"))
    # Asked whether a result is the answer, a small model may reply in the form of a check.
    checked = LABELS.first(reply, "verdict") and not LABELS.first(reply, "action")
    return bool(checked and parse_verdict(reply).passed)


async def run(question: str, ctx: Context) -> Answer:
    messages = await prepare(question, ctx)
    request = NEXT
    tried: Counter[tuple[str, str]] = Counter()
    for _ in range(ctx.profile.sizes.steps):
        reply = await ctx.ask([*messages, Message("user", request)], stop=_has_one_step)
        if is_solved(reply):
            messages += [*_make_exchange(request, "Solved: yes"), Message("user", f"{INFER} {IN_FULL}")]
            text = await ctx.ask(messages, watch=ctx.preview)
            return Answer(text) if text else await conclude(question, ctx)
        if not (action := parse(reply)):
            plain = reply and LABELS.before(reply) == reply and not tried
            return Answer(reply, fallback=True) if plain else await conclude(question, ctx)
        tried[action.action, action.result] += 1
        if tried[action.action, action.result] == 3:
            break
        if Message("assistant", str(action)) in messages:
            request = REPEATED.format(result=action.result)
            continue
        step = ctx.emit(Step("small_step", _join_paragraphs(action.action, action.summary), action.result))
        if step.result != action.result:
            # The person has corrected the result: the old working goes, and no check overrules them.
            corrected = replace(action, summary=step.result, result=step.result)
            messages, request = messages + _make_exchange(NEXT, str(corrected)), NEXT
            continue
        taken = [*messages, *_make_exchange(NEXT, str(action))]
        verdict = parse_verdict(await ctx.ask([*taken, Message("user", CHECK)], max_tokens=ctx.profile.stage_tokens))
        if verdict.passed is False:
            ctx.emit(replace(step, status="failed"))
            ctx.emit(Step("check", verdict.reason, status="failed"))
            request = REDO.format(action=action.action, result=action.result, reason=verdict.reason)
        else:
            ctx.emit(Step("check", verdict.reason, status="done" if verdict.passed else "unfinished"))
            said = f"Reason: {verdict.reason}" + ("\nVerdict: pass" if verdict.passed else "")
            messages, request = taken + _make_exchange(CHECK, said), NEXT
    return await conclude(question, ctx, partial=True)


async def prepare(question: str, ctx: Context) -> list[Message]:
    """Ask for the analysis and the expert's view, and return the conversation so far."""
    templates = _load_templates(ctx)
    request = ANALYSE.format(question=question_with_context(question, ctx), kinds=", ".join(templates))
    messages = prompt(INSTRUCTIONS, request, EXAMPLES)
    analysis = await ctx.ask(messages, max_tokens=ctx.profile.stage_tokens)
    ctx.emit(Step("analysis", _join_fields(analysis, "concepts", "fields", "constraints")))
    kind = LABELS.text(analysis, "kind").strip("*_.。 ").casefold()
    kind = CHINESE_KINDS.get(kind, "maths" if kind.startswith("math") and kind not in templates else kind)
    request = EXPERT.format(template=templates.get(kind, templates["general"]))
    messages += [Message("assistant", analysis or "…"), Message("user", request)]
    view = await ctx.ask(messages, max_tokens=ctx.profile.stage_tokens)
    ctx.emit(Step("expert", _join_fields(view, "expert", "restated"), LABELS.text(view, "analysis")))
    return [*messages, Message("assistant", view or "…")]


def _load_templates(ctx: Context) -> dict[str, str]:
    entries = (entry.replace("：", ":", 1).partition(":") for entry in ctx.additions("o1_templates"))
    return TEMPLATES | {kind.strip().casefold(): text.strip() for kind, _, text in entries if text.strip()}


def _has_one_step(reply: str) -> bool:
    result = LABELS.first(reply, "result")
    return is_solved(reply) or bool(result and result.text != result.rest)


def _make_exchange(request: str, reply: str) -> list[Message]:
    return [Message("user", request), Message("assistant", reply)]


def _join_fields(reply: str, *names: str) -> str:
    return _join_paragraphs(*(LABELS.text(reply, name) for name in names)) or reply


def _join_paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
