"""This module keeps secrets and the text of messages out of the logs, at any level."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from askhop.settings import get_environment

_SECRET_NAME = re.compile(r"TOKEN$|_KEY$|SECRET$|APP_ID$|PASSWORD$")
_SECRET_SHAPE = re.compile(r"\d{5,}(?::|%3A)[\w-]{30,}|\bsk-[\w*-]{8,}|(?<=://)[^/\s@]+:[^/\s@]+(?=@)")
_in_askhop = ContextVar("in_askhop", default=False)


def redact(text: str) -> str:
    """Replace the environment's secrets, and whatever has the shape of a key or a password."""
    for name, value in get_environment().items():
        if _SECRET_NAME.search(name) and len(value.strip()) >= 8:
            text = text.replace(value.strip(), "[secret]")
    return _SECRET_SHAPE.sub("[secret]", text)


class _RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


@contextmanager
def hide_request_logs() -> Iterator[None]:
    """Keep the addresses that we fetch, with their queries and keys, out of a host program's log. Its own stay."""

    def is_hosts(_: logging.LogRecord) -> bool:
        return not _in_askhop.get()

    loggers, before = [logging.getLogger(name) for name in ("httpx", "httpx2")], _in_askhop.get()
    _in_askhop.set(True)
    for logger in loggers:
        logger.addFilter(is_hosts)
    try:
        yield
    finally:
        _in_askhop.set(before)
        for logger in loggers:
            logger.removeFilter(is_hosts)


def start_logging(level: str) -> None:
    """Set up logging for the command line, where the process is ours."""
    handler = logging.StreamHandler()
    handler.setFormatter(_RedactingFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    # Below ERROR, libraries log URLs, queries and whole messages. The level applies to our packages alone.
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.captureWarnings(True)
    # The errors of these quote addresses or whole pages, and we report each in a line.
    for library in ("telegram", "primp", "htmldate"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    for package in ("askhop", "bot", "memory"):
        logging.getLogger(package).setLevel(level.upper())
