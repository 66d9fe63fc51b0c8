"""This module judges a reply against a gold answer and its aliases, by rule and with no model.

Case, accents, articles, punctuation, citation marks and Markdown are ignored, Chinese is compared by character, and a
date equals the same date written another way. Questions, echoes of the question and sentences that decline to answer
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
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

import regex

from askhop.core.citations import CITATION
from askhop.core.markdown import find_links, to_plain_text
from askhop.core.sentences import split_sentences
from askhop.core.terms import STOP_WORDS, terms
from strategies.evidence.numbers import parse_digits, parse_number_words

MAX_WORDS = 60
LIST_ITEMS = 4

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    r"(?P<m>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|(?:nov|dec)(?:ember)?)\b\.?"
)
_DAY, _DATE_YEAR = r"(?P<d>[0-3]?\d)(?:st|nd|rd|th)?\b", r"(?P<y>\d{4})\b"
_DATES = [
    re.compile(rf"\b{form}", re.I | re.A)
    for form in (
        r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)\b(?: 00:00:00)?",
        r"(?P<y>\d{4}) ?年 ?(?P<m>\d\d?) ?月(?: ?(?P<d>\d\d?) ?[日号])?",
        rf"(?P<m>0?\d|1[0-2])/{_DAY}/{_DATE_YEAR}",
        rf"{_DAY}[./](?P<m>\d\d?)[./]{_DATE_YEAR}",
        rf"{_DAY}[ -](?:of )?{_MONTH}(?:,?[ -]{_DATE_YEAR})?",
        rf"{_MONTH} {_DAY}(?:,? {_DATE_YEAR})?",
        rf"{_MONTH},? (?:of )?{_DATE_YEAR}",
    )
]
_NUMBER = re.compile(
    r"(?<![\w.])(?P<minus>(?<!\))-)?[$€£¥]?(?P<size>(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?"
    r"(?: ?(?:thousand|[mb]illion|trillion|万亿|万|亿))?)(?:/(?P<parts>[1-9]\d*))?",
    re.A,
)
_TOKEN = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|\d+\.\d+|[^\W_\p{Han}\p{Hiragana}\p{Katakana}]+[+#]*")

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
_QUANTITY = re.compile(
    rf"{_NUMBER.pattern} ?(?:%|[a-z]+(?<!\ds)(?<!\d[snrt][tdh])(?: [a-z]+)?|[^ -~]{{1,2}})?\.?", re.A
)
_YEAR = re.compile(r"(?<![\d$,.])(?:1\d|20)\d\d(?!\d|[,.]\d)")
_WHEN = re.compile(rf"\b(?:in|on|of|since|the) +{_YEAR.pattern}(?= *(?:$|[.,;]|m\d|census))|\d{{4}} ?(?:年|(?=m\d))")
_EXPLANATION = re.compile(r"(?<=\w)(?: \(|,? (?:because|since|after|including|consisting|made up|of which)\b|,因为)")
_HEDGE = re.compile(r"\d(?: ?\w+)?,? or (?:maybe )?\$?\d|(?<!from )\b\d+ to \d|\d ?或|(?:\d, (?:and )?\$?[\d.]*){2}\d")

_OR = r",? or |还是|或者?"
_AND = r" and |和|与"
_WHICH = re.compile(r"^(?:between|of|out of)\b|, (?:which|who)\b|哪|谁", re.I)
_NAME = r"\p{Lu}[\w'.-]*(?: (?:(?:of|the|de|van|von|and|&) )*[\p{Lu}\d][\w'.-]*)*"
_CLAUSE = re.compile(r"[,;:。\n]| (?=(?:while|whereas|but|because)\b)|而|但")
_BOTH = re.compile(r"(?:GOLD|RIVAL) (?:and|or|nor|和|与|或|还 是) (?:GOLD|RIVAL)")
_DENIAL = re.compile(r"\b(?:not|neither|不 是)\b")
_COMPARISON = re.compile(r"\b(?:than|before|比)\b")


@dataclass(frozen=True)
class Score:
    """A Score says whether a reply is right, and how far its words overlap the gold answer's."""

    right: bool
    f1: float


