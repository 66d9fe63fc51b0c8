"""This module judges a statement with no model.

The statement's names, its numbers and most of its words must stand in a few sentences of the sources.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import combinations

from askhop.core.language import find_sure_languages, is_translated
from askhop.core.records import ClaimVerdict, Passage, Source
from askhop.core.sentences import split_sentences
from strategies.evidence.numbers import Figure, find_figures, find_values
from strategies.evidence.statements import Statement
from strategies.evidence.words import find_content_words, find_names, find_words, match_words, split_plain_words

MAX_QUOTES = 4

_NO_FACT = re.compile(
    r"^(?:I|I'd|I'm|In my|You|If you|Let me|Please|Consider|Try|Hope|Unknown)\b"
    r"|\b(?:sources|passages|results) (?:do|did)(?: not|n't)|^(?:我|建议|希望|如果你|请)"
)
_NEGATION = re.compile(
    r"(?:\b(?:not(?! only)|never|no(?![,.])|cannot|nicht|nie|kein\w*|pas|jamais"
    r"|nunca|não|non(?!-)|niet|geen|inte|ikke|değil\w*|не|нет|لم|لن|ليست?|نیست|نبود|نشد)|n[’']t)\b"
    r"|不(?![仅但同久少过断管论到足如])[是能会]?|并非|没有|并未|从未|ない|なかった|ません|않|아니|नहीं",
    re.I,
)
# A search for a rumour finds the pages that debunk it, and they repeat its every word.
_DOUBT = re.compile(
    r"[?？؟]\W{0,4}$|\b(?:no (?:\w+ )?(?:evidence|proof)|(?:a|common|popular) myth|(?:is|are) (?:false|untrue|not true)"
    r"|(?:myth|rumou?rs?|den(?:y|ie[sd])) that|false(?:ly| claims?)|hoax|debunk\w*|misconception|fact.check\w*"
    r"|Gerücht|rumeur|bulo|фейк)\b|谣言|謠言|デマ(?![\u30a1-\u30fc])",
    re.I,
)
_ARITHMETIC = re.compile(
    r"\b(?:total|together|combined|sum|difference|than|later|earlier|apart|aged?|old|insgesamt|zusammen|всего)\b"
    r"|[=+×共比差]|合計|合计",
    re.I,
)
_NAME = r"(?P<name>[A-Z]\w+(?: [A-Z]\w+){0,3})"
_ROLES = (
    re.compile(rf"\b(?P<verb>[a-z]{{4,}})(?: in \d{{4}})? by {_NAME}"),
    re.compile(rf"{_NAME} (?P<verb>[a-z]{{3,}}ed|built|wrote|won|sang|drew|led)\b(?! by)"),
)


@dataclass(frozen=True)
class _Sentence:
    quote: Passage
    held: frozenset[str | Figure]
    """The statement's words and figures that the sentence has."""


def apply_rules(
    question: str, statement: Statement, passages: Sequence[Passage], outputs: Sequence[Passage] = ()
) -> tuple[ClaimVerdict, list[Passage]] | None:
    """Return a statement's verdict and the sentences that bear on it, or None if it does not look like a claim."""
    text = statement.text
    figures, names, words = find_figures(text), find_names(text, opening=False), find_content_words(text)
    looks_factual = (figures or names or words & find_words(question)) and not _NO_FACT.search(text)
    if not (statement.cites or statement.is_claim or looks_factual):
        return None
    if not (passages and (figures or words)):
        return None
    is_english = "en" in find_sure_languages(text)
    sentences = [
        _Sentence(
            quote, _find_held(f"{_describe_source(quote.source)} {quote.text}", words, names, figures, is_english)
        )
        for quote in _split(passages)
    ]
    # A program prints whatever it is told to, so only its figures count.
    sentences += [_Sentence(q, _find_held(q.text, set(), set(), figures, is_english)) for q in _split(outputs)]
    may_be_rumour = statement.is_claim and not _DOUBT.search(text)
    doubting = [s for s in sentences if may_be_rumour and _DOUBT.search(s.quote.text)]
    sentences = [sentence for sentence in sentences if sentence not in doubting]
    key_terms: set[str | Figure] = {*names, *figures}
    chosen = _cover(sentences, key_terms)
    quotes, held = [sentence.quote for sentence in chosen], {term for sentence in chosen for term in sentence.held}

    # The source need not repeat what the question gave, unless the statement adds nothing to that.
    asked = {*find_words(question), *find_figures(question)}
    added = {*words, *figures} - asked or {*words, *figures}
    # With no name or figure of its own, as in "Yes, she built it in 1999", it asserts those of the question.
    missing = (key_terms & added or key_terms) - held
    if _ARITHMETIC.search(text):
        missing -= _find_worked_out(figures, missing, quotes)
    if is_translated(text, " ".join(passage.text for passage in passages[:2])):
        if missing & figures:
            return "unsupported", quotes[:1]
        return ("supported", quotes) if held & added & key_terms and not missing else ("unchecked", [])
    share = len({*words, *figures} & (held | asked)) / len({*words, *figures})
    # That a page names its own subject confirms nothing.
    new = added - find_words(quotes[0].source.title if quotes else "") or added
    enough = share >= (0.5 if is_english else 0.3) if new & key_terms else 2 * len(new & held) >= len(new)
    if missing or not (enough and quotes):
        if nearer := [sentence for sentence in doubting if len(sentence.held) > max(len(held), 1)]:
            return "unsupported", [max(nearer, key=lambda sentence: len(sentence.held)).quote]
        return "unsupported", quotes[:1] if share >= 0.5 else []
    if opposite := _find_denial(text, words, quotes) or _find_other_agent(text, [s.quote for s in sentences]):
        return "contradicted", [opposite]
    return "supported", quotes


