"""Takes the "Intermediate answer:" lines out of a reply."""

import re

_DRESS = r"[ \t>#*_•-]{0,8}(?:\d{1,2}[.)][ *_]{0,4})?"
_LINE = re.compile(
    rf"^{_DRESS}(?:(?P<answer>intermediate answers?|中间答案)|follow[- ]up|追问)"
    r"(?: ?#?\d{1,2}| \([^)\n]{1,80}\))?[*_]{0,3} ?[:：](?:[*_]{1,3}(?=\s))?(?P<text>.*)",
    re.I,
)
_LABEL_START = re.compile(_DRESS)


def split_reply(reply: str, *, finished: bool = True) -> tuple[list[str], str]:
    """The intermediate answers, and the rest. An unfinished reply's last line waits while it may be one."""
    answers, rest, in_code, opening = [], [], False, True
    lines = reply.split("\n")
    if not finished and _may_become_answer(lines[-1]):
        lines.pop()
    for line in lines:
        in_code ^= line.lstrip().startswith("```")
        match = None if in_code else _LINE.match(line)
        if match and match["answer"]:
            answers.append(match["text"].strip())
        # Some models repeat the follow-up above its answer. Further down, such a line is the answer's own.
        elif not (match and opening):
            rest.append(line)
            opening &= not line.strip()
    return list(filter(None, answers)), "\n".join(rest).strip()


def _may_become_answer(line: str) -> bool:
    start = _LABEL_START.sub("", line[:40], count=1).casefold()
    return any(start.startswith(label) or label.startswith(start) for label in ("intermediate answer", "中间答案"))
