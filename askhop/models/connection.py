"""The HTTP side of a model server: a client for it, and the events that a request brings back."""

import asyncio
import json
import time
from collections.abc import Callable
from typing import Any

import httpx2
import openai
from aiohttp import ClientError
from pydantic_core import to_json

from askhop.core.translator import Failure
from askhop.models.errors import ModelError
from askhop.runtime.proxies import find_proxy
from askhop.settings import secret

# A body that is read to its end leaves its connection fit for the next request.
DRAIN_SECONDS = 0.2
# Waking for each word of a long reply costs far more than reading it, so words are left to gather.
GATHER_AFTER_READS, GATHER_SECONDS = 20, 0.05


def connect(url: str, key_variable: str, *, required: bool, streams: bool = False) -> openai.AsyncOpenAI:
    key = secret(key_variable)
    if required and not key:
        raise Failure("no_key" if key_variable == "OPENAI_API_KEY" else "no_other_key", variable=key_variable)
    timeout, proxy = openai.Timeout(None, connect=10), find_proxy(url)
    # aiohttp reads a stream in half the processor time, but takes neither SOCKS nor a password in the address.
    is_plain = "@" not in url and not (proxy or "").startswith("socks")
    make_client = openai.DefaultAioHttpClient if streams and is_plain else openai.DefaultAsyncHttpxClient
    # Without `trust_env`, the client would not look for the operator's certificates either.
    http = make_client(proxy=proxy, trust_env=False, verify=httpx2.create_ssl_context())
    return openai.AsyncOpenAI(
        api_key=key or "none",
        organization=secret("OPENAI_ORG_ID") or None,
        project=secret("OPENAI_PROJECT_ID") or None,
        base_url=url,
        max_retries=0,
        timeout=timeout,
        http_client=http,
    )


async def stream_events(
    client: openai.AsyncOpenAI, path: str, body: dict[str, Any], on_event: Callable[[Any], None]
) -> bool:
    """Post a request and pass on each event of its reply. Says whether the server marked the reply's end."""
    try:
        stream = await client.post(
            path, content=to_json(body), cast_to=object, stream=True, stream_cls=openai.AsyncStream[object]
        )
    except openai.APIStatusError as error:
        raise ModelError(error.status_code, error.body, error.response.headers.get("retry-after", "")) from None
    except (openai.APIConnectionError, ClientError):
        raise ModelError(0) from None
    events = _EventReader(on_event)
    try:
        async with stream:
            if stream.response.headers.get("content-type", "").startswith("application/json"):
                on_event(json.loads(await stream.response.aread()))
                return True
            await events.read(stream.response)
    except (httpx2.RequestError, ClientError, OSError, ValueError):
        if not events.done:
            raise ModelError(200) from None
    return events.done


class _EventReader:
    """Reads server-sent events. The SDK's own reader hides `[DONE]`, and costs several times as much."""

    def __init__(self, on_event: Callable[[Any], None]) -> None:
        self.done = False
        self._on_event = on_event
        self._rest = self._data = b""

    async def read(self, response: httpx2.Response) -> None:
        reads, asked_at = 0, time.monotonic()
        async with asyncio.timeout(None) as drain:
            async for received in response.aiter_bytes():
                had_to_wait, reads = time.monotonic() - asked_at > 0.001, reads + 1
                self._feed(received)
                if not self.done:
                    await asyncio.sleep(GATHER_SECONDS if had_to_wait and reads > GATHER_AFTER_READS else 0)
                elif drain.when() is None:
                    drain.reschedule(asyncio.get_running_loop().time() + DRAIN_SECONDS)
                asked_at = time.monotonic()
        self._feed(b"\n\n")

    def _feed(self, received: bytes) -> None:
        *lines, self._rest = (self._rest + received).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                self._data += line[5:].strip()
                self.done |= self._data == b"[DONE]"
            elif self._data and not self.done and not line.strip():
                data, self._data = self._data, b""
                self._on_event(json.loads(data.decode(errors="replace")))
