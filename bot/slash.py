"""This module reads a slash command as people type it."""

import re
from dataclasses import dataclass

# Telegram's own command entity ends at a hyphen, so "/self-ask" is read from the text.
_COMMAND = re.compile(r"/([a-z][\w-]{0,63}+)(?:@(\w++))?(?![/.]\w)[:,]?\s*(.*)", re.I | re.A | re.S)


@dataclass(frozen=True)
class Slash:
    name: str
    addressee: str
    """The bot named after an @, in lower case, or ""."""
    text: str


def parse_slash(text: str) -> Slash | None:
    """Return the command in a text, or None for ordinary text, which includes a path such as /etc/hosts."""
    match = _COMMAND.fullmatch(text.strip())
    return Slash(match[1].lower(), (match[2] or "").lower(), match[3].strip()) if match else None
