"""The Fix it button has the model correct the claims that failed, in a turn of its own. The first answer stays."""

from askhop.core.context import Context, Strategy
from askhop.core.records import Answer, Claim
from askhop.engine.transcript import Part
from askhop.engine.turn_context import TurnContext
from memory.turn_records import Options
from memory.turns import Turn
from strategies import auto
from strategies.evidence.claims import describe_failure

NAME = "fix-answer"

FAILED = "These claims of your last answer failed the check against its sources:"
CORRECT = """\
Answer the question below again, in full. Correct each of those claims from the evidence, or look it up anew, and \
leave out what you cannot support. Keep the rest and its citations as they were."""


def can_be_fixed(turn: Turn, claims: tuple[Claim, ...]) -> bool:
    """Say whether an answer has marks that one more turn can clear. A report has revised its own claims already."""
    has_marks = any(claim.is_marked and claim.end for claim in claims)
    return has_marks and not (turn.hidden_from_model or turn.options.own_queue or turn.options.compared)


def make_options(turn: Turn, zone: str) -> Options:
    """Return the options of the turn that fixes this one. Its transcript then ends with the answer to fix."""
    return Options(zone=zone, continues=(*turn.options.continues, turn.id), extract_facts=False)


async def _run(question: str, context: Context) -> Answer:
    ctx = TurnContext.of(context)
    earlier = [entry.turn for entry in ctx.past.earlier]
    failures = [describe_failure(claim) for claim in earlier[-1].claims if claim.is_marked]
    ctx.past.current.notes.append(Part("\n".join([FAILED, *failures, CORRECT]), is_outside=True))
    asked = next((turn.question for turn in reversed(earlier) if not turn.options.continues), question)
    return await auto.run(asked, ctx)


STRATEGY = Strategy(NAME, "Corrected", _run, listed=False)
