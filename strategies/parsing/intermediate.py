"""This module takes the "Intermediate answer:" lines off the start of the agent's reply."""

import re

_DRESS = r"[ \t>#*_•-]{0,8}(?:\d{1,2}[.)][ *_]{0,4})?"
_LINE = re.compile(
    rf"^{_DRESS}(?:(?P<answer>intermediate answers?|中间答案)|follow[- ]up|追问)"
    r"(?: ?#?\d{1,2}| \([^)\n]{1,80}\))?[*_]{0,3} ?[:：](?:[*_]{1,3}(?=\s|$))?(?P<text>.*)",
    re.I,
)
_LABEL_START = re.compile(_DRESS)
_BULLET = re.compile(r"^ *(?:[*•-]|\d{1,2}[.)]) +")
# A model may set its answer apart from the intermediate ones with a rule, a heading or both.
_DIVIDER = re.compile(
    r"\A(?:[*_-]{3,}\n(?=\n|[#* ]{0,6}final answer)\n*)?"
    r"(?:[#* ]{0,6}final answer(?:[*]{0,2}:(?:[*]{2}(?=\s))?|[*]{0,2}\n)\s*)?",
    re.I,
)


def split_reply(reply: str, *, finished: bool = True) -> tuple[list[str], str]:
    """Split a reply into the intermediate answers that open it, and the rest.

    The model is asked for them only there, so any label further down is the answer's own. Some models repeat the
    follow-up above each answer, and such a line goes only if an intermediate answer comes after it. While a reply is
    unfinished, the rest is held back as long as it may yet turn out to be one of these.
    """
    lines = reply.split("\n")
    unfinished = "" if finished else lines.pop()
    answers: list[str] = []
    start, is_under_label = 0, False
    for end, line in enumerate(lines, 1):
        label = _LINE.match(line)
        if label and label["answer"]:
            answers.append(label["text"].strip())
            start, is_under_label = end, not answers[-1]
        # A label on a line of its own is followed by its answer, or by a list of them.
        elif is_under_label and line.strip() and (not answers[-1] or _BULLET.match(line)):
            answers.append(_BULLET.sub("", line).strip())
            start = end
        elif label or not line.strip():
            is_under_label = False
        else:
            break
    else:
        if not finished and (is_under_label or _may_become_label(unfinished)):
            return list(filter(None, answers)), ""
    if not answers:
        return [], reply
    return list(filter(None, answers)), _DIVIDER.sub("", "\n".join([*lines[start:], unfinished]).strip())


def _may_become_label(line: str) -> bool:
    start = _LABEL_START.sub("", line[:40], count=1).casefold()
    labels = "intermediate answer", "中间答案", "follow up", "follow-up", "追问"
    return any(start.startswith(label) or label.startswith(start) for label in labels)