def score(question: str, reply: str, gold: Iterable[str]) -> Score:
    """Score a reply against the gold answer and each of its aliases, and return the best."""
    question, text = _normalize_text(question), _normalize_text(reply)
    # A lone option, as in "(B) pike", is an answer and no echo.
    echoes = {sentence for sentence in split_sentences(question) if not _OPTION.match(sentence)}
    said = [sentence for sentence in split_sentences(text) if not sentence.endswith("?") and sentence not in echoes]
    *working, stated = _MARK.split("\n".join(said))
    is_marked = bool(working and stated.strip())
    if is_marked:
        said = split_sentences(stated)
        said = said if _BULLET.match(said[0]) else said[:1]
    said = list(filter(None, map(_strip_refusal, said)))
    scores = [_score_against(question, said, _normalize_text(answer) or answer, is_marked) for answer in gold]
    return Score(any(s.right for s in scores), max(s.f1 for s in scores))


def _strip_refusal(sentence: str) -> str:
    """Drop the clauses that decline to answer. Of "I am not sure, but it was Bergen", the guess stays."""
    return "".join(part for part in re.split(r"(?<=\bbut )|(?<=但)", sentence) if not _DECLINES.search(part))


def _score_against(question: str, said: list[str], gold: str, is_marked: bool) -> Score:
    options = dict(_OPTION.findall(question))
    gold = re.sub(r"^(-?\d+),(\d\d?)$", r"\1.\2", gold)
    if len(_split_words(gold)) <= 2 and (verdict := _find_yes_or_no([gold])) is not None:
        right = _find_yes_or_no(said) == verdict
    elif re.fullmatch(r"\([A-Z]\)", gold) or gold in options:
        right = _find_choice(said, options) == {gold.strip("()")}
    elif _is_quantity(gold) and not _asks_for_a_year(question, gold):
        right = _find_final_number(question, said, is_marked) == _find_values(gold)[0]
    else:
        judged = _select_judged_text(said)
        if rival := _find_alternative(gold, question):
            right = _is_chosen(gold, rival, question, _SO.split("; ".join(judged))[-1])
        else:
            right = any(_asserts(sentence, gold) for sentence in judged)
        return Score(right, _f1(_split_words(" ".join(judged)), _split_words(gold)))
    return Score(right, float(right))


def _find_yes_or_no(said: list[str]) -> bool | None:
    found = {
        bool(match["yes"] or match["opening"])
        for sentence in said[:1] + said[-1:]
        for match in _VERDICT.finditer(sentence)
    }
    is_torn = re.search(r"\byes,? (?:and|or) no\b", " ".join(said), re.I)
    return found.pop() if len(found) == 1 and not is_torn else None


def _find_choice(said: list[str], options: dict[str, str]) -> set[str]:
    """Return the options that the conclusion names, or else those that the whole reply names."""
    for part in (_find_conclusion(said), said):
        if letters := {(a or b).upper() for sentence in part for a, b in _LETTER.findall(sentence)}:
            return letters
        if letters := {letter for letter, text in options.items() if any(_contains(s, text) for s in part)}:
            return letters
    return set()


def _is_quantity(gold: str) -> bool:
    is_word = len(_split_words(gold)) == 1 and gold.isalpha() and _find_values(gold)
    return bool(is_word or _QUANTITY.fullmatch(gold))


def _asks_for_a_year(question: str, gold: str) -> bool:
    return bool(_YEAR.match(gold)) and not re.search(r"how (?:m|l|f)|\d *[-+*/x×] *\d|total|多少|几", question, re.I)


