"""Takes the "Intermediate answer:" lines out of a reply."""

import re

_DRESS = r"[ \t>#*_•-]{0,8}(?:\d{1,2}[.)][ *_]{0,4})?"
_LINE = re.compile(
    rf"^{_DRESS}(?:(?P<answer>intermediate answers?|中间答案)|follow[- ]up|追问)"
    r"(?: ?#?\d{1,2}| \([^)\n]{1,80}\))?[*_]{0,3} ?[:：](?:[*_]{1,3}(?=\s|$))?(?P<text>.*)",
    re.I,
)
_LABEL_START = re.compile(_DRESS)
_BULLET = re.compile(r"^ *(?:[*•-]|\d{1,2}[.)]) +")
# What sets the answer apart from the intermediate ones.
_DIVIDER = re.compile(
    r"\A(?:[*_-]{3,}\n+)?(?:[#* ]{0,6}final answer(?:[*]{0,2}:(?:[*]{2}(?=\s))?|[*]{0,2}\n)\s*)?", re.I
)


def split_reply(reply: str, *, finished: bool = True) -> tuple[list[str], str]:
    """The intermediate answers, and the rest. An unfinished reply's last line waits while it may be one."""
    answers: list[str] = []
    rest, in_code, opening, under_label = [], False, True, False
    lines = reply.split("\n")
    unfinished = "" if finished else lines.pop()
    for line in lines:
        in_code ^= line.lstrip().startswith("```")
        match = None if in_code else _LINE.match(line)
        if match and match["answer"]:
            answers.append(match["text"].strip())
            under_label = not answers[-1]
        # A label on a line of its own is followed by its answer, or by a list of them.
        elif under_label and line.strip() and (not answers[-1] or _BULLET.match(line)):
            answers.append(_BULLET.sub("", line).strip())
        # Some models repeat the follow-up above its answer. Further down, such a line is the answer's own.
        elif not (match and opening):
            rest.append(line)
            opening &= not line.strip()
            under_label = False
    if not (under_label or (opening and _LINE.match(unfinished)) or _may_become_answer(unfinished)):
        rest.append(unfinished)
    text = "\n".join(rest).strip()
    return list(filter(None, answers)), _DIVIDER.sub("", text) if answers else text


def _may_become_answer(line: str) -> bool:
    start = _LABEL_START.sub("", line[:40], count=1).casefold()
    return any(start.startswith(label) or label.startswith(start) for label in ("intermediate answer", "中间答案"))
