"""The people and invitations tables record who was let in from the chat, and the one-time codes that let them in."""

import hashlib
import secrets
import time
from dataclasses import dataclass

from sqlalchemy import bindparam, delete, insert, literal_column, select, union_all, update

from memory.database import Connection
from memory.schema import conversations, invitations, people, preferences, turns

INVITATION_SECONDS = 7 * 24 * 3600

_SENDER = union_all(
    select(literal_column("'preference'"), preferences.c.name, preferences.c.value).where(
        preferences.c.owner == bindparam("person")
    ),
    select(literal_column("'role'"), people.c.id, people.c.role).where(
        people.c.id.in_(bindparam("ids", expanding=True))
    ),
)


@dataclass(frozen=True)
class Person:
    id: str
    """This is a user's id or "@username", or a group's id."""
    name: str
    role: str
    """The role is "owner", "member" or "removed"."""


@dataclass(frozen=True)
class Sender:
    preferences: dict[str, str]
    roles: dict[str, str]
    """These are the roles of the person and of their group, by id."""


async def get_role(db: Connection, person: str) -> str | None:
    return (await db.execute(select(people.c.role).where(people.c.id == person))).scalar()


async def load_sender(db: Connection, person: str, ids: list[str]) -> Sender:
    """Load what every message needs of its sender, in one statement. `ids` are all that may have been let in."""
    sender = Sender({}, {})
    for kind, key, value in await db.execute(_SENDER, {"person": person, "ids": ids}):
        (sender.roles if kind == "role" else sender.preferences)[key] = value
    return sender


async def list_all(db: Connection) -> list[Person]:
    return [Person(**row) for row in (await db.execute(select(people).order_by(people.c.name))).mappings()]


async def move(db: Connection, old: str, new: str) -> None:
    if not await get_role(db, new):
        await db.execute(update(people).filter_by(id=old).values(id=new))


async def has_owner(db: Connection) -> bool:
    return await db.scalar(select(people.c.id).where(people.c.role == "owner")) is not None


async def find_owner(db: Connection, username: str) -> str | None:
    """Return the id of the owner whom the settings list under a name, or else of the one who was invited."""
    listed: str | None = await db.scalar(select(preferences.c.owner).filter_by(name="owner_as", value=username))
    invited: str | None = await db.scalar(select(people.c.id).filter_by(role="owner"))
    return listed or invited


async def forget_owner_names(db: Connection) -> None:
    await db.execute(delete(preferences).filter_by(name="owner_as"))


async def find_language(db: Connection, person: str) -> str:
    """Return the language that a person has chosen, or else that of their last question in private."""
    own = select(conversations.c.id).filter_by(memory_owner=f"user:{person}")
    latest = own.order_by(conversations.c.updated_at.desc()).limit(1).scalar_subquery()
    spoken = select(turns.c.language).filter_by(conversation_id=latest).order_by(turns.c.id.desc()).limit(1)
    chosen = select(preferences.c.value).filter_by(owner=person, name="language")
    return await db.scalar(chosen) or await db.scalar(spoken) or "en"


async def admit(db: Connection, person: str, name: str, role: str) -> None:
    await remove(db, person)
    await db.execute(insert(people).values(id=person, name=name, role=role))


async def remove(db: Connection, person: str) -> None:
    await db.execute(delete(people).where(people.c.id == person))


async def invite(db: Connection, role: str) -> str:
    """Make and return a new invitation code. Only its digest is stored."""
    code = secrets.token_urlsafe(18)
    await db.execute(insert(invitations).values(digest=_digest(code), role=role, made_at=time.time()))
    return code


async def redeem(db: Connection, code: str) -> str | None:
    """Use a code up, and give the role that it grants."""
    valid = invitations.c.digest == _digest(code), invitations.c.made_at > time.time() - INVITATION_SECONDS
    return (await db.execute(delete(invitations).where(*valid).returning(invitations.c.role))).scalar()


async def revoke_invitations(db: Connection, role: str) -> None:
    await db.execute(delete(invitations).where(invitations.c.role == role))


def _digest(code: str) -> str:
    return hashlib.sha256(code.encode()).hexdigest()
