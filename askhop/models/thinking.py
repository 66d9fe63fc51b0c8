"""This module separates the thinking that a reasoning model writes inline from its answer."""

import re

_OPENERS = ("<think>", "<thinking>", "<thought>")
# Between backticks, the tag is being quoted.
_CLOSER = re.compile(r"</(?:think|thinking|thought)>(?:(?<!`</think>)(?<!`</thinking>)(?<!`</thought>)|(?=[^`]))")


def strip_thinking(raw: str, *, already_open: bool = False) -> str:
    """Return a reply without the thinking that it starts with. Tags anywhere else are a part of the answer.

    `already_open` says that the server's chat template writes the opening tag, so that the reply lacks it.
    """
    raw = raw.lstrip()
    if not (already_open or raw.startswith(_OPENERS)):
        return raw
    closer = _CLOSER.search(raw)
    return raw[closer.end() :].lstrip() if closer else ""


def may_become_opener(raw: str) -> bool:
    """Return whether all that has arrived could be the start of an opening tag."""
    return any(opener.startswith(raw.lstrip()) for opener in _OPENERS)


def has_closer(raw: str) -> bool:
    return bool(_CLOSER.search(raw))


def may_lack_opener(raw: str) -> bool:
    """Return whether a reply has a closing tag that nothing opened, other than as a word amid a sentence."""
    closer = _CLOSER.search(raw)
    if not closer or any(opener in raw[: closer.start()] for opener in _OPENERS):
        return False
    return not raw[: closer.start()].endswith(" ") or raw[closer.end() :].startswith("\n")
