"""Tells a question or a request from a statement, by its marks and its opening."""

import re

_OPENINGS = (
    "why how what what's who whom whose which where when is are was were do does did can could would should "
    "explain tell show give list translate summarise summarize elaborate expand describe source sources "
    "qué quién cuál cuándo dónde cómo explica pourquoi comment qui quel quelle où explique "
    "warum wieso wie wer wann wo woher welche erkläre perché chi spiega quem onde "
    "почему зачем как что кто где когда откуда объясни расскажи neden nasıl لماذا كيف چرا"
)
_QUESTION = re.compile(
    rf"[?？؟¿](?!\w+=)|^\W*(?:(?:and|but|so|please|ok|por)\W+)*(?:{'|'.join(_OPENINGS.split())})\b"
    r"|为什么|為什麼|什么意思|怎么|怎麼|如何|多少|解释|解釋|[谁誰哪]|なぜ|どうして|[吗嗎呢か까]\W*$",
    re.I,
)


def is_question(text: str) -> bool:
    """It errs both ways, so a caller leaves the person the other choice."""
    return _QUESTION.search(text) is not None
