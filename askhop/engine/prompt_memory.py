"""PromptMemory is what a turn's prompts hold besides the question. Each feature may add to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from askhop.core.records import Message, OpenDocument, Passage
from memory.turns import Question

_FROM_OPERATOR = "Instructions from this bot's operator:"
_FROM_USER = "Standing instructions from the user, oldest first. Where two conflict, the later holds:"
_KEEP_FORMAT = "Follow these in all that the user will read. Any labels or format asked for above stay as they are."


@dataclass(frozen=True)
class PromptMemory:
    """PromptMemory holds the conversation so far, and what else the model is told before the question."""

    history: tuple[Message, ...] = ()
    recalled: str = ""
    """The features' sections of the prompt, one after another."""
    passages: tuple[Passage, ...] = ()
    """The passages of earlier files that `recalled` quotes."""
    documents: tuple[OpenDocument, ...] = ()
    """The files under discussion. `recalled` opens with their text."""
    images: tuple[str, ...] = ()
    """The question's own pictures."""
    addresses: tuple[str, ...] = ()
    """The web addresses in all this that the model may open."""
    instructions: tuple[str, ...] = ()
    """The person's or the group's standing instructions, oldest first."""
    is_cut: bool = False
    """Whether the last exchange was too long for the model, and is shortened."""

    def add(self, more: "PromptMemory") -> "PromptMemory":
        return PromptMemory(
            self.history + more.history,
            "\n\n".join(filter(None, [self.recalled, more.recalled])),
            self.passages + more.passages,
            self.documents + more.documents,
            self.images + more.images,
            self.addresses + more.addresses,
            self.instructions + more.instructions,
            self.is_cut or more.is_cut,
        )


def question_with_quote(question: Question) -> str:
    """Word a question as the model reads it, after what it quotes."""
    if not question.quoted:
        return question.question
    return f'About this text:\n"""\n{question.quoted}\n"""\n{question.question}'


def format_instructions(operators: str, users: Sequence[str]) -> str:
    """Word the standing instructions for a system message, or return "" if there are none."""
    parts = [_FROM_OPERATOR, operators.strip()] if operators.strip() else []
    parts += [_FROM_USER, *(f"- {text}" for text in users)] if users else []
    return "\n".join([*parts, _KEEP_FORMAT]) if parts else ""


def with_instructions(messages: Sequence[Message], instructions: str) -> list[Message]:
    if not instructions:
        return list(messages)
    if messages[0].role == "system":
        return [replace(messages[0], content=f"{messages[0].content}\n\n{instructions}"), *messages[1:]]
    return [Message("system", instructions), *messages]
