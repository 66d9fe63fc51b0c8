"""This module finds and reads config.toml and .env, and names the cause if a setting is wrong."""

import difflib
import re
import tomllib
from collections.abc import Callable
from io import StringIO
from pathlib import Path
from typing import Any

import platformdirs
from dotenv.main import DotEnv
from pydantic import ValidationError
from pydantic_settings import SettingsError

from askhop.core.charsets import decode_settings, decode_text
from askhop.core.translator import Failure, Translator
from askhop.settings.environment import get_environment
from askhop.settings.sections import ModelSettings, Section, Settings

# These are slips that people make, by the keys of their translations in [setting].
# The first two can pass a parser, and spoil the value.
_SILENT_SLIPS = {
    # A Windows path in double quotes, where "\new" starts with a line break. A doubled backslash is right.
    "backslash": r"""(?xi) ^[^\#']*? (?: "(?:[a-z]:|\.\.?|~) | (?:data_dir|_file) \s*=\s* "[^"\\]* )
        (?:\\\\[^"\\]*)* \\[^\\u]""",
    "curly_quotes": r"""^[^#"'=]*=\s*[“”„‘’]""",
}
_REFUSED_SLIPS = {
    "code_fence": r"^\s*```",
    "odd_space": r"^[^#]*[\u00a0\u2000-\u200b\u202f\u3000]",
    "curly_quotes": r"^[^#]*[“”„‘’]",
    "boolean": r"(?i)=\s*(true|false|yes|no)\s*(#|$)",
    "backslash": r'^[^#]*"[^"]*\\',
    "no_quotes": r"""^[^=]*=\s*[^\s"'\[{\d#+-]""",
}


def load_settings(file: Path | None = None) -> Settings:
    """Read `file`, or else a config.toml here or in the platform's settings folder, and the .env beside it."""
    home = platformdirs.user_config_path("askhop")
    file = file or next((f for f in (Path("config.toml"), home / "config.toml") if f.is_file()), None)
    folder = file.absolute().parent if file else home
    for dotenv in (folder / ".env", Path(".env")):
        if dotenv.is_file():
            for name, value in DotEnv(None, StringIO(_read_without_slips(dotenv)), override=False).dict().items():
                if value is not None:
                    get_environment().setdefault(name, value)
    values: dict[str, Any] = _read_toml(file) if file else {"data_dir": platformdirs.user_data_path("askhop")}
    _apply_openai_address(values.setdefault("model", {}))
    settings = _validate(values)
    settings._folder = folder if file else Path.cwd()
    settings.data_dir = settings.path(settings.data_dir)
    return settings


def read_text(file: Path, decode: Callable[[bytes], str] = lambda data: decode_text(data)[0]) -> str:
    try:
        return decode(file.read_bytes())
    except OSError as error:
        raise Failure("file", file=file, cause=error.strerror) from None
    except UnicodeError:
        raise Failure("not_text", file=file) from None


def _apply_openai_address(model: object) -> None:
    """Heed OPENAI_BASE_URL, unless the file names another server. The variable may be another program's."""
    if (url := get_environment().get("OPENAI_BASE_URL")) and isinstance(model, dict):
        default = ModelSettings().base_url
        if model.get("base_url", default) == default:
            model["base_url"] = url


def _read_toml(file: Path) -> dict[str, Any]:
    text = _read_without_slips(file)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise Failure("file", file=file, cause=_explain_toml_error(text, error)) from None


def _read_without_slips(file: Path) -> str:
    text = read_text(file, decode_settings)
    if cause := _find_silent_slip(text):
        raise Failure("file", file=file, cause=cause)
    return text


def _validate(values: dict[str, Any]) -> Settings:
    # pydantic-settings passes over a variable whose section it does not know.
    variables = [name[7:].lower().replace("__", ".") for name in get_environment() if name.startswith("ASKHOP_")]
    for key in (*values, *variables):
        # Kubernetes sets ASKHOP_PORT and the like, so a variable must at least resemble a setting.
        if key.partition(".")[0] not in Settings.model_fields and (
            key in values or "." in key or _find_closest_key(key, 0.8)
        ):
            raise _explain_unknown_key(key)
    try:
        return Settings(**values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(part for part in first["loc"] if isinstance(part, str))
        if first["type"] == "extra_forbidden":
            raise _explain_unknown_key(key) from None
        raise Failure("setting", key=key, cause=first["msg"].removeprefix("Value error, ")) from None
    except SettingsError as error:
        keys = ", ".join(key for key in variables if f'"{key.partition(".")[0]}"' in str(error))
        raise Failure("setting", key=keys, cause=error.__cause__) from None


def _explain_unknown_key(key: str) -> Failure:
    if re.search("token$|api_key", key, re.I):
        return Failure("secret_in_settings", key=key)
    if close := _find_closest_key(key, 0.6):
        return Failure("misspelt_setting", key=key, close=close)
    return Failure("unknown_setting", key=key)


def _find_closest_key(key: str, likeness: float) -> str:
    known = list(Settings.model_fields)
    for section, field in Settings.model_fields.items():
        if isinstance(field.default, Section):
            known += [f"{section}.{name}" for name in type(field.default).model_fields]
    # A key outside its section is a likelier slip than a misspelt one.
    misplaced = [name for name in known if name.endswith(f".{key.lower()}")]
    return "".join(difflib.get_close_matches(key.lower(), misplaced or known, n=1, cutoff=likeness))


def _find_silent_slip(text: str) -> str:
    """Describe the first slip that would pass a parser, or return ""."""
    slips = (_name_slip(_SILENT_SLIPS, line, number) for number, line in enumerate(text.split("\n"), 1))
    return next(filter(None, slips), "")


def _explain_toml_error(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Name the slip behind an error, where the parser would only point at a line."""
    if str(error).startswith("Cannot"):  # A key or a table comes twice, and the parser says so.
        return str(error)
    position = re.search(r"at line (\d+)", str(error))
    number = int(position[1]) if position else len(text.rstrip().split("\n"))
    return _name_slip(_REFUSED_SLIPS, text.split("\n")[number - 1], number) or str(error)


def _name_slip(patterns: dict[str, str], line: str, number: int) -> str:
    key = next((key for key, pattern in patterns.items() if re.search(pattern, line)), "")
    return key and Translator()(f"setting.{key}", line=number)
