"""Judges a reply against a gold answer and its aliases, by rule and with no model.

Case, accents, articles, punctuation, citation marks and Markdown are ignored, Chinese is compared by character, and a
date equals the same date written another way. Questions, echoes of the question and sentences that decline to answer,
are left out. If the reply marks its answer ("The answer is", "Answer:"), only the last such answer is judged.

The gold answer's form picks the rule:

- Yes or no: the verdict that the reply states. One that it only implies does not count.
- An option such as (B): the one option that the reply names, by its letter or its text.
- A number, with or without a unit: the value of the reply's final number. Numbers from the question, years and
  trailing explanations are passed over.
- One side of "A or B?": the side that the reply picks. Naming both picks neither.
- Other text, years and dates: its whole words stand in a row in the first two sentences, or in a last one that
  concludes ("So ..."), within 60 words. They do not count after "not", beside "or", or late in a list of four.

F1 is the overlap of words between the gold answer and the judged sentences, so a right answer in a full sentence
has a low F1. For the first three forms it is 1 or 0.

The rules miss a paraphrase, a translation or a shortened name unless it is an alias, numbers in Chinese characters,
and a number stated in a sentence ahead of its working. They accept a right number in a wrong unit, and a right name
or year that is only mentioned in passing. They misread a comparison that is turned round: "B is younger than A".
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from askhop.core.sentences import split_sentences
from askhop.evals.alternatives import find_alternative, is_chosen
from askhop.evals.normal import NUMBER, find_values, normalize_text, tokenize

MAX_WORDS = 60
LIST_ITEMS = 4

_MARK = re.compile(r"\banswer(?: to [^.:\n]{1,40}?)?(?: is\b:?| would be\b| ?:)|答案(?:是|为|:):?|^#### ", re.I | re.M)
_SO = re.compile(r"(?:^|[,;] ?|and )(?:so|therefore|thus|hence|in conclusion)\b,?|所以|因此", re.I)
_DECLINES = re.compile(
    r"(?:n't|not) (?:\w+ly )?(?:know|say|mention|specify|provide|contain|sure|find|determine)\b"
    r"|\bno (?:information|idea|mention|way)\b|不知道|不确定|无法确定|没有提",
    re.I,
)
_VERDICT = re.compile(
    r"(?:^|[,:] ?| is |\bso )\W*(?:(?P<yes>yes|true|是的?|对的?)|no|false|不是的?|不对?|否)(?=$|[,.!;:。\"]| [-–—(]|—)"
    r"|^(?P<opening>yes)\b|^no (?=they|it|he|she|the)",
    re.I,
)
_BULLET = re.compile(r"(?:-|\d\d?[.)]) ")
_OPTION = re.compile(r"\(([A-Z])\) *([^\n]*?)(?= *\([A-Z]\)|$)", re.M)
_LETTER = re.compile(r"\(([A-Za-z])\)|(?:^|[Oo]ption |选项?)([A-Z])(?=$|[.):,。]| is\b| or\b)")
_QUANTITY = re.compile(rf"{NUMBER.pattern} ?(?:%|[a-z]+(?<!\ds)(?<!\d[snrt][tdh])(?: [a-z]+)?|[^ -~]{{1,2}})?\.?", re.A)
_YEAR = re.compile(r"(?<![\d$,.])(?:1\d|20)\d\d(?!\d|[,.]\d)")
_WHEN = re.compile(rf"\b(?:in|on|of|since|the) +{_YEAR.pattern}(?= *(?:$|[.,;]|m\d|census))|\d{{4}} ?(?:年|(?=m\d))")
_EXPLANATION = re.compile(r"(?<=\w)(?: \(|,? (?:because|since|after|including|consisting|made up|of which)\b|,因为)")
_HEDGE = re.compile(r"\d(?: ?\w+)?,? or (?:maybe )?\$?\d|(?<!from )\b\d+ to \d|\d ?或|(?:\d, (?:and )?\$?[\d.]*){2}\d")


@dataclass(frozen=True)
class Score:
    right: bool
    f1: float


def score(question: str, reply: str, gold: Iterable[str]) -> Score:
    """The best over the gold answer and its aliases."""
    question, text = normalize_text(question), normalize_text(reply)
    # A lone option, as in "(B) pike", is an answer and no echo.
    echoes = {sentence for sentence in split_sentences(question) if not _OPTION.match(sentence)}
    said = [sentence for sentence in split_sentences(text) if not sentence.endswith("?") and sentence not in echoes]
    *working, stated = _MARK.split("\n".join(said))
    if is_marked := bool(working and stated.strip()):
        said = split_sentences(stated)
        said = said if _BULLET.match(said[0]) else said[:1]
    said = [kept for sentence in said if (kept := _strip_refusal(sentence))]
    scores = [_score(question, said, normalize_text(answer) or answer, is_marked) for answer in gold]
    return Score(any(s.right for s in scores), max(s.f1 for s in scores))


def _strip_refusal(sentence: str) -> str:
    """Keeps the guess in "I am not sure, but it was Bergen"."""
    return "".join(part for part in re.split(r"(?<=\bbut )|(?<=但)", sentence) if not _DECLINES.search(part))


def _score(question: str, said: list[str], gold: str, is_marked: bool) -> Score:
    options = dict(_OPTION.findall(question))
    gold = re.sub(r"^(-?\d+),(\d\d?)$", r"\1.\2", gold)
    if len(tokenize(gold)) <= 2 and (verdict := _verdict([gold])) is not None:
        right = _verdict(said) == verdict
    elif re.fullmatch(r"\([A-Z]\)", gold) or gold in options:
        right = _find_choice(said, options) == {gold.strip("()")}
    elif _is_quantity(gold) and not _asks_for_a_year(question, gold):
        right = _find_final_number(question, said, is_marked) == find_values(gold)[0]
    else:
        judged = _select_judged_text(said)
        if rival := find_alternative(gold, question):
            right = is_chosen(gold, rival, question, _SO.split("; ".join(judged))[-1])
        else:
            right = any(_asserts(sentence, gold) for sentence in judged)
        return Score(right, _f1(tokenize(" ".join(judged)), tokenize(gold)))
    return Score(right, float(right))


def _verdict(said: list[str]) -> bool | None:
    found = {
        bool(match["yes"] or match["opening"])
        for sentence in said[:1] + said[-1:]
        for match in _VERDICT.finditer(sentence)
    }
    is_torn = re.search(r"\byes,? (?:and|or) no\b", " ".join(said), re.I)
    return found.pop() if len(found) == 1 and not is_torn else None


def _find_choice(said: list[str], options: dict[str, str]) -> set[str]:
    """The options in the conclusion, or failing one in the whole reply."""
    for part in (_find_conclusion(said), said):
        if letters := {(a or b).upper() for sentence in part for a, b in _LETTER.findall(sentence)}:
            return letters
        if letters := {letter for letter, text in options.items() if any(_contains(s, text) for s in part)}:
            return letters
    return set()


def _is_quantity(gold: str) -> bool:
    is_word = len(tokenize(gold)) == 1 and gold.isalpha() and find_values(gold)
    return bool(is_word or _QUANTITY.fullmatch(gold))


def _asks_for_a_year(question: str, gold: str) -> bool:
    return bool(_YEAR.match(gold)) and not re.search(r"how (?:m|l|f)|\d *[-+*/x×] *\d|total|多少|几", question, re.I)


def _find_final_number(question: str, said: list[str], is_marked: bool) -> Decimal | None:
    parts = [_WHEN.sub("", part) for sentence in said for part in _SO.split(sentence)]
    if said and _QUANTITY.fullmatch(said[0]) and not any(_QUANTITY.fullmatch(other) for other in said[1:]):
        parts = parts[:1]  # The bare answer comes first, and its working after.
    numbered = [part for part in parts if NUMBER.search(part)] or [part for part in parts if find_values(part)]
    if not numbered or _HEDGE.search(numbered[-1]):
        return None
    claim = _EXPLANATION.split(numbered[-1])[0]
    working, _, result = (claim if find_values(claim) else numbered[-1]).rpartition("=")
    if not (found := find_values(result)):
        return None
    new = [value for value in found if value not in find_values(question)]
    return found[0] if working or is_marked or not new else new[-1]


def _select_judged_text(said: list[str]) -> list[str]:
    if sum(bool(_BULLET.match(sentence)) for sentence in said) > 1:
        said = [sentence for sentence in said if not _BULLET.match(sentence)]
    # A second sentence may finish the first, but not go on guessing.
    opening = said[:1] if len(said) > 1 and _is_another_guess(said[0], said[1]) else said[:2]
    judged = dict.fromkeys([*opening, *_find_conclusion(said)])
    return [" ".join(sentence.split()[:MAX_WORDS])[: MAX_WORDS * 8] for sentence in judged]


def _is_another_guess(first: str, second: str) -> bool:
    return len(tokenize(first)) <= 2 or bool(re.match(r"or\b|maybe|perhaps|it (?:could|might|may)", second, re.I))


def _find_conclusion(said: list[str]) -> list[str]:
    return [sentence for sentence in said[-1:] if _SO.search(sentence)]


def _asserts(sentence: str, gold: str) -> bool:
    words, wanted = " ".join(tokenize(sentence)), re.escape(" ".join(tokenize(gold)))
    if not wanted:
        return gold in sentence
    if not re.search(rf"(?<!\S)(?<!\bnot )(?<!\bnot in )(?<!\bor )(?<!或 ){wanted}s?(?!\S)(?! or\b| 或)", words):
        return False
    return not _is_one_of_many(sentence, gold)


def _is_one_of_many(sentence: str, gold: str) -> bool:
    length = len(tokenize(gold))
    bare_names = re.findall(rf"(?:[A-Z]\w+ ){{{length + LIST_ITEMS},}}[A-Z]\w+", sentence)
    alternatives = re.findall(r"(?:[^,]{1,25}, )+[^,]{1,25},? or ", sentence)
    # The first of a list is one guess like any other, as in "Ely, White Pine, Nevada, USA".
    later = [item for item in re.split(r"[,;、/]| and ", sentence) if item.strip()][1:]
    is_list = sum(len(tokenize(item)) <= length + 1 for item in later) >= LIST_ITEMS - 1
    return any(_contains(part, gold) for part in bare_names + alternatives + (later if is_list else []))


def _contains(text: str, part: str) -> bool:
    return f" {' '.join(tokenize(part))} " in f" {' '.join(tokenize(text))} "


def _f1(said: list[str], gold: list[str]) -> float:
    shared = (Counter(said) & Counter(gold)).total()
    return 2 * shared / (len(said) + len(gold)) if shared else 0.0
