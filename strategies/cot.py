"""Chain of thought (Wei et al., 2022, "Chain-of-Thought Prompting Elicits Reasoning in Large Language
Models").

It makes one call, with no tools. The reasoning is shown as a step, and the answer follows it. The paper has eight
examples of the task at hand. We do not know the task, so ours shows only the format.
"""

from askhop.core.context import Context
from askhop.core.records import Answer, Step
from strategies.answers import conclude
from strategies.parsing.labels import Labels
from strategies.prompts import DATA_ONLY, IN_FULL, example, prompt, question_with_context
from strategies.steps import LiveSteps

INSTRUCTIONS = f"""\
Write "Reasoning:" and think step by step. Then write "Answer:" and the answer. \
Keep these labels, and write the rest in the language of the question. {DATA_ONLY} {IN_FULL}"""

EXAMPLES = example(
    "Question: Why does a metal rail feel colder than a wooden one beside it?",
    "Reasoning: Both are at the air's temperature, so the difference is in the feeling. Skin senses how fast it loses "
    "heat, and metal conducts far better than wood.\nAnswer: The two are equally cold, but the metal takes heat from "
    "your hand much faster.\n\nSkin senses its own loss of heat, not an object's temperature. Metal carries that heat "
    "away at once, so the loss goes on. Wood conducts poorly, so the spot that you touch soon warms up.",
)

LABELS = Labels(
    reasoning="reasoning|推理(?:过程)?|思考",
    answer="(?:so,? |therefore,? )?(?:the )?(?:final )?answer(?: is)?|(?:所以)?(?:最终)?答案是?",
)


def parse(reply: str) -> tuple[str, str]:
    """Read the reasoning and the answer. Either may be empty."""
    answer = LABELS.first(reply, "answer")
    if answer is None:
        return LABELS.text(reply, "reasoning"), ""
    return LABELS.text(reply, "reasoning") or LABELS.before(reply), answer.rest


async def run(question: str, ctx: Context) -> Answer:
    live = LiveSteps(ctx)

    def watch(reply: str) -> None:
        reasoning, answer = parse(reply)
        if answer:
            live.show([Step("reasoning", reasoning)] if reasoning else [])
            ctx.preview(answer)

    messages = prompt(INSTRUCTIONS, question_with_context(question, ctx), EXAMPLES)
    reply = await ctx.ask(messages, watch=watch)
    reasoning, answer = parse(reply)
    live.show([Step("reasoning", reasoning)] if reasoning else [])
    if answer:
        return Answer(answer)
    if reply and not LABELS.first(reply, "reasoning", "answer"):
        return Answer(reply, fallback=True)
    return await conclude(question, ctx)
