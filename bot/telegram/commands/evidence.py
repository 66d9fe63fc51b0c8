"""The Evidence button: each claim of an answer beside its quote and link."""

from bot.telegram.commands.questions import get_own_turn
from bot.telegram.commands.request import Request, make_page_buttons, parse_ids
from bot.telegram.rendering.splitting import split
from bot.telegram.rendering.views import evidence_view


async def show_evidence(request: Request, data: str) -> None:
    """The data is a turn's id. With a page, it turns the pages of a message that it sent before."""
    turn = await get_own_turn(request, data)
    if not (turn and turn.claims):
        return request.tell(request.translate("history.gone"))
    parts = split(evidence_view(turn.claims, request.translate))
    page = min(parse_ids(data, 2)[1], len(parts) - 1)
    show = request.show if ":" in data else request.reply
    return show(parts[page], (make_page_buttons(f"evidence:{turn.id}", page, page + 1 < len(parts)),))
