"""The Continue button gets the rest of an answer that was cut short, in a turn of its own."""

from dataclasses import replace

from pydantic import TypeAdapter

from askhop.core.citations import renumber
from askhop.core.context import Context, Strategy
from askhop.core.ledger import Ledger
from askhop.core.records import Answer, Message, Observation
from askhop.core.tokens import shorten
from askhop.core.translator import Failure
from askhop.engine.feature import Feature
from askhop.engine.turn_context import TurnContext
from askhop.features.claims.checking import restore_evidence
from memory import calls, turns
from memory.turns import Turn
from strategies.prompts import DATA_ONLY, format_conversation

NAME = "continue-answer"

INSTRUCTIONS = f"""\
You are askhop, a helpful assistant in a chat. Write in Markdown. Cite numbered sources like this: [1]. {DATA_ONLY}"""
GO_ON = """\
Your answer was cut off. Write the rest, in the same language, from exactly where it stopped. Repeat nothing, and add \
no opening remark. If it stopped inside a code block or a table, open that again first."""


class _Parts(list[Turn]):
    """The turns that hold the answer so far, in order."""


async def _run(question: str, context: Context) -> Answer:
    ctx = TurnContext.of(context)
    parts = ctx.tool_context.state(_Parts)
    found = await _recall_findings(parts[0], ctx)
    fitted = shorten(found, ctx.profile.context_tokens // 2)
    ctx.trimmed |= fitted != found
    so_far = "\n".join(_renumber_in(ctx.ledger, part) for part in parts)
    ctx.addresses.add("\n".join(source.url for source in ctx.ledger.sources))
    asked = format_conversation(INSTRUCTIONS, "\n\n".join(filter(None, [fitted, question])), ctx)
    text = await ctx.ask([*asked, Message("assistant", so_far), Message("user", GO_ON)], watch=ctx.preview)
    return Answer(text, ctx.ledger.sources)


class Continuation(Feature):
    strategies = (Strategy(NAME, "Continued", _run, listed=False),)

    async def add_to_prompt(self, ctx: TurnContext) -> None:
        """Have the later features see the first part's question, and the conversation that led up to that."""
        turn = ctx.turn
        if not turn.options.continues:
            return
        async with ctx.database.read() as db:
            parts = await turns.by_id(db, list(turn.options.continues))
        if len(parts) < len(turn.options.continues) or any(part.hidden_from_model for part in parts):
            raise Failure("continued_gone")
        first = parts[0]
        options = replace(turn.options, replaces=(*first.options.replaces, first.id))
        ctx.turn = replace(turn, question=first.question, quoted=first.quoted, speaker=first.speaker, options=options)
        ctx.tool_context.state(_Parts).extend(parts)


async def _recall_findings(first: Turn, ctx: TurnContext) -> str:
    """Word what the first part's tools returned, while those calls are still stored, and what its steps say."""
    async with ctx.database.read() as db:
        stored = await calls.load(db, first.id)
    results = (result for _, result in sorted(stored.items()) if isinstance(result, dict) and "failed" in result)
    observations = TypeAdapter(list[Observation]).validate_python(list(results))
    # The rest of the answer is checked like its start, and may cite what the start did not.
    restore_evidence(ctx.ledger, first, stored)
    ctx.ledger.record(passage for observation in observations for passage in observation.passages)
    found = [ctx.ledger.present(observation) for observation in observations if not observation.failed]
    for step in first.steps:
        marks = "".join(f"[{ctx.ledger.number(source)}]" for source in step.sources)
        found.append(" ".join(filter(None, ["-", step.text, step.result, step.quote, marks])))
    return "\n\n".join(["What you have found:", *found]) if found else ""


def _renumber_in(ledger: Ledger, part: Turn) -> str:
    if not part.sources:
        return part.answer
    return renumber(part.answer, lambda n: ledger.number(part.sources[n - 1]) if n <= len(part.sources) else None)
