"""This module finds standing instructions in a person's own words."""

import re

HINT = re.compile(
    r"\b(?:always|never|every time|whenever|now on|in (?:the )?future|going forward|any ?more|stop \w+ing|your "
    r"(?:answers|replies))\b|以后|今后|总是|每次|别再|不要再",
    re.I,
)
"""An English or Chinese message with none of these is not worth asking a model about."""

_REPLYING = (
    r"answer|reply|respond|(?:call|address|(?:write|speak|talk) to) me|keep (?:it|your|answers|replies)"
    r"|(?:write|speak|talk) in|be (?:brief|concise|formal|polite)|(?:start|begin|end) (?:with|your|each|every)"
)
# "Always tell me when the price falls" is a watch.
_TELLING = r"(?:give|show|tell|ask) me(?! (?:when|if) (?:the|this|that|it)\b)"
_AFTER_ALWAYS = rf"{_REPLYING}|use|cite|include|explain|format|apologi[sz]e|{_TELLING}|show your"
_ANY_VERB = rf"{_AFTER_ALWAYS}|be|write|speak|give|show|add|end|start|skip|avoid|no|only|stop"
# "Explain how we will travel in future" is a question, so at a sentence's end these follow only a verb of replying.
_LATER = r"going forward|in (?:the )?future"
_OPENING = r"(?:(?:hi|hello|hey|thanks|ok|okay|and|also|btw|please|just|you can|remember(?: to)?|i want you to)\W+)*"
_PLEASE = r"пожалуйста|будь ласка|por favor|s['’]il (?:te|vous) pla[iî]t|bitte|per favore|proszę"
# For each language, the order to answer, and its words for "always", "never" and "from now on".
_ANSWER_ALWAYS = {
    "отвечай(?:те)?(?: мне)?": "всегда|никогда не|отныне|впредь",
    "відповідай(?:те)?(?: мені)?": "завжди|ніколи не|відтепер",
    "resp[oó]nd[ea]s?(?:me)?|cont[eé]sta(?:me)?": "siempre|sempre|nunca|a partir de (?:ahora|agora)",
    "réponde?[sz](?:-moi)?": "toujours|désormais|dorénavant|à partir de maintenant",
    "antworte(?:n sie)?(?: mir)?(?: bitte)?": "immer|nie|ab jetzt|ab sofort",
    "rispondi(?:mi)?": "sempre|d['’]ora in poi",
    "odpowiadaj": "zawsze|nigdy nie|od teraz",
}
_FORMS = (
    rf"(?:always|never|(?:don['’]t|do not) ever) (?:{_AFTER_ALWAYS})\b.+",
    rf"(?:from now on|{_LATER})\W+(?:(?:please|always|never|just|don['’]t|do not) )*(?:{_AFTER_ALWAYS})\b.+",
    rf"from now on\W+(?:(?:please|always|never|just|don['’]t|do not) )*(?:{_ANY_VERB})\b.+",
    rf"(?:{_ANY_VERB})\b(?!.*\b(?:what|how|why|which)\b).+ from now on(?:,? please)?\W*",
    rf"(?:{_REPLYING})\b(?!.*\b(?:what|how|why|which)\b).* (?:{_LATER})\W*",
    *(
        rf"(?:(?:{_PLEASE})\W+)?(?:(?:{always}),? (?:{answer})|(?:{answer}) (?:{always}))\b.+"
        for answer, always in _ANSWER_ALWAYS.items()
    ),
    r"请?你?(?:以后|今后|从现在(?:开始|起)|总是|始终|永远)[^我]{0,12}(?:回答|回复|叫我(?![起去来醒])|称呼我).*(?<![吗呢])",
    r"(?:これから|今後|いつも|常に).{1,30}(?:答えて|(?:回答|返事|返信)して)(?:ください|下さい)?\W*",
    r"(?:앞으로|항상|언제나).{1,30}(?:대답|답변|답)해 ?(?:줘|주세요)\W*",
    r"(?:lütfen )?(?:her zaman|bundan sonra|daima) .+ (?:cevap ver|yanıt ver|cevapla|yanıtla)\W*",
)
_STANDING = re.compile(rf"{_OPENING}(?:{'|'.join(_FORMS)})", re.I)
_NOT_A_NAME = r"back|later|now|tomorrow|tonight|today|soon|maybe|crazy|please|asap|on|at|in|a|an|(?:\w+day)"
_NAMING = re.compile(
    rf"(?i:{_OPENING}call me (?!(?:{_NOT_A_NAME})\b))[^\W\d][\w.'’-]*(?: [A-Z][\w'’-]*)?"
    r"(?:,? please|,? and (?:always|never) .+)?\W*"
    r"|请?你?(?:可以)?(?:叫|称呼)我(?!.*(?:起|去|来|做|干|[吗呢]))\w{1,6}\W*"
)
# In a chat, a sentence often opens without a capital.
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])(?<!\b[DM][rs]\.)\s+|(?<=[。！？])\s*|\s*\n\s*")
# What follows one of these may be a text to work on.
_OPENS_QUOTE = re.compile(r"[:：\"“„«「`>\n]")
_ASKS_IF_TRUE = re.compile(r"\b(?:true|right|correct|myth)\?|[对真]的?吗", re.I)
MAX_MESSAGE = 500


def find_instructions(message: str, *, in_group: bool) -> list[str]:
    """Return the sentences that plainly ask for something to hold from now on. In a group, a name is no instruction.

    Example: `find_instructions("Always answer briefly. What is a quokka?", in_group=False)`
    """
    if len(message) > MAX_MESSAGE or _ASKS_IF_TRUE.search(message):
        return []
    found: list[str] = []
    for sentence in _SENTENCE_BREAK.split(message.strip()):
        is_plain = _STANDING.fullmatch(sentence) or (not in_group and _NAMING.fullmatch(sentence))
        is_quoted = _OPENS_QUOTE.search(message[: message.find(sentence)]) and not found
        if is_plain and not is_quoted and not sentence.endswith(("?", "？")):
            found.append(sentence)
    return found
