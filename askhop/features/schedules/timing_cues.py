"""These cues tell by its words a message that speaks of timing, and an answer that promises to act later."""

import re

import regex

from askhop.core.sentences import split_sentences

# Of other languages than English and Chinese, only the word for reminding.
_REMINDING = (
    r"\b(remind|erinner|herinner|påminn|rappel|recu[eé]rd|record[aá](me|r|torio)|lembr|ricord|promemoria|przypom|připom"
    r"|hatırlat|(meng|peng)?ingat(kan)?\b|nhắc|напом|нагад|υπενθύμ|θύμισ)"
    r"|提醒|ذكّ?رني|تذكير|یادآوری|یادم بنداز|תזכיר|תזכורת|याद दिला|เตือน|リマイン|知らせて|리마인|알림"
)
_TIMING = re.compile(
    r"\b((re)?schedul\w+|wake|ping|notify|alert|watch|timer|alarm|(every|each) time"
    r"|cancel|move|postpone|snooze|(tell me|let me know) (when|if)|in (\d+|an?|half an) (min|hour)\w*"
    r"|at \d\d?(:\d\d)? ?([ap]m)?(?=[,:]))\b"
    rf"|叫我|叫醒|通知|(?<=[^请能以你])告诉我|取消|改到|改成|推迟|闹钟|{_REMINDING}",
    re.I,
)
_ABOUT_SCHEDULE = re.compile(rf"{_REMINDING}|\b(wake|ping|nudge|notify|alert) (me|us|you)\b|叫我|叫醒", re.I)
_CHANGE = re.compile(
    r"\b(stop|cancel|delete|remove|move|change|postpone|reschedule|pause|no longer|don['’]?t"
    r"|borra|elimina|cambia|lösch|verschieb|annul|supprim|отмен|удал|перенес)|取消|删|改[到成]|推迟|不[用要]|别",
    re.I,
)
_REMINDER = re.compile(
    r"\bremind (me|us)\b(?![ ,:]*(of |about )?(what|who|how|why|where|which|when|if)\b)|提醒我", re.I
)
_WEEKDAY = "(mon|tues|wednes|thurs|fri|satur|sun|week|work)day"
_UNIT = "(min|minute|hour|day|week|fortnight|month|quarter|year)s?"
# "Remind me of the opening hours" names none.
_TIME = re.compile(
    rf"\b(at \d\d?|\d\d? ?[ap]m|\d\d?(st|nd|rd|th)|\d\d?:\d\d|{_WEEKDAY}|today|tomorrow|tonight|noon|midnight"
    rf"|(in (half )?\w+|next) {_UNIT})\b"
    r"|[\d一二两三四五六七八九十半] ?(点|分钟|个?小时|[号日天])|[今明后][天早晚]|周|星期",
    re.I,
)
# These change a reminder or only ask about one, and a further sentence may ask for something else.
_NOT_JUST_A_REMINDER = re.compile(
    r"\b(don['’]?t|do not|never|no longer|stop|did) .{0,12}remind|\binstead\b|(别|不要|不用|取消).{0,12}提醒|改[到成]"
    r"|(\w{2}[.!?;] |[。！？；\n])\s*\w",
    re.I,
)
# "The weekly report" and "each oven" are no rhythm.
_RECURRENCE = re.compile(
    rf"\b((every|each) ?(\w+ ){{0,2}}?({_UNIT}|{_WEEKDAY}|weekend|morning|afternoon|evening|night)|every \d\w*"
    rf"|every (mon|tue|wed|thu|fri|sat|sun)|{_WEEKDAY}(s| ?(to|through|[-–]) ?{_WEEKDAY})|weekends"
    rf"|(twice|times) a {_UNIT}"
    r"|(hour|night|dai|week|fortnight|month|quarter|year|annual)ly(?! (?!(at|on|to|about|from|until|remind)\b)[a-z])"
    r"|jede[nrs]?|täglich|chaque|tou(s|tes) les|cada|tod[oa]s l?[oa]s|ogni|elke|кажд\w+|ежедневно)\b"
    r"|每隔?[\d一二两三四五六七八九十半]*个?([天日早晚夜周月年逢]|星期|礼拜|小时|分钟)|天天|工作日|(周|星期).[到至](周|星期)"
    r"|毎|매[일주달월년시]",
    re.I,
)
# This reads whole answers on the event loop, and `regex` is eight times as fast as `re` at finding where it may start.
_PROMISE = regex.compile(
    r"\bI(['’]ll| will) (be sure to )?((remind|ping|notify|alert) you|send you a reminder"
    r"|(let you know|tell you|message you) (when|if|as soon as|once|at|every|each|tomorrow)\b)"
    r"|\breminder (is |has been )?(set|scheduled)\b|\bI(['’]ve| have)? (set|scheduled) (up )?(a|the|your) reminder"
    r"|我(会|将)[^。，]{0,20}(提醒|通知)[你您]|已.{0,8}设.{0,12}提醒",
    regex.I,
)
MAX_CLAIM_LENGTH = 400
PROMISE_LENGTH = 2000


def mentions_timing(message: str) -> bool:
    return bool(_TIMING.search(message)) or mentions_recurrence(message)


def asks_for_reminder(message: str) -> bool:
    if not _REMINDER.search(message) or _NOT_JUST_A_REMINDER.search(message):
        return False
    return bool(_TIME.search(message)) or mentions_recurrence(message)


def mentions_recurrence(message: str) -> bool:
    return bool(_RECURRENCE.search(message))


def makes_promise(answer: str) -> bool:
    """Say whether an answer may promise to act later. It would do so as it opens or closes, so only that is read."""
    return bool(_PROMISE.search(answer[:PROMISE_LENGTH]) or _PROMISE.search(answer[-PROMISE_LENGTH:]))


def asks_for_change(message: str) -> bool:
    """Guess whether a message about schedules would have one set, moved or cancelled."""
    return bool(re.search(r"\d", message) or _TIME.search(message) or _CHANGE.search(message))


def may_claim_change(message: str, answer: str) -> bool:
    """Say whether an answer may claim to have changed a schedule. This decides only if the model is asked again."""
    is_about_schedule = len(answer) <= MAX_CLAIM_LENGTH and _ABOUT_SCHEDULE.search(f"{message}\n{answer}")
    if is_about_schedule and not all(sentence.endswith(("?", "？")) for sentence in split_sentences(answer)):
        return True
    return makes_promise(answer)
