"""The Evidence button shows each claim beside its quote and link, and Fix it has those that failed corrected."""

from collections.abc import Sequence

from askhop.core.records import Claim, Passage
from askhop.core.strings import clip
from askhop.core.translator import Translator
from askhop.engine.application import App
from askhop.engine.result import Result
from askhop.features.claims import correction
from bot import wording
from bot.telegram.delivery.sending import Keyboard
from bot.telegram.face import Action, Face, Request, make_page_buttons, parse_ids
from bot.telegram.intake import questions
from bot.telegram.rendering.richtext import RichText, join, link, styled
from bot.telegram.rendering.splitting import split
from bot.telegram.rendering.views import MAX_STEP_RESULT
from memory import turns
from memory.turns import Turn


async def show_evidence(request: Request, data: str) -> None:
    """Send a turn's evidence. The data is its id and, for turning the pages of that message, a page."""
    turn = await questions.get_own_turn(request, data)
    if not (turn and turn.claims):
        return request.tell(request.translate("history.gone"))
    parts = split(render_evidence(turn.claims, request.translate))
    page = min(parse_ids(data, 2)[1], len(parts) - 1)
    show = request.show if ":" in data else request.reply
    return show(parts[page], (make_page_buttons(f"evidence:{turn.id}", page, page + 1 < len(parts)),))


def render_evidence(claims: Sequence[Claim], translate: Translator) -> RichText:
    """Show each claim with its quotes. One that serves several claims, such as a program's output, is shown once."""
    blocks, shown = [styled(translate("claims.title"), "bold")], set[Passage]()
    for claim in claims:
        lines = [join(" · ", [styled(translate(f"claims.{claim.verdict}"), "bold"), clip(claim.text, MAX_STEP_RESULT)])]
        for quote in claim.quotes:
            origin = link(wording.attribution(quote), quote.source.url)
            if quote in shown:
                lines.append(join(" · ", [origin, styled(translate("claims.quoted_above"), "italic")]))
            else:
                lines += [styled(clip(quote.text, MAX_STEP_RESULT), "blockquote"), origin]
            shown.add(quote)
        blocks.append(join("\n", [*lines, styled(wording.claim_note(claim, translate), "italic")]))
    if any(claim.by_rules for claim in claims):
        blocks.append(styled(translate("claims.rules_note"), "italic"))
    return join("\n\n", blocks)


async def fix_answer(request: Request, data: str) -> None:
    turn = await questions.get_own_turn(request, data)
    if not (turn and correction.can_be_fixed(turn, turn.claims)):
        return request.tell(request.translate("history.gone"))
    if await turns.is_continued(request.db, turn, correction.NAME):
        return request.tell(request.translate("claims.fixed"))
    origin, question = questions.make_origin(request, request.incoming.message_id), request.translate("button.fix")
    options = correction.make_options(turn, request.zone_name)
    return await questions.accept(request, origin, question=question, strategy=correction.NAME, options=options)


def offer_buttons(app: App, turn: Turn, result: Result) -> Keyboard:
    translate = Translator(turn.language)
    row = [(translate("button.evidence"), f"evidence:{turn.id}")]
    if correction.can_be_fixed(turn, result.claims):
        row.append((translate("button.fix"), f"fix:{turn.id}"))
    return (tuple(row),) if result.claims else ()


FACE = Face(buttons={"evidence": Action(show_evidence), "fix": Action(fix_answer)}, offer=offer_buttons)
