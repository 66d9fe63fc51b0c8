"""The `weather` tool gives a place's forecast from Open-Meteo, which needs no key."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any

import httpx

from askhop.core.passages import split_passages
from askhop.core.records import Observation, Source
from askhop.core.tool import ToolContext, ToolError
from askhop.core.tool_results import fit_passages
from askhop.features.web.service_requests import get_json

DESCRIPTION = "Gives a town's weather now, and its forecast for 48 hours and 10 days: rain, temperature and wind."

_NAME = "Open-Meteo"
_CREDIT = "Weather data by Open-Meteo.com (CC BY 4.0)"
_FORECAST = {
    "current": "weather_code,temperature_2m,apparent_temperature,relative_humidity_2m,wind_speed_10m",
    "daily": "weather_code,temperature_2m_min,temperature_2m_max,precipitation_sum,precipitation_probability_max,"
    "wind_speed_10m_max,uv_index_max,sunrise,sunset",
    "hourly": "weather_code,temperature_2m,precipitation_probability",
    "forecast_days": "10",
    "forecast_hours": "48",
    "timezone": "auto",
}
_WORDING = {
    "temperature_2m": "{}",
    "apparent_temperature": "feels like {}",
    "temperature_2m_min": "low {}",
    "temperature_2m_max": "high {}",
    "relative_humidity_2m": "humidity {}%",
    "precipitation_sum": "precipitation {} mm",
    "precipitation_probability": "chance {}%",
    "precipitation_probability_max": "chance of precipitation {}%",
    "wind_speed_10m": "wind {} km/h",
    "wind_speed_10m_max": "wind up to {} km/h",
    "uv_index_max": "UV index {}",
    "sunrise": "sunrise {}",
    "sunset": "sunset {}",
}
# These are the WMO's codes, as Open-Meteo uses them.
_SKIES = {
    0: "clear", 1: "mainly clear", 2: "partly cloudy", 3: "overcast", 45: "fog", 48: "freezing fog",
    51: "light drizzle", 53: "drizzle", 55: "dense drizzle", 56: "freezing drizzle", 57: "dense freezing drizzle",
    61: "light rain", 63: "rain", 65: "heavy rain", 66: "freezing rain", 67: "heavy freezing rain",
    71: "light snow", 73: "snow", 75: "heavy snow", 77: "snow grains",
    80: "light showers", 81: "showers", 82: "violent showers", 85: "snow showers", 86: "heavy snow showers",
    95: "thunderstorm", 96: "thunderstorm with hail", 99: "thunderstorm with heavy hail",
}  # fmt: skip


@dataclass(frozen=True)
class Weather:
    """Weather finds a place at one of Open-Meteo's services, and its forecast at the other."""

    client: httpx.AsyncClient
    forecast_url: str
    places_url: str

    async def forecast(
        self,
        place: Annotated[str, "a town, then its region or country in full: Portland, Maine"],
        *,
        context: ToolContext,
    ) -> Observation:
        try:
            chosen, *others = await self._find_places(place, context.language)
            position = {axis: str(chosen[axis]) for axis in ("latitude", "longitude")}
            data = await get_json(self.client, _NAME, f"{self.forecast_url}/v1/forecast", position | _FORECAST)
            text = f"{_name_place(chosen)}, in local time ({data['timezone']}).\n{_word_forecast(data)}"
            namesakes = "; ".join(dict.fromkeys(map(_name_place, others[:5])))
        except (LookupError, TypeError, ValueError, AttributeError):
            raise ToolError(f"{_NAME} sent an answer that cannot be read.") from None
        url = httpx.URL("https://open-meteo.com/en/docs", params=position)
        passages = split_passages(text, Source(f"{_CREDIT}: {chosen['name']}", str(url)))
        note = namesakes and f"If another place was meant, call again with one of these: {namesakes}."
        return await fit_passages(passages, context.result_tokens, note=note)

    async def _find_places(self, place: str, language: str) -> list[dict[str, Any]]:
        """Return the places with a name, first those in the region or country that follows it."""
        name, *regions = (part.strip().casefold() for part in place.replace("，", ",").split(","))
        if not name:
            raise ToolError("Give a town. If the user has named none and you do not know theirs, ask.")
        query = {"name": name, "count": "30", "language": language}
        found = (await get_json(self.client, _NAME, f"{self.places_url}/v1/search", query)).get("results")
        if not found:
            raise ToolError(
                f"{_NAME} knows no such place. Try its English name, a comma before its country, or a larger town."
            )

        def count_matches(candidate: dict[str, Any]) -> int:
            names = {str(candidate.get(key)).casefold() for key in ("admin1", "admin2", "country", "country_code")}
            return len(names.intersection(regions))

        return sorted(found, key=count_matches, reverse=True)


def _name_place(place: dict[str, Any]) -> str:
    return ", ".join(dict.fromkeys(filter(None, (place["name"], place.get("admin1"), place.get("country")))))


def _word_forecast(data: dict[str, Any]) -> str:
    now = data["current"]
    days = (f"{date.fromisoformat(day['time']):%A %Y-%m-%d}: {_word(day)}." for day in _list_rows(data["daily"]))
    hours = (
        f"{date.fromisoformat(h['time'][:10]):%a} {h['time'][11:]}: {_word(h)}." for h in _list_rows(data["hourly"])
    )
    heading = "By the hour, with the chance of precipitation:"
    return "\n".join([f"Now, {now['time'].replace('T', ' ')}: {_word(now)}.", *days, heading, *hours])


def _list_rows(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _word(row: dict[str, Any]) -> str:
    """Put the values of one moment or day into words. A value that the forecast lacks is left out."""
    parts = [_SKIES.get(row["weather_code"], "")]
    for name, wording in _WORDING.items():
        value = row.get(name)
        if value is None:
            continue
        if "temperature" in name:
            value = f"{round(value)}°C/{round(value * 1.8 + 32)}°F"
        parts.append(wording.format(str(value).rpartition("T")[2]))
    return ", ".join(filter(None, parts))
