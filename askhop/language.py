"""Tells a question's language, which picks the search region and the edition of Wikipedia."""

import regex

_SCRIPTS = {
    "zh": r"\p{Han}",
    "ja": r"\p{Hiragana}\p{Katakana}",
    "ko": r"\p{Hangul}",
    "ru": r"\p{Cyrillic}",
    "ar": r"\p{Arabic}",
    "he": r"\p{Hebrew}",
    "el": r"\p{Greek}",
    "hi": r"\p{Devanagari}",
    "bn": r"\p{Bengali}",
    "ta": r"\p{Tamil}",
    "th": r"\p{Thai}",
}
# Languages that share a script with a larger one, and the letters that give them away.
_NEIGHBOURS = {"zh": ("ja", f"[{_SCRIPTS['ja']}]"), "ru": ("uk", "[єіїґ]"), "ar": ("fa", "[پچژگکی]")}

_FUNCTION_WORDS = {
    "en": "the a is are was were do does did of in to and for what who whom which when where why how this it",
    "es": "el la los las un una es son fue está de del en y por para que qué quién cuál cuándo dónde cómo "
    "cuánto cuántos cuántas",
    "fr": "le la les un une est sont a de du des en et dans pour que qui quel quelle quels quand où comment "
    "combien pourquoi",
    "de": "der die das den dem ein eine ist sind war hat wurde von in und für wer was wann wo wie warum "
    "welche welcher welches",
    "pt": "o a os um uma é são foi de do da em no na e para que quem qual quando onde como quanto quantos",
    "it": "il la le gli un una è sono ha di del della in e per che chi cosa qual quale quando dove come "
    "quanti perché",
    "nl": "de het een is zijn was heeft van in en voor wie wat welke wanneer waar waarom hoe hoeveel",
    "pl": "jest są był w z na i się kto co jaki jaka jakie który kiedy gdzie dlaczego jak ile czy",
    "tr": "bir bu ve için ne nedir kim kimdir hangi nerede neresidir neden nasıl kaç mi mı",
    "id": "yang adalah di dan dari untuk itu apa siapa kapan mana mengapa bagaimana berapa",
    "vi": "là của và có không ở được gì ai nào đâu sao bao nhiêu",
}

_NOT_PROSE = regex.compile(r"https?://[!-~]+|`[^`]*`")
_QUOTED = regex.compile(r'"[^"]{0,200}"|“[^”]{0,200}”|«[^»]{0,200}»|「[^」]{0,200}」|《[^》]{0,200}》')
_LATIN_WORD = regex.compile(r"\p{Latin}+")
_CHINESE_GRAMMAR = regex.compile("什么|什麼|多少|怎么|怎麼|意思|翻译|[谁誰哪吗嗎呢]")


def language_of(text: str, default: str = "en") -> str:
    """The ISO 639-1 code of the language that `text` is asked in, whatever names or quotations it holds."""
    prose = _NOT_PROSE.sub(" ", text[:2000])
    return _language(_QUOTED.sub(" ", prose), default) or _language(prose, default) or default


def _language(text: str, default: str) -> str:
    words = _LATIN_WORD.findall(text)
    # A capital marks a name, such as The Lord of the Rings, unless it starts the question.
    common = [word.lower() for i, word in enumerate(words) if i == 0 or word.islower() or text.isupper()]
    hits = {code: sum(word in own.split() for word in common) for code, own in _FUNCTION_WORDS.items()}
    latin = max(hits, key=lambda code: (hits[code], code == default))

    letters = {code: len(regex.findall(f"[{script}]", text)) for code, script in _SCRIPTS.items()}
    other = max(letters, key=lambda code: letters[code])
    if letters[other] < 2:
        return latin if hits[latin] else ""
    runs = regex.findall(f"[{''.join(_SCRIPTS.values())}]+", text)
    # One run of foreign letters is a name or a quoted word, unless it is as long as a clause.
    weight = max(len(runs), sum(letters.values()) / 3) + 4 * len(_CHINESE_GRAMMAR.findall(text))
    if hits[latin] and hits[latin] + len(common) / 2 > weight + 1:
        return latin
    neighbour, marks = _NEIGHBOURS.get(other, ("", ""))
    return neighbour if neighbour and regex.search(marks, text.lower()) else other
