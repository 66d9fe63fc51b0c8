"""This module is the one detector of languages. It goes by a text's script, its small words and its letters.

A question's language picks the search region and the edition of Wikipedia. The same signs tell the claim check that a
source is in another language, and pick the stemmers in `terms`, so changing them changes what the search index stores.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable

import regex

# Only so much of a text is read.
SAMPLE_LENGTH = 2000

FUNCTION_WORDS = {
    code: frozenset(words.split())
    for code, words in {
        "en": "the a is are was were do does did of in to and for what who whom which when where why how this it "
        "i you me can please we my have with has by its that from at",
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

# The largest language of each script, by the first word of its letters' names in Unicode.
_SCRIPT_LANGUAGES = {
    "CJK": "zh",
    "HIRAGANA": "ja",
    "KATAKANA": "ja",
    "HANGUL": "ko",
    "CYRILLIC": "ru",
    "ARABIC": "ar",
    "HEBREW": "he",
    "GREEK": "el",
    "DEVANAGARI": "hi",
    "BENGALI": "bn",
    "TAMIL": "ta",
    "THAI": "th",
}
# These languages share a script with a larger one, and these letters give them away.
_NEIGHBOURS = {"zh": ("ja", r"[\p{Hiragana}\p{Katakana}]"), "ru": ("uk", "[єіїґ]"), "ar": ("fa", "[پچژگکی]")}
# These languages use the script of a larger one, and may show no letter of their own in a few words.
_WRITTEN_LIKE = {
    **{"ja": "zh", "fa": "ar", "ur": "ar", "mr": "hi", "ne": "hi"},
    **dict.fromkeys(["uk", "be", "bg", "sr", "mk", "kk"], "ru"),
}

_NOT_PROSE = regex.compile(r"https?://[!-~]+|`[^`]*`")
_QUOTED = regex.compile(r'"[^"]{0,200}"|“[^”]{0,200}”|«[^»]{0,200}»|「[^」]{0,200}」|《[^》]{0,200}》')
# A name is capitalised words and the short ones between them, as in Lord of the Rings.
_NAME = regex.compile(r"\b\p{Lu}\p{LC}*(?:(?: \p{Ll}{1,3}){0,2} \p{Lu}\p{LC}*)*")
_OPENING_NAME = regex.compile(r"^[A-Z]\p{Latin}*(?: [A-Z]\p{Latin}*)+")
_CHINESE_QUESTION = regex.compile("什么|什麼|多少|怎么|怎麼|意思|翻译|[谁誰哪吗嗎呢]")
_NOT_A_NEIGHBOUR = regex.compile(f"{_CHINESE_QUESTION.pattern}|[ыэё]")


def guess_language(text: str, default: str = "en") -> str:
    """Return the ISO 639-1 code of the language that a text is in, whatever names or quotations it holds."""
    text = _NOT_PROSE.sub(" ", text[:SAMPLE_LENGTH].lower() if text.isupper() else text[:SAMPLE_LENGTH])
    frame = _remove_names(text)
    words = _split_latin(frame)
    signs = count_signs(words)
    latin = max(FUNCTION_WORDS, key=lambda code: (signs[code], code == default))
    # A few letters of another script are a quoted word, unless they are what asks the question.
    foreign = _count_foreign_letters(frame).total() / 2 + 4 * len(_CHINESE_QUESTION.findall(frame))
    if signs[latin] and 2 * signs[latin] + len(words) / 2 > foreign:
        return latin
    return _guess_by_script(text) or default


def find_sure_languages(text: str) -> set[str]:
    """Return the languages that a text shows clear signs of: none if it is too short, and several if they tie.

    Unlike `guess_language`, it does not go by one small word, such as the "no" that English shares with Portuguese.
    """
    script = detect_script(text)
    if script == "CJK":
        return {_guess_by_script(text[:SAMPLE_LENGTH])} - {""}
    if script != "LATIN":
        return set()
    signs = count_signs(_split_latin(_remove_names(text[:SAMPLE_LENGTH])))
    most = max(signs.values(), default=0)
    best = {code for code, count in signs.items() if count == most}
    return best if most > 1 else best & {"en"}


def is_translated(text: str, original: str) -> bool:
    """Tell whether two texts are known to be in different languages."""
    if detect_script(text) != detect_script(original):
        return True
    ours, theirs = find_sure_languages(text), find_sure_languages(original)
    return bool(ours and theirs) and ours.isdisjoint(theirs)


def detect_question_language(question: str, client_language: str) -> str:
    """Detect a question's language. Where its words leave that open, the language of the asker's app settles it."""
    code = regex.match(r"[a-z]{2,3}\b", client_language.lower())
    return _prefer_language(question, code[0] if code else "en")


def detect_query_language(query: str, question_language: str) -> str:
    """Detect the language to search in. Keywords often show none, and then the question's language holds."""
    # Keywords open with a name more often than with a sentence's first word: "Los Angeles weather" is not Spanish.
    return _prefer_language(_OPENING_NAME.sub("", query), question_language)


