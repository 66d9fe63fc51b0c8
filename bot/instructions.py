"""The /instructions command shows, sets or clears standing instructions, in the same way in every channel."""

from askhop.core.translator import Translator
from askhop.features.memory.operations import SavedFact
from memory import facts
from memory.database import Connection
from memory.facts import Fact

CLEAR = ("clear", "off", "none", "reset", "清除", "清空")
BULLET = "• "


async def run_instructions_command(
    db: Connection, memory_owner: str, author: str, text: str, translate: Translator
) -> tuple[str, Fact | None]:
    """Return the reply, and the instruction if one was set. After a clearing, the caller finishes the erasure."""
    standing = await facts.list_instructions(db, memory_owner)
    listed = "\n".join(BULLET + instruction.text for instruction in standing)
    if not text:
        usage = translate("instructions.usage_group" if memory_owner.startswith("group:") else "instructions.usage")
        return "\n\n".join([translate("instructions.title"), listed or translate("instructions.none"), usage]), None
    if text.lower() in CLEAR:
        for instruction in standing:
            await facts.forget(db, instruction)
        # They are erased, so only this reply can bring them back.
        return translate("instructions.cleared" if standing else "instructions.none", text=listed), None
    if len(text) > facts.MAX_INSTRUCTIONS:
        return translate("instructions.too_long", limit=facts.MAX_INSTRUCTIONS), None
    new = await facts.add(db, Fact(memory_owner, author, text, is_instruction=True))
    await facts.supersede(db, standing, new)
    return SavedFact(new, standing).describe(translate), new
