"""This module words stored facts and standing instructions for a model, with the ids by which it can change them."""

from collections.abc import Sequence
from datetime import datetime

from askhop.core.tokens import estimate_tokens
from memory.facts import Fact

HEADING = "What you were told to remember, oldest first. It overrules anything said before its date:"


def format_fact(fact: Fact) -> str:
    day = datetime.fromtimestamp(fact.saved_at).astimezone().date()
    return f"{fact.text} (id {fact.id}, {day})"


def format_memory(newest_first: Sequence[Fact], tokens: int) -> tuple[str, tuple[str, ...]]:
    """Return the system message's section of facts, within `tokens`, and the lines of the standing instructions.

    Neither depends on the question, so a prompt's start changes only when memory does.
    """
    instructions = tuple(format_fact(fact) for fact in reversed(newest_first) if fact.is_instruction)
    lines = [f"- {format_fact(fact)}" for fact in newest_first if not fact.is_instruction]
    shown: list[str] = []
    for line in lines:
        tokens -= estimate_tokens(line)
        if tokens < 0:
            shown.append(f"({len(lines) - len(shown)} older facts are left out here. The recall tool finds them.)")
            break
        shown.append(line)
    return "\n".join([HEADING, *reversed(shown)]) if shown else "", instructions
