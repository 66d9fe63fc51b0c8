"""These handlers imitate Open-Meteo's search for places and its forecast."""

from datetime import datetime, timedelta

from aiohttp import web

NOW = datetime(2026, 3, 2, 9)  # noqa: DTZ001
PLACES = [
    {"name": "Oslo", "admin1": "Oslo", "country": "Norway", "country_code": "NO", "latitude": 59.91},
    {"name": "Portland", "admin1": "Oregon", "country": "United States", "country_code": "US", "latitude": 45.52},
    {"name": "Portland", "admin1": "Maine", "country": "United States", "country_code": "US", "latitude": 43.66},
]
HOURLY = {
    "weather_code": 61,
    "temperature_2m": 4.6,
    "apparent_temperature": -0.3,
    "relative_humidity_2m": 88,
    "wind_speed_10m": 14.2,
    "precipitation_probability": 70,
}
DAILY = {
    "weather_code": 63,
    "temperature_2m_min": 1.2,
    "temperature_2m_max": 6.0,
    "precipitation_sum": 7.4,
    "precipitation_probability_max": 85,
    "wind_speed_10m_max": 22.0,
    "uv_index_max": None,
    "sunrise": "2026-03-02T07:13",
    "sunset": "2026-03-02T17:47",
}


async def find_places(request):
    """Match the name alone. With no match, the answer has no list at all."""
    found = [place | {"longitude": 10.75} for place in PLACES if place["name"].lower() == request.query["name"].lower()]
    return web.json_response({"generationtime_ms": 0.5} | ({"results": found} if found else {}))


async def forecast(request):
    query = request.query
    hours = [f"{NOW + timedelta(hours=n):%Y-%m-%dT%H:%M}" for n in range(int(query["forecast_hours"]))]
    days = [f"{NOW + timedelta(days=n):%Y-%m-%d}" for n in range(int(query["forecast_days"]))]
    try:
        answer = {
            "current": {"time": hours[0], "interval": 900}
            | {name: HOURLY[name] for name in query["current"].split(",")},
            "hourly": {"time": hours} | {name: [HOURLY[name]] * len(hours) for name in query["hourly"].split(",")},
            "daily": {"time": days} | {name: [DAILY[name]] * len(days) for name in query["daily"].split(",")},
        }
    except KeyError as error:
        return web.json_response({"error": True, "reason": f"Invalid String value {error}"}, status=400)
    return web.json_response(answer | {"timezone": "Europe/Oslo" if query.get("timezone") == "auto" else "GMT"})
