"""/instructions in a chat, with its Undo and Clear buttons."""

from bot.instructions import BULLET, CLEAR, run_instructions_command
from bot.telegram.commands.remembering import purge_in_background
from bot.telegram.commands.request import Request
from memory import facts
from memory.facts import Fact


async def run_command(request: Request, text: str) -> None:
    """The text is what was typed after the command, and never what the message quotes."""
    translate, memory_owner = request.translate, request.incoming.memory_owner
    if text and not request.is_admin:
        return request.tell(translate("instructions.admins_only"))
    standing = await facts.list_instructions(request.db, memory_owner)
    reply, new = await run_instructions_command(request.db, memory_owner, request.asker, text, translate)
    if new:
        return request.reply(reply, (((translate("button.undo"), f"undo:{new.id}"),),))
    if text:
        request.show(reply, (((translate("button.undo"), "reinstruct:"),),) if standing else ())
        return purge_in_background(request)
    if request.app.settings.chat.instructions:
        reply += f"\n\n{translate('instructions.operator')}"
    return request.reply(reply, (((translate("button.clear"), "uninstruct:"),),) if standing else ())


async def press_clear(request: Request, _: str) -> None:
    await run_command(request, CLEAR[0])


async def undo_clear(request: Request, _: str) -> None:
    """Set again the instructions that the button's own message lists."""
    db, translate, memory_owner = request.db, request.translate, request.incoming.memory_owner
    if not request.is_admin:
        return request.tell(translate("instructions.admins_only"))
    standing = [instruction.text for instruction in await facts.list_instructions(db, memory_owner)]
    if not (cleared := [text for text in request.incoming.quoted.split(f"\n{BULLET}")[1:] if text not in standing]):
        return request.tell(translate("memory.known"))
    if sum(map(len, [*standing, *cleared])) > facts.MAX_INSTRUCTIONS:
        return request.tell(translate("instructions.too_long", limit=facts.MAX_INSTRUCTIONS))
    for text in cleared:
        await facts.add(db, Fact(memory_owner, request.asker, text, is_instruction=True))
    return request.show(translate("instructions.saved", text="\n".join(cleared)))