def _find_final_number(question: str, said: list[str], is_marked: bool) -> Decimal | None:
    parts = [_WHEN.sub("", part) for sentence in said for part in _SO.split(sentence)]
    if said and _QUANTITY.fullmatch(said[0]) and not any(_QUANTITY.fullmatch(other) for other in said[1:]):
        parts = parts[:1]  # The bare answer comes first, and its working after.
    numbered = [part for part in parts if _NUMBER.search(part)] or [part for part in parts if _find_values(part)]
    if not numbered or _HEDGE.search(numbered[-1]):
        return None
    claim = _EXPLANATION.split(numbered[-1])[0]
    working, _, result = (claim if _find_values(claim) else numbered[-1]).rpartition("=")
    if not (found := _find_values(result)):
        return None
    new = [value for value in found if value not in _find_values(question)]
    return found[0] if working or is_marked or not new else new[-1]


def _select_judged_text(said: list[str]) -> list[str]:
    if sum(bool(_BULLET.match(sentence)) for sentence in said) > 1:
        said = [sentence for sentence in said if not _BULLET.match(sentence)]
    # A second sentence may finish the first, but not go on guessing.
    opening = said[:1] if len(said) > 1 and _is_another_guess(said[0], said[1]) else said[:2]
    judged = dict.fromkeys([*opening, *_find_conclusion(said)])
    return [" ".join(sentence.split()[:MAX_WORDS])[: MAX_WORDS * 8] for sentence in judged]


def _is_another_guess(first: str, second: str) -> bool:
    return len(_split_words(first)) <= 2 or bool(re.match(r"or\b|maybe|perhaps|it (?:could|might|may)", second, re.I))


def _find_conclusion(said: list[str]) -> list[str]:
    return [sentence for sentence in said[-1:] if _SO.search(sentence)]


def _asserts(sentence: str, gold: str) -> bool:
    words, wanted = " ".join(_split_words(sentence)), re.escape(" ".join(_split_words(gold)))
    if not wanted:
        return gold in sentence
    if not re.search(rf"(?<!\S)(?<!\bnot )(?<!\bnot in )(?<!\bor )(?<!或 ){wanted}s?(?!\S)(?! or\b| 或)", words):
        return False
    return not _is_one_of_many(sentence, gold)


def _is_one_of_many(sentence: str, gold: str) -> bool:
    length = len(_split_words(gold))
    bare_names = re.findall(rf"(?:[A-Z]\w+ ){{{length + LIST_ITEMS},}}[A-Z]\w+", sentence)
    alternatives = re.findall(r"(?:[^,]{1,25}, )+[^,]{1,25},? or ", sentence)
    # The first of a list is one guess like any other, as in "Ely, White Pine, Nevada, USA".
    later = [item for item in re.split(r"[,;、/]| and ", sentence) if item.strip()][1:]
    is_list = sum(len(_split_words(item)) <= length + 1 for item in later) >= LIST_ITEMS - 1
    return any(_contains(part, gold) for part in bare_names + alternatives + (later if is_list else []))


def _contains(text: str, part: str) -> bool:
    return f" {' '.join(_split_words(part))} " in f" {' '.join(_split_words(text))} "


def _f1(said: list[str], gold: list[str]) -> float:
    shared = (Counter(said) & Counter(gold)).total()
    return 2 * shared / (len(said) + len(gold)) if shared else 0.0


def _find_alternative(gold: str, question: str) -> list[str]:
    """Return the words of the alternative that a question such as "A or B?" sets against `gold`, if any."""
    own = _split_words(gold)
    for joint in re.finditer(f"{_OR}|{_AND}" if _WHICH.search(question) else _OR, question):
        left = re.split("[,:?]", question[: joint.start()])[-1]
        right = re.split("[,:?]", question[joint.end() :])[0]
        is_left, is_right = set(own) <= set(_split_words(left)), set(own) <= set(_split_words(right))
        if is_left == is_right:
            continue
        # The rival is the name next to the joint, or else as many words as the gold answer has.
        if is_right:
            name = regex.search(rf"{_NAME}$", left)
            words = _split_words(name[0]) if name else _split_words(left)[-len(own) :]
        else:
            name = regex.match(rf"(?:the )?{_NAME}", right)
            words = _split_words(name[0]) if name else _split_words(right)[: len(own)]
        return [word for word in words if word not in own and word not in STOP_WORDS]
    return []


