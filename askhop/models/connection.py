"""The HTTP side of a model server: a client for it, and the events that a request brings back."""

import asyncio
import json
from collections.abc import Callable
from typing import Any
from urllib.request import getproxies

import httpx2
import openai

from askhop.locales.catalogue import Failure
from askhop.models.errors import ModelError
from askhop.settings import secret

DONE = b"[DONE]"
EVENTS_BETWEEN_YIELDS = 100
# A body that is read to its end leaves its connection fit for the next request.
DRAIN_SECONDS = 0.2


def connect(url: str, key_variable: str, *, required: bool) -> openai.AsyncOpenAI:
    key = secret(key_variable)
    if required and not key:
        raise Failure("no_key" if key_variable == "OPENAI_API_KEY" else "no_other_key", variable=key_variable)
    timeout = openai.Timeout(None, connect=10)
    # aiohttp reads a stream of many chunks for a fraction of the processor time, but speaks no SOCKS.
    uses_socks = any(proxy.startswith("socks") for proxy in getproxies().values())
    http = None if uses_socks else openai.DefaultAioHttpClient()
    return openai.AsyncOpenAI(api_key=key or "none", base_url=url, max_retries=0, timeout=timeout, http_client=http)


async def stream_events(
    client: openai.AsyncOpenAI, path: str, body: dict[str, Any], on_event: Callable[[Any], None]
) -> bool:
    """Post a request and pass on each event of its reply. Says whether the server marked the reply's end.

    The events are read here because the SDK hides `[DONE]`, and costs several times as much for each.
    """
    try:
        stream = await client.post(path, body=body, cast_to=object, stream=True, stream_cls=openai.AsyncStream[object])
    except openai.APIStatusError as error:
        raise ModelError(error.status_code, error.body, error.response.headers.get("retry-after", "")) from None
    except openai.APIConnectionError:
        raise ModelError(0) from None
    try:
        async with stream:
            if stream.response.headers.get("content-type", "").startswith("application/json"):
                on_event(json.loads(await stream.response.aread()))
                return True
            return await _read_events(stream.response, on_event)
    except (httpx2.RequestError, OSError, ValueError):
        raise ModelError(200) from None


async def _read_events(response: httpx2.Response, on_event: Callable[[Any], None]) -> bool:
    rest, data, count, done = b"", b"", 0, False
    try:
        async with asyncio.timeout(None) as drain:
            async for received in response.aiter_bytes():
                *lines, rest = (rest + received).split(b"\n")
                for line in lines:
                    if line.startswith(b"data:"):
                        data += line[5:].strip()
                    if data == DONE and not done:
                        done = True
                        drain.reschedule(asyncio.get_running_loop().time() + DRAIN_SECONDS)
                    elif data and not done and not line.strip():
                        on_event(json.loads(data.decode(errors="replace")))
                        data, count = b"", count + 1
                        if count % EVENTS_BETWEEN_YIELDS == 0:
                            await asyncio.sleep(0)
    except (TimeoutError, httpx2.RequestError):
        if not done:
            raise
    return done or rest.strip().endswith(DONE)
