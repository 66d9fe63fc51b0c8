import pytest

from tests.bot.conftest import answer_to, running, tool_results
from tests.servers import weather
from tests.servers.model import Calls


async def test_a_forecast_is_a_source_with_its_credit(world):
    world.model.script(Calls(("weather", {"place": "Oslo"})), "Yes, 7.4 mm of rain. [1]")
    async with running(world) as telegram:
        answer = await answer_to(telegram, "Rain tomorrow in Oslo?")
    (result,) = tool_results(world.model.requests[-1])
    assert "Oslo, Norway, in local time (Europe/Oslo)" in result
    assert "Now, 2026-03-02 09:00: light rain, 5°C/40°F, feels like 0°C/31°F" in result
    assert "Tuesday 2026-03-03: rain, low 1°C/34°F, high 6°C/43°F, precipitation 7.4 mm" in result
    assert "Tue 17:00: light rain, 5°C/40°F, chance 70%" in result
    assert "None" not in result and "sunrise 07:13" in result
    assert "Open-Meteo.com" in answer.text


@pytest.mark.parametrize(
    ("place", "chosen", "other"), [("Portland", "Oregon", "Maine"), ("portland, maine, US", "Maine", "Oregon")]
)
async def test_a_region_picks_among_namesakes_and_the_others_are_named(toolbox, place, chosen, other):
    found = await (await toolbox())("weather", place)
    assert found.passages[0].text.startswith(f"Portland, {chosen}, United States")
    assert other in found.note


async def test_an_unknown_place_and_a_broken_forecast_are_named(toolbox, monkeypatch):
    call = await toolbox()
    assert "knows no such place" in (await call("weather", "Atlantis")).text
    monkeypatch.setitem(weather.HOURLY, "temperature_2m", "warm")
    assert "cannot be read" in (await call("weather", "Oslo")).text
    monkeypatch.delitem(weather.HOURLY, "temperature_2m")
    assert "HTTP 400" in (await call("weather", "Oslo")).text


async def test_the_operator_can_turn_it_off(toolbox):
    assert "weather" not in [tool.name for tool in (await toolbox(tools={"weather_url": ""})).tools()]
