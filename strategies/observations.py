"""What comes of a tool's result on the text path: a step, and the evidence for an answer."""

from dataclasses import replace

from askhop.core.context import Context
from askhop.core.records import Observation, Passage, Step, StepStatus
from askhop.core.strings import clip, format_code_block
from strategies.parsing.calls import WrittenCall

# A step shows how what was retrieved begins, and links to the rest. The model reads all of it.
EXCERPT_LENGTH = 2000
EXCERPT_SOURCES = 3

_RETRIEVING = ("search", "wikipedia", "document", "lookup")
# A search always has more results. Of these, the person should know that some was not read.
_READING = ("read", "wikipedia", "document")


def found_nothing(call: WrittenCall, observation: Observation) -> bool:
    """A search that finds nothing says so in words, so its text does not tell."""
    return not (observation.passages if call.tool.casefold() in _RETRIEVING else observation.text)


def finish_step(step: Step, call: WrittenCall, observation: Observation, ctx: Context) -> Observation:
    """Show a tool's result in its step. Returns the observation, or the person's correction of it."""
    step = ctx.emit(_with_result(step, call, observation))
    if step.status != "corrected":
        return observation
    return Observation(step.result, (Passage(step.result, step.sources[0]),), shown=(0,))


def _with_result(step: Step, call: WrittenCall, observation: Observation) -> Step:
    text = observation.text.removesuffix(observation.note).strip() if call.tool == "sql" else observation.text
    if observation.failed:
        return replace(step, result=text, status="failed")
    if not observation.passages:
        verbatim = text.startswith(("{", "[")) or (call.tool in ("python", "sql") and "\n" in text)
        status: StepStatus = "nothing" if found_nothing(call, observation) else "done"
        return replace(step, result=format_code_block(text) if verbatim else text, status=status)
    sources = dict.fromkeys(passage.source for passage in observation.shown_passages or observation.passages)
    is_partial = call.tool in _READING and 0 < len(observation.shown) < len(observation.passages)
    step = replace(step, result=clip(text, EXCERPT_LENGTH), sources=tuple(sources)[:EXCERPT_SOURCES])
    return replace(step, status="partial" if is_partial else "done")
