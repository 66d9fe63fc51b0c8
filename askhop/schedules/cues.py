"""Tells by their words a message that speaks of timing, and an answer that promises to act later."""

import re

_TIMING = re.compile(
    r"\b(remind\w*|(re)?schedul\w+|every|each|hourly|daily|weekly|monthly|wake|ping|notify|alert|watch|timer|alarm"
    r"|cancel|move|postpone|snooze|(tell me|let me know) (when|if)|in (\d+|an?|half an) (min|hour)\w*"
    r"|at \d\d?(:\d\d)? ?([ap]m)?(?=[,:]))\b|提醒|每|叫我|叫醒|通知|告诉我|取消|改到|改成|推迟|闹钟"
    # Of other languages, only the word for reminding.
    r"|\b(erinner|herinner|påminn|rappel|recu[eé]rd|record[aá](me|rme|torio)|lembr|ricord|promemoria|przypom|připom"
    r"|hatırlat|(meng|peng)?ingat(kan)?\b|nhắc|напом|нагад|υπενθύμ|θύμισ)"
    r"|ذكّ?رني|تذكير|یادآوری|یادم بنداز|תזכיר|תזכורת|याद दिला|เตือน|リマイン|知らせて|리마인|알림",
    re.I,
)
_RECURRENCE = re.compile(
    r"\b(every|each|(hour|night|dai|week|fortnight|month|quarter|year|annual)ly|weekends|\w+days|twice|times a"
    r"|jede\w?|täglich|chaque|tous|toutes|cada|tod[oa]s?|ogni|elke|кажд\w+|ежедневно)\b|[每毎]|天天|工作日|매",
    re.I,
)
_PROMISE = re.compile(
    r"\bI(['’]ll| will) (be sure to )?((remind|ping|notify|alert) you|send you a reminder"
    r"|(let you know|tell you|message you) (when|if|as soon as|once|at|every|each|tomorrow)\b)"
    r"|\breminder (is |has been )?(set|scheduled)\b|\bI(['’]ve| have)? (set|scheduled) (up )?(a|the|your) reminder"
    r"|我(会|将)[^。，]{0,20}(提醒|通知)[你您]|已.{0,8}设.{0,12}提醒",
    re.I,
)


def mentions_timing(message: str) -> bool:
    return bool(_TIMING.search(message))


def mentions_recurrence(message: str) -> bool:
    return bool(_RECURRENCE.search(message))


def makes_promise(answer: str) -> bool:
    return bool(_PROMISE.search(answer))
