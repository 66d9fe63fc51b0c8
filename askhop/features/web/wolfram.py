"""This module asks Wolfram|Alpha, through its API for language models."""

from dataclasses import dataclass, field
from typing import Annotated
from urllib.parse import urlencode

import httpx

from askhop.core.passages import split_passages
from askhop.core.records import Observation, Source
from askhop.core.tool import ToolContext, ToolError
from askhop.core.tool_results import fit_passages
from askhop.features.web.service_requests import check_status, explain_network_errors

DESCRIPTION = "Solves equations and gives units and science data."

_NAME = "Wolfram|Alpha"


@dataclass(frozen=True)
class Wolfram:
    client: httpx.AsyncClient
    url: str
    app_id: str = field(repr=False)

    async def ask(self, query: Annotated[str, "a short query in English"], *, context: ToolContext) -> Observation:
        if not (query := " ".join(query.split())):
            raise ToolError("Give a query.")
        params = {"input": query, "appid": self.app_id}
        with explain_network_errors(_NAME):
            response = await self.client.get(f"{self.url}/api/v1/llm-api", params=params)
        if response.status_code == 501:
            return Observation(f"{_NAME} did not understand that. Try a few plain English keywords.")
        check_status(_NAME, response, dict.fromkeys((401, 403), "refused WOLFRAM_APP_ID"))
        text = response.text.replace(self.app_id, "…").strip()
        source = Source(_NAME, f"{self.url}/input?{urlencode({'i': query})}")
        return await fit_passages(
            split_passages(text, source), context.result_tokens, advice="Ask for one thing at a time."
        )
