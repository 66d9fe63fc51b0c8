"""The maths route has the model work a problem in words, and Python check the result."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from askhop.core.context import Context
from askhop.core.records import Answer, Message, Step
from askhop.core.strings import format_code_block
from strategies.answers import conclude
from strategies.evidence.numbers import MONTH, parse_digits
from strategies.parsing.labels import Labels
from strategies.prompts import example, prompt, question_with_context
from strategies.steps import run_as_step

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

# Years, dates and ordinals say which thing is meant, not how much of it there is.
_DATE = re.compile(rf"\b\d\d? {MONTH.pattern}|{MONTH.pattern} \d\d?\b|\d\d?月\d\d?[日号]")
_YEAR = re.compile(r"(?<![\d$€£¥,.])(?:1\d|20)\d\d(?:[-–/]\d{2,4})?(?!\d)")
_QUANTITY = re.compile(
    r"(?<![A-Za-z\d第#])\d++(?>(?:[.,]\d++)*)(?!st\b|nd\b|rd\b|th\b)|[½⅓¼¾]|(?<!第)[二两三四五六七八九十百千半]++"
    r"|\b(?:one(?! of)|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w{3,5}teen|(?:twen|thir|for|fif|six"
    r"|seven|eigh|nine)ty|hundred|thousand|dozen|half|(?:a|one|two)[- ]thirds?|quarters?|twice|thrice|double|triple)\b",
    re.I | re.A,
)
_ASKS_AMOUNT = re.compile(r"\bhow (?:many|much)\b|多少|几", re.I)
_OPERATION = re.compile(
    r"[\w)] ?[+*×÷^=] ?[\w(]|\d [-/] \d|\d!|√|平方|立方|阶乘|质数|[加减乘除]以? ?\d|\b(?:plus|minus|times \d|divided by"
    r"|multiplied by|squared|cubed|(?:square|cube) root|factorial|prime (?:number|factor)|\d+ (?:a )?prime|calculate"
    r"|derivative of|integral of|double that|half of that)",
    re.I,
)


def gives_quantities(question: str) -> bool:
    """Say whether a message has what a sum needs: an operation, two quantities or dates, or one and "how many"."""
    undated, dates = _DATE.subn(" ", question)
    count = len(_QUANTITY.findall(_YEAR.sub(" ", undated)))
    return bool(_OPERATION.search(question) or max(count, dates) > 1 or (count and _ASKS_AMOUNT.search(question)))


async def run(question: str, ctx: Context, length_hints: Sequence[str] = ()) -> Answer:
    """Solve a problem. The answer's route is "maths" if Python confirmed it, and otherwise "working"."""
    messages = prompt(" ".join([INSTRUCTIONS, *length_hints]), question_with_context(question, ctx), EXAMPLES)
    text = ""
    for _ in range(2):
        reply = await ctx.ask(messages)
        if reply and LABELS.before(reply) == reply and not text:
            return Answer(reply, fallback=True, route="working")
        code, text = LABELS.text(reply, "python"), _read_answer(reply)
        ctx.emit(Step("working", LABELS.text(reply, "working") or LABELS.before(reply)))
        # A bare number would only confirm itself.
        if not code.strip("0123456789.,-` "):
            break
        step = Step("python", code if code.startswith("`") else format_code_block(code, "python"))
        observation = await run_as_step(step, "python", code, ctx)
        if not observation.failed and agrees(question, text, observation.text):
            return Answer(text, route="maths")
        messages += [Message("assistant", reply), Message("user", AGAIN.format(result=observation.text))]
    return replace(Answer(text) if text else await conclude(question, ctx), unverified=True, route="working")


def _read_answer(reply: str) -> str:
    """Read the answer. One that comes last, as it should, may hold what looks like a label."""
    answer, code = LABELS.first(reply, "answer"), LABELS.first(reply, "python")
    if not answer:
        return ""
    return answer.rest if code and len(code.rest) > len(answer.rest) else answer.text


def agrees(question: str, answer: str, computed: str) -> bool:
    """Say whether the answer states Python's last number, perhaps rounded or as a percentage."""
    if not (results := _parse_signed(computed)):
        return bool(computed) and computed.strip("'\"").casefold() in answer.casefold()
    stated, given = _parse_signed(answer), _parse_signed(question)
    stated = [number for number in stated if number not in given] or stated
    wanted = [results[-1], results[-1] * 100] if "%" in answer else results[-1:]
    # Rounding is less than half a unit of the last digit that the answer shows.
    return any(
        abs(number - value) < Decimal("0.5").scaleb(min(int(number.as_tuple().exponent), 0))
        for number in stated
        for value in wanted
    )


def _parse_signed(text: str) -> list[Decimal]:
    parts = re.split(r"(?<![\w)])[-−](?=\$?\d)", text)
    numbers = parse_digits(parts[0])
    for part in parts[1:]:
        following = parse_digits(part)
        numbers += [*(-number for number in following[:1]), *following[1:]]
    return numbers
