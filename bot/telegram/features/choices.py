"""Each person makes their choices with /strategy, /model and /settings."""

from typing import get_args

from askhop.core.translator import Translator, languages
from askhop.features.schedules.zones import find_named_zone, find_zone, suggest_zones
from askhop.settings import DisplayMode
from bot import wording
from bot.telegram.delivery.sending import Button, Keyboard
from bot.telegram.face import Action, Face, Request
from bot.telegram.features.schedules import set_zone

TABLES = ("plain", "rich")


async def pick_strategy(request: Request, name: str) -> None:
    if strategy := request.app.find_strategy(name):
        if not strategy.can_be_default:
            return request.tell(request.translate("error.not_a_default", name=strategy.name))
        await request.prefer(f"strategy@{request.incoming.memory_owner}", strategy.name)
        return request.show(request.translate("chat.switched", title=_format_title(request, strategy.name)))
    options = {name: _format_title(request, name) for name in request.app.possible_defaults}
    return request.show(request.translate("chat.pick"), _make_button_rows("strategy", options, request.strategy, 2))


async def pick_model(request: Request, name: str) -> None:
    settings = request.app.settings
    # No key of [models] can be "*".
    options = {"*": settings.model.name} | {key: model.name for key, model in settings.models.items()}
    if key := next((key for key in options if name.lower() in (key.lower(), options[key].lower())), None):
        await request.prefer("model", key)
        return request.show(request.translate("settings.model_set", name=options[key]))
    chosen = request.preferences.get("model", "")
    return request.show(
        request.translate("settings.pick_model"),
        _make_button_rows("model", options, chosen if chosen in options else "*", 1),
    )


async def show_settings(request: Request, text: str) -> None:
    """Show the settings, after changing the display, tables, language or time zone that the text ends in."""
    value = text.strip().lower()
    if (last := value.rpartition(" ")[2]) in get_args(DisplayMode):
        await request.prefer(f"display@{request.incoming.memory_owner}", last)
    elif last in TABLES:
        await request.prefer(f"tables@{request.incoming.memory_owner}", last)
    elif value.removeprefix("language ") in (*languages(), "auto"):  # In "Porto PT" it is a country.
        await request.prefer("language", "" if last == "auto" else last)
    elif zone := await find_zone(value.removeprefix("timezone ")) or find_named_zone(last):
        await set_zone(request, zone)
    elif value:
        return request.tell(request.translate("settings.unknown"))
    translate, zone = request.translate, request.preferences.get("timezone", "")
    displays = {name: translate(f"display.{name}") for name in get_args(DisplayMode)}
    tables = {name: translate(f"tables.{name}") for name in TABLES}
    language_names = {"auto": translate("settings.as_telegram")} | {
        code: Translator(code)("language.name") for code in languages()
    }
    language = request.preferences.get("language") or "auto"
    summary = translate(
        "settings.summary",
        display=displays[request.display],
        tables=translate(f"tables.{request.tables}_summary"),
        language=language_names.get(language, language),
        zone=zone or translate("settings.server_zone"),
    )
    keyboard = (
        *_make_button_rows("settings", displays, request.display, 3),
        *_make_button_rows("settings", tables, request.tables, 2),
        *_make_button_rows("settings", language_names, language, 3),
        *_make_button_rows("settings", suggest_zones(translate), zone, 3),
    )
    return request.show(summary, keyboard)


def _format_title(request: Request, strategy: str) -> str:
    return wording.title(strategy, request.app.titles, request.translate)


def _make_button_rows(action: str, options: dict[str, str], chosen: str, width: int) -> Keyboard:
    buttons: list[Button] = [
        (f"✓ {label}" if key == chosen else label, f"{action}:{key}") for key, label in options.items()
    ]
    return tuple(tuple(buttons[i : i + width]) for i in range(0, len(buttons), width))


_ACTIONS = {
    "strategy": Action(pick_strategy),
    "model": Action(pick_model),
    "settings": Action(show_settings, across_owners=True),  # A new time zone starts schedules in any chat.
}
FACE = Face(commands=_ACTIONS, buttons=_ACTIONS)
