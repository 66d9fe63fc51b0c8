"""The table route has the model write a query on the tables under discussion, and then answer from its result."""

import re

from askhop.core.context import Context
from askhop.core.records import Answer, Message, Step
from askhop.core.strings import format_code_block
from strategies.prompts import DATA_ONLY, IN_THEIR_LANGUAGE, example, prompt, question_with_context
from strategies.steps import run_as_step

ATTEMPTS = 3

# Unless it has "Chart: none" to write, a small model asks for a chart of nearly every result.
INSTRUCTIONS = f"""\
Write one DuckDB SELECT that answers the question from the user's tables. Then write a line "Chart: none", or, only if \
the user asks for a chart, "Chart:" with bar, line, scatter or pie. If the message is not about the tables, write \
only: NONE. {DATA_ONLY}"""
_TREES = 'Table "trees", 90 rows. Columns: "Kind" VARCHAR, "Height m" DECIMAL\n\nQuestion:'
_TALLEST_OAK = """SELECT max("Height m") FROM trees WHERE "Kind" ILIKE '%oak%'"""
EXAMPLES = example(
    *(f"{_TREES} Plot how many of each there are.", 'SELECT "Kind", count(*) FROM trees GROUP BY 1\nChart: bar'),
    *(f"{_TREES} Thanks! Who wrote Emma?", "NONE"),
    *(f"{_TREES} How tall is the tallest oak?", f"{_TALLEST_OAK}\nChart: none"),
)
AGAIN = "That failed: {error}\nWrite the SELECT again, mended."
ANSWER = f"Answer the question from the query's result. Keep its figures exact. {IN_THEIR_LANGUAGE} {DATA_ONLY}"

_QUERY = re.compile(
    r"(?:^|: |```sql ) *((?:select\b|with\s+\S+\s+as\s*\().*?)(?:```|^\W*chart:|\Z)", re.I | re.M | re.S
)
_CHART = re.compile(r"^\W*chart:\W*(bar|line|scatter|pie)", re.I | re.M)


def parse(reply: str) -> dict[str, str]:
    """Read the arguments for `sql`, or {} if the reply holds no query."""
    if not (query := _QUERY.search(reply.strip().strip("`"))):
        return {}
    chart = _CHART.search(reply)
    return {"query": query[1].strip(), **({"chart": chart[1].lower()} if chart else {})}


async def answer_from_tables(question: str, ctx: Context) -> Answer | None:
    """Answer from a table. Return None if none is under discussion, or the question is not about one."""
    if not any(document.has_tables for document in ctx.documents):
        return None
    messages = prompt(INSTRUCTIONS, question_with_context(question, ctx), EXAMPLES)
    result = ""
    for _ in range(ATTEMPTS):
        reply = await ctx.ask(messages, max_tokens=600)
        if not (arguments := parse(reply)):
            break
        found = await run_as_step(Step("sql", format_code_block(arguments["query"], "sql")), "sql", arguments, ctx)
        result = f"Query: {arguments['query']}\n{'It failed' if found.failed else 'Result'}:\n{found.text}"
        if not found.failed:
            break
        messages += [Message("assistant", reply), Message("user", AGAIN.format(error=found.text))]
    if not result:
        return None
    # A model that gets no room for a table's rows would answer from the first few, if it were shown them again.
    asked = question_with_context(question, ctx) if ctx.profile.sizes.table_share else f"Question: {question}"
    return Answer(await ctx.ask(prompt(ANSWER, f"{result}\n\n{asked}"), watch=ctx.preview), unverified=found.failed)
