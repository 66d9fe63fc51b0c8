"""This module gives the waits between tries of anything that may fail for a while."""

import random
from collections.abc import Iterator


def backoff_delays(first: float = 0.5, longest: float = 30) -> Iterator[float]:
    """Yield the seconds to wait, doubling up to `longest`, without end.

    Each is up to a quarter shorter, so that those who failed together do not come back together.

    Example: `delays = backoff_delays()`, and after each failure `await asyncio.sleep(next(delays))`
    """
    delay = first
    while True:
        yield min(delay, longest) * random.uniform(0.75, 1)
        delay = min(delay * 2, longest)
