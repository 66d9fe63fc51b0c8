"""Names the slips that people make in config.toml and .env, where a parser would only point at a line."""

import re
from tomllib import TOMLDecodeError

from askhop.core.translator import Translator

# The keys are those of the catalogue's [setting] section. These two can pass a parser, and spoil the value.
_SILENT = {
    # A Windows path in double quotes, where "\new" starts with a line break. A doubled backslash is right.
    "backslash": r"""(?xi) ^[^\#']*? (?: "(?:[a-z]:|\.\.?|~) | (?:data_dir|_file) \s*=\s* "[^"\\]* )
        (?:\\\\[^"\\]*)* \\[^\\u]""",
    "curly_quotes": r"""^[^#"'=]*=\s*[“”„‘’]""",
}
_REFUSED = {
    "code_fence": r"^\s*```",
    "odd_space": r"^[^#]*[\u00a0\u2000-\u200b\u202f\u3000]",
    "curly_quotes": r"^[^#]*[“”„‘’]",
    "boolean": r"(?i)=\s*(true|false|yes|no)\s*(#|$)",
    "backslash": r'^[^#]*"[^"]*\\',
    "no_quotes": r"""^[^=]*=\s*[^\s"'\[{\d#+-]""",
}


def find_silent_slip(text: str) -> str:
    """What is wrong in words, or ""."""
    slips = (_name_slip(_SILENT, line, number) for number, line in enumerate(text.split("\n"), 1))
    return next(filter(None, slips), "")


def explain_toml_error(text: str, error: TOMLDecodeError) -> str:
    if str(error).startswith("Cannot"):  # A key or a table comes twice, and the parser says so.
        return str(error)
    place = re.search(r"at line (\d+)", str(error))
    number = int(place[1]) if place else len(text.rstrip().split("\n"))
    return _name_slip(_REFUSED, text.split("\n")[number - 1], number) or str(error)


def _name_slip(patterns: dict[str, str], line: str, number: int) -> str:
    key = next((key for key, pattern in patterns.items() if re.search(pattern, line)), "")
    return key and Translator()(f"setting.{key}", line=number)