def count_signs(words: Iterable[str]) -> Counter[str]:
    """Count, for each language of the Latin alphabet, how many of these lower-case words point to it."""
    signs = Counter[str]()
    for word in words:
        if word in _BY_WORD:
            signs.update(_BY_WORD[word])
        elif not word.isascii():
            signs.update(code for code, letters in _LETTERS.items() if any(letter in word for letter in letters))
    return signs


def get_script(letter: str) -> str:
    """Return the first word of a letter's name in Unicode, such as LATIN, CYRILLIC or CJK."""
    return unicodedata.name(letter, "").partition(" ")[0]


def detect_script(text: str) -> str:
    """Detect the script that most of a text is in. Japanese counts as CJK, and a text with no letters as LATIN."""
    scripts = Counter[str]()
    for letters in regex.findall(r"\p{L}{1,3}", text[:SAMPLE_LENGTH]):
        script = get_script(letters[0])
        scripts["CJK" if script.startswith(("HIRAGANA", "KATAKANA")) else script] += 1
    return max(sorted(scripts), key=scripts.__getitem__, default="LATIN")


def _prefer_language(text: str, likely: str) -> str:
    """Return the likely language, unless the text shows another or is not in its script."""
    larger = _WRITTEN_LIKE.get(likely, likely)
    lacks_script = larger in _SCRIPT_LANGUAGES.values() and not _count_foreign_letters(text)
    language = guess_language(text, "en" if lacks_script else likely)
    return likely if language == larger and not _NOT_A_NEIGHBOUR.search(text) else language


def _remove_names(text: str) -> str:
    """Blank a text's names and quotations, but keep a small word that has its capital only for standing first."""

    def blank(name: regex.Match[str]) -> str:
        first = name[0].split()[0].lower()
        opens = not any(map(str.isalpha, name.string[: name.start()]))
        return first if opens and first in _BY_WORD else " "

    return _NAME.sub(blank, _QUOTED.sub(" ", text))


def _split_latin(text: str) -> list[str]:
    return regex.findall(r"\p{Latin}+", text.lower())


def _count_foreign_letters(text: str) -> Counter[str]:
    """Count the letters and vowel signs outside the Latin alphabet, by the largest language of their script."""
    scripts = (get_script(char) for char in text if not char.isascii() and unicodedata.category(char)[0] in "LM")
    return Counter(_SCRIPT_LANGUAGES[script] for script in scripts if script in _SCRIPT_LANGUAGES)


def _guess_by_script(text: str) -> str:
    letters = _count_foreign_letters(text)
    code = max(_SCRIPT_LANGUAGES.values(), key=letters.__getitem__)
    # One letter among Latin ones is a symbol, such as π.
    has_latin = any(char.isascii() and char.isalnum() for char in text)
    if letters[code] < (2 if has_latin else 1):
        return ""
    neighbour, marks = _NEIGHBOURS.get(code, ("", ""))
    return neighbour if neighbour and regex.search(marks, text.lower()) else code
