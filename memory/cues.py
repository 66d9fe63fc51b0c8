"""Reads a message for what it could be asking of memory."""

from memory.terms import characters, terms

MAX_TERMS = 200
# A Chinese character alone is weaker evidence than a pair.
CHARACTER_WEIGHT = 0.3

# Words of courtesy, and words for the act of asking. They say nothing of what is asked about.
_CHATTER = frozenset(
    terms(
        """hi hello hey bye goodbye thanks thank thx cheers please sorry welcome ok okay yes yeah yep no nope not sure
        right fine good great nice cool awesome perfect wow oh ah hmm lol haha well much lot really got see up going
        morning afternoon evening night later again tell told say said talk discuss mention ask remember remind recall"""
    )
)
_CHINESE_CHATTER = frozenset("的了是在我你您他她它们这那哪个什么怎样吗呢吧啊呀哦嗯哈好谢请不有没和也都就很说聊过一")


def cues(text: str) -> dict[str, float]:
    """The terms worth looking for, and how much each counts. Small talk has none."""
    found = dict.fromkeys(characters(text), CHARACTER_WEIGHT) | dict.fromkeys(terms(text), 1.0)
    meant = [term for term in found if term not in _CHATTER and not _CHINESE_CHATTER.issuperset(term)]
    return {term: found[term] for term in meant[-MAX_TERMS:]}
