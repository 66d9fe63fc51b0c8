"""Basic Reflection, after Self-Refine (Madaan et al., 2023, "Iterative Refinement with Self-Feedback").

A generator drafts, a reflector criticises, and the generator revises. The paper has prompts for each task;
ours are general, and the reflector sees only the newest draft.
"""

from askhop.core.context import Context
from askhop.core.records import Answer, Message, Step
from strategies.answers import conclude
from strategies.parsing.verdicts import parse_verdict
from strategies.prompts import DATA_ONLY, IN_FULL, IN_THEIR_LANGUAGE, example, prompt, question_with_context

MAX_ROUNDS = 3

GENERATE = f"Answer the question well. Show any working. {IN_THEIR_LANGUAGE} {DATA_ONLY} {IN_FULL}"
REVISE = "A reviewer says: {}\n\nWrite the whole answer again, corrected. Do not mention the review."

REFLECT = f"""\
Review the draft. Write "Critique:" and what is wrong, missing or needless. Then write "Verdict: revise", \
or "Verdict: good" if nothing that matters should change. \
Keep these labels, and write the rest in the language of the question. {DATA_ONLY}"""

REFLECT_EXAMPLES = example(
    "Question: Name three primes.\n\nDraft: 2, 3 and 9.",
    "Critique: 2 and 3 are primes, but 9 is 3 * 3.\nVerdict: revise",
    "Question: How many days are in 3 weeks?\n\nDraft: 3 * 7 = 21 days.",
    "Critique: A week has 7 days, and 3 * 7 is 21. That is what was asked.\nVerdict: good",
)


async def run(question: str, ctx: Context) -> Answer:
    request = question_with_context(question, ctx)
    messages = prompt(GENERATE, request)
    draft = await ctx.ask(messages)
    if not draft:
        return await conclude(question, ctx)
    for number in range(1, MAX_ROUNDS + 1):
        ctx.emit(Step("draft" if number == 1 else "revision", draft))
        review = prompt(REFLECT, f"{request}\n\nDraft: {draft}", REFLECT_EXAMPLES)
        verdict = parse_verdict(await ctx.ask(review, max_tokens=ctx.profile.stage_tokens))
        if not verdict.reason:
            return Answer(draft, fallback=True)
        ctx.emit(Step("approval" if verdict.passed else "critique", verdict.reason))
        if verdict.passed:
            break
        messages += [Message("assistant", draft), Message("user", REVISE.format(verdict.reason))]
        revision = await ctx.ask(messages, watch=ctx.preview if number == MAX_ROUNDS else None)
        if revision in ("", draft):
            break
        draft = revision
    return Answer(draft)
