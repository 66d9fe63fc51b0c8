"""Keeps a question about someone's own file from going to a search service word for word."""

from collections.abc import Mapping
from typing import Any

from askhop.core.strings import fold_text
from askhop.features.memory.recollection import PromptMemory
from strategies.evidence.support import is_about

PRIVATE_QUESTION = (
    "Not sent: the question may be about the user's own file. Answer from the file, "
    "or search with a few general words of your own that give away nothing private."
)
# A shorter question, such as "yes" or a name, is part of many a query that the model wrote itself.
MIN_EMBEDDED_LENGTH = 12
_SERVICES = ("search", "wikipedia", "wolfram")


def leaks_question(tool: str, arguments: str | Mapping[str, Any], question: str, past: PromptMemory) -> bool:
    if tool not in _SERVICES or not past.has_documents:
        return False
    sent = arguments if isinstance(arguments, str) else " ".join(map(str, arguments.values()))
    asked, sent = fold_text(question), fold_text(sent)
    if not asked or not (asked in sent if len(asked) >= MIN_EMBEDDED_LENGTH else asked == sent):
        return False
    return bool(past.documents) or any(is_about(question, passage) for passage in past.passages)
