"""The translations hold every string that people read. A language is one file in locales/."""

import os
import re
import tomllib
from collections.abc import Sequence
from datetime import date, datetime
from functools import cache, lru_cache
from pathlib import Path
from string import Formatter

from babel import Locale, dates, lists, localedata, numbers

_FOLDER = Path(__file__).with_name("locales")


@cache
def languages() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


@cache
def strings(language: str) -> dict[str, str]:
    """Return a language's strings by key. Of a plural, "other" has the key itself, and "one" has `KEY.one`."""
    found = {}
    for section, texts in tomllib.loads((_FOLDER / f"{language}.toml").read_text(encoding="utf-8")).items():
        for name, text in texts.items():
            forms = {"other": text} if isinstance(text, str) else text
            for category, form in forms.items():
                found[f"{section}.{name}" if category == "other" else f"{section}.{name}.{category}"] = form
    return found


@lru_cache(maxsize=100)
def _find_locale(*names: str) -> Locale:
    return Locale.parse(next(filter(localedata.exists, names)))


class Translator(Formatter):
    """A Translator is called with a key, and gives plain text in its language, or else in English.

    Plurals, dates and numbers follow Babel's rules for the language, and for its region if the code names one.
    """

    def __init__(self, language: str = "") -> None:
        """With no language, the translator takes that of this machine's locale."""
        language = language or os.environ.get("LC_ALL") or os.environ.get("LANG", "")
        base, region, *_ = *re.split("[-_.@]", language.lower()), ""
        self.language = base if base in languages() else "en"
        self._regional_name = f"{base}_{region.upper()}" if base == self.language else ""
        self._own = strings(self.language)

    @property
    def locale(self) -> Locale:
        return _find_locale(self._regional_name, self.get("language.locale"))

    def get(self, key: str, default: str = "") -> str:
        return self._own.get(key) or strings("en").get(key, default)

    def __call__(self, key: str, /, **values: object) -> str:
        """Fill in a string. A plural takes its form from the value `count`, or else from its first placeholder."""
        if key not in self._own and self.language != "en":
            return Translator("en")(key, **values)
        text = self._own[key]
        if f"{key}.one" in self._own:
            counted = "count" if "count" in values else next(name for _, name, _, _ in self.parse(text) if name)
            text = self._own.get(f"{key}.{self.locale.plural_form(float(str(values[counted])))}", text)
        return self.vformat(text, (), values)

    def format_field(self, value: object, format_spec: str) -> str:
        """Give a number that has a format, such as `{tokens:,}`, the language's own marks."""
        text = format(value, format_spec)
        if not format_spec:
            return text
        marks = {",": numbers.get_group_symbol(self.locale), ".": numbers.get_decimal_symbol(self.locale)}
        return text.translate(str.maketrans(marks))

    def format_ordinal(self, number: int) -> str:
        form = self._own.get(f"language.ordinal.{self.locale.ordinal_form(number)}", self.get("language.ordinal"))
        return form.format(count=number)

    def format_list(self, items: Sequence[str]) -> str:
        return lists.format_list(items, locale=self.locale)

    def format_date(self, day: date, form: str = "medium") -> str:
        """Write a day. `form` is "medium", "long" or a CLDR pattern, such as "EEEE" for the weekday."""
        return dates.format_date(day, form, self.locale)

    def format_month(self, day: date, skeleton: str = "yMMMM") -> str:
        """Write a month and its year. The skeleton "yMMM" shortens the name."""
        return dates.format_date(day, self.locale.datetime_skeletons[skeleton], self.locale)

    def format_time(self, moment: datetime, form: str = "medium") -> str:
        """Write a day and its time by the clock, to the minute."""
        clock = dates.format_time(moment.time(), "short", locale=self.locale)
        return self("language.time", date=self.format_date(moment, form), clock=clock)


class Failure(Exception):
    """A Failure is an error that one sentence explains, from the [error] section of the translations.

    Example: `except askhop.Failure as failure: print(failure)`
    """

    def __init__(self, key: str, /, **values: object) -> None:
        self.key, self.values = key, values
        super().__init__(self.explain(Translator()))

    def explain(self, translate: Translator) -> str:
        return translate(f"error.{self.key}", **self.values)
