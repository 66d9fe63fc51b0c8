"""The small words and the letters that give away a language of the Latin alphabet."""

from collections import Counter
from collections.abc import Iterable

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


def count_signs(words: Iterable[str]) -> Counter[str]:
    """For each language's ISO 639-1 code, how many of these lower-case words point to it."""
    signs = Counter[str]()
    for word in words:
        if word in _BY_WORD:
            signs.update(_BY_WORD[word])
        elif not word.isascii():
            signs.update(code for code, letters in _LETTERS.items() if any(letter in word for letter in letters))
    return signs
