"""Separates a reasoning model's inline thinking from its reply."""

import re

_OPENERS = ("<think>", "<thinking>")
# Between backticks, the tag is being quoted.
_CLOSER = re.compile(r"(?<!`)</think(?:ing)?>|</think(?:ing)?>(?=[^`])")


def visible(raw: str, *, already_open: bool = False) -> str:
    """The reply so far without its thinking. `already_open`: the chat template wrote the opening tag."""
    raw = raw.lstrip()
    closer = _CLOSER.search(raw)
    # An opening tag later in the text is the subject of the answer, not thinking.
    if closer and raw.find("<think", 0, closer.start()) <= 0:
        return raw[closer.end() :].lstrip()
    if already_open or any(raw.startswith(opener) or opener.startswith(raw) for opener in _OPENERS):
        return ""
    return raw


def lacks_opener(raw: str) -> bool:
    return not raw.lstrip().startswith("<") and visible(raw) != raw.lstrip()
