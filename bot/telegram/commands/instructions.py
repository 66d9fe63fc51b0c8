"""/instructions in a chat, with its Undo and Clear buttons."""

from bot.instructions import BULLET, CLEAR, run_instructions_command
from bot.telegram.commands.remembering import purge_in_background
from bot.telegram.commands.request import Request
from memory import facts
from memory.facts import Fact


async def run_command(request: Request, text: str) -> None:
    """The text is what was typed after the command, and never what the message quotes."""
    say, scope = request.say, request.incoming.scope
    if text and not request.is_admin:
        return request.tell(say("instructions.admins_only"))
    standing = await facts.list_instructions(request.db, scope)
    reply, new = await run_instructions_command(request.db, scope, request.asker, text, say)
    if new:
        return request.reply(reply, (((say("button.undo"), f"undo:{new.id}"),),))
    if text:
        request.show(reply, (((say("button.undo"), "reinstruct:"),),) if standing else ())
        return purge_in_background(request)
    if request.app.settings.chat.instructions:
        reply += f"\n\n{say('instructions.operator')}"
    return request.reply(reply, (((say("button.clear"), "uninstruct:"),),) if standing else ())


async def press_clear(request: Request, _: str) -> None:
    await run_command(request, CLEAR[0])


async def undo_clear(request: Request, _: str) -> None:
    """Set again the instructions that the button's own message lists."""
    db, say, scope = request.db, request.say, request.incoming.scope
    if not request.is_admin:
        return request.tell(say("instructions.admins_only"))
    standing = [instruction.text for instruction in await facts.list_instructions(db, scope)]
    if not (cleared := [text for text in request.incoming.quoted.split(f"\n{BULLET}")[1:] if text not in standing]):
        return request.tell(say("memory.known"))
    if sum(map(len, [*standing, *cleared])) > facts.MAX_INSTRUCTIONS:
        return request.tell(say("instructions.too_long", limit=facts.MAX_INSTRUCTIONS))
    for text in cleared:
        await facts.add(db, Fact(scope, request.asker, text, is_instruction=True))
    return request.show(say("instructions.saved", text="\n".join(cleared)))
