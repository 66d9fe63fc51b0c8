"""The translations hold every string that people read. A language is one file in locales/."""

import os
import re
import tomllib
from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).with_name("locales")


@cache
def languages() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


@cache
def strings(language: str) -> dict[str, str]:
    sections = tomllib.loads((_FOLDER / f"{language}.toml").read_text(encoding="utf-8"))
    return {f"{section}.{key}": text for section, texts in sections.items() for key, text in texts.items()}


class Translator:
    """A Translator is called with a key, and gives plain text in its language, or else in English."""

    def __init__(self, language: str = "") -> None:
        """With no language, the translator takes that of this machine's locale."""
        language = language or os.environ.get("LC_ALL") or os.environ.get("LANG", "")
        base = re.split("[-_.]", language.lower())[0]
        self.language = base if base in languages() else "en"
        self._own = strings(self.language)

    def get(self, key: str, default: str = "") -> str:
        return self._own.get(key) or strings("en").get(key, default)

    def __call__(self, key: str, /, **values: object) -> str:
        return (self._own.get(key) or strings("en")[key]).format(**values)


class Failure(Exception):
    """A Failure is an error that one sentence explains, from the [error] section of the translations.

    Example: `except askhop.Failure as failure: print(failure)`
    """

    def __init__(self, key: str, /, **values: object) -> None:
        self.key, self.values = key, values
        super().__init__(self.explain(Translator()))

    def explain(self, translate: Translator) -> str:
        return translate(f"error.{self.key}", **self.values)