def _is_chosen(gold: str, rival: list[str], question: str, said: str) -> bool:
    """Say whether the reply picks `gold`. Its pick is the subject of the clause that best matches the question."""
    asked = set(terms(question)) - set(terms(f"{gold} {' '.join(rival)}"))
    any_rival = "|".join(map(re.escape, rival))
    weights = {"GOLD": -1, "RIVAL": -1}
    for part in _CLAUSE.split(said):
        marked = re.sub(rf"\b{re.escape(' '.join(_split_words(gold)))}\b", "GOLD", " ".join(_split_words(part)))
        marked = re.sub(rf"\b(?:{any_rival})(?: (?:(?:of|and) )?(?:{any_rival}))*\b", "RIVAL", marked)
        for clause in _BOTH.sub("", marked).split(" and "):
            subject, *compared = _COMPARISON.split(clause)
            sides = re.findall("GOLD|RIVAL", subject)
            if len(set(sides)) != 1:
                continue
            if _DENIAL.search(clause) and not _DENIAL.search(" ".join(_split_words(question))):
                continue
            shared = asked & set(terms(re.sub(r"(?<=[^ -~]) (?=[^ -~])", "", clause)))
            is_outright = compared or clause == sides[0]
            weights[sides[0]] = max(weights[sides[0]], len(asked) + 1 if is_outright else len(shared))
    return weights["GOLD"] > weights["RIVAL"]


def _normalize_text(text: str) -> str:
    """Remove citation marks, Markdown and LaTeX, and write each date as "1852 m6 d25"."""
    text = re.sub("[！？]", r"\g<0>\n", CITATION.sub("", text))
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'")
    for link in find_links(text):
        text = text.replace(link.written, to_plain_text(link.written))
    text = re.sub(r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}", r"\nAnswer: \1\n", text)
    text = re.sub(r"\\d?frac\{(\d+)\}\{(\d+)\}", r"\1/\2", text)
    text = re.sub(r"^ *[*+•] ", "- ", text, flags=re.M)
    text = re.sub(r"\\[a-z]+|\\[][()]?|(?<!\d)\*|\*(?!\d)|[_`{}]|^[#>]+ ", "", text, flags=re.M)
    for form in _DATES:
        text = form.sub(_normalize_date, text)
    return text.strip()


def _normalize_date(match: re.Match[str]) -> str:
    month, day = match["m"].lower(), match.groupdict().get("d")
    number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
    return f" {match['y'] or ''} m{number}{f' d{int(day)}' if day else ''} "


def _split_words(text: str) -> list[str]:
    """Split a text into words without case, accents, articles or punctuation. Chinese goes by character.

    Search terms would not do here: they are stemmed, and leave out words such as "or" and "than".
    """
    text = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold().replace("&", " and ")))
    text = re.sub(r"(?<=\d),(?=\d{3})|'s\b|(?<=\b[a-z])\.(?=[a-z]\b)", "", text).replace("n't", " not")
    text = re.sub(r"(?<=\d) to (?=\d)", "-", text)
    found: list[str] = _TOKEN.findall(text.translate(str.maketrans("øłđı", "oldi")))
    return [token for token in found if token not in ("a", "an", "the")] or found


def _find_values(text: str) -> list[Decimal]:
    """Return a text's numbers in digits, in order and with their signs, or else its numbers in words."""
    return [
        parse_digits(number["size"])[0] * (-1 if number["minus"] else 1) / int(number["parts"] or 1)
        for number in _NUMBER.finditer(text)
    ] or parse_number_words(text)
