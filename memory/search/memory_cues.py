"""Reads a message for what it could be asking of memory."""

import re

from askhop.core.terms import characters, terms

MAX_QUERY_TERMS = 200
# A Chinese character alone is weaker evidence than a pair.
CHARACTER_WEIGHT = 0.3

_TALKING = frozenset(terms("say talk discuss mention ask remember remind recall 说 聊 问"))
# Words of courtesy and words for talking say nothing of what is asked about.
_CHATTER = _TALKING.union(
    terms(
        """hi hello hey bye goodbye thanks thx cheers please sorry welcome ok okay yes yeah yep no nope not sure right
        fine good great nice cool awesome perfect wow oh ah hmm lol haha well much lot really get see up go tell
        morning afternoon evening night later again"""
    )
)
# Whatever the verb, "we", or "I" and "you" in the past, are the people in the conversation.
_OURSELVES = re.compile(
    r"\b(?:we|our|us)\b|\bwhat (?:was|got) \w+ed\b|\b(?:did|had|have|was|were)(?:n['’]t)? (?:i|you)\b"
    r"|\b(?:i|you) (?:\w+ed|told|gave|sent|wrote|chose|made|found|showed|had|was|were)\b|我们|咱|[我你].{0,12}[了过]",
    re.IGNORECASE,
)
_CHINESE_CHATTER = frozenset("的了是在我你您他她它们这那哪个什么怎样吗呢吧啊呀哦嗯哈好谢请不有没和也都就很说聊问过一")


def extract_query_terms(text: str) -> dict[str, float]:
    """The terms worth looking for, and how much each counts. Small talk has none."""
    found = dict.fromkeys(characters(text), CHARACTER_WEIGHT) | dict.fromkeys(terms(text), 1.0)
    meant = [term for term in found if term not in _CHATTER and not _CHINESE_CHATTER.issuperset(term)]
    # After a long paste, the question comes last.
    return {term: found[term] for term in meant[-MAX_QUERY_TERMS:]}


def is_about_conversation(text: str) -> bool:
    """Tells "What did we decide today?" from "How are you today?"."""
    return bool(_OURSELVES.search(text)) or not _TALKING.isdisjoint(terms(text) + characters(text))
