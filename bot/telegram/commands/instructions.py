"""/instructions in a chat, with its Undo and Clear buttons."""

from bot.instructions import CLEAR, run_instructions_command
from bot.telegram.commands.remembering import purge_in_background
from bot.telegram.commands.request import Request
from memory import facts


async def run_command(request: Request, text: str) -> None:
    """The text is what was typed after the command, and never what the message quotes."""
    say, scope = request.say, request.incoming.scope
    if text and not request.is_admin:
        return request.tell(say("instructions.admins_only"))
    reply, new = await run_instructions_command(request.db, scope, request.asker, text, say)
    if new:
        return request.reply(reply, (((say("button.undo"), f"undo:{new.id}"),),))
    if text:
        request.show(reply)
        return purge_in_background(request)
    if request.app.settings.chat.instructions:
        reply += f"\n\n{say('instructions.operator')}"
    standing = await facts.list_instructions(request.db, scope)
    return request.reply(reply, (((say("button.clear"), "uninstruct:"),),) if standing else ())


async def press_clear(request: Request, _: str) -> None:
    await run_command(request, CLEAR[0])
