"""The sessions table holds the web page's one-time links and signed-in browsers. Only a secret's digest is stored."""

import hashlib
import secrets
import time
from dataclasses import asdict, dataclass

from sqlalchemy import ColumnElement, delete, func, insert, select

from memory.database import Connection
from memory.schema import sessions

LINK_SECONDS = 600
SESSION_SECONDS = 30 * 24 * 3600


@dataclass(frozen=True)
class Visitor:
    """A Visitor is the person whom a link or a session lets in."""

    person: str
    """This is a Telegram user's id, or "terminal"."""
    name: str = ""
    username: str = ""
    language: str = ""

    @property
    def chat(self) -> int:
        """This is the person's private chat, or 0 if they have none."""
        return int(self.person) if self.person.isdecimal() else 0

    @property
    def memory_owner(self) -> str:
        return f"user:{self.person}" if self.chat else self.person


async def add_link(db: Connection, visitor: Visitor) -> str:
    """Return a new link's code. The person's earlier links lapse."""
    await db.execute(delete(sessions).filter_by(person=visitor.person, is_link=True))
    return await _add(db, visitor, is_link=True)


async def redeem(db: Connection, code: str) -> str | None:
    """Use a link up, and return the token of a new session. Of two who try at once, one gets None."""
    row = (await db.execute(delete(sessions).where(*_matches(code, True)).returning(*_VISITOR))).first()
    return await _add(db, Visitor(*row), is_link=False) if row else None


async def find(db: Connection, secret: str, *, is_link: bool = False) -> Visitor | None:
    row = (await db.execute(select(*_VISITOR).where(*_matches(secret, is_link)))).first()
    return Visitor(*row) if row else None


async def count(db: Connection, person: str) -> int:
    theirs = select(func.count()).select_from(sessions).filter_by(person=person, is_link=False)
    return await db.scalar(theirs.where(sessions.c.expires_at > time.time())) or 0


async def end(db: Connection, token: str) -> None:
    await db.execute(delete(sessions).filter_by(digest=_digest(token)))


async def end_all(db: Connection, person: str) -> None:
    """End a person's sessions, and their link if it is still unused."""
    await db.execute(delete(sessions).filter_by(person=person))


async def prune(db: Connection) -> None:
    await db.execute(delete(sessions).where(sessions.c.expires_at <= time.time()))


_VISITOR = sessions.c.person, sessions.c.name, sessions.c.username, sessions.c.language


async def _add(db: Connection, visitor: Visitor, *, is_link: bool) -> str:
    secret, expires_at = secrets.token_hex(20), time.time() + (LINK_SECONDS if is_link else SESSION_SECONDS)
    row = asdict(visitor) | {"digest": _digest(secret), "is_link": is_link, "expires_at": expires_at}
    await db.execute(insert(sessions), row)
    return secret


def _matches(secret: str, is_link: bool) -> list[ColumnElement[bool]]:
    return [sessions.c.digest == _digest(secret), sessions.c.is_link == is_link, sessions.c.expires_at > time.time()]


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
