"""Works a word problem in words, and has Python check the result. It is one of /auto's routes."""

import re
from dataclasses import replace
from decimal import Decimal

from strategies.context import Context
from strategies.evidence.numbers import written_in_digits
from strategies.parsing.calls import Call, fenced, observed
from strategies.parsing.labels import Labels
from strategies.parts.conclusion import conclude
from strategies.parts.prompts import example, prompt, question_with_context
from strategies.records import Answer, Message, Step

INSTRUCTIONS = """\
Write "Working:" and solve the problem step by step. Write "Python:" and code that computes the result from the \
problem's own numbers. Then write "Answer:" and the answer. Keep these labels, and write the rest in the language of \
the question."""

EXAMPLES = example(
    "Question: I buy 12 pens at $3 each and pay with $50. What is my change?",
    "Working: The pens cost 12 * 3 = 36. The change is 50 - 36 = 14.\nPython: 50 - 12 * 3\nAnswer: $14.",
    "Question: A jar has 80 sweets. Ana takes a quarter, then Bo takes half of the rest. How many are left?",
    "Working: Ana takes 80 / 4 = 20, leaving 60. Bo takes 60 / 2 = 30, leaving 30.\n"
    "Python: (80 - 80 / 4) / 2\nAnswer: 30 sweets.",
)

AGAIN = "Python gave: {result}\nIts arithmetic is right. Mend your working or your code, and write all three again."

LABELS = Labels(working="working|reasoning|解题过程|推理", python="python|代码", answer="(?:final )?answer|答案")


async def run(question: str, ctx: Context) -> Answer:
    messages = prompt(INSTRUCTIONS, question_with_context(question, ctx), EXAMPLES)
    text = ""
    for _ in range(2):
        reply = await ctx.ask(messages)
        if reply and LABELS.before(reply) == reply and not text:
            return Answer(reply, fallback=True)
        code, text = LABELS.text(reply, "python"), LABELS.text(reply, "answer")
        ctx.emit(Step("working", LABELS.text(reply, "working") or LABELS.before(reply)))
        if not code:
            break
        step = ctx.emit(Step("python", code if code.startswith("`") else fenced(code, "python"), status="running"))
        observation = await ctx.use("python", code)
        ctx.emit(observed(step, Call("python", code), observation))
        if not observation.failed and agrees(question, text, observation.text):
            return Answer(text)
        messages += [Message("assistant", reply), Message("user", AGAIN.format(result=observation.text))]
    return replace(Answer(text) if text else await conclude(question, ctx), unverified=True)


def agrees(question: str, answer: str, computed: str) -> bool:
    """Whether the answer states Python's last number, perhaps rounded or as a percentage."""
    if not (results := _signed(computed)):
        return bool(computed) and computed.strip("'\"").casefold() in answer.casefold()
    stated, given = _signed(answer), _signed(question)
    stated = [number for number in stated if number not in given] or stated
    wanted = [results[-1], results[-1] * 100] if "%" in answer else results[-1:]
    # Rounding is less than half a unit of the last digit that the answer shows.
    return any(
        abs(number - value) < Decimal("0.5").scaleb(min(int(number.as_tuple().exponent), 0))
        for number in stated
        for value in wanted
    )


def _signed(text: str) -> list[Decimal]:
    parts = re.split(r"(?<![\w)])[-−](?=\$?\d)", text)
    return [-n if i and not j else n for i, part in enumerate(parts) for j, n in enumerate(written_in_digits(part))]
