"""The Evidence button shows each claim of an answer beside its quote and link."""

from collections.abc import Sequence

from askhop.core.records import Claim
from askhop.core.strings import clip
from askhop.core.translator import Translator
from askhop.engine.application import App
from askhop.engine.result import Result
from bot import wording
from bot.telegram.delivery.sending import Keyboard
from bot.telegram.face import Action, Face, Request, make_page_buttons, parse_ids
from bot.telegram.intake.asking import get_own_turn
from bot.telegram.rendering.richtext import RichText, join, link, styled
from bot.telegram.rendering.splitting import split
from bot.telegram.rendering.views import MAX_STEP_RESULT
from memory.turns import Turn


async def show_evidence(request: Request, data: str) -> None:
    """Send a turn's evidence. The data is its id and, for turning the pages of that message, a page."""
    turn = await get_own_turn(request, data)
    if not (turn and turn.claims):
        return request.tell(request.translate("history.gone"))
    parts = split(render_evidence(turn.claims, request.translate))
    page = min(parse_ids(data, 2)[1], len(parts) - 1)
    show = request.show if ":" in data else request.reply
    return show(parts[page], (make_page_buttons(f"evidence:{turn.id}", page, page + 1 < len(parts)),))


def render_evidence(claims: Sequence[Claim], translate: Translator) -> RichText:
    blocks = [styled(translate("claims.title"), "bold")]
    for claim in claims:
        lines = [join(" · ", [styled(translate(f"claims.{claim.verdict}"), "bold"), clip(claim.text, MAX_STEP_RESULT)])]
        for quote in claim.quotes:
            lines += [styled(clip(quote.text, MAX_STEP_RESULT), "blockquote")]
            lines += [link(wording.attribution(quote), quote.source.url)]
        blocks.append(join("\n", [*lines, styled(wording.claim_note(claim, translate), "italic")]))
    if any(claim.by_rules for claim in claims):
        blocks.append(styled(translate("claims.rules_note"), "italic"))
    return join("\n\n", blocks)


def offer_evidence(app: App, turn: Turn, result: Result) -> Keyboard:
    button = Translator(turn.language)("button.evidence"), f"evidence:{turn.id}"
    return ((button,),) if result.claims else ()


FACE = Face(buttons={"evidence": Action(show_evidence)}, offer=offer_evidence)
