"""Writes the .env file that load_settings reads."""

import os
import tempfile
from io import StringIO
from pathlib import Path

import platformdirs
from dotenv.parser import parse_stream

from askhop.core.translator import Failure
from askhop.settings import read_text


def env_file(config: Path | None) -> Path:
    """Beside the settings file, or else in the platform's settings folder."""
    config = config or Path("config.toml")
    return (config.absolute().parent if config.is_file() else platformdirs.user_config_path("askhop")) / ".env"


def save(file: Path, values: dict[str, str]) -> None:
    """Set these variables, in the file and in this process. Other lines stay, and only its owner can read it."""
    bindings = parse_stream(StringIO(read_text(file) if file.is_file() else ""))
    kept = "".join(binding.original.string for binding in bindings if binding.key not in values).rstrip()
    lines = [kept, *(f"{name}={_quote(value)}" for name, value in values.items())]
    target = file.resolve()
    try:
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A temporary file is private from the start, and a full disk leaves the old one whole.
        with tempfile.NamedTemporaryFile(dir=target.parent, prefix=".env", delete=False) as new:
            new.write("".join(f"{line}\n" for line in lines if line).encode())
        Path(new.name).replace(target)
    except OSError as error:
        raise Failure("write", file=file, cause=error.strerror) from None
    os.environ.update(values)


def _quote(value: str) -> str:
    # Only where it must be, since `docker run --env-file` takes quotes as part of the value.
    if not set(value) & set(" #'\""):
        return value
    return "'{}'".format(value.replace("\\", "\\\\").replace("'", "\\'"))
