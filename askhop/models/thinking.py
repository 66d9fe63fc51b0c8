"""Separates a reasoning model's inline thinking from its reply."""

import re

_OPENERS = ("<think>", "<thinking>", "<thought>")
_OPENER = re.compile("<think|<thought")
# Between backticks, the tag is being quoted.
_CLOSER = re.compile(r"</(?:think|thinking|thought)>(?:(?<!`</think>)(?<!`</thinking>)(?<!`</thought>)|(?=[^`]))")


def strip_thinking(raw: str, *, already_open: bool = False) -> str:
    """The reply so far without its thinking. `already_open`: the chat template wrote the opening tag."""
    raw = raw.lstrip()
    closer = _CLOSER.search(raw)
    # An opening tag later in the text is the subject of the answer, not thinking.
    if closer and (_OPENER.match(raw) or not _OPENER.search(raw, 0, closer.start())):
        return raw[closer.end() :].lstrip()
    if already_open or any(raw.startswith(opener) or opener.startswith(raw) for opener in _OPENERS):
        return ""
    return raw


def has_thinking(raw: str) -> bool:
    return strip_thinking(raw) != raw.lstrip()


def lacks_opener(raw: str) -> bool:
    return not raw.lstrip().startswith("<") and has_thinking(raw)
