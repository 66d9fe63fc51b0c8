import pytest

from askhop.core.translator import Translator, languages
from askhop.features.schedules.zones import find_zone, suggest_zones


@pytest.mark.parametrize(
    ("text", "zone"),
    [
        ("europe/lisbon", "Europe/Lisbon"),
        ("I'm in São Paulo.", "America/Sao_Paulo"),
        ("München", "Europe/Berlin"),
        ("munchen", "Europe/Berlin"),
        ("Barcelona", "Europe/Madrid"),
        ("Barcelona, Venezuela", "America/Caracas"),
        ("Valencia, España", "Europe/Madrid"),
        ("Выборг, Россия", "Europe/Moscow"),
        ("ciudad de méxico", "America/Mexico_City"),
        ("санкт-петербург", "Europe/Moscow"),
        ("我在成都", "Asia/Shanghai"),
        ("Portland, Maine", "America/New_York"),
        ("Birmingham, AL", "America/Chicago"),
        ("Porto", "Europe/Lisbon"),
        ("Tromsø, Norway", "Europe/Oslo"),
        ("Juárez, Mexico", "America/Ciudad_Juarez"),
        ("Österreich", "Europe/Vienna"),
        ("Казань", "Europe/Moscow"),
        ("India", "Asia/Kolkata"),
    ],
)
async def test_a_zone_is_found_by_its_name_or_by_a_city_in_any_language(text, zone):
    assert await find_zone(text) == zone


@pytest.mark.parametrize(
    "text", ["", "OK", "yes", "hola", "Atlantis", "population", "US", "Etc/GMT+8", "Oslo, Peru", '"]}', "\ud83d"]
)
async def test_other_words_name_no_zone(text):
    assert await find_zone(text) is None


@pytest.mark.parametrize("language", languages())
async def test_the_city_on_a_button_can_also_be_typed(language):
    zones = suggest_zones(Translator(language))
    assert {await find_zone(city): city for city in zones.values()} == zones