def bears_on(text: str, quotes: Sequence[Passage]) -> bool:
    """Tell whether quotes have anything to do with a statement, since a page can get a judge to quote any line."""
    quoted = " ".join(quote.text for quote in quotes)
    shared = match_words(find_words(text), find_words(quoted)) or find_values(text) & find_values(quoted)
    return bool(quotes and (shared or is_translated(text, quoted)))


def has_numbers_of(text: str, quotes: Sequence[Passage]) -> bool:
    """Tell whether the quotes have every figure of a statement."""
    values = find_values(" ".join(quote.text for quote in quotes))
    return all(figure.matches(values) for figure in find_figures(text))


def _split(passages: Sequence[Passage]) -> list[Passage]:
    return [replace(passage, text=sentence) for passage in passages for sentence in split_sentences(passage.text)]


def _describe_source(source: Source) -> str:
    """Return what a source's sentences may take for granted: the site's name, and a title that does not doubt."""
    host = source.url.partition("//")[2].partition("/")[0]
    return " ".join(
        [*split_plain_words(host), "" if "?" in source.title or _DOUBT.search(source.title) else source.title]
    )


def _find_held(
    sentence: str, words: set[str], names: set[str], figures: set[Figure], is_english: bool
) -> frozenset[str | Figure]:
    there, values = find_words(sentence), find_values(sentence) if figures else set()
    # English names do not inflect, and Niger is not Nigeria.
    found = match_words(words - names, there) | match_words(names, there, ending=0 if is_english else 2)
    return frozenset([*found, *(figure for figure in figures if figure.matches(values))])


def _cover(sentences: Sequence[_Sentence], key_terms: set[str | Figure]) -> list[_Sentence]:
    """Pick the few sentences that hold most between them. The first is the nearest, and the rest fill its gaps."""
    chosen, held = list[_Sentence](), set[str | Figure]()

    def gain(sentence: _Sentence) -> tuple[int, int]:
        new = sentence.held - held
        return len(new) + (3 if chosen else 1) * len(new & key_terms), len(sentence.held)

    while sentences and len(chosen) < MAX_QUOTES:
        best = max(sentences, key=gain)
        # One more plain word is no reason to quote one more sentence.
        if gain(best)[0] < (2 if chosen else 1):
            break
        chosen.append(best)
        held |= best.held
    return chosen


def _find_worked_out(figures: set[Figure], missing: set[str | Figure], quotes: Sequence[Passage]) -> set[Figure]:
    """Find the figures that are the sum of the others, or the sum, difference or product of two quoted numbers."""
    given = [max(figure.readings) for figure in figures - missing]
    operands = {*given, *(max(figure.readings) for quote in quotes for figure in find_figures(quote.text))} - {1}
    pairs = combinations(sorted(operands)[-12:], 2)
    results = {sum(given, Decimal()), *(result for a, b in pairs for result in (a + b, b - a, a * b))}
    return {figure for figure in figures if figure.matches(results)}


def _find_denial(text: str, words: set[str], quotes: Sequence[Passage]) -> Passage | None:
    """Find a sentence that affirms what the statement denies, or denies what it affirms."""
    nearest = quotes[0]
    if _NEGATION.search(text):
        affirmed = find_words(_NEGATION.sub(" ", text))
        is_same = 3 * len(match_words(affirmed, find_words(nearest.text))) >= 2 * len(affirmed)
        return nearest if is_same and not any(_NEGATION.search(quote.text) for quote in quotes) else None
    for negation in _NEGATION.finditer(nearest.text):
        following = map(find_words, split_plain_words(nearest.text[negation.end() :])[:3])
        if match_words(next(filter(None, following), set()), words):
            return nearest
    return None


def _find_other_agent(text: str, sentences: Sequence[Passage]) -> Passage | None:
    """Find a sentence that gives a role to another name than the statement does, if none agrees with it."""
    for verb, name in _find_roles(text):
        with_verb = [(quote, other) for quote in sentences for v, other in _find_roles(quote.text) if v == verb]
        together = (quote for quote in sentences if verb in quote.text and name & find_words(quote.text))
        if with_verb and not any(name & other for _, other in with_verb):
            # "Designed by A and B" names B in the same role. "Designed by A and opened by B" does not.
            is_shared = any(not any(name & other for _, other in _find_roles(quote.text)) for quote in together)
            if not is_shared:
                return with_verb[0][0]
    return None


def _find_roles(text: str) -> list[tuple[str, set[str]]]:
    """Find each verb with the words of the name that does it, as in "designed by Varga" and "Varga designed"."""
    roles = ((match["verb"], find_words(match["name"])) for pattern in _ROLES for match in pattern.finditer(text))
    return [(verb, name) for verb, name in roles if name]
