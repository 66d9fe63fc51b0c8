"""This module opens a client for a server, and passes on the events of a streamed reply in any wire format."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable
from contextlib import aclosing
from typing import Any, cast

import httpx2
import openai
from pydantic_core import to_json

from askhop.core.translator import Failure
from askhop.models.errors import ModelError
from askhop.models.providers import identify_provider
from askhop.runtime.proxies import find_proxy
from askhop.settings import secret

# One read can bring hundreds of events. Another chat's answer takes some hundred rounds of the event loop, and a mere
# yield would put a batch of events into each of them. So reading pauses, which still lets thousands pass each second.
EVENTS_AT_A_TIME, PAUSE_SECONDS = 20, 0.005
_ACCOUNT_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


def connect(url: str, key_variable: str, *, required: bool) -> openai.AsyncOpenAI:
    """Make a client whose key and proxy come from askhop's environment, which need not be `os.environ`."""
    key = secret(key_variable)
    if required and not key:
        raise Failure("no_key" if key_variable == "OPENAI_API_KEY" else "no_other_key", variable=key_variable)
    # Without `trust_env`, the client would not look for the operator's certificates either.
    http = openai.DefaultAsyncHttpxClient(proxy=find_proxy(url), trust_env=False, verify=httpx2.create_ssl_context())
    is_openai = key_variable == "OPENAI_API_KEY" or identify_provider(url) == "openai"
    account = {header: (is_openai and secret(name)) or openai.omit for header, name in _ACCOUNT_HEADERS.items()}
    return openai.AsyncOpenAI(
        api_key=key or "none",
        default_headers=cast(dict[str, str], account),
        base_url=url,
        max_retries=0,
        timeout=openai.Timeout(None, connect=10),
        http_client=http,
    )


class _EventStream(openai.AsyncStream[Any]):
    """An _EventStream is the SDK's reader, made to note `[DONE]`, which is all that some servers end a reply with."""

    saw_done = False

    async def _iter_events(self) -> AsyncIterator[Any]:
        async with aclosing(cast(AsyncGenerator[Any, None], super()._iter_events())) as events:
            async for event in events:
                self.saw_done = event.data.startswith("[DONE]")
                if event.data:  # The SDK would take a keep-alive for broken JSON.
                    yield event


async def stream_events(
    client: openai.AsyncOpenAI, path: str, body: dict[str, Any], on_event: Callable[[Any], None]
) -> bool:
    """Post a request, pass on each event of its reply, and return whether the server marked the reply's end."""
    try:
        stream = await client.post(path, content=to_json(body), cast_to=object, stream=True, stream_cls=_EventStream)
    except openai.APIStatusError as error:
        raise ModelError(error.status_code, error.body, error.response.headers) from None
    except openai.APIConnectionError:
        raise ModelError(0) from None
    try:
        async with stream:
            if stream.response.headers.get("content-type", "").startswith("application/json"):
                on_event(json.loads(await stream.response.aread()))
                return True
            await _pass_on(stream, on_event)
    except openai.APIError as error:
        raise ModelError(200, error.body or "") from None
    except (httpx2.RequestError, OSError, ValueError):
        raise ModelError(200) from None
    return stream.saw_done


async def _pass_on(events: AsyncIterable[Any], on_event: Callable[[Any], None]) -> None:
    count = 0
    async for event in events:
        on_event(event)
        count += 1
        if count % EVENTS_AT_A_TIME == 0:
            await asyncio.sleep(PAUSE_SECONDS)
