"""Hands a file to a child process, where a parser that hangs or swells can be killed."""

import asyncio
import json
import os
import sys
from contextlib import suppress
from functools import lru_cache
from subprocess import DEVNULL, PIPE

from askhop.documents.pages import MAX_CHARACTERS, Page
from askhop.locales.catalogue import Failure

KINDS = {"txt", "md", "markdown", "csv", "tsv", "html", "htm", "pdf", "docx"}
AT_ONCE = 2
# Python may need these to start. The rest of the environment holds secrets.
_INHERITED = ("SYSTEMROOT", "LD_LIBRARY_PATH", "PYTHONHOME")


def check(name: str, size: int, megabytes: int) -> None:
    """Raises a Failure for a file that is not worth downloading."""
    if _kind(name) not in KINDS:
        raise Failure("document_type", name=name)
    if size > megabytes * 2**20:
        raise Failure("document_large", name=name, megabytes=megabytes)


async def read_document(name: str, data: bytes, megabytes: int, *, seconds: float = 60) -> list[Page]:
    """The pages that have text, or a Failure that names the cause."""
    check(name, len(data), megabytes)
    if not data:
        raise Failure("document_empty", name=name)
    async with _slots(asyncio.get_running_loop()):
        reply = await _run_child(_kind(name), data, seconds)
    if reply is None:
        raise Failure("document_costly", name=name)
    outcome = json.loads(reply)
    if "error" in outcome:
        raise Failure(outcome["error"], name=name, characters=MAX_CHARACTERS)
    return [Page(**page) for page in outcome["pages"]]


def _kind(name: str) -> str:
    _, dot, extension = name.strip().rpartition(".")
    return extension.lower() if dot else ""


@lru_cache(maxsize=1)
def _slots(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    """A semaphore serves only one event loop."""
    return asyncio.Semaphore(AT_ONCE)


async def _run_child(kind: str, data: bytes, seconds: float) -> bytes | None:
    """Its reply, or None if it ran into a limit."""
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    command = sys.executable, "-P", "-m", "askhop.documents.child", kind, str(seconds)
    # The parsers' warnings quote the file, so they stay out of the log.
    child = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment)
    try:
        async with asyncio.timeout(seconds):
            reply, _ = await child.communicate(data)
        return reply if child.returncode == 0 else None
    except TimeoutError:
        return None
    finally:
        if child.returncode is None:
            with suppress(ProcessLookupError):
                child.kill()
            # Unlike wait(), this empties the pipe, which must close before the process counts as ended.
            await child.communicate()
