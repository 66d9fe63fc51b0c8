"""Tells a question's language, which picks the search region and the edition of Wikipedia."""

import regex

from askhop.core.language_signs import FUNCTION_WORDS, count_signs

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

# Those that are written in the script of a larger one, and may show no letter of their own in a few words.
_WRITTEN_LIKE = {
    **{"ja": "zh", "fa": "ar", "ur": "ar", "mr": "hi", "ne": "hi"},
    **dict.fromkeys(["uk", "be", "bg", "sr", "mk", "kk"], "ru"),
}

_NOT_PROSE = regex.compile(r"https?://[!-~]+|`[^`]*`")
_QUOTED = regex.compile(r'"[^"]{0,200}"|“[^”]{0,200}”|«[^»]{0,200}»|「[^」]{0,200}」|《[^》]{0,200}》')
# Capitalised words and the short ones between them, as in Lord of the Rings.
_NAME = regex.compile(r"\b\p{Lu}\p{LC}*(?:(?: \p{Ll}{1,3}){0,2} \p{Lu}\p{LC}*)*")
_OPENING_NAME = regex.compile(r"^[A-Z]\p{Latin}*(?: [A-Z]\p{Latin}*)+")
_FOREIGN_RUN = regex.compile(f"[{''.join(_SCRIPTS.values())}]+")
_CHINESE_QUESTION = regex.compile("什么|什麼|多少|怎么|怎麼|意思|翻译|[谁誰哪吗嗎呢]")
_NOT_A_NEIGHBOUR = regex.compile(f"{_CHINESE_QUESTION.pattern}|[ыэё]")


def guess_language(text: str, default: str = "en") -> str:
    """The ISO 639-1 code of the language that `text` is asked in, whatever names or quotations it holds."""
    text = _NOT_PROSE.sub(" ", text[:2000].lower() if text.isupper() else text[:2000])
    frame = _NAME.sub(_unless_function_word, _QUOTED.sub(" ", text))
    words = regex.findall(r"\p{Latin}+", frame.lower())
    hits = count_signs(words)
    latin = max(FUNCTION_WORDS, key=lambda code: (hits[code], code == default))
    # A few letters of another script are a quoted word, unless they are what asks the question.
    foreign = len("".join(_FOREIGN_RUN.findall(frame))) / 2 + 4 * len(_CHINESE_QUESTION.findall(frame))
    if hits[latin] and 2 * hits[latin] + len(words) / 2 > foreign:
        return latin
    return _detect_by_script(text) or default


def detect_question_language(question: str, client_language: str) -> str:
    """Where a question's words leave its language open, that of the asker's app settles it."""
    code = regex.match(r"[a-z]{2,3}\b", client_language.lower())
    return _prefer_language(question, code[0] if code else "en")


def detect_query_language(query: str, question_language: str) -> str:
    """The language to search in. Keywords often show none, and then the question's holds."""
    # Keywords open with a name more often than with a sentence's first word: "Los Angeles weather" is not Spanish.
    return _prefer_language(_OPENING_NAME.sub("", query), question_language)


def _prefer_language(text: str, likely: str) -> str:
    """The likely language, unless the text shows another or is not in its script."""
    script = _WRITTEN_LIKE.get(likely, likely)
    language = guess_language(text, "en" if script in _SCRIPTS and not _FOREIGN_RUN.search(text) else likely)
    return likely if language == script and not _NOT_A_NEIGHBOUR.search(text) else language


def _unless_function_word(name: regex.Match[str]) -> str:
    """The first word has a capital without being a name."""
    first = name[0].split()[0].lower()
    opens = not any(map(str.isalpha, name.string[: name.start()]))
    return first if opens and any(first in own for own in FUNCTION_WORDS.values()) else " "


def _detect_by_script(text: str) -> str:
    letters = {code: len(regex.findall(f"[{script}]", text)) for code, script in _SCRIPTS.items()}
    code = max(letters, key=letters.__getitem__)
    # One letter among Latin ones is a symbol, such as π.
    if letters[code] < (2 if regex.search("[a-zA-Z0-9]", text) else 1):
        return ""
    neighbour, marks = _NEIGHBOURS.get(code, ("", ""))
    return neighbour if neighbour and regex.search(marks, text.lower()) else code
