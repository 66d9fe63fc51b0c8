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
_REMINDER = re.compile(r"\bremind (me|us)\b(?![ ,:]*(what|who|how|why|where|which|when|if)\b)|提醒我", re.I)
# "Remind me of the capital of Peru" names none.
_TIME = re.compile(
    r"\b(at \d\d?|\d\d? ?[ap]m|\d\d?(st|nd|rd|th)|\d\d?:\d\d|\w*days?|tomorrow|tonight|noon|midnight|every|each"
    r"|min(ute)?s?|(hour|dai|week|month)(s|ly)?)\b"
    r"|[\d一二两三四五六七八九十半] ?(点|分钟|个?小时|[号日天])|[今明后每][天早晚]|周|星期",
    re.I,
)
# These change a reminder, or only ask about one.
_NO_NEW_REMINDER = re.compile(
    r"\b(don['’]?t|do not|never|no longer|stop|did) .{0,12}remind|\binstead\b|(别|不要|不用|取消).{0,12}提醒|改[到成]",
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


def asks_for_reminder(message: str) -> bool:
    return bool(_REMINDER.search(message) and _TIME.search(message)) and not _NO_NEW_REMINDER.search(message)


def mentions_recurrence(message: str) -> bool:
    return bool(_RECURRENCE.search(message))


def makes_promise(answer: str) -> bool:
    return bool(_PROMISE.search(answer))
