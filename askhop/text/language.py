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
    "en": "the a is are was were do does did of in to and for what who whom which when where why how this it "
    "i you me can please",
    "es": "el la los las un una es son fue está de del en y por para que qué quién cuál cuándo dónde cómo "
    "cuánto cuántos cuántas",
    "fr": "le la les un une est sont a de du des en et dans pour que qui quel quelle quels quand où comment "
    "combien pourquoi",
    "de": "der die das den dem ein eine ist sind war hat wurde von in und für wer was wann wo wie warum "
    "welche welcher welches",
    "pt": "o a os um uma é são foi de do da em no na e para que quem qual quando onde como quanto quantos",
    "it": "il la le gli un una è sono ha di del della in e per che chi cosa qual quale quando dove come quanti perché",
    "nl": "de het een is zijn was heeft van in en voor wie wat welke wanneer waar waarom hoe hoeveel",
    "pl": "jest są był w z na i się kto co jaki jaka jakie który kiedy gdzie dlaczego jak ile czy",
    "tr": "bir bu ve için ne nedir kim kimdir hangi nerede neresidir neden nasıl kaç mi mı",
    "id": "yang adalah di dan dari untuk itu apa siapa kapan mana mengapa bagaimana berapa",
    "vi": "là của và có không ở được gì ai nào đâu sao bao nhiêu",
}

_NOT_PROSE = regex.compile(r"https?://[!-~]+|`[^`]*`")
_QUOTED = regex.compile(r'"[^"]{0,200}"|“[^”]{0,200}”|«[^»]{0,200}»|「[^」]{0,200}」|《[^》]{0,200}》')
# Capitalised words and the short ones between them, as in Lord of the Rings.
_NAME = regex.compile(r"\b\p{Lu}\p{LC}*(?:(?: \p{Ll}{1,3}){0,2} \p{Lu}\p{LC}*)*")
_OPENING_NAME = regex.compile(r"^[A-Z]\p{Latin}*(?: [A-Z]\p{Latin}*)+")
_FOREIGN_RUN = regex.compile(f"[{''.join(_SCRIPTS.values())}]+")
_CHINESE_QUESTION = regex.compile("什么|什麼|多少|怎么|怎麼|意思|翻译|[谁誰哪吗嗎呢]")


def language_of(text: str, default: str = "en") -> str:
    """The ISO 639-1 code of the language that `text` is asked in, whatever names or quotations it holds."""
    text = _NOT_PROSE.sub(" ", text[:2000].lower() if text.isupper() else text[:2000])
    frame = _NAME.sub(_unless_function_word, _QUOTED.sub(" ", text))
    words = regex.findall(r"\p{Latin}+", frame.lower())
    hits = {code: sum(word in own.split() for word in words) for code, own in _FUNCTION_WORDS.items()}
    latin = max(hits, key=lambda code: (hits[code], code == default))
    # A few letters of another script are a quoted word, unless they are what asks the question.
    foreign = len("".join(_FOREIGN_RUN.findall(frame))) / 2 + 4 * len(_CHINESE_QUESTION.findall(frame))
    if hits[latin] and 2 * hits[latin] + len(words) / 2 > foreign:
        return latin
    return _by_script(text) or default


def detect_query_language(query: str, question_language: str) -> str:
    """The language to search in. Keywords often show none, and then the question's holds, if its script is theirs."""
    script = next((code for code, (other, _) in _NEIGHBOURS.items() if other == question_language), question_language)
    is_translated = script in _SCRIPTS and not _FOREIGN_RUN.search(query)
    # Keywords open with a name more often than with a sentence's first word: "Los Angeles weather" is not Spanish.
    keywords = _OPENING_NAME.sub("", query)
    language = language_of(keywords, "en" if is_translated else question_language)
    # A few words may lack the letters that tell Japanese from Chinese, or Ukrainian from Russian.
    return question_language if language == script and not _CHINESE_QUESTION.search(query) else language


def _unless_function_word(name: regex.Match[str]) -> str:
    """The first word has a capital without being a name."""
    first = name[0].split()[0].lower()
    opens = not any(map(str.isalpha, name.string[: name.start()]))
    return first if opens and any(first in own.split() for own in _FUNCTION_WORDS.values()) else " "


def _by_script(text: str) -> str:
    letters = {code: len(regex.findall(f"[{script}]", text)) for code, script in _SCRIPTS.items()}
    code = max(letters, key=letters.__getitem__)
    # One letter among Latin ones is a symbol, such as π.
    if letters[code] < (2 if regex.search("[a-zA-Z0-9]", text) else 1):
        return ""
    neighbour, marks = _NEIGHBOURS.get(code, ("", ""))
    return neighbour if neighbour and regex.search(marks, text.lower()) else code
