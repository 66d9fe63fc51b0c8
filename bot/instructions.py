"""What /instructions does in every front: it shows, sets or clears a scope's standing instructions."""

from askhop.locales.catalogue import Catalogue
from askhop.remembering.facts import Learnt
from memory import facts
from memory.database import Connection
from memory.facts import Fact

CLEAR = ("clear", "off", "none", "reset", "清除", "清空")
BULLET = "• "


async def run_instructions_command(
    db: Connection, scope: str, author: str, text: str, say: Catalogue
) -> tuple[str, Fact | None]:
    """The reply, and the instruction if one was set. After a clearing, the caller finishes the erasure."""
    standing = await facts.list_instructions(db, scope)
    listed = "\n".join(BULLET + instruction.text for instruction in standing)
    if not text:
        usage = say("instructions.usage_group" if scope.startswith("group:") else "instructions.usage")
        return "\n\n".join([say("instructions.title"), listed or say("instructions.none"), usage]), None
    if text.lower() in CLEAR:
        for instruction in standing:
            await facts.forget(db, instruction)
        # They are erased, so only this reply can bring them back.
        return say("instructions.cleared" if standing else "instructions.none", text=listed), None
    if len(text) > facts.MAX_INSTRUCTIONS:
        return say("instructions.too_long", limit=facts.MAX_INSTRUCTIONS), None
    new = await facts.add(db, Fact(scope, author, text, is_instruction=True))
    await facts.supersede(db, standing, new)
    return Learnt(new, standing).describe(say), new
