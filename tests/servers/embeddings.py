"""The vectors of this /embeddings server have a dimension for each topic that it knows."""

import random

from aiohttp import web

TOPICS = [{"dog", "puppy", "beagle"}, {"car", "truck", "vehicle"}, {"soup", "dinner", "meal"}]


def embed(text):
    words = {word.strip(".,?!") for word in text.lower().split()}
    known = [float(len(words & topic)) for topic in TOPICS]
    # As with a real model, all texts are a little alike, and each has something of its own.
    rng = random.Random(text)
    return [*known, 0.2, *(rng.gauss(0, 0.02) for _ in range(380))]


class EmbeddingsServer:
    def __init__(self):
        self.requests, self.keys = [], []
        self.intercept = None
        """This async function runs before each reply, and may return a response to send in its place."""
        self.app = web.Application()
        self.app.router.add_post("/v1/embeddings", self._embeddings)

    @property
    def texts(self):
        return [text for request in self.requests for text in request["input"]]

    async def _embeddings(self, request):
        body = await request.json()
        self.requests.append(body)
        self.keys.append(request.headers["Authorization"].removeprefix("Bearer "))
        if self.intercept and (response := await self.intercept()) is not None:
            return response
        data = [{"index": i, "embedding": embed(text)} for i, text in enumerate(body["input"])]
        # Only the index says which text a vector is for.
        return web.json_response({"model": body["model"], "data": data[::-1]})
