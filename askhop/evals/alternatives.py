"""Which side a reply takes on a question that offers two, such as "Which is older, A or B?"."""

import re

import regex

from askhop.core.terms import STOP_WORDS, terms
from askhop.evals.normal import tokenize

_OR = r",? or |还是|或者?"
_AND = r" and |和|与"
_WHICH = re.compile(r"^(?:between|of|out of)\b|, (?:which|who)\b|哪|谁", re.I)
_NAME = r"\p{Lu}[\w'.-]*(?: (?:(?:of|the|de|van|von|and|&) )*[\p{Lu}\d][\w'.-]*)*"
_CLAUSE = re.compile(r"[,;:。\n]| (?=(?:while|whereas|but|because)\b)|而|但")
_BOTH = re.compile(r"(?:GOLD|RIVAL) (?:and|or|nor|和|与|或|还 是) (?:GOLD|RIVAL)")
_DENIAL = re.compile(r"\b(?:not|neither|不 是)\b")
_COMPARISON = re.compile(r"\b(?:than|before|比)\b")


def find_alternative(gold: str, question: str) -> list[str]:
    """The words of the alternative that the question sets against `gold`, if it sets one."""
    own = tokenize(gold)
    for joint in re.finditer(f"{_OR}|{_AND}" if _WHICH.search(question) else _OR, question):
        left = re.split("[,:?]", question[: joint.start()])[-1]
        right = re.split("[,:?]", question[joint.end() :])[0]
        if (set(own) <= set(tokenize(left))) == (is_right := set(own) <= set(tokenize(right))):
            continue
        # The rival is the name next to the joint, or else as many words as the gold answer has.
        if is_right:
            name = regex.search(rf"{_NAME}$", left)
            words = tokenize(name[0]) if name else tokenize(left)[-len(own) :]
        else:
            name = regex.match(rf"(?:the )?{_NAME}", right)
            words = tokenize(name[0]) if name else tokenize(right)[: len(own)]
        return [word for word in words if word not in own and word not in STOP_WORDS]
    return []


def is_chosen(gold: str, rival: list[str], question: str, said: str) -> bool:
    """The pick is the subject of the clause that speaks most directly to the question."""
    asked = set(terms(question)) - set(terms(f"{gold} {' '.join(rival)}"))
    any_rival = "|".join(map(re.escape, rival))
    weights = {"GOLD": -1, "RIVAL": -1}
    for part in _CLAUSE.split(said):
        marked = re.sub(rf"\b{re.escape(' '.join(tokenize(gold)))}\b", "GOLD", " ".join(tokenize(part)))
        marked = re.sub(rf"\b(?:{any_rival})(?: (?:(?:of|and) )?(?:{any_rival}))*\b", "RIVAL", marked)
        for clause in _BOTH.sub("", marked).split(" and "):
            subject, *compared = _COMPARISON.split(clause)
            sides = re.findall("GOLD|RIVAL", subject)
            if len(set(sides)) != 1:
                continue
            if _DENIAL.search(clause) and not _DENIAL.search(" ".join(tokenize(question))):
                continue
            shared = asked & set(terms(re.sub(r"(?<=[^ -~]) (?=[^ -~])", "", clause)))
            is_outright = compared or clause == sides[0]
            weights[sides[0]] = max(weights[sides[0]], len(asked) + 1 if is_outright else len(shared))
    return weights["GOLD"] > weights["RIVAL"]
