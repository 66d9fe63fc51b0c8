"""This module is the one splitter of text into sentences."""

import pickle
import re
from pathlib import Path

from babel import localedata

_CAPITAL_MONTH_LOCALES = ("de", "de_AT", "en", "frr", "gsw", "ksh", "lb", "nds", "wae")
"""These may write "26. Oktober". Other languages with such an ordinal write the month in lower case."""


def _list_months(locale: str) -> set[str]:
    """Return a locale's long and short month names. A Locale would be slower to load, and stay in memory."""
    forms = pickle.loads(Path(localedata.resolve_locale_filename(locale)).read_bytes())["months"]["format"]
    return {name.rstrip(".") for width in ("wide", "abbreviated") for name in forms.get(width, {}).values()}


_MONTHS = "|".join(sorted({re.escape(name) for locale in _CAPITAL_MONTH_LOCALES for name in _list_months(locale)}))
_LOWER_CASE = "".join(filter(str.islower, map(chr, range(0x530))))
# Closing quotes, brackets, emphasis and citation marks stay with their sentence.
_CLOSERS = r"""["'”’)\]」』）*_]{0,4}+(?>(?: ?\[\d{1,3}\]){0,20})(?:\*\*(?!\w))?"""
# A capital alone is an initial, unless it is a unit, as in "21°C" or "12 V". A year has no unit.
_NO_INITIAL = r"(?:(?<!\b[A-Z]\.)|(?<=°[A-Z]\.)|(?<=[\d°][ \xa0\u202f][ACFKLV]\.)(?<!\d{4}.[A-Z]\.))"
# A full stop after an initial, a title or a list's number ends no sentence, nor does that of "No. 5" or "Mar. 1",
# nor that of a day before its month.
_FULL_STOP = (
    rf"\.{_NO_INITIAL}(?<!\b(?:Mr|Ms|Dr|St|Mt|Lt|Ft|Jr|Sr|vs)\.)(?<!\b(?:Mrs|Inc)\.)(?<!^\d\.)(?<!^\d\d\.)"
    r"(?!(?:(?<=\b[a-z]\.)|(?<=\b[A-Z][a-z]\.)|(?<=\b[A-Z][a-z]{2}\.)|(?<=Sept\.)) \d)"
    rf"(?!(?:(?<=\b\d\.)|(?<=\b[0-3]\d\.))[ \xa0\u202f](?:{_MONTHS})\b)"
)
SENTENCE_END = re.compile(
    rf"(?:{_FULL_STOP}|[!?…।؟]){_CLOSERS}(?=\s)(?! +[{_LOWER_CASE}])|[。！？]++{_CLOSERS}",
    re.M,
)
"""This pattern matches the marks that end a sentence. To cut text there, cut at a match's end."""


def split_sentences(text: str) -> list[str]:
    """Split a text into its sentences, in order. A line break ends one too."""
    lines = SENTENCE_END.sub("\\g<0>\n", text).split("\n")
    return [line.strip() for line in lines if line.strip()]


def is_sentence_end(text: str, position: int) -> bool:
    """Tell whether only closing marks stand between a position and the end of its sentence or line."""
    rest = text[position : position + 200].partition("\n")[0].lstrip("*_")
    return not rest.strip() or SENTENCE_END.match(f"{rest}\n") is not None
