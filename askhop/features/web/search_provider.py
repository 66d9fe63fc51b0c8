"""What a search provider is asked, and what it gives back."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any, Literal, Protocol, Self

from askhop.core.records import Passage, Source
from askhop.core.strings import clip
from askhop.core.tool import ToolError

Recency = Literal["day", "week", "month", "year"]

MAX_RESULT_LENGTH = 4000
MAX_TITLE_LENGTH = 200
MAX_URL_LENGTH = 2000
REST_SECONDS = 60
"""How long a provider that failed is passed over."""

_RELATIVE_DATE = re.compile(r"(\d{1,3}) (minute|hour|day)s? ago")


@dataclass(frozen=True)
class Query:
    text: str
    language: str = "en"
    recent: Recency | None = None

    @property
    def wants_news(self) -> bool:
        return self.recent in ("day", "week")


@dataclass(frozen=True)
class Results:
    passages: list[Passage]
    """One for each result, best first."""
    notes: tuple[str, ...] = ()
    """What the model should know about them."""

    @classmethod
    def unfiltered(cls, passages: list[Passage], query: Query) -> Self:
        """Results from an engine that knows nothing of `query.recent`."""
        warning = f"This engine cannot filter by date, so the results may be older than a {query.recent}."
        return cls(passages, (warning,) if query.recent else ())


@dataclass(frozen=True)
class Article:
    text: str
    source: Source
    note: str = ""


class Provider(Protocol):
    async def search(self, query: Query) -> Results:
        """Raises ToolError, with a message that quotes neither the query nor a key."""


class Encyclopedia(Provider, Protocol):
    async def load_article(self, title: str, language: str) -> Article | None: ...


class Busy(ToolError):
    """The provider works, but has no room for this query."""


def parse_result(title: Any, url: Any, text: Any, date: Any = "") -> Passage:
    """A result from a provider's fields, which may be missing or of any size."""
    url = url if isinstance(url, str) and len(url) <= MAX_URL_LENGTH else ""
    title = clip(str(title or url), MAX_TITLE_LENGTH)
    return Passage(clip(str(text or ""), MAX_RESULT_LENGTH), Source(title, url), _parse_date(str(date)[:50]))


def _parse_date(text: str) -> str:
    if ago := _RELATIVE_DATE.fullmatch(text):
        return (datetime.now(UTC) - timedelta(**{f"{ago[2]}s": int(ago[1])})).date().isoformat()
    with suppress(ValueError):
        return datetime.fromisoformat(text).date().isoformat()
    with suppress(ValueError):
        return time.strftime("%Y-%m-%d", time.strptime(text, "%b %d, %Y"))
    with suppress(ValueError):
        return parsedate_to_datetime(text).date().isoformat()
    return ""
