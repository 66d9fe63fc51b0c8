"""Tells a question's language, which picks the search region and the edition of Wikipedia."""

from collections import Counter
from collections.abc import Iterable

import regex

FUNCTION_WORDS = {
    code: frozenset(words.split())
    for code, words in {
        "en": "the a is are was were do does did of in to and for what who whom which when where why how this it "
        "i you me can please we my have with",
        "es": "el la los las un una es son fue está de del en y por para que qué quién cuál cuándo dónde cómo "
        "cuánto cuántos cuántas yo mi mis tengo soy con hemos a",
        "fr": "le la les un une est sont a de du des en et dans pour que qui quel quelle quels quand où comment "
        "combien pourquoi je nous mon mes ai suis avec avons",
        "de": "der die das den dem ein eine ist sind war hat wurde von in und für wer was wann wo wie warum "
        "welche welcher welches ich wir mein meine habe haben mit nicht",
        "pt": "o a os um uma é são foi de do da em no na e para que quem qual quando onde como quanto quantos "
        "eu meu minha tenho não",
        "it": "il la le gli un una è sono ha di del della in e per che chi cosa qual quale quando dove come quanti "
        "perché ho mio mia abbiamo con a i",
        "nl": "de het een is zijn was heeft van in en voor wie wat welke wanneer waar waarom hoe hoeveel ik wij mijn "
        "heb hebben niet",
        "pl": "jest są był w z na i się kto co jaki jaka jakie który kiedy gdzie dlaczego jak ile czy mam nie do",
        "tr": "bir bu ve için ne nedir kim kimdir hangi nerede neresidir neden nasıl kaç mi mı benim biz çok ile",
        "id": "yang adalah di dan dari untuk itu apa siapa kapan mana mengapa bagaimana berapa saya kami",
        "vi": "là của và có không ở được gì ai nào đâu sao bao nhiêu tôi",
        "sv": "och är att ett jag vi har inte på för av vad vem hur när varför vilken i",
        "da": "og er af jeg vi har ikke på til hvad hvem hvor hvordan hvornår hvorfor i for",
        "no": "og er av jeg vi har ikke på til hva hvem hvor hvordan når hvorfor i for",
        "fi": "ja ei oli ovat olen että minä minun mikä mitä kuka missä milloin miksi kuinka",
        "hu": "az és egy hogy nem vagyok hol mikor miért hogyan mennyi melyik a",
        "ro": "și este sunt în cu pe nu ce cine unde când cum cât la",
        "cs": "je jsou jsem jsme byl že na kdo co kde kdy proč jak kolik a do",
    }.items()
}
_LETTERS = {
    "es": "ñ",
    "fr": "èêœ",
    "de": "äöüß",
    "pt": "ãõ",
    "pl": "ąęłńśźż",
    "tr": "ığşüö",
    "vi": "ơưđạảấầậếềệịọốộớợủ",
    "sv": "åäö",
    "da": "åæø",
    "no": "åæø",
    "fi": "äö",
    "hu": "őű",
    "ro": "ășț",
    "cs": "ěřů",
}
_BY_WORD = {
    word: [code for code, own in FUNCTION_WORDS.items() if word in own]
    for word in frozenset().union(*FUNCTION_WORDS.values())
}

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


def count_signs(words: Iterable[str]) -> Counter[str]:
    """For each language's ISO 639-1 code, how many of these lower-case words point to it."""
    signs = Counter[str]()
    for word in words:
        if word in _BY_WORD:
            signs.update(_BY_WORD[word])
        elif not word.isascii():
            signs.update(code for code, letters in _LETTERS.items() if any(letter in word for letter in letters))
    return signs
