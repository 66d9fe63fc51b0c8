"""Writes an answer's files to disk."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import gettempdir, mkdtemp

from askhop.core.records import File
from askhop.core.translator import Failure


def save_files(files: Sequence[File]) -> list[Path]:
    """They go into a new private folder, where a name that a model chose can overwrite nothing."""
    if not files:
        return []
    try:
        folder = Path(mkdtemp(prefix="askhop-"))
        for file in files:
            (folder / file.name).write_bytes(file.data)
    except OSError as error:
        raise Failure("write", file=error.filename or gettempdir(), cause=error.strerror) from None
    return [folder / file.name for file in files]
